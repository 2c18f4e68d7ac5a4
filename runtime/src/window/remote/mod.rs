//! A window that is reached by messages: the origin's side.
//!
//! Each operation is an [`Order`] to the target's [`Server`]. The data of a get or of a long put is
//! a message of its own, straight between the two buffers, so it takes the transport's bulk path.

mod order;
mod server;

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, VecDeque};

use ferry_core::Buffer;
use ferry_core::pml::Envelope;
pub(crate) use server::Server;

use self::order::{Kind, Order};
use self::server::Host;
use super::Win;
use super::access::{Change, Local, Place};
use super::epoch::Lock;
use crate::comm::{Channel, Context};
use crate::error::bail;
use crate::p2p::InFlight;
use crate::{Result, Runtime};

pub(super) const POST_TAG: i32 = 0;
pub(super) const COMPLETE_TAG: i32 = 1;
const FIRST_ANSWER_TAG: i32 = 2;
/// Answers go on the window's point-to-point channel. A put's data goes here, apart from them,
/// because each origin numbers its own tags.
const PUT_DATA: Channel = Channel::Partitioned;
/// A put of up to this many bytes travels inside its order.
const INLINE_PUT: usize = 4 << 10;

#[derive(Default)]
pub(super) struct Remote {
    /// By target, since its last flush.
    unsettled: RefCell<BTreeMap<usize, Unsettled>>,
    counter: Cell<u64>,
    host: Host,
}

#[derive(Default)]
struct Unsettled {
    transfers: VecDeque<InFlight>,
    /// The number of the last order that is not known to be done, or 0.
    last: u64,
}

impl Remote {
    /// # Safety
    /// The buffer stays valid until the window is next settled; so for the next two.
    pub unsafe fn put(
        &self,
        runtime: &Runtime,
        win: &Win,
        place: &Place,
        source: Local,
    ) -> Result<Option<InFlight>> {
        let (order, Local { buffer, datatype }) =
            (Order { kind: Kind::Put, len: source.buffer.len as u64, ..Order::default() }, source);
        // SAFETY: the caller's promise.
        unsafe {
            if buffer.len <= INLINE_PUT {
                return self.order_access(runtime, win, place, order, &buffer).map(|()| None);
            }
            let tag = self.next_tag();
            self.order_access(runtime, win, place, Order { tag, ..order }, &Buffer::EMPTY)?;
            let data = runtime.send_buffer(win.comm.to(PUT_DATA, place.rank as i32, tag), buffer, datatype);
            Ok(Some(self.track(place.rank, data)))
        }
    }

    pub unsafe fn get(
        &self,
        runtime: &Runtime,
        win: &Win,
        place: &Place,
        sink: Local,
    ) -> Result<Option<InFlight>> {
        let order = Order { kind: Kind::Get, len: place.len as u64, ..Order::default() };
        // SAFETY: the caller's promise.
        unsafe { self.order_with_result(runtime, win, place, order, &Buffer::EMPTY, Some(sink)) }
    }

    pub unsafe fn change(
        &self,
        runtime: &Runtime,
        win: &Win,
        place: &Place,
        change: Change,
    ) -> Result<Option<InFlight>> {
        let (op, element) = (change.names.0.raw(), change.names.1.raw());
        let order = Order { kind: Kind::Update, len: place.len as u64, op, element, ..Order::default() };
        // SAFETY: the caller's promise.
        unsafe { self.order_with_result(runtime, win, place, order, &change.operand, change.result) }
    }

    /// Waits until the origin's buffers are free and, if `remotely`, until the targets are updated.
    pub fn settle(&self, runtime: &Runtime, win: &Win, rank: Option<usize>, remotely: bool) -> Result<()> {
        let ranks = rank.map_or(0..=usize::MAX, |rank| rank..=rank);
        // Entries stay until they are settled, so that another thread's flush waits for them too.
        let (mut targets, mut transfers) = (Vec::new(), Vec::new());
        for (&rank, unsettled) in
            self.unsettled.borrow().range(ranks).filter(|(_, unsettled)| unsettled.last != 0)
        {
            targets.extend(remotely.then_some((rank, unsettled.last)));
            transfers.extend(unsettled.transfers.iter().cloned());
        }
        let answers: Vec<_> =
            targets.iter().map(|&(rank, _)| self.ask(runtime, win, rank, Kind::Flush)).collect();
        runtime.progress();
        runtime.wait_for_all(&transfers);
        runtime.wait_for_all(&answers);
        let mut unsettled = self.unsettled.borrow_mut();
        for (rank, last) in &targets {
            if let Some(entry) = unsettled.get_mut(rank).filter(|entry| entry.last == *last) {
                entry.transfers.retain(InFlight::is_pending);
                entry.last = 0;
            }
        }
        match targets.iter().zip(&answers).find(|(_, answer)| answer.bytes() != [0]) {
            Some(((rank, _), _)) => bail!(
                RmaRange,
                "an operation was outside the memory attached at rank {rank}, and was not done"
            ),
            None => Ok(()),
        }
    }

