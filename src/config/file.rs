//! The settings file.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Deserializer};

use super::addresses::{Ensemble, Servers};
use super::checkpoint::SparkEntry;
use super::endpoint::EndpointEntry;
use super::pattern::Pattern;
use super::rules::Rule;
use super::secrecy::checked_path;
use super::sections::{
    Burrow, Cache, Collect, LagSeconds, Log, Metrics, Mysql, Otlp, Records, Sasl, State, Status, Tls, Topic, Web,
};
use super::sources::MirrorEntry;
use super::values::{ClusterName, EngineChoice, LabelName, Secret};
use super::yaml::{self, Mistake, Outline, Text, text, texts};

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct File {
    pub clusters: Vec<Cluster>,
    #[serde(deserialize_with = "shared")]
    pub rules: Vec<Arc<Rule>>,
    pub notify: Vec<super::notifier::Entry>,
    pub state: State,
    pub web: Web,
    pub cache: Cache,
    pub collect: Collect,
    pub metrics: Metrics,
    pub lag_seconds: LagSeconds,
    pub records: Records,
    pub status: Status,
    pub topic: Topic,
    pub burrow: Burrow,
    pub mysql: Mysql,
    pub otlp: Otlp,
    pub log: Log,
    /// A place for anchors, with no effect of its own.
    #[serde(rename = "x-defaults")]
    _anchors: IgnoredAny,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Cluster {
    #[serde(deserialize_with = "text")]
    pub name: Option<ClusterName>,
    #[serde(deserialize_with = "texts")]
    pub servers: Vec<Servers>,
    #[serde(deserialize_with = "text")]
    pub engine: Option<EngineChoice>,
    pub labels: HashMap<Text<LabelName>, Text<String>>,
    #[serde(deserialize_with = "text")]
    pub properties: Option<PathBuf>,
    #[serde(deserialize_with = "texts")]
    pub named_groups: Vec<String>,
    #[serde(deserialize_with = "texts")]
    pub required_groups: Vec<String>,
    #[serde(deserialize_with = "texts")]
    pub zookeeper: Vec<Ensemble>,
    pub connect: Vec<EndpointEntry>,
    pub mirror: Vec<MirrorEntry>,
    #[serde(deserialize_with = "texts")]
    pub mirror_aliases: Vec<String>,
    pub flink: Vec<EndpointEntry>,
    pub spark: Vec<SparkEntry>,
    pub groups: Selection,
    pub topics: Selection,
    pub tls: Option<Tls>,
    pub sasl: Option<Sasl>,
    pub options: HashMap<String, Text<Secret>>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Selection {
    #[serde(deserialize_with = "texts", alias = "filter")]
    pub include: Vec<Pattern>,
    #[serde(deserialize_with = "texts")]
    pub exclude: Vec<Pattern>,
}

/// Clusters share the rules, so that a large one is not copied for each.
fn shared<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Arc<Rule>>, D::Error> {
    Ok(Vec::deserialize(deserializer)?.into_iter().map(Arc::new).collect())
}

pub struct Source {
    pub path: PathBuf,
    text: String,
}

impl Source {
    pub fn read(path: &Path) -> Result<Self, String> {
        Ok(Self { path: path.to_owned(), text: super::read::text(checked_path(path)?)? })
    }

    pub fn is_blank(&self) -> bool {
        self.text.trim().is_empty()
    }

    pub fn checksum(&self) -> u32 {
        crc32fast::hash(self.text.as_bytes())
    }

    pub fn parse<T: DeserializeOwned + Default>(&self) -> Result<T, String> {
        let file: Option<T> = yaml::parse(&self.text).map_err(|Mistake { line, path, cause }| {
            let text = line.and_then(|line| self.text.lines().nth(line.checked_sub(1)?)).unwrap_or_default();
            let key = if path.is_empty() { path } else { path + ": " };
            format!("{}: {key}{cause}{}", self.at(line), invisible_cause(text))
        })?;
        Ok(file.unwrap_or_default())
    }

    /// `FILE:LINE: KEY` for a key of an item in a list. A key that is missing has the line of what should hold it.
    pub fn place(&self, list: &str, index: usize, key: &str) -> String {
        let path = format!("{list}[{index}].{key}");
        format!("{}: {path}", self.at(Outline::of(&self.text).line_of(&path)))
    }

    fn at(&self, line: Option<usize>) -> String {
        line.map_or_else(|| self.path.display().to_string(), |line| format!("{}:{line}", self.path.display()))
    }
}

/// `None` if it cannot be read.
pub fn checksum(path: &Path) -> Option<u32> {
    Source::read(path).ok().map(|source| source.checksum())
}

fn invisible_cause(line: &str) -> &'static str {
    if line.trim_start_matches(' ').starts_with('\t') {
        " (the line is indented with a tab; use spaces)"
    } else if line.contains('\u{a0}') {
        " (the line has a no-break space; type it again)"
    } else {
        ""
    }
}
