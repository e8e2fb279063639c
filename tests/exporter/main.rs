//! Drives the binary against real brokers. `dev/test` installs what these need; without it they fail.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod edges;
mod faults;
mod groups;
mod launchers;
mod prometheus;
mod serving;
mod settings;
mod support;
mod topics;
