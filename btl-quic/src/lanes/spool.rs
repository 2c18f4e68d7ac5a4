//! The copies that connections keep until they are acknowledged.
//!
//! Left to the allocator, a window's worth of them is given back to the kernel and faulted in again for
//! each burst, which takes as long as sending it.

use std::collections::VecDeque;

use bytes::BytesMut;
use quinn_proto::SendStream;

use crate::records::MAX_FRAME;

/// The most that is copied at once: it leaves with one system call, and is encrypted while it is still in the cache.
const PIECE: usize = MAX_FRAME;
const REEL: usize = 6 * PIECE;
const MOST_REELS: usize = 16;
/// Shorter copies come from the allocator's own caches.
const SHORT: usize = 4 << 10;

#[derive(Default)]
pub struct Spool {
    current: BytesMut,
    /// Oldest first.
    full: VecDeque<BytesMut>,
}

impl Spool {
    /// Gives `stream` as much of the start of `bytes` as it takes, up to a piece, and says how much.
    pub fn write(&mut self, stream: &mut SendStream<'_>, bytes: &[u8]) -> usize {
        if bytes.len() <= SHORT {
            return stream.write(bytes).unwrap_or(0);
        }
        // The first byte finds out whether the windows are open, before the rest is copied.
        let (first, rest) = bytes[..bytes.len().min(PIECE)].split_at(1);
        if stream.write(first) != Ok(1) {
            return 0;
        }
        if self.current.capacity() < rest.len() {
            self.change_reel();
        }
        self.current.extend_from_slice(rest);
        1 + stream.write_chunks(&mut [self.current.split().freeze()]).map_or(0, |written| written.bytes)
    }

    /// The same, with no limit.
    pub fn write_all(&mut self, stream: &mut SendStream<'_>, bytes: &[u8]) -> usize {
        let mut taken = 0;
        for piece in bytes.chunks(PIECE) {
            let len = self.write(stream, piece);
            taken += len;
            if len < piece.len() {
                break;
            }
        }
        taken
    }

    fn change_reel(&mut self) {
        if self.current.try_reclaim(REEL) {
            return;
        }
        let free = self.full.pop_front_if(|oldest| oldest.try_reclaim(REEL));
        let next = free.unwrap_or_else(|| BytesMut::with_capacity(REEL));
        if self.full.len() == MOST_REELS {
            self.full.pop_front();
        }
        let last = std::mem::replace(&mut self.current, next);
        self.full.push_back(last);
    }
}
