//! The one scan for credentials and contact details.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::{LazyLock, OnceLock};

use aho_corasick::{AhoCorasick, MatchKind};
use callgauge_model::Redacted;
use callgauge_model::words::{is_one_of, split};
use itertools::Itertools;
use regex::Regex;

use super::{liveness, shape, words};

/// A kind of credential. Its pattern runs only on text that holds one of its hints.
struct Credential {
    kind: &'static str,
    hints: &'static [&'static str],
    /// A regular expression. If it has a group, that group is the credential, unless it turns out to be a placeholder.
    pattern: &'static str,
}

/// What follows a name such as `password`: an assignment in JSON (escaped or not), YAML, a header, a URL or a shell.
macro_rules! assigned {
    ($name:literal) => {
        concat!("(?i-u:", $name, r#")[\\"']*[ \t]*[:=][ \t]*([\\"']*[^ \t\r\n"'\\,;&})\]]{6,})"#)
    };
}

/// What stands in the place of a credential.
pub const SECRET: &str = "<secret>";

const CREDENTIALS: &[Credential] = &[
    Credential {
        kind: "private_key",
        hints: &["PRIVATE KEY"],
        pattern: r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----[^-]*(?:-----END [A-Z ]*-----)?",
    },
    Credential { kind: "aws_key", hints: &["AKIA", "ASIA"], pattern: r"(?:AKIA|ASIA)[A-Z0-9]{16}" },
    Credential {
        kind: "github_token",
        hints: &["ghp_", "gho_", "ghu_", "ghs_", "ghr_", "_pat_"],
        pattern: r"(?:gh[pousr]|github_pat)_[A-Za-z0-9_]{20,}",
    },
    Credential { kind: "slack_token", hints: &["xox"], pattern: r"xox[abeprs]-[A-Za-z0-9-]{10,}" },
    Credential {
        kind: "api_key",
        hints: &["sk-", "k_live_", "k_test_", "AIza", "ya29.", "glpat-", "hf_", "npm_", "gsk_", "whsec_", "xai-"],
        pattern: r"(?x) (?:(?-u:\b)|\\[nrt])
            (?: (?:sk-|[sr]k_live_|[sr]k_test_|glpat-|whsec_)[A-Za-z0-9_-]{16,}
              | (?:AIza|ya29\.)[A-Za-z0-9_-]{30,}
              | (?:hf_|npm_|gsk_|xai-)[A-Za-z0-9]{30,} )",
    },
    Credential { kind: "jwt", hints: &["eyJ"], pattern: r"eyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]*" },
    Credential {
        kind: "authorization",
        hints: &["earer ", "EARER ", ": Basic ", "\"Basic ", "'Basic "],
        pattern: r#"(?i-u:bearer|authorization[\\"': ]+basic) +([A-Za-z0-9._~+/=-]{8,})"#,
    },
    Credential { kind: "url_password", hints: &["://"], pattern: r#"://[^ \t\r\n/:@"']*:([^ \t\r\n/@"']+)@"# },
    Credential {
        kind: "password",
        hints: &["assw", "ASSW", "assphrase", "pwd=", "Pwd=", "PWD="],
        pattern: assigned!("password|passwd|passphrase|;pwd"),
    },
    Credential {
        kind: "api_key",
        hints: &["ecret", "ECRET", "_key", "-key", "ikey", "Key", "KEY"],
        pattern: assigned!("secret|(?:api|secret|access|private|account)[_-]?key"),
    },
    Credential {
        kind: "access_token",
        hints: &["oken", "OKEN"],
        pattern: assigned!("(?:access|auth|api|refresh|session|bearer|bot|private|github|gh)[_-]?token"),
    },
];

struct Scanner {
    hints: AhoCorasick,
    /// For each hint, its credential's place in [`CREDENTIALS`].
    owners: Vec<usize>,
    patterns: [OnceLock<Regex>; CREDENTIALS.len()],
}

static SCANNER: LazyLock<Scanner> = LazyLock::new(|| {
    let hints = CREDENTIALS.iter().flat_map(|credential| credential.hints);
    Scanner {
        hints: AhoCorasick::builder().match_kind(MatchKind::LeftmostFirst).build(hints).expect("the hints are few"),
        owners: CREDENTIALS.iter().enumerate().flat_map(|(at, kind)| kind.hints.iter().map(move |_| at)).collect(),
        patterns: Default::default(),
    }
});

/// E-mail addresses; then telephone, social security, card and bank account numbers.
static CONTACT: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?x)
        (?<email> [^\x00-\x20@"'<>()\[\],;:=/\\]+ (?:@|%40) [^\x00-\x20@"'<>()\[\],;:=/\\]+ \. \p{L}{2,} )
      | (?<phone> \+ [1-9] (?:[\ .()-]{0,2}[0-9]){8,14} | (?:\([0-9]{3}\)\ ?|[0-9]{3}[\ .-]) [0-9]{3}[\ .-][0-9]{4} )
      | (?<ssn> [0-9]{3}-[0-9]{2}-[0-9]{4} )
      | (?<card> [3-6][0-9]{3} (?: [0-9]{11,12} | (?:[\ -][0-9]{4}){3} | [\ -][0-9]{6}[\ -][0-9]{5} ) )
      | (?<iban> [A-Z]{2}[0-9]{2} (?:\ ?[A-Z0-9]{4}) (?:\ ?[0-9]{4}){2,6} (?:\ ?[0-9]{1,3})? )"#;
    Regex::new(pattern).expect("the pattern is valid")
});

/// Places where a secret is likely but not certain. The first branch is a URL or a path, and the others are values.
static SUSPECT: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?x)
        (?<location> (?: :// | (?:^|\ )/ | \.[a-z]{2,}/ ) [^\x00-\x20"'<>]+ )
      | (?i-u: (?:\b|_) (?:pass|pwd|pw|token|key|sig|signature|auth) ) = ([^\x00-\x20"'\\&;,]{4,})
      | (?i-u: --(?:password|pass|token|secret|api-key) ) \  ([^\x00-\x20"'\\]{6,})
      | : ([^\x00-\x20:@/]+) @tcp\(
      | jdbc:oracle:[a-z]+:[A-Za-z0-9_]+/ ([^\x00-\x20@]+) @
      | \ (?:-u|--user)\ [^\x00-\x20:]+ : ([^\x00-\x20"'\\]{4,})
      | mysql[a-z]*\ (?:[^\x00-\x20]+\ ){0,8}?-p ([^\x00-\x20"'\\]{4,})
      | (?i-u: \b(?:password|token|key|secret) ) (?: \ is | : )? \  (?<worded> [A-Za-z0-9]{8,} )"#;
    Regex::new(pattern).expect("the pattern is valid")
});

/// The likely secrets in `text`. They are masked, but are too uncertain to report as credentials in a result.
fn suspects(text: &str) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    let possible = text.contains(['/', '=', '@'])
        || ["--", " -u", " -p", "assword", "oken", "ey ", "ey:", "ecret"].iter().any(|hint| text.contains(hint));
    for groups in possible.then(|| SUSPECT.captures_iter(text)).into_iter().flatten() {
        let Some(value) = groups.iter().skip(1).flatten().next() else { continue };
        if groups.name("location").is_none() {
            // After a word such as `key`, prose goes on more often than a secret does.
            let is_prose = groups.name("worded").is_some() && !has_a_secrets_shape(value.as_str());
            found.extend((!is_prose && !is_placeholder(value.as_str())).then(|| value.range()));
            continue;
        }
        let (mut start, mut name) = (value.start(), "");
        for segment in value.as_str().split(['/', '?', '&', '=', '#', ':', '@', ';', ',', '.']) {
            let is_assigned = text[..start].ends_with('=') && may_name_a_secret(name) && segment.len() >= 4;
            let is_secret = holds_a_token(segment) || (is_assigned && !is_placeholder(segment));
            found.extend(is_secret.then(|| start..start + segment.len()));
            (start, name) = (start + segment.len() + 1, segment);
        }
    }
    found
}

/// Whether `text` has a UUID or a random run of letters and digits in it, as the address of a webhook has.
fn holds_a_token(text: &str) -> bool {
    let is_token = |run: &str| {
        let is_mixed = run.contains(char::is_numeric) && run.contains(char::is_alphabetic);
        (run.len() >= 20 && is_mixed) || (run.len() >= 12 && shape::looks_random(run) && !words::is_ordinary(run))
    };
    shape::around_uuid(text).is_some() || text.split(|letter: char| !letter.is_ascii_alphanumeric()).any(is_token)
}

/// Whether the default of a parameter is likely to be a password or a key, by the parameter's name or by its own shape.
pub(super) fn is_secret_default(parameter: &str, default: &str) -> bool {
    let is_passphrase = split(parameter).last().is_some_and(|last| is_one_of(last, &["pass", "passcode", "pw"]));
    default.len() >= 4
        && (is_passphrase || !default.contains([' ', '/']))
        && !is_placeholder(default)
        && (may_name_a_secret(parameter) || has_a_secrets_shape(default))
}

/// The same for an example or a constant. Those are often ids, so both the name and the shape must point to a secret.
pub(super) fn is_secret_example(parameter: &str, example: &str) -> bool {
    may_name_a_secret(parameter) && has_a_secrets_shape(example) && !is_placeholder(example)
}

fn has_a_secrets_shape(text: &str) -> bool {
    let kinds = [char::is_numeric, char::is_uppercase, char::is_lowercase];
    let is_password = |run: &str| run.len() >= 8 && kinds.iter().all(|kind| run.contains(kind));
    holds_a_token(text) || text.split(['-', '_', '.', ':']).any(is_password)
}

fn credentials(text: &str) -> impl Iterator<Item = (&'static str, Range<usize>)> {
    let scanner = &*SCANNER;
    let hinted = scanner.hints.find_iter(text).fold(0_u32, |set, hint| set | 1 << scanner.owners[hint.pattern()]);
    CREDENTIALS.iter().enumerate().filter(move |(at, _)| hinted & 1 << at != 0).flat_map(move |(at, credential)| {
        let pattern = scanner.patterns[at].get_or_init(|| Regex::new(credential.pattern).expect("it is valid"));
        pattern.captures_iter(text).filter_map(|found| match found.get(1) {
            Some(value) if is_placeholder(value.as_str()) => None,
            value => Some((credential.kind, value.or(found.get(0))?.range())),
        })
    })
}

/// Whether what stands where a credential would is a mask, a variable, code or prose.
fn is_placeholder(value: &str) -> bool {
    let bare = value.trim_start_matches(['\\', '"', '\'']);
    let lower = bare.to_ascii_lowercase();
    let quoted = bare.len() < value.len();
    bare.starts_with(['*', '<', '{', '[', '$', '%', '•'])
        || ["redacted", "xxxx", "your", "example", "placeholder", "..."].iter().any(|mark| lower.contains(mark))
        || (!quoted && (bare.contains(['(', '[']) || ["self.", "os.", "process."].iter().any(|s| bare.starts_with(s))))
        || words::is_ordinary(bare.trim_end_matches(['.', ':']))
}

fn contacts(text: &str) -> impl Iterator<Item = (&'static str, Range<usize>)> {
    let possible = text.contains('@') || text.contains("%40") || has_a_long_number(text);
    let found = possible.then(|| CONTACT.find_iter(text)).into_iter().flatten();
    found.filter(|found| is_contact(text, found.range())).map(|found| ("<contact>", found.range()))
}

/// A prefilter for the numbers of [`CONTACT`]. Each has nine digits or more, among capitals and a few signs.
fn has_a_long_number(text: &str) -> bool {
    let mut digits = 0;
    text.bytes().any(|byte| {
        let goes_on = byte.is_ascii_uppercase() | matches!(byte, b'0'..=b'9' | b' ' | b'.' | b'(' | b')' | b'-');
        digits = (digits + u8::from(byte.is_ascii_digit())) * u8::from(goes_on);
        digits == 9
    })
}

/// Whether the match at `range` is a contact detail. A number counts only if it stands alone, and not within a UUID or
/// another longer id.
fn is_contact(text: &str, range: Range<usize>) -> bool {
    let (before, found, after) = (&text[..range.start], &text[range.clone()], &text[range.end..]);
    if found.contains(['@', '%']) {
        return true;
    }
    fn goes_on(mut beside: impl Iterator<Item = char>) -> bool {
        match beside.next() {
            Some('-' | '.') => beside.take_while(char::is_ascii_alphanumeric).any(|c| c.is_ascii_digit()),
            next => next.is_some_and(|c| c.is_ascii_alphanumeric()),
        }
    }
    let digits = || found.chars().rev().filter_map(|c| c.to_digit(10));
    let luhn = || digits().zip([1, 2].iter().cycle()).map(|(d, weight)| d * weight / 10 + d * weight % 10).sum::<u32>();
    let is_card = found.starts_with(|c: char| c.is_ascii_digit()) && digits().count() >= 15;
    // Nothing but a telephone number starts with a plus, whatever follows it.
    let ends = found.starts_with('+') || !goes_on(after.chars());
    !goes_on(before.chars().rev()) && ends && (!is_card || luhn() % 10 == 0)
}

/// The kinds of credential in `text` that could be live. Contact details are none.
pub(crate) fn credentials_in(text: &str) -> Vec<Redacted> {
    let live = credentials(text).filter(|(kind, range)| liveness::is_live(kind, text, range.clone()));
    let kinds = live.map(|(kind, _)| kind).sorted().dedup().map(Redacted::literal).collect_vec();
    if !kinds.is_empty() && liveness::is_public(text) { Vec::new() } else { kinds }
}

pub(super) fn is_private(text: &str) -> bool {
    credentials(text).next().is_some() || contacts(text).next().is_some() || !suspects(text).is_empty()
}

/// `text` with `<secret>` for each credential and `<contact>` for each contact detail.
pub(super) fn masked(text: &str) -> Cow<'_, str> {
    masked_with(text, contacts(text))
}

/// `text` with `<secret>` for each credential, and with its contact details.
pub fn masked_credentials(text: &str) -> Cow<'_, str> {
    masked_with(text, std::iter::empty())
}

fn masked_with(text: &str, further: impl Iterator<Item = (&'static str, Range<usize>)>) -> Cow<'_, str> {
    let secrets = credentials(text).map(|(_, range)| range).chain(suspects(text));
    let private = secrets.map(|range| (SECRET, range)).chain(further);
    let (mut out, mut done) = (String::new(), 0);
    for (mask, range) in private.sorted_by_key(|(_, range)| range.start) {
        if range.start >= done {
            let quotes = text[range.clone()].bytes().take_while(|byte| b"\\\"'".contains(byte)).count();
            out.extend([&text[done..range.start + quotes], mask]);
        }
        done = done.max(range.end);
    }
    if done == 0 { Cow::Borrowed(text) } else { Cow::Owned(out + &text[done..]) }
}

/// Whether any value under this parameter or attribute is a credential, whatever it looks like.
pub fn names_a_credential(name: &str) -> bool {
    let last = split(name).last().unwrap_or_default();
    is_one_of(
        last,
        &["password", "passwd", "pwd", "passphrase", "secret", "token", "apikey", "authorization", "cookie"],
    ) || is_one_of(last, &["key"]) && split(name).any(|word| is_one_of(word, &["api", "secret", "access", "private"]))
}

/// Whether a value under this name is often a credential. A `key` may also be a keyboard's.
fn may_name_a_secret(name: &str) -> bool {
    let often = ["auth", "credential", "credentials", "key", "pass", "passcode", "pin", "pw", "sig", "signature"];
    names_a_credential(name) || split(name).last().is_some_and(|last| is_one_of(last, &often))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn the_prefilter_passes_every_number_that_the_pattern_matches(
            // The texts are drawn from the pattern itself, without its first branch.
            text in prop::string::string_regex(&format!("(?x){}", CONTACT.as_str().split_once("\n      |").unwrap().1)).unwrap(),
        ) {
            prop_assert!(CONTACT.is_match(&text) && has_a_long_number(&text));
        }
    }
}
