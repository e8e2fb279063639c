//! Where and how to push, from our own settings and from the variables that OpenTelemetry specifies.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use hyper::{HeaderMap, Uri};
use percent_encoding::percent_decode_str;

use super::endpoint::{Endpoint, EndpointEntry};
use super::secrecy::{checked_path, read_secret};
use super::values::{OtlpNames, Secret};
use super::{headers, sections};

const PATH: &str = "/v1/metrics";
const GRPC_PORT: u16 = 4317;
const TIMES: std::ops::RangeInclusive<Duration> = Duration::from_millis(100)..=Duration::from_secs(24 * 3600);
/// They are in every request.
const MOST_RESOURCE_BYTES: usize = 16 << 10;

#[derive(Clone, Debug)]
pub struct Otlp {
    /// Only the scheme, the host and the port, which may be shown.
    pub endpoint: Endpoint,
    /// With the query.
    pub path: Secret,
    headers: HeaderMap,
    headers_file: Option<PathBuf>,
    pub gzip: bool,
    pub names: OtlpNames,
    pub resource: BTreeMap<String, String>,
    pub interval: Duration,
    pub request_timeout: Duration,
    pub push_timeout: Duration,
}

/// A setting, with the name under which it was given.
struct Given {
    name: String,
    value: String,
}

struct Environment<'a> {
    variable: &'a dyn Fn(&str) -> Option<String>,
    warnings: &'a mut Vec<String>,
}

impl Otlp {
    pub(super) fn resolve(
        given: &sections::Otlp,
        variable: &dyn Fn(&str) -> Option<String>,
        warnings: &mut Vec<String>,
    ) -> Result<Option<Self>, String> {
        let mut environment = Environment { variable, warnings };
        let own = given.endpoint.as_ref().map(|url| url.reveal().trim()).filter(|url| !url.is_empty());
        let own = own.map(|url| Given { name: "otlp.endpoint".into(), value: url.into() });
        let Some(url) = own.or_else(|| environment.endpoint()) else {
            if given.names.is_some() || given.interval.is_some() || given.headers_file.is_some() {
                environment.warnings.push("the otlp settings do nothing without --otlp.endpoint".into());
            }
            return Ok(None);
        };
        environment.check_protocol()?;
        let (endpoint, path) = environment.receiver(&url)?;
        let interval = environment.time(environment.get("OTEL_METRIC_EXPORT_INTERVAL"), 60_000);
        let interval = given.interval.map_or(interval, |interval| interval.0);
        if !TIMES.contains(&interval) {
            return Err("otlp.interval must be between 100ms and 24h".into());
        }
        let settings = Self {
            endpoint,
            path,
            headers: environment.headers()?,
            headers_file: given.headers_file.clone(),
            gzip: environment.gzip(),
            names: given.names.unwrap_or(OtlpNames::Lagscope),
            resource: environment.resource()?,
            interval,
            request_timeout: environment.time(environment.of_exporter("TIMEOUT"), 10_000),
            push_timeout: environment.time(environment.get("OTEL_METRIC_EXPORT_TIMEOUT"), 30_000),
        };
        settings.headers().map(|_| Some(settings))
    }

    /// Reads their file, so that a rotation takes effect.
    pub fn headers(&self) -> Result<HeaderMap, String> {
        let mut all = self.headers.clone();
        if let Some(path) = &self.headers_file {
            let added = checked_path(path).and_then(read_secret).and_then(|text| headers::add_lines(&mut all, &text));
            added.map_err(|cause| format!("otlp.headers-file: {cause}"))?;
        }
        Ok(all)
    }
}

