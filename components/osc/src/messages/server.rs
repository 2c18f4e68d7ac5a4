//! The target's side: serving every window of this process, from whichever call makes progress.

use std::cell::RefCell;
use std::collections::{BTreeSet, VecDeque};
use std::rc::Rc;
use std::time::Duration;

use ferry_core::osc::{Reach, Window};
use ferry_core::pml::Found;
use ferry_core::{Buffer, Host, Sleep};
use hashbrown::HashMap;
use slab::Slab;

use super::message::{Address, Message};
use super::order::{Order, Verb};
use super::origin::Origin;
use super::pieces::{IncomingUpdate, exchange};
use crate::fairness;

/// The longest sleep while an order waits for something that no message will end. It is well within the
/// shortest phase of [`fairness`].
const NAP: Duration = Duration::from_micros(200);

/// What keeps updates apart, where others than the server make them too.
pub trait Guard {
    /// It does not wait.
    fn take(&self) -> bool;
    fn release(&self);
}

pub struct Server {
    host: Host,
    /// An abandoned window keeps its slot for ever, since orders may still come for it.
    windows: Slab<Exposed>,
    /// The slots in use. Any of their windows will do for taking orders.
    live: BTreeSet<usize>,
    /// The lanes that wait for something, by window and origin. The first to wait for a lock is first here.
    stalled: Vec<(usize, usize)>,
    /// The orders of abandoned windows, sent or received, until the messaging layer has finished with them.
    strays: Vec<Message>,
}

/// A window's place at a server, until this is dropped.
pub struct Registration {
    server: Rc<RefCell<Server>>,
    slot: usize,
    /// Once it is abandoned: the messages that may use memory which is not their own.
    remains: Option<Vec<(Message, Option<Reach>)>>,
}

struct Exposed {
    window: Window,
    lock: Lock,
    updates: Updates,
    lanes: HashMap<usize, Lane>,
}

#[derive(Default)]
struct Lock {
    holders: u32,
    is_exclusive: bool,
    /// The origins that have been refused, and since when, oldest first.
    waiting: VecDeque<(usize, u64)>,
}

pub struct Updates {
    guard: Option<Rc<dyn Guard>>,
    /// Whether the guard has been found busy since progress last began.
    is_held_up: bool,
}

/// One origin's orders to one window.
#[derive(Default)]
struct Lane {
    doing: Option<Doing>,
    /// The message that is being read, and how much of it has been.
    batch: Option<(Message, usize)>,
    /// They stay with the messaging layer, whose credits bound them, until their turn.
    queue: VecDeque<Found>,
    /// The data and answers that later orders did not wait for.
    transfers: VecDeque<(Message, Option<Reach>)>,
    /// Whether an operation with no answer has been out of range since the last flush.
    strayed: bool,
    /// Whether the origin has ended an epoch, which the library has yet to hear of.
    is_complete: bool,
    is_stalled: bool,
}

/// What the next order must wait for.
enum Doing {
    Locking(Order),
    Flushing(Order),
    Updating(Box<IncomingUpdate>),
    /// The end of this rank's fence.
    Fencing {
        is_taken: bool,
    },
}

/// An order that no origin would send.
struct Malformed;

impl Registration {
    /// # Safety
    /// The result is dropped with the window's module.
    pub unsafe fn new(server: &Rc<RefCell<Server>>, window: &Window, guard: Option<Rc<dyn Guard>>) -> Self {
        let Server { windows, live, .. } = &mut *server.borrow_mut();
        // SAFETY: the caller's promise.
        let (window, updates) = (unsafe { window.keep() }, Updates { guard, is_held_up: false });
        let slot = windows.insert(Exposed { window, lock: Lock::default(), updates, lanes: HashMap::new() });
        live.insert(slot);
        Self { server: server.clone(), slot, remains: None }
    }

    /// The server's number for the window, which is the tag of orders to it.
    pub fn slot(&self) -> i32 {
        self.slot as i32
    }

    /// Whether the server has finished with all orders to the window.
    pub fn is_idle(&self) -> bool {
        let lanes = &mut self.server.borrow_mut().windows[self.slot].lanes;
        lanes.retain(|_, lane| lane.is_stalled || !lane.forget_done());
        lanes.is_empty()
    }

    /// Stops serving the window and drops what `origin` has begun. Says whether no message uses their buffers any more.
    pub fn abandon(&mut self, origin: &mut Origin) -> bool {
        let remains = self.remains.get_or_insert_with(|| {
            let Server { windows, live, stalled, strays, .. } = &mut *self.server.borrow_mut();
            stalled.retain(|&(slot, _)| slot != self.slot);
            live.remove(&self.slot);
            let (Exposed { window, lanes, .. }, [orders, transfers]) =
                (&mut windows[self.slot], origin.abandon());
            let mut remains = Vec::from_iter(transfers.into_iter().map(|message| (message, None)));
            strays.extend(orders);
            for Lane { doing, batch, queue, transfers, .. } in std::mem::take(lanes).into_values() {
                strays.extend(batch.map(|(message, _)| message));
                strays.extend(queue.into_iter().map(|found| Message::take_orders(window, found)));
                remains.extend(transfers);
                if let Some(Doing::Updating(pieces)) = doing {
                    remains.extend(pieces.into_messages().map(|message| (message, None)));
                }
            }
            strays.retain(Message::is_held);
            remains
        });
        remains.retain(|(message, _)| message.is_held());
        remains.is_empty()
    }

