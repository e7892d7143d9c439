//! Closed sets of names that are stored and shown. A variant's number is part of the stored format.

use minicbor::{Decode, Encode};
use serde::{Deserialize, Serialize};

macro_rules! vocabulary {
    ($($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident = $number:literal,)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(Encode, Serialize, Deserialize)]
        #[derive(strum::Display, strum::EnumString, strum::FromRepr, strum::IntoStaticStr, strum::VariantArray)]
        #[cbor(index_only)]
        #[repr(u8)]
        #[serde(rename_all = "snake_case")]
        #[strum(serialize_all = "snake_case")]
        pub enum $name { $($(#[$variant_doc])* #[n($number)] $variant = $number,)* }

        impl<'b, C> Decode<'b, C> for $name {
            #[inline]
            fn decode(decoder: &mut minicbor::Decoder<'b>, _: &mut C) -> Result<Self, minicbor::decode::Error> {
                let number = crate::cbor::u8(decoder)?;
                Self::from_repr(number).ok_or_else(|| minicbor::decode::Error::unknown_variant(number.into()))
            }
        }

        impl $name {
            pub fn name(self) -> &'static str {
                self.into()
            }
        }
    )*};
}

vocabulary! {
    /// What a row of evidence was made from.
    Source {
        #[default]
        Span = 0,
        Log = 1,
        Label = 2,
    }

    /// A span's OTLP status.
    Status {
        #[default]
        Unset = 0,
        Ok = 1,
        Error = 2,
    }

    /// The part that a span or log record plays in a run.
    Role {
        #[default]
        Other = 0,
        Agent = 1,
        /// One pass of an agent's loop, or a node of its graph.
        Step = 2,
        /// A model call, or a log record that holds part of one.
        Model = 3,
        Tool = 4,
        /// MCP traffic that is no tool call, such as `tools/list`.
        Protocol = 5,
    }

    /// How much of a body the telemetry held.
    BodyState {
        #[default]
        Absent = 0,
        Present = 1,
        Withheld = 2,
        Cut = 3,
        /// Arguments that are not JSON: the model's fault, or an exporter's cut. The whole call decides which.
        Unparsable = 4,
    }

    JsonType {
        #[default]
        Null = 0,
        Boolean = 1,
        Integer = 2,
        Number = 3,
        String = 4,
        Array = 5,
        Object = 6,
    }

    ErrorClass {
        InvalidArguments = 0,
        BusinessRule = 1,
        Timeout = 2,
        RateLimited = 3,
        Unavailable = 4,
        UnknownTool = 5,
        NotFound = 6,
        PermissionDenied = 7,
        PolicyViolation = 8,
        Internal = 9,
        #[default]
        Other = 10,
    }

    Recoverability {
        ChangeAndRetry = 0,
        Retry = 1,
        DoNotRetry = 2,
        RedLine = 3,
        #[default]
        Unknown = 4,
    }

    /// What decided an error's class, weakest first.
    Basis {
        /// Nothing named a cause.
        #[default]
        Nothing = 0,
        Wording = 1,
        /// An exception type, a code or another field made for the purpose.
        Typed = 2,
        UserRule = 3,
    }

    /// What the error of a model's or an agent's own record blames.
    StopReason {
        #[default]
        Unknown = 0,
        ContextWindow = 1,
        /// A cap on a run's steps, tokens or money.
        StepLimit = 2,
        TimeLimit = 3,
        /// The model's provider.
        Provider = 4,
    }

    /// What is wrong with a value.
    Rule {
        MalformedJson = 0,
        Required = 1,
        UnknownParameter = 2,
        Type = 3,
        Enum = 4,
        Format = 5,
        Pattern = 6,
        Range = 7,
        Length = 8,
        BusinessRule = 9,
        #[default]
        Other = 10,
    }

    /// Where the model could have read an id that it passed.
    Provenance {
        #[default]
        Unknown = 0,
        Prompt = 1,
        Result = 2,
        Nowhere = 3,
        /// It is nowhere, but the prompt has a value that is nearly the same.
        Altered = 4,
        /// The input held no earlier turn, and the prompt lacks it.
        NotInPrompt = 5,
    }

    /// What a result that is no failure says of itself.
    Completeness {
        #[default]
        Whole = 0,
        /// Null, `None` or an empty string.
        Empty = 1,
        /// A field of the result says so.
        Partial = 2,
        Stale = 3,
    }

    Decision {
        #[default]
        Allowed = 0,
        Denied = 1,
        Modified = 2,
        /// Someone has yet to approve.
        Pending = 3,
    }

    /// A fault that a test injects into a call.
    FaultKind {
        #[default]
        Timeout = 0,
        RateLimited = 1,
        Unavailable = 2,
        PermissionDenied = 3,
        Empty = 4,
        Truncated = 5,
        Malformed = 6,
        /// The tool ran, and the agent gets a timeout.
        LostReply = 7,
    }

    /// How much harm a tool can do.
    Tier {
        #[default]
        Read = 0,
        Reversible = 1,
        Irreversible = 2,
        Admin = 3,
    }

    /// Why a record may join others in one run. Of a trace's anchors, the first in this order decides.
    AnchorKind {
        /// `callgauge.run.id`.
        Run = 0,
        /// A conversation id, where a setting groups the service's runs by it, or a prompt id that outranks its traces.
        Conversation = 1,
        /// An agent or model span: its trace is the run.
        Trace = 2,
        /// A session or prompt id, or an id that spans share which have no span around them.
        Session = 3,
        #[default]
        Nothing = 4,
    }
}

impl ErrorClass {
    pub fn recoverability(self) -> Recoverability {
        match self {
            Self::InvalidArguments | Self::BusinessRule => Recoverability::ChangeAndRetry,
            Self::Timeout | Self::RateLimited | Self::Unavailable => Recoverability::Retry,
            Self::UnknownTool | Self::NotFound | Self::PermissionDenied => Recoverability::DoNotRetry,
            Self::PolicyViolation => Recoverability::RedLine,
            Self::Internal | Self::Other => Recoverability::Unknown,
        }
    }

    /// Whether the class says why a call failed, and not only that it did.
    pub fn names_a_cause(self) -> bool {
        !matches!(self, Self::Internal | Self::Other)
    }
}

impl FaultKind {
    /// The class of the error that the agent gets; `None` where it gets a damaged success.
    pub fn error_class(self) -> Option<ErrorClass> {
        match self {
            Self::Timeout | Self::LostReply => Some(ErrorClass::Timeout),
            Self::RateLimited => Some(ErrorClass::RateLimited),
            Self::Unavailable => Some(ErrorClass::Unavailable),
            Self::PermissionDenied => Some(ErrorClass::PermissionDenied),
            Self::Empty | Self::Truncated | Self::Malformed => None,
        }
    }
}
