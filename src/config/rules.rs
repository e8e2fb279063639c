//! Settings that differ by group and topic.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use ipnet::IpNet;
use serde::{Deserialize, Deserializer, de};
use smallvec::SmallVec;

use super::addresses::Network;
use super::labels::{self, RuleLabelName};
use super::pattern::Pattern;
use super::values::{Count, Rate, Seconds, Span, Switch, Time, TopicName};
use super::yaml::{Text, text, texts};
use crate::model::{Labels, Millis, Name, Timestamp};

const BACKLOG_THRESHOLD: i64 = 500;
const ABANDONED_AFTER: Millis = 24 * 3_600_000;
const CATCH_UP_WITHIN: Millis = 10 * 60_000;
const SILENCE_WINDOW: Millis = 5 * 60_000;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Rule {
    #[serde(deserialize_with = "selector")]
    pub(super) cluster: Option<Pattern>,
    #[serde(deserialize_with = "selector")]
    group: Option<Pattern>,
    #[serde(deserialize_with = "selector")]
    topic: Option<Pattern>,
    #[serde(deserialize_with = "text")]
    backlog_threshold: Option<Count>,
    #[serde(deserialize_with = "text")]
    ignore_unsubscribed: Option<Switch>,
    #[serde(deserialize_with = "text")]
    stall_after: Option<Span>,
    #[serde(deserialize_with = "text")]
    abandoned_after: Option<Span>,
    #[serde(deserialize_with = "text")]
    allowed_lag: Option<Count>,
    #[serde(deserialize_with = "text")]
    max_lag_seconds: Option<Seconds>,
    #[serde(deserialize_with = "text")]
    expected_delay: Option<Seconds>,
    #[serde(deserialize_with = "text")]
    member_capacity: Option<Rate>,
    #[serde(deserialize_with = "text")]
    catch_up_within: Option<Span>,
    #[serde(deserialize_with = "texts")]
    allowed_hosts: Vec<Network>,
    #[serde(deserialize_with = "text")]
    silence_window: Option<Span>,
    #[serde(deserialize_with = "text")]
    dead_letters_of: Option<String>,
    #[serde(deserialize_with = "text")]
    flink_job: Option<String>,
    #[serde(deserialize_with = "texts")]
    writes: Vec<TopicName>,
    #[serde(deserialize_with = "text")]
    muted_until: Option<Time>,
    /// The values are not [`Text`], since `${name}` here is a capture and not a variable.
    labels: HashMap<Text<RuleLabelName>, String>,
}

impl Rule {
    /// What the flags say about every group and topic.
    pub(super) fn fallback(ignore_unsubscribed: bool, stall_after: Option<Span>, silence_window: Option<Span>) -> Self {
        Self { ignore_unsubscribed: Some(Switch(ignore_unsubscribed)), stall_after, silence_window, ..Self::default() }
    }

    pub(super) fn label_names(&self) -> impl Iterator<Item = &str> {
        self.labels.keys().map(|name| name.0.0.as_str())
    }

    /// A capture that a label's value refers to, and that neither `group` nor `topic` has.
    pub(super) fn unknown_capture(&self) -> Option<&str> {
        let mut references = self.labels.values().flat_map(|template| labels::references(template));
        references.find(|capture| !self.group.iter().chain(&self.topic).any(|pattern| pattern.has_capture(capture)))
    }

    /// A key that does not go with its patterns, and why.
    pub(super) fn misplaced_key(&self) -> Option<(&'static str, &'static str)> {
        let (has_group, has_topic) = (self.group.is_some(), self.topic.is_some());
        match () {
            () if self.silence_window.is_some() && has_group => {
                Some(("silence_window", "applies only to topics; move it to a rule that has no group"))
            }
            () if self.dead_letters_of.is_some() && (has_group || !has_topic) => {
                Some(("dead_letters_of", "needs a rule with the dead-letter topic as its topic, and no group"))
            }
            () if self.flink_job.is_some() && !has_group => {
                Some(("flink_job", "needs a rule with the job's group as its group"))
            }
            () if !self.writes.is_empty() && (!has_group || has_topic) => {
                Some(("writes", "needs a rule with the writer as its group, and no topic"))
            }
            () => None,
        }
    }
}

/// An empty one is mostly a variable that is not set, and would widen its rule to everything.
fn selector<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Pattern>, D::Error> {
    match text::<_, Pattern>(deserializer)? {
        Some(pattern) if !pattern.is_empty() => Ok(Some(pattern)),
        _ => Err(de::Error::custom("a rule has an empty pattern; fill it in, or leave the key out to match all")),
    }
}

fn fits(pattern: Option<&Pattern>, name: &str) -> bool {
    pattern.is_none_or(|pattern| pattern.matches(name))
}

/// One cluster's rules. Each setting comes from the first rule that matches and sets it.
#[derive(Debug, Default)]
pub struct Rules(pub(super) Vec<Arc<Rule>>);