    pub fn lock(&self, runtime: &Runtime, win: &Win, rank: usize, lock: Lock) {
        let kind = if lock == Lock::Shared { Kind::LockShared } else { Kind::LockExclusive };
        runtime.wait_for_all(&[self.ask(runtime, win, rank, kind)]);
    }

    /// It waits for the answer, so that no order is on its way once every rank has ended its epochs.
    pub fn unlock(&self, runtime: &Runtime, win: &Win, rank: usize) {
        runtime.wait_for_all(&[self.ask(runtime, win, rank, Kind::Unlock)]);
    }

    unsafe fn order_with_result(
        &self,
        runtime: &Runtime,
        win: &Win,
        place: &Place,
        order: Order,
        operand: &Buffer,
        result: Option<Local>,
    ) -> Result<Option<InFlight>> {
        let tag = if result.is_some() { self.next_tag() } else { 0 };
        // SAFETY: the caller's promise.
        unsafe {
            self.order_access(runtime, win, place, Order { tag, ..order }, operand)?;
            let from = win.comm.from(Channel::PointToPoint, place.rank as i32, tag);
            Ok(result.map(|result| {
                self.track(place.rank, runtime.post_buffer(from, result.buffer, result.datatype))
            }))
        }
    }

    unsafe fn order_access(
        &self,
        runtime: &Runtime,
        win: &Win,
        place: &Place,
        order: Order,
        operand: &Buffer,
    ) -> Result<()> {
        let (footprint, mut map) = (place.datatype.footprint(place.count)?, Vec::new());
        let offset = if footprint.contiguous || footprint.size == 0 {
            place.offset.wrapping_add(footprint.low)
        } else {
            place.datatype.type_map()?.encode(&mut map);
            place.offset
        };
        let mut bytes = addressed(win, Order { offset: offset as i64, ..order }).encode(&map);
        let start = bytes.len();
        if bytes.try_reserve_exact(operand.len).is_err() {
            bail!(NoMem, "there is no memory for a copy of the operation's {} bytes", operand.len);
        }
        bytes.resize(start + operand.len, 0);
        // SAFETY: the caller's promise.
        unsafe { operand.pack(0, &mut bytes[start..]) };
        win.lock_on_first_use(runtime, place.rank);
        self.track(place.rank, send_order(runtime, win, place.rank, bytes));
        self.unsettled.borrow_mut().entry(place.rank).or_default().last = self.count();
        Ok(())
    }

    /// Sends an order that has a one-byte answer, and returns the receive of that.
    fn ask(&self, runtime: &Runtime, win: &Win, rank: usize, kind: Kind) -> InFlight {
        let tag = self.next_tag();
        let answer = runtime.post_bytes(win.comm.from(Channel::PointToPoint, rank as i32, tag), 1);
        self.track(
            rank,
            send_order(
                runtime,
                win,
                rank,
                addressed(win, Order { kind, tag, ..Order::default() }).encode(&[]),
            ),
        );
        answer
    }

    fn track(&self, rank: usize, transfer: InFlight) -> InFlight {
        if transfer.is_pending() {
            let mut unsettled = self.unsettled.borrow_mut();
            let transfers = &mut unsettled.entry(rank).or_default().transfers;
            while transfers.pop_front_if(|oldest| !oldest.is_pending()).is_some() {}
            transfers.push_back(transfer.clone());
        }
        transfer
    }

    fn next_tag(&self) -> i32 {
        FIRST_ANSWER_TAG + (self.count() % (i32::MAX - FIRST_ANSWER_TAG) as u64) as i32
    }

    /// A number above 0 that was not given before.
    fn count(&self) -> u64 {
        self.counter.update(|count| count + 1);
        self.counter.get()
    }
}

fn addressed(win: &Win, order: Order) -> Order {
    Order { window: win.comm.context().0, origin: win.comm.rank(), ..order }
}

/// Orders for every window share one context, so that a process has one thing to poll. Their tag
/// stands for the window, whose orders from one origin are served in turn.
fn send_order(runtime: &Runtime, win: &Win, rank: usize, bytes: Vec<u8>) -> InFlight {
    let (context, tag) = (Context::ONE_SIDED.on(Channel::Internal), win.comm.context().0 as i32 & i32::MAX);
    runtime.send_bytes(Envelope { context, ..win.comm.to(Channel::Internal, rank as i32, tag) }, bytes)
}
