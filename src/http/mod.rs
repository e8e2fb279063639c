//! The HTTP server: listening, limits and shutdown.

mod api;
mod auth;
mod body;
mod burrow;
mod connection_limit;
mod incidents;
mod memory_limit;
mod pages;
mod probe;
mod query;
mod report_size;
mod routes;
mod scale;
mod shards;
mod tls;

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::select;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use hyper_util::server::graceful::{GracefulShutdown, Watcher};
use openssl::ssl::Ssl;
use socket2::{Domain, Socket, Type};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Handle;
use tokio::sync::{Notify, Semaphore};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_openssl::SslStream;

pub use self::auth::Auth;
use self::body::Body;
pub use self::burrow::Burrow;
use self::connection_limit::{ConnectionLimit, Permit};
pub use self::incidents::Incidents;
pub use self::memory_limit::MemoryLimit;
use self::memory_limit::Reader;
pub use self::probe::ProbeRoutes;
pub use self::routes::Routes;
pub use self::shards::Shards;
use crate::config::{Limits, ListenAddress};

const MAX_BUFFER_BYTES: usize = 64 * 1024;

/// Also gives the address that it got.
pub async fn listen(address: &ListenAddress) -> Result<(TcpListener, SocketAddr), String> {
    let cannot_listen = |error: io::Error| format!("cannot listen on {address}: {error}; change --web.listen-address");
    let listener = bind(address).await.map_err(cannot_listen)?;
    let address = listener.local_addr().map_err(cannot_listen)?;
    Ok((listener, address))
}

async fn bind(address: &ListenAddress) -> io::Result<TcpListener> {
    match &address.host {
        Some(host) => TcpListener::bind((host.as_str(), address.port)).await,
        None => match listen_on_both_stacks(address.port) {
            // The machine has no IPv6.
            Err(error) if error.kind() != io::ErrorKind::AddrInUse => {
                TcpListener::bind((Ipv4Addr::UNSPECIFIED, address.port)).await
            }
            outcome => outcome,
        },
    }
}

fn listen_on_both_stacks(port: u16) -> io::Result<TcpListener> {
    let socket = Socket::new(Domain::IPV6, Type::STREAM, None)?;
    socket.set_only_v6(false)?;
    socket.set_reuse_address(true)?;
    socket.set_nonblocking(true)?;
    socket.bind(&SocketAddr::from((Ipv6Addr::UNSPECIFIED, port)).into())?;
    socket.listen(1024)?;
    TcpListener::from_std(socket.into())
}

/// What a port serves.
pub trait Site: Send + Sync + 'static {
    /// Whether a machine waits for it with a short timeout. None of these takes long to make, or to make a piece of.
    fn is_urgent(&self, path: &str) -> bool;

    fn answer(&self, request: Request<Incoming>) -> impl Future<Output = Response<Body>> + Send;
}

pub struct Server<R> {
    pub routes: R,
    pub auth: Auth,
    pub limits: Limits,
    /// The longest that an answer takes to make.
    pub answer_time: Duration,
    /// The thread that makes the answers that are not urgent, and so one at a time.
    pub answering: Handle,
    pub memory: MemoryLimit,
}

