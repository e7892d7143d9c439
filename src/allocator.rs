//! The allocator, and when it gives memory back.

use std::ffi::c_long;

use mimalloc::sys::mi_option_arena_purge_immediate_size as RETURNED_AT_ONCE;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const LARGE_BLOCK_KIB: c_long = 256;

/// While this lives, a large block goes back to the system as soon as it is freed.
///
/// A compaction grows and drops hundreds of buffers that fit nothing else, and keeping them would raise a server's peak.
/// At other times they are kept, since each request needs the same ones again.
pub struct Thrift {
    usual_kib: c_long,
}

impl Thrift {
    pub fn start() -> Self {
        let usual_kib = mimalloc::option_get(RETURNED_AT_ONCE);
        mimalloc::option_set(RETURNED_AT_ONCE, usual_kib.min(LARGE_BLOCK_KIB));
        Self { usual_kib }
    }
}

impl Drop for Thrift {
    fn drop(&mut self) {
        mimalloc::option_set(RETURNED_AT_ONCE, self.usual_kib);
    }
}
