//! Flags, environment and YAML, resolved once into validated settings.

mod addresses;
mod arguments;
mod budget;
mod checkpoint;
mod connection;
mod endpoint;
mod file;
mod flags;
mod headers;
mod jaas;
mod labels;
mod notifier;
mod otlp;
mod pattern;
mod properties;
pub mod read;
mod resolve;
mod rules;
mod sasl;
mod secrecy;
mod sections;
mod shard;
mod sources;
mod template;
mod tls;
mod values;
mod web;
mod yaml;

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use crate::model::{Millis, Name, probe};

pub use addresses::{Ensemble, ListenAddress};
pub use arguments::{Commands, Given, command_line};
pub use checkpoint::{Checkpoint, S3Place};
pub use connection::Connection;
pub use endpoint::{Endpoint, EndpointLogin};
pub use file::checksum;
pub use notifier::Notifier;
pub use otlp::Otlp;
pub use pattern::{Filter, Pattern, WholePattern};
pub use properties::Properties;
#[cfg(test)]
pub use rules::Rule;
pub use rules::{Policy, Rules};
pub use sasl::{Issuer, Kerberos, Proof, Sasl, TokenSource};
pub use shard::{PeerAddresses, Shard};
pub use sources::{MirrorTopics, Source, SourcePlace};
#[cfg(test)]
pub use template::VARIABLES as TEMPLATE_VARIABLES;
pub use tls::{Identity, Store, Tls};
pub use values::{
    Detail, EngineChoice, Extensions, Format, GoDuration, LogFormat, LogLevel, OtlpNames, Seconds, Secret, Span, Time,
    TopicName, similar,
};
pub use web::{WebAccess, WebSource, WebTls};

/// Label names that identify series in kafka_exporter's families, which a constant label cannot take.
pub const RESERVED_LABELS: [&str; 5] = ["address", "consumergroup", "id", "partition", "topic"];

#[derive(Debug)]
pub struct Settings {
    pub given: Given,
    pub check_only: bool,
    pub config_file: Option<PathBuf>,
    /// Of that file as it was read.
    pub config_checksum: Option<u32>,
    pub config_is_blank: bool,
    pub reload_by_request: bool,
    external_url: Option<String>,
    pub state: State,
    pub notifiers: Vec<Notifier>,
    pub listen_address: ListenAddress,
    pub telemetry_path: String,
    pub web_access: Option<WebSource>,
    pub shard: Shard,
    /// Only where there are other shards.
    pub peers: Option<PeerAddresses>,
    pub limits: Limits,
    pub metrics: Metrics,
    pub timing: Timing,
    pub effort: Effort,
    pub burrow: Burrow,
    pub mysql: Option<Mysql>,
    /// As given, since commands must not mind what the environment says of OpenTelemetry.
    otlp: sections::Otlp,
    pub log: Log,
    pub clusters: Vec<Cluster>,
    /// Settings that were accepted, but may not do what their author expects.
    pub warnings: Vec<String>,
}

/// Which series are wanted.
#[derive(Clone, Debug)]
pub struct Metrics {
    pub detail: Detail,
    pub exclude: Vec<WholePattern>,
}

#[derive(Clone, Copy, Debug)]
pub struct Timing {
    pub cache_ttl: Duration,
    pub timeout: Duration,
    pub max_idle: Option<Duration>,
}

#[derive(Clone, Debug)]
pub struct State {
    /// Without one, incidents are kept in memory, and nothing else is saved.
    pub dir: Option<PathBuf>,
    pub retention: Millis,
    pub max_bytes: u64,
}

/// What clients of our own port may use.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub connections: usize,
    pub requests: usize,
    pub client_timeout: Duration,
}

/// How much brokers may be asked for beyond offsets.
#[derive(Clone, Copy, Debug)]
pub struct Effort {
    pub lookups_per_second: i64,
    pub read_records: bool,
    /// Sizes, and the settings of topics on which no group is behind.
    pub read_sizes: bool,
}

impl Effort {
    pub const NONE: Self = Self { lookups_per_second: 0, read_records: false, read_sizes: false };
}

#[derive(Clone, Debug)]
pub struct Burrow {
    pub changes: BurrowChanges,
    pub allow_origin: Option<hyper::header::HeaderValue>,
}

/// Who may use the routes that hide a group or set the log level.
#[derive(Clone, Copy, Debug)]
pub enum BurrowChanges {
    Nobody,
    /// Those in the web config file.
    Users,
    Anybody,
}

#[derive(Clone, Debug)]
pub struct Mysql {
    pub url: Secret,
    pub interval: Duration,
    pub cluster: Option<String>,
}

#[derive(Debug)]
pub struct Log {
    /// The default depends on the command.
    pub level: Option<tracing::Level>,
    pub format: LogFormat,
    pub client_library: bool,
}

#[derive(Clone, Debug)]
pub struct Cluster {
    pub name: String,
    /// On each of the cluster's series. With several clusters it includes `cluster`.
    pub labels: BTreeMap<String, String>,
    pub connection: Connection,
    /// A connection string.
    pub zookeeper: Option<String>,
    /// Its own, and those of other clusters that may know of a mirror.
    pub sources: Vec<Source>,
    pub source_interval: Duration,
    pub scope: Scope,
    pub rules: Arc<Rules>,
}

