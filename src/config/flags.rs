//! The command line. A field's comment is its line in `--help`; a `BOOL` flag also has a `--no-` form.

use std::path::PathBuf;

use clap::{Args, Parser};

use super::addresses::{Ensemble, Servers};
use super::pattern::Pattern;
use super::sections::{
    Burrow, Cache, Collect, LagSeconds, Log, Metrics, Mysql, Otlp, Records, Sasl, State, Status, Tls, Topic, Web,
};
use super::shard::{Ordinal, Shard};
use super::sources::SourceFlags;
use super::values::{Count, EngineChoice, GoDuration, LabelList, Secret, Switch};

const VERSION: &str = concat!(env!("CARGO_PKG_VERSION"), " (commit ", env!("BUILD_COMMIT"), ")");

const GRAMMAR: &str = "\
A switch is turned off with --no-NAME. @FILE stands for the arguments in FILE, one on each line.
Every flag above has an environment variable: LAGSCOPE_KAFKA_SERVER for --kafka.server.
A flag wins over the environment, and the environment wins over the file.";

/// A Prometheus exporter for Kafka consumer lag
#[derive(Debug, Parser)]
#[command(name = "lagscope", version = VERSION, after_help = GRAMMAR, override_usage = "lagscope --kafka.server=HOST:PORT [FLAGS]\n       lagscope COMMAND [FLAGS]")]
pub struct Flags {
    /// A YAML file, for several clusters and for rules
    #[arg(id = "config.file", long, value_name = "FILE", help_heading = "Settings")]
    pub config_file: Option<PathBuf>,
    /// Check the settings and exit, without contacting Kafka
    #[arg(id = "config.check", long, value_name = "BOOL", help_heading = "Settings")]
    pub config_check: Option<Switch>,

    #[command(flatten, next_help_heading = "Kafka")]
    pub kafka: Kafka,
    #[command(flatten, next_help_heading = "What to report")]
    pub selection: Selection,
    #[command(flatten)]
    pub topic: Topic,
    #[command(flatten)]
    pub metrics: Metrics,
    #[command(flatten, next_help_heading = "Collecting")]
    pub cache: Cache,
    #[command(flatten)]
    pub collect: Collect,
    #[command(flatten, next_help_heading = "Seconds and status")]
    pub lag_seconds: LagSeconds,
    #[command(flatten)]
    pub records: Records,
    #[command(flatten)]
    pub status: Status,
    #[command(flatten, next_help_heading = "Remembering and notifying")]
    pub state: State,
    /// The number of this replica, or a pod name that ends in it. Others than 0 send only to PagerDuty
    #[arg(id = "notify.replica", long, value_name = "NAME")]
    pub notify_replica: Option<Ordinal>,
    #[command(flatten, next_help_heading = "Serving")]
    pub web: Web,
    #[command(flatten)]
    pub server_tls: ServerTls,
    #[command(flatten)]
    pub burrow: Burrow,
    #[command(flatten, next_help_heading = "Pushing with OpenTelemetry")]
    pub otlp: Otlp,
    #[command(flatten, next_help_heading = "TLS to brokers")]
    pub tls: Tls,
    #[command(flatten, next_help_heading = "Logging in to brokers")]
    pub sasl: Sasl,
    #[command(flatten, next_help_heading = "Connect, MirrorMaker, Flink and Spark")]
    pub sources: SourceFlags,
    #[command(flatten, next_help_heading = "Offsets in ZooKeeper")]
    pub zookeeper: ZooKeeper,
    #[command(flatten, next_help_heading = "History in MySQL")]
    pub mysql: Mysql,
    #[command(flatten, next_help_heading = "Logs")]
    pub log: Log,
    /// 1 is --log.level=debug, 2 is trace
    #[arg(long, value_name = "N")]
    pub verbosity: Option<Count>,
    /// Show the Kafka client library's log
    #[arg(id = "log.enable-sarama", long, value_name = "BOOL")]
    pub client_library_log: Option<Switch>,
    #[command(flatten, next_help_heading = "From kafka_exporter, accepted with no effect")]
    pub inert: Inert,
}

#[derive(Args, Debug)]
pub struct Kafka {
    /// A broker to start from; repeat it, or separate with commas [default: kafka:9092]
    #[arg(id = "kafka.server", long, visible_alias = "bootstrap-server", value_name = "HOST:PORT")]
    pub servers: Vec<Servers>,
    /// A client.properties for Kafka's Java tools or for librdkafka, with TLS and the login
    #[arg(id = "kafka.properties", long, visible_alias = "command-config", value_name = "FILE")]
    pub properties: Option<PathBuf>,
    /// Labels to add to every series of a cluster
    #[arg(id = "kafka.labels", long, value_name = "A=1,B=2")]
    pub labels: Option<LabelList>,
    /// batched or librdkafka; auto is batched unless the settings or brokers need the other [default: auto]
    #[arg(id = "kafka.engine", long, value_name = "NAME")]
    pub engine: Option<EngineChoice>,
    /// A librdkafka property; may be repeated
    #[arg(id = "kafka.option", long, value_name = "KEY=VALUE")]
    pub options: Vec<Secret>,
}

