//! Sends and receives whose buffers are in device memory.
//!
//! The stager stands in for the messaging layer's table from when the program has loaded a driver. For each such
//! operation it starts another, whose layout keeps a pipeline going from one call to the next, and it completes the
//! first once the device is done too. Every other operation goes straight through.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::ffi::c_void;
use std::ptr::NonNull;
use std::rc::Rc;
use std::slice;
use std::time::Duration;

use ferry_core::pml::{
    Direct, Envelope, Fetch, Found, Operation, Rx, Sender, Table, Transfer, Transports, Tx, Waker,
};
use ferry_core::{Buffer, Layout, PeerId, Sleep};
use slab::Slab;

use super::Driver;
use super::driver::Result;
use super::flow::{Reader, Writer};
use super::layout::Stream;
use super::sharing::{self, Sharing};
use crate::forever::forever;

type This = *mut c_void;

/// A message of up to this many bytes is copied to the host before it is sent, so that it can leave as a short one.
const SHORT: usize = 8 << 10;
/// The longest sleep while a device is copying, since nothing wakes the process when that is done.
const NAP: Duration = Duration::from_micros(100);

pub(crate) struct Stager {
    /// The layer's.
    this: This,
    table: Table,
    /// Whether it calls the wakers of its operations.
    wakes: bool,
    common: Rc<Common>,
    flights: Slab<(Rc<Flight>, Owner)>,
    /// Those that the layer has done with, and that wait for their device.
    landing: Vec<usize>,
    /// Every cause of a fault so far, since an operation keeps its own for as long as it likes.
    causes: HashSet<&'static String>,
}

struct Common {
    driver: &'static Driver,
    sharing: Sharing,
    /// Those that the layer has completed in its current call.
    completed: RefCell<Vec<usize>>,
    /// Whether there is only one flight. It then waits for its device at once, which is quicker than asking.
    is_alone: Cell<bool>,
}

/// The operation that a flight stands in for.
enum Owner {
    Send(Transfer<Tx>),
    Receive(Transfer<Rx>),
}

#[repr(C)]
struct Flight {
    /// First, so that its address is the flight's.
    waker: Waker,
    direct: Direct,
    operation: Operation,
    key: usize,
    common: Rc<Common>,
    stream: Stream,
    /// A send's offer, or all of a short one.
    bytes: Vec<u8>,
    flow: RefCell<Flow>,
    is_landing: Cell<bool>,
}

enum Flow {
    Copied,
    Reading(Reader),
    Writing(Writer),
    Fetching(sharing::Fetch),
    /// The rest of the message is dropped.
    Failed(String),
}

/// Makes a table whose slots run their bodies, and then see what the layer has completed.
macro_rules! slots {
    (|$stager:ident| $(fn $slot:ident($($argument:ident: $type:ty),*) -> $result:ty $body:block)*) => {{
        $(#[allow(clippy::unused_unit)]
        unsafe extern "C" fn $slot(this: This, $($argument: $type),*) -> $result {
            // SAFETY: `this` is the stager, whose table is that of the layer behind it. The library keeps an
            // operation's buffer valid until that is complete.
            unsafe {
                let $stager = &mut *this.cast::<Stager>();
                let result = $body;
                $stager.settle();
                result
            }
        })*
        Table { $($slot,)* wakes: None, try_send: Some(try_send), survives: None, abandon: None, close: None }
    }};
}

impl Stager {
    pub const TABLE: Table = slots! { |it|
        fn start(transports: Transports) -> bool { (it.table.start)(it.this, transports) }
        fn send(transfer: Transfer<Tx>) -> () {
            it.stage_send(transfer).into_iter().for_each(|transfer| (it.table.send)(it.this, transfer))
        }
        fn recv(transfer: Transfer<Rx>) -> () { (it.table.recv)(it.this, it.stage_receive(transfer)) }
        fn probe(pattern: &Envelope, claim: bool, found: &mut Found) -> bool {
            (it.table.probe)(it.this, pattern, claim, found)
        }
        fn recv_claimed(claim: u64, transfer: Transfer<Rx>) -> () {
            (it.table.recv_claimed)(it.this, claim, it.stage_receive(transfer))
        }
        fn cancel(operation: &Operation) -> () { it.cancel(operation) }
        fn progress() -> bool { (it.table.progress)(it.this) | it.settle() }
        fn arm(sleep: &mut Sleep) -> bool {
            if !it.flights.is_empty() && it.common.driver.lock().is_busy() {
                sleep.at_most(NAP);
            }
            (it.table.arm)(it.this, sleep) && !it.settle()
        }
        fn finish() -> bool { (it.table.finish)(it.this) }
    };

    /// One in front of a layer, which `shares_memory` if one of its transports does.
    pub fn new(driver: &'static Driver, this: This, table: Table, wakes: bool, shares_memory: bool) -> Self {
        let (sharing, (completed, is_alone)) = (Sharing::new(driver, shares_memory), Default::default());
        let (common, (flights, landing, causes)) =
            (Rc::new(Common { driver, sharing, completed, is_alone }), Default::default());
        Self { this, table, wakes, common, flights, landing, causes }
    }

