//! What will happen at the present rates: when records are lost, and how many members a group needs.

mod assignment;
mod demand;
mod flow;
mod loss;
mod need;
mod record_size;
mod speed;

pub use loss::add_to as add_loss_forecast;
pub use need::{Sizer, for_group_without_commits};
