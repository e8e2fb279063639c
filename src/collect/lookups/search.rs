//! Advances all of one broker's searches together, with a lookup for each partition and round.

use std::cmp::Reverse;

use tokio::time::Instant;

use super::is_timeout;
use super::lane::Lane;
use crate::assess::{Log, Lookup, Siblings};
use crate::collect::clock::wall_clock;
use crate::kafka::{At, Client, LOOKUPS_PER_REQUEST};
use crate::model::{BrokerId, Failures, Millis, Now, Stage, Tier, Topic};
use crate::plumbing::sync::lock;

/// A broker that has run out of time after fewer lookups than this is waiting for something slower than its disk.
const FEW_ANSWERS: usize = 400;

/// A partition whose leader answers.
pub struct PartitionWork<'a> {
    pub topic: &'a Topic,
    /// Among the topics of the lane.
    pub topic_index: usize,
    pub number: usize,
    pub leader: BrokerId,
    pub log: &'a mut Log,
    pub may_read: bool,
    pub needs_stable: bool,
    pub silence_lookup: Option<Now>,
    /// A lookup or a read has failed here in this collection.
    pub failed: bool,
}

impl PartitionWork<'_> {
    pub fn at(&self, at: i64) -> At {
        At { topic: self.topic.name.clone(), partition: self.number as i32, at }
    }
}

/// What a lookup by time is for.
#[derive(Clone, Copy)]
enum Question {
    Age(Lookup),
    Silence { window_start: Now },
}

/// Questions, each with the position of its partition.
type Round = Vec<(usize, Question)>;

/// How one broker's searches went.
#[derive(Default)]
pub struct Searches {
    pub failures: Failures,
    /// The position of a topic that seems to be tiered.
    pub slow_topic: Option<usize>,
    answered: usize,
}

/// Where and until when to ask.
struct Asker<'a, C> {
    lane: &'a Lane<'a, C>,
    broker: BrokerId,
    deadline: Instant,
}

impl Searches {
    /// First what is needed, then whether topics are silent, then what makes estimates better.
    pub async fn run<C: Client>(
        lane: &Lane<'_, C>,
        broker: BrokerId,
        partitions: &mut [PartitionWork<'_>],
        deadline: Instant,
    ) -> Self {
        let (mut searches, asker) = (Self::default(), Asker { lane, broker, deadline });
        searches.find_ages(&asker, partitions).await;
        while searches.ask(&asker, silence_round(partitions), partitions).await {}
        if lane.tier == Tier::Local {
            searches.refine(&asker, partitions).await;
        }
        searches
    }

    /// The widest doubts first. A large search has more partitions than fit a round, so each is looked at again only
    /// when its turn has come.
    async fn find_ages<C: Client>(&mut self, asker: &Asker<'_, C>, partitions: &mut [PartitionWork<'_>]) {
        let (is_remote, no_siblings) = (asker.lane.tier == Tier::Remote, Siblings::default());
        let first = partitions.iter_mut().map(|work| work.log.next_lookup(&no_siblings)).enumerate();
        let mut open: Vec<(usize, Lookup)> = first.filter_map(|(index, lookup)| Some((index, lookup?))).collect();
        let mut siblings = foldhash::HashMap::<usize, Siblings>::default();
        while !open.is_empty() {
            if is_remote {
                renew(&mut open, partitions, &mut siblings);
            }
            open.sort_by_key(|(_, lookup)| {
                // Where lookups are slow, the first search that ends makes all the others on its topic short.
                let leads = is_remote && !lookup.is_guided && lookup.so_far.is_some();
                Reverse((leads, lookup.so_far.map_or(Millis::MAX, |age| age.most - age.least)))
            });
            let mut turn: Vec<_> = open.drain(..asker.lane.allowance(asker.broker).min(open.len())).collect();
            let has_allowance = !turn.is_empty();
            renew(&mut turn, partitions, &mut siblings);
            let round: Round = turn.iter().map(|&(index, lookup)| (index, Question::Age(lookup))).collect();
            if !has_allowance || !round.is_empty() && !self.ask(asker, round, partitions).await {
                return;
            }
            renew(&mut turn, partitions, &mut siblings);
            open.append(&mut turn);
        }
    }

