//! A row is a record of evidence on its way from one file to another. Its facts stay encoded.

use std::cmp::{Ordering, Reverse};
use std::sync::Arc;

use arrow::buffer::Buffer;
use callgauge_model::{
    Anchor, AnchorKind, Evidence, Facts, Hash, Origin, Redacted, Source, SpanId, Status, Time, TraceId,
};
use foldhash::HashMap;
use minicbor::decode;

use crate::filing::Filing;
use crate::{Error, Result};

#[derive(Clone)]
pub(crate) struct Row {
    pub trace_id: TraceId,
    pub span_id: SpanId,
    pub parent_span_id: Option<SpanId>,
    pub source: Source,
    pub name: Redacted,
    pub start: Time,
    pub end: Time,
    pub arrival: Time,
    pub status: Status,
    pub anchor: Anchor,
    pub origin: Arc<StoredOrigin>,
    pub facts: Buffer,
    pub filing: Option<Arc<Filing>>,
    /// Whether the row has yet to be put in a run, because it is from the inbox or from a segment that has no filings.
    pub is_new: bool,
}

pub(crate) struct StoredOrigin {
    pub decoded: Arc<Origin>,
    pub cbor: Vec<u8>,
}

/// Decodes each distinct origin once.
#[derive(Default)]
pub(crate) struct Origins(HashMap<Vec<u8>, Arc<StoredOrigin>>);

impl Origins {
    pub fn get(&mut self, cbor: &[u8]) -> Result<Arc<StoredOrigin>, decode::Error> {
        if let Some(known) = self.0.get(cbor) {
            return Ok(known.clone());
        }
        let origin = Arc::new(StoredOrigin { decoded: Arc::new(minicbor::decode(cbor)?), cbor: cbor.into() });
        self.0.insert(cbor.into(), origin.clone());
        Ok(origin)
    }
}

impl Row {
    pub fn id(&self) -> (TraceId, SpanId) {
        (self.trace_id, self.span_id)
    }

    /// Whether its trace was split among the runs of a session.
    pub fn is_of_split_session(&self) -> bool {
        self.filing.as_ref().is_some_and(|filing| filing.shares_trace && filing.kind == AnchorKind::Session)
    }

    pub fn shares_trace(&self) -> bool {
        self.filing.as_ref().is_some_and(|filing| filing.shares_trace)
    }

    /// The `principal` of its facts, read without the rest. Facts that cannot be read fail when they are derived.
    pub fn user(&self) -> Option<Hash> {
        #[derive(minicbor::Decode)]
        #[cbor(map)]
        struct Principal(#[n(7)] Option<Hash>);
        minicbor::decode::<Principal>(&self.facts).ok()?.0
    }

    /// The `run_id_hash` of its facts, as long as its run's id is in clear.
    pub fn run_id_hash(&self) -> Option<Hash> {
        #[derive(minicbor::Decode)]
        #[cbor(map)]
        struct RunIdHash(#[n(29)] Option<Hash>);
        let id = self.anchor.id.as_deref().filter(|_| self.names_a_run() || self.source == Source::Label)?;
        minicbor::decode::<RunIdHash>(&self.facts).ok()?.0.filter(|hash| hash.hex().as_str() != id)
    }

    pub fn names_a_run(&self) -> bool {
        self.anchor.kind == AnchorKind::Run
    }

    pub fn decode(&self) -> Result<Evidence> {
        Ok(Evidence { facts: decode_facts(&self.facts)?, ..self.without_facts() })
    }

    #[inline]
    pub fn without_facts(&self) -> Evidence {
        Evidence {
            trace_id: self.trace_id,
            span_id: self.span_id,
            parent_span_id: self.parent_span_id,
            source: self.source,
            name: self.name.clone(),
            start: self.start,
            end: self.end,
            arrival: self.arrival,
            status: self.status,
            anchor: self.anchor.clone(),
            origin: self.origin.decoded.clone(),
            facts: Facts::default(),
        }
    }

    /// Orders two copies of one record, of which the greater is kept. That is the later label, else the fuller copy,
    /// else the one that ends later. Of copies under two hash keys the first stays, so that a resend does not mix keys
    /// within a run. The remaining fields only break ties, so that the order of arrival does not matter.
    pub fn rank(&self, other: &Self) -> Ordering {
        fn key(row: &Row, keys_differ: bool) -> impl Ord {
            let labelled = (row.source == Source::Label).then_some((row.end, row.arrival));
            let first = keys_differ.then_some(Reverse(row.arrival));
            let rest = (row.status, row.parent_span_id, Reverse(&row.anchor), row.start, &row.name, row.source);
            (
                labelled,
                row.facts.len(),
                row.end,
                first,
                rest,
                row.facts.as_slice(),
                &row.origin.cbor,
                Reverse(row.arrival),
            )
        }
        let keys_differ = self.origin.decoded.key_id != other.origin.decoded.key_id;
        key(self, keys_differ).cmp(&key(other, keys_differ))
    }
}

/// Reads a value of the evidence table's `facts` column.
pub fn decode_facts(cbor: &[u8]) -> Result<Facts> {
    let mut facts = Facts::default();
    read_facts(cbor, &mut facts).map(|()| facts)
}

/// Reads facts into empty ones, which spares moving them.
pub(crate) fn read_facts(cbor: &[u8], facts: &mut Facts) -> Result<()> {
    let read = facts.read(&mut minicbor::Decoder::new(cbor));
    read.map_err(|error| Error::internal(format!("stored facts cannot be read: {error}")))
}

/// Reads a value of the evidence table's `origin` column.
pub fn decode_origin(cbor: &[u8]) -> Result<Origin> {
    minicbor::decode(cbor).map_err(|error| Error::internal(format!("a stored origin cannot be read: {error}")))
}
