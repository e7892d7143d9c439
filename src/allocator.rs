//! The allocator. It keeps freed memory for a few seconds, so a busy server's requests and compactions reuse it.

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Has freed memory go back to the system within milliseconds. That takes about a fifth off the peak of a long compaction,
/// for a twentieth more CPU time.
pub fn keep_little() {
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, 10);
}
