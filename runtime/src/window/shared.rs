//! A window in one segment that every rank maps: a pair of locks for each rank, then their memory.

use std::cell::Cell;
use std::sync::atomic::{AtomicU32, Ordering};

use ferry_core::segment::{self, Mapping, Segment};

use super::Extent;
use super::epoch::Lock;
use crate::error::bail;
use crate::{Comm, Error, ErrorClass, Info, Result, Runtime};

/// The value of a lock that one rank holds alone. Any other is the number of ranks that share it.
const EXCLUSIVE: u32 = u32::MAX;
/// An update is short, so a rank that finds one under way spins this long before it yields.
const SPINS: u32 = 256;
/// Progress costs more than a flush, so only one in this many makes it.
const FLUSHES_PER_PROGRESS: u32 = 64;

pub(super) struct Shared {
    mapping: Mapping,
    /// Where each rank's memory starts.
    offsets: Vec<usize>,
    flushes: Cell<u32>,
}

#[repr(C, align(128))]
struct Locks {
    /// `MPI_Win_lock`'s.
    epoch: AtomicU32,
    /// Held for the length of one accumulating call.
    update: AtomicU32,
}

impl Shared {
    /// A collective call, which fails on every rank or on none. Parts that need not be `adjacent`
    /// start on pages of their own.
    pub fn create(
        runtime: &Runtime,
        comm: &Comm,
        extents: &[Extent],
        adjacent: bool,
        info: &Info,
    ) -> Result<Self> {
        let directory = runtime.engine.mca()?.directory.clone();
        if !comm.group().members().all(|peer| directory.info(peer).is_local) {
            bail!(RmaShared, "the ranks are not all on one host; see MPI_Comm_split_type");
        }
        let apart = !adjacent || !runtime.anyone(comm, info.flag("alloc_shared_noncontig") != Some(true))?;
        let (offsets, len) = lay_out(extents, apart)?;

        let made = (comm.rank() == 0).then(|| Segment::create(len as u64));
        let name =
            made.iter().flatten().flat_map(|segment| segment.handle().to_bytes()).map(i64::from).collect();
        let name = runtime.block_on(runtime.team(comm)?.broadcast(runtime, 0, name));
        let segment = made.map(|made| made.map_err(no_memory)).unwrap_or_else(|| attach(&name));
        let rank = comm.rank() as usize;
        let mapping = segment.as_ref().map_err(Error::clone).and_then(|segment| {
            // Each rank takes its own pages now: near its core, and with an error if there are none.
            let (start, len_here) = (if rank == 0 { 0 } else { offsets[rank] }, extents[rank].size);
            segment
                .populate(start as u64, (offsets[rank] + len_here - start).max(1) as u64)
                .map_err(no_memory)?;
            segment.map(0, len).map_err(no_memory)
        });
        if runtime.anyone(comm, mapping.is_err())? {
            mapping?;
            bail!(NoMem, "another rank could not map the window's shared memory");
        }
        Ok(Self { mapping: mapping?, offsets, flushes: Cell::new(0) })
    }

    #[inline]
    pub fn memory(&self, rank: usize) -> *mut u8 {
        self.mapping.start().wrapping_add(self.offsets[rank])
    }

    pub fn try_lock(&self, rank: usize, lock: Lock) -> bool {
        let take = |holders| match lock {
            Lock::Exclusive => (holders == 0).then_some(EXCLUSIVE),
            Lock::Shared => (holders != EXCLUSIVE).then(|| holders + 1),
        };
        self.locks(rank).epoch.fetch_update(Ordering::SeqCst, Ordering::Relaxed, take).is_ok()
    }

    pub fn unlock(&self, rank: usize, lock: Lock) {
        self.locks(rank)
            .epoch
            .fetch_sub(if lock == Lock::Exclusive { EXCLUSIVE } else { 1 }, Ordering::SeqCst);
    }

    /// Makes progress now and then, for a program that polls the window with gets and flushes.
    #[inline]
    pub fn now_and_then(&self, runtime: &Runtime) {
        if self.flushes.replace(self.flushes.get().wrapping_add(1)).is_multiple_of(FLUSHES_PER_PROGRESS) {
            runtime.test_once(|| None::<()>);
        }
    }

    /// Runs `update` while no other rank updates the memory of `rank`.
    #[inline]
    pub fn atomically(&self, rank: usize, update: impl FnOnce()) {
        let (busy, mut spins) = (&self.locks(rank).update, 0);
        while busy.swap(1, Ordering::Acquire) != 0 {
            spins += 1;
            if spins < SPINS { std::hint::spin_loop() } else { std::thread::yield_now() }
        }
        update();
        busy.store(0, Ordering::Release);
    }

    #[inline]
    fn locks(&self, rank: usize) -> &Locks {
        assert!(rank < self.offsets.len());
        // SAFETY: the segment starts with one `Locks` for each rank, for which zeros are valid.
        unsafe { &*self.mapping.start().cast::<Locks>().add(rank) }
    }
}

/// Each rank's offset, and the length of the whole.
fn lay_out(extents: &[Extent], apart: bool) -> Result<(Vec<usize>, usize)> {
    let system = rustix::system::sysinfo();
    let most = (system.totalram + system.totalswap) as usize * system.mem_unit as usize;
    let page = rustix::param::page_size();
    let (mut offsets, mut end) = (Vec::new(), (extents.len() * size_of::<Locks>()).next_multiple_of(page));
    for extent in extents {
        let start = if apart { end.next_multiple_of(page) } else { end };
        offsets.push(start);
        end = start + extent.size;
        if end > most {
            bail!(NoMem, "the window is larger than this host's {most} bytes of memory");
        }
    }
    // The last rank's memory has an address even if it is empty.
    Ok((offsets, end + 1))
}

fn attach(name: &[i64]) -> Result<Segment> {
    let Ok(bytes) = <[i64; segment::Handle::LEN]>::try_from(name) else {
        bail!(NoMem, "rank 0 could not make the window's shared memory");
    };
    let segment = Segment::attach(&segment::Handle::from_bytes(bytes.map(|byte| byte as u8)));
    segment.map_err(|error| {
        Error::new(ErrorClass::RmaShared, format_args!("cannot attach rank 0's shared memory: {error}"))
    })
}

fn no_memory(error: std::io::Error) -> Error {
    Error::new(ErrorClass::NoMem, format_args!("cannot get shared memory for the window: {error}"))
}
