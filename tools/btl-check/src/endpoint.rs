//! One process's end of the transport, used as a messaging layer would use it.
//!
//! Whatever sees a rule broken reports it and does not return.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use ferry_core::btl::{Limits, Pace, Receiver, Sent, Transport};
use ferry_core::{PeerId, Sleep};
use ferry_mca::{Directory, Standalone};

use crate::link::Link;
use crate::pattern::{Lane, Pattern};

/// Longer frames than this are not tried, whatever the transport allows.
const LONGEST_FRAME: usize = 16 << 20;
/// The pause between calls to `progress` once it has long been idle.
const NAP: Duration = Duration::from_micros(100);
const POLLS_BEFORE_NAP: u32 = 200;

pub struct Endpoint<'a> {
    pub me: PeerId,
    /// The other end of a check of two. In a check of one process, it is this one.
    pub partner: PeerId,
    /// Every process that the transport reaches.
    pub peers: Vec<PeerId>,
    pub limits: Limits,
    /// Whether waiting uses `arm`, rather than polling.
    pub sleepy: bool,
    pub arrivals: Arrivals,
    standalone: Standalone,
    link: &'a Link,
    directory: &'a Directory,
    pattern: Pattern,
    lanes: Vec<Counts>,
    scratch: Vec<u8>,
}

/// What the transport has handed over, and the check has not yet looked at.
pub struct Arrivals {
    /// What `deliver` returns.
    pub wants_more: bool,
    /// Each token, and whether its fetch was whole.
    pub fetched: VecDeque<(u64, bool)>,
    frames: Vec<VecDeque<Vec<u8>>>,
    stranger: Option<PeerId>,
}

#[derive(Clone, Default)]
struct Counts {
    sent: usize,
    received: usize,
    /// Whether a frame was queued since the last flush.
    queued: bool,
}

impl<'a> Endpoint<'a> {
    pub fn new(
        mut standalone: Standalone,
        peers: Vec<PeerId>,
        link: &'a Link,
        directory: &'a Directory,
    ) -> Self {
        let (me, count) = (directory.me(), directory.count());
        let mut limits = link.call("limits", || standalone.transport().limits());
        if limits.max_frame < Limits::MIN_FRAME {
            link.fail(format!(
                "max_frame is {}, but must be at least {}",
                limits.max_frame,
                Limits::MIN_FRAME
            ));
        }
        limits.max_frame = limits.max_frame.min(LONGEST_FRAME);
        let frames = vec![VecDeque::new(); count as usize];
        Self {
            me,
            partner: PeerId((me.0 + 1) % count),
            peers,
            limits,
            sleepy: false,
            arrivals: Arrivals { wants_more: true, fetched: VecDeque::new(), frames, stranger: None },
            standalone,
            link,
            directory,
            pattern: Pattern::new(limits.max_frame),
            lanes: vec![Counts::default(); count as usize],
            scratch: Vec::new(),
        }
    }

    /// Whether this process is the sender in a one-way check.
    pub fn is_sender(&self) -> bool {
        self.me.0 == 0
    }

    /// Whether it is the receiver. A lone process is both.
    pub fn is_receiver(&self) -> bool {
        self.partner.0 == 0
    }

    pub fn fail(&self, fault: impl ToString) -> ! {
        self.link.fail(fault)
    }

    /// Calls the transport's `slot`.
    pub fn call<R>(&mut self, slot: &'static str, call: impl FnOnce(&mut Transport) -> R) -> R {
        self.link.call(slot, || call(self.standalone.transport()))
    }

    /// Offers the lane's next frame once, and says whether it was taken. Frames go in turn
    /// through `send`, with various headers, `send_borrowed` and `reserve`. Those with a header of two words
    /// go to the transport's own `try_send` first.
    pub fn try_send(&mut self, peer: PeerId, len: usize, pace: Pace) -> bool {
        let number = self.lanes[peer.index()].sent;
        let frame = self.pattern.frame(Lane { from: self.me, to: peer }, number, len);
        let transport = self.standalone.transport();
        let sent = match number.is_multiple_of(2).then_some([16, 0, 41, 100, 1][number % 5]) {
            Some(header_len) => {
                self.scratch.clear();
                self.scratch.extend(frame);
                let (header, payload) = self.scratch.split_at(len.min(header_len));
                let is_done = match (transport.direct_send(), header.as_chunks()) {
                    (Some(direct), (&[first, second], [])) => self.link.call("try_send", || {
                        // SAFETY: the transport is in no other call.
                        unsafe { direct.send(peer, [first, second].map(u64::from_le_bytes), payload) }
                    }),
                    _ => false,
                };
                let send = || transport.send(peer, header, payload, pace);
                let sent = if is_done { Sent::Done } else { self.link.call("send", send) };
                // A transport that kept the pointers will send this.
                self.scratch.fill(0xdd);
                sent
            }
            None if number % 4 == 1 && len > 16 => self.link.call("send_borrowed", || {
                // SAFETY: the pattern never changes, and outlasts the transport.
                unsafe { transport.send_borrowed(peer, &frame[..16], &frame[16..], pace) }
            }),
            None => {
                let mut reserved = false;
                let fill = |room: &mut [u8]| {
                    reserved = true;
                    room.copy_from_slice(frame);
                };
                let sent =
                    self.link.call("reserve() or commit", || transport.send_with(peer, len, pace, fill));
                if reserved && sent == Sent::Busy {
                    self.fail("commit() returned Busy, although reserve() had lent the room");
                }
                sent
            }
        };
        let counts = &mut self.lanes[peer.index()];
        counts.queued |= sent == Sent::Queued;
        counts.sent += usize::from(sent != Sent::Busy);
        sent != Sent::Busy
    }

