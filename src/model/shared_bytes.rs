//! Bytes behind one pointer, which reports share with the history.

use triomphe::{Arc, ThinArc};

/// The allocator gives out memory in such steps, so padding up to the next costs none.
const ALLOCATION_STEP: usize = 16;
const ALLOCATION_OVERHEAD: usize = 24;

/// Before the bytes comes the length of the padding that follows them.
#[derive(Clone, Default, PartialEq)]
pub struct SharedBytes(Option<ThinArc<(), u8>>);

/// Bytes that are being written: on the stack, for all but the longest.
pub type Draft = smallvec::SmallVec<[u8; 1024]>;

impl SharedBytes {
    #[inline]
    pub fn get(&self) -> &[u8] {
        match self.0.as_ref().and_then(|shared| shared.slice.split_first()) {
            Some((&padding, padded)) => &padded[..padded.len() - usize::from(padding)],
            None => &[],
        }
    }

    /// Brings them into the CPU's cache. Several such calls in a row wait for memory only once.
    #[inline]
    pub fn prefetch(&self) {
        std::hint::black_box(self.get().last().copied());
    }

    #[inline]
    pub fn set(&mut self, write: impl FnOnce(&mut Draft)) {
        let mut bytes = Draft::new();
        bytes.push(0);
        write(&mut bytes);
        self.store(&mut bytes);
    }

    /// In the same memory, if they fit it and no report shares it. Freeing would take longer than copying.
    fn store(&mut self, bytes: &mut Draft) {
        if bytes.len() == 1 {
            self.0 = None;
            return;
        }
        let length = (ALLOCATION_OVERHEAD + bytes.len()).next_multiple_of(ALLOCATION_STEP) - ALLOCATION_OVERHEAD;
        bytes[0] = (length - bytes.len()) as u8;
        bytes.extend_from_slice(&[0; ALLOCATION_STEP]);
        bytes.truncate(length);
        let overwrite = |old: &mut ThinArc<(), u8>| {
            old.with_arc_mut(|old| Arc::get_mut(old).map(|old| old.slice_mut().copy_from_slice(bytes)))
        };
        if self.0.as_mut().filter(|old| old.slice.len() == bytes.len()).and_then(overwrite).is_none() {
            self.0 = Some(ThinArc::from_header_and_slice((), bytes));
        }
    }
}
