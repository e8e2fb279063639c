//! From the command line to the exit status.

use std::io::{self, Write};
use std::process::ExitCode;

use crate::commands::{self, Command, Outcome};
use crate::config::{self, Settings};
use crate::export::metrics::Selection;
use crate::kafka::{Engine, librdkafka};
use crate::peers::Peers;
use crate::{exporter, http, logging, mysql};

pub fn main() -> ExitCode {
    let failure = Command::failure_status(std::env::args_os());
    let outcome = match Settings::load(std::env::args_os().skip(1)) {
        Ok((settings, command)) => run(settings, command),
        Err(config::Error::Invalid(message)) => Err(message),
        Err(config::Error::Usage(usage)) => {
            drop(usage.print());
            Ok(if usage.use_stderr() { failure } else { 0 })
        }
    };
    ExitCode::from(outcome.unwrap_or_else(|message| {
        format!("error: {message}").lines().for_each(commands::print_stderr);
        failure
    }))
}

fn run(mut settings: Settings, command: Option<Command>) -> Outcome {
    let mut otlp = None;
    if command.is_none() {
        otlp = settings.otlp()?;
        settings.warnings.extend(Selection::new(settings.metrics.clone()).warnings());
    }
    let command = command.map(|command| command.with_default_url(&settings.given));
    let _tickets = librdkafka::prepare_process(settings.kerberos())?;
    let (log_level, _flush) = logging::start(&settings.log, command.as_ref().is_some_and(|it| !it.is_service()))?;
    for warning in &settings.warnings {
        match command {
            Some(ref command) if !command.uses_kafka() => {}
            Some(_) => commands::print_stderr(&format!("warning: {warning}")),
            None => tracing::warn!("{warning}"),
        }
    }
    if settings.check_only {
        return check(settings).map(|()| 0);
    }
    // The work is light, and on a large node a thread per core would cost more memory than it does.
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build();
    let runtime = runtime.map_err(|error| format!("cannot start: {error}"))?;
    let outcome = match command {
        Some(command) => runtime.block_on(command.run(settings)),
        None => exporter::run(&runtime, settings, otlp, load, log_level).map(|()| 0),
    };
    // A call that is waiting on a frozen broker is not worth waiting for.
    runtime.shutdown_background();
    outcome
}

fn check(settings: Settings) -> Result<(), String> {
    http::Auth::new(settings.web_access, settings.peers.map(|addresses| Peers::new(settings.shard, addresses)))?;
    settings.mysql.map(|mysql| mysql::Database::new(&mysql.url)).transpose()?;
    for cluster in &settings.clusters {
        Engine::check(cluster.connection.clone()).map_err(|cause| in_cluster(&cluster.name, &cause))?;
    }
    let mut summary = String::from("The settings are valid.\n");
    for cluster in &settings.clusters {
        summary += &format!("  {}: {}\n", cluster.name, cluster.connection.servers.join(", "));
    }
    drop(io::stdout().write_all(summary.as_bytes()));
    Ok(())
}

/// The settings as they are now, for a reload.
fn load() -> Result<Settings, String> {
    Settings::load::<Command>(std::env::args_os().skip(1))
        .map(|(settings, _)| settings)
        .map_err(|error| error.to_string())
}

fn in_cluster(name: &str, cause: &str) -> String {
    format!("cluster {name}: {cause}")
}
