//! Reports as bytes.

pub mod burrow;
pub mod check;
pub mod explain;
pub mod metrics;
pub mod page;
pub mod words;
