//! Webhooks.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use hyper::{HeaderMap, Uri, header};
use serde::Deserialize;

use super::secrecy::{checked_path, first_secret, read_secret};
use super::template::{self, Template};
use super::values::{Format, GoDuration, Secret, Switch};
use super::yaml::{Text, text};
use super::{headers, read};
use crate::model::Status;
use crate::model::record::{IncidentRecord, causes};
use crate::plumbing::hash::short_hash;

const TIMEOUT: Duration = Duration::from_secs(10);

/// What `match` can name besides labels.
pub const MATCHED_FIELDS: [&str; 4] = ["cluster", "group", "topic", "cause"];

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Entry {
    #[serde(deserialize_with = "text")]
    name: Option<String>,
    #[serde(deserialize_with = "text")]
    url: Option<Secret>,
    #[serde(deserialize_with = "text")]
    url_file: Option<PathBuf>,
    #[serde(rename = "match")]
    matches: BTreeMap<String, Text<String>>,
    #[serde(deserialize_with = "text")]
    min_status: Option<MinStatus>,
    #[serde(deserialize_with = "text")]
    abandoned: Option<Switch>,
    #[serde(deserialize_with = "text")]
    all_replicas: Option<Switch>,
    #[serde(deserialize_with = "text")]
    timeout: Option<GoDuration>,
    #[serde(deserialize_with = "text")]
    interval: Option<GoDuration>,
    #[serde(deserialize_with = "text")]
    format: Option<Format>,
    #[serde(deserialize_with = "text")]
    template_file: Option<PathBuf>,
    headers: BTreeMap<String, Text<Secret>>,
    #[serde(deserialize_with = "text")]
    headers_file: Option<PathBuf>,
    #[serde(deserialize_with = "text")]
    routing_key: Option<Secret>,
    #[serde(deserialize_with = "text")]
    routing_key_file: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug)]
struct MinStatus(Status);

impl FromStr for MinStatus {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let status =
            [Status::Warn, Status::Err].into_iter().find(|status| status.label().eq_ignore_ascii_case(text.trim()));
        status.map(Self).ok_or_else(|| format!("{text:?} is not a status to notify of; use WARN or ERR"))
    }
}

#[derive(Clone, Debug)]
pub struct Notifier {
    /// For logs and metrics.
    pub name: String,
    /// Under which its queue is saved. It does not depend on the order of the list, and does not give away the URL.
    pub key: String,
    pub url: Secret,
    pub matches: BTreeMap<String, String>,
    pub min_status: Status,
    pub abandoned: bool,
    /// Its receiver drops the twins, by their key.
    pub all_replicas: bool,
    pub timeout: Duration,
    /// The least time between two notifications.
    pub interval: Duration,
    pub format: Format,
    pub template: Option<Arc<Template>>,
    pub headers: HeaderMap,
    pub routing_key: Option<Secret>,
}

impl Notifier {
    /// With this as its cause.
    pub fn matches(&self, record: &IncidentRecord, cause: &str) -> bool {
        self.matches.get("cause").is_none_or(|wanted| wanted == cause) && self.matches_but_for_cause(record)
    }

    pub fn matches_but_for_cause(&self, record: &IncidentRecord) -> bool {
        let value = |name: &str| match name {
            "cluster" => Some(record.cluster.as_str()),
            "group" => record.group.as_deref(),
            "topic" => record.topic.as_deref(),
            label => record.labels.get(label).map(String::as_str),
        };
        self.matches.iter().all(|(name, wanted)| name == "cause" || value(name).unwrap_or_default() == wanted)
    }

    pub fn warnings(&self) -> impl Iterator<Item = String> {
        let unmatched = self.matches.iter().filter_map(|(name, value)| {
            let fault = match name.as_str() {
                "cause" if !causes().any(|known| known == value) => "is no cause; the manual lists them",
                _ if value.starts_with('^') || value.ends_with('$') || value.contains('*') => {
                    "looks like a pattern, but must be equal; let a rule give a label, and match that"
                }
                _ => return None,
            };
            Some(format!("notifier {} may never hear anything: its {name} {value:?} {fault}", self.name))
        });
        unmatched.chain(self.wrong_format())
    }

    /// For a URL that is plainly a vendor's, where that vendor would not show what is sent.
    fn wrong_format(&self) -> Option<String> {
        let url: Uri = self.url.reveal().parse().ok().filter(|_| self.template.is_none())?;
        let host = format!(".{}", url.host()?.to_lowercase());
        let is_at = |domains: &[&str]| domains.iter().any(|domain| host.ends_with(&format!(".{domain}")));
        let is_discord = is_at(&["discord.com", "discordapp.com"]);
        let (vendor, name, formats): (&str, &str, &[Format]) = match () {
            () if is_at(&["hooks.slack.com", "hooks.slack-gov.com"]) => {
                ("Slack", "slack", &[Format::Slack, Format::Json])
            }
            () if is_discord && url.path().ends_with("/slack") => ("Discord", "json", &[Format::Slack, Format::Json]),
            () if is_discord => ("Discord", "discord", &[Format::Discord]),
            () if is_at(&["logic.azure.com", "logic.azure.us", "api.powerplatform.com", "webhook.office.com"]) => {
                ("Teams", "teams", &[Format::Teams])
            }
            () if is_at(&["chat.googleapis.com"]) => ("Google Chat", "google_chat", &[Format::GoogleChat]),
            () if is_at(&["pagerduty.com"]) => ("PagerDuty", "pagerduty", &[Format::PagerDuty]),
            () => return None,
        };
        let warning =
            format!("notifier {} has a URL of {vendor}, which will not show its format; set format: {name}", self.name);
        (!formats.contains(&self.format)).then_some(warning)
    }
}

