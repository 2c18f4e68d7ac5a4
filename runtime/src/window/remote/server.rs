//! The target's side of windows that are reached by messages.

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, HashSet, VecDeque};
use std::rc::Rc;

use ferry_core::convertor::{Compiled, TypeMap};
use ferry_core::pml::{Envelope, Found};
use ferry_core::{Buffer, PeerId};

use super::PUT_DATA;
use super::order::{Kind, Order};
use crate::comm::{Channel, Context};
use crate::error::bail;
use crate::p2p::packed_copy;
use crate::task::until;
use crate::window::epoch::Lock;
use crate::window::update::Update;
use crate::window::{Flavor, Way, Win};
use crate::{ANY_SOURCE, ANY_TAG, Handle, Result, Runtime};

/// Serves every such window of this process, from whichever call makes progress.
#[derive(Default)]
pub(crate) struct Server {
    windows: RefCell<HashMap<u64, Rc<Win>>>,
    /// Orders that wait for an earlier one with the same source and tag, which a task is serving.
    queues: RefCell<HashMap<(i32, i32), VecDeque<Found>>>,
    listening: Cell<bool>,
}

/// What a window keeps as a target.
#[derive(Default)]
pub(super) struct Host {
    /// The lock, and how many hold it.
    held: Cell<Option<(Lock, u32)>>,
    /// The origins that wait for it, with the tags of their answers.
    waiting: RefCell<VecDeque<(Lock, i32, i32)>>,
    /// The origins that have gone out of range since their last flush.
    strayed: RefCell<HashSet<i32>>,
}

/// The memory that an order names, with the plan that its buffer points to.
type Reached = (Buffer, Rc<Option<Compiled>>);

impl Server {
    pub(in crate::window) fn remove(&self, win: &Win) {
        self.windows.borrow_mut().remove(&win.comm.context().0);
    }
}

impl Runtime {
    /// Starts serving `win`.
    pub(in crate::window) fn serve(&self, win: &Rc<Win>) {
        self.server.windows.borrow_mut().insert(win.comm.context().0, win.clone());
        if !self.server.listening.replace(true) {
            self.spawn(async |runtime| {
                until(|| !runtime.take_orders()).await;
                runtime.server.listening.set(false);
            });
        }
    }

    /// Says whether there is still anything to serve.
    fn take_orders(&self) -> bool {
        let context = Context::ONE_SIDED.on(Channel::Internal);
        let any = Envelope { context, source: ANY_SOURCE, tag: ANY_TAG, peer: PeerId(u32::MAX) };
        while let Some(found) = self.engine.try_pml().and_then(|mut pml| pml.probe(&any, true)) {
            let key = (found.outcome.source, found.outcome.tag);
            if let Some(queue) = self.server.queues.borrow_mut().get_mut(&key) {
                queue.push_back(found);
                continue;
            }
            self.server.queues.borrow_mut().insert(key, VecDeque::new());
            self.spawn(async move |runtime| {
                let mut next = Some(found);
                while let Some(found) = next {
                    if let Err(error) = runtime.obey(&runtime.recv_found(found).await).await {
                        runtime.engine.abort(1, &format!("cannot serve a one-sided call: {error}"));
                    }
                    next = runtime.server.queues.borrow_mut().get_mut(&key).and_then(VecDeque::pop_front);
                }
                runtime.server.queues.borrow_mut().remove(&key);
            });
        }
        self.engine.is_running() && !self.server.windows.borrow().is_empty()
    }

    async fn obey(&self, bytes: &[u8]) -> Result<()> {
        let Some((order, map, operand)) = Order::decode(bytes) else {
            bail!(Intern, "the order is malformed")
        };
        let Some(win) = self.server.windows.borrow().get(&order.window).cloned() else {
            bail!(Win, "its window has been freed")
        };
        let Way::Remote(super::Remote { host, .. }) = &win.way else { return Ok(()) };
        let Order { origin, tag, .. } = order;
        win.index(origin)?;
        match order.kind {
            Kind::Flush => {
                win.answer(self, origin, tag, vec![host.strayed.borrow_mut().remove(&origin).into()])
            }
            Kind::LockShared => host.waiting.borrow_mut().push_back((Lock::Shared, origin, tag)),
            Kind::LockExclusive => host.waiting.borrow_mut().push_back((Lock::Exclusive, origin, tag)),
            Kind::Unlock => {
                host.held.update(|held| {
                    held.map(|(lock, holders)| (lock, holders - 1)).filter(|held| held.1 != 0)
                });
                win.answer(self, origin, tag, vec![0]);
            }
            Kind::Put | Kind::Get | Kind::Update => {
                let reached = win.reach(self, &order, map)?;
                if reached.is_none() {
                    host.strayed.borrow_mut().insert(origin);
                }
                return self.access(&win, order, reached, operand).await;
            }
        }
        host.grant(self, &win);
        Ok(())
    }