impl Cluster {
    pub fn leave_out_sources(&mut self) {
        self.zookeeper = None;
        self.sources.clear();
    }
}

/// Which groups and topics this process reports.
#[derive(Clone, Debug, Default)]
pub struct Scope {
    pub groups: Filter,
    /// Asked about even if no broker lists them.
    pub named_groups: BTreeSet<Name>,
    /// Those of the named groups that must exist, and that belong to this shard.
    pub required_groups: Vec<Name>,
    pub topics: Filter,
    pub shard: Shard,
    /// Leave out topics that none of the groups reads.
    pub consumed_only: bool,
    /// Their commits come and go with the coordinators, and would look like consumers that stop.
    pub shows_probe_groups: bool,
    /// By these, a mirror that reads this cluster is known.
    pub servers: Vec<String>,
    pub mirror_aliases: Vec<String>,
}

impl Scope {
    pub fn has_group(&self, name: &str) -> bool {
        let is_shown = self.shows_probe_groups || !name.starts_with(probe::GROUP_PREFIX);
        self.shard.owns(name) && (is_shown && self.groups.allows(name) || self.named_groups.contains(name))
    }

    pub fn has_all_groups(&self) -> bool {
        self.shard == Shard::default() && self.groups.allows_all()
    }

    pub fn only_groups(&mut self, names: &[impl AsRef<str>]) {
        (self.groups, self.named_groups) = (Filter::nothing(), names.iter().map(|name| name.as_ref().into()).collect());
        self.required_groups.retain(|name| self.named_groups.contains(name));
    }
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
    /// Also returns the command that was chosen, if any.
    pub fn load<C: Commands>(arguments: impl IntoIterator<Item = OsString>) -> Result<(Self, Option<C>), Error> {
        let (flags, given, command) = budget::limited(|| arguments::parse(arguments))?;
        let source = flags.config_file.as_deref().map(file::Source::read).transpose().map_err(Error::Invalid)?;
        Ok((resolve::settings(flags, &given, source.as_ref()).map_err(Error::Invalid)?, command))
    }

    /// `None` if nothing is pushed. It may add to the warnings.
    pub fn otlp(&mut self) -> Result<Option<Otlp>, String> {
        let variable = |name: &str| std::env::var(name).ok();
        match Otlp::resolve(&self.otlp, &variable, &mut self.warnings) {
            // Platforms set these variables for all their programs, and that must not keep a monitor from starting.
            Err(cause) if self.otlp.endpoint.is_none() && !self.check_only => {
                self.warnings.push(format!("nothing is pushed with OTLP: {cause}"));
                Ok(None)
            }
            outcome => outcome,
        }
    }

    /// Where people reach the exporter, without a last slash.
    pub fn external_url(&self, scheme: &str, port: u16) -> String {
        self.external_url
            .clone()
            .unwrap_or_else(|| format!("{scheme}://{}:{port}", gethostname::gethostname().to_string_lossy()))
    }

    /// The settings that differ in `new`, and that only a restart can change.
    pub fn needing_restart(&self, new: &Self) -> Vec<&'static str> {
        let mysql_url = |settings: &Self| settings.mysql.as_ref().map(|mysql| mysql.url.clone());
        let excluded = |it: &Self| it.metrics.exclude.iter().map(|it| it.text().to_owned()).collect::<Vec<_>>();
        let fixed = |it: &Self| {
            [
                (
                    "web",
                    format!(
                        "{:?}",
                        (
                            &it.listen_address,
                            &it.telemetry_path,
                            it.limits,
                            it.reload_by_request,
                            &it.external_url,
                            &it.web_access
                        )
                    ),
                ),
                ("metrics", format!("{:?}", (it.metrics.detail, excluded(it), it.effort.read_sizes))),
                ("cache or collect", format!("{:?}", it.timing)),
                ("lag_seconds or records", format!("{:?}", (it.effort.lookups_per_second, it.effort.read_records))),
                ("burrow", format!("{:?}", it.burrow)),
                ("state", format!("{:?}", it.state)),
                ("log", format!("{:?}", it.log)),
                ("otlp", format!("{:?}", (&it.otlp, it.otlp.endpoint == self.otlp.endpoint))),
                ("mysql", format!("{:?}", (&it.mysql, mysql_url(it) == mysql_url(self)))),
            ]
        };
        let changed =
            fixed(self).into_iter().zip(fixed(new)).filter(|(old, new)| old != new).map(|((name, _), _)| name);
        changed.collect()
    }

    /// Kerberos has one configuration and one identity per process; loading checks that the clusters agree on them.
    pub fn kerberos(&self) -> Option<&Kerberos> {
        self.clusters.iter().find_map(|cluster| cluster.connection.kerberos())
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

    fn at(flag: &'static str, key: &'static str) -> impl Fn(String) -> Self {
        move |message| Self { flag, key, message }
    }
}
