//! The client for all that may be slow: timestamp lookups and reading records. It is made on first need.

use std::sync::{Arc, Mutex};

use tokio::time::Instant;

use super::handle::Handle;
use super::{properties, records};
use crate::kafka::credentials::Access;
use crate::kafka::{At, RequestObserver, Result};
use crate::model::{Error, ErrorKind, FirstRecord};
use crate::sync::lock;

pub struct Probe {
    access: Arc<Access>,
    known: Vec<String>,
    observer: RequestObserver,
    handle: Mutex<Option<Arc<Handle>>>,
}

impl Probe {
    pub fn new(access: &Arc<Access>, known: &[String], observer: RequestObserver) -> Self {
        Self { access: Arc::clone(access), known: known.to_vec(), observer, handle: Mutex::default() }
    }

    pub(super) fn handle(&self) -> Result<Arc<Handle>> {
        let mut slot = lock(&self.handle);
        if let Some(handle) = &*slot {
            return Ok(Arc::clone(handle));
        }
        let made =
            Handle::new(&self.access, properties::to_probe(&self.access, &self.known), Arc::clone(&self.observer));
        Ok(Arc::clone(slot.insert(made.map_err(|cause| Error::new(ErrorKind::Other, cause))?)))
    }

    pub async fn first_records(
        &self,
        places: &[At],
        byte_limit: u64,
        deadline: Instant,
    ) -> (Vec<Result<FirstRecord>>, u64) {
        let failed = |error: Error| vec![Err(error); places.len()];
        let handle = match self.handle() {
            Ok(handle) => handle,
            Err(error) => return (failed(error), 0),
        };
        let (before, owned) = (handle.fetched_bytes(), places.to_vec());
        let read = move |handle: &Handle, timeout_ms| records::first_records(handle, &owned, byte_limit, timeout_ms);
        (handle.blocking(deadline, read).await.unwrap_or_else(failed), handle.fetched_bytes() - before)
    }
}
