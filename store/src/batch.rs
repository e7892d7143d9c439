//! What a writer is given. Evidence is encoded as it is added, by the thread that made it and while it is in cache.

use std::convert::Infallible;
use std::ops::Range;
use std::sync::Arc;

use minicbor::Encoder;

use crate::Result;
use crate::records::{Records, encode, encode_head};
use callgauge_model::{AnchorKind, Entry, Evidence, Origin, Redacted, Source, SpanId, Time, TraceId};

/// About the size of a lean span's record.
const USUAL_ROW_BYTES: usize = 384;

/// What one request or one part of a file adds to the store. It is written whole or not at all.
#[derive(Debug, Default)]
pub struct Batch {
    pub evidence: EncodedEvidence,
    pub entries: Vec<Entry>,
}

impl Batch {
    pub fn is_empty(&self) -> bool {
        self.evidence.is_empty() && self.entries.is_empty()
    }
}

/// Rows of [`Evidence`], which are added with `extend` or `collect`.
#[derive(Debug, Default)]
pub struct EncodedEvidence {
    pub(crate) bytes: Vec<u8>,
    pub(crate) rows: Vec<EncodedRow>,
}

/// A record in two pieces. Between them goes the number of its origin, which only the whole file can give.
#[derive(Debug)]
pub(crate) struct EncodedRow {
    pub trace_id: TraceId,
    pub span_id: SpanId,
    pub parent_span_id: Option<SpanId>,
    /// The `callgauge.run.id` that the record has, or the run that a label is for.
    pub run_id: Option<Redacted>,
    pub source: Source,
    pub arrival: Time,
    pub origin: Arc<Origin>,
    pub head: Range<usize>,
    pub facts: Range<usize>,
}

impl EncodedEvidence {
    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    pub fn count_of(&self, source: Source) -> usize {
        self.rows.iter().filter(|row| row.source == source).count()
    }

    /// Moves `other`'s rows to the end.
    pub fn append(&mut self, other: Self) {
        let moved = |range: Range<usize>| range.start + self.bytes.len()..range.end + self.bytes.len();
        let rows = other.rows.into_iter();
        self.rows.extend(rows.map(|row| EncodedRow { head: moved(row.head), facts: moved(row.facts), ..row }));
        self.bytes.extend(other.bytes);
    }

    /// The rows as they would be read from the store.
    pub fn decode(&self) -> Result<Vec<Evidence>> {
        let mut records = Records::default();
        records.add_file("a batch".into(), encode([self], [])?.into())?;
        records.rows.iter().map(|row| row.decode()).collect()
    }
}

impl Extend<Evidence> for EncodedEvidence {
    fn extend<Rows: IntoIterator<Item = Evidence>>(&mut self, rows: Rows) {
        let rows = rows.into_iter();
        self.rows.reserve(rows.size_hint().0);
        self.bytes.reserve(rows.size_hint().0 * USUAL_ROW_BYTES);
        let mut encoder = Encoder::new(Output(&mut self.bytes));
        for row in rows {
            let start = encoder.writer().0.len();
            let middle = encode_head(&mut encoder, &row).expect("memory takes any value").writer().0.len();
            let end = encoder.encode(&row.facts).expect("memory takes any value").writer().0.len();
            let Evidence { trace_id, span_id, parent_span_id, source, arrival, origin, anchor, .. } = row;
            self.rows.push(EncodedRow {
                trace_id,
                span_id,
                parent_span_id,
                run_id: anchor.id.filter(|_| anchor.kind == AnchorKind::Run || source == Source::Label),
                source,
                arrival,
                origin,
                head: start..middle,
                facts: middle..end,
            });
        }
    }
}

impl FromIterator<Evidence> for EncodedEvidence {
    fn from_iter<Rows: IntoIterator<Item = Evidence>>(rows: Rows) -> Self {
        let mut encoded = Self::default();
        encoded.extend(rows);
        encoded
    }
}

/// minicbor writes a byte or two at a time, and its own writer for a `Vec` cannot be inlined.
pub(crate) struct Output<'a>(pub &'a mut Vec<u8>);

impl minicbor::encode::Write for Output<'_> {
    type Error = Infallible;

    #[inline(always)]
    fn write_all(&mut self, bytes: &[u8]) -> Result<(), Infallible> {
        self.0.extend_from_slice(bytes);
        Ok(())
    }
}