/// The settings in force for one group on one topic.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Policy {
    pub backlog_threshold: i64,
    pub ignore_unsubscribed: bool,
    /// `None` leaves it to be learned from the group's own habits.
    pub stall_after: Option<Millis>,
    pub abandoned_after: Millis,
    pub allowed_lag: i64,
    pub max_age: Option<Millis>,
    /// `None` leaves it to be learned.
    pub expected_delay: Option<Millis>,
    /// `None` leaves it to be measured.
    pub member_capacity: Option<f64>,
    pub catch_up_within: Millis,
}

impl Policy {
    /// `stall_after: never`, as for a batch job.
    pub fn never_stalls(&self) -> bool {
        self.stall_after == Some(Span::NEVER.0)
    }
}

impl Rules {
    pub fn policy(&self, group: &str, topic: &str) -> Policy {
        let applies = |rule: &&Rule| fits(rule.group.as_ref(), group) && fits(rule.topic.as_ref(), topic);
        let matching: SmallVec<[&Rule; 8]> = self.0.iter().map(Arc::as_ref).filter(applies).collect();
        let rules = || matching.iter();
        Policy {
            backlog_threshold: rules()
                .find_map(|rule| rule.backlog_threshold)
                .map_or(BACKLOG_THRESHOLD, |count| count.0),
            ignore_unsubscribed: Switch::or(rules().find_map(|rule| rule.ignore_unsubscribed), false),
            stall_after: rules().find_map(|rule| rule.stall_after).map(|span| span.0),
            abandoned_after: rules().find_map(|rule| rule.abandoned_after).map_or(ABANDONED_AFTER, |span| span.0),
            allowed_lag: rules().find_map(|rule| rule.allowed_lag).map_or(0, |count| count.0),
            max_age: rules().find_map(|rule| rule.max_lag_seconds).map(|seconds| seconds.0),
            expected_delay: rules().find_map(|rule| rule.expected_delay).map(|seconds| seconds.0),
            member_capacity: rules().find_map(|rule| rule.member_capacity).map(|rate| rate.0),
            catch_up_within: rules().find_map(|rule| rule.catch_up_within).map_or(CATCH_UP_WITHIN, |span| span.0),
        }
    }

