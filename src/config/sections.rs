//! Settings that are both flags and YAML keys. A field's comment is its line in `--help`.

use std::path::PathBuf;

use bytesize::ByteSize;
use clap::Args;
use hyper::header::HeaderValue;
use serde::Deserialize;

use super::addresses::ListenAddress;
use super::pattern::WholePattern;
use super::values::{
    Count, Detail, Extensions, GoDuration, LogFormat, LogLevel, Mechanism, OtlpNames, ReadRecords, Secret, Span,
    Switch, UrlPath,
};
use super::yaml::{text, texts};

/// Declares a section once for clap and serde, with `or` to lay its flags over the file's keys.
macro_rules! section {
    ($name:ident { $($(#[doc = $help:literal])+ $flag:literal $hint:literal $field:ident: $type:ty,)+ }) => {
        #[derive(Args, Clone, Debug, Default, Deserialize)]
        #[serde(default, deny_unknown_fields)]
        pub struct $name {
            $(
                $(#[doc = $help])+
                #[arg(id = $flag, long = $flag, value_name = $hint)]
                #[serde(deserialize_with = "text")]
                pub $field: Option<$type>,
            )+
        }

        impl $name {
            pub fn or(self, fallback: Self) -> Self {
                Self { $($field: self.$field.or(fallback.$field)),+ }
            }
        }
    };
}

section!(Web {
    /// Where to listen [default: :9308]
    "web.listen-address" "[HOST]:PORT" listen_address: ListenAddress,
    /// Where to serve the metrics [default: /metrics]
    "web.telemetry-path" "PATH" telemetry_path: UrlPath,
    /// TLS and users for this port, in the format of Prometheus's exporters
    "web.config.file" "FILE" config_file: PathBuf,
    /// With more connections than this, the one that has been idle longest is closed; 0 is no limit [default: 512]
    "web.max-connections" "N" max_connections: Count,
    /// With more scrapes than this at one time, the answer is 503; 0 is no limit [default: 128]
    "web.max-requests" "N" max_requests: Count,
    /// How long a client may take to send a request, or to read the answer [default: 90s]
    "web.client-timeout" "DURATION" client_timeout: GoDuration,
    /// Where people reach this port, for the links in notifications [default: this host and port]
    "web.external-url" "URL" external_url: String,
    /// Let POST /-/reload read the settings again
    "web.enable-reload" "BOOL" enable_reload: Switch,
});

section!(Cache {
    /// Reuse a collection for this long; 0s is off [default: 5s]
    "cache.ttl" "DURATION" ttl: GoDuration,
});

section!(Collect {
    /// Stop reading after this long, and report what has been read [default: 8s]
    "collect.timeout" "DURATION" timeout: GoDuration,
    /// Collect by itself if no scrape has come for this long; 0s is never [default: 30s]
    "collect.max-idle" "DURATION" max_idle: GoDuration,
    /// How often ZooKeeper, Connect, Flink and Spark's checkpoints are read [default: 15s]
    "collect.source-interval" "DURATION" source_interval: GoDuration,
});

#[derive(Args, Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Metrics {
    /// topic (no series per partition), trouble (for large clusters), partition or full [default: partition]
    #[arg(id = "metrics.detail", long, value_name = "LEVEL")]
    #[serde(deserialize_with = "text")]
    pub detail: Option<Detail>,
    /// Leave out the families whose whole name matches; may be repeated
    #[arg(id = "metrics.exclude", long, value_name = "REGEX")]
    #[serde(deserialize_with = "texts")]
    pub exclude: Vec<WholePattern>,
    /// Read the sizes of logs and disks, and the settings of all topics [default: on]
    #[arg(id = "metrics.sizes", long, value_name = "BOOL")]
    #[serde(deserialize_with = "text")]
    pub sizes: Option<Switch>,
}

impl Metrics {
    pub fn or(self, fallback: Self) -> Self {
        Self {
            detail: self.detail.or(fallback.detail),
            exclude: if self.exclude.is_empty() { fallback.exclude } else { self.exclude },
            sizes: self.sizes.or(fallback.sizes),
        }
    }
}

section!(LagSeconds {
    /// The most timestamp lookups a second on each broker; 0 is off [default: 500]
    "lag-seconds.lookups-per-second" "N" lookups_per_second: Count,
});

section!(Records {
    /// auto reads a single record when offsets are not enough, if the login may; or never [default: auto]
    "records.read" "WHEN" read: ReadRecords,
});

section!(Status {
    /// A group with lag is stopped after this long without a commit; use never for batch jobs [default: learned, 2m to 15m]
    "status.stall-after" "DURATION" stall_after: Span,
});

section!(Topic {
    /// A topic is silent after this long without a record [default: 5m]
    "topic.silence-window" "DURATION" silence_window: Span,
    /// Report only topics that a reported group reads, as a sidecar should
    "topic.consumed-only" "BOOL" consumed_only: Switch,
});

section!(Burrow {
    /// Refuse the routes of Burrow's API that hide a group or set the log level [default: unless the port has users]
    "burrow.read-only" "BOOL" read_only: Switch,
    /// Send this as Access-Control-Allow-Origin on Burrow's routes
    "burrow.allow-origin" "ORIGIN" allow_origin: HeaderValue,
});

section!(State {
    /// A folder in which to keep what has been learned, and past incidents [default: systemd's, or else none]
    "state.dir" "DIR" dir: PathBuf,
    /// How long past incidents are kept [default: 30d]
    "state.retention" "DURATION" retention: Span,
    /// Above this size, the oldest incidents are deleted [default: 256MiB]
    "state.max-size" "SIZE" max_size: ByteSize,
});

section!(Mysql {
    /// Write a row for each group and topic to mysql://USER:PASSWORD@HOST:PORT/DATABASE
    "mysql.url" "URL" url: Secret,
    /// A file that holds the URL
    "mysql.url-file" "FILE" url_file: PathBuf,
    /// How often the exporter writes [default: 5m]
    "mysql.interval" "DURATION" interval: Span,
    /// The one cluster to write, since the table has no column for it [default: all]
    "mysql.cluster" "NAME" cluster: String,
});

section!(Otlp {
    /// Push the metrics to this OTLP/HTTP receiver, such as http://collector:4318; also read from OTEL_EXPORTER_OTLP_ENDPOINT
    "otlp.endpoint" "URL" endpoint: Secret,
    /// How often [default: OTEL_METRIC_EXPORT_INTERVAL, or 60s]
    "otlp.interval" "DURATION" interval: GoDuration,
    /// lagscope, or collector for the names of the OpenTelemetry Collector's Kafka receiver [default: lagscope]
    "otlp.names" "NAME" names: OtlpNames,
    /// Headers to send, as Name: value on each line
    "otlp.headers-file" "FILE" headers_file: PathBuf,
});

section!(Log {
    /// trace, debug, info, warn or error [default: info]
    "log.level" "LEVEL" level: LogLevel,
    /// text (also called logfmt) or json [default: text]
    "log.format" "FORMAT" format: LogFormat,
});

section!(Tls {
    /// Connect to brokers with TLS; the other tls flags need this one
    "tls.enabled" "BOOL" enabled: Switch,
    /// Certificates to trust, in place of the system's: PEM, PKCS12 or JKS
    "tls.ca-file" "FILE" ca_file: PathBuf,
    /// The password of a PKCS12 or JKS trust store
    "tls.ca-password" "PASSWORD" ca_password: Secret,
    /// A file that holds it
    "tls.ca-password-file" "FILE" ca_password_file: PathBuf,
    /// PEM client certificate
    "tls.cert-file" "FILE" cert_file: PathBuf,
    /// PEM client key
    "tls.key-file" "FILE" key_file: PathBuf,
    /// The client's certificate and key in one file: PEM, PKCS12 or JKS
    "tls.keystore-file" "FILE" keystore_file: PathBuf,
    /// The password of the key store
    "tls.keystore-password" "PASSWORD" keystore_password: Secret,
    /// A file that holds it
    "tls.keystore-password-file" "FILE" keystore_password_file: PathBuf,
    /// The password of an encrypted key [default: that of the key store]
    "tls.key-password" "PASSWORD" key_password: Secret,
    /// A file that holds it
    "tls.key-password-file" "FILE" key_password_file: PathBuf,
    /// Verify every broker's certificate against this name
    "tls.server-name" "NAME" server_name: String,
    /// Accept a trusted certificate with any host name
    "tls.skip-hostname-check" "BOOL" skip_hostname_check: Switch,
    /// Accept any certificate
    "tls.insecure-skip-tls-verify" "BOOL" insecure_skip_tls_verify: Switch,
});

section!(Sasl {
    /// Log in to brokers; the other sasl flags need this one
    "sasl.enabled" "BOOL" enabled: Switch,
    /// plain, scram-sha-256, scram-sha-512, oauthbearer, awsiam or gssapi [default: plain, or gssapi with a keytab]
    "sasl.mechanism" "NAME" mechanism: Mechanism,
    /// The user, the OAuth client id or the Kerberos principal
    "sasl.username" "NAME" username: String,
    /// The password or OAuth client secret; also read from SASL_USER_PASSWORD
    "sasl.password" "PASSWORD" password: Secret,
    /// A file that holds it
    "sasl.password-file" "FILE" password_file: PathBuf,
    /// The issuer of OAuth tokens; also read from SASL_OAUTHBEARER_TOKEN_URL
    "sasl.oauthbearer-token-url" "URL" oauthbearer_token_url: Secret,
    /// The scopes to ask the issuer for, separated by commas
    "sasl.oauthbearer-scopes" "SCOPES" oauthbearer_scopes: String,
    /// The audience to ask the issuer for
    "sasl.oauthbearer-audience" "NAME" oauthbearer_audience: String,
    /// Certificates to verify the issuer with, in place of the system's
    "sasl.oauthbearer-ca-file" "FILE" oauthbearer_ca_file: PathBuf,
    /// SASL extensions to send with the token
    "sasl.oauthbearer-extensions" "A=1,B=2" oauthbearer_extensions: Extensions,
    /// A file that holds the token, in place of an issuer
    "sasl.oauthbearer-token-file" "FILE" oauthbearer_token_file: PathBuf,
    /// The MSK cluster's region [default: the one in the brokers' names, or AWS_REGION]
    "sasl.aws-region" "NAME" aws_region: String,
    /// The AWS profile to use [default: AWS_PROFILE]
    "sasl.aws-profile" "NAME" aws_profile: String,
    /// The brokers' Kerberos service [default: kafka]
    "sasl.service-name" "NAME" service_name: String,
    /// The principal's Kerberos realm
    "sasl.realm" "REALM" realm: String,
    /// The krb5.conf to use
    "sasl.kerberos-config-path" "FILE" kerberos_config_path: PathBuf,
    /// keytabAuth uses the keytab; anything else the password, or without one the ticket cache
    "sasl.kerberos-auth-type" "TYPE" kerberos_auth_type: String,
    /// The Kerberos keytab
    "sasl.keytab-path" "FILE" keytab_path: PathBuf,
});
