//! Carrying out the orders in a rank's lanes.

use std::io;
use std::rc::Rc;
use std::slice;
use std::sync::atomic::Ordering::Relaxed;

use ferry_core::Buffer;
use ferry_core::osc::{Action, Flavor, Update};
use ferry_sys::cache::Distance;
use ferry_sys::remote::Remote;

use super::lane::{COPY, Lane, Long, Short};
use super::node::{Node, PIECE};
use super::relay::Relay;

/// How many windows are looked at on each poll. The others take turns, one at a time.
const HOT: usize = 4;

/// A component's windows whose memory is the program's own. Those that had orders last are first.
#[derive(Default)]
pub struct Targets {
    nodes: Vec<Rc<Node>>,
    turn: usize,
    relay: Relay,
}

impl Targets {
    pub fn add(&mut self, node: Rc<Node>) {
        self.nodes.push(node);
    }

    pub fn remove(&mut self, node: &Rc<Node>) {
        self.nodes.retain(|other| !Rc::ptr_eq(other, node));
    }

    #[inline]
    pub fn poll(&mut self) {
        self.turn = if self.turn + 1 < self.nodes.len() { self.turn + 1 } else { HOT };
        for index in (0..HOT).chain([self.turn.max(HOT)]) {
            let Some(node) = self.nodes.get(index) else { return };
            if node.serve_lanes(&mut self.relay) {
                node.window.wake();
                self.nodes[..=index].rotate_right(1);
            }
        }
    }
}

impl Node {
    /// Says whether any origin has wanted something.
    #[inline]
    fn serve_lanes(&self, relay: &mut Relay) -> bool {
        let is_away = &self.control.record(self.rank).status.is_away;
        let mut is_wanted = is_away.load(Relaxed);
        if is_wanted {
            is_away.store(false, Relaxed);
        }
        for lane in self.control.lanes(self.rank).iter().filter(|lane| lane.has_orders()) {
            is_wanted = true;
            self.serve(lane, relay);
        }
        is_wanted
    }

    #[inline(never)]
    fn serve(&self, lane: &Lane, relay: &mut Relay) {
        let Some((origin, contents)) = lane.take() else { return };
        // SAFETY: the body is this rank's until it answers, and holds what the contents say.
        let mut carry_out = || unsafe {
            match contents.count {
                0 => self.serve_long(origin, &mut *lane.body().cast(), relay),
                count => _ = (0..count).fold(lane.body(), |order, _| self.serve_short(order)),
            }
        };
        if !contents.updates {
            carry_out();
        } else if self.updates(self.rank).locked(carry_out).is_none() {
            return lane.put_back(origin);
        }
        lane.answer();
    }

    /// Returns the next order.
    #[inline(always)]
    unsafe fn serve_short(&self, at: *mut u8) -> *mut u8 {
        // SAFETY: the caller's promise that an order is there, with what follows it. Its target is inside the
        // window, as the origin or `reach` has checked.
        unsafe {
            let order = at.cast::<Short>().read_unaligned();
            let (len, update) = (order.len.into(), self.update(order.code));
            let apply = |target: &Buffer| {
                if order.fetches {
                    target.pack(0, slice::from_raw_parts_mut(at.add(order.result_at()), len));
                }
                update.apply(
                    slice::from_raw_parts(at.add(order.operand_at()), order.operand_len.into()),
                    target,
                    0,
                );
            };
            let map = slice::from_raw_parts(at.add(size_of::<Short>()), order.map_len.into());
            if map.is_empty() && self.window.flavor() == Flavor::Create {
                apply(&Buffer::contiguous(self.window.base().offset(order.offset), len));
            } else if let Some(reach) = self.window.reach(order.offset, len, map) {
                apply(reach.buffer());
            } else {
                at.cast::<Short>().write_unaligned(Short { has_strayed: true, ..order });
            }
            at.add(order.size())
        }
    }

    /// What the kernel refuses is left to the origin.
    #[inline(never)]
    fn serve_long(&self, origin: usize, order: &mut Long, relay: &mut Relay) {
        if let Some(distance) = order.streamed {
            self.serve_stream(order, distance);
        } else if let Some(origin) = self.peer(origin).remote {
            let _ = self.try_long(origin, order, relay);
        }
    }

    fn serve_stream(&self, order: &mut Long, distance: Distance) {
        let Some(reach) = self.window.reach(order.offset, order.len, &[]) else {
            order.has_strayed = true;
            return;
        };
        let (stream, target, len) = (self.control.stream(self.rank), reach.buffer(), order.end - order.start);
        if !target.layout.is_null() {
            return;
        }
        let update = self.update(order.code);
        // SAFETY: the target is a block inside the window, and the origin takes the stream's other side.
        unsafe {
            match order.sink {
                0 => stream.drain(len, |piece, at| update.apply(piece, target, order.start + at), || false),
                _ => stream.fill(target.base.add(order.start), len, distance, || false),
            }
        }
    }

    fn try_long(&self, origin: Remote, order: &mut Long, relay: &mut Relay) -> io::Result<()> {
        let (update, first, mut map) = (self.update(order.code), order.start, vec![0; order.map_len]);
        // SAFETY: the map has that length.
        unsafe { origin.read(order.map, map.as_mut_ptr(), map.len()) }?;
        let Some(reach) = self.window.reach(order.offset, order.len, &map) else {
            order.has_strayed = true;
            return Ok(());
        };
        let target = reach.buffer();
        while order.start < order.end {
            let (start, done) = (order.start, (order.start - first) as u64);
            let is_plain = order.code == COPY && target.layout.is_null();
            let len =
                (order.end - start).min(if is_plain { usize::MAX } else { whole_elements(PIECE, &update) });
            // SAFETY: the target is inside the window, and the origin keeps its buffers until the answer. The
            // target changes only in a piece's last step, unless it is a put's.
            unsafe {
                if is_plain && order.sink != 0 {
                    origin.write(target.base.add(start), order.sink, len)?;
                } else if is_plain {
                    origin.read(order.source, target.base.add(start), len)?;
                } else {
                    if order.sink != 0 {
                        let result = relay.facing(order.sink + done, len);
                        target.pack(start, result);
                        origin.write(result.as_ptr(), order.sink + done, len)?;
                    }
                    let operand =
                        relay.facing(order.source + done, order.operand_len.saturating_sub(start).min(len));
                    if !operand.is_empty() {
                        origin.read(order.source + done, operand.as_mut_ptr(), operand.len())?;
                        update.apply(operand, target, start);
                    }
                }
            }
            order.start += len;
        }
        Ok(())
    }

    #[inline(always)]
    fn update(&self, code: u64) -> Update {
        if code == COPY {
            return Update { action: Action::Replace, ..Update::NONE };
        }
        if self.last_update.get().code != code {
            self.last_update.set(self.window.update(code).expect("an origin names only valid updates"));
        }
        self.last_update.get()
    }
}

/// As much of `len` bytes as is whole elements.
pub fn whole_elements(len: usize, update: &Update) -> usize {
    len - len % update.size as usize
}
