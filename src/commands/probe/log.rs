//! Says what has changed, once.

use crate::model::Name;
use crate::model::probe::{Problem, Standing};

pub struct Log {
    topic: Name,
    standings: Vec<Standing>,
    /// What was last said to keep the probe from working.
    obstacle: Option<&'static str>,
}

impl Log {
    pub fn new(topic: Name) -> Self {
        Self { topic, standings: Vec::new(), obstacle: None }
    }

    pub fn cannot_probe(&mut self, obstacle: &'static str, detail: &str) {
        if self.obstacle.replace(obstacle) != Some(obstacle) {
            tracing::warn!("{obstacle}: {detail}");
        }
    }

    /// While the probe works.
    pub fn standings(&mut self, standings: Vec<Standing>) {
        if self.standings.is_empty() || self.obstacle.take_if(|it| *it != Self::LOGIN).is_some() {
            tracing::info!("probing through {}", self.topic);
        }
        let unknown = Standing::default();
        for new @ Standing { broker, .. } in &standings {
            let old = self.standings.iter().find(|old| old.broker == *broker).unwrap_or(&unknown);
            match (old.leads, new.leads) {
                (None | Some(true), Some(false)) => tracing::warn!(
                    "broker {broker} leads no partition of {}, so its writes and reads are not tested; if it is new, make the topic anew",
                    self.topic
                ),
                (Some(false), Some(true)) => tracing::info!("the writes and reads of broker {broker} are tested again"),
                _ => {}
            }
            match (old.coordinates, new.coordinates) {
                (None | Some(true), Some(false)) => {
                    tracing::warn!(
                        "broker {broker} coordinates none of the probe's groups, so its commits are not tested"
                    );
                }
                (Some(false), Some(true)) => tracing::info!("the commits of broker {broker} are tested again"),
                _ => {}
            }
            for problem in new.problems.iter().filter(|problem| !old.problems.contains(problem)) {
                tracing::warn!("broker {broker} {}", words(*problem));
            }
            if new.problems.is_empty() && !old.problems.is_empty() {
                tracing::info!("broker {broker} works again");
            }
        }
        self.standings = standings;
    }

    /// The connections that are open go on working without it.
    pub const LOGIN: &'static str = "cannot renew the login";
}

fn words(problem: Problem) -> &'static str {
    match problem {
        Problem::Unreachable => "does not answer, and did not shut down in order",
        Problem::Produce => "takes records late, or not at all",
        Problem::Fetch => "gives records back late, or not at all",
        Problem::Commit => "takes commits late, or not at all",
    }
}
