//! Splits a model's input into messages. The part that the turn before also sent is compared with that, and not parsed
//! again.

use bumpalo::Bump;
use bumpalo::collections::Vec as ArenaVec;
use foldhash::HashMap;
use serde_json::value::RawValue;

use crate::observation::{Reply, Request};
use crate::value::{Value, parse_standard_prefix};

/// The input and the requests of each trace's latest turn, within one OTLP request.
#[derive(Default)]
pub struct Histories<'a> {
    /// The input up to the end of its last message, and its messages.
    inputs: HashMap<&'a [u8], (&'a str, Vec<Value<'a>>)>,
    /// The id and the arguments of each request.
    requests: HashMap<&'a [u8], Vec<(Option<&'a str>, Value<'a>)>>,
}

/// The messages of an input, each still as text.
pub struct Split<'a> {
    pub messages: Vec<Value<'a>>,
    /// The last few of them again, which were parsed to find their ends.
    pub newest: &'a [Value<'a>],
}

impl<'a> Histories<'a> {
    /// Splits a JSON list, or a list of JSON texts.
    pub fn split(&mut self, trace_id: &'a [u8], body: Value<'a>, arena: &'a Bump) -> Option<Split<'a>> {
        if let [Value::Text(first), ..] = body.items()
            && first.starts_with('{')
        {
            return Some(Split { messages: body.items().to_vec(), newest: &[] });
        }
        let text = body.text().filter(|text| text.starts_with("[{"))?;
        let earlier = self.inputs.remove(trace_id);
        let continued = earlier.and_then(|(start, messages)| go_on(text.strip_prefix(start)?, messages, arena));
        let Split { messages, newest } = continued.or_else(|| Some(Split { messages: split(text)?, newest: &[] }))?;
        let copy = messages.clone();
        self.inputs.insert(trace_id, (text.trim_end().strip_suffix(']')?, messages));
        Some(Split { messages: copy, newest })
    }

    /// Drops the arguments that a history repeats from the turn before, since those have been judged already.
    pub fn drop_repeated_arguments(&mut self, trace_id: &'a [u8], replies: &mut [Reply<'a>], next: &[Request<'a>]) {
        let earlier = self.requests.entry(trace_id).or_default();
        for (reply, request) in replies.iter_mut().rev().zip(earlier.iter().rev()) {
            if (reply.call_id, reply.arguments) == *request {
                reply.arguments = Value::Absent;
            }
        }
        earlier.clear();
        earlier.extend(next.iter().map(|request| (request.call_id, request.arguments)));
    }
}

fn split(text: &str) -> Option<Vec<Value<'_>>> {
    let items: Vec<&RawValue> = serde_json::from_str(text).ok()?;
    Some(items.into_iter().map(|item| Value::Text(item.get())).collect())
}

/// Splits the `rest` of a JSON list into messages, and appends them to the earlier `messages`.
fn go_on<'a>(mut rest: &'a str, mut messages: Vec<Value<'a>>, arena: &'a Bump) -> Option<Split<'a>> {
    let mut newest = ArenaVec::new_in(arena);
    while let Some(next) = rest.strip_prefix(',').map(|next| next.trim_start_matches(' ')) {
        let parsed = next.starts_with('{').then(|| parse_standard_prefix(next, arena)).flatten();
        let (message, length) = match parsed {
            Some((message, length)) => {
                newest.push(message);
                (&next[..length], length)
            }
            None => {
                newest.clear();
                let mut items = serde_json::Deserializer::from_str(next).into_iter::<&RawValue>();
                (items.next()?.ok()?.get(), items.byte_offset())
            }
        };
        messages.push(Value::Text(message));
        rest = &next[length..];
    }
    (rest == "]").then(|| Split { messages, newest: newest.into_bump_slice() })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn an_input_splits_the_same_whatever_came_before(
            additions in prop::collection::vec(r#"(, ?(\{"a":(\[1\]|1e3|NaN|07)\}|7|"\],"))*|[,7 \]}]"#, 1..6),
        ) {
            let inputs: Vec<_> = (0..=additions.len()).map(|turns| format!("[{{}}{}]", additions[..turns].concat())).collect();
            let arena = Bump::new();
            let mut histories = Histories::default();
            for input in inputs.iter().chain(inputs.iter().rev()) {
                let found = histories.split(b"trace", Value::Text(input), &arena);
                for (parsed, text) in found.iter().flat_map(|it| it.newest.iter().rev().zip(it.messages.iter().rev())) {
                    prop_assert_eq!(*parsed, text.parsed(&arena));
                }
                prop_assert_eq!(found.map(|found| found.messages), split(input));
            }
        }
    }
}
