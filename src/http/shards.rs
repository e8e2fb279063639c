//! Lets any shard answer for all: it passes a question about one group to its owner, and asks all for their part of a list.
//!
//! A shard is asked with the person's own URL and login. Asked so, it answers by itself, and gives its part as JSON.

use std::collections::BTreeSet;
use std::time::Duration;

use futures_util::future::{join, join_all};
use hyper::header::{self, HeaderName, HeaderValue};
use hyper::http::request::Parts;
use hyper::{Method, Request, Response, StatusCode};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::api::json_reply;
use super::body::{self, Body, PLAIN, reply};
use super::query::Refusal;
use crate::collect::Cluster;
use crate::config::Shard;
use crate::model::MissingShard;
use crate::peers::{CLUSTERS_HEADER, MISSING_HEADER, Peers, SHARD_HEADER};

/// What a shard may need beyond its collection.
const MARGIN: Duration = Duration::from_secs(2);
const PASSED_ON: [HeaderName; 2] = [header::AUTHORIZATION, header::ACCEPT];
const PASSED_BACK: [HeaderName; 3] = [header::CONTENT_TYPE, header::CACHE_CONTROL, header::CONTENT_SECURITY_POLICY];

pub struct Shards {
    own: Shard,
    peers: Option<Peers>,
    longest_wait: Duration,
}

/// Our own part comes first.
pub struct Gathered<T> {
    pub parts: Vec<T>,
    pub missing: Vec<MissingShard>,
}

/// One request, and the shards that it may involve.
#[derive(Clone, Copy)]
pub struct Errand<'a> {
    shards: &'a Shards,
    clusters: &'a [Cluster],
    request: &'a Parts,
    wait: Duration,
}

impl Shards {
    pub fn new(own: Shard, peers: Option<Peers>, collect_timeout: Duration) -> Self {
        Self { own, peers, longest_wait: collect_timeout + MARGIN }
    }

    pub fn errand<'a>(&'a self, clusters: &'a [Cluster], request: &'a Parts) -> Errand<'a> {
        Errand { shards: self, clusters, request, wait: self.longest_wait }
    }
}

/// The names of the clusters that a shard can read. One that lacks any that another reads has only a part of its groups.
struct Sight(BTreeSet<String>);

impl Sight {
    fn of(clusters: &[Cluster]) -> Self {
        Self(clusters.iter().filter(|it| !it.cache.is_kafka_down()).map(|it| it.name.clone()).collect())
    }

    fn told_in<T>(response: &Response<T>) -> Self {
        let text = response.headers().get(CLUSTERS_HEADER).map(HeaderValue::as_bytes).unwrap_or_default();
        Self(form_urlencoded::parse(text).map(|(name, _)| name.into_owned()).collect())
    }

    fn header(&self) -> Option<HeaderValue> {
        let names = self.0.iter().map(|name| (name, ""));
        form_urlencoded::Serializer::new(String::new()).extend_pairs(names).finish().try_into().ok()
    }

    /// In words.
    fn lack(&self, other: &Self) -> Option<String> {
        let name = other.0.difference(&self.0).next()?;
        Some(format!("it cannot read the cluster {name}, though another shard can; see its log and its settings"))
    }
}

