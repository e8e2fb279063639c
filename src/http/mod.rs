//! The HTTP server: listening, limits and shutdown.

mod body;
mod burrow;
mod routes;

use std::convert::Infallible;
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use socket2::{Domain, Socket, Type};
use tokio::net::TcpListener;
use tokio::time::{sleep, timeout};

pub use self::burrow::Burrow;
pub use self::routes::Routes;
use crate::config::ListenAddress;

/// For a request's head, and so also for an idle connection. It is longer than the usual scrape intervals.
const HEAD_TIMEOUT: Duration = Duration::from_secs(90);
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

/// Serves until `stop`, then gives the requests under way `grace` to finish.
pub async fn serve(listener: TcpListener, routes: Routes, stop: impl Future<Output = ()>, grace: Duration) {
    let routes = Arc::new(routes);
    let connections = GracefulShutdown::new();
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(HEAD_TIMEOUT).max_buf_size(MAX_BUFFER_BYTES);
    let mut stop = pin!(stop);
    let mut failing = false;
    loop {
        let stream = tokio::select! {
            accepted = listener.accept() => accepted,
            () = &mut stop => break,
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
        let routes = Arc::clone(&routes);
        let service = service_fn(move |request| {
            let routes = Arc::clone(&routes);
            async move { Ok::<_, Infallible>(routes.answer(request).await) }
        });
        tokio::spawn(connections.watch(builder.serve_connection(TokioIo::new(stream), service)));
    }
    drop(listener);
    if timeout(grace, connections.shutdown()).await.is_err() {
        tracing::warn!("closing connections that did not finish in time");
    }
}
