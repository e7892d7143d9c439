//! Batches, which are what a writer is given. Evidence is encoded as it is added, while it is still in the CPU's cache.

use std::convert::Infallible;
use std::ops::Range;
use std::sync::Arc;

use minicbor::Encoder;
use minicbor::encode::Write;

use callgauge_model::{AnchorKind, Entry, Evidence, Origin, Redacted, Source, SpanId, Time, TraceId};

/// The first element of a record of evidence. `records.rs` describes the format.
pub(crate) const EVIDENCE_TAG: u8 = 1;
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

/// An encoded record, in two pieces. The number of its origin goes between them, and is known only when the file is
/// written.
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

/// Encodes the part of a record that comes before the number of its origin.
fn encode_head<'e, W: Write>(
    encoder: &'e mut Encoder<W>,
    row: &Evidence,
) -> Result<&'e mut Encoder<W>, minicbor::encode::Error<W::Error>> {
    encoder.array(14)?.u8(EVIDENCE_TAG)?.encode(row.trace_id)?.encode(row.span_id)?.encode(row.parent_span_id)?;
    encoder.encode(row.source)?.encode(&row.name)?.encode(row.start)?.encode(row.end)?.encode(row.arrival)?;
    encoder.encode(row.status)?.encode(row.anchor.kind)?.encode(&row.anchor.id)
}

impl FromIterator<Evidence> for EncodedEvidence {
    fn from_iter<Rows: IntoIterator<Item = Evidence>>(rows: Rows) -> Self {
        let mut encoded = Self::default();
        encoded.extend(rows);
        encoded
    }
}

/// A fast writer for minicbor. That writes a byte or two at a time, and its own writer for a `Vec` cannot be inlined.
pub(crate) struct Output<'a>(pub &'a mut Vec<u8>);

impl Write for Output<'_> {
    type Error = Infallible;

    #[inline(always)]
    fn write_all(&mut self, bytes: &[u8]) -> Result<(), Infallible> {
        self.0.extend_from_slice(bytes);
        Ok(())
    }
}
