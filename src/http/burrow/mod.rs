//! Burrow's HTTP API, answered from the same reports as the metrics.

mod changes;
mod route;

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use hyper::header::{self, HeaderValue};
use hyper::http::request::Parts;
use hyper::{Method, Response, StatusCode};
use serde_json::{Value, json};
use tokio::time::timeout;

pub(super) use self::changes::{LoggedIn, log_turned_away};
use self::route::{List, Route, Subject};
use super::body::{self, Body, PLAIN, reply};
use super::shards::{Errand, Gathered, unavailable};
use crate::collect::Cluster;
use crate::config::{self, LogLevel, Timing};
use crate::export::burrow::{Consumer, GroupStatus, Hidden, configuration};
use crate::logging::LevelControl;
use crate::model::{GroupReport, Name, Report, Topic};
use crate::plumbing::sync::lock;

const MAX_BODY_BYTES: usize = 4096;
const BODY_TIMEOUT: Duration = Duration::from_secs(10);
const UNREACHABLE: &str = "the cluster cannot be reached";

pub struct Burrow {
    settings: config::Burrow,
    address: SocketAddr,
    timing: Timing,
    log_level: LevelControl,
    hostname: String,
    /// By cluster.
    hidden: Mutex<HashMap<String, Hidden>>,
}

/// A reply before the fields that all have are added.
struct Answer {
    code: StatusCode,
    error: bool,
    message: String,
    payload: Value,
}

fn ok(message: impl Into<String>, payload: Value) -> Answer {
    Answer { code: StatusCode::OK, error: false, message: message.into(), payload }
}

fn refusal(code: StatusCode, message: impl Into<String>) -> Answer {
    Answer { code, error: true, message: message.into(), payload: json!({}) }
}

fn not_found(message: impl Into<String>) -> Answer {
    refusal(StatusCode::NOT_FOUND, message)
}

impl Burrow {
    pub fn new(settings: config::Burrow, address: SocketAddr, timing: Timing, log_level: LevelControl) -> Self {
        let hostname = gethostname::gethostname().to_string_lossy().into_owned();
        Self { settings, address, timing, log_level, hostname, hidden: Mutex::default() }
    }

    pub fn serves(path: &str) -> bool {
        ["/v2/", "/v3/", "/burrow/"].iter().any(|prefix| path.starts_with(prefix))
    }

