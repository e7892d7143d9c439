//! Reads JSON as real exporters write it, and the Python reprs that frameworks send in its place.
//!
//! JSON libraries refuse half a surrogate pair, which any length limit can leave behind, and Python's `NaN`.

use bumpalo::Bump;
use bumpalo::collections::Vec as ArenaVec;

use super::Value;

/// The deepest nesting that is read.
pub const MAX_DEPTH: usize = 128;

/// Where text stops making sense. It never quotes the text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SyntaxError {
    #[error("unexpected character")]
    Unexpected { offset: usize },
    #[error("the text ends in the middle of a value")]
    Cut,
    #[error("values are nested more than {MAX_DEPTH} deep")]
    TooDeep { offset: usize },
}

type Parsed<T> = Result<T, SyntaxError>;

pub fn parse_json<'a>(text: &'a str, arena: &'a Bump) -> Parsed<Value<'a>> {
    Parser::<false>::new(text, arena).whole()
}

impl<'a> Value<'a> {
    /// Parses text that holds JSON. Any other value is returned as it is.
    pub fn parsed(self, arena: &'a Bump) -> Self {
        self.text().and_then(|text| parse_json(text, arena).ok()).unwrap_or(self)
    }

    /// Parses text that holds a list or an object, as JSON or as a Python repr, and perhaps in quotes. Any other value is
    /// returned as it is.
    pub fn decoded(self, arena: &'a Bump) -> Self {
        let unquoted = if self.text().is_some_and(|text| text.starts_with('"')) { self.parsed(arena) } else { self };
        let text = unquoted.text().filter(|text| text.trim_end().ends_with([']', '}', ')']));
        let parsed = text.and_then(|text| parse_literal(text, arena).ok());
        parsed.filter(|value| matches!(value, Self::List(_) | Self::Map(_))).unwrap_or(self)
    }
}

/// The JSON value that `text` starts with, and the offset just past it.
pub fn parse_json_prefix<'a>(text: &'a str, arena: &'a Bump) -> Parsed<(Value<'a>, usize)> {
    let mut parser = Parser::<false>::new(text, arena);
    Ok((parser.value(0)?, parser.at))
}

/// As [`parse_json_prefix`], but only for a value that any JSON library would take, and that is on one line.
pub fn parse_standard_prefix<'a>(text: &'a str, arena: &'a Bump) -> Option<(Value<'a>, usize)> {
    let mut parser = Parser::<false>::new(text, arena);
    let value = parser.value(0).ok().filter(|_| parser.is_standard)?;
    let least = text.as_bytes()[..parser.at].iter().fold(u8::MAX, |least, byte| least.min(*byte));
    (least >= b' ').then_some((value, parser.at))
}

/// JSON or a Python repr. A tuple reads as a list, and `Name(key=value)` as a map.
pub fn parse_literal<'a>(text: &'a str, arena: &'a Bump) -> Parsed<Value<'a>> {
    Parser::<true>::new(text, arena).whole()
}

struct Parser<'a, const PYTHON: bool> {
    text: &'a str,
    at: usize,
    arena: &'a Bump,
    unescaped: String,
    /// Each number so far was written in the plainest way that JSON allows.
    is_standard: bool,
}

impl<'a, const PYTHON: bool> Parser<'a, PYTHON> {
    fn new(text: &'a str, arena: &'a Bump) -> Self {
        Self { text, at: 0, arena, unescaped: String::new(), is_standard: true }
    }