#[derive(Args, Debug)]
pub struct Selection {
    /// Report only groups that match (unanchored); may be repeated
    #[arg(id = "group.filter", long, value_name = "REGEX")]
    pub group_filter: Vec<Pattern>,
    /// Leave out groups that match; may be repeated
    #[arg(id = "group.exclude", long, value_name = "REGEX")]
    pub group_exclude: Vec<Pattern>,
    /// Ask about this group even if no broker lists it; may be repeated
    #[arg(id = "group.name", long, value_name = "GROUP")]
    pub group_names: Vec<String>,
    /// Report only topics that match (unanchored); may be repeated
    #[arg(id = "topic.filter", long, value_name = "REGEX")]
    pub topic_filter: Vec<Pattern>,
    /// Leave out topics that match; may be repeated
    #[arg(id = "topic.exclude", long, value_name = "REGEX")]
    pub topic_exclude: Vec<Pattern>,
    /// Report lag on topics that a live group no longer reads [default: on]
    #[arg(id = "offset.show-all", long, value_name = "BOOL")]
    pub show_all: Option<Switch>,
    /// Report only the groups and topics whose names hash to I, from 0 to N-1
    #[arg(long, value_name = "I/N")]
    pub shard: Option<Shard>,
    /// Where the shards listen, with {shard} for the number. Any shard then answers for any group
    #[arg(id = "shard.peers", long, value_name = "URL")]
    pub shard_peers: Option<Secret>,
}

#[derive(Args, Debug)]
pub struct Inert {
    /// Versions are negotiated with each broker
    #[arg(id = "kafka.version", long, value_name = "VERSION")]
    kafka_version: Option<String>,
    /// Topics are never created
    #[arg(id = "kafka.allow-auto-topic-creation", long, value_name = "BOOL")]
    auto_topic_creation: Option<Switch>,
    /// Every collection reads fresh metadata
    #[arg(id = "refresh.metadata", long, value_name = "DURATION")]
    refresh_metadata: Option<GoDuration>,
    /// Overlapping scrapes always share a collection
    #[arg(id = "concurrent.enable", long, value_name = "BOOL")]
    concurrent: Option<Switch>,
    /// Requests are batched and pipelined
    #[arg(id = "topic.workers", long, value_name = "N")]
    topic_workers: Option<Count>,
    /// Requests are batched and pipelined
    #[arg(id = "group.workers", long, value_name = "N")]
    group_workers: Option<Count>,
    /// See --collect.timeout
    #[arg(id = "group.metrics.timeout", long, value_name = "DURATION")]
    group_timeout: Option<GoDuration>,
    /// The handshake is used wherever the broker offers it
    #[arg(id = "sasl.handshake", long, value_name = "BOOL")]
    handshake: Option<Switch>,
    /// Left to the system's Kerberos library
    #[arg(id = "sasl.disable-PA-FX-FAST", long, value_name = "BOOL")]
    disable_fast: Option<Switch>,
}

#[derive(Args, Debug)]
pub struct ZooKeeper {
    /// Also read the offsets that old consumers keep in ZooKeeper
    #[arg(id = "use.consumelag.zookeeper", long, value_name = "BOOL")]
    pub enabled: Option<Switch>,
    /// Repeat it, or separate with commas; the last may end in /CHROOT [default: localhost:2181]
    #[arg(id = "zookeeper.server", long, value_name = "HOST:PORT")]
    pub servers: Vec<Ensemble>,
}

#[derive(Args, Debug)]
pub struct ServerTls {
    /// Serve HTTPS; --web.config.file can do more
    #[arg(id = "server.tls.enabled", long, value_name = "BOOL")]
    pub enabled: Option<Switch>,
    /// Demand a client certificate, on every route
    #[arg(id = "server.tls.mutual-auth-enabled", long, value_name = "BOOL")]
    pub mutual: Option<Switch>,
    /// The PEM certificates that sign those of clients
    #[arg(id = "server.tls.ca-file", long, value_name = "FILE")]
    pub ca_file: Option<PathBuf>,
    /// This port's PEM certificate
    #[arg(id = "server.tls.cert-file", long, value_name = "FILE")]
    pub cert_file: Option<PathBuf>,
    /// Its PEM key
    #[arg(id = "server.tls.key-file", long, value_name = "FILE")]
    pub key_file: Option<PathBuf>,
}
