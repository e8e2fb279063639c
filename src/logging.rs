//! The log, on standard error.

use std::io::{IsTerminal, stderr};

use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;
use tracing_subscriber::{Registry, reload};

use crate::config::{Log, LogFormat};

/// Reads and sets the level while running.
pub struct LevelControl(reload::Handle<Targets, Registry>);

impl LevelControl {
    pub fn get(&self) -> Level {
        self.0
            .with_current(Targets::default_level)
            .ok()
            .flatten()
            .and_then(|filter| filter.into_level())
            .unwrap_or(Level::INFO)
    }

    pub fn set(&self, level: Level) {
        drop(self.0.modify(|targets| *targets = targets.clone().with_default(level)));
    }
}

pub fn start(settings: &Log) -> LevelControl {
    let mut filter = Targets::new().with_default(settings.level);
    if settings.client_library {
        filter = filter.with_target("librdkafka", Level::DEBUG);
    }
    let (filter, control) = reload::Layer::new(filter);
    let lines = tracing_subscriber::fmt::layer().with_writer(stderr).with_target(false).log_internal_errors(false);
    let lines = match settings.format {
        LogFormat::Text => lines.with_ansi(stderr().is_terminal()).boxed(),
        LogFormat::Json => lines.json().flatten_event(true).with_span_list(false).boxed(),
    };
    tracing_subscriber::registry().with(filter).with(lines).init();
    LevelControl(control)
}
