//! Chooses the page that a request asks for, or the one that says why there is none.

use std::future::ready;
use std::sync::OnceLock;
use std::time::Duration;

use hyper::header::{self, HeaderValue};
use hyper::http::request::Parts;
use hyper::{Response, StatusCode};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::body::{self, Body, reply};
use super::incidents::{self, Incidents, Window};
use super::query::{self, Refusal, SHORT_WAIT, all_parameters, are_all_read, no_such_group, parameter, views};
use super::shards::{Errand, Gathered, unavailable};
use crate::collect::Cluster;
use crate::export::explain::nearest_groups;
use crate::export::merge;
use crate::export::page::{
    self, Address, CHILDREN_SHOWN, ClusterView, Content, Frame, IncidentList, IncidentPage, Listing, Overview,
    TopicPage, reports,
};
use crate::model::record::{Family, Query};
use crate::model::{MissingShard, Report};

/// For the other shards, where `/` may be a liveness probe.
const SHORT_WAIT_FOR_SHARDS: Duration = Duration::from_millis(900);
const SHARD_MISSING: &str = "A shard is missing";

type Views<'a> = Result<Vec<ClusterView<'a>>, Refusal>;
type Answer = Result<Content, (StatusCode, Content)>;

pub struct Pages<'a> {
    pub clusters: &'a [Cluster],
    pub incidents: &'a Incidents,
    pub request: &'a Parts,
    pub errand: Errand<'a>,
    pub telemetry_path: &'a str,
}

impl<'a> Pages<'a> {
    pub async fn answer(&self) -> Response<Body> {
        let given = |name: &str| parameter(self.request, name);
        match (given("incident"), given("incidents"), given("group"), given("topic")) {
            (Some(id), ..) => self.incident(&id).await,
            (_, Some(_), ..) => self.incident_list().await,
            (_, _, Some(name), _) => match given("at").filter(|at| !at.is_empty()) {
                Some(at) => self.past_group(&name, &at).await,
                None => self.group(&name).await,
            },
            (_, _, _, Some(name)) => self.topic(&name).await,
            _ => self.overview().await,
        }
    }

