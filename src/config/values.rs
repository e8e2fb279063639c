//! The kinds of value that settings have, each read from text the same way in flags and in YAML.

use std::convert::Infallible;
use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use super::secrecy::excerpt;
use crate::model::{Millis, Name, Timestamp};

/// The candidate that was most likely meant.
pub fn nearest<'a>(given: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let given: String = given.to_lowercase().chars().take(100).collect();
    let likeness = |candidate: &&str| strsim::jaro_winkler(&given, candidate);
    candidates.into_iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
}

/// The same, but only if it is close.
pub fn similar<'a>(given: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    nearest(given, candidates)
        .filter(|candidate| strsim::jaro_winkler(&given.to_lowercase(), &candidate.to_lowercase()) > 0.8)
}

/// Picks by name, in any letter case.
pub fn choose<T: Copy>(text: &str, choices: &[(&str, T)]) -> Result<T, String> {
    if let Some(&(_, value)) = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(text.trim())) {
        return Ok(value);
    }
    let names: Vec<&str> = choices.iter().map(|&(name, _)| name).collect();
    let likely = nearest(text, names.iter().copied()).unwrap_or_default();
    Err(format!("{:?} is not one of {}; did you mean \"{likely}\"?", excerpt(text), names.join(", ")))
}

macro_rules! named_values {
    ($type:ty { $($name:literal => $value:expr),+ $(,)? }) => {
        impl FromStr for $type {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                choose(text, &[$(($name, $value)),+])
            }
        }
    };
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Switch(pub bool);

named_values!(Switch {
    "true" => Self(true), "false" => Self(false), "yes" => Self(true), "no" => Self(false),
    "on" => Self(true), "off" => Self(false), "1" => Self(true), "0" => Self(false),
});

impl Switch {
    pub fn or(switch: Option<Self>, default: bool) -> bool {
        switch.map_or(default, |switch| switch.0)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Detail {
    Topic,
    /// As the next, but with few series for a group that keeps up.
    Trouble,
    Partition,
    Full,
}

named_values!(Detail { "topic" => Self::Topic, "trouble" => Self::Trouble, "partition" => Self::Partition, "full" => Self::Full });

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum OtlpNames {
    Lagscope,
    Collector,
}

named_values!(OtlpNames { "lagscope" => Self::Lagscope, "collector" => Self::Collector });

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LogFormat {
    Text,
    Json,
}

named_values!(LogFormat { "text" => Self::Text, "logfmt" => Self::Text, "json" => Self::Json });

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum EngineChoice {
    Auto,
    Batched,
    Librdkafka,
}

named_values!(EngineChoice { "auto" => Self::Auto, "batched" => Self::Batched, "librdkafka" => Self::Librdkafka });

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ReadRecords {
    Auto,
    Never,
}

named_values!(ReadRecords { "auto" => Self::Auto, "never" => Self::Never });

#[derive(Clone, Copy, Debug)]
pub struct LogLevel(pub tracing::Level);

named_values!(LogLevel {
    "trace" => Self(tracing::Level::TRACE), "debug" => Self(tracing::Level::DEBUG),
    "info" => Self(tracing::Level::INFO), "warn" => Self(tracing::Level::WARN),
    "warning" => Self(tracing::Level::WARN), "error" => Self(tracing::Level::ERROR),
    "fatal" => Self(tracing::Level::ERROR),
});

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mechanism {
    Plain,
    ScramSha256,
    ScramSha512,
    Gssapi,
    OauthBearer,
    AwsIam,
}

named_values!(Mechanism {
    "plain" => Self::Plain, "scram-sha-256" => Self::ScramSha256, "scram-sha256" => Self::ScramSha256,
    "scram-sha-512" => Self::ScramSha512, "scram-sha512" => Self::ScramSha512, "gssapi" => Self::Gssapi,
    "oauthbearer" => Self::OauthBearer, "awsiam" => Self::AwsIam, "aws_msk_iam" => Self::AwsIam,
});

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    Json,
    Slack,
    Teams,
    GoogleChat,
    Discord,
    PagerDuty,
}

named_values!(Format {
    "json" => Self::Json, "slack" => Self::Slack, "teams" => Self::Teams, "google_chat" => Self::GoogleChat,
    "discord" => Self::Discord, "pagerduty" => Self::PagerDuty,
});

/// A date, or a date and a time. It is in UTC unless it says otherwise.
#[derive(Clone, Copy, Debug)]
pub struct Time(pub Timestamp);

impl FromStr for Time {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let upper = text.trim().to_uppercase();
        let plain = upper.trim_end_matches(" UTC");
        let in_utc = || jiff::tz::TimeZone::UTC.to_timestamp(plain.parse().ok()?).ok();
        let time = plain.parse().ok().or_else(in_utc).map(jiff::Timestamp::as_millisecond);
        time.map(Self)
            .ok_or_else(|| format!("{:?} is not a date; write 2026-01-31T08:00:00Z or 2026-01-31", excerpt(text)))
    }
}

