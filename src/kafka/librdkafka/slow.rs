//! The clients for all that may be slow: timestamp lookups and reading records. Each tier has one, made on first need.

use std::sync::Arc;

use tokio::sync::Mutex;
use tokio::time::Instant;

use super::handle::Handle;
use super::{ffi, properties, records};
use crate::kafka::credentials::Access;
use crate::kafka::{At, FirstRecords, RecordPlace, RequestObserver, Result};
use crate::model::{Error, ErrorKind, Tier};
use crate::plumbing::blocking::Job;

pub struct SlowClients {
    access: Arc<Access>,
    known: Vec<String>,
    observer: RequestObserver,
    local: Mutex<Slot>,
    remote: Mutex<Slot>,
}

#[derive(Default)]
struct Slot {
    handle: Option<Arc<Handle>>,
    start: Job<std::result::Result<Arc<Handle>, String>>,
}

impl SlowClients {
    pub fn new(access: &Arc<Access>, known: &[String], observer: RequestObserver) -> Self {
        Self {
            access: Arc::clone(access),
            known: known.to_vec(),
            observer,
            local: Mutex::default(),
            remote: Mutex::default(),
        }
    }

    pub(super) async fn handle(&self, tier: Tier, deadline: Instant) -> Result<Arc<Handle>> {
        let mut slot = if tier == Tier::Local { &self.local } else { &self.remote }.lock().await;
        if let Some(handle) = &slot.handle {
            return Ok(Arc::clone(handle));
        }
        let (access, observer) = (Arc::clone(&self.access), Arc::clone(&self.observer));
        let properties = properties::to_look_up(&access, &self.known, tier);
        let made = slot.start.run(deadline, move || Handle::new(&access, properties, observer)).await;
        let handle = made.ok_or_else(ffi::unanswered)?.map_err(|cause| Error::new(ErrorKind::Other, cause))?;
        Ok(Arc::clone(slot.handle.insert(handle)))
    }

    pub async fn first_records(
        &self,
        tier: Tier,
        places: &[RecordPlace],
        byte_limit: u64,
        deadline: Instant,
    ) -> FirstRecords {
        let failed = |error: Error| vec![Err(error); places.len()];
        let handle = match self.handle(tier, deadline).await {
            Ok(handle) => handle,
            Err(error) => return FirstRecords { answers: failed(error), bytes_read: 0 },
        };
        let before = handle.fetched_bytes();
        let owned: Vec<At> = places.iter().map(|place| place.offset.clone()).collect();
        let read = move |handle: &Handle, timeout_ms| records::first_records(handle, &owned, byte_limit, timeout_ms);
        let answers = handle.blocking(deadline, read).await.unwrap_or_else(failed);
        FirstRecords { answers, bytes_read: handle.fetched_bytes() - before }
    }
}
