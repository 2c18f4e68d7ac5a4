//! The target's side: serving every window of this process, from whichever call makes progress.

use std::collections::{BTreeSet, VecDeque};

use ferry_core::osc::{Reach, Window};
use ferry_core::pml::Found;
use ferry_core::{Buffer, Host};
use hashbrown::HashMap;
use slab::Slab;

use super::message::{Address, Message};
use super::order::{Order, Verb};
use super::pieces::{IncomingUpdate, exchange};
use crate::fairness;

pub struct Server {
    host: Host,
    windows: Slab<Exposed>,
    /// The slots in use. Any of their windows will do for taking orders.
    live: BTreeSet<usize>,
    /// The lanes that wait for something, by window and origin. The first to wait for a lock is first here.
    stalled: Vec<(usize, usize)>,
}

struct Exposed {
    window: Window,
    lock: Lock,
    lanes: HashMap<usize, Lane>,
}

struct Lock {
    host: Host,
    holders: u32,
    is_exclusive: bool,
    /// The origins that have been refused, and since when, oldest first.
    waiting: VecDeque<(usize, u64)>,
}

/// One origin's orders to one window.
#[derive(Default)]
struct Lane {
    doing: Option<Doing>,
    /// They stay with the messaging layer, whose credits bound them, until their turn.
    queue: VecDeque<Found>,
    /// The data and answers that later orders did not wait for.
    transfers: VecDeque<(Message, Option<Reach>)>,
    /// Whether an operation with no answer has been out of range since the last flush.
    strayed: bool,
}

enum Doing {
    Receiving(Message),
    Locking(Order),
    Flushing(Order),
    Updating(Box<IncomingUpdate>),
}

/// An order that no origin would send.
struct Malformed;

impl Server {
    pub fn new(host: Host) -> Self {
        Self { host, windows: Slab::new(), live: BTreeSet::new(), stalled: Vec::new() }
    }

    pub fn add(&mut self, window: Window) -> usize {
        let lock = Lock { host: self.host, holders: 0, is_exclusive: false, waiting: VecDeque::new() };
        let slot = self.windows.insert(Exposed { window, lock, lanes: HashMap::new() });
        self.live.insert(slot);
        slot
    }

    pub fn remove(&mut self, slot: usize) {
        self.stalled.retain(|&(window, _)| window != slot);
        self.windows.remove(slot);
        self.live.remove(&slot);
    }

    /// Whether it has finished with all orders to a window.
    pub fn is_idle(&mut self, slot: usize) -> bool {
        let lanes = &mut self.windows[slot].lanes;
        lanes.retain(|_, lane| lane.doing.is_some() || !lane.forget_done());
        lanes.is_empty()
    }

    /// Says whether there is any window to serve.
    pub fn progress(&mut self) -> bool {
        let Some(&any) = self.live.first() else { return false };
        let (pattern, mut has_served) = (Message::any_order(&self.windows[any].window), false);
        self.resume();
        while let Some(found) = self.windows[any].window.claim(&pattern) {
            let (slot, origin) = (found.outcome.tag as usize, found.outcome.source as usize);
            let Some(exposed) = self.windows.get_mut(slot).filter(|it| origin < it.window.peers().len())
            else {
                self.host.fail("a one-sided call came for a window that has been freed")
            };
            let lane = exposed.lanes.entry(origin).or_default();
            lane.queue.push_back(found);
            if lane.doing.is_none() && !exposed.serve(self.host, origin) {
                self.stalled.push((slot, origin));
            }
            has_served = true;
        }
        if has_served {
            // One of them may have given up a lock.
            self.resume();
        }
        true
    }

    fn resume(&mut self) {
        self.stalled.retain(|&(slot, origin)| !self.windows[slot].serve(self.host, origin));
    }
}

impl Exposed {
    /// Carries out an origin's orders, and says whether there are none left.
    fn serve(&mut self, host: Host, origin: usize) -> bool {
        let lane = self.lanes.entry(origin).or_default();
        lane.advance(&self.window, &mut self.lock, origin).unwrap_or_else(|Malformed| {
            host.fail(format_args!("rank {origin} of a window sent a malformed order"))
        })
    }
}

