//! A rank's part of `--profile`: its time in calls, and what its messaging layer sends.

use std::cell::{Cell, RefCell};
use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};
use std::rc::Rc;
use std::time::{Duration, Instant};

use ferry_control::note::{Profile, Traffic};
use ferry_core::PeerId;

use super::call_sites::CallSites;
use super::reporter::Reporter;
use super::sweep::Sweep;
use crate::comm::{Channel, Comm, Comms, Context};
use crate::engine::CallTimer;

/// A rank keeps the counts of this many names, which is more than the page shows. The rest are added up.
const MAX_NAMES: usize = 100;
const OTHER_NAMES: &str = "other communicators";

pub(super) struct Meter {
    comms: &'static Comms,
    started: Instant,
    /// How many calls are under way, and since when there has been one.
    calls: Cell<(u32, Instant)>,
    in_calls: Cell<Duration>,
    counts: Rc<RefCell<Counts>>,
    sweep: Sweep,
    sites: CallSites,
}

#[derive(Default)]
struct Counts {
    by_peer: BTreeMap<PeerId, Traffic>,
    by_size: Vec<Traffic>,
    by_context: BTreeMap<u64, Use>,
    /// Of the communicators that have been freed.
    by_name: BTreeMap<String, Use>,
}

/// The messages and the collective calls of a communicator.
type Use = (Traffic, u64);

impl Counts {
    fn add(&mut self, name: String, (traffic, collectives): Use) {
        let total = self.by_name.entry(name).or_default();
        total.0 += traffic;
        total.1 += collectives;
    }

    fn keep_the_busiest_names(&mut self) {
        let mut all = Vec::from_iter(std::mem::take(&mut self.by_name));
        all.sort_by_key(|&(_, (traffic, collectives))| Reverse((traffic.bytes, collectives)));
        for (place, (name, counts)) in all.into_iter().enumerate() {
            self.add(if place < MAX_NAMES { name } else { OTHER_NAMES.into() }, counts);
        }
    }
}

impl Meter {
    /// It is made within a call.
    pub fn new(comms: &'static Comms, reporter: &'static Reporter) -> Self {
        let now = Instant::now();
        Self {
            comms,
            started: now,
            calls: Cell::new((1, now)),
            in_calls: Cell::default(),
            counts: Rc::default(),
            sweep: Sweep::default(),
            sites: CallSites::new(reporter),
        }
    }

    pub fn attach(&self) {
        let (counts, job_size) = (self.counts.clone(), self.comms.engine.job().map_or(0, |job| job.size()));
        let count: ferry_mca::pml::Observer = Box::new(move |_, send| {
            let (counts, len) = (&mut *counts.borrow_mut(), send.buffer().len);
            let (one, bits) =
                (Traffic { messages: 1, bytes: len as u64 }, (usize::BITS - len.leading_zeros()) as usize);
            counts.by_size.resize(counts.by_size.len().max(bits + 1), Traffic::default());
            counts.by_size[bits] += one;
            if send.envelope().peer.0 < job_size {
                *counts.by_peer.entry(send.envelope().peer).or_default() += one;
            }
            counts.by_context.entry(send.envelope().context).or_default().0 += one;
        });
        self.comms.engine.tap(|pml| pml.meter(Some(count)));
    }

    pub fn detach(&self) {
        self.comms.engine.tap(|pml| pml.meter(None));
    }

    pub fn count_collective(&self, comm: &Comm) {
        self.counts.borrow_mut().by_context.entry(comm.context().on(Channel::Collective)).or_default().1 += 1;
    }

    /// Files a communicator's counts under its name.
    pub fn retire(&self, comm: &Comm) {
        let (counts, context) = (&mut *self.counts.borrow_mut(), comm.context());
        for channel in Channel::ALL {
            if let Some(used) = counts.by_context.remove(&context.on(channel)) {
                counts.add(comm.title(), used);
            }
        }
        if counts.by_name.len() > 2 * MAX_NAMES {
            counts.keep_the_busiest_names();
        }
    }

    pub fn profile(&self) -> Profile {
        self.sites.count_present_call();
        self.comms.table.all().iter().for_each(|comm| self.retire(comm));
        let (counts, in_calls) = (self.counts.borrow(), self.time_in_calls(Instant::now()));
        let link = |(&peer, &traffic): (&PeerId, _)| {
            (peer.0, traffic, self.comms.engine.pml().transport_of(peer).into())
        };
        Profile {
            elapsed: self.started.elapsed(),
            in_calls,
            links: counts.by_peer.iter().map(link).collect(),
            sites: self.sites.all(),
            sizes: counts.by_size.clone(),
            communicators: counts
                .by_name
                .iter()
                .map(|(name, &(sent, calls))| (name.clone(), sent, calls))
                .collect(),
        }
    }

    /// Drops the counts in contexts that are no communicator's, which the page never shows. Files,
    /// constructors and partitioned requests each leave some.
    fn tidy(&self) {
        let len = self.counts.borrow().by_context.len();
        self.sweep.when_due(len, || {
            let live: HashSet<_> = self.comms.table.all().iter().map(|comm| comm.context().0).collect();
            let by_context = &mut self.counts.borrow_mut().by_context;
            by_context.retain(|&context, _| live.contains(&Context::of(context).0));
            by_context.len().max(live.len())
        });
    }

    fn time_in_calls(&self, now: Instant) -> Duration {
        let (count, since) = self.calls.get();
        self.in_calls.get() + if count == 0 { Duration::ZERO } else { now - since }
    }
}

impl CallTimer for Meter {
    fn entered(&self) {
        let now = Instant::now();
        self.calls.update(|(count, since)| (count + 1, if count == 0 { now } else { since }));
        self.sites.entered(now);
        self.tidy();
    }

    fn left(&self) {
        let now = Instant::now();
        self.in_calls.set(self.time_in_calls(now));
        self.calls.update(|(count, _)| (count.saturating_sub(1), now));
        self.sites.left(now);
    }
}
