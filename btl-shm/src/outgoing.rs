//! The lanes on which this process sends.

use std::io;
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use ferry_core::btl::Sent;
use ferry_core::{Host, PeerId};
use ferry_sys::doorbell::Doorbell;
use ferry_sys::segment::{Handle, Segment};

use crate::address::Address;
use crate::cpu::{LINE, copy_short};
use crate::layout::{self, Header, Lane, Shared};
use crate::ring::Producer;
use crate::settings::Settings;

/// The sending half of the transport.
pub struct Outgoing {
    /// By peer.
    routes: Vec<Route>,
    /// The peers for which a frame was refused, and which have made no room since.
    stalled: Vec<PeerId>,
    /// Where frames for a peer that has gone are written.
    void: Vec<u8>,
    /// The peer whose ring has room to claim.
    claiming: Option<PeerId>,
    settings: Settings,
    host: Host,
    own: Address,
    bell: Arc<Doorbell>,
}

enum Route {
    Unused,
    Open(Box<Outlet>),
    /// The peer's inbox could not be attached, so it has been asked for it.
    Requested(Box<Address>),
    /// The peer has finished or died. The launcher judges which, and frames for it are dropped.
    Gone,
}

/// A lane in a peer's inbox.
pub struct Outlet {
    pub lane: Shared<Lane>,
    header: Shared<Header>,
    producer: Producer,
    number: u32,
    stalled: bool,
    pub address: Address,
}

impl Outgoing {
    pub fn new(host: Host, settings: Settings, own: Address, bell: Arc<Doorbell>) -> Self {
        Self {
            routes: Vec::new(),
            stalled: Vec::new(),
            void: Vec::new(),
            claiming: None,
            settings,
            host,
            own,
            bell,
        }
    }

    #[inline(always)]
    pub fn send(&mut self, peer: PeerId, header: &[u8], payload: &[u8]) -> Sent {
        if let Some(Route::Open(outlet)) = self.routes.get_mut(peer.index())
            && outlet.producer.send_usual(&outlet.lane.ring, header, payload)
        {
            outlet.announce(&self.bell);
            return Sent::Done;
        }
        self.send_long(peer, header, payload)
    }

    #[inline(never)]
    fn send_long(&mut self, peer: PeerId, header: &[u8], payload: &[u8]) -> Sent {
        let Some(frame) = self.reserve(peer, header.len() + payload.len()) else {
            return Sent::Busy;
        };
        let (front, back) = frame.split_at_mut(header.len());
        for (to, from) in [(front, header), (back, payload)] {
            if from.len() <= LINE { copy_short(to, from) } else { to.copy_from_slice(from) }
        }
        self.commit(peer);
        Sent::Done
    }

    #[inline]
    pub fn reserve(&mut self, peer: PeerId, len: usize) -> Option<&mut [u8]> {
        self.connect(peer);
        match &mut self.routes[peer.index()] {
            Route::Open(outlet) => {
                let frame = outlet.producer.reserve(&outlet.lane.ring, len);
                if frame.is_none() && !std::mem::replace(&mut outlet.stalled, true) {
                    self.stalled.push(peer);
                }
                frame
            }
            Route::Gone => {
                self.void.resize(len, 0);
                Some(&mut self.void)
            }
            Route::Unused | Route::Requested(_) => None,
        }
    }

    #[inline]
    pub fn commit(&mut self, peer: PeerId) {
        if let Route::Open(outlet) = &mut self.routes[peer.index()] {
            self.claiming = outlet.producer.commit(&outlet.lane.ring).then_some(peer);
            outlet.announce(&self.bell);
        }
    }

    /// Uses a moment in which nothing has come to get ready for the next frame.
    #[inline(always)]
    pub fn idle(&mut self) {
        if let Some(peer) = self.claiming {
            self.claim(peer);
        }
    }

    #[inline(never)]
    fn claim(&mut self, peer: PeerId) {
        let has_more = match &mut self.routes[peer.index()] {
            // Ranks that take turns on the cores have no time to spare.
            Route::Open(outlet) if !self.host.crowded() => outlet.producer.claim(&outlet.lane.ring),
            _ => false,
        };
        self.claiming = has_more.then_some(peer);
    }

    /// The lane to `peer`, if it is open.
    #[inline(always)]
    pub fn outlet(&self, peer: PeerId) -> Option<&Outlet> {
        match self.routes.get(peer.index()) {
            Some(Route::Open(outlet)) => Some(outlet),
            _ => None,
        }
    }

    /// Starts opening the lane to `peer`, unless that was done.
    #[inline]
    pub fn connect(&mut self, peer: PeerId) {
        if matches!(self.routes.get(peer.index()), None | Some(Route::Unused)) {
            self.attach(peer);
        }
    }

