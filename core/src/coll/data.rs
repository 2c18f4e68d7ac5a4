//! Handles on the memory of a call. They are addresses that stay valid for `'c`, and never lend
//! references, since transfers and other processes use the same memory.
//!
//! Each says whether it is `WRITABLE`. A call's input is not, since it is the user's send buffer.

use std::marker::PhantomData;
use std::ops::Range;

use super::RawBlocks;
use crate::{Buffer, FEW_WORDS, Host, copy_bytes};

/// The input or the output of a call: a row of blocks.
#[derive(Clone, Copy, Debug)]
pub struct Blocks<'c, const WRITABLE: bool = true>(pub(super) &'c RawBlocks);

impl<'c, const W: bool> Blocks<'c, W> {
    /// How many there are.
    #[inline]
    pub fn count(self) -> usize {
        self.0.count
    }

    /// One block.
    #[inline]
    pub fn get(self, index: usize) -> Data<'c, W> {
        // SAFETY: a call's lists are valid while it lasts.
        Data { buffer: unsafe { self.0.get(index) }, call: PhantomData }
    }

    /// Every block in turn.
    #[inline]
    pub fn iter(self) -> impl Iterator<Item = Data<'c, W>> + Clone {
        (0..self.count()).map(move |index| self.get(index))
    }

    /// The length of every block, if there are some and all have the same.
    #[inline]
    pub fn common_length(self) -> Option<usize> {
        let len = self.iter().next()?.len();
        (self.0.list.is_null() || self.iter().all(|block| block.len() == len)).then_some(len)
    }

    /// The one block that all of them are, as in a neighbourhood's Allgather.
    #[inline]
    pub fn repeated(self) -> Option<Data<'c, W>> {
        (self.count() == 1 || self.count() > 1 && self.0.list.is_null() && self.0.stride == 0)
            .then(|| self.get(0))
    }

    /// The bytes in all blocks.
    #[inline]
    pub fn total(self) -> usize {
        if self.0.list.is_null() { self.0.first.len * self.0.count } else { self.iter().map(Data::len).sum() }
    }

    /// All the blocks, if they lie end to end.
    #[inline(always)]
    pub fn span(self) -> Option<Span<'c, W>> {
        match self.count() {
            0 => Some(Span::at(std::ptr::null_mut(), 0)),
            1 => self.get(0).span(),
            _ => self.joined(),
        }
    }

    fn joined(self) -> Option<Span<'c, W>> {
        let mut blocks = self.iter().filter(|block| !block.is_empty());
        let first = blocks.next().map_or(Some(Span::at(std::ptr::null_mut(), 0)), Data::span)?;
        blocks.try_fold(first, |all, block| {
            let next = block.span().filter(|next| next.start == all.start.wrapping_add(all.len))?;
            Some(Span { len: all.len + next.len, ..all })
        })
    }

    /// In a [`Neighbor`](super::Kind::Neighbor) call, the rank that each block goes to or comes from.
    #[inline]
    pub fn neighbors(self) -> &'c [u32] {
        if self.0.neighbors.is_null() {
            return &[];
        }
        // SAFETY: there is a neighbour for each block.
        unsafe { std::slice::from_raw_parts(self.0.neighbors, self.0.count) }
    }
}

/// A stream of bytes, which may be scattered in memory.
#[derive(Clone, Copy, Debug)]
pub struct Data<'c, const WRITABLE: bool = true> {
    pub(super) buffer: Buffer,
    call: PhantomData<&'c ()>,
}

/// [`Data`] that may only be read.
pub type ReadData<'c> = Data<'c, false>;

impl<'c, const W: bool> Data<'c, W> {
    /// Its length.
    #[inline]
    pub fn len(self) -> usize {
        self.buffer.len
    }

    /// Whether that is 0.
    #[inline]
    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    /// See [`Host::is_on_device`]. Other ranks' buffers may be anywhere.
    pub fn is_on_device(self, host: Host) -> bool {
        // SAFETY: it is valid for the call.
        unsafe { host.is_on_device(&self.buffer) }
    }

