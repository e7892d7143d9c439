//! The collector that the writing commands share.
