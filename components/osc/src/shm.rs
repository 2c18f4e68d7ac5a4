//! A window in one segment that every rank maps: a pair of locks for each rank, then their memory.

use std::collections::BTreeMap;
use std::ffi::CStr;
use std::io;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicU32, AtomicU64, fence};

use ferry_core::osc::{Access, Flavor, Kind, ModexEntry, Module, Osc, Refusal, RequestId, Step, Window};
use ferry_core::{Component, Error, Host};
use ferry_sys::segment::{Handle, Mapping, Segment};

use crate::fairness;

/// The value of a lock that one rank holds alone. Any other is the number of ranks that share it.
const EXCLUSIVE: u32 = u32::MAX;
/// An update is short, so a rank that finds one under way spins this long before it yields.
const SPINS: u32 = 256;

pub struct Shm(Host);

impl Component for Shm {
    const NAME: &'static CStr = c"shm";
    const ABOUT: &'static CStr = c"Loads and stores, for windows that are allocated on one host";
    const PRIORITY: i32 = 50;
    const ALIASES: &'static CStr = c"sm";

    fn open(host: Host) -> Result<Self, Error> {
        Ok(Self(host))
    }
}

impl Osc for Shm {
    type Module = Mapped;

    fn attach(&mut self, window: &Window) -> Result<(Mapped, ModexEntry), Refusal> {
        let obstacle = match window.flavor() {
            Flavor::Create | Flavor::Dynamic => Some("the memory is the program's own"),
            _ if !window.peers().iter().all(|&peer| self.0.peer(peer).is_local) => {
                Some("the ranks are not all on one host")
            }
            Flavor::Allocate if !window.may_share_memory() => Some("no selected transport shares memory"),
            _ => None,
        };
        obstacle.map_or(Ok(()), |obstacle| Err(Refusal::Unsuitable(obstacle.into())))?;
        let (offsets, len) = lay_out(window)?;
        let segment =
            (window.rank() == 0).then(|| Segment::create(len as u64)).transpose().map_err(no_memory)?;
        let modex =
            segment.as_ref().map(|segment| ModexEntry(segment.handle().to_bytes())).unwrap_or_default();
        // SAFETY: only the module has it.
        let (window, start, waiting) = (unsafe { window.keep() }, std::ptr::null_mut(), BTreeMap::new());
        Ok((Mapped { window, offsets, len, segment, start, _mapping: None, waiting }, modex))
    }
}

pub struct Mapped {
    window: Window,
    /// Where each rank's memory starts.
    offsets: Vec<usize>,
    len: usize,
    /// Rank 0 keeps it open until the others have attached it.
    segment: Option<Segment>,
    start: *mut u8,
    _mapping: Option<Mapping>,
    /// Since when this rank's requests that were refused have waited, by the ranks that they are for.
    waiting: BTreeMap<Option<usize>, u64>,
}

#[repr(C, align(128))]
struct Locks {
    /// `MPI_Win_lock`'s.
    epoch: AtomicU32,
    /// Held for the length of one update.
    update: AtomicU32,
    /// Since when the oldest request for `epoch` has waited, or 0.
    oldest: AtomicU64,
}

// SAFETY: each rank's extent lies in the mapping, which the module keeps.
unsafe impl Module for Mapped {
    fn join(&mut self, modex_entries: &[ModexEntry]) -> Result<(), Refusal> {
        let segment =
            self.segment.take().map_or_else(|| Segment::attach(&Handle::from_bytes(modex_entries[0].0)), Ok);
        let segment = segment
            .map_err(|error| Refusal::Unsuitable(format!("cannot attach rank 0's shared memory: {error}")))?;
        let segment = self.segment.insert(segment);
        // Each rank takes its own pages now: near its core, and with an error if there are none.
        let rank = self.window.rank();
        let locks = (rank == 0).then_some((0, self.offsets.len() * size_of::<Locks>()));
        for (start, len) in locks.into_iter().chain([(self.offsets[rank], self.window.extents()[rank].size)])
        {
            segment.populate(start as u64, len.max(1) as u64).map_err(no_memory)?;
        }
        let mapping = segment.map_aligned(self.len, self.window.alignment()).map_err(no_memory)?;
        self.start = self._mapping.insert(mapping).start();
        Ok(())
    }

    fn memory(&self, rank: usize) -> *mut u8 {
        let is_nowhere = self.window.extents()[rank].size == 0 && !self.window.adjacent();
        if is_nowhere { std::ptr::null_mut() } else { self.start.wrapping_add(self.offsets[rank]) }
    }

    #[inline]
    unsafe fn access(&mut self, access: &Access) -> RequestId {
        let rank = access.rank as usize;
        let busy = (access.kind == Kind::Update).then(|| &self.locks(rank).update);
        if let Some(busy) = busy
            && busy.swap(1, Acquire) != 0
        {
            seize(busy);
        }
        // SAFETY: the caller's promise.
        unsafe { access.perform(self.start.wrapping_add(self.offsets[rank])) };
        busy.inspect(|busy| busy.store(0, Release));
        RequestId::DONE
    }

