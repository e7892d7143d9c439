//! What a text's shape says of it: whether it is a sentence, an identifier or a random token.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use callgauge_model::words::{is_one_of, split};
use itertools::Itertools;

/// Words that sentences have and names lack.
const SENTENCE_WORDS: &[&str] = &[
    "am", "are", "can", "could", "he", "her", "him", "his", "how", "i", "is", "me", "my", "now", "our", "please",
    "she", "their", "them", "they", "today", "was", "we", "were", "what", "when", "where", "who", "why", "would",
    "you", "your",
];

/// The same for Chinese, Japanese, Korean and Thai, where they are looked for inside words.
const SENTENCE_PIECES: &[&str] = &[
    "我",
    "你",
    "您",
    "请",
    "請",
    "吗",
    "嗎",
    "的",
    "把",
    "给",
    "給",
    "私の",
    "私は",
    "ください",
    "です",
    "ます",
    "して",
    "세요",
    "니다",
    "줘",
    "ฉัน",
    "กรุณา",
    "ครับ",
    "ค่ะ",
];

const SENTENCE_MARKS: [char; 8] = ['?', '!', '？', '！', '，', '。', '：', '；'];

/// Words that make a phrase the title of an agent.
const ROLES: &str = "advisor agent analyst architect assistant bot consultant coordinator crew developer editor engineer \
    expert manager officer planner representative researcher reviewer specialist team workflow writer \
    agente asistente assistent assistente berater trợ агент ассистент бот помощник βοηθός סוכן مساعد وكيل एजेंट सहायक";

/// The same for Chinese, Japanese, Korean and Thai, where they start or end the title.
const ROLE_PIECES: &[&str] = &[
    "助手",
    "助理",
    "智能体",
    "智能體",
    "代理",
    "专家",
    "專家",
    "分析师",
    "机器人",
    "エージェント",
    "アシスタント",
    "에이전트",
    "ผู้ช่วย",
];

/// The most words that a name has in a script without spaces, unless it is a title.
const MAX_UNSPACED_WORDS: usize = 5;

/// Words that SDKs put before or after the random part of an id.
const ID_WORDS: &[&str] = &[
    "chat",
    "conv",
    "conversation",
    "ctx",
    "mcp",
    "prompt",
    "req",
    "resp",
    "run",
    "ses",
    "sess",
    "session",
    "task",
    "thread",
    "trace",
    "turn",
];

/// About how many words `text` has in scripts that put no spaces between them, judged by their usual lengths.
pub(super) fn unspaced_words(text: &str) -> usize {
    let sixtieths = |letter| match letter {
        '\u{0E00}'..='\u{109F}' | '\u{1780}'..='\u{17FF}' => 12, // Thai, Lao, Tibetan, Burmese and Khmer
        '\u{3040}'..='\u{30FF}' | '\u{FF66}'..='\u{FF9F}' => 15, // Kana
        '\u{AC00}'..='\u{D7AF}' => 20,                           // Hangul
        '\u{2E80}'.. if letter.is_alphabetic() => 30,            // Han
        _ => 0,
    };
    text.chars().map(sixtieths).sum::<usize>().div_ceil(60)
}

pub(super) fn is_sentence_word(word: &str) -> bool {
    is_one_of(word, SENTENCE_WORDS)
}

fn is_role(word: &str) -> bool {
    let word = word.to_lowercase();
    ROLES.split_whitespace().any(|role| role == word)
}

/// Whether each word has a capital, apart from short ones such as `of`.
pub(super) fn is_title_case(text: &str) -> bool {
    text.contains(char::is_uppercase)
        && text.split_whitespace().all(|word| word.len() <= 3 || word.contains(char::is_uppercase))
}

/// Whether a long phrase is the title of a role. A sentence can name a role too, but in the middle and with no capital.
fn is_long_title(words: &[&str]) -> bool {
    let stands_out = |at: usize| at == 0 || at + 1 == words.len() || words[at].starts_with(char::is_uppercase);
    (0..words.len()).any(|at| stands_out(at) && names_a_role(words[at]))
}

