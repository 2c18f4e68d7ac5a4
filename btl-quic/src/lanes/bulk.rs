//! Bulk data: a stream for each fetch, which holds the fetch's token and then the bytes.
//!
//! Users' memory is touched only in the rank's own calls, never by the helper thread.

use std::collections::VecDeque;

use ferry_core::PeerId;
use ferry_core::btl::{Inbox, Region};
use hashbrown::HashMap;
use quinn_proto::{Dir, StreamId};

use super::{Lanes, Route};
use crate::records::{Malformed, Record};

const TOKEN_LEN: usize = 8;

#[derive(Default)]
pub struct Bulk {
    offers: HashMap<u64, Region>,
    offers_made: u64,
    /// By peer, what it has pulled, in order. No queue is empty.
    pushes: HashMap<PeerId, VecDeque<Push>>,
    targets: HashMap<(PeerId, u64), Region>,
}

struct Push {
    offer: u64,
    token: [u8; TOKEN_LEN],
    len: usize,
    stream: Option<StreamId>,
    /// The token counts too.
    written: usize,
}

/// How far an incoming stream has been read.
#[derive(Default)]
pub struct Arriving {
    token: [u8; TOKEN_LEN],
    /// The token counts too.
    read: usize,
}

impl Lanes {
    pub fn offer(&mut self, source: Region) -> u64 {
        self.bulk.offers_made += 1;
        self.bulk.offers.insert(self.bulk.offers_made, source);
        self.bulk.offers_made
    }

    pub fn release(&mut self, offer: u64) {
        self.bulk.offers.remove(&offer);
    }

    pub fn fetch(&mut self, peer: PeerId, offer: u64, target: Region, token: u64) {
        self.bulk.targets.insert((peer, token), target);
        Record::Pull { offer, len: target.len as u64, token }.write(0, &mut self.unsettle(peer).backlog);
        self.flush(peer, &[]);
        self.wire.transmit();
    }

    /// Writes the next piece for each peer that has pulled.
    pub fn push_bulk(&mut self) -> bool {
        let mut moved = false;
        self.bulk.pushes.retain(|peer, queue| {
            let (Some(Route::Open(handle, _)), Some(push)) =
                (self.lanes.get(peer).map(|lane| &lane.route), queue.front_mut())
            else {
                return false;
            };
            let (Some(connection), Some(source)) =
                (self.wire.connection(*handle), self.bulk.offers.get(&push.offer))
            else {
                return false;
            };
            push.stream = push.stream.or_else(|| connection.streams().open(Dir::Uni));
            let Some(mut stream) = push.stream.map(|stream| connection.send_stream(stream)) else {
                return true;
            };
            // SAFETY: an offer is readable until it is released, and `pulled` checked the length.
            let bytes = unsafe { std::slice::from_raw_parts(source.start, push.len) };
            let before = push.written;
            if let Some(rest) = push.token.get(push.written..).filter(|rest| !rest.is_empty()) {
                push.written += stream.write(rest).unwrap_or(0);
            }
            if let Some(rest) = push.written.checked_sub(TOKEN_LEN).map(|offset| &bytes[offset..]) {
                push.written += self.spool.write(&mut stream, rest);
            }
            moved |= push.written != before;
            if push.written == TOKEN_LEN + push.len && stream.finish().is_ok() {
                queue.pop_front();
            }
            !queue.is_empty()
        });
        moved
    }
}

impl Bulk {
    pub fn abandon(&mut self, peer: PeerId) {
        self.pushes.remove(&peer);
        self.targets.retain(|&(from, _), _| from != peer);
    }

    pub fn pulled(&mut self, peer: PeerId, offer: u64, len: u64, token: u64) -> Result<(), Malformed> {
        self.offers.get(&offer).filter(|source| len <= source.len as u64).ok_or(Malformed)?;
        let push = Push { offer, token: token.to_le_bytes(), len: len as usize, stream: None, written: 0 };
        self.pushes.entry(peer).or_default().push_back(push);
        Ok(())
    }

    /// Stores a stream's next chunk, and reports its fetch if that was the last.
    pub fn store(
        &mut self,
        peer: PeerId,
        arriving: &mut Arriving,
        chunk: &[u8],
        trusted: bool,
        inbox: &mut Inbox<'_>,
    ) -> Result<(), Malformed> {
        let missing = arriving.token.get_mut(arriving.read..).unwrap_or_default();
        let (head, data) = chunk.split_at(chunk.len().min(missing.len()));
        missing[..head.len()].copy_from_slice(head);
        arriving.read += head.len();
        let Some(offset) = arriving.read.checked_sub(TOKEN_LEN) else { return Ok(()) };
        let token = u64::from_le_bytes(arriving.token);
        let target = *self
            .targets
            .get(&(peer, token))
            .filter(|target| trusted && offset + data.len() <= target.len)
            .ok_or(Malformed)?;
        // SAFETY: a target is writable until its fetch is reported, and the range was just checked.
        unsafe { std::ptr::copy_nonoverlapping(data.as_ptr(), target.start.add(offset), data.len()) };
        arriving.read += data.len();
        if offset + data.len() == target.len {
            self.targets.remove(&(peer, token));
            // SAFETY: the target has just been forgotten.
            unsafe { inbox.fetched(token, true) };
        }
        Ok(())
    }
}
