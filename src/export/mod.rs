//! Reports as bytes.

pub mod burrow;
pub mod check;
pub mod explain;
pub mod merge;
pub mod metrics;
pub mod notification;
pub mod page;
pub mod probe;
pub mod query;
pub mod scale;
pub mod words;
