//! The fetches from one peer.

use std::collections::VecDeque;
use std::rc::Rc;

use ferry_core::Host;
use ferry_core::btl::{Inbox, Region};
use ferry_sys::doorbell::Doorbell;

use super::board::{Board, Piece};
use super::remote::Remote;
use crate::incoming::Source;

/// Posts pieces, copies those that the sender leaves, and reports the fetches in order.
pub struct Fetcher {
    pub source: Rc<Source>,
    remote: Remote,
    chunk: u64,
    /// The fetches that are not yet wholly posted.
    waiting: VecDeque<Fetch>,
    /// The rest, each with the number of the piece after its last.
    posted: VecDeque<(Fetch, u64)>,
    next_piece: u64,
    oldest_piece: u64,
    /// Whether every piece before `oldest_piece` was copied.
    whole: bool,
    host: Host,
}

struct Fetch {
    source: u64,
    target: Region,
    /// How many bytes have been posted.
    done: u64,
    piece_len: u64,
    token: u64,
}

impl Fetcher {
    /// With no helper to share with, a piece is this many chunks, since each system call costs about 1 µs.
    const CHUNKS_ALONE: u64 = 4;

    pub fn new(host: Host, source: Rc<Source>, remote: Remote, chunk: usize) -> Self {
        let next_piece = source.lane.board.posted();
        let (waiting, posted) = Default::default();
        let chunk = chunk as u64;
        Self {
            source,
            remote,
            chunk,
            waiting,
            posted,
            next_piece,
            oldest_piece: next_piece,
            whole: true,
            host,
        }
    }

    pub fn add(&mut self, source: u64, target: Region, token: u64, is_helped: bool, bell: &Doorbell) {
        let left = target.len as u64;
        // An even number of equal pieces lets both sides finish together. Behind other fetches, the
        // sender has work enough without a short one being split.
        let pieces = match left.div_ceil(self.chunk) {
            _ if !is_helped => left.div_ceil((Self::CHUNKS_ALONE * self.chunk).min(1 << 30)).max(1),
            0 | 1 if !self.is_done() => 1,
            pieces => pieces.max(1).next_multiple_of(2),
        };
        let piece_len = left.div_ceil(pieces).next_multiple_of(4096);
        self.waiting.push_back(Fetch { source, target, done: 0, piece_len, token });
        self.post(bell);
    }

    pub fn is_done(&self) -> bool {
        self.waiting.is_empty() && self.posted.is_empty()
    }

    /// Whether `progress` would do anything.
    pub fn is_ready(&self) -> bool {
        self.board().has_unclaimed() || self.board().outcome(self.oldest_piece).is_some()
    }

    pub fn progress(&mut self, inbox: &mut Inbox<'_>, bell: &Doorbell) -> bool {
        let claim = self.board().claim();
        if let Some((number, piece)) = claim {
            self.board().settle(number, self.read(piece));
        }
        let oldest = self.oldest_piece;
        while self.oldest_piece < self.next_piece
            && let Some(copied) = self.board().outcome(self.oldest_piece)
        {
            // The kernel may refuse the sender and yet allow the receiver.
            self.whole &= copied || self.read(self.board().piece(self.oldest_piece));
            self.oldest_piece += 1;
            if let Some((fetch, _)) = self.posted.pop_front_if(|(_, end)| *end == self.oldest_piece) {
                // If the buffer is to blame, copying frames into it would only crash.
                if !self.whole
                    && let Some(fault) = fetch.target.why_unwritable()
                {
                    self.host.fail(fault);
                }
                ferry_sys::valgrind::mark_written(fetch.target.start, fetch.target.len);
                // SAFETY: both sides have finished the pieces that they claimed.
                unsafe { inbox.fetched(fetch.token, std::mem::replace(&mut self.whole, true)) };
            }
        }
        self.post(bell);
        claim.is_some() || oldest != self.oldest_piece
    }

    /// Fails the pieces that the sender, which has died, left unsettled.
    pub fn take_back_pieces(&self) {
        while self.board().claim().is_some() {}
        for number in self.oldest_piece..self.next_piece {
            if self.board().outcome(number).is_none() {
                self.board().settle(number, false);
            }
        }
    }

    fn post(&mut self, bell: &Doorbell) {
        let first = self.next_piece;
        while self.next_piece - self.oldest_piece < Board::CAPACITY
            && let Some(fetch) = self.waiting.front_mut()
        {
            let Fetch { source, target, done, piece_len, .. } = *fetch;
            let len = piece_len.min(target.len as u64 - done);
            let piece = Piece { source: source + done, target: target.start as u64 + done, len: len as u32 };
            self.source.lane.board.post(self.next_piece, piece);
            self.next_piece += 1;
            fetch.done += len;
            if fetch.done == target.len as u64 {
                self.posted.extend(self.waiting.pop_front().map(|fetch| (fetch, self.next_piece)));
            }
        }
        if first != self.next_piece {
            self.source.wake(bell);
        }
    }

    fn read(&self, piece: Piece) -> bool {
        if self.board().is_closed() {
            return false;
        }
        // SAFETY: the piece is part of a target that stays writable until its fetch is reported.
        let result = unsafe { self.remote.read(piece.source, piece.target as *mut u8, piece.len as usize) };
        if let Err(error) = &result {
            self.host.log(2, format_args!("no more single copy from {}: {error}", self.source.peer));
            self.board().close();
        }
        result.is_ok()
    }

    fn board(&self) -> &Board {
        &self.source.lane.board
    }
}
