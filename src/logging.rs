//! The log, on standard error.

use std::io::{IsTerminal, stderr};

use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::config::{Log, LogFormat};

pub fn start(settings: &Log) {
    let mut filter = Targets::new().with_default(settings.level);
    if settings.client_library {
        filter = filter.with_target("librdkafka", Level::DEBUG);
    }
    let lines = tracing_subscriber::fmt::layer().with_writer(stderr).with_target(false).log_internal_errors(false);
    let lines = match settings.format {
        LogFormat::Text => lines.with_ansi(stderr().is_terminal()).boxed(),
        LogFormat::Json => lines.json().flatten_event(true).with_span_list(false).boxed(),
    };
    tracing_subscriber::registry().with(filter).with(lines).init();
}
