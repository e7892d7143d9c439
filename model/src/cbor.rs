//! Reads CBOR's short items, whose number or length is in their first byte. Stored records are mostly made of those,
//! and the library's own methods cannot be inlined. Anything else is left to them.

use minicbor::Decoder;
use minicbor::decode::Error;

/// The first bytes of each major type's items.
const UNSIGNED: u8 = 0x00;
const BYTES: u8 = 0x40;
const TEXT: u8 = 0x60;
const MAP: u8 = 0xa0;
/// How many numbers fit in the first byte.
const SHORT: u8 = 24;

#[inline(always)]
fn number(decoder: &mut Decoder<'_>, major: u8) -> Option<u8> {
    let number = Some(decoder.input().get(decoder.position())?.wrapping_sub(major)).filter(|number| *number < SHORT)?;
    decoder.set_position(decoder.position() + 1);
    Some(number)
}

/// The content of the next item, if it is short and `read` accepts it.
#[inline(always)]
fn content<'b, T>(decoder: &mut Decoder<'b>, major: u8, read: impl FnOnce(&'b [u8]) -> Option<T>) -> Option<T> {
    let mut ahead = decoder.clone();
    let length = usize::from(number(&mut ahead, major)?);
    let value = read(ahead.input().get(ahead.position()..ahead.position() + length)?)?;
    decoder.set_position(ahead.position() + length);
    Some(value)
}

#[inline(always)]
pub(crate) fn u8(decoder: &mut Decoder<'_>) -> Result<u8, Error> {
    number(decoder, UNSIGNED).map_or_else(|| decoder.u8(), Ok)
}

/// The number of a map's entries.
#[inline(always)]
pub(crate) fn map(decoder: &mut Decoder<'_>) -> Result<u64, Error> {
    match number(decoder, MAP) {
        Some(entries) => Ok(entries.into()),
        None => decoder.map()?.ok_or_else(|| Error::message("a map has no length")),
    }
}

#[inline(always)]
pub(crate) fn bytes<const LENGTH: usize>(decoder: &mut Decoder<'_>) -> Result<[u8; LENGTH], Error> {
    let short = content(decoder, BYTES, |bytes| bytes.try_into().ok());
    short.map_or_else(|| minicbor::bytes::decode(decoder, &mut ()), Ok)
}

#[inline(always)]
pub(crate) fn text<'b>(decoder: &mut Decoder<'b>) -> Result<&'b str, Error> {
    content(decoder, TEXT, |bytes| str::from_utf8(bytes).ok()).map_or_else(|| decoder.str(), Ok)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_item_reads_as_the_library_reads_it() {
        type Read<T> = for<'a> fn(&mut Decoder<'a>) -> Result<T, Error>;
        fn agree<T: PartialEq + std::fmt::Debug>(ours: Read<T>, theirs: Read<T>) {
            for (first, filler, length) in
                (0..=255).flat_map(|first| [(first, 8, 40), (first, 0xff, 40), (first, 8, 5)])
            {
                let input = [vec![first], vec![filler; length]].concat();
                let result = |read: Read<T>| {
                    let mut decoder = Decoder::new(&input);
                    read(&mut decoder).ok().map(|value| (value, decoder.position()))
                };
                assert_eq!(result(ours), result(theirs), "{input:?}");
            }
        }
        agree(u8, |decoder| decoder.u8());
        agree(map, |decoder| decoder.map()?.ok_or_else(Error::end_of_input));
        agree(bytes::<8>, |decoder| minicbor::bytes::decode(decoder, &mut ()));
        agree(|decoder| text(decoder).map(String::from), |decoder| decoder.str().map(String::from));
    }
}
