//! The threads that a server's queries run on.

use tokio::runtime::Builder;

/// The stack of each thread. It is large because planning recurses over a query's expressions, and only the pages that
/// are used take memory.
const STACK_BYTES: usize = 32 << 20;

/// Starts to build a runtime that can plan deeply nested queries.
pub fn query_threads() -> Builder {
    let mut threads = Builder::new_multi_thread();
    threads.thread_stack_size(STACK_BYTES).enable_all();
    threads
}
