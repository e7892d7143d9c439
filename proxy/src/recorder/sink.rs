//! Where spans go.

use bumpalo::Bump;
use callgauge_collector::record::Request;

use super::gaps::Gaps;

/// Its methods run on the recorder's thread, and may block. They count what they lose.
pub trait Sink: Send {
    /// Gets ready, before any traffic has come.
    fn open(&mut self) {}
    /// Takes spans in, while their content is still there.
    fn take<'a>(&mut self, request: &Request<'a>, arena: &'a Bump, gaps: &Gaps);
    /// Makes all that it has taken durable.
    fn flush(&mut self, gaps: &Gaps);
}
