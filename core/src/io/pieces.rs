//! Many pieces of a file, described by their strides.

use std::io::Result;
use std::ops::Range;

use super::File;

/// Evenly spaced pieces of a file, of which there is at least one and none is empty.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Pieces {
    /// Where the first is, from the call's origin.
    pub offset: u32,
    /// The bytes of each.
    pub len: u32,
    /// How many there are.
    pub count: u32,
    /// The distance from each to the next.
    pub stride: u32,
}

impl Pieces {
    /// How many pieces a list has.
    pub fn total(list: &[Self]) -> u64 {
        list.iter().map(|pieces| u64::from(pieces.count)).sum()
    }

    /// Where each of them lies in the file.
    #[inline]
    pub fn places(self, origin: u64) -> impl DoubleEndedIterator<Item = Range<u64>> {
        (0..u64::from(self.count)).map(move |index| {
            let start = origin + u64::from(self.offset) + index * u64::from(self.stride);
            start..start + u64::from(self.len)
        })
    }
}

/// [`File::write_pieces`] with a call of [`File::write`] for each piece, or for those that touch one another.
pub fn write_each(
    file: &(impl File + ?Sized),
    origin: u64,
    pieces: &[Pieces],
    mut bytes: &[u8],
) -> Result<()> {
    let mut places = pieces.iter().flat_map(|pieces| pieces.places(origin)).peekable();
    while let Some(mut run) = places.next() {
        while let Some(next) = places.next_if(|next| next.start == run.end) {
            run.end = next.end;
        }
        let (now, later) = bytes.split_at((run.end - run.start) as usize);
        file.write(run.start, now)?;
        bytes = later;
    }
    Ok(())
}