impl Environment<'_> {
    fn get(&self, name: &str) -> Option<Given> {
        let value = (self.variable)(name)?.trim().to_owned();
        (!value.is_empty()).then(|| Given { name: name.into(), value })
    }

    /// The form for metrics wins.
    fn of_exporter(&self, name: &str) -> Option<Given> {
        self.get(&format!("OTEL_EXPORTER_OTLP_METRICS_{name}"))
            .or_else(|| self.get(&format!("OTEL_EXPORTER_OTLP_{name}")))
    }

    fn endpoint(&self) -> Option<Given> {
        let has_otlp = |list: Given| list.value.split(',').any(|it| it.trim().eq_ignore_ascii_case("otlp"));
        let is_disabled = self.get("OTEL_SDK_DISABLED").is_some_and(|it| it.value.eq_ignore_ascii_case("true"));
        self.of_exporter("ENDPOINT").filter(|_| !is_disabled && self.get("OTEL_METRICS_EXPORTER").is_none_or(has_otlp))
    }

    fn check_protocol(&mut self) -> Result<(), String> {
        let temporality = self.get("OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE");
        if let Some(Given { name, .. }) = temporality.filter(|it| !it.value.eq_ignore_ascii_case("cumulative")) {
            self.warnings.push(format!("{name} has no effect: counters are always cumulative"));
        }
        match self.of_exporter("PROTOCOL") {
            Some(Given { name, value }) if value.eq_ignore_ascii_case("grpc") => Err(no_grpc(&name)),
            Some(Given { name, value }) if !value.eq_ignore_ascii_case("http/protobuf") => {
                Err(format!("{name}: lagscope speaks only http/protobuf"))
            }
            _ => Ok(()),
        }
    }

    fn receiver(&mut self, Given { name, value }: &Given) -> Result<(Endpoint, Secret), String> {
        let wrong = || format!("{name}: the URL should look like http://HOST:4318 or https://HOST/PATH");
        let url: Uri = value.parse().map_err(|_| wrong())?;
        let is_http = url.scheme_str().is_some_and(|scheme| scheme.starts_with("http"));
        let names_grpc = url.scheme_str().is_some_and(|scheme| scheme.starts_with("grpc"));
        match url.port_u16() {
            port if names_grpc || !is_http && port == Some(GRPC_PORT) => return Err(no_grpc(name)),
            Some(GRPC_PORT) => self.warnings.push(no_grpc(&format!("{name} has port {GRPC_PORT}"))),
            _ => {}
        }
        let (scheme, authority) = url.scheme_str().zip(url.authority()).filter(|_| is_http).ok_or_else(wrong)?;
        let file = |name: &str| self.of_exporter(name).filter(|_| scheme == "https").map(|it| PathBuf::from(it.value));
        let entry = EndpointEntry {
            url: Some(format!("{scheme}://{authority}").as_str().into()),
            ca_file: file("CERTIFICATE"),
            cert_file: file("CLIENT_CERTIFICATE"),
            key_file: file("CLIENT_KEY"),
            ..EndpointEntry::default()
        };
        let (_, endpoint) = entry.resolve().map_err(|cause| format!("{name}: {}", Otlp::with_variables(&cause)))?;
        let base = url.path().trim_end_matches('/');
        let is_whole = name.contains("_METRICS_") || !name.starts_with("OTEL_") && base.ends_with(PATH);
        if !is_whole && base.ends_with(PATH) {
            self.warnings.push(format!("{name} ends in {PATH}, which is added once more; leave it out"));
        }
        let path = if is_whole { url.path().to_owned() } else { format!("{base}{PATH}") };
        let query = url.query().map(|query| format!("?{query}")).unwrap_or_default();
        Ok((endpoint, (path + &query).as_str().into()))
    }

    fn headers(&self) -> Result<HeaderMap, String> {
        let mut all = HeaderMap::new();
        if let Some(given) = self.of_exporter("HEADERS") {
            for (name, value) in pairs(&given)? {
                headers::add(&mut all, &name, &value).map_err(|cause| format!("{}: {cause}", given.name))?;
            }
        }
        Ok(all)
    }

    fn gzip(&mut self) -> bool {
        let Some(Given { name, value }) = self.of_exporter("COMPRESSION") else { return false };
        if !["gzip", "none"].contains(&&*value.to_lowercase()) {
            self.warnings.push(format!("{name} should be gzip or none; using none"));
        }
        value.eq_ignore_ascii_case("gzip")
    }

    fn resource(&mut self) -> Result<BTreeMap<String, String>, String> {
        let own = [("service.name", env!("CARGO_PKG_NAME")), ("service.version", env!("CARGO_PKG_VERSION"))];
        let mut resource: BTreeMap<String, String> = own.map(|(key, value)| (key.into(), value.into())).into();
        match self.get("OTEL_RESOURCE_ATTRIBUTES").as_ref().map(pairs).transpose() {
            Ok(given) => resource.extend(given.into_iter().flatten()),
            Err(cause) => self.warnings.push(format!("{cause}; none of it is used")),
        }
        resource.extend(self.get("OTEL_SERVICE_NAME").map(|name| ("service.name".into(), name.value)));
        if resource.iter().map(|(key, value)| key.len() + value.len()).sum::<usize>() > MOST_RESOURCE_BYTES {
            return Err(format!("OTEL_RESOURCE_ATTRIBUTES is over the limit of {} KiB", MOST_RESOURCE_BYTES >> 10));
        }
        Ok(resource)
    }

    /// The specification asks for a warning and the default, where a number cannot be used. To it, 0 is no limit.
    fn time(&mut self, given: Option<Given>, default_ms: u64) -> Duration {
        let default = Duration::from_millis(default_ms);
        let Some(Given { name, value }) = given else { return default };
        match value.parse().map(Duration::from_millis) {
            Ok(Duration::ZERO) if name.ends_with("TIMEOUT") => *TIMES.end(),
            Ok(time) if TIMES.contains(&time) => time,
            _ => {
                self.warnings.push(format!("{name} should be milliseconds, from 100 to a day's; using {default_ms}"));
                default
            }
        }
    }
}

