//! Single copy: long messages go straight from one process's memory to another's.
//!
//! The receiver cuts each fetch into pieces and posts them on the lane's board. It claims pieces and
//! reads them; the sender, if it is polling, claims others and writes them. Where the kernel refuses
//! the receiver, the message goes in frames instead, and so do all later ones on that lane.

mod board;
mod fetcher;
mod remote;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use ferry_core::btl::{Inbox, Region, Ticket};
use ferry_core::{Host, PeerId};
use ferry_sys::doorbell::Doorbell;

use crate::address::Address;
use crate::incoming::Source;
use crate::outgoing::{Outgoing, Outlet};
use crate::settings::Settings;
pub use board::Board;
use fetcher::Fetcher;
use remote::{Remote, Tracer};

/// This process's side of all its single copies.
pub struct Bulk {
    /// One for each peer from which something is being fetched.
    fetchers: Vec<Fetcher>,
    /// The peers that this process would help, and how many offers each holds.
    offers: Vec<(PeerId, usize)>,
    /// The peers met so far, with `None` for those whose memory is closed to this process.
    remotes: HashMap<PeerId, Option<Remote>>,
    /// The peers whose memory may be read but not written.
    read_only: HashSet<PeerId>,
    tracer: Tracer,
    settings: Settings,
    host: Host,
    bell: Arc<Doorbell>,
}

impl Bulk {
    pub fn new(host: Host, settings: Settings, bell: Arc<Doorbell>) -> Self {
        let (fetchers, offers, remotes, read_only, tracer) = Default::default();
        Self { fetchers, offers, remotes, read_only, tracer, settings, host, bell }
    }

    pub fn offer(&mut self, peer: PeerId, outlet: &Outlet, source: Region) -> Option<Ticket> {
        if !self.settings.single_copy || outlet.lane.board.is_closed() {
            return None;
        }
        self.tracer.admit(self.host, peer, &outlet.address);
        // A helper that loses its core in the middle of a piece holds up the receiver.
        if !self.host.crowded() {
            match self.offers.iter_mut().find(|(holder, _)| *holder == peer) {
                Some((_, count)) => *count += 1,
                None => self.offers.push((peer, 1)),
            }
        }
        Some(Ticket([source.start as u64, source.len as u64, 0, 0]))
    }

    pub fn release(&mut self, peer: PeerId, outlet: Option<&Outlet>, &Ticket([start, len, ..]): &Ticket) {
        // If the receiver gave up because of this buffer, copying it into frames would only crash.
        if outlet.is_some_and(|outlet| outlet.lane.board.is_closed())
            && let Some(fault) = (Region { start: start as *mut u8, len: len as usize }).why_unreadable()
        {
            self.host.fail(fault);
        }
        self.offers.retain_mut(|(holder, count)| {
            *count -= usize::from(*holder == peer);
            *count > 0
        });
    }

    pub fn fetch(&mut self, source: &Arc<Source>, ticket: &Ticket, target: Region, token: u64) -> bool {
        let Ticket([start, len, ..]) = *ticket;
        let board = &source.lane.board;
        if !self.settings.single_copy || board.is_closed() || target.len as u64 > len {
            return false;
        }
        let Some(remote) = self.remote(source.peer, &source.address) else {
            board.close();
            return false;
        };
        self.tracer.admit(self.host, source.peer, &source.address);
        let index = self.fetchers.iter().position(|fetcher| fetcher.source.peer == source.peer);
        let index = index.unwrap_or_else(|| {
            self.fetchers.push(Fetcher::new(self.host, source.clone(), remote, self.settings.chunk));
            self.fetchers.len() - 1
        });
        self.fetchers[index].add(start, target, token, &self.bell);
        true
    }

    #[inline(always)]
    pub fn is_active(&self) -> bool {
        !self.fetchers.is_empty() || !self.offers.is_empty()
    }

    /// Copies at most one piece for each lane, and says whether anything happened.
    #[inline(never)]
    pub fn progress(&mut self, outgoing: &Outgoing, inbox: &mut Inbox<'_>) -> bool {
        let mut any = false;
        self.fetchers.retain_mut(|fetcher| {
            any |= fetcher.progress(inbox, &self.bell);
            !fetcher.is_done()
        });
        // Its own fetches come first: nobody else need be there to do them.
        if !any {
            for index in 0..self.offers.len() {
                let peer = self.offers[index].0;
                any |= outgoing.outlet(peer).is_some_and(|outlet| self.help(peer, outlet));
            }
        }
        any
    }

    /// Whether `progress` has a fetch to move on. Helping is never a reason to stay awake.
    pub fn is_ready(&self) -> bool {
        self.fetchers.iter().any(Fetcher::is_ready)
    }

    /// Asks to be woken when there are pieces to help with, and says whether any of the requests is new.
    pub fn request_wakeup(&self, outgoing: &Outgoing) -> bool {
        let outlets = self.offers.iter().filter_map(|&(peer, _)| outgoing.outlet(peer));
        outlets.fold(false, |fresh, outlet| outlet.lane.sender.request_wakeup() | fresh)
    }

    /// Stops waiting for the pieces of helpers that have died.
    pub fn check_peers(&mut self, own: &Address) {
        for fetcher in &mut self.fetchers {
            let address = &fetcher.source.address;
            if !fetcher.is_ready() && address.can_ring(own) && !self.bell.ring(address.bell) {
                fetcher.take_back_pieces();
            }
        }
    }

    fn help(&mut self, peer: PeerId, outlet: &Outlet) -> bool {
        let board = &outlet.lane.board;
        if !board.has_unclaimed() || self.read_only.contains(&peer) {
            return false;
        }
        let Some(remote) = self.remote(peer, &outlet.address) else { return false };
        let Some((number, piece)) = board.claim() else { return false };
        // SAFETY: the receiver posts only parts of blocks that are on offer, and of targets that it
        // keeps writable until the piece is settled.
        let result = unsafe { remote.write(piece.source as *const u8, piece.target, piece.len as usize) };
        board.settle(number, result.is_ok());
        outlet.announce(&self.bell);
        if let Err(error) = result {
            self.host.log(2, format_args!("no more writing to the memory of {peer}: {error}"));
            self.read_only.insert(peer);
        }
        true
    }

    fn remote(&mut self, peer: PeerId, address: &Address) -> Option<Remote> {
        let report = |error: &_| self.host.log(2, format_args!("no single copy with {peer}: {error}"));
        *self.remotes.entry(peer).or_insert_with(|| remote::verify(address).inspect_err(report).ok())
    }
}
