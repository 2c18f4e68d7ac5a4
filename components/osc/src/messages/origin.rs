//! The origin's side: sending orders, and knowing when they are done.
//!
//! The caller gives each order an ID, which for one target never falls. An ID is done when nothing that old is
//! pending.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ops::Range;

use ferry_core::osc::{Access, Kind, Window};

use super::message::{Address, Message, append};
use super::order::{Order, Verb};
use super::pieces::OutgoingUpdate;
use crate::agenda::Advance;

/// An operand of up to this many bytes always travels inside its order.
const INLINE: usize = 4 << 10;
/// So does one of this many, unless messages are piling up. Over loopback, its copies take less time than a second
/// message up to 100 KB.
const INLINE_IF_IDLE: usize = 96 << 10;
/// Orders leave once the next operation would take them past this many bytes.
const BATCH: usize = 31 << 10;
/// The order for this much data leaves at once, so that the transfer can overlap with the program's work.
const URGENT: usize = 128 << 10;

pub struct Origin {
    window: Window,
    /// The tag of orders to each rank.
    slots: Vec<i32>,
    last_tag: i32,
    /// Those that need something more.
    targets: BTreeMap<usize, Target>,
    /// Those that may have orders to send, or a long update, which moves only when it is advanced.
    unfinished: BTreeSet<usize>,
}

#[derive(Default)]
struct Target {
    /// With their orders' IDs, oldest first.
    pending: VecDeque<(u64, Pending)>,
    /// The orders that have not left yet.
    batch: Vec<u8>,
    /// The ID of the last order.
    newest: u64,
    /// How many long updates are pending.
    updates: usize,
    /// Whether an operation that has no answer has been ordered since the last flush.
    unconfirmed: bool,
}

enum Pending {
    Orders(Message),
    Send(Message),
    Answer(Message),
    Pieces(Box<OutgoingUpdate>),
}

impl Origin {
    pub fn new(window: Window) -> Self {
        Self { window, slots: Vec::new(), last_tag: 0, targets: BTreeMap::new(), unfinished: BTreeSet::new() }
    }

    /// Takes each rank's [slot](super::Registration::slot), before the first order.
    pub fn meet(&mut self, slots: Vec<i32>) {
        self.slots = slots;
    }

    /// Whether every order is complete at its target.
    #[inline]
    pub fn is_idle(&self) -> bool {
        self.targets.is_empty()
    }

    #[inline]
    pub fn is_idle_for(&self, rank: usize) -> bool {
        !self.targets.contains_key(&rank)
    }

    /// Orders an operation, and says whether its buffers are still needed.
    ///
    /// # Safety
    /// `access` is valid as its fields say.
    pub unsafe fn access(&mut self, id: u64, access: &Access) -> bool {
        let &Access { offset, len, source, sink, .. } = access;
        let verb = match access.kind {
            Kind::Put => Verb::Put,
            Kind::Get => Verb::Get,
            Kind::Update => Verb::Update,
        };
        let (rank, answered, tag) = (access.rank as usize, sink.len != 0, self.next_tag());
        let (target, window) = (self.targets.entry(rank).or_default(), &self.window);
        let is_long =
            verb != Verb::Get && len > if target.pending.is_empty() { INLINE_IF_IDLE } else { INLINE };
        let (code, operand_len) = (access.update.code, source.len);
        let order = Order { verb, answered, is_long, tag, offset, len, operand_len, code };
        let (address, server) =
            (Address { window, rank, tag }, Address { window, rank, tag: self.slots[rank] });
        if target.batch.len() + access.map_len + order.inline_len() > BATCH {
            target.send(server);
        }
        (target.unconfirmed, target.newest) = (target.unconfirmed | !answered, id);
        // SAFETY: the caller's promise. The ID is not done while a message holds a buffer.
        let rest = unsafe {
            order.encode(access.map(), &mut target.batch);
            append(&mut target.batch, &source, 0, order.inline_len());
            if answered || len >= URGENT {
                target.send(server);
            }
            match verb {
                Verb::Put if is_long => Some(Pending::Send(address.send_from(source))),
                Verb::Update if is_long => Some(Pending::Pieces(OutgoingUpdate::new(order, access).into())),
                _ => answered.then(|| Pending::Answer(address.answer().receive_into(sink))),
            }
        };
        let holds_buffers = rest.is_some();
        target.updates += usize::from(verb == Verb::Update && is_long);
        target.pending.extend(rest.map(|rest| (id, rest)));
        target.advance(window, rank);
        if target.is_unfinished() {
            self.unfinished.insert(rank);
        }
        holds_buffers
    }

    /// Asks for a lock, which later orders wait for. The ID does so too if it is `awaited`.
    pub fn lock(&mut self, id: u64, rank: usize, is_exclusive: bool, awaited: bool) {
        self.ask(id, rank, if is_exclusive { Verb::LockExclusive } else { Verb::LockShared }, awaited);
    }

