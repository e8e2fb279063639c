//! Outgoing HTTP: to token issuers, to AWS, to sources, to webhooks and to a running exporter.

use std::io::{BufRead, BufReader, Read};
use std::net::IpAddr;
use std::time::{Duration, SystemTime};

use base64::prelude::{BASE64_STANDARD, Engine};
use hyper::header::{AUTHORIZATION, HeaderMap, HeaderValue, RETRY_AFTER};
use hyper::{Request, Response, Uri};
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use percent_encoding::percent_decode_str;
use ureq::tls::{RootCerts, TlsConfig, TlsProvider};
use ureq::{Agent, Body, Proxy, ProxyProtocol};

/// A receiver cannot put us off for longer.
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(3600);
const MAX_BYTES: u64 = 64 << 20;
const REASON_BYTES: u64 = 2000;
const REASON_TIMEOUT: Duration = Duration::from_millis(500);

/// Trusts what the system trusts, and honours the usual proxy variables. Any status is an answer.
pub async fn send(request: Request<Vec<u8>>, timeout: Duration) -> Result<Response<Vec<u8>>, String> {
    send_trusting(RootCerts::PlatformVerifier, request, timeout).await
}

pub async fn send_trusting(
    roots: RootCerts,
    request: Request<Vec<u8>>,
    timeout: Duration,
) -> Result<Response<Vec<u8>>, String> {
    let read = |response: Response<Body>| {
        let (head, mut body) = response.into_parts();
        Ok(Response::from_parts(head, body.with_config().limit(MAX_BYTES).read_to_vec()?))
    };
    exchange(roots, request, Timeouts { whole: timeout, body: None }, read).await
}

/// For a caller to whom the status is the answer. The body is only the first line of a refusal, as far as it came at once.
pub async fn send_for_status(request: Request<Vec<u8>>, timeout: Duration) -> Result<Response<String>, String> {
    let read = |response: Response<Body>| {
        let (head, body) = response.into_parts();
        let mut start = Vec::new();
        if !head.status.is_success() {
            drop(BufReader::new(body.into_reader().take(REASON_BYTES)).read_until(b'\n', &mut start));
        }
        Ok(Response::from_parts(head, String::from_utf8_lossy(&start).into_owned()))
    };
    exchange(RootCerts::PlatformVerifier, request, Timeouts { whole: timeout, body: Some(REASON_TIMEOUT) }, read).await
}

struct Timeouts {
    whole: Duration,
    body: Option<Duration>,
}

async fn exchange<T: Send + 'static>(
    roots: RootCerts,
    mut request: Request<Vec<u8>>,
    timeouts: Timeouts,
    read: fn(Response<Body>) -> Result<T, ureq::Error>,
) -> Result<T, String> {
    if let Some(login) = login_in(request.uri()) {
        request.headers_mut().entry(AUTHORIZATION).or_insert(login);
    }
    let call = move || {
        let tls = TlsConfig::builder().provider(TlsProvider::NativeTls).root_certs(roots).build();
        let agent = agent_for(request.uri(), tls)?;
        let request = agent.configure_request(request).timeout_global(Some(timeouts.whole));
        read(agent.run(request.timeout_recv_body(timeouts.body).build())?)
    };
    tokio::task::spawn_blocking(call).await.map_err(|error| error.to_string())?.map_err(|error| error.to_string())
}

/// For a caller that may block, and that asks one server often.
pub fn agent(url: &str, tls: TlsConfig) -> Result<Agent, String> {
    agent_for(&url.parse().or(Err("the URL cannot be understood"))?, tls).map_err(|error| error.to_string())
}

fn agent_for(url: &Uri, tls: TlsConfig) -> Result<Agent, ureq::Error> {
    let config = Agent::config_builder().tls_config(tls).http_status_as_error(false).max_redirects(0);
    // ureq's own choice would use HTTPS_PROXY for plain HTTP too, and knows no ranges in NO_PROXY.
    Ok(config.proxy(proxy_for(url, &Matcher::from_env()).map(|it| proxy(&it)).transpose()?).build().new_agent())
}

/// ureq would send it without decoding it, and a URL can hold a `/` or a `#` in a password only as `%2F` or `%23`.
fn login_in(url: &Uri) -> Option<HeaderValue> {
    let (login, _) = url.authority()?.as_str().rsplit_once('@')?;
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    let decoded: Vec<u8> = percent_decode_str(&format!("{user}:{password}")).collect();
    let mut value = HeaderValue::try_from(format!("Basic {}", BASE64_STANDARD.encode(decoded))).ok()?;
    value.set_sensitive(true);
    Some(value)
}

