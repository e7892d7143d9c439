//! The encoding of a deletion vector in a manifest. Each range is a pair: its distance from the range before, and its
//! length.

use std::ops::Range;

use serde::{Deserialize, Deserializer, Serializer};

pub fn serialize<S: Serializer>(ranges: &[Range<u64>], serializer: S) -> Result<S::Ok, S::Error> {
    let last_ends = [0].into_iter().chain(ranges.iter().map(|range| range.end));
    serializer
        .collect_seq(ranges.iter().zip(last_ends).map(|(range, last)| (range.start - last, range.end - range.start)))
}

pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Range<u64>>, D::Error> {
    let mut end = 0u64;
    let range = |(gap, length)| {
        let start = end.saturating_add(gap);
        end = start.saturating_add(length);
        start..end
    };
    Ok(Vec::deserialize(deserializer)?.into_iter().map(range).collect())
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_stored_form_stays_as_it_is() {
        let (text, ranges) = ("[[0,2],[5,1],[1,100]]", [0..2, 7..8, 9..109]);
        assert_eq!(super::deserialize(&mut serde_json::Deserializer::from_str(text)).unwrap(), ranges);
        assert_eq!(super::serialize(&ranges, serde_json::value::Serializer).unwrap().to_string(), text);
    }
}
