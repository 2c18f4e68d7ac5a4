//! The sending side.

use std::cell::Cell;
use std::rc::Rc;
use std::time::{Duration, Instant};

use ferry_core::Buffer;
use ferry_core::pml::Operation;

use super::pieces::Pieces;
use super::{Plan, Side};
use crate::comm::{Channel, Comm, Context};
use crate::constants::PROC_NULL;
use crate::datatype::Data;
use crate::engine::request::{Activity, Owner, Request, Requests};
use crate::engine::task::next_progress;
use crate::error::{Error, ErrorClass, Result, bail};
use crate::handle::Handle;
use crate::p2p::Address;
use crate::status::Status;

struct PartitionedSend {
    side: Side,
    /// None for `MPI_PROC_NULL`.
    messages: Option<Messages>,
    ready: Box<[Cell<bool>]>,
    unready: Cell<usize>,
    /// Whether the partitions that are ready in this round are held back, to go in its head.
    is_gathering: Cell<bool>,
    /// Whether a task will end that at the next progress.
    has_watcher: Cell<bool>,
    /// When the round's first partition became ready, made later by the time since spent in sending.
    first_ready: Cell<Option<Instant>>,
    /// Whether the last round's came in one rush. Only then is the next gathered, so a program that computes
    /// between them has each leave at once.
    was_rush: Cell<bool>,
    /// How many more rounds count as rushes without being timed.
    untimed: Cell<u8>,
}

struct Messages {
    plan: Plan,
    pieces: Pieces,
    /// With all the data, and with none.
    heads: Option<[Operation; 2]>,
}

/// The most time that a program in a rush spends on each partition, which is less than a system call to send it.
const RUSH_STEP: Duration = Duration::from_micros(2);
/// Reading the clock twice takes as long as sending a short message, so this many rounds after a rush are not timed.
const UNTIMED_ROUNDS: u8 = 7;

impl Comm {
    /// `MPI_Psend_init`. `data` describes the first partition.
    ///
    /// # Safety
    /// A partition's memory is valid and unchanged from when it is ready until the request completes.
    pub unsafe fn psend_init(
        self: &Rc<Self>,
        data: Data,
        partitions: i32,
        to: Address,
    ) -> Result<Handle<Request>> {
        let side = Side::new(self, data, partitions, to)?;
        let plan = Plan {
            context: Context::fresh(self.engine)?,
            partitions: side.partitions,
            len: side.partition_len(),
        };
        let envelope = (to.rank != PROC_NULL).then(|| side.comm.to(Channel::Partitioned, to.rank, to.tag));
        let messages = envelope.map(|envelope| Messages {
            plan,
            // SAFETY: `side` keeps the datatype, and so the layout.
            pieces: unsafe { Pieces::new(&side, plan, envelope) },
            heads: plan.has_head().then(|| {
                [side.buffer, Buffer { len: 0, ..side.buffer }].map(|buffer| plan.head(buffer, envelope))
            }),
        });
        let (unready, is_gathering, has_watcher, first_ready, was_rush, untimed) = Default::default();
        let ready = vec![Cell::new(false); side.partitions].into();
        let request = self.engine.requests().add_persistent(Rc::new(PartitionedSend {
            side,
            messages,
            ready,
            unready,
            is_gathering,
            has_watcher,
            first_ready,
            was_rush,
            untimed,
        }))?;
        if let Some(envelope) = envelope {
            self.engine.send_detached(envelope, plan.encode());
        }
        Ok(request)
    }
}

impl Requests {
    /// `MPI_Pready` and its like. If any partition is bad, none becomes ready.
    #[inline(always)]
    pub fn pready(
        self,
        request: Handle<Request>,
        partitions: impl Iterator<Item = i32> + Clone,
    ) -> Result<()> {
        let Some((send, active)) = self.activity::<PartitionedSend>(request)? else {
            bail!(Request, "the request is not a partitioned send");
        };
        send.mark(active, partitions.clone()).map_err(|error| send.side.comm.blame(error))?;
        // Naming none after the last must not end the round again.
        if partitions.clone().next().is_some() && !send.only_gathers() {
            send.dispatch(partitions);
        }
        Ok(())
    }

    /// `MPI_Pready_range`.
    pub fn pready_range(self, request: Handle<Request>, low: i32, high: i32) -> Result<()> {
        if i64::from(low) > i64::from(high) + 1
            && let Some((send, _)) = self.activity::<PartitionedSend>(request)?
        {
            let cause = format!("the range of partitions from {low} to {high} runs backwards");
            return Err(send.side.comm.blame(Error::new(ErrorClass::Arg, cause)));
        }
        self.pready(request, low..=high)
    }
}

