//! What the probe remembers of one broker, and whether that is reason to name it.

use std::collections::VecDeque;

use crate::assess::thresholds::{PROBE_BAD_SHARE, PROBE_ECHO, PROBE_HANDOVER, PROBE_PATIENCE, PROBE_WINDOW};
use crate::model::Moment;
use crate::model::probe::{Layout, Problem};

#[derive(Clone, Copy)]
struct Attempt {
    /// What it would be, if this kind of attempt kept going wrong.
    problem: Problem,
    ended_at: Moment,
    is_bad: bool,
}

#[derive(Default)]
pub struct Broker {
    /// Its last word, while it answers.
    pub layout: Option<Layout>,
    pub silent_since: Option<Moment>,
    pub listed_at: Moment,
    pub last_led_at: Option<Moment>,
    pub coordinates: Option<bool>,
    attempts: VecDeque<Attempt>,
}

impl Broker {
    pub fn note(&mut self, problem: Problem, is_bad: bool, now: Moment) {
        self.attempts.push_back(Attempt { problem, ended_at: now, is_bad });
    }

    pub fn forget_attempts_before(&mut self, time: Moment) {
        self.attempts.retain(|attempt| attempt.ended_at >= time);
    }

    pub fn excuses_others(&self, now: Moment) -> bool {
        self.silent_since.is_some_and(|since| now - since < PROBE_ECHO)
    }

    pub fn problems(&mut self, now: Moment) -> Vec<Problem> {
        self.forget_attempts_before(now + -PROBE_WINDOW);
        let Some(since) = self.silent_since else {
            return Problem::ALL.into_iter().filter(|&problem| self.keeps_failing(problem)).collect();
        };
        let has_left_in_order = self.last_led_at.is_none_or(|at| at - since < PROBE_HANDOVER);
        if has_left_in_order || now - since < PROBE_PATIENCE { Vec::new() } else { vec![Problem::Unreachable] }
    }

    fn keeps_failing(&self, problem: Problem) -> bool {
        let attempts = self.attempts.iter().filter(|it| it.problem == problem).skip_while(|it| !it.is_bad);
        let bad: Vec<Moment> = attempts.clone().filter(|it| it.is_bad).map(|it| it.ended_at).collect();
        matches!(bad[..], [first, _, .., last] if last - first >= PROBE_PATIENCE)
            && bad.len() as f64 > PROBE_BAD_SHARE * attempts.count() as f64
    }
}
