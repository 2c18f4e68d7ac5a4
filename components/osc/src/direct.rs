//! The epochs of a window whose component reaches memory itself, as far as it can.
//!
//! An operation that cannot be done at once waits in its target's queue. From there the component carries it
//! out, or declines it, and then it goes as a message. A request ID counts the operations and steps so far,
//! and is done when nothing that old is left either way.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::rc::Rc;
use std::sync::atomic::Ordering::{Acquire, SeqCst};
use std::sync::atomic::fence;

use ferry_core::Buffer;
use ferry_core::osc::{Access, RequestId, Step, Window};
use hashbrown::HashMap;

use crate::agenda::{Advance, Agenda, Item};
use crate::lock::Claim;
use crate::messages::Origin;

/// Request IDs that wait for a lock.
const LOCKING: u64 = 1 << 63;
/// A bit of those that give a lock up when they are done.
const UNLOCKING: u64 = 1 << 62;
/// A bit of both.
const EXCLUSIVE: u64 = 1 << 61;
/// The room that an emptied queue keeps for the next.
const SPARE_ROOM: usize = 256;

/// A way to reach the memory and the locks of a window's ranks.
pub trait Direct: 'static {
    /// What it keeps for a target that has a queue.
    type Cursor: Default;

    fn window(&self) -> &Window;

    /// Whether loads and stores reach `rank`, or its memory is empty. No other's lock is needed before its
    /// first operation.
    fn is_mapped(&self, rank: usize) -> bool;

    /// Completes an operation on a mapped rank now, or does nothing and returns false.
    ///
    /// # Safety
    /// `access` is valid as its fields say.
    unsafe fn at_once(&self, access: &Access) -> bool;

    /// Works on a queue from its front, and removes what is complete at the target.
    fn advance(&self, rank: usize, queue: &mut VecDeque<Queued>, cursor: &mut Self::Cursor) -> Verdict;

    /// Tries for all of these ranks' locks.
    fn lock(&self, ranks: impl Iterator<Item = usize> + Clone, claim: &mut Claim) -> bool;

    /// Starts giving them up.
    fn unlock(&self, ranks: impl Iterator<Item = usize>, is_exclusive: bool);
}

/// Why a component has stopped working on a queue.
#[derive(PartialEq, Eq)]
pub enum Verdict {
    /// It is empty, or must wait.
    Paused,
    /// The front must go as a message, which is never so for a mapped rank. If it is an update, none of it is done.
    Declined,
}

/// An operation whose buffers and types are valid for as long as it is in a queue.
pub struct Queued {
    id: u64,
    access: Access,
    /// The source of a short operation on one block, since the library does not keep a compare-and-swap's.
    operand: [u8; 32],
}

pub struct Epochs<D: Direct> {
    pub direct: Rc<D>,
    work: Rc<Item<Work<D>>>,
    agenda: Agenda,
    /// The requests for locks that have been refused, by the ranks that they are for.
    claims: BTreeMap<Option<usize>, Claim>,
}

struct Work<D: Direct> {
    direct: Rc<D>,
    queues: HashMap<usize, Queue<D::Cursor>>,
    spare: VecDeque<Queued>,
    messages: Origin,
    count: u64,
    /// The ID of the last flush. A message that is older asks for one of its own.
    flushed: u64,
    /// Under a lock of every rank: those that are not mapped, and whose lock has been taken since. While that
    /// epoch ends: all whose lock is still held.
    locked_late: Option<BTreeSet<usize>>,
}

struct Queue<C> {
    operations: VecDeque<Queued>,
    cursor: C,
    /// For the lock that must come first.
    claim: Option<Claim>,
}

impl Queued {
    /// # Safety
    /// `access` is valid as its fields say.
    #[inline]
    unsafe fn new(id: u64, access: &Access) -> Self {
        let mut queued = Self { id, access: *access, operand: [0; 32] };
        if queued.has_operand() {
            // SAFETY: the caller's promise.
            unsafe { access.source.pack(0, &mut queued.operand[..access.source.len]) };
        }
        queued
    }

    /// Such an operation is never carried out in pieces, between which it could move.
    #[inline]
    fn has_operand(&self) -> bool {
        self.access.source.len.max(self.access.len) <= self.operand.len() && self.access.map_len == 0
    }

    /// The result is valid until the operation moves.
    #[inline]
    pub fn access(&mut self) -> &Access {
        if self.has_operand() {
            self.access.source = Buffer::contiguous(self.operand.as_mut_ptr(), self.access.source.len);
        }
        &self.access
    }
}