impl PartitionedSend {
    #[inline(always)]
    fn mark(&self, active: bool, partitions: impl Iterator<Item = i32> + Clone) -> Result<()> {
        if !active {
            bail!(Request, "the partitioned send has not been started");
        }
        let mut marked = 0;
        let result = partitions.clone().try_for_each(|number| {
            if self.ready[self.side.partition(number)?].replace(true) {
                bail!(Arg, "partition {number} is ready already");
            }
            marked += 1;
            Ok(())
        });
        match result {
            Ok(()) => self.unready.update(|unready| unready - marked),
            Err(_) => partitions.take(marked).for_each(|number| self.ready[number as usize].set(false)),
        }
        result
    }

    /// Whether nothing is to be done for partitions that have just been marked.
    #[inline(always)]
    fn only_gathers(&self) -> bool {
        self.is_gathering.get()
            && self.has_watcher.get()
            && self.untimed.get() != 0
            && self.unready.get() != 0
    }

    /// Sends or gathers the partitions that have just been marked.
    #[inline(never)]
    fn dispatch(self: &Rc<Self>, partitions: impl Iterator<Item = i32>) {
        let (engine, is_last) = (self.side.comm.engine, self.unready.get() == 0);
        if self.untimed.get() != 0 {
            self.untimed.update(|rounds| rounds - u8::from(is_last));
        } else if self.heads().is_some() {
            let first = self.first_ready.get().unwrap_or_else(Instant::now);
            self.first_ready.set((!is_last).then_some(first));
            if is_last {
                self.was_rush.set(first.elapsed() < RUSH_STEP * self.ready.len() as u32);
                self.untimed.set(if self.was_rush.get() { UNTIMED_ROUNDS } else { 0 });
            }
        }
        match self.heads().filter(|_| self.is_gathering.get()) {
            None => {
                let clock = self.first_ready.get().map(|first| (first, Instant::now()));
                if !self.send_pieces(partitions.map(|partition| partition as usize)) {
                    // A large partition needs its sender's help, and the next call may be a long way off.
                    engine.progress();
                }
                self.first_ready.set(clock.map(|(first, began)| first + began.elapsed()));
            }
            Some([whole, _]) if is_last => {
                self.is_gathering.set(false);
                self.send_head(whole);
                if whole.is_pending() {
                    engine.progress();
                }
            }
            Some(_) if !self.has_watcher.replace(true) => engine.spawn(self.clone().stop_gathering()),
            Some(_) => {}
        }
    }

    /// Sends what is held back once the program makes another call, which may be a wait for the receiver.
    async fn stop_gathering(self: Rc<Self>) {
        next_progress().await;
        self.has_watcher.set(false);
        if let Some([_, empty]) = self.heads().filter(|_| self.unready.get() < self.ready.len())
            && self.is_gathering.replace(false)
        {
            self.send_head(empty);
            self.send_pieces((0..self.ready.len()).filter(|&index| self.ready[index].get()));
        }
    }

    fn heads(&self) -> Option<&[Operation; 2]> {
        self.messages.as_ref()?.heads.as_ref()
    }

    fn send_head(&self, head: &Operation) {
        // SAFETY: a round has one, the last round is complete, and the request keeps it while it is pending.
        self.side.comm.engine.pml().send(unsafe { head.start() });
    }

    /// Says whether all have been sent there and then.
    fn send_pieces(&self, indices: impl Iterator<Item = usize>) -> bool {
        let Some(Messages { pieces, .. }) = &self.messages else { return true };
        indices.fold(true, |are_sent, index| {
            // SAFETY: as for a head.
            self.side.comm.engine.pml().send(unsafe { pieces.start(index) });
            are_sent && !pieces.operations()[index].is_pending()
        })
    }

    fn is_idle(&self) -> bool {
        self.messages.as_ref().is_none_or(|Messages { plan, pieces, heads }| {
            self.side.heed_revocation(*plan);
            pieces.are_idle() && !heads.iter().flatten().any(Operation::is_pending)
        })
    }
}

impl Activity for PartitionedSend {
    fn start(self: Rc<Self>) -> Result<()> {
        self.messages.as_ref().inspect(|messages| self.side.heed_revocation(messages.plan));
        self.ready.iter().for_each(|ready| ready.set(false));
        self.unready.set(self.ready.len());
        if let Some([_, empty]) = self.heads() {
            self.is_gathering.set(self.was_rush.get());
            if !self.is_gathering.get() {
                self.send_head(empty);
            }
        }
        Ok(())
    }

    fn is_complete(&self) -> bool {
        self.messages.is_none() || (self.unready.get() == 0 && self.is_idle())
    }

    fn report(&self, _: &mut Status) -> Result<()> {
        let all = self
            .messages
            .iter()
            .flat_map(|it| it.pieces.operations().iter().chain(it.heads.iter().flatten()));
        self.side.check(all)
    }
}