/// What each service allows one webhook. Ours is mostly sent to Slack.
fn usual_interval(format: Format) -> Duration {
    Duration::from_millis(match format {
        Format::PagerDuty => 500,
        Format::Discord => 2000,
        Format::Json | Format::Slack | Format::Teams | Format::GoogleChat => 1000,
    })
}

/// The key at fault, and what is wrong with it.
pub type Fault = (&'static str, String);

impl Entry {
    /// `labels` are the names that rules give.
    pub fn resolve(&self, earlier: &[Notifier], labels: &[&str]) -> Result<Notifier, Fault> {
        let url = first_secret([(&self.url, &self.url_file)].into_iter()).map_err(|cause| ("url_file", cause))?;
        let url: Secret = url.ok_or(("url", "a notifier needs url or url_file".into()))?.reveal().trim().into();
        let is_web = |uri: Uri| uri.host().is_some() && matches!(uri.scheme_str(), Some("http" | "https"));
        if !url.reveal().parse().is_ok_and(is_web) {
            return Err(("url", "it should look like https://HOST/PATH".into()));
        }
        if let Some(unknown) =
            self.matches.keys().find(|name| !labels.iter().chain(&MATCHED_FIELDS).any(|known| known == name))
        {
            return Err((
                "match",
                format!("no rule gives the label {unknown:?}; you can also match on {}", MATCHED_FIELDS.join(", ")),
            ));
        }
        let timeout = self.timeout.map_or(TIMEOUT, |timeout| timeout.0);
        if !(Duration::from_millis(100)..=Duration::from_secs(300)).contains(&timeout) {
            return Err(("timeout", "it must be between 100ms and 5m".into()));
        }
        let matches: BTreeMap<String, String> =
            self.matches.iter().map(|(name, value)| (name.clone(), value.0.clone())).collect();
        let target = self.url_file.as_ref().map_or(url.reveal().into(), |path| path.to_string_lossy());
        let identity = self.name.clone().unwrap_or_else(|| format!("{target}\n{}", serde_json::json!(matches)));
        let (name, key) = (self.name.clone().unwrap_or_else(|| (earlier.len() + 1).to_string()), short_hash(&identity));
        if earlier.iter().any(|other| other.name == name || other.key == key) {
            return Err((
                "name",
                "another notifier has the same name, or the same URL and match; give each its own name".into(),
            ));
        }
        let format = self.format.unwrap_or(Format::Json);
        let interval = self.interval.map_or(usual_interval(format), |interval| interval.0);
        if interval > Duration::from_secs(60) {
            return Err(("interval", "it must be 1m or less".into()));
        }
        let headers = self.headers()?;
        Ok(Notifier {
            name,
            key,
            url,
            matches,
            min_status: self.min_status.map_or(Status::Warn, |status| status.0),
            abandoned: Switch::or(self.abandoned, false),
            all_replicas: Switch::or(self.all_replicas, format == Format::PagerDuty && self.template_file.is_none()),
            timeout,
            interval,
            format,
            template: self.template(&headers).map_err(|cause| ("template_file", cause))?,
            routing_key: self.routing_key(format, &headers)?,
            headers,
        })
    }

    fn headers(&self) -> Result<HeaderMap, Fault> {
        let mut all = HeaderMap::new();
        if let Some(path) = &self.headers_file {
            read_secret(path)
                .and_then(|text| headers::add_lines(&mut all, &text))
                .map_err(|it| ("headers_file", it))?;
        }
        for (name, value) in &self.headers {
            headers::add(&mut all, name, value.0.reveal()).map_err(|cause| ("headers", cause))?;
        }
        Ok(all)
    }

    fn template(&self, headers: &HeaderMap) -> Result<Option<Arc<Template>>, String> {
        let Some(path) = &self.template_file else { return Ok(None) };
        let content_type = headers.get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok());
        let is_json = content_type.is_none_or(|text| text.to_lowercase().contains("json"));
        let template = Template::new(&read::text(checked_path(path)?)?, is_json)?;
        template.render(&template::sample())?;
        Ok(Some(Arc::new(template)))
    }

    fn routing_key(&self, format: Format, headers: &HeaderMap) -> Result<Option<Secret>, Fault> {
        let given = first_secret([(&self.routing_key, &self.routing_key_file)].into_iter());
        let given = given.map_err(|cause| ("routing_key_file", cause))?.map(|key| Secret::from(key.reveal().trim()));
        let in_header = || headers.get("x-routing-key")?.to_str().ok().map(Secret::from);
        match format {
            Format::PagerDuty if self.template_file.is_some() => Ok(given.or_else(in_header)),
            Format::PagerDuty => given.or_else(in_header).filter(|key| !key.reveal().is_empty()).map(Some).ok_or((
                "format",
                "pagerduty needs routing_key or routing_key_file, with the integration key of a service".into(),
            )),
            _ if given.is_some() => Err(("routing_key", "it needs format: pagerduty".into())),
            _ => Ok(None),
        }
    }
}
