//! OTLP's protobuf messages. The numbers are the field numbers of `opentelemetry-proto`, and may come in any order.

use bumpalo::Bump;
use bumpalo::collections::Vec as ArenaVec;
use callgauge_model::Source;

use super::common::{DecodeError, Decoded, MAX_VALUES, Signal, add_dropped, repaired, status, time};
use super::wire::{Cause, Kind, Message, Read, WireError};
use crate::record::{Event, Record, Scope};
use crate::value::{Entries, MAX_DEPTH, Value};

/// Adds a request to `decoded`. With no `signal`, that of each resource is told from its first record.
///
/// After an error, `decoded` has the resources that came before it.
pub fn read<'a>(
    bytes: &'a [u8],
    signal: Option<Signal>,
    arena: &'a Bump,
    decoded: &mut Decoded<'a>,
) -> Result<(), DecodeError> {
    let mut reader = Reader { arena, entries: Vec::new(), room: MAX_VALUES, recent: [""; RECENT] };
    reader.request(Message::new(bytes), signal, decoded).map_err(|fault| match fault.cause {
        Cause::TooManyValues => DecodeError::TooManyValues,
        cause => DecodeError::Protobuf { offset: fault.offset_in(bytes), cause },
    })
}

/// A record or a scope takes the memory of about this many values.
const VALUES_IN_A_RECORD: usize = 5;

/// How many keys are remembered.
const RECENT: usize = 256;

struct Reader<'a> {
    arena: &'a Bump,
    /// The entries of every list that is still being read, innermost last. A finished list moves to the arena.
    entries: Vec<(&'a str, Value<'a>)>,
    /// How many more values may be read.
    room: usize,
    /// Keys that were read before. Most come again, and comparing is quicker than validating.
    recent: [&'a str; RECENT],
}

impl<'a> Reader<'a> {
    fn request(&mut self, mut request: Message<'a>, signal: Option<Signal>, decoded: &mut Decoded<'a>) -> Read<()> {
        while let Some(resource) = request.next_message(&[1])? {
            match signal.map_or_else(|| signal_of(resource), Ok)? {
                Signal::Metrics => decoded.data_points += count_below(resource, DATA_POINTS)?,
                signal => decoded.request.scopes.extend(self.resource(resource, signal)?),
            }
        }
        Ok(())
    }

