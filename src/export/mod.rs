//! Reports as bytes.

pub mod burrow;
pub mod explain;
pub mod metrics;
pub mod page;
pub mod words;
