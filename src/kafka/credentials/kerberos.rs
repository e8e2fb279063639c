//! Kerberos tickets for both engines, from `kinit`. librdkafka could run it, but through a shell, without a password,
//! and without saying why it failed.

use std::process::Stdio;
use std::time::Duration;

use libgssapi::credential::{Cred, CredUsage};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;
use tokio::task::{JoinHandle, spawn_blocking};
use tokio::time::{Instant, timeout, timeout_at};

use crate::config::{Kerberos, Proof};

/// Or at half the ticket's life, if that is sooner.
const RENEWAL: Duration = Duration::from_secs(60);
/// After a renewal that failed.
const RETRY: Duration = Duration::from_secs(5);
/// A collection waits no longer for a renewal: open connections need no ticket.
const RENEWAL_WAIT: Duration = Duration::from_millis(500);
const KDC_TIMEOUT: Duration = Duration::from_secs(30);
const SILENT_KDC: &str = "the KDC does not answer";

#[derive(Default)]
pub struct Ticket {
    /// `None` until there has been one.
    renew_at: Option<Instant>,
    /// It gives the time of the next.
    renewal: Option<JoinHandle<Result<Instant, String>>>,
    is_failing: bool,
}

impl Ticket {
    /// Fails only if there has never been a ticket, since the last one may still be valid.
    pub async fn keep_fresh(&mut self, login: &Kerberos, deadline: Instant) -> Result<(), String> {
        let Some(proof) = login.proof.as_ref().filter(|_| self.renew_at.is_none_or(|at| at <= Instant::now())) else {
            return Ok(());
        };
        let is_first = self.renew_at.is_none();
        let patience = match self.renewal {
            _ if is_first => deadline,
            Some(_) => Instant::now(),
            None => deadline.min(Instant::now() + RENEWAL_WAIT),
        };
        let renewal = self.renewal.get_or_insert_with(|| tokio::spawn(renew(login.clone(), proof.clone())));
        let outcome = match timeout_at(patience, renewal).await {
            Ok(ended) => {
                self.renewal = None;
                ended.unwrap_or_else(|error| Err(error.to_string()))
            }
            Err(_) if is_first => Err(SILENT_KDC.into()),
            Err(_) => return Ok(()),
        };
        let was_failing = std::mem::replace(&mut self.is_failing, outcome.is_err());
        self.renew_at = Some(match outcome {
            Ok(next) => next,
            Err(cause) if is_first => return Err(format!("cannot get a Kerberos ticket: {cause}")),
            Err(cause) => {
                if !was_failing {
                    tracing::warn!("cannot renew the Kerberos ticket, so new connections fail once it ends: {cause}");
                }
                Instant::now() + RETRY
            }
        });
        Ok(())
    }
}

async fn renew(login: Kerberos, proof: Proof) -> Result<Instant, String> {
    timeout(KDC_TIMEOUT, kinit(&login, &proof)).await.map_err(|_| SILENT_KDC)??;
    let life = spawn_blocking(|| Cred::acquire(None, None, CredUsage::Initiate, None)?.lifetime()).await;
    let life = life.ok().and_then(Result::ok).unwrap_or(Duration::MAX);
    Ok(Instant::now() + RENEWAL.min(life / 2))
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
