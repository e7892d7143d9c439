//! Splits a model's input into messages. The part that the turn before also sent is compared with that, and not parsed
//! again.

use foldhash::HashMap;
use serde_json::value::RawValue;

use crate::observation::{Reply, Request};
use crate::value::Value;

/// The input and the requests of each trace's latest turn, within one OTLP request.
#[derive(Default)]
pub struct Histories<'a> {
    /// The input up to the end of its last message, and its messages.
    inputs: HashMap<&'a [u8], (&'a str, Vec<Value<'a>>)>,
    /// The id and the arguments of each request.
    requests: HashMap<&'a [u8], Vec<(Option<&'a str>, Value<'a>)>>,
}

impl<'a> Histories<'a> {
    /// The messages of a JSON list, or of a list of JSON texts, each still as text.
    pub fn split(&mut self, trace_id: &'a [u8], body: Value<'a>) -> Option<Vec<Value<'a>>> {
        if let [Value::Text(first), ..] = body.items()
            && first.starts_with('{')
        {
            return Some(body.items().to_vec());
        }
        let text = body.text().filter(|text| text.starts_with("[{"))?;
        let continued =
            self.inputs.remove(trace_id).and_then(|(start, messages)| go_on(text.strip_prefix(start)?, messages));
        let messages = continued.or_else(|| split(text))?;
        self.inputs.insert(trace_id, (text.trim_end().strip_suffix(']')?, messages.clone()));
        Some(messages)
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
fn go_on<'a>(mut rest: &'a str, mut messages: Vec<Value<'a>>) -> Option<Vec<Value<'a>>> {
    while let Some(next) = rest.strip_prefix(',') {
        let mut items = serde_json::Deserializer::from_str(next).into_iter::<&RawValue>();
        messages.push(Value::Text(items.next()?.ok()?.get()));
        rest = &next[items.byte_offset()..];
    }
    (rest == "]").then_some(messages)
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
            additions in prop::collection::vec(r#"(, ?(\{"a":\[1\]\}|7|"\],"))*|[,7 \]}]"#, 1..6),
        ) {
            let inputs: Vec<_> = (0..=additions.len()).map(|turns| format!("[{{}}{}]", additions[..turns].concat())).collect();
            let mut histories = Histories::default();
            for input in inputs.iter().chain(inputs.iter().rev()) {
                prop_assert_eq!(histories.split(b"trace", Value::Text(input)), split(input));
            }
        }
    }
}
