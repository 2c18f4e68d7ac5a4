//! Contiguous stand-ins for a user's blocks, for algorithms that cut or combine them.

use ferry_core::coll::{Blocks, Call, ReadSpan, Span};

/// The call's input, packed end to end. It is the user's own memory if that is already so.
#[inline]
pub fn packed_input(call: &Call) -> ReadSpan<'_> {
    let blocks = call.input();
    blocks.span().unwrap_or_else(|| {
        let span = call.scratch(blocks.total());
        blocks.iter().fold(0, |start, block| {
            block.pack(0, span.slice(start..start + block.len()));
            start + block.len()
        });
        span.read_only()
    })
}

/// Where an algorithm puts the call's output, packed end to end.
#[must_use]
pub struct Landing<'c> {
    pub span: Span<'c>,
    /// The user's blocks, unless they are the span.
    home: Option<Blocks<'c>>,
}

impl<'c> Landing<'c> {
    #[inline]
    pub fn new(call: &'c Call) -> Self {
        let blocks = call.output();
        match blocks.span() {
            Some(span) => Self { span, home: None },
            None => Self { span: call.scratch(blocks.total()), home: Some(blocks) },
        }
    }

    /// Gives the user what has landed.
    #[inline]
    pub fn deliver(self) {
        if let Some(blocks) = self.home {
            blocks.iter().fold(0, |start, block| {
                block.unpack(0, self.span.slice(start..start + block.len()));
                start + block.len()
            });
        }
    }
}