/// Whether `text` says what kind of agent it names, as `Triage Agent` does.
pub(super) fn names_a_role(text: &str) -> bool {
    split(text).any(is_role) || ROLE_PIECES.iter().any(|role| text.starts_with(role) || text.ends_with(role))
}

/// Whether `text` reads as something that a person said, and not as a name or a title.
pub(crate) fn is_sentence(text: &str) -> bool {
    let unspaced = unspaced_words(text);
    let has_piece = || SENTENCE_PIECES.iter().any(|piece| text.contains(piece));
    let is_unspaced_title = || ROLE_PIECES.iter().any(|role| text.starts_with(role) || text.ends_with(role));
    if text.contains(SENTENCE_MARKS)
        || (unspaced > 0 && (unspaced > MAX_UNSPACED_WORDS || has_piece()) && !is_unspaced_title())
    {
        return true;
    }
    let sentence_words = split(text).filter(|word| is_sentence_word(word)).count();
    let spaced = text.split_whitespace().filter(|word| word.contains(char::is_alphabetic)).collect_vec();
    let is_title = || is_long_title(&spaced) || (spaced.len() <= 4 && is_title_case(text));
    match spaced.len() {
        ..=2 => split(text).count() >= 5 && (sentence_words >= 2 || split(text).any(|word| is_one_of(word, &["the"]))),
        _ if spaced.iter().all(|word| word.contains(char::is_uppercase)) => sentence_words >= 2 || !is_title(),
        3 => sentence_words > 0,
        _ => sentence_words > 0 || !is_title(),
    }
}

/// Whether `text` is one programmer's identifier, such as `shop.get-order`. A script without spaces cannot show that.
pub(super) fn is_identifier(text: &str) -> bool {
    text.chars().all(|letter| letter.is_alphanumeric() || "_-./:@".contains(letter))
        && unspaced_words(text) == 0
        && !is_sentence(text)
}

/// Whether a run of letters and digits changes between digits, capitals and small letters more often than words do.
pub(super) fn looks_random(run: &str) -> bool {
    let changes = |(one, next): &(u8, u8)| {
        one.is_ascii_digit() != next.is_ascii_digit() || (one.is_ascii_lowercase() && next.is_ascii_uppercase())
    };
    let is_long_hex = run.len() >= 24
        && run.bytes().all(|byte| byte.is_ascii_hexdigit())
        && run.bytes().any(|byte| byte.is_ascii_alphabetic());
    is_long_hex || (run.is_ascii() && 4 * run.bytes().tuple_windows().filter(changes).count() >= run.len())
}

/// The text before and after the first UUID in `text`.
pub(super) fn around_uuid(text: &str) -> Option<(&str, &str)> {
    const LENGTH: usize = 36;
    let fits = |(at, byte): (usize, &u8)| {
        if matches!(at, 8 | 13 | 18 | 23) { *byte == b'-' } else { byte.is_ascii_hexdigit() }
    };
    let start = text.as_bytes().windows(LENGTH).position(|window| window.iter().enumerate().all(fits))?;
    Some((&text[..start], &text[start + LENGTH..]))
}

/// Whether a generator plainly made `id`: it is a UUID or a random token, with at most a usual prefix and a counter.
pub(crate) fn is_opaque(id: &str) -> bool {
    let is_encoded_text = |part: &str| {
        URL_SAFE_NO_PAD.decode(part).is_ok_and(|bytes| bytes.iter().all(|byte| (b' '..=b'~').contains(byte)))
    };
    // Words that are run together change case as often as a token does, but have no digit.
    let is_token = |part: &str| {
        part.len() >= 16 && looks_random(part) && part.contains(char::is_numeric) && !is_encoded_text(part)
    };
    let is_counter = |part: &str| part.len() <= 3 && part.bytes().all(|byte| byte.is_ascii_digit());
    let around = around_uuid(id);
    let (before, after) = around.unwrap_or((id, ""));
    let mut parts = [before, after].into_iter().flat_map(|text| text.split(['-', '_', ':', '#', '/', '.']));
    (around.is_some() || parts.clone().any(is_token))
        && parts.all(|part| is_counter(part) || is_token(part) || is_one_of(part, ID_WORDS))
}
