//! Opening a connection: the name, TCP, TLS and the login.

use std::io;
use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use openssl::error::ErrorStack;
use openssl::ssl::{SslConnector, SslMethod, SslVerifyMode};
use openssl::x509::X509VerifyResult;
use openssl::x509::store::X509StoreBuilder;
use tokio::net::{TcpStream, lookup_host};
use tokio::sync::OnceCell;
use tokio::task::spawn_blocking;
use tokio::time::timeout;
use tokio_openssl::SslStream;

use super::connection::{Connection, Stream, broken, refused};
use super::{login, replies, requests};
use crate::config::{Sasl, Tls};
use crate::kafka::credentials::Access;
use crate::kafka::wire::Reader;
use crate::kafka::{RequestObserver, Result};
use crate::model::Broker;

/// How long an address is tried alone, as RFC 8305 suggests.
const HEAD_START: Duration = Duration::from_millis(250);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    Name,
    Connection,
    Tls,
    Versions,
    Login,
    Request,
}

pub struct Dialer {
    pub access: Arc<Access>,
    pub(super) observer: RequestObserver,
    /// Made once, since it reads all of the system's certificates.
    connector: OnceCell<SslConnector>,
}

impl Dialer {
    pub fn new(access: &Arc<Access>, observer: RequestObserver) -> Self {
        Self { access: Arc::clone(access), observer, connector: OnceCell::new() }
    }

    /// Connects, asks for the brokers and hangs up. It stops short of what only librdkafka can do, and then gives none.
    pub async fn try_out(&self, address: &str, begins: &(dyn Fn(Step) + Sync)) -> Result<Vec<Broker>> {
        if self.access.settings.need_of_librdkafka().is_some() {
            return connect(address, begins).await.map(|_| Vec::new());
        }
        let mut connection = self.dial(address, begins).await?;
        begins(Step::Request);
        let decode = |reader: &mut Reader<'_>, version| replies::brokers(reader, version).map(Ok);
        connection.ask(&requests::METADATA, |version| requests::metadata(Some(&[]), version), decode).await
    }

    /// `None` if it cannot be told.
    pub async fn may_describe_cluster(&self, address: &str) -> Option<bool> {
        if self.access.settings.need_of_librdkafka().is_some() {
            return None;
        }
        let decode = |reader: &mut Reader<'_>, version| replies::may_describe_cluster(reader, version).map(Ok);
        self.dial(address, &|_| ())
            .await
            .ok()?
            .ask(&requests::CLUSTER_RIGHTS, requests::cluster_rights, decode)
            .await
            .ok()
    }

    pub(super) async fn dial(&self, address: &str, begins: &(dyn Fn(Step) + Sync)) -> Result<Connection> {
        let (tcp, settings) = (connect(address, begins).await?, &self.access.settings);
        let stream: Box<dyn Stream> = match &settings.login.tls {
            Some(tls) => {
                begins(Step::Tls);
                Box::new(self.secure(tcp, address, tls).await?)
            }
            None => Box::new(tcp),
        };
        begins(Step::Versions);
        let mut connection = Connection::greet(stream, settings.client_id().into(), Arc::clone(&self.observer)).await?;
        if let Some(sasl) = &settings.login.sasl {
            begins(Step::Login);
            login::choose(&mut connection, sasl.mechanism()).await?;
            if let Sasl::Password { mechanism, username, password } = sasl {
                login::with_password(&mut connection, mechanism, username, password.reveal()).await?;
            } else if let Sasl::Kerberos(kerberos) = sasl {
                login::with_ticket(&mut connection, &kerberos.service_name, host_of(address)).await?;
            } else if let Some(tokens) = &self.access.tokens {
                login::with_token(&mut connection, tokens).await?;
            }
        }
        Ok(connection)
    }

