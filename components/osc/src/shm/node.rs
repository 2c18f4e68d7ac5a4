//! How one rank reaches the other ranks of a window on its host.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::io;
use std::sync::atomic::Ordering::Relaxed;

use ferry_core::Host;
use ferry_core::osc::{Access, Flavor, Kind, Update, Window};
use ferry_sys::cache::Distance;
use ferry_sys::remote::Remote;
use ferry_sys::segment::{Handle, Mapping, Segment};
use hashbrown::HashMap;

use super::attached::Mirror;
use super::control::{Card, Control};
use super::origin::Cursor;
use super::updates::Updates;
use crate::direct::{Direct, Queued, Verdict};
use crate::lock::{Claim, Holder};
use crate::messages::Guard;

/// How much is combined or packed at a time. It stays in a second-level cache, and takes ten times as long as
/// the system call.
pub const PIECE: usize = 128 << 10;

pub struct Node {
    pub host: Host,
    pub window: Window,
    pub control: Control,
    pub rank: usize,
    peers: Box<[Cell<Peer>]>,
    /// Of the memory that other ranks have from `MPI_Alloc_mem`.
    mappings: RefCell<Vec<Mapping>>,
    /// What the targets so far have attached.
    pub mirrors: RefCell<HashMap<usize, Mirror>>,
    /// How far away the targets of long copies are, and how many each has had.
    pub distances: RefCell<HashMap<usize, (Distance, u64)>>,
    /// The last that an origin ordered.
    pub last_update: Cell<Update>,
}

#[derive(Clone, Copy)]
pub struct Peer {
    pub is_mapped: bool,
    /// Where its memory is in this process, if it is mapped.
    pub memory: *mut u8,
    /// Where it is in its own.
    pub base: u64,
    /// Unless the kernel refuses copies.
    pub remote: Option<Remote>,
}

impl Node {
    /// # Safety
    /// The result is dropped with the window's module.
    pub unsafe fn new(host: Host, window: &Window, control: Control) -> Self {
        let peer = |rank: usize| {
            let is_empty = window.extents()[rank].size == 0 && window.flavor() != Flavor::Dynamic;
            let memory = match control.memory(rank) {
                Some(_) if is_empty && !window.adjacent() => None,
                None if rank == window.rank() => Some(window.base()),
                memory => memory,
            };
            let is_mapped = is_empty || memory.is_some();
            Cell::new(Peer { is_mapped, memory: memory.unwrap_or_default(), base: 0, remote: None })
        };
        let (peers, last_update) = ((0..control.ranks()).map(peer).collect(), Update::NONE.into());
        // SAFETY: the caller's promise.
        let (rank, window) = (window.rank(), unsafe { window.keep() });
        Self {
            host,
            window,
            control,
            rank,
            peers,
            mappings: RefCell::default(),
            mirrors: RefCell::default(),
            distances: RefCell::default(),
            last_update,
        }
    }

    /// Finds out how to reach the memory that is another rank's own. Its `pid` is given if copies may be used.
    pub fn meet(&self, rank: usize, card: &Card, pid: Option<u32>) {
        let mut peer = Peer { base: card.base, ..self.peer(rank) };
        if !peer.is_mapped
            && let Ok(memory) = self.map(rank, card)
        {
            (peer.is_mapped, peer.memory) = (true, memory);
        }
        let remote = pid
            .ok_or_else(|| io::Error::other("they are turned off"))
            .and_then(|pid| self.probe(rank, card, pid));
        self.peers[rank].set(Peer { remote: remote.as_ref().ok().copied(), ..peer });
        if !peer.is_mapped
            && let Err(error) = remote
        {
            self.close(rank, &error);
        }
    }

    /// Leaves a rank to messages from now on.
    pub fn close(&self, rank: usize, error: &io::Error) {
        self.host.log(1, format_args!("rank {rank} of a window gets messages in place of copies: {error}"));
        self.peers[rank].update(|peer| Peer { remote: None, ..peer });
        self.control.record(rank).status.needs_serving.store(true, Relaxed);
    }

    #[inline(always)]
    pub fn peer(&self, rank: usize) -> Peer {
        self.peers[rank].get()
    }