impl Errand<'_> {
    /// Turns away what another shard has meant for a third, and tells it who has answered.
    pub async fn as_addressed(self, answer: impl Future<Output = Response<Body>>) -> Response<Body> {
        let Some(meant) = self.request.headers.get(SHARD_HEADER) else { return answer.await };
        let own = self.shards.own.to_string();
        let mut response = match *meant == own {
            true => answer.await,
            false => reply(StatusCode::MISDIRECTED_REQUEST, PLAIN, body::whole(format!("this is shard {own}\n"))),
        };
        response.headers_mut().extend(HeaderValue::from_str(&own).map(|own| (SHARD_HEADER, own)));
        response.headers_mut().extend(Sight::of(self.clusters).header().map(|sight| (CLUSTERS_HEADER, sight)));
        response
    }

    /// Why a group is not found, if it is another shard's and that is not asked.
    pub fn elsewhere(self, name: &str) -> Option<String> {
        let owner = self.shards.own.owner(name);
        (owner != self.shards.own)
            .then(|| format!("{name:?} would be on shard {owner}; ask that, or set --shard.peers"))
    }

    /// For an asker that cannot wait for a collection.
    pub fn within(self, wait: Duration) -> Self {
        Self { wait, ..self }
    }

    fn is_from_peer(self) -> bool {
        self.request.headers.contains_key(SHARD_HEADER)
    }

    /// Whether a list is put together from several parts, here or by the shard that asks.
    pub fn has_parts(self) -> bool {
        self.shards.peers.is_some() || self.is_from_peer()
    }

    /// Among `missing`, the shard that has this group or topic.
    pub fn missing_owner<'m>(self, name: &str, missing: &'m [MissingShard]) -> Option<&'m MissingShard> {
        missing.iter().find(|shard| shard.index == self.shards.own.owner(name).index())
    }

    /// The answer of the shard that has this group or topic. `None` if that is for us to give.
    pub async fn pass_on(self, name: &str) -> Option<Result<Response<Body>, MissingShard>> {
        let peers = self.shards.peers.as_ref().filter(|_| !self.is_from_peer() && !self.shards.own.owns(name))?;
        let owner = self.shards.own.owner(name);
        let answer = peers.ask(owner, self.copy(), self.wait).await.and_then(|answer| {
            let knows_nothing = matches!(answer.status(), StatusCode::NOT_FOUND | StatusCode::SERVICE_UNAVAILABLE);
            let lack = Sight::told_in(&answer).lack(&Sight::of(self.clusters)).filter(|_| knows_nothing);
            lack.map_or(Ok(answer), |cause| Err(peers.missing(owner, &cause)))
        });
        Some(answer.map(|answer| {
            let (head, content) = answer.into_parts();
            let mut response = reply(head.status, PLAIN, body::whole(content));
            let kept = PASSED_BACK.into_iter().filter_map(|name| Some((name.clone(), head.headers.get(name)?.clone())));
            kept.for_each(|(name, value)| drop(response.headers_mut().insert(name, value)));
            response
        }))
    }

    /// Has `finish` make the answer from `own` and the parts of the others. A shard that asks gets only `own`.
    pub async fn gather<T: Serialize + DeserializeOwned>(
        self,
        own: impl Future<Output = Result<T, Refusal>>,
        finish: impl FnOnce(Result<Gathered<T>, Refusal>) -> Response<Body>,
    ) -> Response<Body> {
        if self.is_from_peer() {
            return json_reply(own.await);
        }
        let mut asked = Vec::new();
        if let Some(peers) = &self.shards.peers {
            asked.extend(peers.all().map(|shard| peers.read::<T>(shard, self.copy(), self.wait)));
        }
        let (own, others) = join(own, join_all(asked)).await;
        let missing = self.missing_among(&others);
        let parts =
            own.map(|own| [own].into_iter().chain(others.into_iter().flatten().map(Response::into_body)).collect());
        let numbers: Vec<String> = missing.iter().filter(|_| parts.is_ok()).map(|it| it.index.to_string()).collect();
        let mut response = finish(parts.map(|parts| Gathered { parts, missing }));
        if !numbers.is_empty() {
            response.headers_mut().extend(HeaderValue::from_str(&numbers.join(", ")).map(|it| (MISSING_HEADER, it)));
        }
        response
    }

    /// `others` are the answers of all other shards, in their order.
    fn missing_among<T>(self, others: &[Result<Response<T>, MissingShard>]) -> Vec<MissingShard> {
        let Some(peers) = &self.shards.peers else { return Vec::new() };
        let told = peers.all().zip(others).filter_map(|(shard, it)| Some((shard, Sight::told_in(it.as_ref().ok()?))));
        let sights: Vec<(Shard, Sight)> = told.chain([(self.shards.own, Sight::of(self.clusters))]).collect();
        let all = Sight(sights.iter().flat_map(|(_, sight)| sight.0.clone()).collect());
        let blind = sights.iter().filter_map(|(shard, sight)| Some(peers.missing(*shard, &sight.lack(&all)?)));
        let mut missing: Vec<_> = others.iter().filter_map(|it| it.as_ref().err()).cloned().chain(blind).collect();
        missing.sort_by_key(|shard| shard.index);
        missing
    }

    fn copy(self) -> Request<()> {
        let mut copy = Request::new(());
        *copy.method_mut() =
            if self.request.method == Method::HEAD { Method::GET } else { self.request.method.clone() };
        *copy.uri_mut() = self.request.uri.path_and_query().cloned().map(Into::into).unwrap_or_default();
        let headers =
            PASSED_ON.into_iter().filter_map(|name| Some((name.clone(), self.request.headers.get(name)?.clone())));
        copy.headers_mut().extend(headers);
        copy
    }
}

/// For a group or a topic whose shard is away.
pub fn unavailable(name: &str, missing: &MissingShard) -> Refusal {
    (StatusCode::SERVICE_UNAVAILABLE, format!("nothing is known of {name:?}, because {missing}"))
}
