//! Kerberos tickets, from `kinit`. librdkafka could run it, but through a shell, without a password, and without
//! saying why it failed.

use std::process::Stdio;
use std::time::Duration;

use tokio::io::AsyncWriteExt;
use tokio::process::Command;
use tokio::time::{Instant, timeout_at};

use crate::config::{Kerberos, Proof};

const RENEWAL: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Ticket {
    renew_at: Option<Instant>,
}

impl Ticket {
    /// Fails only if there has never been a ticket, since the last one may still be valid.
    pub async fn keep_fresh(&mut self, login: &Kerberos, deadline: Instant) -> Result<(), String> {
        let Some(proof) = login.proof.as_ref().filter(|_| self.renew_at.is_none_or(|at| at <= Instant::now())) else {
            return Ok(());
        };
        let outcome =
            timeout_at(deadline, kinit(login, proof)).await.unwrap_or_else(|_| Err("the KDC does not answer".into()));
        match outcome {
            Err(cause) if self.renew_at.is_none() => return Err(format!("cannot get a Kerberos ticket: {cause}")),
            Err(cause) => tracing::warn!("cannot renew the Kerberos ticket: {cause}"),
            Ok(()) => {}
        }
        self.renew_at = Some(Instant::now() + RENEWAL);
        Ok(())
    }
}

async fn kinit(login: &Kerberos, proof: &Proof) -> Result<(), String> {
    let mut command = Command::new("kinit");
    let password = match proof {
        Proof::Keytab(path) => {
            // Named this way, its first principal is the default.
            command.args(["-k", "-i"]).env("KRB5_CLIENT_KTNAME", path);
            ""
        }
        Proof::Password(password) => password.reveal(),
    };
    command.arg("--").args(&login.principal).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped());
    let cannot_run = |error: std::io::Error| format!("cannot run kinit, which is in the package krb5-user: {error}");
    let mut child = command.kill_on_drop(true).spawn().map_err(cannot_run)?;
    if let Some(mut input) = child.stdin.take() {
        // It may have ended already, and then says why.
        drop(input.write_all(format!("{password}\n").as_bytes()).await);
    }
    let output = child.wait_with_output().await.map_err(cannot_run)?;
    if output.status.success() { Ok(()) } else { Err(String::from_utf8_lossy(&output.stderr).trim().to_owned()) }
}
