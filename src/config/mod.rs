//! Flags, environment and YAML, resolved once into validated settings.

mod arguments;
mod connection;
mod file;
mod flags;
mod pattern;
mod resolve;
mod rules;
mod sections;
mod shard;
mod values;
mod yaml;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

pub use connection::{Connection, Sasl, Tls};
pub use pattern::Filter;
pub use rules::{Policy, Rules};
pub use shard::Shard;
pub use values::{Detail, EngineChoice, ListenAddress, LogFormat, LogLevel};

/// Label names that identify series in kafka_exporter's families, which a constant label cannot take.
pub const RESERVED_LABELS: [&str; 5] = ["address", "consumergroup", "id", "partition", "topic"];

#[derive(Debug)]
pub struct Settings {
    pub check_only: bool,
    pub listen_address: ListenAddress,
    pub telemetry_path: String,
    pub detail: Detail,
    pub timing: Timing,
    pub effort: Effort,
    pub burrow: Burrow,
    pub log: Log,
    pub clusters: Vec<Cluster>,
    /// Settings that were accepted, but may not do what their author expects.
    pub warnings: Vec<String>,
}

#[derive(Clone, Copy, Debug)]
pub struct Timing {
    pub cache_ttl: Duration,
    pub timeout: Duration,
    pub max_idle: Option<Duration>,
}

/// How much brokers may be asked for beyond offsets.
#[derive(Clone, Copy, Debug)]
pub struct Effort {
    pub lookups_per_second: i64,
    pub read_records: bool,
}

#[derive(Debug)]
pub struct Burrow {
    pub read_only: bool,
    pub allow_origin: Option<hyper::header::HeaderValue>,
}

#[derive(Debug)]
pub struct Log {
    pub level: tracing::Level,
    pub format: LogFormat,
    pub client_library: bool,
}

#[derive(Debug)]
pub struct Cluster {
    pub name: String,
    /// On each of the cluster's series. With several clusters it includes `cluster`.
    pub labels: BTreeMap<String, String>,
    pub connection: Connection,
    pub scope: Scope,
    pub rules: Arc<Rules>,
}

/// Which groups and topics this process reports.
#[derive(Debug, Default)]
pub struct Scope {
    pub groups: Filter,
    pub topics: Filter,
    pub shard: Shard,
    /// Leave out topics that none of the groups reads.
    pub consumed_only: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Also how `--help` and `--version` end.
    #[error(transparent)]
    Usage(#[from] clap::Error),
    #[error("{0}")]
    Invalid(String),
}

impl Settings {
    pub fn load(arguments: impl IntoIterator<Item = OsString>) -> Result<Self, Error> {
        let (flags, given) = arguments::parse(arguments)?;
        let source = flags.config_file.as_deref().map(file::Source::read).transpose().map_err(Error::Invalid)?;
        resolve::settings(flags, &given, source.as_ref()).map_err(Error::Invalid)
    }

    /// Kerberos reads one configuration per process; loading checks that the clusters agree on it.
    pub fn kerberos_config(&self) -> Option<&Path> {
        self.clusters.iter().find_map(|cluster| cluster.connection.kerberos_config())
    }
}

/// A setting that is wrong in the light of others, named both ways since either may have set it.
struct Problem {
    flag: &'static str,
    /// Within a cluster of the file.
    key: &'static str,
    message: String,
}

impl Problem {
    fn new(flag: &'static str, key: &'static str, message: impl Into<String>) -> Self {
        Self { flag, key, message: message.into() }
    }
}
