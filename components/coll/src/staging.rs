//! Contiguous stand-ins for a user's blocks, for algorithms that cut or combine them.

use ferry_core::coll::{Blocks, Call, ReadSpan, Span};

/// The call's input, packed end to end. It is the user's own memory if that is already so.
#[inline(always)]
pub fn packed_input(call: &Call) -> ReadSpan<'_> {
    call.input().span().unwrap_or_else(|| pack(call))
}

#[inline(never)]
fn pack(call: &Call) -> ReadSpan<'_> {
    let span = call.scratch(call.input().total());
    call.input().iter().fold(0, |start, block| {
        block.pack(0, span.slice(start..start + block.len()));
        start + block.len()
    });
    span.read_only()
}

/// Where an algorithm puts the call's output, packed end to end.
#[must_use]
pub struct Landing<'c> {
    pub span: Span<'c>,
    /// The user's blocks, unless they are the span.
    home: Option<Blocks<'c>>,
}

impl<'c> Landing<'c> {
    #[inline(always)]
    pub fn new(call: &'c Call) -> Self {
        let blocks = call.output();
        match blocks.span() {
            Some(span) => Self { span, home: None },
            None => Self { span: call.scratch(blocks.total()), home: Some(blocks) },
        }
    }

    /// For an algorithm whose output is not the user's.
    #[inline(always)]
    pub fn at(span: Span<'c>) -> Self {
        Self { span, home: None }
    }

    /// Gives the user what has landed.
    #[inline(always)]
    pub fn deliver(&self) {
        if let Some(blocks) = self.home {
            unpack(self.span, blocks);
        }
    }
}

#[inline(never)]
fn unpack(span: Span<'_>, blocks: Blocks<'_>) {
    blocks.iter().fold(0, |start, block| {
        block.unpack(0, span.slice(start..start + block.len()));
        start + block.len()
    });
}