    /// Carries out an operation. One that is out of range still takes or sends its message.
    async fn access(&self, win: &Win, order: Order, reached: Option<Reached>, operand: &[u8]) -> Result<()> {
        let (in_range, Order { origin, tag, .. }) = (reached.is_some(), order);
        let (target, plan) = reached.unwrap_or_else(|| (Buffer::EMPTY, Rc::new(None)));
        // SAFETY: `reach` found the buffer inside the window, and the program keeps that valid.
        unsafe {
            match order.kind {
                Kind::Put if tag != 0 => {
                    self.post_buffer(win.comm.from(PUT_DATA, origin, tag), target, plan).done().await
                }
                Kind::Put => target.unpack(0, &operand[..operand.len().min(target.len)]),
                Kind::Get => {
                    self.send_buffer(win.comm.to(Channel::PointToPoint, origin, tag), target, plan)
                        .done()
                        .await
                }
                _ => {
                    if tag != 0 {
                        win.answer(self, origin, tag, packed_copy(&target)?);
                    }
                    let (op, element) =
                        (Handle::from_raw(order.op as usize), Handle::from_raw(order.element as usize));
                    let update = if op.is_null() {
                        Update::Swap
                    } else {
                        Update::new(op, element, self.datatype(element)?.size())?
                    };
                    if in_range {
                        update
                            .apply(&Buffer::contiguous(operand.as_ptr().cast_mut(), operand.len()), &target);
                    }
                }
            }
        }
        Ok(())
    }
}

impl Host {
    /// Shared locks pass waiting exclusive ones, so that a holder's second request cannot deadlock.
    fn grant(&self, runtime: &Runtime, win: &Win) {
        self.waiting.borrow_mut().retain(|&(lock, origin, tag)| {
            let holders = match self.held.get() {
                None => 0,
                Some((Lock::Shared, holders)) if lock == Lock::Shared => holders,
                Some(_) => return true,
            };
            self.held.set(Some((lock, holders + 1)));
            win.answer(runtime, origin, tag, vec![0]);
            false
        });
    }
}

impl Win {
    fn answer(&self, runtime: &Runtime, origin: i32, tag: i32, bytes: Vec<u8>) {
        runtime.send_detached(self.comm.to(Channel::PointToPoint, origin, tag), bytes);
    }

    /// The memory that an order names, if all of it is in the window.
    fn reach(&self, runtime: &Runtime, order: &Order, map: &[u8]) -> Result<Option<Reached>> {
        let (base, len) = (self.base.addr().wrapping_add(order.offset as usize), order.len as usize);
        // A dynamic window's base is null, so the address stands alone.
        let base = std::ptr::with_exposed_provenance_mut::<u8>(base);
        if map.is_empty() || len == 0 {
            return Ok(self.holds(base.addr(), len).then(|| (Buffer::contiguous(base, len), Rc::new(None))));
        }
        let map = TypeMap::decode(map)?;
        let whole = map.footprint().repeated(0, len.div_ceil(map.footprint().size.max(1)), map.extent())?;
        let at = |displacement| base.addr().wrapping_add_signed(displacement);
        // A type may span several attached regions, and the gaps between them.
        let inside = self.holds(at(whole.low), (whole.high - whole.low) as usize)
            || map.runs(0, len).all(|run| self.holds(at(run.displacement), run.len));
        let plan = Rc::new(inside.then(|| runtime.compile_type_map(&map)).transpose()?);
        let buffer = plan.as_ref().as_ref().map(|plan| Buffer { base, len, layout: plan.layout() });
        Ok(buffer.map(|buffer| (buffer, plan)))
    }

    fn holds(&self, mut start: usize, len: usize) -> bool {
        let Some(end) = start.checked_add(len) else { return false };
        if self.flavor != Flavor::Dynamic {
            return len == 0
                || (start >= self.base.addr()
                    && end - self.base.addr() <= self.extents[self.comm.rank() as usize].size);
        }
        let attached = self.attached.borrow();
        while start < end {
            match attached.range(..=start).rfind(|(_, len)| **len != 0) {
                Some((&region, &len)) if region + len > start => start = region + len,
                _ => return false,
            }
        }
        true
    }
}
