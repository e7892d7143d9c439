//! Damages an input a little, mostly keeping its structure so that the damage gets past the parser.

use prost::encoding::{decode_varint, encode_varint};
use rand::Rng;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use serde_json::{Value as Json, json};

/// Makes a new input from an input and a donor of pieces.
pub type Mutator = fn(&mut StdRng, &[u8], &[u8]) -> Vec<u8>;

/// What moves a boundary: delimiters, numbers at their limits, and characters whose case changes their length.
const PIECES: &str = "{ } [ ] ( ) < > \" ' ` \\ , : = . - / \n \r\n \0 0 -1 1e999 4294967296 9223372036854775807 \
    99999999999999999999 NaN None \\u \\ud800 \\x é İ ß ſ \u{212a} … ’ ٣ 😀 \u{a0} \u{2028} \u{feff}";

pub fn bytes(random: &mut StdRng, input: &[u8], donor: &[u8]) -> Vec<u8> {
    let (cut, lent) = (stretch(random, input), stretch(random, donor));
    let put = match random.random_range(0..8) {
        0 => return input[..cut.start].to_vec(),
        1 => Vec::new(),
        2 => vec![random.random()],
        3 => input[cut.clone()].repeat(random.random_range(2..200)),
        4 | 5 => donor[lent].to_vec(),
        _ => PIECES.split(' ').collect::<Vec<_>>().choose(random).unwrap().as_bytes().to_vec(),
    };
    [&input[..cut.start], &put, &input[cut.end..]].concat()
}

fn stretch(random: &mut StdRng, input: &[u8]) -> std::ops::Range<usize> {
    let start = random.random_range(0..=input.len());
    start..input.len().min(start + [0, 1, 1, 4, 16, 128].choose(random).unwrap())
}

/// Damages one line of JSON Lines, or a file that is one line.
pub fn lines(random: &mut StdRng, input: &[u8], donor: &[u8]) -> Vec<u8> {
    let [mut own, lent] = [input, donor].map(|text| Vec::from_iter(text.split(|byte| *byte == b'\n')));
    let (at, lent) = (random.random_range(0..own.len()), *lent.choose(random).unwrap());
    let damaged = json(random, own[at], lent);
    own[at] = if random.random_ratio(1, 8) { lent } else { &damaged };
    own.join(&b'\n')
}

/// Follows JSON into the texts that hold more of it.
pub fn json(random: &mut StdRng, input: &[u8], donor: &[u8]) -> Vec<u8> {
    let (Ok(mut document), true) = (serde_json::from_slice::<Json>(input), random.random_ratio(9, 10)) else {
        return bytes(random, input, donor);
    };
    let mut donor = serde_json::from_slice(donor).unwrap_or_else(|_| json!(String::from_utf8_lossy(donor)));
    let lent = node(random, &mut donor).take();
    let target = node(random, &mut document);
    match (target, random.random_range(0..8)) {
        (Json::String(text), 0..6) => {
            let lent = lent.as_str().map_or_else(|| lent.to_string(), String::from);
            *text = String::from_utf8_lossy(&json(random, text.as_bytes(), lent.as_bytes())).into();
        }
        (Json::Array(items), 0..4) => items.push(lent),
        (Json::Object(entries), 0..4) => entries.extend(lent.as_object().cloned().unwrap_or_default()),
        (target, 6) => {
            let odd = json!([null, true, -1, u64::MAX, 1e300, "", [], {}, [&target], target.to_string()]);
            *target = odd[random.random_range(0..10)].clone();
        }
        (target, _) => *target = lent,
    }
    document.to_string().into()
}

fn node<'a>(random: &mut StdRng, value: &'a mut Json) -> &'a mut Json {
    let children = value.as_array().map(Vec::len).or(value.as_object().map(|entries| entries.len())).unwrap_or(0);
    if children == 0 || random.random_ratio(1, 16) {
        return value;
    }
    // Of two children, the one that holds more: attributes rather than times.
    let mut all: Vec<_> = match value {
        Json::Array(items) => items.iter_mut().collect(),
        Json::Object(entries) => entries.values_mut().collect(),
        leaf => return leaf,
    };
    let (one, other) = (random.random_range(0..children), random.random_range(0..children));
    let child = all.swap_remove(if all[one].is_array() || all[one].is_object() { one } else { other });
    node(random, child)
}

/// Damages the inside of a field, and puts the lengths around it right.
pub fn protobuf(random: &mut StdRng, input: &[u8], donor: &[u8]) -> Vec<u8> {
    let (own, lent) = (delimited_fields(input), delimited_fields(donor));
    let (Ok(field), true) = (own.choose_weighted(random, |field| field.1.len()), random.random_ratio(19, 20)) else {
        return json(random, input, donor);
    };
    let (length_at, inside) = field.clone();
    let donor = lent.choose(random).map_or(donor, |field| &donor[field.1.clone()]);
    let changed = protobuf(random, &input[inside.clone()], donor);
    let mut output = input[..length_at].to_vec();
    encode_varint(changed.len() as u64, &mut output);
    [&output, &changed, &input[inside.end..]].concat()
}

/// Where each field's length is written and where its content lies. None if `message` is not a message.
fn delimited_fields(message: &[u8]) -> Vec<(usize, std::ops::Range<usize>)> {
    let (mut rest, mut fields) = (message, Vec::new());
    while let Ok(tag) = decode_varint(&mut rest) {
        let length_at = message.len() - rest.len();
        let length = match tag & 7 {
            0 => decode_varint(&mut rest).ok().map(|_| 0),
            1 => Some(8),
            2 => decode_varint(&mut rest).ok().map(|length| length as usize),
            5 => Some(4),
            _ => None,
        };
        let Some(after) = length.and_then(|length| rest.get(length..)) else { return Vec::new() };
        if tag & 7 == 2 {
            fields.push((length_at, message.len() - rest.len()..message.len() - after.len()));
        }
        rest = after;
    }
    fields
}
