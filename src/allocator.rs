//! The allocator. It keeps freed memory for a few seconds, so a busy server's requests and compactions reuse it.

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;
