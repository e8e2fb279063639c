//! What is remembered of groups between collections, and the events that comparing collections shows.

mod capacity;
mod chart;
mod commit;
mod delay;
mod group_topic;
mod habit;
mod look;
mod members;
mod news;
mod series;
mod trend;
mod turns;
mod unassigned;
mod wants;

pub use capacity::{Capacity, Reading};
pub use chart::LagChart;
pub use commit::{CommitHistory, find as find_commit};
pub use group_topic::{Collection, GroupTopicHistory, Logs, RestingTopic, Sight};
pub use look::{Obstacle, add_ages};
pub use members::Membership;
pub use news::{Disappearance, Reason};
pub use series::{Change, Rhythm, Sample, Series, View, before, from, late_after, rates_over};
pub use turns::Turns;
pub use unassigned::has_owner;
pub use wants::want_ages;
