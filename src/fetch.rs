//! Outgoing HTTP: to token issuers, to AWS, and to a running exporter.

use std::time::Duration;

use hyper::{Request, Response};
use ureq::tls::{RootCerts, TlsConfig, TlsProvider};

const MAX_BYTES: u64 = 64 << 20;

/// Trusts what the system trusts, and honours the usual proxy variables. Any status is an answer.
pub async fn send(request: Request<Vec<u8>>, timeout: Duration) -> Result<Response<Vec<u8>>, String> {
    let call = move || {
        let tls = TlsConfig::builder().provider(TlsProvider::NativeTls).root_certs(RootCerts::PlatformVerifier).build();
        let config = ureq::Agent::config_builder().tls_config(tls).http_status_as_error(false).max_redirects(0);
        let agent = config.timeout_global(Some(timeout)).build().new_agent();
        let (head, mut body) = agent.run(request)?.into_parts();
        Ok::<_, ureq::Error>(Response::from_parts(head, body.with_config().limit(MAX_BYTES).read_to_vec()?))
    };
    tokio::task::spawn_blocking(call).await.map_err(|error| error.to_string())?.map_err(|error| error.to_string())
}
