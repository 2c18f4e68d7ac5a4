//! The convertor that walks the type map and copies one element at a time.

use std::ffi::CStr;
use std::ops::Range;

use ferry_core::convertor::{Convertor, Element, Plan, TypeMap};
use ferry_core::{Component, Error, Host};

/// A type as the `reference` convertor holds it: unchanged.
pub struct Walker(TypeMap);

/// The part of one element that lies in a range of the stream.
pub(crate) struct Piece {
    pub element: Element,
    /// Where the whole element is.
    pub displacement: isize,
    /// Which of its bytes are in the range.
    pub bytes: Range<usize>,
    /// Where in the range they are.
    pub stream: Range<usize>,
}

impl Walker {
    /// Keeps the map.
    pub fn new(map: TypeMap) -> Self {
        Self(map)
    }

    /// Visits the elements in the `len` bytes from `offset` on.
    #[inline]
    pub(crate) fn visit(&self, offset: usize, len: usize, mut visit: impl FnMut(Piece)) {
        let (spans, mut skip) = self.0.elements(offset);
        let mut done = 0;
        for span in spans {
            let mut displacement = span.displacement;
            for _ in 0..span.count {
                if done == len {
                    return;
                }
                let take = (len - done).min(usize::from(span.element.size()) - skip);
                let (bytes, stream) = (skip..skip + take, done..done + take);
                visit(Piece { element: span.element, displacement, bytes, stream });
                (skip, done, displacement) = (0, done + take, displacement.wrapping_add(span.stride));
            }
        }
    }
}

impl Plan for Walker {
    fn size(&self) -> usize {
        self.0.footprint().size
    }

    unsafe fn pack(&self, base: *const u8, offset: usize, out: &mut [u8]) {
        self.visit(offset, out.len(), |piece| {
            let from = base.wrapping_offset(piece.displacement).wrapping_add(piece.bytes.start);
            // SAFETY: the piece is in the range that the caller vouches for.
            unsafe { from.copy_to_nonoverlapping(out[piece.stream].as_mut_ptr(), piece.bytes.len()) }
        });
    }

    unsafe fn unpack(&self, base: *mut u8, offset: usize, bytes: &[u8]) {
        self.visit(offset, bytes.len(), |piece| {
            let to = base.wrapping_offset(piece.displacement).wrapping_add(piece.bytes.start);
            // SAFETY: as in `pack`.
            unsafe { to.copy_from_nonoverlapping(bytes[piece.stream].as_ptr(), piece.bytes.len()) }
        });
    }
}

struct Reference;

ferry_core::component!(convertor, Reference);

impl Component for Reference {
    const NAME: &'static CStr = c"reference";
    const ABOUT: &'static CStr = c"Walks the type map one element at a time, to check other convertors";
    const PRIORITY: i32 = 10;

    fn open(_: Host) -> Result<Self, Error> {
        Ok(Self)
    }
}

impl Convertor for Reference {
    type Plan = Walker;

    fn compile(&mut self, map: TypeMap) -> Result<Walker, Error> {
        Ok(Walker::new(map))
    }
}