    /// Says once that `origin` has ended an epoch, all of whose operations are complete here.
    pub fn take_complete(&self, origin: usize) -> bool {
        let lanes = &mut self.server.borrow_mut().windows[self.slot].lanes;
        lanes.get_mut(&origin).is_some_and(|lane| std::mem::take(&mut lane.is_complete))
    }

    /// The same for a fence. When it has said so for every other rank, their later orders go ahead.
    pub fn take_fence(&self, origin: usize) -> bool {
        let Exposed { window, lanes, .. } = &mut self.server.borrow_mut().windows[self.slot];
        let doing = lanes.get_mut(&origin).and_then(|lane| lane.doing.as_mut());
        let Some(Doing::Fencing { is_taken: is_taken @ false }) = doing else { return false };
        *is_taken = true;
        let taken =
            lanes.values().filter(|lane| matches!(lane.doing, Some(Doing::Fencing { is_taken: true })));
        if taken.count() + 1 == window.peers().len() {
            lanes
                .values_mut()
                .for_each(|lane| _ = lane.doing.take_if(|it| matches!(it, Doing::Fencing { .. })));
            window.wake();
        }
        true
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        if self.remains.is_some() {
            return;
        }
        let Server { windows, live, stalled, .. } = &mut *self.server.borrow_mut();
        stalled.retain(|&(slot, _)| slot != self.slot);
        windows.remove(self.slot);
        live.remove(&self.slot);
    }
}

impl Server {
    pub fn new(host: Host) -> Rc<RefCell<Self>> {
        let (windows, live, stalled, strays) = Default::default();
        Rc::new(Self { host, windows, live, stalled, strays }.into())
    }

    /// Says whether there is any window to serve.
    pub fn progress(&mut self) -> bool {
        let Some(&any) = self.live.first() else { return false };
        let (pattern, mut has_served) = (Message::any_order(&self.windows[any].window), false);
        self.stalled.iter().for_each(|&(slot, _)| self.windows[slot].updates.is_held_up = false);
        self.resume();
        while let Some(found) = self.windows[any].window.claim(&pattern) {
            let (slot, origin) = (found.outcome.tag as usize, found.outcome.source as usize);
            if self.windows.len() != self.live.len()
                && self.windows.contains(slot)
                && !self.live.contains(&slot)
            {
                self.strays.push(Message::take_orders(&self.windows[any].window, found));
                self.strays.retain(Message::is_held);
                continue;
            }
            let Some(exposed) = self.windows.get_mut(slot).filter(|it| origin < it.window.peers().len())
            else {
                self.host.fail("a one-sided call came for a window that has been freed")
            };
            let lane = exposed.lanes.entry(origin).or_default();
            lane.queue.push_back(found);
            if !lane.is_stalled && !exposed.serve(self.host, origin) {
                self.stalled.push((slot, origin));
            }
            has_served = true;
        }
        if has_served {
            self.windows[any].window.wake();
            // One of them may have given up a lock.
            self.resume();
        }
        true
    }

    pub fn arm(&self, sleep: &mut Sleep) {
        let needs_polling =
            |Exposed { lock, updates, .. }: &Exposed| updates.is_held_up || lock.is_giving_way();
        if self.stalled.iter().any(|&(slot, _)| needs_polling(&self.windows[slot])) {
            sleep.at_most(NAP);
        }
    }

    fn resume(&mut self) {
        self.stalled.retain(|&(slot, origin)| {
            let exposed = &mut self.windows[slot];
            let is_over = exposed.serve(self.host, origin);
            if is_over {
                exposed.window.wake();
            }
            !is_over
        });
    }
}

impl Exposed {
    /// Carries out an origin's orders, and says whether there are none left.
    fn serve(&mut self, host: Host, origin: usize) -> bool {
        let lane = self.lanes.entry(origin).or_default();
        let result = lane.advance(&self.window, &mut self.lock, &mut self.updates, origin);
        lane.is_stalled = !result.unwrap_or_else(|Malformed| {
            host.fail(format_args!("rank {origin} of a window sent a malformed order"))
        });
        !lane.is_stalled
    }
}

