//! The client's side of a Kerberos login, by RFC 4752.

use libgssapi::context::{ClientCtx, CtxFlags, SecurityContext};
use libgssapi::name::Name;
use libgssapi::oid::{GSS_MECH_KRB5, GSS_NT_HOSTBASED_SERVICE};
use tokio::sync::Semaphore;
use tokio::task::spawn_blocking;

use super::connection::refused;
use crate::kafka::Result;
use crate::model::Error;

/// A call to a KDC that does not answer cannot be cancelled, so only this many threads may wait for one.
static CALLS_TO_KDC: Semaphore = Semaphore::const_new(4);
/// The bit of the only security layer that Kafka has: none.
const NO_LAYER: u8 = 1;

pub struct Session(ClientCtx);

impl Session {
    /// Gets a ticket for the broker, with the one in the process's cache. Also returns the first message.
    pub async fn start(service: &str, host: &str) -> Result<(Self, Vec<u8>)> {
        let target = format!("{service}@{host}");
        let permit = CALLS_TO_KDC.acquire().await.map_err(refused)?;
        let start = move || {
            let _permit = permit;
            let name = Name::new(target.as_bytes(), Some(GSS_NT_HOSTBASED_SERVICE)).map_err(failed)?;
            let flags = CtxFlags::GSS_C_MUTUAL_FLAG | CtxFlags::GSS_C_INTEG_FLAG;
            let mut session = Self(ClientCtx::new(None, name, flags, Some(GSS_MECH_KRB5)));
            let first = session.step(None)?;
            Ok((session, first))
        };
        spawn_blocking(start).await.map_err(refused)?
    }

    /// The broker has proved who it is.
    pub fn is_established(&self) -> bool {
        self.0.is_complete()
    }

    pub fn step(&mut self, challenge: Option<&[u8]>) -> Result<Vec<u8>> {
        Ok(self.0.step(challenge, None).map_err(failed)?.map(|token| token.to_vec()).unwrap_or_default())
    }

    /// The last message, which answers the broker's offer of security layers.
    pub fn accept_offer(&mut self, offer: &[u8]) -> Result<Vec<u8>> {
        match *self.0.unwrap(offer).map_err(failed)? {
            [layers, _, _, _] if layers & NO_LAYER != 0 => {
                Ok(self.0.wrap(false, &[NO_LAYER, 0, 0, 0]).map_err(failed)?.to_vec())
            }
            _ => Err(refused("the broker wants Kerberos to protect the traffic; use TLS for that")),
        }
    }
}

/// The library keeps an error's text with the thread that met it, so call this there.
fn failed(error: libgssapi::error::Error) -> Error {
    refused(format!("the Kerberos login failed: {error}"))
}