impl Otlp {
    /// Puts the variables' names in place of the keys that other endpoints have.
    pub fn with_variables(message: &str) -> String {
        let names = [("ca_file", "CERTIFICATE"), ("cert_file", "CLIENT_CERTIFICATE"), ("key_file", "CLIENT_KEY")];
        names.iter().fold(message.into(), |text, (key, name)| text.replace(key, &format!("OTEL_EXPORTER_OTLP_{name}")))
    }
}

fn no_grpc(what: &str) -> String {
    format!(
        "{what}: lagscope does not speak gRPC. Give the receiver's HTTP port, usually http://HOST:4318, \
         and set OTEL_EXPORTER_OTLP_METRICS_PROTOCOL=http/protobuf"
    )
}

/// The message repeats nothing, since it may be a secret.
fn pairs(given: &Given) -> Result<Vec<(String, String)>, String> {
    let decoded = |text: &str| Some(percent_decode_str(text.trim()).decode_utf8().ok()?.into_owned());
    let pair = |item: &str| {
        let (key, value) = item.split_once('=')?;
        decoded(key).filter(|key| !key.is_empty()).zip(decoded(value))
    };
    let pairs: Option<Vec<_>> = given.value.split(',').filter(|item| !item.trim().is_empty()).map(pair).collect();
    pairs.ok_or_else(|| format!("{} should look like a=1,b=2, with special characters percent-encoded", given.name))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `X_` is short for `OTEL_EXPORTER_OTLP_`.
    fn resolve(flag: Option<&str>, variables: &str) -> (Result<Option<Otlp>, String>, String) {
        let variables = variables.replace("X_", "OTEL_EXPORTER_OTLP_");
        let all: BTreeMap<&str, &str> = variables.split(';').filter_map(|it| it.split_once('=')).collect();
        let given = sections::Otlp { endpoint: flag.map(Into::into), ..sections::Otlp::default() };
        let mut warnings = Vec::new();
        let outcome = Otlp::resolve(&given, &|name| all.get(name).map(|&it| it.into()), &mut warnings);
        (outcome, warnings.join("\n"))
    }

    #[test]
    fn the_url_follows_the_specification() {
        for (flag, variables, expected) in [
            (None, "", None),
            (Some(""), "X_ENDPOINT= ", None),
            (None, "X_ENDPOINT=http://a:1", Some("http://a:1/v1/metrics")),
            (None, "X_ENDPOINT=https://a/otlp/", Some("https://a/otlp/v1/metrics")),
            (None, "X_ENDPOINT=http://a;X_METRICS_ENDPOINT=http://b/in/?k=1", Some("http://b/in/?k=1")),
            (None, "X_METRICS_ENDPOINT=http://b", Some("http://b/")),
            (Some("http://u:p@c/"), "X_METRICS_ENDPOINT=http://b", Some("http://c/v1/metrics")),
            (Some("http://c/v1/metrics"), "OTEL_SDK_DISABLED=true", Some("http://c/v1/metrics")),
            (None, "X_ENDPOINT=http://a;OTEL_SDK_DISABLED=TRUE", None),
            (None, "X_ENDPOINT=http://a;OTEL_METRICS_EXPORTER=none", None),
            (None, "X_ENDPOINT=http://a;X_PROTOCOL=grpc;X_METRICS_PROTOCOL=http/protobuf", Some("http://a/v1/metrics")),
        ] {
            let url = resolve(flag, variables).0.unwrap().map(|it| it.endpoint.url + it.path.reveal());
            assert_eq!(url.as_deref(), expected, "{flag:?} {variables}");
        }
    }

    #[test]
    fn a_mistake_is_named_and_no_secret_is() {
        for (url, variables, expected) in [
            ("http://a", "X_PROTOCOL=gRPC", "OTEL_EXPORTER_OTLP_PROTOCOL: lagscope does not speak gRPC"),
            ("grpc://a", "", "does not speak gRPC"),
            ("a:4317", "", "does not speak gRPC"),
            ("http://a:4317", "", "has port 4317"),
            ("http://a", "X_PROTOCOL=http/json", "only http/protobuf"),
            ("a:4318", "", "should look like http://HOST:4318"),
            ("http://a", "X_HEADERS=Bearer hunter2", "should look like a=1,b=2"),
            ("http://a", "X_HEADERS=hunter2 x=1", "a header's name"),
            ("https://a", "X_CERTIFICATE=/hunter2", "OTEL_EXPORTER_OTLP_CERTIFICATE: cannot read"),
            ("http://a", "OTEL_METRIC_EXPORT_INTERVAL=15s", "should be milliseconds"),
            ("http://a", "X_COMPRESSION=zstd", "gzip or none"),
            ("http://a", "OTEL_RESOURCE_ATTRIBUTES=a", "none of it is used"),
        ] {
            let (outcome, warnings) = resolve(Some(url), variables);
            let message = outcome.err().unwrap_or(warnings);
            assert!(message.contains(expected) && !message.contains("hunter2"), "{url} {variables}: {message}");
        }
    }

    #[test]
    fn lists_are_trimmed_and_decoded() {
        let variables = "X_HEADERS=a=1;X_METRICS_HEADERS= Authorization = Basic%20eA== ,b=2,;OTEL_SERVICE_NAME=mine;\
                         OTEL_RESOURCE_ATTRIBUTES=service.name=theirs,zone=a%2Cb;X_TIMEOUT=2500";
        let settings = resolve(Some("http://a"), variables).0.unwrap().unwrap();
        let headers = settings.headers().unwrap();
        assert_eq!((headers.len(), headers["authorization"].to_str().unwrap()), (2, "Basic eA=="));
        assert_eq!([&settings.resource["service.name"], &settings.resource["zone"]], ["mine", "a,b"]);
        assert_eq!((settings.request_timeout.as_millis(), settings.interval.as_secs()), (2500, 60));
    }
}