impl<D: Direct> Epochs<D> {
    pub fn new(direct: Rc<D>, agenda: Agenda) -> Self {
        // SAFETY: the copy goes when the other does.
        let messages = Origin::new(unsafe { direct.window().keep() });
        let (queues, spare, count, flushed, locked_late) = Default::default();
        let work = Work { direct: direct.clone(), queues, spare, messages, count, flushed, locked_late };
        Self { direct, work: Item::new(work), agenda, claims: BTreeMap::new() }
    }

    /// Takes each rank's slot at its server, before anything is declined.
    pub fn meet(&mut self, slots: Vec<i32>) {
        self.work.state.borrow_mut().messages.meet(slots);
    }

    /// # Safety
    /// `access` is valid as its fields say.
    #[inline(always)]
    pub unsafe fn access(&mut self, access: &Access) -> RequestId {
        // SAFETY: the caller's promise.
        unsafe {
            if self.work.state.borrow().queues.is_empty() && self.direct.at_once(access) {
                return RequestId::DONE;
            }
            self.enqueue(access)
        }
    }

    /// Works on the queue of `rank` now, and not only in the next progress.
    pub fn advance(&mut self, rank: usize) {
        self.work.state.borrow_mut().advance_queues(Some(rank));
    }

    /// Whether `id` waits for a lock, and so may not be tested again once it is done.
    pub fn is_lock(id: RequestId) -> bool {
        id.0 & LOCKING != 0
    }

    /// For every step but the first and the last.
    #[inline(always)]
    pub fn synchronize(&mut self, step: Step, rank: Option<usize>) -> RequestId {
        match (step, rank) {
            (Step::LockShared, Some(rank)) => return self.lock::<false>(rank),
            (Step::LockExclusive, Some(rank)) => return self.lock::<true>(rank),
            (Step::LockShared | Step::LockExclusive, None) => return self.lock_all(step),
            _ if !self.work.state.borrow().is_quiet() => return self.flush(step, rank),
            (Step::Flush, _) => fence(SeqCst),
            // This completes a get, so no later load or store may pass its loads.
            (Step::FlushLocal, _) => fence(Acquire),
            (_, Some(one)) => self.direct.unlock(std::iter::once(one), step == Step::UnlockExclusive),
            (_, None) => self.unlock_all(),
        }
        RequestId::DONE
    }

    pub fn test(&mut self, RequestId(id): RequestId, rank: Option<usize>) -> bool {
        if id & LOCKING != 0 {
            let Some(claim) = self.claims.get_mut(&rank) else { return true };
            let is_held = match rank {
                Some(rank) => self.direct.lock(std::iter::once(rank), claim),
                None => self.direct.lock(mapped(&*self.direct), claim),
            };
            return is_held && self.claims.remove(&rank).is_some();
        }
        let (work, count) = (&mut *self.work.state.borrow_mut(), id & !(UNLOCKING | EXCLUSIVE));
        let is_done = work.test(count, rank);
        match rank {
            None if id & UNLOCKING != 0 => work.unlock_finished(count, is_done),
            _ if !is_done => {}
            Some(rank) if id & UNLOCKING != 0 => {
                self.direct.unlock(std::iter::once(rank), id & EXCLUSIVE != 0)
            }
            _ => fence(SeqCst),
        }
        is_done
    }

    /// Whether nothing that was started needs this rank any more.
    pub fn is_idle(&mut self) -> bool {
        self.work.state.borrow_mut().test(u64::MAX, None)
    }

    #[inline(never)]
    unsafe fn enqueue(&mut self, access: &Access) -> RequestId {
        let (rank, work) = (access.rank as usize, &mut *self.work.state.borrow_mut());
        let is_untried = !work.queues.is_empty() && !work.queues.contains_key(&rank);
        // SAFETY: the caller's promise.
        if is_untried && unsafe { self.direct.at_once(access) } {
            return RequestId::DONE;
        }
        work.count += 1;
        let queue = work.queues.entry(rank).or_insert_with(|| {
            let is_unlocked = |locked: &BTreeSet<_>| !self.direct.is_mapped(rank) && !locked.contains(&rank);
            let claim = work.locked_late.as_ref().is_some_and(is_unlocked);
            let claim = claim.then_some(Claim { is_exclusive: false, since: None });
            Queue { operations: std::mem::take(&mut work.spare), cursor: D::Cursor::default(), claim }
        });
        // SAFETY: the caller's promise.
        queue.operations.push_back(unsafe { Queued::new(work.count, access) });
        self.agenda.add(&self.work, self.direct.window());
        RequestId(work.count)
    }

