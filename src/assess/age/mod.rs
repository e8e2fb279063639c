//! Lag in seconds, and what else is remembered of logs.

mod ages;
mod log;
mod search;

pub use ages::Unread;
pub use log::{Log, RecordRead, TopicHistory};