    /// The same bytes, if they are contiguous.
    #[inline]
    pub fn span(self) -> Option<Span<'c, W>> {
        let Buffer { base, len, layout } = self.buffer;
        (layout.is_null() || len == 0).then_some(Span::at(base, len))
    }

    /// Fills `out` from the stream, starting at `offset`.
    #[inline(always)]
    pub fn pack(self, offset: usize, out: Span<'_>) {
        match self.span() {
            Some(span) => out.copy_from(span.slice(offset..offset + out.len)),
            // SAFETY: both are valid, and the slice is gone before anything else uses the span.
            None if !out.is_empty() => unsafe {
                self.buffer.pack(offset, std::slice::from_raw_parts_mut(out.start, out.len));
            },
            None => {}
        }
    }
}

impl Data<'_> {
    /// Copies `bytes` into the stream, starting at `offset`.
    #[inline(always)]
    pub fn unpack<const W: bool>(self, offset: usize, bytes: Span<'_, W>) {
        match self.span() {
            Some(span) => span.slice(offset..offset + bytes.len).copy_from(bytes),
            // SAFETY: as in `pack`.
            None if !bytes.is_empty() => unsafe {
                self.buffer.unpack(offset, std::slice::from_raw_parts(bytes.start, bytes.len));
            },
            None => {}
        }
    }
}

impl<'c> From<Span<'c>> for Data<'c> {
    #[inline]
    fn from(span: Span<'c>) -> Self {
        Self { buffer: Buffer::contiguous(span.start, span.len), call: PhantomData }
    }
}

impl<'c, const W: bool> From<Span<'c, W>> for ReadData<'c> {
    #[inline]
    fn from(span: Span<'c, W>) -> Self {
        Self { buffer: Buffer::contiguous(span.start, span.len), call: PhantomData }
    }
}

impl<'c> From<Data<'c>> for ReadData<'c> {
    #[inline]
    fn from(data: Data<'c>) -> Self {
        Self { buffer: data.buffer, call: PhantomData }
    }
}

/// Contiguous bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span<'c, const WRITABLE: bool = true> {
    start: *mut u8,
    len: usize,
    call: PhantomData<&'c ()>,
}

/// A [`Span`] that may only be read.
pub type ReadSpan<'c> = Span<'c, false>;

impl<'c, const W: bool> Span<'c, W> {
    #[inline]
    const fn at(start: *mut u8, len: usize) -> Self {
        Self { start, len, call: PhantomData }
    }

    /// The same bytes, to be read only.
    #[inline]
    pub const fn read_only(self) -> ReadSpan<'c> {
        Span::at(self.start, self.len)
    }

    /// The address of the first byte.
    #[inline]
    pub fn start(self) -> *mut u8 {
        self.start
    }

    /// How many bytes there are.
    #[inline]
    pub fn len(self) -> usize {
        self.len
    }

    /// Whether there are none.
    #[inline]
    pub fn is_empty(self) -> bool {
        self.len == 0
    }

    /// A part of it.
    #[inline]
    #[must_use]
    pub fn slice(self, range: Range<usize>) -> Self {
        assert!(range.start <= range.end && range.end <= self.len, "slicing past the end of a span");
        Self { start: self.start.wrapping_add(range.start), len: range.end - range.start, ..self }
    }

    /// Copies it to `out`, which is as long.
    #[inline]
    pub fn read(self, out: &mut [u8]) {
        <Span>::at(out.as_mut_ptr(), out.len()).copy_from(self);
    }
}

impl Span<'_> {
    /// No bytes.
    pub const EMPTY: Self = Self::at(std::ptr::null_mut(), 0);

    /// The `len` bytes at `start`.
    ///
    /// # Safety
    /// They may be read and written for the span's lifetime, and no reference to them is alive.
    #[inline]
    pub unsafe fn from_raw(start: *mut u8, len: usize) -> Self {
        Self::at(start, len)
    }

    /// Copies a span of the same length into it. The two may overlap.
    #[inline(always)]
    pub fn copy_from<const W: bool>(self, from: Span<'_, W>) {
        assert!(from.len == self.len, "copying between unequal lengths");
        // SAFETY: both are valid for that length.
        unsafe {
            match from.start.addr().abs_diff(self.start.addr()) {
                0 => {}
                apart if self.len <= apart.min(FEW_WORDS) => copy_bytes(from.start, self.start, self.len),
                _ => std::ptr::copy(from.start, self.start, self.len),
            }
        }
    }

    /// Copies `bytes`, which are as many, into it.
    #[inline]
    pub fn write(self, bytes: &[u8]) {
        self.copy_from(ReadSpan::at(bytes.as_ptr().cast_mut(), bytes.len()));
    }
}
