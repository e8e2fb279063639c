//! A group that has symptoms, and when they can have begun.

use crate::assess::thresholds::{IN_STEP, TOGETHER};
use crate::model::outline::{GroupOutline, Trouble};
use crate::model::{Millis, Moment, SymptomKind};

#[derive(Clone, Copy)]
pub struct Case<'a> {
    pub group: &'a GroupOutline,
    pub symptom: &'a Trouble,
}

impl<'a> Case<'a> {
    pub fn of(group: &'a GroupOutline) -> Option<Self> {
        Some(Self { group, symptom: group.trouble.as_deref()? })
    }

    pub fn kind(self) -> SymptomKind {
        self.symptom.kind
    }

    /// How little is known of its onset.
    pub fn vagueness(self) -> Millis {
        self.symptom.latest - self.symptom.earliest
    }

    /// The moments that it can be said to have begun at. Two cases began together if they share one.
    pub fn window(self) -> std::ops::RangeInclusive<Moment> {
        // A vague onset has used up its allowance.
        let margin = IN_STEP.max((TOGETHER - self.vagueness() / 2) / 2);
        self.symptom.earliest + -margin..=self.symptom.latest + margin
    }

    /// How far it surely is from another onset. Both were seen up to a period late.
    pub fn distance_to(self, onset: Moment) -> Millis {
        (self.symptom.earliest + -self.group.period - onset).max(onset - self.symptom.latest).max(0)
    }

    pub fn is_slow(self) -> bool {
        self.kind() == SymptomKind::Slow
    }

    /// Its members are there, and none of its commits has moved since.
    pub fn cannot_commit(self) -> bool {
        self.kind() == SymptomKind::Stop
            && self.symptom.has_consumers
            && self.group.read_at <= Some(self.symptom.latest)
    }
}