#[derive(Clone, Debug)]
pub struct TopicName(pub Name);

impl FromStr for TopicName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let name = text.trim();
        if name.is_empty() || !name.chars().all(|it| it.is_ascii_alphanumeric() || "._-".contains(it)) {
            return Err(format!(
                "{:?} is not the name of a topic; give whole names, without patterns or spaces",
                excerpt(text)
            ));
        }
        Ok(Self(name.into()))
    }
}

/// Text that never shows in logs or errors.
#[derive(Clone, PartialEq)]
pub struct Secret(String);

impl Secret {
    pub fn reveal(&self) -> &str {
        &self.0
    }
}

impl From<&str> for Secret {
    fn from(text: &str) -> Self {
        Self(text.to_owned())
    }
}

impl FromStr for Secret {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        Ok(text.into())
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("<secret>")
    }
}

/// A whole number from 0 up.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Count(pub i64);

impl FromStr for Count {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let count = text.trim().parse().ok().filter(|&count| count >= 0);
        count.map(Self).ok_or_else(|| format!("{:?} is not a whole number from 0 up, such as 5000", excerpt(text)))
    }
}

/// Records a second.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rate(pub f64);

impl FromStr for Rate {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let rate = text.trim().trim_end_matches("/s").parse().ok().filter(|rate| (0.001..1e12).contains(rate));
        rate.map(Self)
            .ok_or_else(|| format!("{:?} is not a number of records a second above 0, such as 250", excerpt(text)))
    }
}

/// A duration as Go writes it: `90s`, `1m30s`, `1.5h`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct GoDuration(pub Duration);

impl FromStr for GoDuration {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        // In lower case, or 5M would be five months.
        let duration = humantime::parse_duration(&text.trim().to_lowercase()).ok();
        duration.filter(|duration| u64::try_from(duration.as_nanos()).is_ok()).map(Self).ok_or_else(|| {
            format!(
                "{:?} is not a duration; give a number with a unit (ms, s, m or h), such as 30s or 1h30m",
                excerpt(text)
            )
        })
    }
}

impl GoDuration {
    pub fn millis(self) -> Millis {
        self.0.as_millis() as Millis
    }
}

/// A span of at least a second, or `never`, which is longer than any that can be written.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Span(pub Millis);

impl Span {
    /// Small enough that a few of them can be added.
    pub const NEVER: Self = Self(Millis::MAX / 16);
}

impl FromStr for Span {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.trim().eq_ignore_ascii_case("never") {
            return Ok(Self::NEVER);
        }
        match text.parse::<GoDuration>().map_err(|error| error + ", or never")?.millis() {
            ..1000 => Err(format!("{:?} is too short; give 1s or more, or never", excerpt(text))),
            millis => Ok(Self(millis)),
        }
    }
}

/// A number of seconds, or a duration.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Seconds(pub Millis);

impl FromStr for Seconds {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let duration =
            text.parse::<GoDuration>().or_else(|error| format!("{}s", text.trim()).parse().or(Err(error)))?;
        Ok(Self(duration.millis()))
    }
}