/// A proxy cannot reach this machine, nor the addresses at which clouds give it credentials.
fn proxy_for(url: &Uri, variables: &Matcher) -> Option<Intercept> {
    let host = url.host()?.trim_matches(['[', ']']);
    let is_local = match host.parse() {
        Ok(IpAddr::V4(address)) => address.is_loopback() || address.is_link_local(),
        Ok(IpAddr::V6(address)) => address.is_loopback() || address.segments()[..2] == [0xfd00, 0xec2],
        Err(_) => host.eq_ignore_ascii_case("localhost"),
    };
    variables.intercept(url).filter(|_| !is_local)
}

fn proxy(intercept: &Intercept) -> Result<Proxy, ureq::Error> {
    let url = intercept.uri();
    let mut proxy = Proxy::builder(ProxyProtocol::try_from(url.scheme_str().unwrap_or("http"))?);
    proxy = proxy.host(url.host().unwrap_or_default());
    if let Some(port) = url.port_u16() {
        proxy = proxy.port(port);
    }
    let login =
        intercept.basic_auth().and_then(|it| BASE64_STANDARD.decode(it.as_bytes().strip_prefix(b"Basic ")?).ok());
    let login = String::from_utf8_lossy(&login.unwrap_or_default()).into_owned();
    // The login of a SOCKS proxy is the raw one.
    if let Some((user, password)) = intercept.raw_auth().or(login.split_once(':')) {
        proxy = proxy.username(user).password(password);
    }
    proxy.build()
}

/// Seconds, or a date.
pub fn retry_after(headers: &HeaderMap, now: SystemTime) -> Option<Duration> {
    let text = headers.get(RETRY_AFTER)?.to_str().ok()?.trim();
    let seconds = text.parse::<f64>().ok().map(|seconds| seconds.min(LONGEST_RETRY_AFTER.as_secs_f64()));
    let date = || httpdate::parse_http_date(text).ok()?.duration_since(now).ok();
    seconds.and_then(|it| Duration::try_from_secs_f64(it).ok()).or_else(date).map(|it| it.min(LONGEST_RETRY_AFTER))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_is_seconds_or_a_date_and_has_a_limit() {
        let now = httpdate::parse_http_date("Sat, 31 Jan 2026 08:00:00 GMT").unwrap();
        for (text, expected) in [
            ("30", Some(30_000)),
            ("1.5", Some(1500)),
            ("Sat, 31 Jan 2026 08:02:00 GMT", Some(120_000)),
            ("Sat, 31 Jan 2026 07:00:00 GMT", None),
            ("1e99", Some(3_600_000)),
            ("-1", None),
            ("soon", None),
        ] {
            let headers = HeaderMap::from_iter([(RETRY_AFTER, HeaderValue::from_static(text))]);
            assert_eq!(retry_after(&headers, now), expected.map(Duration::from_millis), "{text}");
        }
    }

    #[test]
    fn a_login_in_a_url_is_percent_decoded() {
        for (url, expected) in [
            ("http://user:plain@host/", Some("user:plain")),
            ("http://me%40corp:a%2Fb%23c%25@host/", Some("me@corp:a/b#c%")),
            ("http://user:a:b@c@host/", Some("user:a:b@c")),
            ("http://token@host/", Some("token:")),
            ("http://host/a@b", None),
        ] {
            let expected = expected.map(|login| format!("Basic {}", BASE64_STANDARD.encode(login)).parse().unwrap());
            assert_eq!(login_in(&url.parse().unwrap()), expected, "{url}");
        }
    }

    #[test]
    fn a_proxy_is_used_only_for_its_scheme_and_never_for_local_addresses() {
        let for_https = Matcher::builder().https("http://u:p@proxy.test:3128").no(".corp.test,10.0.0.0/8").build();
        let for_all = Matcher::builder().all("http://proxy.test:3128").build();
        for (variables, url, is_proxied) in [
            (&for_https, "https://issuer.test/", true),
            (&for_https, "http://issuer.test/", false),
            (&for_https, "https://sso.eu.corp.test/", false),
            (&for_https, "https://10.1.2.3/", false),
            (&for_all, "http://issuer.test/", true),
            (&for_all, "http://LocalHost:9308/", false),
            (&for_all, "http://[::1]:9308/", false),
            (&for_all, "http://169.254.0.1/", false),
        ] {
            assert_eq!(proxy_for(&url.parse().unwrap(), variables).is_some(), is_proxied, "{url}");
        }
        let chosen = proxy(&proxy_for(&"https://issuer.test/".parse().unwrap(), &for_https).unwrap()).unwrap();
        assert_eq!((chosen.host(), chosen.port(), chosen.password()), ("proxy.test", 3128, Some("p")));
    }
}
