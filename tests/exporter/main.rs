//! Drives the binary against real brokers. `dev/test` installs what these need; without it they fail.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod burrow;
mod edges;
mod engines;
mod faults;
mod groups;
mod launchers;
mod logins;
mod port;
mod prometheus;
mod rights;
mod seconds;
mod serving;
mod settings;
mod status;
mod support;
mod topics;
