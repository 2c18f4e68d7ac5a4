//! MPI's matching rules in constant expected time, with wildcards.
//!
//! A pattern is a key in which the source, the tag, both or neither is a wildcard. A message has
//! one pattern of each of those four shapes, so each side needs at most four look-ups, and shapes
//! that the program does not use cost nothing.

mod backlog;
mod lists;
mod posted;
mod queue;
#[cfg(test)]
mod tests;
mod unexpected;

use std::hash::{Hash, Hasher};

use ferry_core::pml::Envelope;

pub use backlog::{Backlog, Message, Search};
pub use lists::hash_of_counted;
pub use posted::{Posted, Receive};
pub use unexpected::Unexpected;

const SHAPES: usize = 4;

/// A message's envelope, or a receive's pattern.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Key {
    pub context: u64,
    pub source: i32,
    pub tag: i32,
}

impl Key {
    /// 0 for a key with no wildcard.
    #[inline]
    fn shape(self) -> usize {
        usize::from(self.source == Envelope::ANY_SOURCE) | usize::from(self.tag == Envelope::ANY_TAG) << 1
    }

    #[inline(always)]
    fn has_wildcard(self) -> bool {
        self.source | self.tag < 0
    }

    /// Whether this pattern matches `message`.
    #[inline(always)]
    fn matches(self, message: Self) -> bool {
        self.context == message.context
            && (self.source == message.source || self.source == Envelope::ANY_SOURCE)
            && (self.tag == message.tag || self.tag == Envelope::ANY_TAG)
    }

    /// The pattern of `shape` that matches this message.
    #[inline]
    fn widened(self, shape: usize) -> Self {
        let source = if shape & 1 != 0 { Envelope::ANY_SOURCE } else { self.source };
        let tag = if shape & 2 != 0 { Envelope::ANY_TAG } else { self.tag };
        Self { context: self.context, source, tag }
    }
}

impl From<&Envelope> for Key {
    #[inline]
    fn from(envelope: &Envelope) -> Self {
        Self { context: envelope.context, source: envelope.source, tag: envelope.tag }
    }
}

impl Hash for Key {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u128(
            u128::from(self.context) << 64
                | u128::from(self.source as u32) << 32
                | u128::from(self.tag as u32),
        );
    }
}
