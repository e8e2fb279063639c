//! Applies the settings at the start, and again on SIGHUP, on a changed file, and on request.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use prometheus::{Gauge, IntGauge, register_gauge, register_int_gauge};
use tokio::runtime::Handle;
use tokio::sync::Mutex;
use tokio::task::spawn_blocking;
use tokio::time::sleep;

use crate::collect::{Clusters, Prepared};
use crate::config::{self, Settings};
use crate::peers::Peers;
use crate::recorder::{self, Recorder, Services};
use crate::sources;

const LOOK_EVERY: Duration = Duration::from_secs(1);

/// After the state could not be read.
const RETRY: Duration = Duration::from_secs(10);

pub type Load = fn() -> Result<Settings, String>;

pub struct Reloader {
    /// Those of the start. Most of them stay in force.
    first: Settings,
    load: Load,
    clusters: Clusters,
    sources: Arc<sources::Pool>,
    services: Services,
    peers: Option<Peers>,
    collecting: Handle,
    one_at_a_time: Mutex<()>,
    successful: IntGauge,
    succeeded_at: Gauge,
    restart_needed: IntGauge,
}

impl Reloader {
    pub async fn start(
        first: Settings,
        load: Load,
        clusters: Clusters,
        services: Services,
        peers: Option<Peers>,
        collecting: Handle,
    ) -> Result<Self, String> {
        let register = || {
            Ok::<_, prometheus::Error>((
                register_int_gauge!(
                    "lagscope_config_last_reload_successful",
                    "0 if the settings could not be read again, else 1."
                )?,
                register_gauge!(
                    "lagscope_config_last_reload_success_timestamp_seconds",
                    "When the settings in force were read."
                )?,
                register_int_gauge!(
                    "lagscope_config_restart_needed",
                    "1 if a changed setting waits for a restart, else 0."
                )?,
            ))
        };
        let (successful, succeeded_at, restart_needed) = register().map_err(|error| error.to_string())?;
        let reloader = Self {
            sources: Arc::default(),
            first,
            load,
            clusters,
            services,
            peers,
            collecting,
            one_at_a_time: Mutex::new(()),
            successful,
            succeeded_at,
            restart_needed,
        };
        reloader.apply(&reloader.first).await?;
        Ok(reloader)
    }

    /// Says what was done, or why the old settings stay.
    pub async fn reload(&self) -> Result<String, String> {
        let _turn = self.one_at_a_time.lock().await;
        let outcome = self.try_to_reload().await.map_err(|cause| format!("keeping the old settings: {cause}"));
        if let Err(message) = &outcome {
            self.successful.set(0);
            tracing::error!("{message}");
        }
        outcome
    }

    async fn try_to_reload(&self) -> Result<String, String> {
        let settings = spawn_blocking(self.load).await.map_err(|error| error.to_string())??;
        // It would be valid, and would close every incident.
        if settings.config_is_blank && !self.first.config_is_blank {
            return Err("the file is empty, perhaps after a failed write; if you want no settings, put {} in it".into());
        }
        if settings.kerberos().is_some_and(|new| Some(new) != self.first.kerberos()) {
            return Err("Kerberos is set up when lagscope starts; restart it to change that".into());
        }
        self.apply(&settings).await?;
        settings.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
        let fixed = self.first.needing_restart(&settings).join(", ");
        self.restart_needed.set((!fixed.is_empty()).into());
        if fixed.is_empty() {
            tracing::info!("the settings are reloaded");
            return Ok("the settings are reloaded".into());
        }
        let message = format!("the settings are reloaded, but the changes to these need a restart: {fixed}");
        tracing::warn!("{message}");
        Ok(message)
    }