    #[inline(never)]
    fn lock<const IS_EXCLUSIVE: bool>(&mut self, rank: usize) -> RequestId {
        let mut claim = Claim { is_exclusive: IS_EXCLUSIVE, since: None };
        match self.direct.lock(std::iter::once(rank), &mut claim) {
            true => RequestId::DONE,
            false => self.await_lock(Some(rank), claim),
        }
    }

    #[inline(never)]
    fn lock_all(&mut self, step: Step) -> RequestId {
        self.work.state.borrow_mut().locked_late = Some(BTreeSet::new());
        self.await_lock(None, Claim { is_exclusive: step == Step::LockExclusive, since: None })
    }

    #[inline(never)]
    fn await_lock(&mut self, rank: Option<usize>, claim: Claim) -> RequestId {
        self.claims.insert(rank, claim);
        RequestId(LOCKING)
    }

    #[inline(never)]
    fn flush(&mut self, step: Step, rank: Option<usize>) -> RequestId {
        let work = &mut *self.work.state.borrow_mut();
        work.advance_queues(rank);
        work.count += 1;
        if step != Step::FlushLocal {
            work.flushed = work.count;
            work.messages.flush(work.count, rank);
        }
        if let (Step::UnlockShared, None) = (step, rank) {
            work.locked_late.get_or_insert_default().extend(mapped(&*self.direct));
        }
        RequestId(match step {
            Step::UnlockShared => work.count | UNLOCKING,
            Step::UnlockExclusive => work.count | UNLOCKING | EXCLUSIVE,
            _ => work.count,
        })
    }

    #[inline(never)]
    fn unlock_all(&mut self) {
        let late = self.work.state.borrow_mut().locked_late.take();
        self.direct.unlock(mapped(&*self.direct).chain(late.into_iter().flatten()), false);
    }
}

fn mapped(direct: &impl Direct) -> impl Iterator<Item = usize> + Clone {
    (0..direct.window().peers().len()).filter(|&rank| direct.is_mapped(rank))
}

impl<D: Direct> Work<D> {
    #[inline(always)]
    fn is_quiet(&self) -> bool {
        self.queues.is_empty() && self.messages.is_idle()
    }

    fn test(&mut self, id: u64, rank: Option<usize>) -> bool {
        self.advance_queues(rank);
        let is_behind = |queue: &Queue<_>| queue.operations.front().is_some_and(|front| front.id <= id);
        let is_queued = match rank {
            Some(rank) => self.queues.get(&rank).is_some_and(is_behind),
            None => self.queues.values().any(is_behind),
        };
        (self.messages.is_idle() || self.messages.test(id, rank)) && !is_queued
    }

    /// Gives up each lock as soon as its own rank's operations are done. Whoever holds up the others may be
    /// waiting for it.
    fn unlock_finished(&mut self, id: u64, is_last: bool) {
        let mut next = 0;
        while let Some(&rank) = self.locked_late.as_ref().and_then(|held| held.range(next..).next()) {
            if self.test(id, Some(rank)) {
                self.locked_late.as_mut().map(|held| held.remove(&rank));
                self.direct.unlock(std::iter::once(rank), false);
            }
            next = rank + 1;
        }
        self.locked_late.take_if(|_| is_last);
    }

    fn advance_queues(&mut self, only: Option<usize>) {
        let Self { direct, queues, spare, messages, flushed, locked_late, .. } = self;
        // Says whether any operation is left.
        let mut advance = |rank: usize, Queue { operations, cursor, claim }: &mut Queue<D::Cursor>| {
            if let Some(wish) = claim {
                if !direct.lock(std::iter::once(rank), wish) {
                    return true;
                }
                locked_late.get_or_insert_default().insert(rank);
                *claim = None;
            }
            // No update may overtake one that went as a message.
            while !messages.is_idle_for(rank) || direct.advance(rank, operations, cursor) == Verdict::Declined
            {
                let Some(mut front) = operations.pop_front() else { break };
                let id = front.id;
                // SAFETY: it stays valid until its ID is done, for which the messages are asked too.
                unsafe { messages.access(id, front.access()) };
                if id < *flushed {
                    messages.flush(id, Some(rank));
                }
            }
            if !operations.is_empty() {
                return true;
            }
            *spare = std::mem::take(operations);
            spare.shrink_to(SPARE_ROOM);
            false
        };
        match only {
            Some(rank) if queues.get_mut(&rank).is_some_and(|queue| !advance(rank, queue)) => {
                queues.remove(&rank);
            }
            Some(_) => {}
            None => queues.retain(|&rank, queue| advance(rank, queue)),
        }
    }
}

impl<D: Direct> Advance for Work<D> {
    fn advance(&mut self) -> bool {
        self.advance_queues(None);
        self.messages.advance() | !self.queues.is_empty()
    }
}
