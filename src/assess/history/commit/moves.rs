//! What follows when a commit has moved: who moved it, what it passed, and where it stands now.

use super::{CommitHistory, Context, Movement};
use crate::assess::evidence::movement::{Move, Presence};
use crate::assess::evidence::pace::Pace;
use crate::assess::evidence::skip::{self, Advance};
use crate::assess::history::late_after;
use crate::assess::history::look::{Look, Offsets};
use crate::assess::thresholds::{LEAST_HALT, MIN_STALL_TIMEOUT};
use crate::model::{CommitSample, Mover, Position};

impl CommitHistory {
    pub(super) fn follow_move(&mut self, sample: CommitSample, look: &Look, context: Context<'_>) -> Movement {
        let samples = self.samples.push(sample);
        let movement = self.read_move(&samples[..samples.len() - 1], look, context);
        self.was_deleted_unattended = false;
        self.last_was_skip = movement.skipped > 0;
        self.last_mover = movement.by;
        if movement.is_rewind {
            self.rewound_at = Some(context.now).into();
        }
        let gap = context.now - self.read_at;
        // After a long gap even a slow consumer has passed the end that we last saw.
        let is_long_gap = self.habit.period().is_some_and(|period| gap > late_after(period));
        let trails = sample.offset < self.end || is_long_gap && self.position == Position::Trailing && sample.lag > 0;
        // This commit, and those that the delay was learned from, are seen up to a gap late.
        let is_delayed = context.delay.usual > 0 && look.wait.least < context.delay.usual + 2 * gap.min(LEAST_HALT);
        match movement.by {
            Mover::Consumer => {
                self.position = if trails && !is_delayed { Position::Trailing } else { Position::KeepingPace };
                // It came at some time since the last collection, however long ago that was.
                let unseen = if self.was_blind(context) { 0 } else { gap.min(LEAST_HALT) };
                self.habit.learn(self.due_for() + unseen, self.pace == Pace::Overdue, &samples);
                self.stop_expecting();
            }
            Mover::Untold if !trails => {
                self.position = Position::KeepingPace;
                self.stop_expecting();
            }
            _ if matches!(self.position, Position::PastEnd | Position::Overwritten) => {
                self.position = Position::Unproven;
            }
            _ => {}
        }
        movement
    }

    /// `earlier` are the commits before this one.
    fn evidence<'a>(&self, earlier: &'a [CommitSample], look: &Look, context: Context<'_>) -> Move<'a> {
        let last = earlier.last().copied().unwrap_or_default();
        let gap = context.now - self.read_at;
        let since_last_move = context.now - last.at;
        Move {
            advance: look.offsets.commit - last.offset,
            reading_time: since_last_move.min(gap + self.habit.period().unwrap_or(since_last_move)),
            since_last_move,
            earlier,
            presence: context.presence,
            is_signed: look.is_signed,
            was_signed: self.is_signed,
            pace: self.pace,
            was_trailing: self.position == Position::Trailing,
            last_mover: self.last_mover,
            moves_since_reset: self.moves_since_reset.into(),
        }
    }

    /// Whether [`Self::observe`] would find that it was reset.
    pub fn shows_reset(&self, look: &Look, context: Context<'_>) -> bool {
        self.has_lost_signature(Some(look.offsets.commit), look.is_signed)
            && self.evidence(&self.samples.oldest_first(), look, context).mover() == Mover::Reset
    }

    /// Whether this is another commit, and lacks the signature that the consumer's last one had.
    pub fn has_lost_signature(&self, offset: Option<i64>, is_signed: bool) -> bool {
        let has_moved = || self.samples.latest().zip(offset).is_some_and(|(last, offset)| last.offset != offset);
        self.is_signed && !is_signed && has_moved()
    }

    fn read_move(&mut self, earlier: &[CommitSample], look: &Look, context: Context<'_>) -> Movement {
        let Offsets { commit, start, end } = look.offsets;
        let last = earlier.last().copied().unwrap_or_default();
        let gap = context.now - self.read_at;
        let evidence = self.evidence(earlier, look, context);
        let advance = Advance {
            from: last.offset,
            to: commit,
            start,
            previous_start: self.start,
            previous_end: self.end,
            reading_time: evidence.reading_time,
            was_trailing: evidence.was_trailing,
            last_was_jump: self.last_was_skip,
            purges: context.purges,
            may_have_buffered: context.had_members && self.expected_for() < MIN_STALL_TIMEOUT,
            cannot_have_read: self.was_deleted_unattended
                && (context.has_members || context.presence == Presence::Changed),
        };
        let is_step_back = commit < last.offset && last.offset <= self.end;
        let is_failover = is_step_back && self.may_be_failover(commit, earlier, context);
        let by = if is_failover { Mover::Consumer } else { evidence.mover() };
        let follows_reset = by == Mover::Reset && self.last_mover == Mover::Reset && evidence.could_be_next_commit();
        self.moves_since_reset = if follows_reset { self.moves_since_reset.saturating_add(1) } else { 0 };

        // An undo passes only what had been read.
        let is_undo = by == Mover::Reset && evidence.is_undo();
        let forward = if is_undo { 0 } else { (commit.min(end) - last.offset).max(0) };
        let skipped = match by {
            Mover::Reset => (start - last.offset).clamp(0, forward),
            _ => skip::skipped(&advance, earlier).unwrap_or(0),
        };
        Movement {
            by,
            from: last.offset,
            skipped,
            passed: if by == Mover::Consumer { 0 } else { (forward - skipped).max(0) },
            is_rewind: is_step_back && !is_failover,
            was_purged: skipped == 0 && self.start <= last.offset && (last.offset + 1..=commit).contains(&start),
            oldest_wait: if self.pace == Pace::Level { 0 } else { self.wait() + gap },
            was_late: self.pace >= Pace::Late,
        }
    }

    /// A coordinator that has just loaded a group answers from its own high watermark, which can trail for a moment.
    /// After blind time that may be the same broker, so there a step back of one commit is let pass.
    fn may_be_failover(&self, offset: i64, earlier: &[CommitSample], context: Context<'_>) -> bool {
        context.coordinator_changed_at.is_some_and(|at| at > self.read_at)
            || self.was_blind(context)
                && earlier.iter().rev().nth(1).is_some_and(|before_last| offset >= before_last.offset)
    }
}