    pub async fn answer(
        &self,
        clusters: &[Cluster],
        request: &Parts,
        errand: Errand<'_>,
        content: Incoming,
    ) -> Response<Body> {
        let mut response = self.respond(clusters, request, errand, content).await;
        if let Some(origin) = &self.settings.allow_origin {
            response.headers_mut().insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, origin.clone());
        }
        response
    }

    async fn respond(
        &self,
        clusters: &[Cluster],
        request: &Parts,
        errand: Errand<'_>,
        content: Incoming,
    ) -> Response<Body> {
        let (method, path) = (&request.method, request.uri.path());
        let route = Route::parse(path, method == Method::DELETE).filter(|route| match route {
            Route::Modules { kind } | Route::Module { kind, .. } => {
                configuration::module_names(kind, clusters).is_some()
            }
            _ => true,
        });
        let Some(route) = route else {
            let text = "{\"error\":true,\"message\":\"invalid request type\",\"result\":{}}\n";
            return reply(StatusCode::NOT_FOUND, PLAIN, body::whole(text));
        };
        if !route.methods().split(", ").any(|allowed| allowed == method) {
            let (code, text) = if method == Method::OPTIONS {
                (StatusCode::OK, "")
            } else {
                (StatusCode::METHOD_NOT_ALLOWED, "Method Not Allowed\n")
            };
            let mut response = reply(code, PLAIN, body::whole(text));
            response.headers_mut().insert(header::ALLOW, HeaderValue::from_static(route.methods()));
            return response;
        }
        let cluster = |name: &str| clusters.iter().find(|cluster| cluster.name.eq_ignore_ascii_case(name));
        if method != Method::GET
            && let Some(obstacle) = changes::obstacle(self.settings.changes, request)
        {
            return self.finish(request, refusal(StatusCode::FORBIDDEN, obstacle));
        }
        let answer = match route {
            Route::Health(word) => return reply(StatusCode::OK, PLAIN, body::whole(word)),
            Route::Clusters => {
                ok("cluster list returned", json!({"clusters": configuration::module_names("cluster", clusters)}))
            }
            Route::Config => {
                let origin = self.settings.allow_origin.as_ref().and_then(|origin| origin.to_str().ok());
                ok("main config returned", configuration::main(self.address, origin.unwrap_or_default(), &self.level()))
            }
            Route::Modules { kind } => ok(
                "module list returned",
                json!({"coordinator": kind, "modules": configuration::module_names(&kind, clusters)}),
            ),
            Route::Module { kind, name } => match configuration::module(&kind, &name, cluster(&name), self.timing) {
                Some(module) => ok(format!("{kind} module detail returned"), json!({"module": module})),
                None => not_found(format!("{kind} module not found")),
            },
            Route::LogLevel if method == Method::GET => ok("log level returned", json!({"level": self.level()})),
            Route::LogLevel => self.set_level(content).await,
            Route::List { cluster: name, list } => return self.list(cluster(&name), &list, request, errand).await,
            Route::Data { cluster: name, subject } => {
                return self.ask_owner(&name, cluster(&name), &subject, request, errand).await;
            }
        };
        self.finish(request, answer)
    }

    fn finish(&self, request: &Parts, answer: Answer) -> Response<Body> {
        if request.method != Method::GET {
            changes::log(request, &answer, &self.level());
        }
        let Answer { code, error, message, payload: mut document } = answer;
        document["error"] = error.into();
        document["message"] = message.into();
        document["request"] = json!({"url": route::decode(request.uri.path()), "host": self.hostname});
        reply(code, "application/json", body::whole(document.to_string()))
    }

    fn level(&self) -> String {
        self.log_level.get().as_str().to_lowercase()
    }

    async fn set_level(&self, content: Incoming) -> Answer {
        let bytes =
            timeout(BODY_TIMEOUT, Limited::new(content, MAX_BODY_BYTES).collect()).await.ok().and_then(Result::ok);
        let Some(document) = bytes.and_then(|bytes| serde_json::from_slice::<Value>(&bytes.to_bytes()).ok()) else {
            return refusal(StatusCode::BAD_REQUEST, "could not decode message body");
        };
        match document["level"].as_str().unwrap_or_default().parse() {
            Ok(LogLevel(level)) => {
                self.log_level.set(level);
                ok("set log level", json!({}))
            }
            Err(_) => not_found("unknown log level"),
        }
    }

    async fn list(
        &self,
        cluster: Option<&Cluster>,
        list: &List,
        request: &Parts,
        errand: Errand<'_>,
    ) -> Response<Body> {
        let own = async {
            let cluster = cluster.ok_or((StatusCode::NOT_FOUND, "cluster not found".to_owned()))?;
            let report = reachable(cluster).await.ok_or((StatusCode::SERVICE_UNAVAILABLE, UNREACHABLE.to_owned()))?;
            Ok(names(&report, lock(&self.hidden).entry(cluster.name.clone()).or_default(), list))
        };
        let finish = |all: Result<Gathered<_>, _>| {
            self.finish(request, all.map_or_else(|(code, message)| refusal(code, message), |all| listed(list, all)))
        };
        errand.gather(own, finish).await
    }

    async fn ask_owner(
        &self,
        cluster_name: &str,
        cluster: Option<&Cluster>,
        subject: &Subject,
        request: &Parts,
        errand: Errand<'_>,
    ) -> Response<Body> {
        let ask = async |name: &str| match errand.pass_on(name).await {
            None => {
                self.finish(request, self.data(cluster_name, cluster, subject, request.method == Method::DELETE).await)
            }
            Some(Ok(response)) => {
                changes::log_passed_on(request, response.status());
                response
            }
            Some(Err(missing)) => {
                let (code, message) = unavailable(name, &missing);
                self.finish(request, refusal(code, message))
            }
        };
        let response = ask(subject.name()).await;
        // Telegraf escapes a name twice.
        match route::decode(subject.name()) {
            plain if response.status() == StatusCode::NOT_FOUND && plain != subject.name() => ask(&plain).await,
            _ => response,
        }
    }

    async fn data(&self, name: &str, cluster: Option<&Cluster>, subject: &Subject, deleting: bool) -> Answer {
        let Some(cluster) = cluster else { return absent(name, subject, deleting) };
        let Some(report) = reachable(cluster).await else {
            return refusal(StatusCode::SERVICE_UNAVAILABLE, UNREACHABLE);
        };
        let mut hidden = lock(&self.hidden);
        let hidden = hidden.entry(cluster.name.clone()).or_default();
        match subject {
            Subject::Group(group) if deleting => hidden.hide(&report, group, None),
            Subject::GroupTopic { group, topic } => hidden.hide(&report, group, Some(topic)),
            _ => {
                return present(&cluster.name, &report, hidden, subject)
                    .unwrap_or_else(|| absent(name, subject, false));
            }
        }
        absent(name, subject, true)
    }
}

