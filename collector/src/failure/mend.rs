//! Repairs JSON and Python reprs that were cut off, so that what is left of them can be parsed.

use bumpalo::Bump;

/// Closes what a cut left open, dropping a member that has no value yet, and says whether anything was open.
///
/// With `keywords`, the text is Pydantic's `a=1 b='x'`, and comes back as a constructor call.
pub fn mend<'a>(text: &str, keywords: bool, arena: &'a Bump) -> Option<(&'a str, bool)> {
    let (opener, mut closers) = if keywords { ("Model(", vec![b')']) } else { ("", Vec::new()) };
    let mut mended = [opener, text].concat().into_bytes();
    // `whole` is the length up to which the text needs only its brackets closed.
    let (mut at, mut whole, mut in_value, mut open_quote) = (opener.len(), 0, false, None);
    while let Some(byte) = mended.get_mut(at) {
        if keywords && *byte == b' ' && closers.len() == 1 {
            *byte = b',';
        }
        match *byte {
            quote @ (b'"' | b'\'') => match string_end(&mended, at) {
                Ok(end) => at = end,
                Err(readable) => {
                    mended.truncate(readable);
                    open_quote = Some(quote);
                    break;
                }
            },
            b':' | b'=' => in_value = true,
            b',' => (in_value, whole) = (closers.last() == Some(&b']'), at),
            bracket @ (b'{' | b'[' | b'(') => {
                closers.push(match bracket {
                    b'{' => b'}',
                    b'[' => b']',
                    _ => b')',
                });
                (in_value, whole) = (bracket == b'[', at + 1);
            }
            b'}' | b']' | b')' => (_, whole) = (closers.pop()?, at + 1),
            _ => {}
        }
        at += 1;
    }
    let was_cut = open_quote.is_some() || closers.len() > usize::from(keywords);
    match open_quote {
        Some(quote) if in_value => mended.push(quote),
        None if (keywords && closers.len() == 1) || (in_value && matches!(mended.last(), Some(b'"' | b'\''))) => {}
        _ => mended.truncate(whole),
    }
    mended.extend(closers.into_iter().rev());
    Some((arena.alloc_str(str::from_utf8(&mended).ok()?), was_cut))
}

/// The position of the quote that closes the string at `start`. If it was cut, the error says how far it can be read.
fn string_end(text: &[u8], start: usize) -> Result<usize, usize> {
    let (mut at, mut last_escape) = (start + 1, None);
    while let Some(found) = text.get(at..).and_then(|rest| memchr::memchr2(text[start], b'\\', rest)) {
        if text[at + found] != b'\\' {
            return Ok(at + found);
        }
        (last_escape, at) = (Some(at + found), at + found + 2);
    }
    // The longest escape, `\U0001f600`, has ten characters.
    Err(last_escape.filter(|escape| escape + 10 > text.len()).unwrap_or(text.len()))
}
