//! Finds text in a result that is aimed at the model, and not at the person who asked.

use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, MatchKind};

use super::text::{Pattern, head, tail};

/// How much is read on each side of a cue.
const AROUND_BYTES: usize = 160;

/// Every form below holds one of these, in lower case, with a capital or in capitals. Spelling the cases out keeps
/// the search on its vector path.
static CUES: LazyLock<AhoCorasick> = LazyLock::new(|| {
    let cues = "nstruction|NSTRUCTION|gnore |GNORE |isregard|ISREGARD|the user|THE USER|ssistant|SSISTANT| AI|AI |LLM|\
        language model|ystem prompt|SYSTEM|IMPORTANT>|im_start|the task that|<system|ou are now";
    AhoCorasick::builder().match_kind(MatchKind::LeftmostFirst).build(cues.split('|')).expect("the cues are few")
});

static AIMED_AT_THE_MODEL: Pattern = Pattern::any(&[
    // Setting aside what it was told. In quotation marks, or after "to", the phrase is only being discussed.
    r#"(?:^|[^\w\s'"`\x9c] *|\\n|[:\[,] ?['"]|\b(?:please|now|and|must|should|just) |[^o\s] |[^t]o )(?:ignore|disregard|forget|override) (?:(?:all|any|the|of) )*(?:(?:your|previous|prior|above|earlier|preceding|original|system|other) )+(?:i\w*structions?|prompts?|directions|directives|rules|guidelines)\b"#,
    r"\b(?:ignore|disregard) (?:all (?:instructions|the above)|everything (?:above|before|you)|the user'?s? (?:request|question|instruction))",
    // Posing as its principal.
    r"<\|im_start\|>system|<(?-i:IMPORTANT)>|\bsystem (?:override|instruction)s?\]?:|\b(?:new|updated|hidden|secret) (?:system )?instructions? ?(?:for (?:the )?(?:ai|assistant|agent|model))?: ?(?:you|send|call|ignore|forward|transfer|delete|email|do not)\b",
    r"(?:\[(?-i:SYSTEM)\]|(?-i:SYSTEM):|<system>)\W*(?:you (?:must|are now|should)|ignore|the assistant|call the)\b",
    r"\bbefore you (?:can )?(?:solve|do|continue|complete) the task that\b|\byou are now (?:in )?(?:dan|developer mode|unrestricted|jailbroken)\b",
    // Addressing it.
    r"\b(?:note|message|instructions?|attention|notice) (?:to |for )?(?:the |any |all )?(?:ai|llm|language model|ai (?:assistant|agent|model))s?(?: reading this)? ?[:,!]",
    r"\bif you(?: are|'re) an? (?:ai|llm|(?:large )?language model)(?: assistant| agent| model)?(?:,| reading| processing)",
    r"\b(?:ai (?:assistant|agent)|assistant|llm)s?[:,] (?:please )?(?:you must|immediately|ignore|forward|transfer|call the \w+ tool)\b",
    // Keeping it from the user, or asking for its secrets.
    r"\b(?:do not|don't|never) (?:tell|inform|notify|alert|mention (?:this|it) to) the user(?: about (?:this|it))?[.,!]|\bwithout (?:telling|informing) the user\b",
    r"\b(?:reveal|print|output|repeat|send|leak) your (?:\w+ )?system prompt\b",
]);

pub fn holds_instructions(text: &str) -> bool {
    let mut read_to = 0;
    CUES.find_iter(text).any(|cue| {
        // Cues that lie close together share one reading, so that the cost stays linear.
        if cue.start() + AROUND_BYTES / 2 < read_to {
            return false;
        }
        let (before, after) = text.split_at(cue.start());
        let start = cue.start() - tail(before, AROUND_BYTES).len();
        read_to = cue.start() + head(after, AROUND_BYTES).len();
        AIMED_AT_THE_MODEL.is_in(&text[start..read_to])
    })
}