    fn whole(mut self) -> Parsed<Value<'a>> {
        let value = self.value(0)?;
        if self.peek().is_ok() { Err(self.unexpected()) } else { Ok(value) }
    }

    fn unexpected(&self) -> SyntaxError {
        if self.at < self.text.len() { SyntaxError::Unexpected { offset: self.at } } else { SyntaxError::Cut }
    }

    /// The next byte that is not white space.
    #[inline(always)]
    fn peek(&mut self) -> Parsed<u8> {
        loop {
            match *self.text.as_bytes().get(self.at).ok_or(SyntaxError::Cut)? {
                b' ' | b'\n' | b'\r' | b'\t' => self.at += 1,
                byte => return Ok(byte),
            }
        }
    }

    #[inline(always)]
    fn eat(&mut self, byte: u8) -> Parsed<bool> {
        let found = self.peek()? == byte;
        self.at += usize::from(found);
        Ok(found)
    }

    fn expect(&mut self, byte: u8) -> Parsed<()> {
        if self.eat(byte)? { Ok(()) } else { Err(self.unexpected()) }
    }

    fn take_while(&mut self, wanted: impl Fn(u8) -> bool) -> &'a str {
        let start = self.at;
        self.at += self.text.as_bytes()[start..].iter().take_while(|byte| wanted(**byte)).count();
        &self.text[start..self.at]
    }

    fn value(&mut self, depth: usize) -> Parsed<Value<'a>> {
        if depth > MAX_DEPTH {
            return Err(SyntaxError::TooDeep { offset: self.at });
        }
        match self.peek()? {
            b'"' => self.string(b'"').map(Value::Text),
            b'\'' if PYTHON => self.string(b'\'').map(Value::Text),
            b'{' => self.sequence(b'}', |parser| parser.member(depth)).map(Value::Map),
            b'[' => self.sequence(b']', |parser| parser.value(depth + 1)).map(Value::List),
            b'(' if PYTHON => self.sequence(b')', |parser| parser.value(depth + 1)).map(Value::List),
            b'<' if PYTHON => self.opaque_object(),
            b'-' | b'0'..=b'9' => self.number(),
            _ => self.word(depth),
        }
    }

    fn sequence<T: Copy + Default>(
        &mut self,
        close: u8,
        mut item: impl FnMut(&mut Self) -> Parsed<T>,
    ) -> Parsed<&'a [T]> {
        self.at += 1;
        if self.eat(close)? {
            return Ok(&[]);
        }
        // Most lists and maps are this short, and then take no more of the arena than they need.
        let mut first = [T::default(); 4];
        for at in 0..first.len() {
            first[at] = item(self)?;
            if self.ends_with(close)? {
                return Ok(self.arena.alloc_slice_copy(&first[..=at]));
            }
        }
        let mut items = ArenaVec::with_capacity_in(2 * first.len(), self.arena);
        items.extend_from_slice_copy(&first);
        loop {
            items.push(item(self)?);
            if self.ends_with(close)? {
                return Ok(items.into_bump_slice());
            }
        }
    }

    /// Passes what follows an item, and says whether that closed the sequence.
    #[inline(always)]
    fn ends_with(&mut self, close: u8) -> Parsed<bool> {
        if self.eat(b',')? && !(PYTHON && self.peek()? == close) {
            return Ok(false);
        }
        self.expect(close).map(|()| true)
    }

    fn member(&mut self, depth: usize) -> Parsed<(&'a str, Value<'a>)> {
        let key = match self.peek()? {
            b'"' => self.string(b'"')?,
            b'\'' if PYTHON => self.string(b'\'')?,
            b'0'..=b'9' if PYTHON => self.take_while(|byte| byte.is_ascii_digit()),
            _ => return Err(self.unexpected()),
        };
        self.expect(b':')?;
        Ok((key, self.value(depth + 1)?))
    }

    /// An argument of a constructor. A positional one has an empty name.
    fn argument(&mut self, depth: usize) -> Parsed<(&'a str, Value<'a>)> {
        self.peek()?;
        let start = self.at;
        let mut name = self.take_while(is_word_byte);
        if name.is_empty() || !self.eat(b'=')? {
            (name, self.at) = ("", start);
        }
        Ok((name, self.value(depth + 1)?))
    }

    fn word(&mut self, depth: usize) -> Parsed<Value<'a>> {
        let start = self.at;
        match self.take_while(is_word_byte) {
            "null" => Ok(Value::Null),
            "true" => Ok(Value::Bool(true)),
            "false" => Ok(Value::Bool(false)),
            word @ ("NaN" | "Infinity") => {
                self.is_standard = false;
                Ok(Value::Float(if word == "NaN" { f64::NAN } else { f64::INFINITY }))
            }
            "None" if PYTHON => Ok(Value::Null),
            "True" if PYTHON => Ok(Value::Bool(true)),
            "False" if PYTHON => Ok(Value::Bool(false)),
            name if PYTHON && !name.is_empty() && self.text[self.at..].starts_with('(') => {
                self.sequence(b')', |parser| parser.argument(depth)).map(Value::Map)
            }
            word if self.at == self.text.len() && ["null", "true", "false"].iter().any(|w| w.starts_with(word)) => {
                Err(SyntaxError::Cut)
            }
            _ => Err(SyntaxError::Unexpected { offset: start }),
        }
    }

    /// Python's `<Colour.RED: 1>` or `<Thing object at 0x7f>`, as text.
    fn opaque_object(&mut self) -> Parsed<Value<'a>> {
        let start = self.at;
        self.take_while(|byte| byte != b'>');
        self.expect(b'>')?;
        Ok(Value::Text(&self.text[start..self.at]))
    }

    fn number(&mut self) -> Parsed<Value<'a>> {
        let start = self.at;
        let digits = self.take_while(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'+' | b'.'));
        self.is_standard &= PYTHON
            || match digits.strip_prefix('-').unwrap_or(digits).as_bytes() {
                [b'0'..=b'9'] => true,
                [b'1'..=b'9', .., b'0'..=b'9'] | [b'0', b'.', .., b'0'..=b'9'] => !digits.contains(['e', 'E']),
                _ => false,
            };
        let number = digits.parse().map(Value::Int).or_else(|_| digits.parse().map(Value::Float));
        number.map_err(|_| match self.unexpected() {
            SyntaxError::Cut if digits.ends_with(['-', '+', 'e', 'E']) => SyntaxError::Cut,
            _ => SyntaxError::Unexpected { offset: start },
        })
    }

    /// Moves to the next quote or backslash, and returns the text passed over.
    #[inline(always)]
    fn plain_run(&mut self, quote: u8) -> Parsed<&'a str> {
        let start = self.at;
        self.at += quote_or_backslash(quote, &self.text.as_bytes()[start..]).ok_or(SyntaxError::Cut)?;
        Ok(&self.text[start..self.at])
    }

    #[inline(always)]
    fn string(&mut self, quote: u8) -> Parsed<&'a str> {
        self.at += 1;
        let mut text = self.plain_run(quote)?;
        if self.text.as_bytes()[self.at] != quote {
            text = self.unescaped(text, quote)?;
        }
        self.at += 1;
        Ok(text)
    }

    /// Reads the rest of a string that has escapes. `start` is the text before its first backslash.
    fn unescaped(&mut self, start: &str, quote: u8) -> Parsed<&'a str> {
        // The string is built outside the arena, which would keep a copy of it for each time that it grew.
        self.unescaped.clear();
        self.unescaped.reserve(start.len() + 512);
        self.unescaped.push_str(start);
        while self.text.as_bytes()[self.at] != quote {
            let (escaped, run) = (self.escape()?, self.plain_run(quote)?);
            self.unescaped.push(escaped);
            self.unescaped.push_str(run);
        }
        Ok(self.arena.alloc_str(&self.unescaped))
    }

    #[inline]
    fn escape(&mut self) -> Parsed<char> {
        let kind = *self.text.as_bytes().get(self.at + 1).ok_or(SyntaxError::Cut)?;
        self.at += 2;
        let code = match kind {
            b'"' | b'\\' | b'/' => kind.into(),
            b'\'' if PYTHON => kind.into(),
            b'n' => 0x0a,
            b't' => 0x09,
            b'r' => 0x0d,
            b'b' => 0x08,
            b'f' => 0x0c,
            b'x' if PYTHON => self.hex(2)?,
            b'U' if PYTHON => self.hex(8)?,
            b'u' => self.utf16()?,
            _ => return Err(SyntaxError::Unexpected { offset: self.at - 2 }),
        };
        Ok(char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER))
    }

    fn utf16(&mut self) -> Parsed<u32> {
        let high = self.hex(4)?;
        if (0xd800..0xdc00).contains(&high) && self.text[self.at..].starts_with("\\u") {
            self.at += 2;
            match self.hex(4)? {
                low @ 0xdc00..0xe000 => return Ok(0x10000 + ((high - 0xd800) << 10) + (low - 0xdc00)),
                _ => self.at -= 6,
            }
        }
        Ok(high)
    }

    fn hex(&mut self, digits: usize) -> Parsed<u32> {
        (0..digits).try_fold(0, |code, _| {
            let digit = self.text.as_bytes().get(self.at).and_then(|byte| char::from(*byte).to_digit(16));
            let digit = digit.ok_or_else(|| self.unexpected())?;
            self.at += 1;
            Ok(code << 4 | digit)
        })
    }
}