    fn resource(&mut self, mut message: Message<'a>, signal: Signal) -> Read<Vec<Scope<'a>>> {
        let (mut scopes, mut resource) = (Vec::new(), Entries::default());
        while let Some(number) = message.next_field()? {
            match number {
                1 => resource = self.map(message.message()?, 0)?,
                2 => scopes.push(self.scope(message.message()?, signal)?),
                _ => message.skip()?,
            }
        }
        scopes.iter_mut().for_each(|scope| scope.resource = resource);
        Ok(scopes)
    }

    fn scope(&mut self, mut message: Message<'a>, signal: Signal) -> Read<Scope<'a>> {
        self.make_room(VALUES_IN_A_RECORD, message)?;
        let mut scope = Scope::default();
        let records = count_below(message, &[&[2]]).unwrap_or_default() as usize;
        scope.records.reserve_exact(records.min(self.room / VALUES_IN_A_RECORD));
        while let Some(number) = message.next_field()? {
            match number {
                1 => self.instrumentation(message.message()?, &mut scope)?,
                2 if signal == Signal::Logs => scope.records.push(self.log_record(message.message()?)?),
                2 => scope.records.push(self.span(message.message()?)?),
                _ => message.skip()?,
            }
        }
        Ok(scope)
    }

    fn instrumentation(&mut self, mut message: Message<'a>, scope: &mut Scope<'a>) -> Read<()> {
        let first = self.entries.len();
        while let Some(number) = message.next_field()? {
            match number {
                1 => scope.name = self.text(&mut message)?,
                2 => scope.version = self.text(&mut message)?,
                3 => self.entry(message.message()?, 0)?,
                _ => message.skip()?,
            }
        }
        scope.attributes = self.entries_from(first);
        Ok(())
    }

    fn span(&mut self, mut message: Message<'a>) -> Read<Record<'a>> {
        self.make_room(VALUES_IN_A_RECORD, message)?;
        let (first, mut span, mut events) = (self.entries.len(), Record::default(), ArenaVec::new_in(self.arena));
        while let Some(number) = message.next_field()? {
            match number {
                1 => span.trace_id = message.bytes()?,
                2 => span.span_id = message.bytes()?,
                3 => span.trace_state = self.text(&mut message)?,
                4 => span.parent_span_id = message.bytes()?,
                5 => span.name = self.text(&mut message)?,
                6 => span.span_kind = message.varint()?.try_into().unwrap_or_default(),
                7 => span.start = time(message.fixed64()?),
                8 => span.end = time(message.fixed64()?),
                9 => self.entry(message.message()?, 0)?,
                10 | 12 | 14 => span.dropped = add_dropped(span.dropped, message.varint()?),
                11 => events.push(self.event(message.message()?)?),
                15 => self.status(message.message()?, &mut span)?,
                _ => message.skip()?,
            }
        }
        Ok(Record { attributes: self.entries_from(first), events: events.into_bump_slice(), ..span })
    }

    fn status(&self, mut message: Message<'a>, span: &mut Record<'a>) -> Read<()> {
        while let Some(number) = message.next_field()? {
            match number {
                2 => span.status_message = self.text(&mut message)?,
                3 => span.status = status(message.varint()?),
                _ => message.skip()?,
            }
        }
        Ok(())
    }

    fn event(&mut self, mut message: Message<'a>) -> Read<Event<'a>> {
        self.make_room(1, message)?;
        let (first, mut event) = (self.entries.len(), Event::default());
        while let Some(number) = message.next_field()? {
            match number {
                1 => event.time = time(message.fixed64()?),
                2 => event.name = self.text(&mut message)?,
                3 => self.entry(message.message()?, 0)?,
                _ => message.skip()?,
            }
        }
        Ok(Event { attributes: self.entries_from(first), ..event })
    }

    fn log_record(&mut self, mut message: Message<'a>) -> Read<Record<'a>> {
        self.make_room(VALUES_IN_A_RECORD, message)?;
        let (first, mut log) = (self.entries.len(), Record { source: Source::Log, ..Record::default() });
        while let Some(number) = message.next_field()? {
            match number {
                1 => log.start = time(message.fixed64()?),
                5 => {
                    log.body = Some(self.value(message.message()?, 0)?).filter(|body| body.is_set()).unwrap_or_default()
                }
                6 => self.entry(message.message()?, 0)?,
                7 => log.dropped = add_dropped(log.dropped, message.varint()?),
                9 => log.trace_id = message.bytes()?,
                10 => log.span_id = message.bytes()?,
                11 => log.end = time(message.fixed64()?),
                12 => log.name = self.text(&mut message)?,
                _ => message.skip()?,
            }
        }
        Ok(Record { attributes: self.entries_from(first), ..log })
    }

    /// A `KeyValueList`, or a `Resource`, which has its attributes in the same field.
    fn map(&mut self, mut message: Message<'a>, depth: usize) -> Read<Entries<'a>> {
        let first = self.entries.len();
        while let Some(entry) = message.next_message(&[1])? {
            self.entry(entry, depth)?;
        }
        Ok(self.entries_from(first))
    }

    fn list(&mut self, mut message: Message<'a>, depth: usize) -> Read<&'a [Value<'a>]> {
        let mut items = ArenaVec::new_in(self.arena);
        while let Some(item) = message.next_message(&[1])? {
            self.make_room(1, item)?;
            items.push(self.value(item, depth)?);
        }
        Ok(items.into_bump_slice())
    }

    #[inline(always)]
    fn entry(&mut self, mut message: Message<'a>, depth: usize) -> Read<()> {
        let (mut key, mut value) = ("", Value::Absent);
        while let Some(number) = message.next_field()? {
            match number {
                1 => key = self.key(&mut message)?,
                2 => value = self.value(message.message()?, depth)?,
                _ => message.skip()?,
            }
        }
        self.make_room(1, message)?;
        self.entries.push((key, value));
        Ok(())
    }

    /// An `AnyValue`. One with nothing set is how SDKs write a null.
    #[inline(always)]
    fn value(&mut self, mut message: Message<'a>, depth: usize) -> Read<Value<'a>> {
        let mut value = Value::Null;
        while let Some(number) = message.next_field()? {
            match number {
                1 => value = Value::Text(self.text(&mut message)?),
                2 => value = Value::Bool(message.varint()? != 0),
                3 => value = Value::Int(message.varint()?.cast_signed()),
                4 => value = Value::Float(f64::from_bits(message.fixed64()?)),
                5 | 6 if depth >= MAX_DEPTH => return Err(WireError::new(Cause::TooDeep, message.rest)),
                5 => value = Value::List(self.list(message.message()?, depth + 1)?),
                6 => value = Value::Map(self.map(message.message()?, depth + 1)?),
                7 => value = Value::Bytes(message.bytes()?),
                _ => message.skip()?,
            }
        }
        Ok(value)
    }

    #[inline(always)]
    fn text(&self, message: &mut Message<'a>) -> Read<&'a str> {
        message.bytes().map(|bytes| repaired(bytes, self.arena))
    }

    /// Only keys may be shared between records, since the judge tells a span's name from an equal value by its address.
    #[inline(always)]
    fn key(&mut self, message: &mut Message<'a>) -> Read<&'a str> {
        let bytes = message.bytes()?;
        let Some(end) = bytes.last_chunk() else {
            return Ok(repaired(bytes, self.arena));
        };
        // The high bits of a product with the golden ratio depend on all the bits of the other factor.
        let mixed = (u32::from_le_bytes(*end) ^ bytes.len() as u32).wrapping_mul(0x9e37_79b9);
        let recent = &mut self.recent[(mixed >> 24) as usize % RECENT];
        if recent.as_bytes() != bytes {
            *recent = repaired(bytes, self.arena);
        }
        Ok(*recent)
    }

    #[inline(always)]
    fn make_room(&mut self, values: usize, at: Message<'a>) -> Read<()> {
        self.room = self.room.checked_sub(values).ok_or_else(|| WireError::new(Cause::TooManyValues, at.rest))?;
        Ok(())
    }

    fn entries_from(&mut self, first: usize) -> Entries<'a> {
        let entries = self.arena.alloc_slice_copy(&self.entries[first..]);
        self.entries.truncate(first);
        entries
    }
}

/// From a resource: its scopes, their metrics, the five kinds of metric, and the data points of each.
const DATA_POINTS: &[&[u64]] = &[&[2], &[2], &[5, 7, 9, 10, 11], &[1]];

fn count_below(mut message: Message<'_>, path: &[&[u64]]) -> Read<u64> {
    let Some((numbers, below)) = path.split_first() else { return Ok(1) };
    let mut count = 0;
    while let Some(child) = message.next_message(numbers)? {
        count += count_below(child, below)?;
    }
    Ok(count)
}

/// Tells the signal from the fields of a resource's first record. The three signals have the same envelopes.
fn signal_of(mut resource: Message<'_>) -> Read<Signal> {
    while let Some(mut scope) = resource.next_message(&[2])? {
        let Some(mut record) = scope.next_message(&[2])? else { continue };
        let mut lengths = [None, None];
        while let Some(number) = record.next_field()? {
            match (number, record.kind) {
                (7 | 8, Kind::Fixed64) | (6, Kind::Varint) | (4 | 15, Kind::Bytes) => return Ok(Signal::Traces),
                (1 | 11, Kind::Fixed64) | (2, Kind::Varint) | (6, Kind::Bytes) => return Ok(Signal::Logs),
                (1, Kind::Bytes) => lengths[0] = Some(record.bytes()?.len()),
                (2, Kind::Bytes) => lengths[1] = Some(record.bytes()?.len()),
                _ => record.skip()?,
            }
        }
        // Fields 1 and 2 are a span's ids, or a metric's name and description.
        return Ok(match lengths {
            [Some(16), Some(8)] => Signal::Traces,
            [Some(_), _] => Signal::Metrics,
            [None, _] => Signal::Logs,
        });
    }
    Ok(Signal::Traces)
}