    /// What the layer is to send, unless the device has failed already.
    #[inline]
    unsafe fn stage_send(&mut self, transfer: Transfer<Tx>) -> Option<Transfer<Tx>> {
        // SAFETY: the caller's promise that the buffer is valid; so below.
        let Some(stream) = (unsafe { Stream::of(transfer.buffer()) }) else { return Some(transfer) };
        let mut reader = Reader::new(stream, stream.len);
        let prepared = match self.common.sharing.offer(stream, transfer.envelope().peer) {
            Some(offer) => Ok((Flow::Reading(reader), offer)),
            None if stream.len <= SHORT => {
                let mut bytes = vec![0; stream.len];
                // SAFETY: see above.
                unsafe { reader.read(0, &mut bytes) }.map(|()| (Flow::Copied, bytes))
            }
            None => check_health(stream).map(|()| (Flow::Reading(reader), Vec::new())),
        };
        match prepared {
            Ok((flow, bytes)) => {
                // SAFETY: see above.
                return Some(unsafe { self.launch(Owner::Send(transfer), stream, flow, bytes) });
            }
            Err(cause) => self.fault(Owner::Send(transfer), cause),
        }
        None
    }

    #[inline]
    unsafe fn stage_receive(&mut self, transfer: Transfer<Rx>) -> Transfer<Rx> {
        // SAFETY: the caller's promise that the buffer is valid.
        unsafe {
            let Some(stream) = Stream::of(transfer.buffer()) else { return transfer };
            self.launch(
                Owner::Receive(transfer),
                stream,
                Flow::Writing(Writer::new(stream, stream.len)),
                Vec::new(),
            )
        }
    }

    unsafe fn launch<D>(
        &mut self,
        mut owner: Owner,
        stream: Stream,
        flow: Flow,
        mut bytes: Vec<u8>,
    ) -> Transfer<D> {
        let key = self.flights.vacant_key();
        let (original, is_direct): (&Operation, _) = match &mut owner {
            Owner::Send(transfer) => {
                (noted(transfer, key), matches!(flow, Flow::Reading(_)) && !bytes.is_empty())
            }
            Owner::Receive(transfer) => (noted(transfer, key), true),
        };
        let flight = Rc::<Flight>::new_cyclic(|this| {
            let layout = this.as_ptr().wrapping_byte_add(std::mem::offset_of!(Flight, direct)).cast();
            let buffer = match flow {
                Flow::Copied => Buffer::contiguous(bytes.as_mut_ptr(), bytes.len()),
                _ => Buffer { layout, ..*original.buffer() },
            };
            let layout = Layout { plan: this.as_ptr().cast(), pack, unpack };
            Flight {
                waker: Waker { wake: completed },
                direct: Direct { layout, offer: bytes.as_ptr(), offer_len: bytes.len(), fetch, fetched },
                // SAFETY: the layout is the start of the field above.
                operation: unsafe { original.stand_in(buffer, is_direct) },
                key,
                common: self.common.clone(),
                stream,
                bytes,
                flow: flow.into(),
                is_landing: Cell::new(false),
            }
        });
        // SAFETY: the flight is on the heap, and is kept until its operation is complete.
        let transfer = unsafe {
            flight.operation.set_waker(Rc::as_ptr(&flight).cast());
            flight.operation.start()
        };
        self.flights.insert((flight, owner));
        self.common.is_alone.set(self.flights.len() == 1);
        transfer
    }

    unsafe fn cancel(&mut self, operation: &Operation) {
        // SAFETY: the caller's promise that it is pending.
        unsafe {
            let flight = Stream::of(operation.buffer()).map(|_| &self.flights[operation.note() as usize].0);
            let operation = flight.map_or(operation, |flight| &flight.operation);
            if operation.is_pending() {
                (self.table.cancel)(self.this, operation);
            }
        }
    }

    /// Completes the operations that both the layer and the device have done with, and says whether there were any.
    #[inline]
    pub fn settle(&mut self) -> bool {
        !self.flights.is_empty() && self.land()
    }

    fn land(&mut self) -> bool {
        let mut completed = self.common.completed.borrow_mut();
        if !self.wakes {
            completed.extend(
                self.flights.iter().filter(|(_, it)| !it.0.operation.is_pending()).map(|(key, _)| key),
            );
        }
        self.landing.extend(completed.drain(..).filter(|&key| !self.flights[key].0.is_landing.replace(true)));
        drop(completed);
        let (mut landing, count) = (std::mem::take(&mut self.landing), self.flights.len());
        landing.retain(|&key| {
            let Some(result) = self.flights[key].0.finish().transpose() else { return true };
            let (flight, owner) = self.flights.remove(key);
            // The buffer is the program's again only once no copy is using it.
            flight.flow.replace(Flow::Copied);
            match (result, owner) {
                (Ok(()), Owner::Send(transfer)) => transfer.end_as(&flight.operation),
                (Ok(()), Owner::Receive(transfer)) => transfer.end_as(&flight.operation),
                (Err(cause), owner) => self.fault(owner, cause),
            }
            false
        });
        self.landing = landing;
        self.common.is_alone.set(self.flights.len() == 1);
        self.flights.len() != count
    }

