//! The origin's side: sending orders, and knowing when they are done.
//!
//! A request ID is a count of the orders sent so far. It is done when nothing that old is pending.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::slice;

use ferry_core::osc::{Access, Kind, RequestId, Step, Window};
use ferry_core::pml::SendMode;

use super::message::{Address, Message, append};
use super::order::{Order, Verb};
use super::pieces::OutgoingUpdate;

pub struct Origin {
    window: Window,
    /// The tag of orders to each rank.
    pub slots: Vec<i32>,
    count: u64,
    /// Those that need something more.
    targets: BTreeMap<usize, Target>,
    /// Those that may have a long update under way, which moves only when it is advanced.
    updating: BTreeSet<usize>,
    /// Under a lock of every rank: those that have been asked for theirs.
    locked: Option<BTreeSet<usize>>,
}

#[derive(Default)]
struct Target {
    /// With their orders' request IDs, oldest first.
    pending: VecDeque<(u64, Pending)>,
    /// Whether an operation that has no answer has been ordered since the last flush.
    unconfirmed: bool,
}

enum Pending {
    Send(Message),
    Answer(Message),
    Pieces(Box<OutgoingUpdate>),
}

impl Origin {
    pub fn new(window: Window) -> Self {
        let (targets, updating) = Default::default();
        Self { window, slots: Vec::new(), count: 0, targets, updating, locked: None }
    }

    /// # Safety
    /// `access` is valid as its fields say.
    pub unsafe fn access(&mut self, access: &Access) -> RequestId {
        let &Access { offset, len, source, sink, .. } = access;
        let rank = access.rank as usize;
        if self.locked.as_mut().is_some_and(|locked| locked.insert(rank)) {
            self.ask(rank, Verb::LockShared, false);
        }
        let verb = match access.kind {
            Kind::Put => Verb::Put,
            Kind::Get => Verb::Get,
            Kind::Update => Verb::Update,
        };
        let (answered, tag, code) = (sink.len != 0, self.next_tag(), access.update.code);
        let order = Order { verb, answered, tag, offset, len, operand_len: source.len, code };
        let address = Address { window: &self.window, rank, tag };
        let target = self.targets.entry(rank).or_default();
        target.unconfirmed |= !answered;
        // SAFETY: the caller's promise. The request ID is not done while a message holds a buffer.
        unsafe {
            let map =
                if access.map_len == 0 { &[] } else { slice::from_raw_parts(access.map, access.map_len) };
            let bytes = append(order.encode(map), &source, 0, if order.is_long() { 0 } else { source.len });
            let mode = if answered || order.is_long() { SendMode::Blocking } else { SendMode::Nonblocking };
            let send = Address { tag: self.slots[rank], ..address }.send_order(bytes, mode);
            let rest = match verb {
                Verb::Put if order.is_long() => Some(Pending::Send(address.send_from(source))),
                Verb::Update if order.is_long() => {
                    self.updating.insert(rank);
                    Some(Pending::Pieces(OutgoingUpdate::new(order, access).into()))
                }
                _ => answered.then(|| Pending::Answer(address.answer().receive_into(sink))),
            };
            let is_copied = rest.is_none();
            target.pending.extend([Pending::Send(send)].into_iter().chain(rest).map(|it| (self.count, it)));
            target.advance(&self.window, rank);
            if is_copied { RequestId::DONE } else { RequestId(self.count) }
        }
    }

    pub fn synchronize(&mut self, step: Step, rank: Option<usize>) -> RequestId {
        match (step, rank) {
            (Step::LockShared, None) => {
                self.locked = Some(BTreeSet::from([self.window.rank()]));
                self.ask(self.window.rank(), Verb::LockShared, true);
            }
            (Step::UnlockShared, None) => {
                self.locked.take().into_iter().flatten().for_each(|rank| self.ask(rank, Verb::Unlock, true))
            }
            (Step::LockShared, Some(rank)) => self.ask(rank, Verb::LockShared, true),
            (Step::LockExclusive, Some(rank)) => self.ask(rank, Verb::LockExclusive, true),
            (Step::UnlockShared | Step::UnlockExclusive, Some(rank)) => self.ask(rank, Verb::Unlock, true),
            (Step::Flush, _) => {
                let (mut first, last) = rank.map_or((0, usize::MAX), |rank| (rank, rank + 1));
                while let Some((&rank, _)) = self.targets.range(first..last).find(|(_, it)| it.unconfirmed) {
                    self.ask(rank, Verb::Flush, true);
                    first = rank + 1;
                }
            }
            _ => {}
        }
        if self.test(RequestId(self.count), rank) { RequestId::DONE } else { RequestId(self.count) }
    }

    pub fn test(&mut self, RequestId(id): RequestId, rank: Option<usize>) -> bool {
        if rank.is_none() && !self.updating.is_empty() {
            self.advance_long_updates();
        }
        let (mut first, last) = rank.map_or((0, usize::MAX), |rank| (rank, rank + 1));
        while let Some((&rank, target)) = self.targets.range_mut(first..last).next() {
            match target.advance(&self.window, rank) {
                Some(oldest) if oldest <= id => return false,
                None if !target.unconfirmed => drop(self.targets.remove(&rank)),
                _ => {}
            }
            first = rank + 1;
        }
        true
    }

    /// No target's pieces may wait for another target, whose lock may be held by a rank that waits for
    /// the unlock behind those pieces.
    #[inline(never)]
    fn advance_long_updates(&mut self) {
        let Self { window, targets, updating, .. } = self;
        updating.retain(|&rank| targets.get_mut(&rank).is_some_and(|it| it.advance(window, rank).is_some()));
    }

    /// Sends an order that moves no data.
    fn ask(&mut self, rank: usize, verb: Verb, answered: bool) {
        let (tag, window) = (self.next_tag(), &self.window);
        let answer = answered.then(|| Pending::Answer(Address { window, rank, tag }.answer().receive(1)));
        let order = Order { verb, answered, tag, ..Order::default() }.encode(&[]);
        let send = Address { window, rank, tag: self.slots[rank] }.send_order(order, SendMode::Blocking);
        let target = self.targets.entry(rank).or_default();
        target.unconfirmed &= !matches!(verb, Verb::Flush | Verb::Unlock);
        target.pending.extend([Pending::Send(send)].into_iter().chain(answer).map(|it| (self.count, it)));
    }

    /// Counts an order.
    fn next_tag(&mut self) -> i32 {
        self.count += 1;
        (self.count << 1) as i32 & i32::MAX
    }
}

impl Target {
    /// Forgets what is done, and returns the request ID of the oldest thing that is not.
    fn advance(&mut self, window: &Window, rank: usize) -> Option<u64> {
        loop {
            let (id, oldest) = self.pending.front_mut()?;
            let is_done = match oldest {
                Pending::Send(message) | Pending::Answer(message) => !message.is_pending(),
                Pending::Pieces(pieces) => pieces.advance(window, rank),
            };
            if !is_done {
                return Some(*id);
            }
            if matches!(self.pending.pop_front(), Some((_, Pending::Answer(answer))) if answer.is_empty()) {
                window.strayed(rank);
            }
        }
    }
}
