//! lagscope: a Prometheus exporter for Kafka consumer lag. `docs/architecture.md` is the map.

mod assess;
mod collect;
mod config;
mod export;
mod http;
mod kafka;
mod logging;
mod model;

use std::io::{self, Write};
use std::process::ExitCode;

use tokio::signal::unix::{SignalKind, signal};

use crate::collect::Cluster;
use crate::config::Settings;
use crate::kafka::librdkafka;

fn main() -> ExitCode {
    let outcome = match Settings::load(std::env::args_os().skip(1)) {
        Ok(settings) => run(settings),
        Err(config::Error::Invalid(message)) => Err(message),
        Err(config::Error::Usage(usage)) => {
            drop(usage.print());
            return ExitCode::from(u8::from(usage.use_stderr()));
        }
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(message) => {
            drop(writeln!(io::stderr(), "error: {message}"));
            ExitCode::FAILURE
        }
    }
}

fn run(settings: Settings) -> Result<(), String> {
    librdkafka::prepare_process(settings.kerberos_config());
    let log_level = logging::start(&settings.log);
    for warning in &settings.warnings {
        tracing::warn!("{warning}");
    }
    if settings.check_only {
        return check(&settings);
    }
    // The work is light, and on a large node a thread per core would cost more memory than it does.
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build();
    let runtime = runtime.map_err(|error| format!("cannot start: {error}"))?;
    let outcome = runtime.block_on(export(settings, log_level));
    // A call that is waiting on a frozen broker is not worth waiting for.
    runtime.shutdown_background();
    outcome
}

fn check(settings: &Settings) -> Result<(), String> {
    for cluster in &settings.clusters {
        librdkafka::Engine::check(&cluster.connection).map_err(|cause| in_cluster(&cluster.name, &cause))?;
    }
    let mut summary = String::from("The settings are valid.\n");
    for cluster in &settings.clusters {
        summary += &format!("  {}: {}\n", cluster.name, cluster.connection.servers.join(", "));
    }
    drop(io::stdout().write_all(summary.as_bytes()));
    Ok(())
}

async fn export(settings: Settings, log_level: logging::LevelControl) -> Result<(), String> {
    let Settings { listen_address, telemetry_path, detail, timing, effort, burrow, clusters, .. } = settings;
    let stop = stop_signal().map_err(|error| format!("cannot watch for signals: {error}"))?;
    let cannot_listen =
        |error: io::Error| format!("cannot listen on {listen_address}: {error}; change --web.listen-address");
    let listener = http::listen(&listen_address).await.map_err(cannot_listen)?;
    let address = listener.local_addr().map_err(cannot_listen)?;
    let clusters = clusters.into_iter().map(|cluster| {
        let name = cluster.name.clone();
        Cluster::start(cluster, timing, effort).map_err(|cause| in_cluster(&name, &cause))
    });
    let burrow = http::Burrow::new(burrow, address, timing, log_level);
    let routes = http::Routes { clusters: clusters.collect::<Result<_, _>>()?, telemetry_path, detail, burrow };
    tracing::info!(version = env!("CARGO_PKG_VERSION"), "serving http://{address}{}", routes.telemetry_path);
    http::serve(listener, routes, stop, timing.timeout).await;
    Ok(())
}

fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        tracing::info!("stopping");
    })
}

fn in_cluster(name: &str, cause: &str) -> String {
    format!("cluster {name}: {cause}")
}