impl Lane {
    fn advance(&mut self, window: &Window, lock: &mut Lock, rank: usize) -> Result<bool, Malformed> {
        loop {
            let next =
                || self.queue.pop_front().map(|found| Doing::Receiving(Message::take_order(window, found)));
            let Some(mut doing) = self.doing.take().or_else(next) else { return Ok(true) };
            let is_over = match &mut doing {
                Doing::Receiving(message) => !message.is_pending(),
                Doing::Locking(order) => lock.take(rank, order.verb == Verb::LockExclusive),
                Doing::Flushing(_) => self.forget_done(),
                Doing::Updating(pieces) => pieces.advance(window, rank),
            };
            if !is_over {
                self.doing = Some(doing);
                return Ok(false);
            }
            match doing {
                Doing::Receiving(message) => self.doing = self.begin(window, rank, message.bytes())?,
                Doing::Locking(order) | Doing::Flushing(order) if order.answered => {
                    if order.verb == Verb::Unlock {
                        lock.holders = lock.holders.checked_sub(1).ok_or(Malformed)?;
                    }
                    let answer = if std::mem::take(&mut self.strayed) { Vec::new() } else { vec![0] };
                    self.keep(Address { window, rank, tag: order.tag }.answer().send(answer), None);
                }
                _ => {}
            }
        }
    }

    /// Starts on an order, and returns what the next must wait for. An operation that is out of range
    /// still takes its data and sends its answer.
    fn begin(&mut self, window: &Window, rank: usize, bytes: &[u8]) -> Result<Option<Doing>, Malformed> {
        let (order, map, operand) = Order::decode(bytes).ok_or(Malformed)?;
        let reach = match order.verb {
            Verb::LockShared | Verb::LockExclusive => return Ok(Some(Doing::Locking(order))),
            Verb::Flush | Verb::Unlock => return Ok(Some(Doing::Flushing(order))),
            Verb::Put | Verb::Get | Verb::Update => window.reach(order.offset, order.len, map),
        };
        self.strayed |= reach.is_none() && !order.answered;
        let origin = Address { window, rank, tag: order.tag };
        let buffer = reach.as_ref().map_or(Buffer::EMPTY, |reach| *reach.buffer());
        // SAFETY: the buffer is inside the window, which the program keeps valid, and its message is
        // kept with its layout.
        unsafe {
            match order.verb {
                Verb::Get => self.keep(origin.answer().send_from(buffer), reach),
                Verb::Put if order.is_long() => self.keep(origin.receive_into(buffer), reach),
                Verb::Put if reach.is_some() => buffer.unpack(0, operand),
                Verb::Update => {
                    let update = window.update(order.code).ok_or(Malformed)?;
                    if order.is_long() {
                        return Ok(Some(Doing::Updating(IncomingUpdate::new(order, update, reach).into())));
                    }
                    let old = exchange(
                        &update,
                        operand,
                        reach.as_ref(),
                        0,
                        if order.answered { order.len } else { 0 },
                    );
                    if order.answered {
                        self.keep(origin.answer().send(old), None);
                    }
                }
                _ => {}
            }
        }
        Ok(None)
    }

    fn keep(&mut self, message: Message, reach: Option<Reach>) {
        self.forget_done();
        if message.is_pending() {
            self.transfers.push_back((message, reach));
        }
    }

    /// Says whether that was all of them.
    fn forget_done(&mut self) -> bool {
        while self.transfers.pop_front_if(|(message, _)| !message.is_pending()).is_some() {}
        self.transfers.is_empty()
    }
}

impl Lock {
    fn take(&mut self, origin: usize, exclusive: bool) -> bool {
        let is_free = self.holders == 0 || !(exclusive || self.is_exclusive);
        let gives_way = |&(oldest, since): &(usize, u64)| oldest != origin && fairness::gives_way(since);
        let is_granted = is_free && !self.waiting.front().is_some_and(gives_way);
        match self.waiting.iter().position(|&(other, _)| other == origin) {
            Some(place) if is_granted => drop(self.waiting.remove(place)),
            None if !is_granted => self.waiting.push_back((origin, fairness::now())),
            _ => {}
        }
        if is_granted {
            (self.holders, self.is_exclusive) = (self.holders + 1, exclusive);
        } else if is_free {
            // No message will say when the phase is over, so the process must not sleep.
            self.host.wake();
        }
        is_granted
    }
}
