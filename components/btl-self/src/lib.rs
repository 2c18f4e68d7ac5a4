//! The transport from a process to itself: a bounded queue of frames, and `memmove` for bulk data.

use ferry_core::btl::{Btl, Inbox, Limits, Pace, Region, Sent, Ticket};
use ferry_core::{Component, Error, Host, Param, PeerId, Sleep};

const EAGER_LIMIT: Param = Param::size(
    c"btl_self_eager_limit",
    c"64k",
    c"The longest message that a rank sends to itself before the receive is posted",
);

/// Small enough that a frame is still in the cache when it is unpacked.
const MAX_FRAME: usize = 32 << 10;
/// The queue refuses frames once it holds this much.
const QUEUE_BYTES: usize = 128 << 10;

struct Loopback {
    me: PeerId,
    eager_limit: usize,
    /// The frames, end to end. It keeps its length when they are delivered.
    queue: Vec<u8>,
    /// Where each frame ends.
    ends: Vec<usize>,
    fetched: Vec<u64>,
}

ferry_core::component!(btl, Loopback);

impl Component for Loopback {
    const NAME: &'static std::ffi::CStr = c"self";
    const ABOUT: &'static std::ffi::CStr = c"From a rank to itself; always present";
    const PRIORITY: i32 = 100;
    const PARAMS: &'static [Param] = &[EAGER_LIMIT];

    fn open(host: Host) -> Result<Self, Error> {
        let eager_limit = host.size(&EAGER_LIMIT);
        Ok(Self { me: host.me(), eager_limit, queue: Vec::new(), ends: Vec::new(), fetched: Vec::new() })
    }
}

impl Btl for Loopback {
    fn limits(&self) -> Limits {
        Limits { max_frame: MAX_FRAME, eager_limit: self.eager_limit, min_bulk: 1 }
    }

    fn reaches(&self, peer: PeerId) -> bool {
        peer == self.me
    }

    fn start(&mut self) -> Result<Vec<u8>, Error> {
        Ok(Vec::new())
    }

    fn reserve(&mut self, _: PeerId, len: usize) -> Option<&mut [u8]> {
        let start = self.ends.last().copied().unwrap_or(0);
        if start >= QUEUE_BYTES {
            return None;
        }
        self.queue.resize(self.queue.len().max(start + len), 0);
        self.ends.push(start + len);
        Some(&mut self.queue[start..start + len])
    }

    fn commit(&mut self, _: PeerId, _: Pace) -> Sent {
        Sent::Done
    }

    fn progress(&mut self, inbox: &mut Inbox<'_>) -> bool {
        if self.is_idle() {
            return false;
        }
        let mut start = 0;
        for end in self.ends.drain(..) {
            inbox.deliver(self.me, &self.queue[start..end]);
            start = end;
        }
        for token in self.fetched.drain(..) {
            // SAFETY: `fetch` has made the whole copy.
            unsafe { inbox.fetched(token, true) };
        }
        true
    }

    fn arm(&mut self, _: &mut Sleep) -> bool {
        self.is_idle()
    }

    unsafe fn offer(&mut self, _: PeerId, source: Region) -> Option<Ticket> {
        Some(Ticket([source.start.expose_provenance() as u64, 0, 0, 0]))
    }

    unsafe fn fetch(&mut self, _: PeerId, ticket: &Ticket, target: Region, token: u64) -> bool {
        let source = std::ptr::with_exposed_provenance(ticket.0[0] as usize);
        // SAFETY: the ticket is this process's own live offer, and a fetch is no longer than that.
        unsafe { std::ptr::copy(source, target.start, target.len) };
        self.fetched.push(token);
        true
    }
}

impl Loopback {
    fn is_idle(&self) -> bool {
        self.ends.is_empty() && self.fetched.is_empty()
    }
}
