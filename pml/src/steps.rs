//! How a message that needs several frames is cut.

use ferry_core::btl::Limits;
use ferry_core::pml::{Transfer, Tx};

const CACHE_LINE: usize = 64;
/// Up to this length a round trip in shared memory gains by the shortest steps, since its receiver can start sooner. On Zen 5
/// that saves up to a tenth, whereas an exchange, or a longer message, loses about as much.
const LONGEST_FINELY_CUT: usize = 512 << 10;

/// The kernel sends a socket's data in segments of just under 64 KiB, and a short one costs about as much as 30 KB do.
const SEGMENT: usize = 65_024;
/// With half as much, a stream of 2 MB messages took up to four times as long, since the kernel kept taking fresh pages.
const ONE_WAY_STEP: usize = 8 * SEGMENT;
/// With twice as much, an exchange took up to twice as long on a connection that BBR paces.
const EXCHANGE_STEP: usize = 4 * SEGMENT;

#[derive(Clone, Copy)]
pub enum Steps {
    /// All are about as long, and lie alike in their cache lines.
    Even { longest: usize },
    /// Each but the last is a multiple of [`Limits::SHARED_STEP`]. Unless ranks take turns on the cores, the receiver's copy of
    /// one `overlaps` the sender's of the next.
    Shared { longest: usize, overlaps: bool },
    /// Each but the last is whole [segments](SEGMENT). That is for transports with still longer frames.
    Socket,
}

impl Steps {
    /// For frames that have `room` for so much data.
    pub fn new(room: usize, shares_memory: bool, is_crowded: bool) -> Self {
        match room - room % Limits::SHARED_STEP {
            longest @ 1.. if shares_memory => Self::Shared { longest, overlaps: !is_crowded },
            _ if room > ONE_WAY_STEP => Self::Socket,
            _ => Self::Even { longest: room },
        }
    }

    /// How much of `len` bytes each frame takes. In an exchange, this process also has receives posted.
    pub fn of(self, len: usize, is_exchange: bool) -> usize {
        len.min(match self {
            Self::Even { longest } => {
                len.div_ceil(len.div_ceil(longest).max(1)).next_multiple_of(CACHE_LINE).min(longest)
            }
            Self::Shared { overlaps: true, .. } if !is_exchange && len <= LONGEST_FINELY_CUT => {
                Limits::SHARED_STEP
            }
            Self::Shared { longest, .. } => longest,
            Self::Socket if is_exchange => EXCHANGE_STEP,
            Self::Socket => ONE_WAY_STEP,
        })
    }

    /// Whether a message that fits in one frame is cut all the same, so that its receiver works meanwhile. It then takes several.
    #[inline(always)]
    pub fn cut_anyway(self, transfer: &Transfer<Tx>, is_exchange: bool) -> bool {
        matches!(self, Self::Socket)
            && (is_exchange || transfer.bytes().is_none())
            && transfer.size() > self.of(usize::MAX, is_exchange)
    }
}