    async fn views(&self, wait: Duration) -> Views<'a> {
        views(self.clusters, self.request, wait).await.map_err(|message| (StatusCode::NOT_FOUND, message))
    }

    /// Has `own` make this shard's part from its reports, and `finish` the page from all parts.
    async fn gather<T: Serialize + DeserializeOwned, Part: Future<Output = Result<T, Refusal>>>(
        &self,
        errand: Errand<'_>,
        wait: Duration,
        own: impl FnOnce(Views<'a>) -> Part,
        finish: impl FnOnce(Result<Gathered<T>, Refusal>, &[ClusterView<'a>]) -> Answer,
    ) -> Response<Body> {
        let read = OnceLock::new();
        let part = async {
            let views = self.views(wait).await;
            own(read.get_or_init(|| views).clone()).await
        };
        let page = |all: Result<Gathered<T>, Refusal>| {
            let views = read.get().and_then(|views| views.as_deref().ok()).unwrap_or_default();
            let missing = all.as_ref().map(|all| all.missing.clone()).unwrap_or_default();
            self.document(finish(all, views), views, &missing)
        };
        errand.gather(part, page).await
    }

    async fn overview(&self) -> Response<Body> {
        let search = parameter(self.request, "q").unwrap_or_default();
        let cluster = query::cluster(self.request);
        let skip = parameter(self.request, "skip").and_then(|skip| skip.parse().ok()).unwrap_or(0);
        let listing =
            Listing { search: &search, cluster: cluster.as_deref(), skip, has_parts: self.errand.has_parts() };
        let accept = self.request.headers.get(header::ACCEPT).and_then(|accept| accept.to_str().ok());
        let (errand, wait) = match accept.is_some_and(|accept| accept.contains("text/html")) {
            true => (self.errand, Duration::MAX),
            false => (self.errand.within(SHORT_WAIT_FOR_SHARDS), SHORT_WAIT),
        };
        let own = |views: Views<'a>| ready(views.map(|views| Overview::of(&views, &listing)));
        self.gather(errand, wait, own, |all, _| {
            let parts = all.map_err(refused("No such cluster"))?.parts;
            Ok(parts.into_iter().reduce(Overview::merged).unwrap_or_default().content(&listing))
        })
        .await
    }

    async fn topic(&self, name: &str) -> Response<Body> {
        let has_parts = self.errand.has_parts();
        let page = |(cluster, report): (&str, &Report)| TopicPage::of(cluster, report, name, has_parts);
        let own = |views: Views<'a>| ready(views.map(|views| reports(&views).map(page).collect()));
        self.gather(self.errand, Duration::MAX, own, |all: Result<Gathered<Vec<TopicPage>>, _>, views| {
            let Gathered { parts, missing: away } = all.map_err(refused("No such cluster"))?;
            let pages = TopicPage::merged(parts.into_iter().flatten()).into_iter();
            only_one("topic", name, pages.filter_map(|page| Some((page.cluster.clone(), page.content(name)?))))
                .ok_or_else(|| match self.errand.missing_owner(name, &away) {
                    Some(owner) => refused(SHARD_MISSING)(unavailable(name, owner)),
                    None => no_topic(name, views),
                })
        })
        .await
    }

    async fn group(&self, name: &str) -> Response<Body> {
        if let Some(answer) = self.errand.pass_on(name).await {
            let page = |missing: MissingShard| Err(refused(SHARD_MISSING)(unavailable(name, &missing)));
            return answer.unwrap_or_else(|missing| self.document(page(missing), &[], &[]));
        }
        let views = self.views(Duration::MAX).await;
        let answer = match &views {
            Ok(views) => group_page(views, name, self.errand),
            Err(refusal) => Err(refused("No such cluster")(refusal.clone())),
        };
        self.document(answer, views.as_deref().unwrap_or_default(), &[])
    }

    async fn past_group(&self, name: &str, at: &str) -> Response<Body> {
        let own = |_: Views<'a>| self.incidents.explanation_at(self.request, name, at);
        self.gather(self.errand, SHORT_WAIT, own, |all, _| {
            let past = all.and_then(|all| incidents::first_said(all, name, at));
            past.map(|it| page::past_group(&it)).map_err(refused("Nothing is known of that time"))
        })
        .await
    }

    async fn incident(&self, id: &str) -> Response<Body> {
        let own = |views: Views<'a>| async move { self.incidents.page(id.into(), &views.unwrap_or_default()).await };
        self.gather(self.errand, SHORT_WAIT, own, |all, _| {
            let Gathered { parts, missing } = all.map_err(refused("No such incident"))?;
            let heading = if missing.is_empty() { "No such incident" } else { SHARD_MISSING };
            let whole = parts.into_iter().flatten().reduce(IncidentPage::merged);
            whole.map(|it| page::incident(&it)).ok_or_else(|| refused(heading)(self.incidents.not_found(id, &missing)))
        })
        .await
    }

    /// A mistake in a filter leaves the form there, so that it can be mended.
    async fn incident_list(&self) -> Response<Body> {
        let query = incidents::query(self.request, None);
        let (skip, limit) = query.as_ref().map_or((0, 0), |query| (query.skip, query.limit));
        let window = query.and_then(|query| Window::new(Query { limit: limit + 1, ..query }, self.errand));
        let window = || window.as_ref().map_err(Clone::clone);
        let own = |views: Views<'a>| async move {
            self.incidents.families(window()?.of_part(), &views.unwrap_or_default()).await
        };
        self.gather(self.errand, SHORT_WAIT, own, |all: Result<Gathered<Vec<Family>>, _>, _| {
            let families = all.and_then(|all| window()?.cut(merge::families(all.parts, CHILDREN_SHOWN), &all.missing));
            let refusal = families.as_ref().err().map(|(status, _)| *status);
            let content = page::incident_list(&IncidentList {
                families: families.map_err(|(_, cause)| cause),
                address: Address::new(all_parameters(self.request)),
                skip,
                limit,
                clusters: self.clusters.iter().map(|cluster| cluster.name.as_str()).collect(),
                is_saved: self.incidents.are_saved(),
            });
            match refusal {
                Some(status) => Err((status, content)),
                None => Ok(content),
            }
        })
        .await
    }

    fn document(&self, answer: Answer, clusters: &[ClusterView<'_>], missing: &[MissingShard]) -> Response<Body> {
        let (status, content) = answer.map_or_else(|refusal| refusal, |content| (StatusCode::OK, content));
        let search = parameter(self.request, "q").unwrap_or_default();
        let cluster = query::cluster(self.request);
        let telemetry_path = self.telemetry_path;
        let frame = Frame { search: &search, cluster: cluster.as_deref(), clusters, missing, telemetry_path };
        let mut response = reply(status, "text/html; charset=utf-8", body::whole(page::document(content, &frame)));
        let headers = response.headers_mut();
        headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
        headers.extend(HeaderValue::from_str(&page::POLICY).map(|policy| (header::CONTENT_SECURITY_POLICY, policy)));
        response
    }
}

fn refused(heading: &'static str) -> impl Fn(Refusal) -> (StatusCode, Content) {
    move |(status, message)| (status, page::missing(heading, &message, &[]))
}

fn group_page(views: &[ClusterView<'_>], name: &str, errand: Errand<'_>) -> Answer {
    let render = |cluster: &str, report: &Report| match report.present_or_absent_group(name) {
        Some(group) => Some(page::group(cluster, report, group)),
        None => {
            Some(page::share_group(cluster, report, report.share_groups.iter().find(|group| *group.name == *name)?))
        }
    };
    let pages = reports(views).filter_map(|(cluster, report)| Some((cluster.to_owned(), render(cluster, report)?)));
    only_one("group", name, pages).ok_or_else(|| {
        let near = nearest_groups(name, &reports(views).map(|(_, report)| report).collect::<Vec<_>>());
        missing("No such group", &no_such_group(name, views, errand), &near, views)
    })
}

fn no_topic(name: &str, views: &[ClusterView<'_>]) -> (StatusCode, Content) {
    let message = match are_all_read(views) {
        true => format!("The topic {name:?} cannot be seen. A filter, a shard or a missing right can hide one."),
        false => format!("The topic {name:?} cannot be looked for until Kafka answers."),
    };
    missing("No such topic", &message, &[], views)
}

/// The page from the one cluster that has the name, or a choice if several have it.
fn only_one(kind: &str, name: &str, by_cluster: impl Iterator<Item = (String, Content)>) -> Option<Content> {
    let (clusters, mut pages): (Vec<String>, Vec<Content>) = by_cluster.unzip();
    if clusters.len() > 1 { Some(page::choice(kind, name, &clusters)) } else { pages.pop() }
}

fn missing(heading: &str, message: &str, near: &[&str], views: &[ClusterView<'_>]) -> (StatusCode, Content) {
    match are_all_read(views) {
        true => (StatusCode::NOT_FOUND, page::missing(heading, message, near)),
        false => (StatusCode::SERVICE_UNAVAILABLE, page::missing("Kafka cannot be read", message, near)),
    }
}
