//! The lanes on which this process sends.

use std::cell::Cell;
use std::collections::HashMap;
use std::io;
use std::os::fd::OwnedFd;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use ferry_core::{Host, PeerId};
use ferry_sys::doorbell::Doorbell;
use ferry_sys::segment::{Handle, Segment};

use crate::address::Address;
use crate::incoming::Incoming;
use crate::layout::{self, Header, Lane, Shared};
use crate::ring::{ONE_CELL, Producer, Room, SpareTable};
use crate::settings::Settings;

/// The sending half of the transport.
pub struct Outgoing {
    /// By peer.
    outlets: Vec<Option<Box<Outlet>>>,
    /// Why there is none for a peer that has been sent to.
    closed: HashMap<PeerId, Closed>,
    /// The peers for which a frame was refused, and which have made no room since.
    stalled: Vec<PeerId>,
    /// Where frames for a peer that has gone are written.
    void: Vec<u8>,
    /// The peer whose ring has room to claim.
    claiming: Rc<Cell<Option<PeerId>>>,
    settings: Settings,
    host: Host,
    own: Address,
    bell: Arc<Doorbell>,
    spares: SpareTable,
}

enum Closed {
    /// The peer's inbox could not be attached, so it has been asked for it.
    Requested(Address),
    /// The peer has finished or died. The launcher judges which, and frames for it are dropped.
    Gone,
}

/// A lane in a peer's inbox.
pub struct Outlet {
    pub lane: Shared<Lane>,
    header: Shared<Header>,
    pub producer: Producer,
    number: u32,
    stalled: bool,
    bell: Arc<Doorbell>,
    peer: PeerId,
    claiming: Rc<Cell<Option<PeerId>>>,
    pub address: Address,
}

impl Outgoing {
    pub fn new(
        host: Host,
        settings: Settings,
        own: Address,
        bell: Arc<Doorbell>,
        spares: SpareTable,
    ) -> Self {
        Self {
            outlets: Vec::new(),
            closed: HashMap::new(),
            stalled: Vec::new(),
            void: Vec::new(),
            claiming: Rc::default(),
            settings,
            host,
            own,
            bell,
            spares,
        }
    }

    #[inline(always)]
    pub fn try_send(&mut self, peer: PeerId, header: [u64; 2], payload: &[u8]) -> bool {
        let Some(outlet) = self.outlet_mut(peer) else { return false };
        if size_of_val(&header) + payload.len() > ONE_CELL {
            return outlet.send_wide(payload, peer, header[0], header[1]);
        }
        outlet.try_send(payload, peer, header)
    }

    /// Says whether there was room.
    #[inline(always)]
    pub fn send(&mut self, peer: PeerId, header: &[u8], payload: &[u8]) -> bool {
        self.connect(peer);
        let Some(outlet) = self.outlet_mut(peer) else { return self.is_gone(peer) };
        let is_sent = outlet.send(header, payload);
        if !is_sent && !std::mem::replace(&mut outlet.stalled, true) {
            self.stalled.push(peer);
        }
        is_sent
    }

    #[inline]
    pub fn reserve(&mut self, peer: PeerId, len: usize) -> Option<&mut [u8]> {
        self.connect(peer);
        let Some(outlet) = &mut self.outlets[peer.index()] else {
            self.void.resize(len, 0);
            return matches!(self.closed.get(&peer), Some(Closed::Gone)).then_some(&mut self.void);
        };
        let frame = outlet.producer.reserve(len);
        if frame.is_none() && !std::mem::replace(&mut outlet.stalled, true) {
            self.stalled.push(peer);
        }
        frame
    }

    #[inline]
    pub fn commit(&mut self, peer: PeerId) {
        if let Some(outlet) = self.outlet_mut(peer) {
            outlet.producer.commit();
            outlet.after_frame();
        }
    }

    /// Uses a moment in which nothing has come to get ready for the next frame.
    #[inline(always)]
    pub fn idle(&mut self) {
        if let Some(peer) = self.claiming.get() {
            self.claim(peer);
        }
    }

    #[inline(never)]
    fn claim(&mut self, peer: PeerId) {
        // Ranks that take turns on the cores have no time to spare.
        let has_more = !self.host.crowded() && self.outlet_mut(peer).is_some_and(|it| it.producer.claim());
        self.claiming.set(has_more.then_some(peer));
    }

