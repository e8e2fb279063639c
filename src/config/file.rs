//! The settings file.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::addresses::{Ensemble, Servers};
use super::pattern::Pattern;
use super::rules::Rule;
use super::sections::{
    Burrow, Cache, Collect, LagSeconds, Log, Metrics, Mysql, Records, Sasl, State, Status, Tls, Topic, Web,
};
use super::values::{ClusterName, EngineChoice, LabelName, Secret};
use super::yaml::{self, Text, text, texts};

/// The YAML scanner's time is quadratic in the depth of brackets.
const MAX_NESTING: usize = 100;

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "keys such as clusters and rules")]
pub struct File {
    pub clusters: Vec<Cluster>,
    pub rules: Vec<Rule>,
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
    pub log: Log,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a cluster, with keys such as name and servers")]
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
    pub groups: Selection,
    pub topics: Selection,
    pub tls: Option<Tls>,
    pub sasl: Option<Sasl>,
    pub options: HashMap<String, Text<Secret>>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "the keys include and exclude")]
pub struct Selection {
    #[serde(deserialize_with = "text", alias = "filter")]
    pub include: Option<Pattern>,
    #[serde(deserialize_with = "text")]
    pub exclude: Option<Pattern>,
}

pub struct Source {
    pub path: PathBuf,
    text: String,
}

impl Source {
    pub fn read(path: &Path) -> Result<Self, String> {
        Ok(Self { path: path.to_owned(), text: super::read::text(path)? })
    }

    pub fn is_blank(&self) -> bool {
        self.text.trim().is_empty()
    }

    pub fn checksum(&self) -> u32 {
        crc32fast::hash(self.text.as_bytes())
    }

    pub fn parse<T: DeserializeOwned + Default>(&self) -> Result<T, String> {
        let mut depths = self.text.bytes().scan(0_usize, |depth, byte| {
            *depth = (*depth + usize::from(b"[{".contains(&byte))).saturating_sub(usize::from(b"]}".contains(&byte)));
            Some(*depth)
        });
        if depths.any(|depth| depth > MAX_NESTING) {
            return Err(format!("{}: brackets are nested more than {MAX_NESTING} deep", self.path.display()));
        }
        let file: Option<T> = serde_yaml::from_str(&self.text).map_err(|error| {
            let line = error.location().map(|place| place.line());
            let text = line.and_then(|line| self.text.lines().nth(line.checked_sub(1)?)).unwrap_or_default();
            format!("{}: {}{}", self.at(line), yaml::explain(&error), invisible_cause(text))
        })?;
        Ok(file.unwrap_or_default())
    }

    /// `FILE:LINE: KEY` for a key of an item in a list. A key that is missing has the line of what should hold it.
    pub fn place(&self, list: &str, index: usize, key: &str) -> String {
        let item = index.to_string();
        let path: Vec<&str> = [list, &item].into_iter().chain(key.split('.')).collect();
        let line = (2..=path.len()).rev().find_map(|length| yaml::line_of(&self.text, &path[..length]));
        format!("{}: {list}[{index}].{key}", self.at(line))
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
