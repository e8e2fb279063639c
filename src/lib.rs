//! lagscope: a Prometheus exporter for Kafka consumer lag. `docs/architecture.md` is the map.
//!
//! The library is there for the binary and its tests. Nothing in it is a stable interface.

pub mod assess;
pub mod collect;
pub mod commands;
pub mod config;
pub mod export;
mod exporter;
mod http;
pub mod kafka;
mod logging;
#[cfg(test)]
mod manual;
pub mod model;
mod mysql;
pub mod notify;
mod otlp;
mod peers;
mod plumbing;
pub mod program;
pub mod recorder;
mod reload;
pub mod sources;
pub mod state;
