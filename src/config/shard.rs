//! Splitting a cluster's groups and topics between processes.

use std::fmt;
use std::str::FromStr;

use hyper::http::uri::Authority;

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
    pub fn owns(self, name: &str) -> bool {
        self.count == 1 || self.owner(name) == self
    }

    /// The hash must never change: shards of two releases run side by side during an upgrade.
    pub fn owner(self, name: &str) -> Self {
        Self { index: crc32fast::hash(name.as_bytes()) % self.count, ..self }
    }

    pub fn index(self) -> u32 {
        self.index
    }

    pub fn others(self) -> impl Iterator<Item = Self> + Clone {
        (0..self.count).map(move |index| Self { index, ..self }).filter(move |&other| other != self)
    }

    pub fn role(self) -> ShardRole {
        match self {
            Self { count: 1, .. } => ShardRole::Only,
            Self { index: 0, .. } => ShardRole::First,
            _ => ShardRole::Other,
        }
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}/{}", self.index, self.count)
    }
}

/// Where the shards listen.
#[derive(Clone, Debug)]
pub struct PeerAddresses {
    /// `HOST:PORT`, with [`Self::PLACEHOLDER`] in it.
    template: String,
    /// `None` if no scheme was written.
    pub has_tls: Option<bool>,
}

impl PeerAddresses {
    const PLACEHOLDER: &str = "{shard}";
    /// Each shard asks all the others in each collection.
    const MOST_SHARDS: u32 = 64;

    pub fn of(&self, shard: Shard) -> String {
        self.template.replace(Self::PLACEHOLDER, &shard.index.to_string())
    }

    pub(super) fn check(&self, own: Shard) -> Result<(), String> {
        if own.count > Self::MOST_SHARDS {
            return Err(format!("it works for up to {} shards", Self::MOST_SHARDS));
        }
        let has_port = |address: &String| address.parse::<Authority>().is_ok_and(|it| it.port_u16().is_some());
        match own.others().map(|shard| self.of(shard)).find(|address| !has_port(address)) {
            Some(address) => Err(format!("{address:?} is not HOST:PORT")),
            None => Ok(()),
        }
    }
}

impl FromStr for PeerAddresses {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim().trim_end_matches('/').to_ascii_lowercase();
        let (has_tls, template) = match text.split_once("://") {
            Some(("https", rest)) => (Some(true), rest),
            Some(("http", rest)) => (Some(false), rest),
            _ => (None, &*text),
        };
        if template.contains(Self::PLACEHOLDER) && !template.contains(['/', '@', '?', '#']) {
            Ok(Self { template: template.into(), has_tls })
        } else {
            Err("write a host and port with {shard} in them, such as lagscope-{shard}.lagscope:9308; \
                 it takes no user and no path"
                .into())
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
