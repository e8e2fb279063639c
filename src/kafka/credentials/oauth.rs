//! OAuth's client credentials grant (RFC 6749, section 4.4).

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use hyper::{Request, Response, StatusCode, header};
use serde_json::Value;

use super::Token;
use crate::config::Secret;
use crate::fetch;

const TIMEOUT: Duration = Duration::from_secs(5);

/// Assumed if the issuer does not say, and the most that is believed.
const SHORT_LIFETIME: u64 = 60;
const LONGEST_LIFETIME: u64 = 86_400;

pub async fn client_credentials(
    url: &Secret,
    id: &str,
    secret: &Secret,
    scopes: Option<&str>,
) -> Result<Token, String> {
    let grant = [("grant_type", "client_credentials")].into_iter().chain(scopes.map(|scopes| ("scope", scopes)));
    let basic = format!("Basic {}", BASE64_STANDARD.encode(format!("{id}:{}", secret.reveal())));
    let mut response = post(url, Some(basic), grant.clone().collect()).await?;
    // Some issuers take the client only in the form, or only escaped. kafka_exporter tries both ways too.
    if matches!(response.status(), StatusCode::BAD_REQUEST | StatusCode::UNAUTHORIZED) {
        let client = [("client_id", id), ("client_secret", secret.reveal())];
        response = post(url, None, grant.chain(client).collect()).await?;
    }
    read(&response)
}

async fn post(url: &Secret, basic: Option<String>, form: Vec<(&str, &str)>) -> Result<Response<Vec<u8>>, String> {
    let body = form_urlencoded::Serializer::new(String::new()).extend_pairs(form).finish();
    let request = Request::post(url.reveal())
        .header(header::ACCEPT, "application/json")
        .header(header::CONTENT_TYPE, "application/x-www-form-urlencoded");
    let request = basic.into_iter().fold(request, |request, basic| request.header(header::AUTHORIZATION, basic));
    let request = request.body(body.into_bytes()).map_err(|error| format!("cannot ask the token issuer: {error}"))?;
    fetch::send(request, TIMEOUT).await.map_err(|cause| format!("cannot reach the token issuer: {cause}"))
}

/// Of a refusal only the standard code is repeated, since its free text may quote the request.
fn read(response: &Response<Vec<u8>>) -> Result<Token, String> {
    let answer: Value = serde_json::from_slice(response.body()).unwrap_or_default();
    if !response.status().is_success() {
        let known = [
            "invalid_request",
            "invalid_client",
            "invalid_grant",
            "unauthorized_client",
            "unsupported_grant_type",
            "invalid_scope",
        ];
        let code = known.into_iter().find(|&code| answer["error"] == code).map(|code| format!(" ({code})"));
        return Err(format!(
            "the token issuer answered {}{}; check its URL, the client id and secret, and the scopes",
            response.status(),
            code.unwrap_or_default()
        ));
    }
    let token = answer["access_token"]
        .as_str()
        .filter(|token| !token.is_empty() && token.chars().all(|c| c.is_ascii_graphic()));
    let seconds = answer["expires_in"].as_u64().or_else(|| answer["expires_in"].as_str()?.parse().ok());
    let lifetime = Duration::from_secs(seconds.unwrap_or(SHORT_LIFETIME).clamp(1, LONGEST_LIFETIME));
    Ok(Token::lasting(token.ok_or("the token issuer's answer has no access_token")?, lifetime))
}
