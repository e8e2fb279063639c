//! Another shard, as far as an answer must speak of it.

use std::fmt;

/// It was asked, and its part is not in the answer.
#[derive(Clone, Debug)]
pub struct MissingShard {
    pub index: u32,
    pub cause: String,
}

impl fmt::Display for MissingShard {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "shard {} is missing ({})", self.index, self.cause)
    }
}
