//! Every number that a verdict or a forecast rests on, with its unit and its reason. `docs/thresholds.md` is made
//! from this file. Limits on memory and on lookups stand beside the code that they bound.

use crate::model::Millis;

/// See [`STEP`].
pub type Steps = i64;
/// Times the usual time between two commits.
pub type Periods = f64;
pub type Records = i64;
pub type Count = usize;
/// A part of one.
pub type Share = f64;
pub type Factor = f64;

const SECOND: Millis = 1000;
const MINUTE: Millis = 60 * SECOND;
const HOUR: Millis = 60 * MINUTE;

/// For the manual.
pub struct Threshold {
    pub section: &'static str,
    pub name: &'static str,
    pub unit: &'static str,
    pub value: f64,
    pub reason: &'static str,
}

macro_rules! thresholds {
    ($($section:literal { $($(#[doc = $reason:literal])+ $name:ident: $unit:ident = $value:expr;)* })*) => {
        $($($(#[doc = $reason])+ pub const $name: $unit = $value;)*)*

        pub const ALL: &[Threshold] = &[$($(Threshold {
            section: $section,
            name: stringify!($name),
            unit: stringify!($unit),
            value: $name as f64,
            reason: concat!($($reason),+),
        },)*)*];
    };
}

thresholds! {
    "Pace" {
        /// A healthy consumer may commit a record this long after its commit was due.
        IN_FLIGHT: Millis = 5 * SECOND;
        /// A commit is late after this, and the time in flight. Scrapes see a commit up to a period late.
        LATE_COMMIT: Periods = 1.5;
        /// A commit has halted after this. One or two commits can fail in good health.
        HALTED_COMMIT: Periods = 3.0;
        /// And no sooner than this, since a rebalance can take as long as a session timeout.
        LEAST_HALT: Millis = MINUTE;
        /// The shortest stall timeout that is learned. A deployment must fit into it.
        MIN_STALL_TIMEOUT: Millis = 2 * MINUTE;
        /// The longest, and the one in force until it is learned. Few jobs commit more seldom.
        MAX_STALL_TIMEOUT: Millis = 15 * MINUTE;
        /// The stall timeout is this times the longest recent time between commits, so that one may fail.
        STALL_MARGIN: Factor = 2.0;
        /// It also leaves this time on top of one period: a restart of 90 s, and a scrape to see it.
        RESTART: Millis = 105 * SECOND;
        /// The commits that show a habit. The first wait is cut short by our start, and the second may be by a shutdown.
        COMMITS_TO_LEARN: Count = 3;
        /// The recent commits that the longest time is taken from.
        RECENT_COMMITS: Count = 5;
        /// On a quiet topic, short waits prove little until this many have been seen: a record can come just before a commit.
        WAITS_TO_TRUST: Count = 8;
        /// The longest wait is remembered for between this many commits and twice as many.
        WAITS_REMEMBERED: Count = 10;
        /// A time between commits that is this far above the median is an outage or a deployment, and no part of the period.
        UNUSUAL_INTERVAL: Factor = 2.5;
        /// After an outage, a commit gets this long for one more try.
        TRY_AFTER_OUTAGE: Periods = 1.25;
        /// Until the period is known, it is taken to be this part of the stall timeout for that.
        ASSUMED_PERIOD: Share = 2.0 / 3.0;
        /// A partition may wait for its turn while the records that its owner reads have waited at least this part as long as its own.
        TURN_FAIRNESS: Share = 0.5;
    }
    "Why a commit moved" {
        /// A group whose last member stayed this long cannot come and go between two close looks.
        MEMBERS_STAY: Millis = MINUTE;
        /// A move is a jump if it is this much faster than the group has lately read. It is tiny if it is this much smaller than usual.
        UNUSUAL_MOVE: Factor = 10.0;
        /// While a group whose members stay is empty, an unsigned move of over this times the usual size is a reset.
        LARGE_MOVE: Factor = 2.5;
        /// After a reset, this many more moves show a consumer that we cannot see, unless they are tiny or further apart than the longest stall timeout. A person may try three or four times.
        MOVES_AFTER_RESET: Count = 5;
        /// Over deleted records, an advance of up to this times the usual one is still reading from a buffer.
        WALKING: Factor = 2.5;
        /// A group that starts has fetched nothing for this long: Kafka waits for more members first.
        FIRST_FETCH: Millis = 3 * SECOND;
        /// The log's start must follow a commit this often to show that the application deletes what it has read. Retention can do so once.
        PURGES_TO_LEARN: Count = 2;
    }
    "Delay on purpose" {
        /// The commits that must agree on a delay before a record counts as not due.
        DELAY_AGREEMENTS: Count = 3;
        /// Waits agree if they differ by no more than this, which is two scrapes. A shorter delay counts as none.
        DELAY_TOLERANCE: Millis = 30 * SECOND;
        /// Or by this part, since long waits are known less exactly.
        DELAY_TOLERANCE_SHARE: Share = 0.05;
        /// A delay is no backlog once it has held for this part of its own length. A backlog would have grown or shrunk.
        STEADY_DELAY_SHARE: Share = 0.5;
        /// And for at least this long.
        LEAST_STEADY_DELAY: Millis = 2 * MINUTE;
        /// By then, the wait must still be within this part of the tolerance. A slow rise would have left it.
        LEVEL_DELAY: Share = 1.0 / 3.0;
        /// No longer delay is learned. Such a wait is more likely a replay of old records.
        LONGEST_DELAY: Millis = HOUR;
    }
    "Rates and rises" {
        /// The shortest time in which a change of lag means anything. Where `stall_after` is set, a step is a quarter of that.
        STEP: Millis = 30 * SECOND;
        /// A step is never shorter than this, since lag rises and falls within each period.
        LEAST_STEP: Periods = 2.0;
        /// The present rates cover this time.
        RATE_SPAN: Steps = 2;
        /// The rates before an incident, and a catch-up time, cover up to this time.
        LONG_RATE_SPAN: Steps = 8;
        /// Rates cover at least this part of a step before a cause rests on them.
        LEAST_RATE_SPAN: Share = 0.4;
        /// How far back a rise is sought. In half of it, a loss of 1% has grown beyond the noise.
        HORIZON: Millis = HOUR;
        /// Lag must grow by more than is written in one period, and by more than this. A few records are no trend.
        LEAST_GROWTH: Records = 10;
        /// A rise is steady if lag has grown at this part of its mean speed or more: from the onset to each later commit, and lately.
        STEADY_RISE: Share = 1.0 / 3.0;
        /// Growth within this time can be a burst or a deployment.
        BURST: Steps = 3;
        /// A rise lasts if this part of it lies outside its steepest burst.
        BEYOND_BURST: Share = 0.2;
        /// And if that is more than this part of the least growth.
        BEYOND_BURST_NOISE: Share = 0.5;
        /// A rise is over when the commits keep pace and no more than this part of its growth is left, or they have kept pace for as long as the long rates cover.
        RISE_UNDONE: Share = 1.0 / 3.0;
        /// Lag must have been falling for this long before an incident closes by that.
        FALL: Steps = 4;
        /// Rates must cover this before they show that a group is not gaining. Over less, one late commit looks the same.
        NOT_GAINING: Periods = 3.0;
        /// A catch-up time needs reads that are this part faster than the writes. Less is the noise of commits.
        LEAST_GAIN: Share = 0.05;
        /// And over at least this part of a step.
        LEAST_GAIN_SPAN: Share = 2.0 / 3.0;
        /// Producers send what they have buffered after an outage. For this part of its length, nothing is counted.
        SETTLING_SHARE: Share = 0.1;
        /// But for at least this long.
        LEAST_SETTLING: Millis = 5 * SECOND;
        /// And at most this long.
        MOST_SETTLING: Millis = MINUTE;
        /// With more than this between two looks, what happened between them has no exact time.
        GAP: Steps = 4;
    }
    "Status" {
        /// The default of `max_lag_seconds`. No learned habit explains a longer wait.
        LATE_AFTER: Millis = MAX_STALL_TIMEOUT;
        /// A group stays late until its wait is under this part of the limit, so that the status does not flap.
        STILL_LATE: Share = 0.9;
        /// With a longer wait, a group is not OK without evidence.
        NOTABLE_WAIT: Millis = MIN_STALL_TIMEOUT;
        /// Consumers commit every five seconds by default, so a shorter wait says nothing.
        NOTICEABLE_WAIT: Millis = 10 * SECOND;
        /// A late group that shows no rise for this long has that evidence.
        WATCHING: Steps = 12;
        /// Lag is back at its earlier level when no more than this part of its growth is left.
        LEFT_AFTER_RECOVERY: Share = 0.1;
        /// After a skip, the group must read this part of the writes.
        READ_AFTER_SKIP: Share = 0.98;
        /// And for this long, since the skip itself has removed the lag.
        PROOF_AFTER_SKIP: Steps = 8;
        /// An incident ends as `reset` if at least this part of its peak lag was reset away.
        RESET_AWAY: Share = 0.5;
        /// Commits that vanish have expired if Kafka's clock had run for this part of its time. We see its start only roughly.
        EXPIRY_REACHED: Share = 0.75;
        /// Commits that expired are reported for this long, so that the next working day sees them.
        EXPIRED_SHOWN: Millis = 24 * HOUR;
        /// Commits that were deleted, or taken out of sight, with records unread are reported for this long.
        DELETED_SHOWN: Millis = HOUR;
        /// A skip stays in the headline for this long, or as long as its incident.
        SKIP_IS_NEWS: Millis = 15 * MINUTE;
        /// A first commit is late if records had waited for this part of the stall timeout. Consumers notice a new partition only now and then.
        LATE_FIRST_COMMIT: Share = 0.25;
        /// The age of the data and the wait are both given where they differ by more than this.
        AGES_DIFFER: Millis = MINUTE;
    }
    "Causes" {
        /// Another cause of a stop replaces the present one after this long. A member that has just joined needs time to commit.
        STOP_CAUSE_HOLD: Millis = MINUTE;
        /// The same for a cause that comes from rates.
        RATE_CAUSE_HOLD: Steps = 4;
        /// A rebalance is the cause of a slowdown if it has lasted for this part of the stall timeout.
        LONG_REBALANCE: Share = 0.5;
        /// A member that leaves within this times the stall timeout has crashed. Kubernetes waits up to five minutes between restarts.
        SHORT_VISIT: Factor = 5.0;
        /// A fall in reads is the cause if it explains this part of what goes unread. A surge never makes a group read less.
        EXPLAINED: Share = 1.0 / 3.0;
        /// A partition is hot if it is written this much faster than the rest.
        HOT: Factor = 2.0;
        /// And if it has at least this part of the highest lag.
        HOT_LAG: Share = 0.5;
        /// A member is slow if it reads less than this part of what another does.
        SLOW: Share = 0.85;
        /// Partitions with at least this part of the highest lag must all be that member's.
        SLOW_LAG: Share = 1.0 / 3.0;
    }
    "Applications" {
        /// A failure stays until the task has run for this long, since one that is restarted may fail again at once.
        FAILURE_HOLD: Millis = 25 * SECOND;
        /// No commit is expected while an application starts or moves, for up to this long. Connect waits five minutes for a worker to come back.
        TASKS_MOVE_WITHIN: Millis = 6 * MINUTE;
        /// The same for a Streams application with state, after its members have changed.
        RESTORES_WITHIN: Millis = 15 * MINUTE;
        /// A connector is deleted once it has been missing from the list for this long. A worker that starts may list none.
        REMOVED_AFTER: Millis = 40 * SECOND;
        /// An application that its source no longer lists is remembered for this long, as Kafka keeps commits.
        UNLISTED_SHOWN: Millis = 7 * 24 * HOUR;
        /// An application that stops makes its last commit within this time. A later one is somebody else's.
        LAST_COMMIT_WITHIN: Millis = 2 * MINUTE;
        /// This many restarts without saved progress are a loop, if they last for `LEAST_HALT`.
        RESTARTS_IN_A_LOOP: Count = 3;
        /// A loop has ended after this long without a restart. By default, Flink waits up to a minute between two.
        LOOP_ENDS_AFTER: Millis = 3 * MINUTE;
        /// Checkpoints are failing when none has come for `LATE_COMMIT` intervals and this time.
        CHECKPOINT_GRACE: Millis = 45 * SECOND;
        /// A Flink job that has run for this long shows all its topics in its metrics.
        JOB_SETTLES: Millis = MINUTE;
        /// A Flink job that commits, and whose group has not been found in this time, is shown by its own name.
        MATCH_WITHIN: Millis = 15 * MINUTE;
    }

    "Dead letters" {
        /// A group discards if more than this part of what it reads goes to its dead-letter topic.
        DISCARDED: Share = 0.5;
        /// For this long. A rise of dead letters is measured over the same time.
        DEAD_LETTER_SPAN: Millis = 2 * MINUTE;
        /// Both need this many dead letters. A few are what such a topic is for.
        LEAST_DEAD_LETTERS: Records = 24;
        /// Where they are written in transactions, only this part of the offsets counts. Up to half can be markers.
        RECORDS_AMONG_MARKERS: Share = 0.55;
        /// A share is taken of at least this many records.
        LEAST_READ: Records = 4;
        /// Dead letters are rising if they arrive this much faster than in the hour before.
        DEAD_LETTER_RISE: Factor = 5.0;
        /// After this time, the higher rate counts as the usual one.
        NEW_NORMAL_AFTER: Millis = 24 * HOUR;
    }

    "Shared causes" {
        /// The fewest groups that can share a cause. Two fail together by chance too often.
        SEVERAL: Count = 3;
        /// Onsets are together if they can have been within this time. It is also how exact a rise's onset is.
        TOGETHER: Millis = MINUTE;
        /// Without a culprit, an onset is a stray if it is this much further from the middle one than two thirds of them are.
        STRAY: Factor = 3.0;
        /// But none that is within this time of it is.
        IN_STEP: Millis = 16 * SECOND;
        /// A group helps to find a cause if its onset is known to within this. That allows a commit and a scrape a minute.
        FOUNDING_VAGUENESS: Millis = 150 * SECOND;
        /// It joins one that has no culprit if its onset is known to within this, as for a job that commits every five minutes.
        JOINING_VAGUENESS: Millis = 11 * MINUTE;
        /// No cause is sought for trouble that is older. The slowest verdict has come by then.
        FOUND_WITHIN: Millis = 2 * MAX_STALL_TIMEOUT;
        /// A culprit is sought for this long after the cause was found, since those that are well need a commit to show it.
        CULPRIT_WITHIN: Millis = 3 * MINUTE;
        /// A suspect is cleared if more groups than this part of those in trouble are well on it.
        HARDLY_ANY: Share = 0.1;
        /// Unless the same groups are well elsewhere, a suspect must explain this part of those that began together.
        NEARLY_ALL: Share = 0.8;
        /// And the chance must be under this that they, and none of those that are well, were given that broker.
        PLACED_BY_CHANCE: Share = 0.02;
        /// The same for a host. Groups that share one mostly share more, so it is worth a look sooner.
        HOSTED_BY_CHANCE: Share = 0.1;
        /// Without a culprit, the chance must be under this that so many began together for different reasons.
        BY_CHANCE: Share = 0.002;
        /// For that, each live group is taken to get into trouble this often, unless the last hour had more.
        USUAL_TROUBLE_EVERY: Millis = 7 * 24 * HOUR;
        /// If this many are still in trouble when a cause has ended, they stay together, and do not each page.
        MANY_LEFT: Count = 10;
        /// The groups of a shard that is away count as they were for this long, which outlasts its restart.
        SHARD_REMEMBERED: Millis = 10 * MINUTE;
        /// A connector or job that fails gives no early sign. Its notification waits this long for others.
        WAIT_FOR_OTHERS: Millis = 20 * SECOND;
    }

    "Who hears" {
        /// An alarm ends when it has been gone for this long, so that it does not flap.
        ALARM_HOLD: Millis = 2 * MINUTE;
        /// A broker's disk is filling if less than this part is free.
        DISK_NEARLY_FULL: Share = 0.1;
        /// Or less than this part, and it will be full soon. Free space rises and falls as segments are deleted.
        DISK_HALF_FULL: Share = 0.4;
        /// Soon is within this time.
        DISK_FORECAST: Millis = 4 * HOUR;
        /// A loss that is nearer than this pages. Without an incident, half of the records' time must be used up too: a healthy job can pause.
        LOSS_IS_NEAR: Millis = HOUR;
        /// So does one that is nearer than this part of the records' age: three quarters of their time are used up.
        LOSS_IS_NEAR_SHARE: Share = 1.0 / 3.0;
        /// Commits that may expire within this time notify, so that it is seen before a night.
        EXPIRY_IS_NEAR: Millis = 12 * HOUR;
    }
    "Forecasts" {
        /// A group that covers more than this part of a second of the log in a second may be keeping its distance.
        NEARLY_LEVEL: Share = 0.85;
        /// That is measured over at least this time.
        AGEING_SPAN: Millis = MINUTE;
        /// Or over this part of the age, since great ages are less exact.
        AGEING_SPAN_SHARE: Share = 0.125;
        /// The unread records of a flood may be this much larger than its average.
        MOST_UNEVEN: Factor = 10.0;
        /// Rates say nothing about a time that is further off.
        LONGEST_FORECAST: Millis = 365 * 24 * HOUR;
        /// One move of a log's start can be somebody deleting records. This many show a pace.
        DELETIONS_TO_TRUST: Count = 3;
        /// A start that misses this many of its usual moves has stopped.
        DELETIONS_MISSED: Count = 3;
        /// Brokers look for old commits every ten minutes. One that stays this long after its time is younger than it seems.
        PROVEN_YOUNGER_AFTER: Millis = 15 * MINUTE;
    }
    "Scaling" {
        /// A member's capacity is taken from at least this many commits.
        CAPACITY_COMMITS: Count = 4;
        /// And from at least this time.
        LEAST_CAPACITY_SPAN: Millis = 15 * SECOND;
        /// Older commits are left out, so that it is the capacity of the present.
        LONGEST_CAPACITY_SPAN: Millis = 2 * MINUTE;
        /// A first estimate is taken from two commits that were seen at least this far apart.
        LEAST_FIRST_SPAN: Millis = 10 * SECOND;
        /// And only from a member that reads this part of what it did before. A slower one may have had a hiccup.
        NOT_SLOWED: Share = 0.9;
        /// Rates are not exact, so a member must beat its capacity by this to prove it wrong.
        CLEARLY_FASTER: Factor = 1.1;
        /// New members that add less than this part of what was expected have not helped.
        LEAST_HELP: Share = 0.1;
        /// A group whose speed has changed by this part is no longer held back by the same thing.
        OTHER_SPEED: Share = 0.25;
        /// Members are planned so that the writes take no more than this part of the busiest one's capacity.
        PLANNED_UTILIZATION: Share = 0.9;
        /// A group without a backlog is too small only if the writes are this far beyond its capacity. A backlog soon shows a smaller excess.
        CLEAR_OVERLOAD: Factor = 1.25;
        /// A group is left as it is if it catches up within this times `catch_up_within`. Each change costs a rebalance.
        CATCH_UP_ALLOWANCE: Factor = 2.0;
        /// A member's other partitions matter only if they add this part to the work of its busiest one.
        WORTH_MOVING: Share = 0.1;
        /// Writes are falling while a later rate is under this part of an earlier one.
        WRITES_FALLING: Share = 0.8;
        /// In a start or a rolling update, members join and leave more often than this.
        SETTLED_AFTER: Millis = MINUTE;
        /// A rolling update at most doubles the pods.
        MOST_SURGE: Count = 2;
        /// Kubernetes's autoscaler does nothing about a difference of up to this part.
        HPA_TOLERANCE: Share = 0.1;
    }
    "The probe" {
        /// A broker is named once its trouble has lasted this long. A leader or a coordinator moves in less.
        PROBE_PATIENCE: Millis = 20 * SECOND;
        /// Older attempts are left out.
        PROBE_WINDOW: Millis = 30 * SECOND;
        /// More than this part of the attempts must have been late, or have failed.
        PROBE_BAD_SHARE: Share = 0.5;
        /// A broker that still leads this long after it fell silent did not shut down in order.
        PROBE_HANDOVER: Millis = 3 * SECOND;
        /// For this long, a silent broker excuses the others. They wait for it as a replica, and clients must find the new leaders.
        PROBE_ECHO: Millis = 45 * SECOND;
        /// A broker that has left the cluster is forgotten after this.
        PROBE_FORGETS_AFTER: Millis = HOUR;
    }
}

/// A time or a number of records, times a share, a factor or a number of periods.
pub fn scaled(amount: i64, by: f64) -> i64 {
    (amount as f64 * by) as i64
}
