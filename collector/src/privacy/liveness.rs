//! Whether what looks like a credential could be a live one. Only those are reported, though all are masked.

use std::ops::Range;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use callgauge_model::words::{is_one_of, split};

use super::{shape, words};

/// How far around a credential its name and its URL are looked for, in bytes.
const NAME_BYTES: usize = 48;
const URL_BYTES: usize = 2048;
/// No key or token is shorter.
const KEY_BYTES: usize = 12;

/// Pieces of values that people make up for examples and tests.
const MADE_UP: &[&str] = &[
    "example",
    "sample",
    "dummy",
    "fake",
    "mock",
    "demo",
    "test",
    "changeme",
    "placeholder",
    "xxxx",
    "your",
    "1234567",
    "abcdefg",
    "0000000",
    "aaaaaaa",
    "p@ssw",
    "passw0rd",
    "qwerty",
];
/// Words in the name of a value that is no secret.
const PUBLIC: &[&str] =
    &["public", "publishable", "anon", "checksum", "hash", "hashed", "example", "test", "dummy", "mock"];
const CREDENTIAL_NAMES: &[&str] = &[
    "token",
    "jwt",
    "auth",
    "authorization",
    "bearer",
    "session",
    "cookie",
    "key",
    "secret",
    "credential",
    "credentials",
];
/// What marks a link that is signed so that it can be handed out.
const SIGNED: &[&str] = &["x-amz-", "x-goog-", "signature=", "sig=", "jwt=", "expires="];
/// What marks a web page, whose keys anyone can read.
const WEB_PAGE: &[&str] = &["<html", "<script", "(function("];

/// Whether the text is a web page, which holds nothing that is not public already.
pub(super) fn is_public(text: &str) -> bool {
    WEB_PAGE.iter().any(|mark| text.contains(mark))
}

/// `found` is the place in `text` of a credential of this `kind`.
pub(super) fn is_live(kind: &str, text: &str, found: Range<usize>) -> bool {
    let before = |bytes| &text[text.floor_char_boundary(found.start.saturating_sub(bytes))..found.start];
    let after = &text[found.end..text.floor_char_boundary(found.end + URL_BYTES)];
    let value = text[found.clone()].trim_start_matches(['\\', '"', '\'']);
    let name = name_before(before(NAME_BYTES));
    let is_named = |names| name.is_some_and(|name| split(name).any(|word| is_one_of(word, names)));
    match kind {
        "private_key" => value.split("-----").any(|part| part.len() > 64),
        "jwt" => {
            has_jwt_header(value)
                && !is_in_a_link(before(URL_BYTES))
                && (name.is_none() || is_named(CREDENTIAL_NAMES))
                && !is_named(PUBLIC)
        }
        "url_password" => {
            could_be_a_password(value) && !["@localhost", "@127."].iter().any(|host| after.starts_with(host))
        }
        "password" => could_be_a_password(value) && !is_named(PUBLIC),
        _ => could_be_a_key(value) && !is_named(PUBLIC) && !is_in_a_signed_link(before(URL_BYTES), after),
    }
}

/// The name that a value is assigned to, where `before` ends in an assignment.
fn name_before(before: &str) -> Option<&str> {
    let padding = ['\\', '"', '\'', ' ', '\t'];
    let name = before.trim_end_matches(padding).strip_suffix([':', '='])?.trim_end_matches(padding);
    name.rsplit(|letter: char| !letter.is_alphanumeric() && !"_-/".contains(letter)).next()
}

fn ends_a_url(letter: char) -> bool {
    letter.is_whitespace() || "\"'<>".contains(letter)
}

fn is_in_a_link(before: &str) -> bool {
    before.rsplit(ends_a_url).next().is_some_and(|start| start.contains("://"))
}

fn is_in_a_signed_link(before: &str, after: &str) -> bool {
    let around = [before.rsplit(ends_a_url).next(), after.split(ends_a_url).next()];
    let url = around.into_iter().flatten().collect::<String>().to_ascii_lowercase();
    SIGNED.iter().any(|mark| url.contains(mark))
}

/// A name in source code has neither digits nor signs.
fn could_be_a_password(value: &str) -> bool {
    let has_signs = value.contains(|letter: char| letter.is_ascii_digit() || "-!@#%^".contains(letter));
    (has_signs && !is_made_up(value)) || could_be_a_key(value)
}

fn could_be_a_key(value: &str) -> bool {
    let is_mixed = value.contains(|letter: char| letter.is_ascii_digit()) && value.contains(char::is_alphabetic);
    value.len() >= KEY_BYTES && (is_mixed || shape::looks_random(value)) && !is_made_up(value)
}

/// Whether the value is code, an example, or ordinary words with a number or a version after them.
fn is_made_up(value: &str) -> bool {
    let lower = value.to_ascii_lowercase();
    let unnumbered = value.trim_end_matches(|letter: char| !letter.is_alphabetic());
    words::is_ordinary(unnumbered.strip_suffix("_v").or(unnumbered.strip_suffix("_V")).unwrap_or(unnumbered))
        || value.contains(['(', '[', '<'])
        || value.ends_with("...")
        || MADE_UP.iter().any(|piece| lower.contains(piece))
}

/// Tracking parameters and cursors have a JWT's shape too, but name no algorithm.
fn has_jwt_header(token: &str) -> bool {
    let header = URL_SAFE_NO_PAD.decode(token.split('.').next().unwrap_or_default());
    header.is_ok_and(|header| memchr::memmem::find(&header, br#""alg""#).is_some())
}