    /// The oldest first, since those are the ages that people look at.
    async fn refine<C: Client>(&mut self, asker: &Asker<'_, C>, partitions: &mut [PartitionWork<'_>]) {
        let budgets = || lock(asker.lane.budgets);
        loop {
            let affordable = budgets().of(asker.broker).spare_lookups(Instant::now());
            let open = partitions.iter_mut().enumerate().filter(|(_, work)| affordable > 0 && !work.failed);
            let mut lookups: Vec<_> =
                open.filter_map(|(index, work)| Some((index, work.log.next_refinement()?))).collect();
            lookups.sort_by_key(|(_, lookup)| Reverse(lookup.so_far.map_or(Millis::MAX, |age| age.likely)));
            // Half, so that those that begin can also end.
            lookups.truncate(affordable.div_ceil(2).max(affordable.min(LOOKUPS_PER_REQUEST)));
            let round = lookups.into_iter().map(|(index, lookup)| (index, Question::Age(lookup))).collect();
            let began = Instant::now();
            if !self.ask(asker, round, partitions).await {
                return;
            }
            budgets().of(asker.broker).spend_spare_time(began.elapsed());
        }
    }

    /// Asks the first of them, as many as are allowed. False if there were none.
    async fn ask<C: Client>(
        &mut self,
        asker: &Asker<'_, C>,
        mut round: Round,
        partitions: &mut [PartitionWork<'_>],
    ) -> bool {
        let Asker { lane, broker, deadline } = *asker;
        round.truncate(lane.allowance(broker));
        if round.is_empty() || Instant::now() >= deadline {
            return false;
        }
        // That keeps a slow topic's lookups together.
        round.sort_unstable_by_key(|&(index, _)| index);
        let time = |&(index, question): &(usize, Question)| match question {
            Question::Age(lookup) => partitions[index].at(lookup.at),
            Question::Silence { window_start } => partitions[index].at(window_start.wall),
        };
        let answers = lane.ask(broker, &round.iter().map(time).collect::<Vec<_>>(), deadline).await;
        let (now, mut cut_off) = (wall_clock(), Vec::new());
        self.answered += answers.iter().filter(|answer| answer.is_ok()).count();
        for ((index, question), answer) in round.into_iter().zip(answers) {
            let work = &mut partitions[index];
            match (answer, question) {
                (Ok(found), Question::Age(lookup)) => work.log.learn_lookup(lookup, found, now),
                (Ok(found), Question::Silence { window_start }) => {
                    work.log.learn_silence(window_start, found);
                    work.silence_lookup = None;
                }
                (Err(error), _) => {
                    work.failed = true;
                    cut_off.extend(is_timeout(&error).then_some(work.topic_index));
                    // Running out of time while making progress is how a large search is spread out.
                    if !(self.answered > 0 && is_timeout(&error)) {
                        self.failures.add(Stage::Timestamps, Some(broker), Some(&work.topic.name), error);
                    }
                }
            }
        }
        if lane.tier == Tier::Local && self.answered < FEW_ANSWERS {
            cut_off.truncate(LOOKUPS_PER_REQUEST);
            self.slow_topic = cut_off.chunk_by(PartialEq::eq).max_by_key(|run| run.len()).map(|run| run[0]);
        }
        true
    }
}

/// Gives each partition its next lookup, and drops those that need none. `siblings` are by the topic's position.
fn renew(
    open: &mut Vec<(usize, Lookup)>,
    partitions: &mut [PartitionWork<'_>],
    siblings: &mut foldhash::HashMap<usize, Siblings>,
) {
    open.retain_mut(|(index, lookup)| {
        let topic = partitions[*index].topic_index;
        let siblings = siblings.entry(topic).or_insert_with(|| {
            let mut known = Siblings::default();
            let from_topic = &partitions[partitions.partition_point(|work| work.topic_index < topic)..];
            from_topic.iter().take_while(|work| work.topic_index == topic).for_each(|work| work.log.tell(&mut known));
            known
        });
        let work = &mut partitions[*index];
        let next = work.log.next_lookup(siblings).filter(|_| !work.failed);
        work.log.tell(siblings);
        next.map(|next| *lookup = next).is_some()
    });
}

/// One partition of each topic at first: on a topic that is in use, that one settles it.
fn silence_round(partitions: &mut [PartitionWork<'_>]) -> Round {
    let (mut round, mut first) = (Round::new(), 0);
    for topic in partitions.chunk_by(|a, b| a.topic_index == b.topic_index) {
        if !topic.iter().any(|work| work.log.has_moved()) {
            let open = topic.iter().zip(first..).filter(|(work, _)| !work.failed);
            let open = open
                .filter_map(|(work, index)| Some((index, Question::Silence { window_start: work.silence_lookup? })));
            let is_untouched = topic.iter().all(|work| work.silence_lookup.is_some());
            round.extend(open.take(if is_untouched { 1 } else { usize::MAX }));
        }
        first += topic.len();
    }
    round
}