    pub fn unlock(&mut self, id: u64, rank: usize) {
        self.ask(id, rank, Verb::Unlock, true);
    }

    pub fn complete(&mut self, id: u64, rank: usize) {
        self.ask(id, rank, Verb::Complete, false);
    }

    pub fn fence(&mut self, id: u64, rank: usize) {
        self.ask(id, rank, Verb::Fence, false);
    }

    /// Makes the ID wait until earlier operations are complete at their targets.
    pub fn flush(&mut self, id: u64, rank: Option<usize>) {
        let mut left = ranks(rank);
        while let Some((&rank, _)) = self.targets.range(left.clone()).find(|(_, it)| it.unconfirmed) {
            self.ask(id, rank, Verb::Flush, true);
            left.start = rank + 1;
        }
    }

    pub fn test(&mut self, id: u64, rank: Option<usize>) -> bool {
        let (mut left, window) = (ranks(rank), &self.window);
        while let Some((&rank, target)) = self.targets.range_mut(left.clone()).next() {
            target.send(Address { window, rank, tag: self.slots[rank] });
            match target.advance(window, rank) {
                Some(oldest) if oldest <= id => return false,
                None if !target.unconfirmed => drop(self.targets.remove(&rank)),
                _ => {}
            }
            left.start = rank + 1;
        }
        true
    }

    /// Forgets every order. Returns the messages that carry orders, and those in the window's own context.
    pub fn abandon(&mut self) -> [Vec<Message>; 2] {
        let (mut orders, mut transfers) = (Vec::new(), Vec::new());
        for (_, pending) in std::mem::take(&mut self.targets).into_values().flat_map(|target| target.pending)
        {
            match pending {
                Pending::Orders(message) => orders.push(message),
                Pending::Send(message) | Pending::Answer(message) => transfers.push(message),
                Pending::Pieces(pieces) => transfers.extend(pieces.into_messages()),
            }
        }
        [orders, transfers]
    }

    /// Gives an order that moves no data.
    fn ask(&mut self, id: u64, rank: usize, verb: Verb, answered: bool) {
        let (tag, window) = (self.next_tag(), &self.window);
        let target = self.targets.entry(rank).or_default();
        Order { verb, answered, tag, ..Order::default() }.encode(&[], &mut target.batch);
        target.unconfirmed &= matches!(verb, Verb::LockShared | Verb::LockExclusive);
        target.newest = id;
        if answered || matches!(verb, Verb::Complete | Verb::Fence) {
            target.send(Address { window, rank, tag: self.slots[rank] });
        }
        if answered {
            target
                .pending
                .push_back((id, Pending::Answer(Address { window, rank, tag }.answer().receive(1))));
        }
    }

    fn next_tag(&mut self) -> i32 {
        self.last_tag = self.last_tag.wrapping_add(2) & i32::MAX;
        self.last_tag
    }
}

/// No target's orders may wait for a test of another target, whose lock may be held by a rank that waits for
/// the unlock behind those orders.
impl Advance for Origin {
    fn advance(&mut self) -> bool {
        let Self { window, slots, targets, unfinished, .. } = self;
        unfinished.retain(|&rank| {
            targets.get_mut(&rank).is_some_and(|target| {
                target.send(Address { window, rank, tag: slots[rank] });
                target.advance(window, rank);
                target.is_unfinished()
            })
        });
        !unfinished.is_empty()
    }
}

fn ranks(rank: Option<usize>) -> Range<usize> {
    rank.map_or(0..usize::MAX, |rank| rank..rank + 1)
}

impl Target {
    fn is_unfinished(&self) -> bool {
        !self.batch.is_empty() || self.updates != 0
    }

    fn send(&mut self, server: Address<'_>) {
        if !self.batch.is_empty() {
            let message = server.send_orders(std::mem::take(&mut self.batch));
            self.pending.push_back((self.newest, Pending::Orders(message)));
        }
    }

    /// Forgets what is done, and returns the ID of the oldest thing that is not.
    fn advance(&mut self, window: &Window, rank: usize) -> Option<u64> {
        loop {
            let (id, oldest) = self.pending.front_mut()?;
            let is_done = match oldest {
                Pending::Orders(message) | Pending::Send(message) | Pending::Answer(message) => {
                    !message.is_pending()
                }
                Pending::Pieces(pieces) => pieces.advance(window, rank),
            };
            if !is_done {
                return Some(*id);
            }
            match self.pending.pop_front() {
                Some((_, Pending::Answer(answer))) if answer.is_empty() => window.strayed(rank),
                Some((_, Pending::Pieces(_))) => self.updates -= 1,
                _ => {}
            }
        }
    }
}
