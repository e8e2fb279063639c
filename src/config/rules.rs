//! Settings that differ by group and topic.

use serde::Deserialize;

use super::pattern::Pattern;
use super::values::{Count, Switch};
use super::yaml::text;

const BACKLOG_THRESHOLD: i64 = 500;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a rule, with keys such as group and backlog_threshold")]
pub struct Rule {
    #[serde(deserialize_with = "text")]
    pub(super) cluster: Option<Pattern>,
    #[serde(deserialize_with = "text")]
    group: Option<Pattern>,
    #[serde(deserialize_with = "text")]
    topic: Option<Pattern>,
    #[serde(deserialize_with = "text")]
    backlog_threshold: Option<Count>,
    #[serde(deserialize_with = "text")]
    ignore_unsubscribed: Option<Switch>,
}

impl Rule {
    /// What the flags say about every group and topic.
    pub(super) fn fallback(ignore_unsubscribed: bool) -> Self {
        Self { ignore_unsubscribed: Some(Switch(ignore_unsubscribed)), ..Self::default() }
    }

    fn covers(&self, group: &str, topic: &str) -> bool {
        let fits = |pattern: &Option<Pattern>, name: &str| pattern.as_ref().is_none_or(|pattern| pattern.matches(name));
        fits(&self.group, group) && fits(&self.topic, topic)
    }
}

/// One cluster's rules. Each setting comes from the first rule that matches and sets it.
#[derive(Debug, Default)]
pub struct Rules(pub(super) Vec<Rule>);

/// The settings in force for one group on one topic.
#[derive(Debug, PartialEq)]
pub struct Policy {
    pub backlog_threshold: i64,
    pub ignore_unsubscribed: bool,
}

impl Rules {
    pub fn policy(&self, group: &str, topic: &str) -> Policy {
        let matching: Vec<&Rule> = self.0.iter().filter(|rule| rule.covers(group, topic)).collect();
        Policy {
            backlog_threshold: matching
                .iter()
                .find_map(|rule| rule.backlog_threshold)
                .map_or(BACKLOG_THRESHOLD, |count| count.0),
            ignore_unsubscribed: Switch::or(matching.iter().find_map(|rule| rule.ignore_unsubscribed), false),
        }
    }

    #[cfg(test)]
    pub fn from_yaml(yaml: &str) -> Self {
        Self(serde_yaml::from_str(yaml).unwrap())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_setting_comes_from_the_first_rule_that_matches_and_sets_it() {
        let rules = Rules::from_yaml(
            "[{group: ^pay, topic: ^orders, backlog_threshold: 10},
              {group: ^pay, backlog_threshold: 20, ignore_unsubscribed: true}]",
        );
        for (group, topic, threshold, ignore) in
            [("payments", "orders", 10, true), ("payments", "refunds", 20, true), ("search", "orders", 500, false)]
        {
            let policy = rules.policy(group, topic);
            assert_eq!((policy.backlog_threshold, policy.ignore_unsubscribed), (threshold, ignore), "{group} {topic}");
        }
    }
}
