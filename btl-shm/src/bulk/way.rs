//! What a sender that waits does for a long message.

use ferry_sys::cache::Distance;

/// Within a core complex of a Zen 3, frames carry 27 GB/s, and a single copy that both ranks share 16 to 20, since the
/// kernel pins each page. Longer messages are not in the cache, where a second copy is cheap.
const LONGEST_IN_CACHE: usize = 4 << 20;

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
    pub fn new(distance: Distance, len: usize) -> Self {
        if distance.is_far() {
            Self::OneWayFrames
        } else if distance.is_close() && len <= LONGEST_IN_CACHE {
            Self::Frames
        } else {
            Self::Helped
        }
    }

    pub fn from_word(word: u64) -> Self {
        [Self::Helped, Self::Frames, Self::OneWayFrames]
            .into_iter()
            .find(|&way| way as u64 == word)
            .unwrap_or(Self::Alone)
    }
}
