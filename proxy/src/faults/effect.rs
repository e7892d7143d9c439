//! What the agent gets in place of a tool's result.

use callgauge_model::FaultKind;

pub enum Effect {
    /// An error with this message. Nothing in it tells the agent that it was injected.
    Error(&'static str),
    /// A success, whose text this function has damaged.
    Damage(fn(&str) -> String),
}

impl Effect {
    pub fn of(kind: FaultKind) -> Self {
        match kind {
            FaultKind::Timeout | FaultKind::LostReply => Self::Error("Error: the request timed out"),
            FaultKind::RateLimited => Self::Error("Error: 429 Too Many Requests: rate limit exceeded"),
            FaultKind::Unavailable => Self::Error("Error: 503 Service Unavailable"),
            FaultKind::PermissionDenied => Self::Error("Error: 403 Forbidden: permission denied"),
            FaultKind::Empty => Self::Damage(|_| String::new()),
            FaultKind::Truncated => Self::Damage(|text| text[..text.floor_char_boundary(text.len() / 2)].into()),
            FaultKind::Malformed => Self::Damage(garbled),
        }
    }
}

/// Text that is no longer JSON, whatever it was, and has lost every eighth character.
fn garbled(text: &str) -> String {
    let letters = text.chars().enumerate().map(|(at, letter)| if at % 8 == 7 { '\u{fffd}' } else { letter });
    std::iter::once('\u{fffd}').chain(letters.filter(|letter| !"\"}]".contains(*letter))).collect()
}
