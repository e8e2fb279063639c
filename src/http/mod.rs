//! The HTTP server: listening, limits and shutdown.

mod api;
mod auth;
mod body;
mod burrow;
mod connection_limit;
mod incidents;
mod pages;
mod query;
mod routes;
mod scale;
mod tls;

use std::convert::Infallible;
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::select;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use hyper_util::server::graceful::{GracefulShutdown, Watcher};
use openssl::ssl::Ssl;
use socket2::{Domain, Socket, Type};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};
use tokio_openssl::SslStream;

pub use self::auth::Auth;
pub use self::burrow::Burrow;
use self::connection_limit::{ConnectionLimit, Permit};
pub use self::routes::Routes;
use crate::config::{Limits, ListenAddress};

const MAX_BUFFER_BYTES: usize = 64 * 1024;

pub async fn listen(address: &ListenAddress) -> io::Result<TcpListener> {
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

pub struct Server {
    pub routes: Routes,
    pub auth: Auth,
    pub limits: Limits,
    /// The longest that an answer takes to make.
    pub answer_time: Duration,
}

/// Serves until `stop`, then lets the requests under way finish.
pub async fn serve(listener: TcpListener, server: Server, stop: impl Future<Output = ()>) {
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
        let stream = match stream {
            Ok((stream, _)) => stream,
            Err(error) => {
                if !std::mem::replace(&mut failing, true) {
                    tracing::warn!("cannot accept connections: {error}");
                }
                sleep(Duration::from_millis(100)).await;
                continue;
            }
        };
        failing = false;
        drop(stream.set_nodelay(true));
        let (server, permit, watcher) = (Arc::clone(&server), connection_limit.take(), connections.watcher());
        tokio::spawn(async move {
            tokio::select! {
                () = permit.lost() => {}
                () = server.receive(stream, &permit, watcher) => {}
            }
            drop(socket);
        });
    }
    drop(listener);
    if timeout(server.answer_time, connections.shutdown()).await.is_err() {
        tracing::warn!("closing connections that did not finish in time");
    }
}

impl Server {
    async fn receive(&self, stream: TcpStream, permit: &Permit, watcher: Watcher) {
        let Some(acceptor) = self.auth.auth_settings().acceptor.clone() else {
            return self.converse(stream, permit, watcher).await;
        };
        let Ok(mut stream) = Ssl::new(acceptor.context()).and_then(|session| SslStream::new(session, stream)) else {
            return;
        };
        match Pin::new(&mut stream).accept().await {
            Ok(()) => self.converse(stream, permit, watcher).await,
            Err(error) => tracing::debug!("a client's TLS handshake failed: {error}"),
        }
    }

    async fn converse(&self, stream: impl AsyncRead + AsyncWrite + Unpin + 'static, permit: &Permit, watcher: Watcher) {
        let service = service_fn(|request: hyper::Request<hyper::body::Incoming>| async move {
            let auth_settings = self.auth.auth_settings();
            let mut response = match self.auth.refuse(&auth_settings, request.headers()).await {
                Some(refusal) => refusal,
                None => {
                    permit.extend(self.answer_time);
                    self.routes.answer(request).await
                }
            };
            permit.extend(Duration::ZERO);
            response.headers_mut().extend(auth_settings.headers().clone());
            Ok::<_, Infallible>(response)
        });
        let connection =
            http1::Builder::new().max_buf_size(MAX_BUFFER_BYTES).serve_connection(TokioIo::new(stream), service);
        drop(watcher.watch(connection).await);
    }
}
