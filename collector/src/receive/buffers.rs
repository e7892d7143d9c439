//! Buffers for request bodies that are used again, since faulting fresh pages in costs more than filling them.

use std::sync::{Arc, Mutex, PoisonError};

/// How many buffers are lent. Further requests get one of their own.
const BUFFERS: usize = 8;
/// A buffer that has grown beyond this is not kept.
const KEPT_BYTES: usize = 4 << 20;

/// The idle buffers. The last one to come back is lent first, so that a quiet server touches few.
#[derive(Clone)]
pub(super) struct Buffers(Arc<Mutex<Vec<Vec<u8>>>>);

/// Bytes that go back to their lender, if they have one, when they are dropped.
pub(super) struct Buffer {
    pub bytes: Vec<u8>,
    lender: Option<Buffers>,
}

impl Default for Buffers {
    fn default() -> Self {
        Self(Arc::new(Mutex::new(vec![Vec::new(); BUFFERS])))
    }
}

impl Buffers {
    /// Gives an empty buffer.
    pub fn take(&self) -> Buffer {
        let idle = self.0.lock().unwrap_or_else(PoisonError::into_inner).pop();
        Buffer { lender: idle.is_some().then(|| self.clone()), bytes: idle.unwrap_or_default() }
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if let Some(Buffers(idle)) = &self.lender {
            self.bytes.clear();
            let kept = if self.bytes.capacity() > KEPT_BYTES { Vec::new() } else { std::mem::take(&mut self.bytes) };
            idle.lock().unwrap_or_else(PoisonError::into_inner).push(kept);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_few_buffers_of_a_usual_size_come_back_and_they_are_empty() {
        let buffers = Buffers::default();
        let mut lent: Vec<_> = (0..2 * BUFFERS).map(|_| buffers.take()).collect();
        lent.iter_mut().for_each(|buffer| buffer.bytes.push(1));
        lent[0].bytes.reserve(2 * KEPT_BYTES);
        drop(lent);
        let again: Vec<_> = (0..2 * BUFFERS).map(|_| buffers.take()).collect();
        assert!(again.iter().all(|buffer| buffer.bytes.is_empty()));
        assert_eq!(again.iter().filter(|buffer| buffer.bytes.capacity() > 0).count(), BUFFERS - 1);
    }
}