/// Serves until `stop`, then lets the requests under way finish.
pub async fn serve(listener: TcpListener, server: Server<impl Site>, stop: impl Future<Output = ()>) {
    let server = Arc::new(server);
    let connections = GracefulShutdown::new();
    let mut connection_limit = ConnectionLimit::new(server.limits.connections, server.limits.client_timeout);
    // One more than the limit, for the newcomer that makes the stalest leave.
    let sockets = Arc::new(Semaphore::new(server.limits.connections.saturating_add(1).min(Semaphore::MAX_PERMITS)));
    let mut stop = pin!(select(Box::pin(stop), Box::pin(server.auth.follow_files())));
    let mut failing = false;
    loop {
        let (socket, stream) = tokio::select! {
            accepted = async { (Arc::clone(&sockets).acquire_owned().await, listener.accept().await) } => accepted,
            _ = &mut stop => break,
        };
        let (stream, address) = match stream {
            Ok(accepted) => accepted,
            Err(error) => {
                if !std::mem::replace(&mut failing, true) {
                    tracing::warn!("cannot accept connections: {error}");
                }
                sleep(Duration::from_millis(100)).await;
                continue;
            }
        };
        failing = false;
        tune(&stream);
        // On a socket for both stacks, an IPv4 address comes in IPv6's form.
        let address = SocketAddr::new(address.ip().to_canonical(), address.port());
        let reader = Arc::new(Reader { address, hang_up: Notify::new() });
        let (server, permit, watcher) = (Arc::clone(&server), connection_limit.take(), connections.watcher());
        tokio::spawn(async move {
            tokio::select! {
                () = permit.lost() => {}
                () = reader.hang_up.notified() => {}
                () = server.receive(stream, &permit, &reader, watcher) => {}
            }
            drop(socket);
        });
    }
    drop(listener);
    if timeout(server.answer_time, connections.shutdown()).await.is_err() {
        tracing::warn!("closing connections that did not finish in time");
    }
}

fn tune(stream: &TcpStream) {
    drop(stream.set_nodelay(true));
    // Linux would keep up to 4 MiB for each slow reader, and counts that in a container's memory.
    #[cfg(target_os = "linux")]
    drop(socket2::SockRef::from(stream).set_tcp_notsent_lowat(MAX_BUFFER_BYTES as u32));
}

impl<R: Site> Server<R> {
    async fn receive(self: &Arc<Self>, stream: TcpStream, permit: &Permit, reader: &Arc<Reader>, watcher: Watcher) {
        let Some(acceptor) = self.auth.auth_settings().acceptor.clone() else {
            return self.converse(stream, permit, reader, watcher).await;
        };
        let Ok(mut stream) = Ssl::new(acceptor.context()).and_then(|session| SslStream::new(session, stream)) else {
            return;
        };
        match Pin::new(&mut stream).accept().await {
            Ok(()) => self.converse(stream, permit, reader, watcher).await,
            Err(error) => tracing::debug!("a client's TLS handshake failed: {error}"),
        }
    }

    async fn converse(
        self: &Arc<Self>,
        stream: impl AsyncRead + AsyncWrite + Unpin + 'static,
        permit: &Permit,
        reader: &Arc<Reader>,
        watcher: Watcher,
    ) {
        let service = service_fn(|mut request: Request<Incoming>| async move {
            let auth_settings = self.auth.auth_settings();
            let mut response = match self.auth.refuse(&auth_settings, &request).await {
                Some(refusal) => {
                    burrow::log_turned_away(&request, &reader.address, refusal.status());
                    refusal
                }
                None => {
                    if auth_settings.has_users() {
                        request.extensions_mut().insert(burrow::LoggedIn);
                    }
                    permit.extend(self.answer_time);
                    self.answer(request, reader).await?
                }
            };
            permit.extend(Duration::ZERO);
            response.headers_mut().extend(auth_settings.headers().clone());
            Ok::<_, io::Error>(response)
        });
        let connection =
            http1::Builder::new().max_buf_size(MAX_BUFFER_BYTES).serve_connection(TokioIo::new(stream), service);
        drop(watcher.watch(connection).await);
    }

    async fn answer(
        self: &Arc<Self>,
        mut request: Request<Incoming>,
        reader: &Arc<Reader>,
    ) -> io::Result<Response<Body>> {
        request.extensions_mut().insert(reader.address);
        let is_urgent = self.routes.is_urgent(request.uri().path());
        let server = Arc::clone(self);
        let reader = Arc::clone(reader);
        let answer = async move { server.memory.admit(server.routes.answer(request).await, &reader) };
        if is_urgent {
            return Ok(answer.await);
        }
        // The set ends its task if the client hangs up.
        let mut task = JoinSet::new();
        task.spawn_on(answer, &self.answering);
        Ok(task.join_next().await.ok_or(io::ErrorKind::Interrupted)??)
    }
}
