//! The signals that open and close active epochs. The module carries them, or else they are empty messages.

use std::time::{Duration, Instant};

use ferry_core::osc::{Features, Notice, Signal};
use smallvec::SmallVec;

use super::Win;
use crate::coll::Collective;
use crate::comm::Channel;
use crate::engine::InFlight;
use crate::error::Result;

/// How long a rank polls its module for a signal before it asks for one that can wake it. A message adds about
/// a thousandth to that.
const PATIENCE: Duration = Duration::from_millis(1);
const POLLS_PER_CLOCK: u32 = 64;
/// How many ranks each step of a barrier brings together. Its signals overlap, so two steps of 2 take longer.
const RADIX: usize = 4;

/// Some of a window's ranks, in order.
pub(super) type Ranks = SmallVec<[usize; 4]>;

/// The signals of one kind that have yet to come.
pub(super) struct Awaited {
    signal: Signal,
    by_module: Ranks,
    by_message: Vec<InFlight>,
}

impl Awaited {
    #[inline]
    pub fn new(signal: Signal, from: Ranks) -> Self {
        Self { signal, by_module: from, by_message: Vec::new() }
    }
}

impl Win {
    /// Returns the sends of those that are messages.
    #[inline]
    pub(super) fn notify(&self, signal: Signal, ranks: impl IntoIterator<Item = usize>) -> Vec<InFlight> {
        let mut sends = Vec::new();
        for rank in ranks.into_iter().filter(|&rank| !self.module.notify(signal, rank)) {
            let to = self.comm.to(Channel::PointToPoint, rank as i32, signal as i32);
            sends.push(self.comm.engine.send_bytes(to, Vec::new()));
        }
        sends
    }

    /// Says whether all have come. If the caller `sleeps` until then, progress will bring the rest.
    #[inline]
    pub(super) fn have_come(&self, awaited: &mut Awaited, sleeps: bool) -> bool {
        let Awaited { signal, by_module, by_message } = awaited;
        by_module.retain(|&mut rank| match self.module.notified(*signal, rank, sleeps) {
            Notice::Pending => true,
            Notice::Came => false,
            Notice::ByMessage => {
                let from = self.comm.from(Channel::PointToPoint, rank as i32, *signal as i32);
                by_message.push(self.comm.engine.post_bytes(from, 0));
                false
            }
        });
        while by_message.pop_if(|message| !message.is_pending()).is_some() {}
        by_module.is_empty() && by_message.is_empty()
    }

    /// Waits until `have_come`, which is told whether this rank sleeps.
    #[inline]
    pub(super) fn await_signals(&self, mut have_come: impl FnMut(bool) -> bool) -> Result<()> {
        let (mut polls, mut since, mut is_over) = (0u32, None, false);
        self.wait_polling(|| {
            (is_over, polls) = (have_come(false), polls + 1);
            is_over
                || polls % POLLS_PER_CLOCK == 0 && since.get_or_insert_with(Instant::now).elapsed() > PATIENCE
        })?;
        if is_over { Ok(()) } else { self.wait_until(|| have_come(true)) }
    }

    pub(super) fn barrier(&self) -> Result<()> {
        self.check()?;
        if !self.features.has(Features::FENCES) {
            // SAFETY: a barrier has no buffers.
            let result = unsafe { self.registry.collectives.run(&self.comm, Collective::Barrier) };
            return self.check().and(result);
        }
        let (rank, size, mut reach) = (self.exposure.rank, self.exposure.extents.len(), 1);
        let around = |rank: usize| if rank < size { rank } else { rank - size };
        while reach < size {
            let distances = (1..RADIX).map(|times| times * reach).take_while(|&distance| distance < size);
            let sends = self.notify(Signal::Fence, distances.clone().map(|distance| around(rank + distance)));
            self.end_step(sends, distances.map(|distance| around(rank + size - distance)).collect())?;
            reach *= RADIX;
        }
        Ok(())
    }

    /// Waits for the signals of one step of a fence, in both directions.
    #[inline]
    pub(super) fn end_step(&self, sends: Vec<InFlight>, from: Ranks) -> Result<()> {
        let mut awaited = Awaited::new(Signal::Fence, from);
        let heard = self.await_signals(|sleeps| self.have_come(&mut awaited, sleeps));
        self.wait_for_all(sends).and(heard)
    }
}
