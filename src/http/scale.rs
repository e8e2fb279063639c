//! The route for autoscalers. A need that is unknown is an error, because a number would change the consumers.

use std::num::NonZero;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use hyper::http::request::Parts;
use hyper::{Response, StatusCode};
use serde_json::json;

use super::body::{self, Body, reply};
use super::query::{self, parameter, parameters};
use super::shards::Errand;
use crate::assess::{NoNumber, ScaleQuestion};
use crate::collect::Cluster;
use crate::export::scale::{Scale, why_unknown};
use crate::model::{MissingShard, NeedUnknown, Report};
use crate::plumbing::sync::lock;

/// KEDA waits 3 s, and that includes the way here and back.
const LONGEST_WAIT: Duration = Duration::from_secs(2);
const LONGEST_WAIT_FOR_OWNER: Duration = Duration::from_millis(2500);

enum Refusal {
    BadRequest(String),
    Unknown(NoNumber),
    ShardMissing(MissingShard),
}

struct Candidate<'a> {
    cluster: &'a Cluster,
    report: Option<Arc<Report>>,
}

pub async fn answer(clusters: &[Cluster], request: &Parts, errand: Errand<'_>) -> Response<Body> {
    let outcome = match question(request) {
        Ok(question) => match errand.within(LONGEST_WAIT_FOR_OWNER).pass_on(&question.group).await {
            Some(Ok(response)) => return response,
            Some(Err(missing)) => Err(Refusal::ShardMissing(missing)),
            None => scale(clusters, request, question).await,
        },
        Err(message) => Err(Refusal::BadRequest(message.into())),
    };
    let (status, json) = match outcome {
        Ok(scale) => (StatusCode::OK, json!(scale)),
        Err(Refusal::BadRequest(message)) => (StatusCode::BAD_REQUEST, json!({"error": message})),
        Err(Refusal::ShardMissing(missing)) => {
            let error = format!("The group cannot be seen, because {missing}.");
            (StatusCode::SERVICE_UNAVAILABLE, json!({"error": error, "reason": "shard_missing"}))
        }
        Err(Refusal::Unknown(unknown)) => {
            (StatusCode::SERVICE_UNAVAILABLE, json!({"error": why_unknown(&unknown), "reason": unknown.reason.label()}))
        }
    };
    reply(status, "application/json", body::whole(json.to_string()))
}

async fn scale(clusters: &[Cluster], request: &Parts, question: ScaleQuestion) -> Result<Scale, Refusal> {
    let Candidate { cluster, report } = find_cluster(clusters, request, &question).await?;
    let report = report.ok_or(unknown(NeedUnknown::Unreadable))?;
    let answer = question.answer(&report, &cluster.scope, &mut lock(&cluster.ceilings)).map_err(Refusal::Unknown)?;
    Ok(Scale::of(&cluster.name, &question, &answer, report.observed.wall))
}

fn question(request: &Parts) -> Result<ScaleQuestion, &'static str> {
    let per_pod = parameter(request, "members_per_pod").map_or(Ok(NonZero::<usize>::MIN), |text| text.parse());
    let may_be_new = parameter(request, "new").map_or(Ok(false), |text| text.to_lowercase().parse());
    Ok(ScaleQuestion {
        group: parameter(request, "group")
            .filter(|name| !name.is_empty())
            .ok_or("name a group, as in ?group=checkout")?,
        topics: parameters(request, "topic").filter(|name| !name.is_empty()).collect(),
        may_be_new: may_be_new.or(Err("new must be true or false"))?,
        members_per_pod: per_pod.or(Err("members_per_pod must be a whole number from 1 up"))?.get(),
    })
}

/// The one that is named, or else the only one that has the group.
async fn find_cluster<'a>(
    clusters: &'a [Cluster],
    request: &Parts,
    question: &ScaleQuestion,
) -> Result<Candidate<'a>, Refusal> {
    let wanted = query::cluster(request);
    let chosen: Vec<&Cluster> =
        clusters.iter().filter(|it| wanted.as_ref().is_none_or(|name| *name == it.name)).collect();
    let Some(first) = chosen.first() else {
        return Err(Refusal::BadRequest(query::no_such_cluster(&wanted.unwrap_or_default(), clusters)));
    };
    let in_scope = chosen.iter().filter(|cluster| question.out_of_scope(&cluster.scope).is_none());
    let mut candidates = join_all(in_scope.map(|&cluster| read(cluster, question))).await;
    let is_all_read = candidates.iter().all(|it| it.report.as_ref().is_some_and(|report| report.lists_all_groups()));
    if candidates.is_empty() {
        return Err(unknown(question.out_of_scope(&first.scope).unwrap_or_default()));
    } else if chosen.len() > 1 {
        candidates.retain(|it| it.report.as_ref().is_some_and(|report| report.group(&question.group).is_some()));
    }
    match candidates.len() {
        1 => Ok(candidates.remove(0)),
        0 if !question.may_be_new => {
            Err(unknown(if is_all_read { NeedUnknown::NotFound } else { NeedUnknown::Unreadable }))
        }
        _ => Err(Refusal::BadRequest("name the group's cluster, as in &cluster=prod".into())),
    }
}

async fn read<'a>(cluster: &'a Cluster, question: &ScaleQuestion) -> Candidate<'a> {
    question.topics.iter().for_each(|topic| cluster.asked_topics.add(topic));
    Candidate { cluster, report: cluster.cache.new_or_recent_report(LONGEST_WAIT).await }
}

fn unknown(reason: NeedUnknown) -> Refusal {
    Refusal::Unknown(reason.into())
}
