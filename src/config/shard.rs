//! Splitting a cluster's groups and topics between processes.

use std::str::FromStr;

use crate::model::ShardRole;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Shard {
    index: u32,
    count: u32,
}

impl Default for Shard {
    fn default() -> Self {
        Self { index: 0, count: 1 }
    }
}

impl Shard {
    /// The hash must never change: shards of two releases run side by side during an upgrade.
    pub fn owns(self, name: &str) -> bool {
        crc32fast::hash(name.as_bytes()) % self.count == self.index
    }

    pub fn role(self) -> ShardRole {
        match self {
            Self { count: 1, .. } => ShardRole::Only,
            Self { index: 0, .. } => ShardRole::First,
            _ => ShardRole::Other,
        }
    }
}

/// A number, or the name of a StatefulSet's pod, which ends in its number.
#[derive(Clone, Copy, Debug)]
pub struct Ordinal(pub u32);

impl FromStr for Ordinal {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let number = text.rsplit_once('-').filter(|(name, _)| !name.is_empty()).map_or(text, |(_, number)| number);
        number.parse().map(Self).map_err(|_| format!("{text:?} is neither a number nor a name such as lagscope-0"))
    }
}

/// `I/N`, where `I` is an [`Ordinal`].
impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parsed = text.trim().split_once('/').and_then(|(index, count)| {
            Some(Self { index: index.parse::<Ordinal>().ok()?.0, count: count.parse().ok()? })
        });
        parsed
            .filter(|shard| shard.index < shard.count)
            .ok_or_else(|| format!("{text:?} is not I/N with I from 0 to N-1, such as 0/3"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_index_may_be_a_pods_name() {
        assert_eq!("my-lagscope-2/3".parse(), Ok(Shard { index: 2, count: 3 }));
        for text in ["3/3", "0/0", "-1/3", "1", "a/3"] {
            assert!(text.parse::<Shard>().is_err(), "{text}");
        }
    }

    #[test]
    fn the_hash_is_crc32() {
        assert!(Shard { index: 0xCBF4_3926 % 1000, count: 1000 }.owns("123456789"));
    }
}