    async fn secure(&self, tcp: TcpStream, address: &str, tls: &Tls) -> Result<SslStream<TcpStream>> {
        let (access, owned) = (Arc::clone(&self.access), tls.clone());
        let make = async || spawn_blocking(move || connector(&access, &owned)).await.map_err(refused)?.map_err(refused);
        let connector = self.connector.get_or_try_init(make).await?;
        let session = connector.configure().map_err(refused)?.verify_hostname(tls.checks_names());
        let session = session.into_ssl(tls.server_name.as_deref().unwrap_or(host_of(address))).map_err(refused)?;
        let mut stream = SslStream::new(session, tcp).map_err(refused)?;
        match (Pin::new(&mut stream).connect().await, stream.ssl().verify_result()) {
            (Ok(()), _) => Ok(stream),
            (Err(_), verdict) if verdict != X509VerifyResult::OK && !tls.skip_verify => {
                Err(refused(format!("certificate verify failed: {verdict}")))
            }
            (Err(error), _) => {
                Err(refused(format!("the TLS handshake failed, and perhaps the port has no TLS: {error}")))
            }
        }
    }
}

fn host_of(address: &str) -> &str {
    address.rsplit_once(':').map_or(address, |(host, _)| host).trim_matches(['[', ']'])
}

async fn connect(address: &str, begins: &(dyn Fn(Step) + Sync)) -> Result<TcpStream> {
    begins(Step::Name);
    let addresses: Vec<SocketAddr> = lookup_host(address).await.map_err(broken)?.collect();
    begins(Step::Connection);
    let tcp = first_to_connect(&addresses, TcpStream::connect).await.map_err(broken)?;
    tcp.set_nodelay(true).map_err(broken)?;
    // Probes keep firewalls from dropping an idle connection unannounced.
    let keepalive = socket2::TcpKeepalive::new().with_time(Duration::from_secs(60));
    socket2::SockRef::from(&tcp).set_tcp_keepalive(&keepalive).map_err(broken)?;
    Ok(tcp)
}

/// Tries the next address as well whenever one fails or keeps silent, since some drop packets without a word.
async fn first_to_connect<T, F: Future<Output = io::Result<T>>>(
    addresses: &[SocketAddr],
    connect: impl Fn(SocketAddr) -> F,
) -> io::Result<T> {
    let (mut untried, mut attempts) = (addresses.iter().copied(), FuturesUnordered::new());
    let mut failure = io::Error::new(io::ErrorKind::NotFound, "the name has no address");
    loop {
        attempts.extend(untried.next().map(&connect));
        match timeout(HEAD_START, attempts.next()).await {
            Ok(Some(Ok(connected))) => return Ok(connected),
            Ok(Some(Err(error))) => failure = error,
            Ok(None) => return Err(failure),
            Err(_) => {}
        }
    }
}

fn connector(access: &Access, tls: &Tls) -> std::result::Result<SslConnector, ErrorStack> {
    let mut builder = SslConnector::builder(SslMethod::tls_client())?;
    if let Some(trusted) = &access.trusted {
        let mut store = X509StoreBuilder::new()?;
        trusted.iter().try_for_each(|certificate| store.add_cert(certificate.clone()))?;
        // Java trusts whatever is in the store, root or not.
        store.set_flags(openssl::x509::verify::X509VerifyFlags::PARTIAL_CHAIN)?;
        builder.set_cert_store(store.build());
    }
    if let Some(identity) = &access.identity {
        identity.present_in(&mut builder)?;
    }
    if tls.skip_verify {
        builder.set_verify(SslVerifyMode::NONE);
    }
    Ok(builder.build())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn an_address_that_drops_packets_hides_no_other() {
        let [silent, refusing, good] = [1, 2, 3].map(|port| SocketAddr::from(([127, 0, 0, 1], port)));
        let connect = async |address: SocketAddr| match address.port() {
            1 => std::future::pending().await,
            2 => Err(io::ErrorKind::ConnectionRefused.into()),
            port => Ok(port),
        };
        let began = tokio::time::Instant::now();
        assert_eq!(first_to_connect(&[silent, refusing, silent, good], connect).await.unwrap(), 3);
        assert_eq!(began.elapsed(), 2 * HEAD_START);
        assert_eq!(first_to_connect(&[refusing], connect).await.unwrap_err().kind(), io::ErrorKind::ConnectionRefused);
    }
}