    /// Sends the lane's next frame, waiting for room.
    pub fn send(&mut self, peer: PeerId, len: usize, pace: Pace) {
        let number = self.lanes[peer.index()].sent;
        self.wait(format_args!("room for frame {number} to {peer}, of {len} bytes"), |this| {
            this.try_send(peer, len, pace).then_some(())
        })
    }

    /// Waits for the lane's next frame, and checks it.
    pub fn receive(&mut self, peer: PeerId, len: usize) {
        let number = self.lanes[peer.index()].received;
        let frame = self.next_frame(peer, format_args!("frame {number} from {peer}, of {len} bytes"));
        self.lanes[peer.index()].received += 1;
        let verified = self.pattern.verify(Lane { from: peer, to: self.me }, number, len, &frame);
        verified.unwrap_or_else(|fault| self.fail(fault))
    }

    /// Sends the partner a frame that is not part of the pattern.
    pub fn send_note(&mut self, note: &[u8]) {
        let peer = self.partner;
        self.wait(format_args!("room for a frame to {peer}"), |this| {
            (this.call("send", |transport| transport.send(peer, note, &[], Pace::Now)) != Sent::Busy)
                .then_some(())
        })
    }

    /// Waits for any frame from `peer`.
    pub fn next_frame(&mut self, peer: PeerId, awaited: impl ToString) -> Vec<u8> {
        self.wait(awaited, |this| this.arrivals.frames[peer.index()].pop_front())
    }

    /// Waits until the frames that were queued for `peer`, if any, need no more progress.
    pub fn flush(&mut self, peer: PeerId) {
        if std::mem::take(&mut self.lanes[peer.index()].queued) {
            self.wait(format_args!("flushed() to be true for {peer}"), |this| {
                this.call("flushed", |transport| transport.flushed(peer)).then_some(())
            })
        }
    }

    pub fn progress(&mut self) -> bool {
        let active = self.link.call("progress", || self.standalone.transport().progress(&mut self.arrivals));
        if let Some(peer) = self.arrivals.stranger {
            self.fail(format!("a frame was delivered from {peer}, which does not exist"));
        }
        active
    }

    /// Calls `progress` for a while.
    pub fn progress_for(&mut self, time: Duration) {
        let start = Instant::now();
        while start.elapsed() < time {
            if !self.progress() {
                std::thread::sleep(NAP);
            }
        }
    }

    /// Sleeps if `arm` allows it, and says whether it did.
    pub fn sleep(&mut self, mut sleep: Sleep) -> bool {
        if !self.call("arm", |transport| transport.arm(&mut sleep)) {
            return false;
        }
        self.directory.arm(&mut sleep);
        self.link.activity.lock().asleep = true;
        sleep.wait();
        self.link.activity.lock().asleep = false;
        self.directory.woken();
        true
    }

    /// Makes progress until `ready` gives a result.
    pub fn wait<T>(&mut self, awaited: impl ToString, mut ready: impl FnMut(&mut Self) -> Option<T>) -> T {
        if let Some(result) = ready(self) {
            return result;
        }
        self.link.activity.lock().awaited = Some(awaited.to_string());
        let mut idle_polls = 0;
        loop {
            idle_polls = if self.progress() { 0 } else { idle_polls + 1 };
            if let Some(result) = ready(self) {
                self.link.activity.lock().awaited = None;
                return result;
            }
            match idle_polls {
                0 => {}
                _ if self.sleepy && self.sleep(Sleep::default()) => {}
                1..POLLS_BEFORE_NAP => std::thread::yield_now(),
                _ => std::thread::sleep(NAP),
            }
        }
    }

    /// Waits for every process to come here, making progress meanwhile.
    pub fn meet(&mut self) {
        let link = self.link;
        link.share(&[], || if self.progress() { Duration::ZERO } else { NAP });
    }

    /// The same without touching the transport, as if computing. Returns the sender's `number`.
    pub fn meet_idly(&mut self, number: usize) -> usize {
        let shared = self.link.share(&(number as u64).to_le_bytes(), || Duration::MAX);
        shared[0].first_chunk().map_or(0, |bytes| u64::from_le_bytes(*bytes) as usize)
    }

    /// Ends a check in which every frame was awaited: no more may come.
    pub fn expect_silence(&mut self) {
        self.meet();
        self.progress_for(Duration::from_millis(2));
        if let Some(peer) = self.arrivals.frames.iter().position(|frames| !frames.is_empty()) {
            self.fail(format!("more frames were delivered from rank {peer} than were sent: one came twice, or after it was refused"));
        }
        if let Some((token, _)) = self.arrivals.fetched.front() {
            self.fail(format!("token {token} was reported to fetched(), but no such fetch was under way"));
        }
        self.meet();
    }

    /// Shuts the transport down.
    pub fn close(mut self) {
        self.wait("finish() to be true", |this| this.call("finish", Transport::finish).then_some(()));
        self.link.call("close", || drop(self.standalone));
    }
}

impl Receiver for Arrivals {
    fn deliver(&mut self, peer: PeerId, frame: &[u8]) -> bool {
        match self.frames.get_mut(peer.index()) {
            Some(frames) => frames.push_back(frame.into()),
            None => self.stranger = Some(peer),
        }
        self.wants_more
    }

    fn fetched(&mut self, token: u64, whole: bool) {
        self.fetched.push_back((token, whole));
    }
}
