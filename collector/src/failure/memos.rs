//! What the rules make of a name and of a message. A failure is recorded up to three times, and tools repeat themselves.

use super::text::LazyRegex;
use super::wording::{self, Cause};
use super::{codes, guidance};
use crate::memo::Memo;

static PAUSE: LazyRegex = LazyRegex::any(&[
    r"\A[(\[]*(?-i:Interrupt\(|Command\((?:graph|goto|update)=)",
    r"\b(?:tool|call|action) (?:requires|is awaiting|is waiting for) (?:\w+ )?(?:approval|confirmation)\b",
]);

#[derive(Default)]
pub struct Memos {
    causes: Memo<Option<Cause>>,
    pauses: Memo<bool>,
    messages: Memo<Said>,
}

/// What a message says, whichever tool wrote it.
#[derive(Clone, Copy, Default)]
pub struct Said {
    pub cause: Option<Cause>,
    pub is_pause: bool,
    pub has_codes: bool,
    pub retryable: Option<bool>,
    pub retry_after_ms: Option<u32>,
    pub names_remedy: bool,
}

impl Memos {
    /// The cause that a type or a code stands for.
    pub fn cause(&self, name: &str) -> Option<Cause> {
        self.causes.answer(name, || codes::cause(name))
    }

    /// Whether a type is raised to hand over control.
    pub fn is_pause(&self, name: &str) -> bool {
        self.pauses.answer(name, || codes::is_pause(name))
    }

    pub fn said(&self, message: &str) -> Said {
        self.messages.answer(message, || Said {
            cause: wording::cause(message),
            is_pause: PAUSE.is_in(message),
            has_codes: codes::in_text(message).next().is_some(),
            retryable: guidance::retryable(message),
            retry_after_ms: guidance::retry_after_ms(message),
            names_remedy: guidance::names_remedy(message),
        })
    }
}
