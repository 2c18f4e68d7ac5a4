//! Carrying out a target's queue of operations, as far as the adapter can.

use std::cell::{OnceCell, RefCell};
use std::collections::VecDeque;
use std::ops::Range;

use ferry_core::btl::{Posted, Region, Verb};
use ferry_core::osc::{Access, Action, Kind, Window};

use super::gate::Gate;
use super::link::{Link, Place, Status, Transfer};
use super::locks::Locks;
use crate::direct::{Direct, Queued, Verdict};
use crate::lock::Claim;
use crate::messages::{Guard, packed};

/// The most operations under way for one target.
const DEPTH: usize = 64;
/// An origin's scattered data is packed up to this length, and otherwise left to the messages' pipeline.
const MOST_PACKED: usize = 64 << 10;
/// Data of up to this length may move with its queue.
const IN_QUEUE: usize = 32;
/// Reading and writing back takes two round trips for each update, and messages one for all. So they take over
/// when more than this many operations wait.
const SHORT_QUEUE: usize = 4;

pub struct Origin {
    pub link: Link,
    pub locks: RefCell<Locks>,
    gate: Gate,
    /// By rank: the low byte of its memory's address, which says whether a word is aligned.
    pub skews: OnceCell<Vec<u8>>,
}

/// An operation that has started.
pub struct Flight {
    transfer: Transfer,
    then: Then,
    /// For an update: its bytes, and its code if its order among its like does not matter.
    update: Option<(Range<usize>, Option<u64>)>,
}

#[derive(Clone, Copy, PartialEq)]
enum Then {
    Nothing,
    Unpack,
    /// The same for an atomic, which also leaves the gate.
    Leave,
    /// Update what was read, and write it back.
    Rewrite,
}

impl Origin {
    pub fn new(link: Link) -> Self {
        Self { link, locks: RefCell::default(), gate: Gate::default(), skews: OnceCell::new() }
    }

    /// Starts an operation, or says why not. `waiting` counts its queue.
    unsafe fn start(
        &self,
        access: &Access,
        flights: &VecDeque<Flight>,
        waiting: usize,
    ) -> Result<Flight, Verdict> {
        let (rank, offset, len) = (access.rank as usize, access.offset as usize, access.len);
        let (local, verb) =
            if access.kind == Kind::Put { (access.source, Verb::Put) } else { (access.sink, Verb::Get) };
        let owning = |bytes| Transfer::owning(rank, verb, Place::Memory(offset), bytes, [0; 2]);
        // SAFETY: the caller vouches for the access, whose buffers stay valid while it is queued.
        let (transfer, then) = unsafe {
            match access.kind {
                _ if !access.layout.is_null() => return Err(Verdict::Declined),
                Kind::Update => return self.start_update(access, flights, waiting),
                _ if local.layout.is_null() && len > IN_QUEUE => (
                    Transfer::borrowing(rank, verb, offset, Region { start: local.base, len }),
                    Then::Nothing,
                ),
                _ if len > MOST_PACKED => return Err(Verdict::Declined),
                Kind::Put => (owning(packed(&local, 0, len)), Then::Nothing),
                Kind::Get => (owning(vec![0; len]), Then::Unpack),
            }
        };
        Ok(Flight { transfer, then, update: None })
    }

    unsafe fn start_update(
        &self,
        access: &Access,
        flights: &VecDeque<Flight>,
        waiting: usize,
    ) -> Result<Flight, Verdict> {
        let (rank, offset, len) = (access.rank as usize, access.offset as usize, access.len);
        let is_exclusive = self.locks.borrow().is_exclusive(rank);
        let commutes =
            (access.adds_integers && access.sink.len == 0 && !is_exclusive).then_some(access.update.code);
        let must_follow = |(bytes, code): &(Range<usize>, Option<u64>)| {
            bytes.start < offset + len && offset < bytes.end && (commutes.is_none() || *code != commutes)
        };
        let update = Some((offset..offset + len, commutes));
        if flights.iter().any(|flight| flight.update.as_ref().is_some_and(must_follow)) {
            return Err(Verdict::Paused);
        } else if is_exclusive && rank != self.link.me() && len <= Posted::ALWAYS && waiting <= SHORT_QUEUE {
            return Ok(Flight {
                transfer: Transfer::read(rank, Place::Memory(offset), len),
                then: Then::Rewrite,
                update,
            });
        }
        let skew = self.skews.get().expect("the module has joined")[rank];
        let is_word = len == access.update.size as usize && (offset + usize::from(skew)).is_multiple_of(len);
        let verb = match access.update.action {
            _ if !is_word || !self.link.abilities.has_atomics(len) => return Err(Verdict::Declined),
            _ if access.source.len == 0 || access.adds_integers => Verb::Add,
            Action::Replace => Verb::Swap,
            Action::Swap => Verb::CompareSwap,
            Action::Keep | Action::Combine => return Err(Verdict::Declined),
        };
        if !self.gate.enter(&self.link, rank).ok_or(Verdict::Paused)? {
            return Err(Verdict::Declined);
        }
        let mut bytes = [0; 16];
        // SAFETY: the caller vouches for the access. The operand is at most two words.
        unsafe { access.source.pack(0, &mut bytes[..access.source.len]) };
        let operands = [0, 1].map(|index| match len {
            4 => u32::from_ne_bytes(bytes.as_chunks().0[index]).into(),
            _ => u64::from_ne_bytes(bytes.as_chunks().0[index]),
        });
        let transfer = Transfer::owning(rank, verb, Place::Memory(offset), vec![0; len], operands);
        Ok(Flight { transfer, then: Then::Leave, update })
    }

