//! Which of Burrow's routes a path means.

use std::borrow::Cow;

use percent_encoding::percent_decode_str;

#[derive(Debug, PartialEq)]
pub enum Route {
    Health(&'static str),
    Clusters,
    Config,
    Modules { kind: String },
    Module { kind: String, name: String },
    LogLevel,
    List { cluster: String, list: List },
    Data { cluster: String, subject: Subject },
}

#[derive(Debug, PartialEq)]
pub enum List {
    Topics,
    TopicConsumers(String),
    Groups,
}

#[derive(Debug, PartialEq)]
pub enum Subject {
    Topic(String),
    Group(String),
    Status { group: String, every_partition: bool },
    GroupTopic { group: String, topic: String },
}

impl Subject {
    /// Of the group or the topic.
    pub fn name(&self) -> &str {
        match self {
            Self::Topic(name) | Self::Group(name) => name,
            Self::Status { group, .. } | Self::GroupTopic { group, .. } => group,
        }
    }
}

pub fn decode(text: &str) -> Cow<'_, str> {
    percent_decode_str(text).decode_utf8_lossy()
}

impl Route {
    /// A slash in a group's name may be encoded or not, since clients do both.
    pub fn parse(path: &str, deleting: bool) -> Option<Self> {
        let segments: Vec<&str> = path.trim_matches('/').split('/').collect();
        let name = |segment: &str| decode(segment).into_owned();
        let group = |segments: &[&str]| name(&segments.join("/"));
        let (cluster, rest) = match segments[..] {
            ["burrow", "admin"] => return Some(Self::Health("GOOD")),
            ["burrow", "admin", "ready"] => return Some(Self::Health("READY")),
            ["v3", "admin", "loglevel"] => return Some(Self::LogLevel),
            ["v3", "config"] => return Some(Self::Config),
            ["v3", "config", kind] => return Some(Self::Modules { kind: name(kind) }),
            ["v3", "config", kind, module] => return Some(Self::Module { kind: name(kind), name: name(module) }),
            ["v3", "kafka"] => return Some(Self::Clusters),
            ["v3", "kafka", cluster] => return Some(Self::Module { kind: "cluster".into(), name: name(cluster) }),
            ["v3", "kafka", cluster, ref rest @ ..] => (name(cluster), rest),
            _ => return None,
        };
        let subject = match rest {
            ["topic"] => return Some(Self::List { cluster, list: List::Topics }),
            ["topic", topic] => Subject::Topic(name(topic)),
            ["topic", topic, "consumers"] => {
                return Some(Self::List { cluster, list: List::TopicConsumers(name(topic)) });
            }
            ["consumer"] => return Some(Self::List { cluster, list: List::Groups }),
            ["consumer", parts @ .., view @ ("status" | "lag")] if !parts.is_empty() && !deleting => {
                Subject::Status { group: group(parts), every_partition: *view == "lag" }
            }
            ["consumer", parts @ .., "topic", topic] if !parts.is_empty() && deleting => {
                Subject::GroupTopic { group: group(parts), topic: name(topic) }
            }
            ["consumer", parts @ ..] => Subject::Group(group(parts)),
            _ => return None,
        };
        Some(Self::Data { cluster, subject })
    }

    pub fn methods(&self) -> &'static str {
        match self {
            Self::LogLevel => "GET, POST",
            Self::Data { subject: Subject::Group(_), .. } => "GET, DELETE",
            Self::Data { subject: Subject::GroupTopic { .. }, .. } => "DELETE",
            _ => "GET",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn group_names_may_hold_slashes_and_the_words_of_routes() {
        let lag = |group: &str| Subject::Status { group: group.into(), every_partition: true };
        for (rest, deleting, subject) in [
            ("team%2Fapp%201/lag", false, lag("team/app 1")),
            ("team/app%201/lag/", false, lag("team/app 1")),
            ("lag/lag", false, lag("lag")),
            ("lag", false, Subject::Group("lag".into())),
            ("a%2Flag", false, Subject::Group("a/lag".into())),
            ("a+b/topic/lag", true, Subject::GroupTopic { group: "a+b".into(), topic: "lag".into() }),
        ] {
            let route = Route::parse(&format!("/v3/kafka/local/consumer/{rest}"), deleting);
            assert_eq!(route, Some(Route::Data { cluster: "local".into(), subject }), "{rest}");
        }
    }
}
