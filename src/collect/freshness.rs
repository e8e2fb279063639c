//! Notices metadata that is out of date.
//!
//! A broker that is cut off from the controller goes on answering as leader and coordinator, with old offsets and no
//! error. Only the other brokers show it: they no longer list it, and their leader epochs are newer.

use futures_util::future::join_all;
use tokio::time::Instant;

use crate::kafka::Client;
use crate::model::{BrokerId, Error, ErrorKind, Failures, Metadata, Stage, Topic};

/// How many brokers are asked for their view in one collection. They take turns.
const WITNESSES: usize = 4;

#[derive(Default)]
pub struct Freshness {
    /// The sum of each topic's leader epochs, by the topic's id. It never falls.
    epochs: foldhash::HashMap<u128, i64>,
    /// Whom to ask for metadata next, if not the same broker as before.
    pub next_source: Option<BrokerId>,
    turn: usize,
}

/// The brokers that one broker lists, if it answered.
pub struct View {
    witness: BrokerId,
    brokers: Option<Vec<BrokerId>>,
}

#[derive(Default)]
pub struct Doubts {
    /// Brokers that the metadata lists, and at least half of the others do not.
    fenced: Vec<BrokerId>,
    /// The positions of topics whose leaders are older than those seen before.
    older_topics: Vec<usize>,
    every_witness_answered: bool,
}

impl Freshness {
    pub async fn ask_witnesses(&mut self, client: &impl Client, brokers: &[BrokerId], deadline: Instant) -> Vec<View> {
        self.turn += 1;
        let count = if brokers.len() > 1 { brokers.len().min(WITNESSES) } else { 0 };
        let ask = async |&witness| View { witness, brokers: client.broker_ids(witness, deadline).await.ok() };
        join_all(brokers.iter().cycle().skip(self.turn % brokers.len().max(1)).take(count).map(ask)).await
    }

    /// Also chooses another source, if there is any doubt.
    pub fn doubt(&mut self, metadata: &Metadata, views: &[View]) -> Doubts {
        let answered = || views.iter().filter_map(|view| Some((view.witness, view.brokers.as_ref()?)));
        // A broker that is starting lists nobody, or not itself.
        let witnesses = || answered().filter(|(witness, listed)| listed.contains(witness));
        let is_fenced = |broker: &BrokerId| {
            let others = || witnesses().filter(|(witness, _)| witness != broker);
            let omissions = others().filter(|(_, listed)| !listed.contains(broker)).count();
            omissions > 0 && 2 * omissions >= others().count()
        };
        let is_older = |topic: &Topic| epoch_sum(topic).is_some_and(|(id, sum)| self.epochs.get(&id) > Some(&sum));
        let doubts = Doubts {
            fenced: metadata.brokers.iter().map(|broker| broker.id).filter(is_fenced).collect(),
            older_topics: (0..metadata.topics.len()).filter(|&index| is_older(&metadata.topics[index])).collect(),
            every_witness_answered: answered().count() == views.len(),
        };
        let is_better = |listed: &[BrokerId]| !doubts.fenced.iter().any(|fenced| listed.contains(fenced));
        let better = witnesses().find(|(_, listed)| is_better(listed)).map(|(witness, _)| witness);
        self.next_source = better.filter(|_| !doubts.is_empty());
        doubts
    }

    /// Takes out of the metadata what is still in doubt. `others_agree` if other brokers have given the same.
    pub fn settle(&mut self, metadata: &mut Metadata, mut doubts: Doubts, others_agree: bool, failures: &mut Failures) {
        if others_agree && doubts.every_witness_answered && doubts.fenced.is_empty() {
            // The cluster itself has gone back, as after a restore.
            doubts.older_topics.clear();
        }
        if doubts.is_empty() && self.epochs.len() > metadata.topics.len() {
            self.epochs.clear();
        }
        for &broker in &doubts.fenced {
            let error = Error::new(ErrorKind::Stale, format!("the other brokers no longer list broker {broker}"));
            failures.add(Stage::Metadata, Some(broker), None, error);
        }
        metadata.brokers.retain(|broker| !doubts.fenced.contains(&broker.id));
        for (index, topic) in metadata.topics.iter_mut().enumerate() {
            let is_older = doubts.older_topics.binary_search(&index).is_ok();
            if is_older {
                let error = Error::new(ErrorKind::Stale, "the broker names older leaders than were seen before");
                metadata.topic_errors.push((topic.name.clone(), error));
            } else {
                self.epochs.extend(epoch_sum(topic));
            }
            for partition in &mut topic.partitions {
                partition.leader.take_if(|leader| is_older || doubts.fenced.contains(leader));
            }
        }
    }
}

impl Doubts {
    pub fn is_empty(&self) -> bool {
        self.fenced.is_empty() && self.older_topics.is_empty()
    }
}

/// A topic without an id may have been made anew, so its epochs prove nothing.
fn epoch_sum(topic: &Topic) -> Option<(u128, i64)> {
    let sum = topic.partitions.iter().map(|partition| i64::from(partition.leader_epoch.0) + 1).sum();
    topic.id.filter(|_| !topic.partitions.is_empty()).zip(Some(sum))
}