/// The extensions of RFC 7628, as `a=1,b=2`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Extensions(pub Vec<(String, String)>);

impl Extensions {
    pub fn new<'a>(pairs: impl Iterator<Item = (&'a str, &'a str)>) -> Result<Self, String> {
        let checked = pairs.map(|(key, value)| {
            let well_formed = !key.is_empty() && key != "auth" && key.chars().all(|c| c.is_ascii_alphabetic());
            if well_formed && !value.is_empty() && value.chars().all(|c| c.is_ascii_graphic() || c == ' ') {
                return Ok((key.to_owned(), value.to_owned()));
            }
            Err("an extension is a name of letters and a value, such as logicalCluster=lkc-1".to_owned())
        });
        checked.collect::<Result<_, _>>().map(Self)
    }
}

impl FromStr for Extensions {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let items = text.split(',').map(str::trim).filter(|item| !item.is_empty());
        Self::new(items.map(|item| item.split_once('=').unwrap_or((item, ""))))
    }
}

#[derive(Clone, Debug)]
pub struct UrlPath(pub String);

impl FromStr for UrlPath {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.starts_with('/') && text.chars().all(|c| c.is_ascii_alphanumeric() || "/-_.~".contains(c)) {
            return Ok(Self(text.to_owned()));
        }
        Err(format!(
            "{:?} is not a path of letters, digits and -_.~ that starts with a slash, such as /metrics",
            excerpt(text)
        ))
    }
}

#[derive(Clone, Debug)]
pub struct ClusterName(pub String);

impl FromStr for ClusterName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.trim().is_empty() || text.chars().any(char::is_control) {
            return Err("a cluster's name must be visible text, such as prod".into());
        }
        Ok(Self(text.to_owned()))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct LabelName(pub String);

impl FromStr for LabelName {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let well_formed = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
            && !name.starts_with("__");
        if !well_formed {
            return Err(format!("{name:?} is not a label name; use letters, digits and _, starting with a letter"));
        }
        if super::RESERVED_LABELS.contains(&name) {
            return Err(format!("the metrics already use the label {name:?}; choose another name"));
        }
        Ok(Self(name.to_owned()))
    }
}

/// `a=1,b=2`. Items without `=` are dropped, as kafka_exporter drops them.
#[derive(Clone, Debug, PartialEq)]
pub struct LabelList(pub Vec<(LabelName, String)>);

impl FromStr for LabelList {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let pairs = text.split(',').filter_map(|item| item.split_once('='));
        pairs.map(|(name, value)| Ok((name.trim().parse()?, value.to_owned()))).collect::<Result<_, _>>().map(Self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_follow_go() {
        for (text, millis) in [
            ("0", 0),
            ("0s", 0),
            ("90s", 90_000),
            ("1m30s", 90_000),
            ("1.5h", 5_400_000),
            ("250ms", 250),
            (" 5S ", 5_000),
        ] {
            assert_eq!(text.parse(), Ok(GoDuration(Duration::from_millis(millis))), "{text}");
        }
        for text in ["", "5", "s", "-5s", "1,5s", "99999999999999999999h", "9999999999h", "5é", ".s"] {
            assert!(text.parse::<GoDuration>().is_err(), "{text}");
        }
    }

    #[test]
    fn a_wrong_choice_names_the_nearest() {
        assert_eq!("SCRAM-SHA-512".parse(), Ok(Mechanism::ScramSha512));
        assert!("partitions".parse::<Detail>().unwrap_err().ends_with("did you mean \"partition\"?"));
    }

    #[test]
    fn label_lists_drop_items_without_a_value_and_refuse_taken_names() {
        assert_eq!(
            "a=1,stray,b=x=y".parse(),
            Ok(LabelList(vec![(LabelName("a".into()), "1".into()), (LabelName("b".into()), "x=y".into())]))
        );
        for text in ["topic=1", "9a=1", "__name__=1", "a-b=1"] {
            assert!(text.parse::<LabelList>().is_err(), "{text}");
        }
    }
}
