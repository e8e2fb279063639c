//! What is remembered of groups between collections, and the events that comparing collections shows.

mod capacity;
mod chart;
mod commit;
mod group_topic;
mod habit;
mod long_view;
mod members;
mod skip;
pub mod trend;
mod unassigned;
mod window;

pub use capacity::{Capacity, Reading};
pub use chart::LagChart;
pub use commit::{CommitHistory, Offsets};
pub use group_topic::{Collection, GroupTopicHistory, Logs};
pub use habit::{MAX_STALL_TIMEOUT, MIN_STALL_TIMEOUT};
pub use long_view::{LongTrend, LongView};
pub use members::Membership;
pub use window::{Change, Rhythm, Sample};
