//! How a message that needs several frames is cut.

use ferry_core::btl::Limits;
use ferry_core::pml::{Transfer, Tx};

const CACHE_LINE: usize = 64;
/// Up to this length a round trip in shared memory gains by the shortest steps, since its receiver can start sooner. On Zen 5
/// that saves up to a tenth, whereas an exchange, or a longer message, loses about as much.
const LONGEST_FINELY_CUT: usize = 512 << 10;

/// The most data in a frame that is packed, so that the receiver unpacks meanwhile, or that is part of an exchange. Over a socket that
/// is paced by BBR, an exchange of 750 KB took up to half as long again in one frame. With Reno it took a twelfth less.
const LONGEST_INTERLEAVED: usize = 256 << 10;

#[derive(Clone, Copy)]
pub enum Steps {
    /// All are about as long, and lie alike in their cache lines.
    Even { longest: usize },
    /// Each but the last is a multiple of [`Limits::SHARED_STEP`]. Unless ranks take turns on the cores, the receiver's copy of
    /// one `overlaps` the sender's of the next.
    Whole { longest: usize, overlaps: bool },
}

impl Steps {
    /// How much of the first `len` bytes of `transfer` each frame takes. In an exchange, this process also has receives posted.
    pub fn of(self, transfer: &Transfer<Tx>, len: usize, is_exchange: bool) -> usize {
        len.min(match self {
            Self::Even { longest } => {
                let longest = if gains_by_cutting(transfer, is_exchange) {
                    longest.min(LONGEST_INTERLEAVED)
                } else {
                    longest
                };
                len.div_ceil(len.div_ceil(longest).max(1)).next_multiple_of(CACHE_LINE).min(longest)
            }
            Self::Whole { overlaps: true, .. } if !is_exchange && len <= LONGEST_FINELY_CUT => {
                Limits::SHARED_STEP
            }
            Self::Whole { longest, .. } => longest,
        })
    }
}

/// Whether a message is better cut even if it fits in one frame.
#[inline(always)]
pub fn gains_by_cutting(transfer: &Transfer<Tx>, is_exchange: bool) -> bool {
    transfer.size() > LONGEST_INTERLEAVED && (is_exchange || transfer.bytes().is_none())
}