    async fn apply(&self, settings: &Settings) -> Result<(), String> {
        let (old, wanted, effort) = (self.clusters.get(), settings.clusters.clone(), self.first.effort);
        let (running, pool) = (Arc::clone(&old), Arc::clone(&self.sources));
        let prepare = move |cluster: config::Cluster| {
            let name = cluster.name.clone();
            Prepared::new(cluster, running.iter().find(|running| running.name == name), &pool, effort)
                .map_err(|cause| format!("cluster {name}: {cause}"))
        };
        // Opening a key store takes a while.
        let prepared = spawn_blocking(move || wanted.into_iter().map(prepare).collect::<Result<Vec<_>, _>>());
        let prepared = prepared.await.map_err(|error| error.to_string())??;

        self.services.outbox.configure(settings.notifiers.clone()).await;
        let observer = |name: &str| Recorder::new(name, self.services.clone());
        self.clusters.set(
            prepared
                .into_iter()
                .map(|cluster| cluster.apply(self.first.timing, self.peers.as_ref(), &self.collecting, observer))
                .collect(),
        );
        for removed in old.iter().filter(|old| settings.clusters.iter().all(|new| new.name != old.name)) {
            drop(removed.stop(true));
        }
        self.successful.set(1);
        self.succeeded_at.set(jiff::Timestamp::now().as_millisecond() as f64 / 1000.0);
        Ok(())
    }

    /// The settings may have changed while lagscope was not running.
    pub async fn close_unwatched_incidents(&self) {
        loop {
            let turn = self.one_at_a_time.lock().await;
            let clusters = self.clusters.get();
            let is_watched = |name: &str| clusters.iter().any(|cluster| cluster.name == name);
            if recorder::close_unwatched(&self.services, is_watched).await.is_ok() {
                return;
            }
            drop(turn);
            sleep(RETRY).await;
        }
    }

    /// Never ends. Reading the file by its name also follows the swap of a ConfigMap's symlinks.
    pub async fn follow_file(&self) {
        let Some(path) = &self.first.config_file else { return std::future::pending().await };
        let (mut applied, mut last_seen) = (self.first.config_checksum, self.first.config_checksum);
        loop {
            sleep(LOOK_EVERY).await;
            let seen = checksum(path.clone()).await;
            // An editor may be halfway through writing, so it must be the same twice.
            if std::mem::replace(&mut last_seen, seen) == seen && seen != applied {
                applied = seen;
                drop(self.reload().await);
            }
        }
    }
}

async fn checksum(path: PathBuf) -> Option<u32> {
    spawn_blocking(move || config::checksum(&path)).await.ok().flatten()
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;
    use std::sync::LazyLock;

    use tempfile::NamedTempFile;

    use super::*;
    use crate::commands::Command;
    use crate::notify::Outbox;
    use crate::state::Store;

    static FILE: LazyLock<NamedTempFile> = LazyLock::new(|| NamedTempFile::new().unwrap());

    fn load() -> Result<Settings, String> {
        let loaded = Settings::load::<Command>([format!("--config.file={}", FILE.path().display()).into()]);
        loaded.map(|(settings, _)| settings).map_err(|error| error.to_string())
    }

    #[tokio::test]
    async fn good_settings_take_effect_and_bad_ones_leave_the_old() {
        let broker = TcpListener::bind("127.0.0.1:0").unwrap();
        let cluster =
            |name: &str| format!("clusters: [{{name: {name}, servers: ['{}']}}]", broker.local_addr().unwrap());
        std::fs::write(FILE.path(), cluster("first")).unwrap();
        let settings = load().unwrap();
        let store = Store::open(settings.state.clone()).await.unwrap();
        let services =
            Services { outbox: Arc::new(Outbox::new(store.clone()).unwrap()), store, external_url: "".into() };
        let reloader =
            Reloader::start(settings, load, Clusters::default(), services, None, Handle::current()).await.unwrap();

        for (text, message, name, successful, restart_needed) in [
            (cluster("second"), "the settings are reloaded", "second", 1, 0),
            ("clusters: 5".into(), "keeping the old settings", "second", 0, 0),
            (String::new(), "the file is empty", "second", 0, 0),
            (cluster("third") + "\ncache: {ttl: 77s}", "need a restart: cache", "third", 1, 1),
            (cluster("third"), "the settings are reloaded", "third", 1, 0),
        ] {
            std::fs::write(FILE.path(), &text).unwrap();
            let (Ok(said) | Err(said)) = reloader.reload().await;
            assert!(said.contains(message), "{said}");
            assert_eq!(reloader.clusters.get().iter().map(|it| &*it.name).collect::<Vec<_>>(), [name], "{text}");
            assert_eq!((reloader.successful.get(), reloader.restart_needed.get()), (successful, restart_needed));
        }
        std::fs::remove_file(FILE.path()).unwrap();
    }
}