    pub fn label_names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().flat_map(|rule| rule.label_names())
    }

    pub fn labels_groups_by_topic(&self) -> bool {
        self.0.iter().any(|rule| rule.group.is_some() && rule.topic.is_some() && !rule.labels.is_empty())
    }

    /// Of a group, of a topic, or of a group on a topic. A topic's own labels do not pass to the groups that read it.
    pub fn labels(&self, group: Option<&str>, topic: Option<&str>) -> Labels {
        let mut labels = BTreeMap::new();
        for rule in self.0.iter().filter(|rule| !rule.labels.is_empty()) {
            let patterns = [(&rule.group, group), (&rule.topic, topic)];
            let matches = patterns
                .iter()
                .all(|(pattern, name)| pattern.as_ref().is_none_or(|it| name.is_some_and(|name| it.matches(name))));
            if !matches || group.is_some() && rule.group.is_none() && rule.topic.is_some() {
                continue;
            }
            let capture =
                |capture: &str| patterns.iter().find_map(|&(pattern, name)| pattern.as_ref()?.capture(capture, name?));
            for (name, template) in &rule.labels {
                labels.entry(name.0.0.clone()).or_insert_with(|| labels::expand(template, capture));
            }
        }
        // To Prometheus, an empty label is no label.
        labels.retain(|_, value| !value.is_empty());
        labels.into()
    }

    /// With thresholds that beat every rule, and a silence window for the topics that no rule gives one.
    pub fn adjusted(
        &self,
        backlog: Option<i64>,
        max_lag_seconds: Option<Seconds>,
        silence_window: Option<Span>,
    ) -> Self {
        let first = Rule { backlog_threshold: backlog.map(Count), max_lag_seconds, ..Rule::default() };
        let last = Rule { silence_window, ..Rule::default() };
        Self([&[Arc::new(first)], &self.0[..], &[Arc::new(last)]].concat())
    }

    pub fn silence_window(&self, topic: &str) -> Millis {
        let window = self.0.iter().find_map(|rule| rule.silence_window.filter(|_| fits(rule.topic.as_ref(), topic)));
        window.map_or(SILENCE_WINDOW, |span| span.0)
    }

    /// The group, or the topic, whose dead letters a topic holds.
    pub fn dead_letters_of(&self, topic: &str) -> Option<&str> {
        self.0.iter().find_map(|rule| rule.dead_letters_of.as_deref().filter(|_| fits(rule.topic.as_ref(), topic)))
    }

    pub fn writes(&self, group: &str) -> Vec<Name> {
        let rule = self.0.iter().find(|rule| !rule.writes.is_empty() && fits(rule.group.as_ref(), group));
        rule.iter().flat_map(|rule| &rule.writes).map(|topic| topic.0.clone()).collect()
    }

    pub fn mutes_any_at(&self, now: Timestamp) -> bool {
        self.0.iter().any(|rule| rule.muted_until.is_some_and(|until| now < until.0))
    }

    /// Of a group on a topic, or as a whole. The latest time counts, so that an old rule does not hide a new one.
    pub fn muted_until(&self, group: &str, topic: Option<&str>) -> Option<Timestamp> {
        let applies = |rule: &&Arc<Rule>| {
            rule.muted_until.is_some()
                && fits(rule.group.as_ref(), group)
                && rule.topic.as_ref().is_none_or(|pattern| topic.is_some_and(|topic| pattern.matches(topic)))
        };
        self.0.iter().filter(applies).filter_map(|rule| rule.muted_until).map(|until| until.0).max()
    }

    pub fn names_flink_job(&self, job: &str) -> bool {
        self.0.iter().any(|rule| rule.flink_job.as_deref() == Some(job))
    }

    pub fn is_group_of_flink_job(&self, group: &str, job: &str) -> bool {
        self.0.iter().any(|rule| rule.flink_job.as_deref() == Some(job) && fits(rule.group.as_ref(), group))
    }

    /// A rule that names topics applies to a group that reads any of them.
    pub fn allowed_hosts<'a>(&self, group: &str, topics: impl Iterator<Item = &'a str> + Clone) -> Option<Vec<IpNet>> {
        let rule = self.0.iter().find(|rule| {
            !rule.allowed_hosts.is_empty()
                && fits(rule.group.as_ref(), group)
                && rule.topic.as_ref().is_none_or(|pattern| topics.clone().any(|topic| pattern.matches(topic)))
        })?;
        Some(rule.allowed_hosts.iter().map(|network| network.0).collect())
    }

    /// From a list of rules, as under `rules:` in the settings file.
    pub fn from_yaml(yaml: &str) -> Result<Self, String> {
        let rules: Vec<Rule> = super::yaml::parse(yaml).map_err(|mistake| mistake.cause)?.unwrap_or_default();
        Ok(Self(rules.into_iter().map(Arc::new).collect()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_empty_pattern_is_refused_and_does_not_widen_its_rule() {
        for rule in ["group: ''", "group:", "topic: ''", "cluster:"] {
            let error = Rules::from_yaml(&format!("- {rule}\n  backlog_threshold: 9")).unwrap_err();
            assert!(error.to_string().contains("empty pattern"), "{rule}: {error}");
        }
    }

    #[test]
    fn spans_and_seconds_are_read_as_people_write_them() {
        let rules = Rules::from_yaml(
            "[{group: a, stall_after: Never, max_lag_seconds: 90}, {stall_after: 30s, max_lag_seconds: 5m},
              {topic: ^nightly-, silence_window: 26h}]",
        )
        .unwrap();
        assert_eq!((rules.policy("b", "t").stall_after, rules.policy("b", "t").max_age), (Some(30_000), Some(300_000)));
        assert!(rules.policy("a", "t").stall_after > Some(1 << 50));
        assert_eq!(rules.policy("a", "t").max_age, Some(90_000));
        assert_eq!((rules.silence_window("nightly-x"), rules.silence_window("x")), (26 * 3_600_000, 300_000));
    }

    #[test]
    fn labels_take_captures_and_belong_to_a_group_a_topic_or_the_pair() {
        let rules = Rules::from_yaml(
            "[{group: ^pay-, topic: '^(\\w+)$', labels: {flow: '${1}_in'}},
              {group: '^(?P<team>[a-z]+)-', labels: {team: $team}},
              {topic: ^orders, labels: {team: shop, tier: 1}},
              {labels: {team: platform, cost: $$5}}]",
        )
        .unwrap();
        for (group, topic, expected) in [
            (Some("pay-api"), None, "cost=$5 team=pay"),
            (Some("pay-api"), Some("orders"), "cost=$5 flow=orders_in team=pay"),
            (Some("Other"), Some("orders"), "cost=$5 team=platform"),
            (None, Some("orders"), "cost=$5 team=shop tier=1"),
        ] {
            let labels: Vec<String> =
                rules.labels(group, topic).iter().map(|(name, value)| format!("{name}={value}")).collect();
            assert_eq!(labels.join(" "), expected);
        }
    }

    #[test]
    fn each_setting_comes_from_the_first_rule_that_matches_and_sets_it() {
        let rules = Rules::from_yaml(
            "[{group: ^pay, topic: ^orders, backlog_threshold: 10},
              {group: ^pay, backlog_threshold: 20, ignore_unsubscribed: true}]",
        )
        .unwrap();
        for (group, topic, threshold, ignore) in
            [("payments", "orders", 10, true), ("payments", "refunds", 20, true), ("search", "orders", 500, false)]
        {
            let policy = rules.policy(group, topic);
            assert_eq!((policy.backlog_threshold, policy.ignore_unsubscribed), (threshold, ignore), "{group} {topic}");
        }
    }
}
