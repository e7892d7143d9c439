//! The allocator, and when it gives memory back.

use std::ffi::c_long;
use std::sync::{Mutex, PoisonError};

use mimalloc::sys::mi_option_arena_purge_immediate_size as RETURNED_AT_ONCE;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const LARGE_BLOCK_KIB: c_long = 256;

/// While this lives, a large block goes back to the system as soon as it is freed.
///
/// A compaction grows and drops hundreds of buffers that fit nothing else, and keeping them would raise a server's peak.
/// At other times they are kept, since each request needs the same ones again.
pub struct Thrift(());

/// How many are alive, and the setting from before the first of them.
static THRIFTS: Mutex<(usize, c_long)> = Mutex::new((0, 0));

impl Thrift {
    pub fn start() -> Self {
        let (alive, usual_kib) = &mut *THRIFTS.lock().unwrap_or_else(PoisonError::into_inner);
        if *alive == 0 {
            *usual_kib = mimalloc::option_get(RETURNED_AT_ONCE);
            mimalloc::option_set(RETURNED_AT_ONCE, LARGE_BLOCK_KIB.min(*usual_kib));
        }
        *alive += 1;
        Self(())
    }
}

impl Drop for Thrift {
    fn drop(&mut self) {
        let (alive, usual_kib) = &mut *THRIFTS.lock().unwrap_or_else(PoisonError::into_inner);
        *alive -= 1;
        if *alive == 0 {
            mimalloc::option_set(RETURNED_AT_ONCE, *usual_kib);
        }
    }
}