    /// The lane to `peer`, if it is open.
    #[inline(always)]
    pub fn outlet(&self, peer: PeerId) -> Option<&Outlet> {
        self.outlets.get(peer.index())?.as_deref()
    }

    #[inline(always)]
    pub fn outlet_mut(&mut self, peer: PeerId) -> Option<&mut Outlet> {
        self.outlets.get_mut(peer.index())?.as_deref_mut()
    }

    /// Starts opening the lane to `peer`, unless that was done.
    #[inline]
    pub fn connect(&mut self, peer: PeerId) {
        if self.outlet(peer).is_none() && !self.closed.contains_key(&peer) {
            self.attach(peer);
        }
    }

    /// Unmaps the inbox of a peer that has gone. Its last frames may lie there, so its lane must have been
    /// [opened](Incoming::take_calls) or abandoned.
    pub fn close(&mut self, peer: PeerId) {
        if let Some(outlet) = self.outlets.get_mut(peer.index()) {
            *outlet = None;
            self.closed.insert(peer, Closed::Gone);
        }
    }

    /// Opens the lane that was waiting for this inbox.
    pub fn accept(&mut self, handle: Handle, file: OwnedFd) {
        let waiting = self.stalled.iter().find_map(|&peer| match self.closed.get(&peer) {
            Some(Closed::Requested(address)) if address.handle() == handle => Some((peer, *address)),
            _ => None,
        });
        if let Some((peer, address)) = waiting
            && let Ok(inbox) = Segment::adopt(file, &handle)
        {
            self.closed.remove(&peer);
            self.open(peer, address, &inbox);
        }
    }

    #[inline(always)]
    pub fn is_stalled(&self) -> bool {
        !self.stalled.is_empty()
    }

    /// Whether a frame that was refused is worth trying again.
    pub fn has_new_room(&mut self) -> bool {
        let before = self.stalled.len();
        self.stalled.retain(|peer| match &mut self.outlets[peer.index()] {
            Some(outlet) => {
                outlet.stalled = outlet.stalled && outlet.producer.is_still_full();
                outlet.stalled
            }
            None => matches!(self.closed.get(peer), Some(Closed::Requested(_))),
        });
        self.stalled.len() < before
    }

    /// Asks to be woken when there is room, and says whether any of the requests is new.
    pub fn request_wakeup(&self) -> bool {
        let outlets = self.stalled.iter().filter_map(|&peer| self.outlet(peer));
        outlets.fold(false, |fresh, outlet| outlet.lane.sender.request_wakeup() | fresh)
    }

    /// Repeats requests that may have been lost, and gives up on the stalled peers that have gone.
    pub fn check_peers(&mut self, incoming: &mut Incoming) {
        for peer in self.stalled.clone() {
            let is_there = match (self.outlet(peer), self.closed.get(&peer)) {
                (Some(Outlet { address, .. }), _) => {
                    !address.can_ring(&self.own) || self.bell.ring(address.bell)
                }
                (_, Some(Closed::Requested(address))) => self.bell.request(address.bell, address.handle()),
                _ => true,
            };
            if !is_there {
                incoming.take_calls();
                self.give_up(peer);
            }
        }
    }

    fn is_gone(&self, peer: PeerId) -> bool {
        matches!(self.closed.get(&peer), Some(Closed::Gone))
    }

    fn give_up(&mut self, peer: PeerId) {
        self.host.log(2, format_args!("{peer} has gone, so what is sent to it is dropped"));
        self.close(peer);
    }

    #[cold]
    fn attach(&mut self, peer: PeerId) {
        let address = Address::of(self.host, peer);
        self.outlets.resize_with(self.outlets.len().max(peer.index() + 1), || None);
        match Segment::attach(&address.handle()) {
            Ok(inbox) => self.open(peer, address, &inbox),
            Err(error) if is_shortage(&error) => {
                self.host.fail(format_args!("cannot open the shared memory of {peer}: {error}"))
            }
            Err(error) if !address.can_ring(&self.own) => {
                self.host.lose(
                    peer,
                    format_args!(
                        "cannot open the shared memory of {peer} ({error}), nor ask for it across network \
                     namespaces; try --mca btl ^shm"
                    ),
                );
                self.give_up(peer);
            }
            Err(error) if self.bell.request(address.bell, address.handle()) => {
                self.host.log(2, format_args!("asking {peer} for its inbox, which /proc hides: {error}"));
                self.stalled.push(peer);
                self.closed.insert(peer, Closed::Requested(address));
            }
            Err(_) => self.give_up(peer),
        }
    }