async fn reachable(cluster: &Cluster) -> Option<Arc<Report>> {
    cluster.cache.report(None).await.filter(|report| report.kafka_up())
}

fn names(report: &Report, hidden: &Hidden, list: &List) -> Vec<Name> {
    let consumers = |wanted: &dyn Fn(&Consumer<'_>) -> bool| {
        let is_wanted = |group: &&GroupReport| Consumer::of(report, group, hidden).is_some_and(|found| wanted(&found));
        report.groups.iter().filter(is_wanted).map(|group| group.name.clone()).collect()
    };
    match list {
        List::Topics => report.topics.iter().filter(|it| !it.is_borrowed).map(|topic| topic.name.clone()).collect(),
        List::TopicConsumers(topic) => consumers(&|consumer| consumer.reads(topic)),
        List::Groups => consumers(&|_| true),
    }
}

fn listed(list: &List, Gathered { parts, missing }: Gathered<Vec<Name>>) -> Answer {
    let mut names = parts.concat();
    names.sort_unstable();
    let mut answer = match list {
        List::Topics => ok("topic list returned", json!({"topics": names})),
        List::TopicConsumers(_) => ok("consumers of topic returned", json!({"consumers": names})),
        List::Groups => ok("consumer list returned", json!({"consumers": names})),
    };
    if !missing.is_empty() {
        answer.payload["missing_shards"] = missing.iter().map(|shard| shard.index).collect();
        answer.message.extend(missing.iter().map(|shard| format!("; it is partial: {shard}")));
    }
    answer
}

/// `None` if the topic or group is not there.
fn present(cluster: &str, report: &Report, hidden: &Hidden, subject: &Subject) -> Option<Answer> {
    let group = |name: &str| report.group(name).or_else(|| report.group(&route::decode(name)));
    let consumer = |name: &str| Consumer::of(report, group(name)?, hidden);
    Some(match subject {
        Subject::Topic(name) => {
            let partitions = Topic::find(&report.topics, name)?.partitions.iter();
            match partitions.map(|partition| partition.end).collect::<Option<Vec<i64>>>() {
                Some(ends) => ok("topic offsets returned", json!({"offsets": ends})),
                // Telegraf would store a null as 0.
                None => refusal(StatusCode::SERVICE_UNAVAILABLE, "a partition's offset cannot be read"),
            }
        }
        Subject::Group(name) => match consumer(name)?.detail() {
            Some(topics) => ok("consumer detail returned", json!({"topics": topics})),
            None => refusal(StatusCode::SERVICE_UNAVAILABLE, "the group's commits cannot be read"),
        },
        Subject::Status { group, every_partition } => status(&consumer(group)?.status(cluster, *every_partition)),
        Subject::GroupTopic { .. } => return None,
    })
}

/// What Burrow says of something that is not there, or no longer.
fn absent(cluster: &str, subject: &Subject, deleting: bool) -> Answer {
    match subject {
        _ if deleting => ok("consumer group removed", json!({})),
        Subject::Topic(_) => not_found("cluster or topic not found"),
        Subject::Group(_) | Subject::GroupTopic { .. } => not_found("cluster or consumer not found"),
        Subject::Status { group, .. } => status(&GroupStatus::not_found(cluster, group)),
    }
}

fn status(status: &GroupStatus<'_>) -> Answer {
    let code = if status.is_found() { StatusCode::OK } else { StatusCode::NOT_FOUND };
    Answer { code, ..ok("consumer status returned", json!({"status": status})) }
}
