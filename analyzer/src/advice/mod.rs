//! Advice: what to fix next.
