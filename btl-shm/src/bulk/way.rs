//! What a sender that waits does for a long message.

use ferry_core::btl::Region;
use ferry_sys::cache::Distance;
use ferry_sys::mappings::{self, Mapping};

/// Frames crash on a hole in a buffer, where a single copy names it. Beyond this length it is worth looking for one first.
const LONGEST_UNCHECKED: usize = 4 << 20;
/// Frames save about as much time on this many bytes as it takes to read of one mapping.
const BYTES_PER_MAPPING: usize = 16 << 10;

/// The sender's choice, which travels in the ticket. Unless the sender waits, the receiver copies alone.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Way {
    /// Nothing.
    Alone,
    /// It writes some of the pieces.
    Helped,
    /// It sends frames.
    Frames,
    /// It sends frames, unless the receiver has something to send too. Between distant caches a helper only gets in the
    /// way, and two single copies are quicker than frames in both directions.
    OneWayFrames,
}

impl Way {
    pub fn new(distance: Distance, source: Region) -> Self {
        let way = if distance.favours_relay(source.len) {
            Self::Frames
        } else if distance.is_far() {
            Self::OneWayFrames
        } else {
            Self::Helped
        };
        way.for_buffer(source, false)
    }

    /// The same, unless frames might meet a hole in one side's `buffer`.
    pub fn for_buffer(self, buffer: Region, is_written: bool) -> Self {
        let is_checked = self.may_use_frames() && buffer.len > LONGEST_UNCHECKED;
        if is_checked && !is_surely_whole(buffer, is_written) { Self::Helped } else { self }
    }

    pub fn may_use_frames(self) -> bool {
        matches!(self, Self::Frames | Self::OneWayFrames)
    }

    pub fn from_word(word: u64) -> Self {
        [Self::Helped, Self::Frames, Self::OneWayFrames]
            .into_iter()
            .find(|&way| way as u64 == word)
            .unwrap_or(Self::Alone)
    }
}

#[inline(never)]
fn is_surely_whole(buffer: Region, is_written: bool) -> bool {
    let range = buffer.start.addr()..buffer.start.addr().saturating_add(buffer.len);
    let suits = |mapping: &Mapping| mapping.is_readable && (mapping.is_writable || !is_written);
    mappings::all().is_ok_and(|all| {
        mappings::cover(all.take(buffer.len / BYTES_PER_MAPPING), range.clone(), suits).end >= range.end
    })
}