    #[inline]
    fn synchronize(&mut self, step: Step, rank: Option<usize>) -> RequestId {
        match step {
            Step::Flush => fence(SeqCst),
            // This completes a get, so no later load or store may pass its loads.
            Step::FlushLocal => fence(Acquire),
            Step::Close => {}
            _ => return self.change(step, rank),
        }
        RequestId::DONE
    }

    /// A request ID is what its lock adds to the lock's word.
    fn test(&mut self, RequestId(weight): RequestId, rank: Option<usize>) -> bool {
        let (ranks, weight) = (self.ranks(rank), weight as u32);
        let since = self.waiting.get(&rank).copied();
        // All or none, since whoever holds the next lock may be waiting for an earlier one.
        let Some(refused) = ranks.clone().find(|&rank| !self.locks(rank).take(weight, since)) else {
            if let Some(since) = self.waiting.remove(&rank) {
                ranks.for_each(|rank| self.locks(rank).stop_waiting(since));
            }
            return true;
        };
        self.unlock(ranks.start..refused, weight);
        let since = *self.waiting.entry(rank).or_insert_with(fairness::now);
        self.locks(refused).keep_waiting(since);
        false
    }
}

impl Mapped {
    #[inline(never)]
    fn change(&mut self, step: Step, rank: Option<usize>) -> RequestId {
        match step {
            Step::LockShared => return RequestId(1),
            Step::LockExclusive => return RequestId(EXCLUSIVE.into()),
            Step::UnlockShared => self.unlock(self.ranks(rank), 1),
            Step::UnlockExclusive => self.unlock(self.ranks(rank), EXCLUSIVE),
            _ => self.segment = None,
        }
        RequestId::DONE
    }

    fn unlock(&self, ranks: std::ops::Range<usize>, weight: u32) {
        for rank in ranks {
            self.locks(rank).epoch.fetch_sub(weight, SeqCst);
        }
    }

    fn ranks(&self, rank: Option<usize>) -> std::ops::Range<usize> {
        rank.map_or(0..self.offsets.len(), |rank| rank..rank + 1)
    }

    #[inline]
    fn locks(&self, rank: usize) -> &Locks {
        assert!(rank < self.offsets.len());
        // SAFETY: the window is joined, and its segment starts with a `Locks` for each rank, for which
        // zeros are valid.
        unsafe { &*self.start.cast::<Locks>().add(rank) }
    }
}

impl Locks {
    /// Tries for the lock, for a request that may have been waiting `since`.
    #[inline]
    fn take(&self, weight: u32, since: Option<u64>) -> bool {
        let oldest = self.oldest.load(Relaxed);
        if oldest != 0 && since.is_none_or(|since| since > oldest) && fairness::gives_way(oldest) {
            return false;
        }
        let take =
            |holders| (holders == 0 || (holders != EXCLUSIVE && weight == 1)).then(|| holders + weight);
        self.epoch.fetch_update(SeqCst, Relaxed, take).is_ok()
    }

    fn keep_waiting(&self, since: u64) {
        // It fails if an older request waits.
        let _ = self
            .oldest
            .fetch_update(Relaxed, Relaxed, |oldest| (oldest == 0 || since < oldest).then_some(since));
    }

    fn stop_waiting(&self, since: u64) {
        // It fails if another request is the oldest.
        let _ = self.oldest.compare_exchange(since, 0, Relaxed, Relaxed);
    }
}

/// Waits for another rank's update, which needs nothing of this one.
#[cold]
fn seize(busy: &AtomicU32) {
    let mut spins = 0..SPINS;
    while busy.load(Relaxed) != 0 || busy.swap(1, Acquire) != 0 {
        if spins.next().is_some() { std::hint::spin_loop() } else { std::thread::yield_now() }
    }
}

/// Each rank's offset, and the length of the whole. Parts that need not be adjacent have their own pages.
fn lay_out(window: &Window) -> Result<(Vec<usize>, usize), Refusal> {
    let system = rustix::system::sysinfo();
    let most = (system.totalram + system.totalswap) as usize * system.mem_unit as usize;
    let (alignment, extents) = (rustix::param::page_size().max(window.alignment()), window.extents());
    let (mut offsets, mut end, mut total) = (Vec::new(), extents.len() * size_of::<Locks>(), 0);
    for extent in extents {
        let start =
            if window.adjacent() && !offsets.is_empty() { end } else { end.next_multiple_of(alignment) };
        offsets.push(start);
        // The gaps take no memory.
        (end, total) = (start.saturating_add(extent.size), total + extent.size);
        if total > most || end > isize::MAX as usize {
            return Err(Refusal::NoMemory(format!("it is larger than this host's {most} bytes of memory")));
        }
    }
    // The last rank's memory has an address even if it is empty.
    Ok((offsets, end + 1))
}

fn no_memory(error: io::Error) -> Refusal {
    Refusal::NoMemory(format!("cannot get shared memory: {error}"))
}
