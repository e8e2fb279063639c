//! Reads consumers whose positions or state lie outside Kafka. Each kind of source is a [`Source`], and only reads.

mod connect;
pub mod exception;
mod feed;
mod flink;
pub mod rest;
mod spark;
pub mod zookeeper;

use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::Instant;

use self::feed::Feed;
use crate::config::{self, SourcePlace};
use crate::model::{Application, Error, Failures, Name, SourceId, SourceKind, SourceReading};
use crate::plumbing::sync::lock;

/// It has a thread of its own, so it may block.
trait Source: Send + 'static {
    /// All its applications. What costs only a part of them goes into `failures`.
    async fn read(&mut self, deadline: Instant, failures: &mut Failures) -> Result<Vec<Application>, Error>;
}

/// The sources that one cluster hears.
#[derive(Clone, Default)]
pub struct Sources {
    feeds: Vec<(Arc<Feed>, bool)>,
}

/// The sources that are being read. Clusters share them, and they outlast a reload that does not change them.
#[derive(Default)]
pub struct Pool(Mutex<Vec<(config::Source, Weak<Feed>)>>);

impl Pool {
    /// Contacts nothing until the first collection.
    pub fn sources_of(&self, cluster: &config::Cluster) -> Sources {
        let timing = feed::Timing { interval: cluster.source_interval, timeout: cluster.connection.timeout };
        let zookeeper = cluster.zookeeper.iter().map(|address| {
            let id = SourceId { kind: SourceKind::ZooKeeper, name: address.into() };
            (Arc::new(Feed::new(id, zookeeper::Groups::new(address, &cluster.scope), timing)), true)
        });
        let others = cluster.sources.iter().map(|source| (self.feed(source, timing), source.cluster == cluster.name));
        Sources { feeds: zookeeper.chain(others).collect() }
    }

    fn feed(&self, settings: &config::Source, timing: feed::Timing) -> Arc<Feed> {
        let mut running = lock(&self.0);
        running.retain(|(_, feed)| feed.strong_count() > 0);
        if let Some(feed) = running.iter().find(|(known, _)| known == settings).and_then(|(_, feed)| feed.upgrade()) {
            return feed;
        }
        let id = settings.id.clone();
        let feed = Arc::new(match &settings.place {
            SourcePlace::Connect(endpoint) => Feed::new(id, connect::Workers::new(endpoint), timing),
            SourcePlace::Mirror(mirror) => Feed::new(id, connect::MirrorMaker::new(mirror), timing),
            SourcePlace::Flink(endpoint) => Feed::new(id, flink::Jobs::new(endpoint), timing),
            SourcePlace::Spark(folder) => Feed::new(id, spark::Query::new(&settings.id.name, folder), timing),
        });
        running.push((settings.clone(), Arc::downgrade(&feed)));
        feed
    }
}

/// How long a collection may wait for its sources.
#[derive(Clone, Copy)]
pub enum Patience {
    /// For the exporter: it takes what has been read.
    None,
    /// For a command: each source is read anew.
    Until(Instant),
}

impl Sources {
    pub async fn readings(&self, patience: Patience) -> Vec<SourceReading> {
        let each = self.feeds.iter().map(|(feed, is_own)| async move {
            let reading = match patience {
                Patience::None => feed.latest().await,
                Patience::Until(deadline) => Some(feed.fresh(deadline).await),
            };
            SourceReading { id: feed.id.clone(), is_own: *is_own, reading }
        });
        join_all(each).await
    }
}

/// The groups of which a source has positions, and Kafka may have commits. Only Kafka's word that it has none lets
/// the source's count, so Kafka must be asked about each.
pub fn overridable_groups(readings: &[SourceReading]) -> impl Iterator<Item = &Name> {
    readings.iter().flat_map(SourceReading::applications).filter_map(|application| application.overridable_group())
}

/// What is left until a deadline, for a call that takes a timeout.
fn time_until(deadline: Instant) -> Duration {
    deadline.saturating_duration_since(Instant::now()).max(Duration::from_millis(1))
}