    #[inline(always)]
    pub fn updates(&self, target: usize) -> Updates<'_> {
        Updates { control: &self.control, me: self.rank, target }
    }

    fn map(&self, rank: usize, card: &Card) -> io::Result<*mut u8> {
        if card.segment == [0; Handle::LEN] {
            return Err(io::ErrorKind::NotFound.into());
        }
        let skipped = card.segment_offset as usize % rustix::param::page_size();
        let (start, len) = (card.segment_offset - skipped as u64, skipped + self.window.extents()[rank].size);
        let mapping = Segment::attach(&Handle::from_bytes(card.segment))?.map(start, len)?;
        let memory = mapping.start().wrapping_add(skipped);
        self.mappings.borrow_mut().push(mapping);
        Ok(memory)
    }

    /// A sandbox may forbid only writing, and the kernel copies no memory of a device's.
    fn probe(&self, rank: usize, card: &Card, pid: u32) -> io::Result<Remote> {
        let remote = Remote::verify(pid, card.proof_address, &card.proof)?;
        // SAFETY: the proof gets the bytes that it has, and the byte that is read is the window's.
        unsafe {
            remote.write(card.proof.as_ptr(), card.proof_address, card.proof.len())?;
            remote.read(card.base, &mut 0, self.window.extents()[rank].size.min(1))?;
        }
        Ok(remote)
    }

    #[inline(always)]
    fn holder(&self) -> Holder {
        Holder { rank: self.rank }
    }

    /// As [`Direct::at_once`], on this rank's own part of a dynamic window. An operation that is outside is reported.
    #[inline(never)]
    unsafe fn reach_own(&self, access: &Access) -> bool {
        // SAFETY: the caller's promise that it is valid. The library gives the layout through which it is reached.
        unsafe {
            let Some(reach) = self.window.reach(access.offset, access.len, access.map()) else {
                self.window.strayed(self.rank);
                return true;
            };
            let (access, memory) =
                (&Access { layout: reach.buffer().layout, ..*access }, std::ptr::null_mut());
            match access.kind {
                Kind::Update => self.updates(self.rank).perform(access, memory),
                Kind::Put | Kind::Get => copy(access, memory),
            }
        }
    }
}

impl Direct for Node {
    type Cursor = Cursor;

    fn window(&self) -> &Window {
        &self.window
    }

    #[inline]
    fn is_mapped(&self, rank: usize) -> bool {
        self.peer(rank).is_mapped
    }

    #[inline(always)]
    unsafe fn at_once(&self, access: &Access) -> bool {
        let rank = access.rank as usize;
        let Peer { is_mapped, memory, .. } = self.peer(rank);
        // SAFETY: the caller's promise, and the memory is mapped. Only a dynamic window's is at address 0.
        unsafe {
            match access.kind {
                _ if !is_mapped => false,
                _ if memory.is_null() => self.reach_own(access),
                Kind::Update => self.updates(rank).perform(access, memory),
                Kind::Put | Kind::Get => copy(access, memory),
            }
        }
    }

    fn advance(&self, rank: usize, queue: &mut VecDeque<Queued>, cursor: &mut Cursor) -> Verdict {
        if !self.is_mapped(rank) {
            return self.advance_remote(rank, queue, cursor);
        }
        // SAFETY: a queued operation is valid.
        while queue.pop_front_if(|front| unsafe { self.at_once(front.access()) }).is_some() {
            self.window.wake();
        }
        Verdict::Paused
    }

    #[inline(always)]
    fn lock(&self, ranks: impl Iterator<Item = usize> + Clone, claim: &mut Claim) -> bool {
        self.holder().take_all(ranks.map(|rank| self.control.lock(rank)), claim)
    }

    #[inline(always)]
    fn unlock(&self, ranks: impl Iterator<Item = usize>, is_exclusive: bool) {
        self.holder().release_all(ranks.map(|rank| self.control.lock(rank)), is_exclusive);
    }
}

impl Guard for Node {
    fn take(&self) -> bool {
        self.updates(self.rank).take()
    }

    fn release(&self) {
        self.updates(self.rank).release();
    }
}

/// The library does the usual ones itself, so this stays out of the way of updates.
#[inline(never)]
unsafe fn copy(access: &Access, memory: *mut u8) -> bool {
    // SAFETY: the caller's promise, which is that of `perform`.
    unsafe { access.perform(memory) };
    true
}