    #[cold]
    fn fault(&mut self, owner: Owner, cause: String) {
        let cause = self.causes.get(&cause).copied().unwrap_or_else(|| forever(cause));
        self.causes.insert(cause);
        let is_seen = match owner {
            Owner::Send(transfer) => transfer.faulted(cause),
            Owner::Receive(transfer) => transfer.faulted(cause),
        };
        if !is_seen {
            self.common.driver.fail(cause);
        }
    }
}

fn noted<D>(transfer: &mut Transfer<D>, key: usize) -> &Operation {
    transfer.set_note(key as u64);
    transfer
}

/// Most failures last, so this finds them while the send can still return one.
fn check_health(stream: Stream) -> Result<()> {
    stream.allocation(0)?.map_or(Ok(()), |allocation| stream.driver.lock().drain(allocation.device))
}

impl Flight {
    /// # Safety
    /// `plan` is that of a flight's layout, and the flight's operation is pending.
    unsafe fn of<'a>(plan: *const c_void) -> &'a Self {
        // SAFETY: the caller's promise.
        unsafe { &*plan.cast() }
    }

    /// The result, once the device has done its part. The layer has done its own.
    fn finish(&self) -> Result<Option<()>> {
        let is_done = match &mut *self.flow.borrow_mut() {
            Flow::Copied | Flow::Reading(_) => true,
            // SAFETY: the buffer is valid until the flight has landed.
            Flow::Writing(writer) => unsafe { writer.finish(self.common.is_alone.get()) }?,
            Flow::Fetching(fetch) => self.common.driver.lock().is_done(fetch.ticket)?,
            Flow::Failed(cause) => return Err(cause.clone()),
        };
        Ok(is_done.then_some(()))
    }
}

unsafe extern "C" fn try_send(
    this: This,
    message: NonNull<u8>,
    len: usize,
    peer: PeerId,
    sender: Sender,
    context: u64,
) -> bool {
    // SAFETY: `this` is the stager. A message that has no layout is in the host's memory.
    unsafe {
        let Stager { this, table, .. } = &*this.cast::<Stager>();
        table.try_send.is_some_and(|send| send(*this, message, len, peer, sender, context))
    }
}

unsafe extern "C" fn completed(waker: *const Waker) {
    // SAFETY: it is the start of a flight, which lands only after the layer's call has returned.
    let flight = unsafe { &*waker.cast::<Flight>() };
    flight.common.completed.borrow_mut().push(flight.key);
}

unsafe extern "C" fn pack(plan: *const c_void, _: *const u8, offset: usize, out: *mut u8, len: usize) {
    // SAFETY: the layer passes its operation's plan, and memory that is valid as `ferry/component.h` says; so below.
    unsafe {
        let flight = Flight::of(plan);
        if let (Flow::Reading(reader), 1..) = (&mut *flight.flow.borrow_mut(), len) {
            let result = reader.read(offset, slice::from_raw_parts_mut(out, len));
            result.unwrap_or_else(|cause| flight.common.driver.fail(&cause));
        }
    }
}

unsafe extern "C" fn unpack(plan: *const c_void, _: *mut u8, offset: usize, bytes: *const u8, len: usize) {
    // SAFETY: see `pack`.
    unsafe {
        let flow = &mut *Flight::of(plan).flow.borrow_mut();
        if let (Flow::Writing(writer), 1..) = (&mut *flow, len)
            && let Err(cause) = writer.write(offset, slice::from_raw_parts(bytes, len))
        {
            *flow = Flow::Failed(cause);
        }
    }
}

unsafe extern "C" fn fetch(
    plan: *const c_void,
    peer: PeerId,
    offer: *const u8,
    offer_len: usize,
    len: usize,
) -> bool {
    // SAFETY: see `pack`.
    unsafe {
        let flight = Flight::of(plan);
        let fetch =
            flight.common.sharing.fetch(flight.stream, peer, slice::from_raw_parts(offer, offer_len), len);
        fetch.map(|fetch| flight.flow.replace(Flow::Fetching(fetch))).is_some()
    }
}

unsafe extern "C" fn fetched(plan: *const c_void) -> Fetch {
    // SAFETY: see `pack`.
    let Flight { common, stream, flow, .. } = unsafe { Flight::of(plan) };
    let Flow::Fetching(sharing::Fetch { ticket, .. }) = *flow.borrow() else { return Fetch::Failed };
    let is_done = match common.is_alone.get() {
        true => common.driver.lock().wait(ticket).map(|()| true),
        false => common.driver.lock().is_done(ticket),
    };
    match is_done {
        Ok(true) => Fetch::Done,
        Ok(false) => Fetch::Pending,
        Err(_) => {
            flow.replace(Flow::Writing(Writer::new(*stream, stream.len)));
            Fetch::Failed
        }
    }
}