    fn open(&mut self, peer: PeerId, address: Address, inbox: &Segment) {
        let host = self.host;
        let fail = |error| host.fail(format_args!("cannot map the shared memory of {peer}: {error}"));
        let header = Shared::header(inbox).unwrap_or_else(fail);
        let number = header.lanes.fetch_add(1, Relaxed);
        if number >= layout::capacity(inbox) {
            host.fail(format_args!(
                "the shared memory of {peer} has room for only {} senders; raise the file size limit (ulimit -f)",
                layout::capacity(inbox)
            ));
        }
        let lane = Shared::lane(inbox, number)
            .unwrap_or_else(|error| host.fail(format_args!("cannot map a lane to {peer}: {error}")));
        lane.sign(host.peer(host.me()).name);
        if !address.can_ring(&self.own) {
            header.has_silent_sender.store(true, Relaxed);
        }
        let (spares, first) = (self.spares.of(peer), layout::first_position(host, host.me(), peer));
        spares.keep(lane.mapping());
        // SAFETY: the lane was claimed above, and the spares keep it mapped.
        let producer = unsafe {
            Producer::new(&lane.ring, first, spares, Room::new(self.settings.buffer), self.settings.distance)
        };
        let (bell, claiming) = (self.bell.clone(), self.claiming.clone());
        let outlet = Outlet { lane, header, producer, number, stalled: false, bell, peer, claiming, address };
        self.outlets[peer.index()] = Some(Box::new(outlet));
    }
}

impl Outlet {
    /// Makes sure that the peer notices what was just published.
    #[inline(always)]
    pub fn announce(&self) {
        if !self.is_heard() {
            self.call();
        }
    }

    #[inline(always)]
    fn is_heard(&self) -> bool {
        self.lane.watch.is_kept() && !self.header.owner.wants_wakeup()
    }

    #[inline(always)]
    fn send(&mut self, header: &[u8], payload: &[u8]) -> bool {
        let is_sent = self.producer.send(header, payload);
        if is_sent {
            self.after_frame();
        }
        is_sent
    }

    #[inline(always)]
    fn after_frame(&self) {
        self.announce();
        if self.producer.wants_claim() {
            self.claiming.set(Some(self.peer));
        }
    }

    /// What this calls cannot unwind and has its arguments in the same registers, so it jumps there and saves none.
    #[inline(always)]
    fn try_send(&mut self, payload: &[u8], peer: PeerId, header: [u64; 2]) -> bool {
        match self.producer.try_send(header, payload) {
            Some(is_settled) => is_settled && self.is_heard() || self.follow_up(),
            None => self.send_words(payload, peer, header[0], header[1]),
        }
    }

    /// A second copy of that, which lets the first assume one cell.
    #[inline(never)]
    #[allow(improper_ctypes_definitions)]
    extern "C" fn send_wide(&mut self, payload: &[u8], peer: PeerId, first: u64, second: u64) -> bool {
        self.try_send(payload, peer, [first, second])
    }

    #[inline(never)]
    #[allow(improper_ctypes_definitions)]
    extern "C" fn send_words(&mut self, payload: &[u8], _: PeerId, first: u64, second: u64) -> bool {
        self.send([first, second].map(u64::to_le_bytes).as_flattened(), payload)
    }

    #[inline(never)]
    extern "C" fn follow_up(&self) -> bool {
        self.announce();
        self.producer.claim_cells();
        // A result that the compiler knew would keep its caller from jumping here.
        std::hint::black_box(true)
    }

    #[cold]
    #[inline(never)]
    fn call(&self) {
        self.lane.watch.demand(&self.header.calls, self.number);
        if self.header.owner.needs_waking() {
            self.bell.ring(self.address.bell);
        }
    }
}

fn is_shortage(error: &io::Error) -> bool {
    matches!(error.raw_os_error(), Some(libc::EMFILE | libc::ENFILE | libc::ENOMEM))
}
