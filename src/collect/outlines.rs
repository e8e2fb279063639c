//! Gives the other shards the outline of our groups, and fetches theirs while Kafka is read.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use hyper::Request;
use serde::{Deserialize, Serialize};
use tokio::task::JoinHandle;
use tokio::time::{Instant, timeout_at};

use crate::assess::History;
use crate::config::Shard;
use crate::model::outline::ShardOutline;
use crate::model::{Millis, MissingShard, Moment};
use crate::peers::{OUTLINE_PATH, Peers};
use crate::plumbing::sync::lock;

const TIMEOUT: Duration = Duration::from_secs(5);
/// How long a collection that has read Kafka waits for a shard. A later answer serves the next collection.
const GRACE: Duration = Duration::from_millis(250);

#[derive(Deserialize, Serialize)]
pub struct Message<O> {
    /// On the sender's clock.
    now: Moment,
    /// `None` until it has read Kafka.
    outline: Option<O>,
}

/// Our latest outline.
#[derive(Clone, Default)]
pub struct Published(Arc<Mutex<Option<Stamped<Arc<ShardOutline>>>>>);

/// Something with the reading of a clock of moments at an instant.
#[derive(Clone)]
struct Stamped<T> {
    content: T,
    moment: Moment,
    at: Instant,
}

impl<T> Stamped<T> {
    fn clock_now(&self) -> Moment {
        self.moment + self.at.elapsed().as_millis() as Millis
    }
}

impl Published {
    pub fn message(&self) -> Message<Arc<ShardOutline>> {
        let latest = lock(&self.0).clone();
        Message {
            now: latest.as_ref().map(Stamped::clock_now).unwrap_or_default(),
            outline: latest.map(|it| it.content),
        }
    }
}

type Answer = Result<Stamped<Option<ShardOutline>>, MissingShard>;

#[derive(Default)]
struct Peer {
    asking: Option<JoinHandle<Answer>>,
    is_missing: bool,
}

pub struct Outlines {
    peers: Peers,
    url: String,
    each: BTreeMap<u32, Peer>,
    pub published: Published,
}

impl Outlines {
    pub fn new(peers: Peers, cluster: &str) -> Self {
        let query = form_urlencoded::Serializer::new(String::new()).append_pair("cluster", cluster).finish();
        Self { peers, url: format!("{OUTLINE_PATH}?{query}"), each: BTreeMap::new(), published: Published::default() }
    }

    /// At the start of a collection.
    pub fn ask(&mut self) {
        for shard in self.peers.all() {
            let fetch = || tokio::spawn(fetch(self.peers.clone(), shard, self.url.clone()));
            self.each.entry(shard.index()).or_default().asking.get_or_insert_with(fetch);
        }
    }

    /// `clock` gives the present moment.
    pub async fn hand_to(&mut self, history: &mut History, mut clock: impl FnMut() -> Moment) {
        let began = Instant::now();
        for (&index, peer) in &mut self.each {
            let Some(asking) = &mut peer.asking else { continue };
            let deadline = if peer.is_missing { began } else { began + GRACE };
            let Ok(ended) = timeout_at(deadline, asking).await else { continue };
            peer.asking = None;
            let Ok(answer) = ended else { continue };
            match (std::mem::replace(&mut peer.is_missing, answer.is_err()), &answer) {
                (false, Err(missing)) => tracing::warn!("{missing}"),
                (true, Ok(_)) => tracing::info!("shard {index} answers again"),
                _ => {}
            }
            if let Ok(answer) = answer {
                let ahead = clock() - answer.clock_now();
                answer.content.into_iter().for_each(|outline| history.learn_outline(index, outline, ahead));
            }
        }
    }

    pub fn publish(&self, outline: ShardOutline, now: Moment) {
        *lock(&self.published.0) = Some(Stamped { content: Arc::new(outline), moment: now, at: Instant::now() });
    }
}

async fn fetch(peers: Peers, shard: Shard, url: String) -> Answer {
    let request = Request::get(url).body(()).unwrap_or_default();
    let Message { now, outline } = peers.read(shard, request, TIMEOUT).await?.into_body();
    Ok(Stamped { content: outline, moment: now, at: Instant::now() })
}