    /// Unmaps the inbox of a peer that has gone.
    pub fn close(&mut self, peer: PeerId) {
        if let Some(route) = self.routes.get_mut(peer.index()) {
            *route = Route::Gone;
        }
    }

    /// Opens the lane that was waiting for this inbox.
    pub fn accept(&mut self, handle: Handle, file: OwnedFd) {
        let waiting = self.stalled.iter().find_map(|&peer| match &self.routes[peer.index()] {
            Route::Requested(address) if address.handle() == handle => Some((peer, **address)),
            _ => None,
        });
        if let Some((peer, address)) = waiting
            && let Ok(inbox) = Segment::adopt(file, &handle)
        {
            self.routes[peer.index()] = self.open(peer, address, &inbox);
        }
    }

    #[inline(always)]
    pub fn is_stalled(&self) -> bool {
        !self.stalled.is_empty()
    }

    /// Whether a frame that was refused is worth trying again.
    pub fn has_new_room(&mut self) -> bool {
        let before = self.stalled.len();
        self.stalled.retain(|peer| match &mut self.routes[peer.index()] {
            Route::Open(outlet) => {
                outlet.stalled = outlet.stalled && outlet.producer.is_still_full(&outlet.lane.ring);
                outlet.stalled
            }
            Route::Requested(_) => true,
            Route::Unused | Route::Gone => false,
        });
        self.stalled.len() < before
    }

    /// Asks to be woken when there is room, and says whether any of the requests is new.
    pub fn request_wakeup(&self) -> bool {
        let outlets = self.stalled.iter().filter_map(|&peer| self.outlet(peer));
        outlets.fold(false, |fresh, outlet| outlet.lane.sender.request_wakeup() | fresh)
    }

    /// Repeats requests that may have been lost, and gives up on the stalled peers that have gone.
    pub fn check_peers(&mut self) {
        for &peer in &self.stalled {
            let route = &mut self.routes[peer.index()];
            let is_there = match route {
                Route::Open(outlet) => {
                    !outlet.address.can_ring(&self.own) || self.bell.ring(outlet.address.bell)
                }
                Route::Requested(address) => self.bell.request(address.bell, address.handle()),
                Route::Unused | Route::Gone => true,
            };
            if !is_there {
                *route = gone(self.host, peer);
            }
        }
    }

    #[cold]
    fn attach(&mut self, peer: PeerId) {
        let address = Address::of(self.host, peer);
        let route = match Segment::attach(&address.handle()) {
            Ok(inbox) => self.open(peer, address, &inbox),
            Err(error) if is_shortage(&error) => {
                self.host.fail(format_args!("cannot open the shared memory of {peer}: {error}"))
            }
            Err(error) if !address.can_ring(&self.own) => self.host.fail(format_args!(
                "cannot open the shared memory of {peer} ({error}), nor ask for it across network \
                 namespaces; try --mca btl ^shm"
            )),
            Err(error) if self.bell.request(address.bell, address.handle()) => {
                self.host.log(2, format_args!("asking {peer} for its inbox, which /proc hides: {error}"));
                self.stalled.push(peer);
                Route::Requested(Box::new(address))
            }
            Err(_) => gone(self.host, peer),
        };
        if self.routes.len() <= peer.index() {
            self.routes.resize_with(peer.index() + 1, || Route::Unused);
        }
        self.routes[peer.index()] = route;
    }

    fn open(&self, peer: PeerId, address: Address, inbox: &Segment) -> Route {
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
        let producer = Producer::new(self.settings.buffer, self.settings.distance);
        Route::Open(Box::new(Outlet { lane, header, producer, number, stalled: false, address }))
    }
}

impl Outlet {
    /// Makes sure that the peer notices what was just published.
    #[inline(always)]
    pub fn announce(&self, bell: &Doorbell) {
        if !self.lane.watch.is_kept() || self.header.owner.wants_wakeup() {
            self.call(bell);
        }
    }

    #[cold]
    #[inline(never)]
    fn call(&self, bell: &Doorbell) {
        self.lane.watch.demand(&self.header.calls, self.number);
        if self.header.owner.needs_waking() {
            bell.ring(self.address.bell);
        }
    }
}

fn gone(host: Host, peer: PeerId) -> Route {
    host.log(2, format_args!("{peer} has gone, so what is sent to it is dropped"));
    Route::Gone
}

fn is_shortage(error: &io::Error) -> bool {
    matches!(error.raw_os_error(), Some(libc::EMFILE | libc::ENFILE | libc::ENOMEM))
}