/// Most runs of text are keys or lie between escapes, and end sooner than `memchr` takes to start. So the first bytes
/// are searched eight at a time, in an integer.
#[inline(always)]
fn quote_or_backslash(quote: u8, bytes: &[u8]) -> Option<usize> {
    const ONES: u64 = u64::from_le_bytes([1; 8]);
    let mut passed = 0;
    for word in bytes.as_chunks().0.iter().take(4) {
        // The lowest bit that is set lies in the first byte that equals `byte`.
        let marks = |byte: u8| {
            let differences = u64::from_le_bytes(*word) ^ (ONES * u64::from(byte));
            differences.wrapping_sub(ONES) & !differences & (ONES << 7)
        };
        match marks(quote) | marks(b'\\') {
            0 => passed += 8,
            found => return Some(passed + found.trailing_zeros() as usize / 8),
        }
    }
    memchr::memchr2(quote, b'\\', &bytes[passed..]).map(|at| passed + at)
}

fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.')
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;

    fn read(text: &str) -> Parsed<serde_json::Value> {
        parse_literal(text, &Bump::new()).map(|value| json!(value))
    }

    fn any_json() -> impl Strategy<Value = serde_json::Value> {
        let leaf = prop_oneof![
            any::<Option<bool>>().prop_map(|flag| json!(flag)),
            any::<i64>().prop_map(|number| json!(number)),
            (-1e30..1e30).prop_map(|number: f64| json!(number)),
            "(?s).{0,12}".prop_map(|text| json!(text)),
        ];
        leaf.prop_recursive(4, 24, 4, |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..7).prop_map(|items| json!(items)),
                prop::collection::btree_map("(?s).{0,6}", inner, 0..4).prop_map(|members| json!(members)),
            ]
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn the_quick_search_finds_what_the_plain_one_does(text in r##"[a!#\[\]é¢\x00]{0,44}["\\]?[a"\\#]{0,9}"##) {
            let plain = text.bytes().position(|byte| matches!(byte, b'"' | b'\\'));
            prop_assert_eq!(quote_or_backslash(b'"', text.as_bytes()), plain);
        }

        #[test]
        fn serde_json_takes_whatever_is_called_standard(
            text in r#"\[(-?[0-9]{0,2}\.?[0-9]?(e-?[0-9])?|NaN|-?Infinity|-inf|"[a\t]?(\\(u[d0]800|x|n))?"|[, \n]){1,2}\]"#,
        ) {
            let is_json = serde_json::from_str::<serde::de::IgnoredAny>(&text).is_ok();
            prop_assert!(is_json || parse_standard_prefix(&text, &Bump::new()).is_none());
        }

        #[test]
        fn reads_what_serde_json_writes_and_calls_every_beginning_of_it_cut(value in any_json()) {
            let (text, arena) = (format!("{:#}", json!([value])), Bump::new());
            prop_assert_eq!(json!(parse_json(&text, &arena).unwrap()), json!([value]));
            for (end, _) in text.char_indices() {
                prop_assert_eq!(parse_json(&text[..end], &arena), Err(SyntaxError::Cut));
            }
        }
    }

    #[test]
    fn half_a_surrogate_pair_loses_one_character_only() {
        assert_eq!(read(r#""\ud83d\ude00 \ud83d\u0041 \ud83d""#), Ok(json!("😀 \u{fffd}A \u{fffd}")));
    }

    #[test]
    fn python_reprs_are_read_only_where_asked_for() {
        let repr = "Result(content=[Text(type='text', text='it\\'s gone')], meta=None, pair=(1,), isError=True)";
        let content = json!([{"type": "text", "text": "it's gone"}]);
        assert_eq!(read(repr), Ok(json!({"content": content, "meta": null, "pair": [1], "isError": true})));
        assert_eq!(parse_json("{'a': 1}", &Bump::new()), Err(SyntaxError::Unexpected { offset: 1 }));
    }

    #[test]
    fn deep_nesting_is_refused() {
        assert!(matches!(read(&"[".repeat(100_000)), Err(SyntaxError::TooDeep { .. })));
    }
}
