//! Calls to the messaging layer.

mod gate;
mod tap;

use std::ffi::c_void;
use std::ptr::NonNull;

use ferry_core::pml::{Envelope, Found, Operation, Rx, Sender, Table, Transfer, Tx};
use ferry_core::{Error, PeerId, Sleep};

use self::gate::Gate;
use self::tap::Tap;
pub use self::tap::{Observer, Step};
use crate::accelerator::{Driver, Stager};
use crate::btl::Router;
use crate::job::Runs;
use crate::{Mca, Opened};

type This = *mut c_void;

/// The selected messaging layer, with its transports. The methods are those of [the trait](ferry_core::pml::Pml).
pub struct Pml {
    /// Where calls go: to the layer, or to a gate or a tap in front of it.
    this: This,
    table: Table,
    gate: Option<Box<Gate>>,
    /// One that sees only sends, next to the gate, and one in front of that which sees everything.
    meter: Option<Box<Tap>>,
    tap: Option<Box<Tap>>,
    // The layer is dropped first, since it holds the transports.
    pml: Opened<Table>,
    router: Box<Router>,
    /// Next to the layer, once there may be device memory.
    stager: Option<Box<Stager>>,
}

macro_rules! call {
    ($self:ident.$slot:ident($($argument:expr),*)) => {
        // SAFETY: the table is that of `this`, and `&mut self` keeps calls apart.
        unsafe { ($self.table.$slot)($self.this, $($argument),*) }
    };
}

impl Pml {
    /// Selects and starts the messaging layer. Addresses are exchanged after this.
    pub fn open(mca: &Mca) -> Result<Self, Error> {
        let pml = mca.open_best::<Table>()?;
        // SAFETY: the table is that of the open layer.
        let survives = pml.table().survives.is_some_and(|survives| unsafe { survives(pml.this()) });
        if mca.directory.job().tolerates_failures() && !survives {
            let name = pml.name();
            return Err(
                format!("pml {name} cannot survive the failure of a process; leave out --with-ft").into()
            );
        }
        let (router, this, table) = (Router::open(mca, pml.key())?, pml.this(), *pml.table());
        let mut pml = Self { this, table, gate: None, meter: None, tap: None, pml, router, stager: None };
        pml.start()?;
        Ok(pml)
    }

    /// Exchanges addresses with every rank of the job, and starts whatever that shows to be needed.
    pub fn exchange(&mut self) -> Result<(), Error> {
        self.end_exchange(self.begin_exchange()()?)
    }

    /// The part of that which waits for the other ranks to start. Another thread may run it while this
    /// process talks only to itself.
    pub fn begin_exchange(&self) -> impl FnOnce() -> Result<Runs, Error> + Send + use<> {
        self.router.first_round()
    }

    /// The rest.
    pub fn end_exchange(&mut self, runs: Runs) -> Result<(), Error> {
        self.router.other_rounds(runs)?;
        self.start()
    }

    /// Starts transports for processes of other jobs, which the directory has admitted. Returns the
    /// list to give them for [`agree`](Self::agree).
    pub fn reach(&mut self, peers: &[PeerId]) -> Result<String, Error> {
        let reached = peers.iter().try_for_each(|&peer| self.router.start_for(peer));
        self.start().and(reached).map(|()| self.router.list())
    }

    /// Starts a transport in common with each of those processes, given the list that it made.
    pub fn agree(&mut self, lists: &[(PeerId, &str)]) -> Result<(), Error> {
        let agreed = self.router.agree_with_other_job(lists);
        self.start().and(agreed)
    }

    /// Whether this process and `peer`, whose modex entry is known, have a transport in common.
    pub fn check_route(&mut self, peer: PeerId) -> Result<(), Error> {
        self.router.choose(peer).map(drop)
    }

    /// Shows every later send and receive to `observer`. With none, calls go straight to the layer.
    pub fn observe(&mut self, observer: Option<Observer>) {
        self.tap = observer.map(|observer| Box::new(Tap::new(self.this, self.table, observer, true)));
        self.link();
    }

    /// As [`observe`](Self::observe), for a second observer that is shown only the sends.
    pub fn meter(&mut self, observer: Option<Observer>) {
        self.meter = observer.map(|observer| Box::new(Tap::new(self.this, self.table, observer, false)));
        self.link();
    }

    /// Stages every later send and receive whose buffer is in the memory of `driver`.
    pub fn stage(&mut self, driver: &'static Driver) {
        let stager =
            Stager::new(driver, self.pml.this(), *self.pml.table(), self.wakes(), self.shares_memory());
        self.stager = Some(Box::new(stager));
        self.link();
    }

    /// The name of the transport that reaches `peer`, whose modex entry is known.
    pub fn transport_of(&mut self, peer: PeerId) -> &str {
        self.router.choose(peer).map_or("none", |(_, btl, _)| btl.name())
    }

