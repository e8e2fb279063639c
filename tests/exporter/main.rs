//! Drives the binary against real brokers. `dev/test` installs what these need; without it they fail.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod browser;
mod burrow;
mod changes;
mod check;
mod command_line;
mod cut_off;
mod distant;
mod drill;
mod edges;
mod engines;
mod faults;
mod forecasts;
mod groups;
mod incidents;
mod launchers;
mod listings;
mod logins;
mod mysql;
mod notify;
mod otlp;
mod out_of_sight;
mod port;
mod prometheus;
mod properties;
mod record;
mod records;
mod reload;
mod rights;
mod scale;
mod seconds;
mod serving;
mod settings;
mod shards;
mod shared;
mod sizes;
mod sources;
mod starved;
mod state;
mod status;
mod support;
mod tiered;
mod topics;
mod verify;
mod zookeeper;