impl Updates {
    /// Runs `update`, unless another is under way.
    pub fn guarded<R>(&mut self, update: impl FnOnce() -> R) -> Option<R> {
        if self.guard.as_ref().is_some_and(|guard| !guard.take()) {
            self.is_held_up = true;
            return None;
        }
        let result = update();
        self.guard.as_ref().inspect(|guard| guard.release());
        Some(result)
    }
}

impl Lane {
    fn advance(
        &mut self,
        window: &Window,
        lock: &mut Lock,
        updates: &mut Updates,
        rank: usize,
    ) -> Result<bool, Malformed> {
        while self.finish(window, lock, updates, rank)? {
            let next = || self.queue.pop_front().map(|found| (Message::take_orders(window, found), 0));
            let Some((message, mut read)) = self.batch.take().or_else(next) else { return Ok(true) };
            let mut is_stuck = message.is_pending();
            if !is_stuck {
                let mut rest = &message.bytes()[read..];
                is_stuck = !self.begin(window, updates, rank, &mut rest)?;
                match rest.len() {
                    _ if is_stuck => {}
                    0 => continue,
                    left => read = message.bytes().len() - left,
                }
            }
            self.batch = Some((message, read));
            if is_stuck {
                break;
            }
        }
        Ok(false)
    }

    /// Goes on with what the next order must wait for, and says whether that is over.
    fn finish(
        &mut self,
        window: &Window,
        lock: &mut Lock,
        updates: &mut Updates,
        rank: usize,
    ) -> Result<bool, Malformed> {
        let is_over = match &mut self.doing {
            None => return Ok(true),
            Some(Doing::Locking(order)) => lock.take(rank, order.verb == Verb::LockExclusive),
            Some(Doing::Flushing(_)) => self.forget_done(),
            Some(Doing::Updating(pieces)) => pieces.advance(window, rank, updates),
            Some(Doing::Fencing { .. }) => false,
        };
        if let Some(Doing::Locking(order) | Doing::Flushing(order)) = self.doing.take_if(|_| is_over) {
            self.is_complete |= order.verb == Verb::Complete;
            if order.verb == Verb::Unlock {
                lock.holders = lock.holders.checked_sub(1).ok_or(Malformed)?;
            }
            // A thread may be waiting for this, or a lane that has had its turn.
            window.wake();
            if order.verb == Verb::Fence {
                self.doing = Some(Doing::Fencing { is_taken: false });
                return Ok(false);
            }
            if order.answered {
                let answer = if std::mem::take(&mut self.strayed) { Vec::new() } else { vec![0] };
                self.keep(Address { window, rank, tag: order.tag }.answer().send(answer), None);
            }
        }
        Ok(is_over)
    }

    /// Starts on the first order in `bytes`, unless it cannot yet. An operation that is out of range still takes
    /// its data and sends its answer.
    fn begin(
        &mut self,
        window: &Window,
        updates: &mut Updates,
        rank: usize,
        bytes: &mut &[u8],
    ) -> Result<bool, Malformed> {
        let (order, map, operand) = Order::decode(bytes).ok_or(Malformed)?;
        self.doing = match order.verb {
            Verb::LockShared | Verb::LockExclusive => Some(Doing::Locking(order)),
            Verb::Flush | Verb::Unlock | Verb::Complete | Verb::Fence => Some(Doing::Flushing(order)),
            Verb::Put | Verb::Get | Verb::Update => None,
        };
        if self.doing.is_some() {
            return Ok(true);
        }
        let (reach, origin) =
            (window.reach(order.offset, order.len, map), Address { window, rank, tag: order.tag });
        self.strayed |= reach.is_none() && !order.answered;
        let buffer = reach.as_ref().map_or(Buffer::EMPTY, |reach| *reach.buffer());
        // SAFETY: the buffer is inside the window, which the program keeps valid, and its message is
        // kept with its layout.
        unsafe {
            match order.verb {
                Verb::Get => self.keep(origin.answer().send_from(buffer), reach),
                Verb::Put if order.is_long => self.keep(origin.receive_into(buffer), reach),
                Verb::Put if reach.is_some() => buffer.unpack(0, operand),
                Verb::Update if order.is_long => {
                    let update = window.update(order.code).ok_or(Malformed)?;
                    self.doing = Some(Doing::Updating(IncomingUpdate::new(order, update, reach).into()));
                }
                Verb::Update => {
                    let update = window.update(order.code).ok_or(Malformed)?;
                    let fetched = if order.answered { order.len } else { 0 };
                    match updates.guarded(|| exchange(&update, operand, reach.as_ref(), 0, fetched)) {
                        Some(old) if order.answered => self.keep(origin.answer().send(old), None),
                        Some(_) => {}
                        None => return Ok(false),
                    }
                }
                _ => {}
            }
        }
        Ok(true)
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
        }
        is_granted
    }

    /// Whether a request may be waiting only for a phase to end.
    fn is_giving_way(&self) -> bool {
        self.waiting.len() > 1 && (self.holders == 0 || !self.is_exclusive)
    }
}