    /// Like the next, it may be repeated, and it ends the life of a [`DirectSend`].
    pub fn abandon(&mut self, peer: PeerId) {
        if self.gate().note_failed(peer) {
            // SAFETY: the table is that of the open layer, and `&mut self` keeps calls apart; so below.
            self.pml.table().abandon.inspect(|abandon| unsafe { abandon(self.pml.this(), peer) });
            self.after_failures();
        }
    }

    pub fn close(&mut self, context: u64) {
        if self.gate().note_closed(context) {
            // SAFETY: see above.
            self.pml.table().close.inspect(|close| unsafe { close(self.pml.this(), context) });
            self.after_failures();
        }
    }

    fn gate(&mut self) -> &mut Gate {
        self.gate.get_or_insert_with(|| Box::new(Gate::new(self.pml.this(), *self.pml.table())))
    }

    fn after_failures(&mut self) {
        self.link();
        self.stager.as_mut().map(|stager| stager.settle());
        self.tap.iter_mut().for_each(|tap| tap.sweep());
    }

    pub(crate) fn router(&self) -> &Router {
        &self.router
    }

    fn link(&mut self) {
        (self.this, self.table) = (self.pml.this(), *self.pml.table());
        if let Some(stager) = &mut self.stager {
            (self.this, self.table) = (std::ptr::from_mut::<Stager>(stager).cast(), Stager::TABLE);
        }
        if let Some(gate) = &mut self.gate {
            (gate.this, gate.table) = (self.this, self.table);
            (self.this, self.table) = (std::ptr::from_mut::<Gate>(gate).cast(), Gate::TABLE);
        }
        for tap in [&mut self.meter, &mut self.tap].into_iter().flatten() {
            (tap.this, tap.table) = (self.this, self.table);
            (self.this, self.table) = (std::ptr::from_mut::<Tap>(tap).cast(), Tap::TABLE);
        }
    }

    fn start(&mut self) -> Result<(), Error> {
        let transports = self.router.transports();
        if call!(self.start(transports)) {
            return Ok(());
        }
        Err(format!("pml {} could not start: {}", self.pml.name(), self.pml.refusal()).into())
    }

    /// The layer's `try_send`, which holds until a tap is added or the layer is dropped.
    pub fn direct_send(&self) -> DirectSend {
        self.table.try_send.map_or_else(DirectSend::default, |send| DirectSend { this: self.this, send })
    }

    #[inline]
    pub fn send(&mut self, transfer: Transfer<Tx>) {
        call!(self.send(transfer))
    }

    #[inline]
    pub fn recv(&mut self, transfer: Transfer<Rx>) {
        call!(self.recv(transfer))
    }

    #[inline]
    pub fn probe(&mut self, pattern: &Envelope, claim: bool) -> Option<Found> {
        let mut found = Found::default();
        call!(self.probe(pattern, claim, &mut found)).then_some(found)
    }

    pub fn recv_claimed(&mut self, claim: u64, transfer: Transfer<Rx>) {
        call!(self.recv_claimed(claim, transfer))
    }

    pub fn cancel(&mut self, operation: &Operation) {
        if operation.is_pending() {
            call!(self.cancel(operation))
        }
    }

    #[inline]
    pub fn progress(&mut self) -> bool {
        call!(self.progress())
    }

    pub fn arm(&mut self, sleep: &mut Sleep) -> bool {
        call!(self.arm(sleep))
    }

    pub fn finish(&mut self) -> bool {
        call!(self.finish())
    }

    /// Whether one of the selected transports shares memory between the processes of a host.
    pub fn shares_memory(&self) -> bool {
        self.router.shares_memory()
    }

    /// Whether the layer calls an operation's [`Waker`](ferry_core::pml::Waker).
    pub fn wakes(&self) -> bool {
        // SAFETY: the table is that of the open layer.
        self.pml.table().wakes.is_some_and(|wakes| unsafe { wakes(self.pml.this()) })
    }
}

/// A layer's [`try_send`](ferry_core::pml::Pml::try_send). The default sends nothing.
#[derive(Clone, Copy)]
pub struct DirectSend {
    this: This,
    send: unsafe extern "C" fn(This, NonNull<u8>, usize, PeerId, Sender, u64) -> bool,
}

impl DirectSend {
    /// # Safety
    /// The layer is open, and in no other call.
    #[inline(always)]
    pub unsafe fn send(self, Envelope { context, source, tag, peer }: Envelope, message: &[u8]) -> bool {
        let (sender, start) = (Sender { source, tag }, NonNull::from(message).cast());
        // SAFETY: the caller's promise.
        unsafe { (self.send)(self.this, start, message.len(), peer, sender, context) }
    }
}

impl Default for DirectSend {
    fn default() -> Self {
        extern "C" fn refuse(_: This, _: NonNull<u8>, _: usize, _: PeerId, _: Sender, _: u64) -> bool {
            false
        }
        Self { this: std::ptr::null_mut(), send: refuse }
    }
}
