//! Puts the exporter together, runs it, and shuts it down.

use std::io;
use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{OptionFuture, join_all, join3};
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::time::timeout;

use crate::collect::Clusters;
use crate::config::{Otlp, Settings};
use crate::export::metrics::Selection;
use crate::notify::Outbox;
use crate::otlp::Pusher;
use crate::peers::Peers;
use crate::plumbing::{open_files, signals};
use crate::recorder::Services;
use crate::reload::{Load, Reloader};
use crate::state::Store;
use crate::{http, logging, mysql};

/// For the last checkpoint and the rows that wait for MySQL. Kubernetes gives a pod 30 s to stop.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(10);

/// For moving the database's log into its file.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(5);

/// Heavy work gets a thread of its own, so that health checks never wait for it. It also saves memory: the allocator
/// keeps a pool for each thread, and each would grow to hold a whole collection, or the largest answer.
fn runtime_of_one_thread() -> Result<Runtime, String> {
    Builder::new_current_thread().enable_all().build().map_err(cannot_start)
}

fn cannot_start(error: io::Error) -> String {
    format!("cannot start: {error}")
}

fn start_thread(name: &str) -> Result<Handle, String> {
    let runtime = runtime_of_one_thread()?;
    let handle = runtime.handle().clone();
    let work = move || runtime.block_on(std::future::pending::<()>());
    std::thread::Builder::new().name(name.into()).spawn(work).map_err(cannot_start)?;
    Ok(handle)
}

/// It serves on the `workers`, and collects on this thread, whose pool has memory left from reading the flags.
pub fn run(
    workers: &Runtime,
    settings: Settings,
    otlp: Option<Otlp>,
    load: Load,
    log_level: logging::LevelControl,
) -> Result<(), String> {
    // Never dropped: closing librdkafka would wait for a frozen broker.
    let collecting = ManuallyDrop::new(runtime_of_one_thread()?);
    let serving = workers.spawn(serve(settings, otlp, load, log_level, collecting.handle().clone()));
    collecting.block_on(serving).map_err(|error| format!("stopped by a fault in lagscope: {error}"))?
}

async fn serve(
    settings: Settings,
    otlp: Option<Otlp>,
    load: Load,
    log_level: logging::LevelControl,
    collecting: Handle,
) -> Result<(), String> {
    let Settings { mut limits, timing, reload_by_request, .. } = settings;
    limits.connections = open_files::connections_allowed(limits.connections);
    let peers = settings.peers.clone().map(|addresses| Peers::new(settings.shard, addresses));
    let shards = http::Shards::new(settings.shard, peers.clone(), timing.timeout);
    let auth = http::Auth::new(settings.web_access.clone(), peers.clone())?;
    let (stop, mut hangups) = (signals::stop()?, signals::hangups()?);
    let (listener, address) = http::listen(&settings.listen_address).await?;
    let scheme = auth.scheme();

    let store = Store::open(settings.state.clone()).await?;
    let external_url = settings.external_url(scheme, address.port()).into();
    let services = Services { outbox: Arc::new(Outbox::new(store.clone())?), store: store.clone(), external_url };
    let clusters = Clusters::default();
    let mysql = settings.mysql.clone();
    let families = Arc::new(Selection::new(settings.metrics.clone()));
    let (telemetry_path, burrow) =
        (settings.telemetry_path.clone(), http::Burrow::new(settings.burrow.clone(), address, timing, log_level));
    let reloader = Arc::new(Reloader::start(settings, load, clusters.clone(), services, peers, collecting).await?);
    let mysql = mysql.map(|settings| mysql::Writer::start(settings, clusters.clone())).transpose()?;
    let instance = format!("{}:{}", gethostname::gethostname().to_string_lossy(), address.port());
    let pusher = otlp.map(|it| Pusher::start(it, instance, Arc::clone(&families), clusters.clone())).transpose()?;
    let [at_start, on_change, on_hangup] = [(); 3].map(|()| Arc::clone(&reloader));
    let reloads = [
        tokio::spawn(async move { at_start.close_unwatched_incidents().await }),
        tokio::spawn(async move { on_change.follow_file().await }),
        tokio::spawn(async move {
            while hangups.recv().await.is_some() {
                drop(on_hangup.reload().await);
            }
        }),
    ];

    let readers = tokio::sync::Semaphore::new(limits.requests).into();
    let reloader = reload_by_request.then_some(reloader);
    let incidents = http::Incidents::new(store.clone());
    let answering = start_thread("answering")?;
    let routes = http::Routes {
        clusters: clusters.clone(),
        incidents,
        reloader,
        telemetry_path,
        families,
        burrow,
        shards,
        readers,
    };
    tracing::info!(version = env!("CARGO_PKG_VERSION"), "serving {scheme}://{address}{}", routes.telemetry_path);
    http::serve(
        listener,
        http::Server {
            routes,
            auth,
            limits,
            answer_time: timing.timeout,
            answering,
            memory: http::MemoryLimit::default(),
        },
        stop,
    )
    .await;

    reloads.iter().for_each(|task| task.abort());
    let checkpoints = timeout(SHUTDOWN_TIMEOUT, join_all(clusters.get().iter().map(|cluster| cluster.stop(false))));
    let saving = async { (checkpoints.await, timeout(CLOSE_TIMEOUT, store.close()).await) };
    let last_rows = OptionFuture::from(mysql.map(|mysql| mysql.finish(SHUTDOWN_TIMEOUT)));
    let last_push = OptionFuture::from(pusher.map(Pusher::finish));
    if !matches!(join3(saving, last_rows, last_push).await.0, (Ok(_), Ok(()))) {
        tracing::warn!("stopping before the state is saved: its disk does not answer");
    }
    Ok(())
}