    /// Goes on with an operation, and says whether it is complete.
    unsafe fn finish(&self, access: &Access, flight: &mut Flight) -> bool {
        let (rank, offset) = (access.rank as usize, access.offset as usize);
        if !flight.transfer.is_done(&self.link) {
            return false;
        }
        // SAFETY: the caller vouches for the access, and the bytes are as many as its target's.
        unsafe {
            match flight.then {
                Then::Rewrite => {
                    let mut bytes = flight.transfer.bytes().to_vec();
                    Access { offset: 0, ..*access }.perform(bytes.as_mut_ptr());
                    if bytes != flight.transfer.bytes() {
                        flight.transfer =
                            Transfer::owning(rank, Verb::Put, Place::Memory(offset), bytes, [0; 2]);
                        flight.then = Then::Nothing;
                        return self.finish(access, flight);
                    }
                }
                Then::Unpack | Then::Leave if access.sink.len != 0 => {
                    access.sink.unpack(0, flight.transfer.bytes())
                }
                _ => {}
            }
        }
        if flight.then == Then::Leave {
            self.gate.leave(&self.link, rank);
        }
        true
    }
}

impl Direct for Origin {
    /// One for each operation at the front of the queue.
    type Cursor = VecDeque<Flight>;

    fn window(&self) -> &Window {
        &self.link.window
    }

    fn is_mapped(&self, rank: usize) -> bool {
        rank == self.link.me()
    }

    /// Even this rank's own updates go through the adapter while they can, so that others' still may.
    unsafe fn at_once(&self, access: &Access) -> bool {
        let rank = access.rank as usize;
        let is_possible =
            self.is_mapped(rank) && (access.kind != Kind::Update || self.locks.borrow().is_exclusive(rank));
        // SAFETY: the caller's promise.
        is_possible.then(|| unsafe { access.perform(self.link.memory.base) }).is_some()
    }

    fn advance(&self, rank: usize, queue: &mut VecDeque<Queued>, flights: &mut VecDeque<Flight>) -> Verdict {
        // SAFETY: what is in a queue is valid.
        unsafe {
            loop {
                while let Some(flight) = flights.front_mut()
                    && flight.transfer.poll(&self.link) == Status::Done
                    && self.finish(queue[0].access(), flight)
                {
                    flights.pop_front();
                    queue.pop_front();
                }
                let (waiting, last) =
                    (queue.len(), flights.back().map(|flight| flight.transfer.poll(&self.link)));
                let verdict = match queue.get_mut(flights.len()) {
                    _ if last == Some(Status::Declined) && flights.len() == 1 => {
                        flights.clear();
                        Verdict::Declined
                    }
                    Some(next)
                        if matches!(last, None | Some(Status::Started | Status::Done))
                            && flights.len() < DEPTH =>
                    {
                        match self.start(next.access(), flights, waiting) {
                            Ok(flight) => {
                                flights.push_back(flight);
                                continue;
                            }
                            Err(verdict) => verdict,
                        }
                    }
                    _ => Verdict::Paused,
                };
                if verdict == Verdict::Paused || !flights.is_empty() {
                    return Verdict::Paused;
                } else if !self.is_mapped(rank) {
                    return Verdict::Declined;
                }
                let front = queue[0].access();
                if front.kind == Kind::Update && !self.take() {
                    return Verdict::Paused;
                }
                front.perform(self.link.memory.base);
                queue.pop_front();
            }
        }
    }

    fn lock(&self, mut ranks: impl Iterator<Item = usize> + Clone, claim: &mut Claim) -> bool {
        // Only this rank is mapped, so there is never more than one.
        ranks.all(|rank| self.locks.borrow_mut().take(&self.link, rank, claim))
    }

    fn unlock(&self, ranks: impl Iterator<Item = usize>, _: bool) {
        ranks.for_each(|rank| self.locks.borrow_mut().release(&self.link, rank));
    }
}

/// The server's updates and this rank's own are made under the library's lock, so only atomics are in their way.
impl Guard for Origin {
    fn take(&self) -> bool {
        self.gate.close(&self.link)
    }

    fn release(&self) {}
}
