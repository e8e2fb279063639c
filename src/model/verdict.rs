//! The words in which lag is judged.

use super::Millis;

/// Burrow's words and codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Ok = 1,
    Warn = 2,
    /// Only of groups.
    Err = 3,
    Stop = 4,
    Stall = 5,
    Rewind = 6,
}

impl Status {
    /// For ordering. Not knowing is worse than OK, and better than knowing of trouble.
    pub fn severity(status: Option<Self>) -> u8 {
        match status {
            Some(Self::Ok) => 0,
            None => 1,
            Some(Self::Warn) => 2,
            Some(_) => 3,
        }
    }

    pub fn label(self) -> &'static str {
        match self {
            Self::Ok => "OK",
            Self::Warn => "WARN",
            Self::Err => "ERR",
            Self::Stop => "STOP",
            Self::Stall => "STALL",
            Self::Rewind => "REWIND",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    NoMembers,
    Rebalancing,
    StuckMember,
    OpenTransaction,
    Rewound,
    ProducerSurge,
    ConsumerSlowdown,
    HotPartition,
    SlowMember,
    Unknown,
}

impl Cause {
    pub fn label(self) -> &'static str {
        match self {
            Self::NoMembers => "no_members",
            Self::Rebalancing => "rebalancing",
            Self::StuckMember => "stuck_member",
            Self::OpenTransaction => "open_transaction",
            Self::Rewound => "rewound",
            Self::ProducerSurge => "producer_surge",
            Self::ConsumerSlowdown => "consumer_slowdown",
            Self::HotPartition => "hot_partition",
            Self::SlowMember => "slow_member",
            Self::Unknown => "unknown",
        }
    }
}

/// How old the oldest unread record is.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Age {
    pub likely: Millis,
    pub least: Millis,
    pub most: Millis,
}

impl Age {
    /// The precision that an age is sought to: a second, or one per cent.
    pub fn tolerance(age: Millis) -> Millis {
        (age / 100).max(1000)
    }

    /// The width of the bracket, where that is beyond the tolerance.
    pub fn uncertainty(&self) -> Option<Millis> {
        Some(self.most - self.least).filter(|&width| width > Self::tolerance(self.least))
    }
}
