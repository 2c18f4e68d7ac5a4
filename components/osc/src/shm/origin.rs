//! Working through the queue for a target whose memory is not mapped: by its lanes while it looks at them, and
//! otherwise by the kernel's copies.

use std::collections::VecDeque;
use std::ops::Range;
use std::slice;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use ferry_core::osc::{Access, Kind};
use ferry_sys::cache::Distance;
use ferry_sys::remote::Remote;
use ferry_sys::valgrind;

use super::copy::{Front, Hindrance};
use super::lane::{COPY, Contents, Lane, Long, ROOM, Short};
use super::node::Node;
use crate::direct::{Queued, Verdict};

/// How long orders may lie. A target that is waiting in MPI takes them within half a microsecond, and the
/// kernel's copy takes over one.
const PATIENCE: Duration = Duration::from_micros(3);
/// The kernel takes 400 ns for each run of a scattered target, so those are worth a longer wait.
const PATIENCE_IF_SCATTERED: Duration = Duration::from_micros(30);
/// The target starts on its part of a copy later, by about the time that this many bytes take.
const HEAD_START: usize = 2 << 10;
/// A plain copy is shared from this length on. Between distant cores, 34 KB took 4.2 µs shared and 3.8 µs alone.
const SHARED_FROM: usize = 32 << 10;
/// How long the order for a stream may lie. Meanwhile the origin could have been copying.
const PATIENCE_IF_STREAMED: Duration = Duration::from_micros(1);

#[derive(Default)]
pub struct Cursor {
    flight: Option<Flight>,
    /// Once the first operation has begun, unless it is in a short order.
    front: Option<Box<Front>>,
}

/// Orders that have been posted.
struct Flight {
    lane: usize,
    /// As in [`Contents`].
    count: u16,
    deadline: Instant,
}

impl Node {
    pub fn advance_remote(&self, rank: usize, queue: &mut VecDeque<Queued>, cursor: &mut Cursor) -> Verdict {
        loop {
            if let Some(flight) = &cursor.flight {
                if !self.land(rank, flight, queue, &mut cursor.front) {
                    return Verdict::Paused;
                }
                cursor.flight = None;
            }
            if cursor.front.take_if(|front| front.is_done()).is_some() {
                queue.pop_front();
            }
            if queue.is_empty() {
                return Verdict::Paused;
            }
            let Some(remote) = self.peer(rank).remote else { return Verdict::Declined };
            if cursor.front.is_none() && self.control.record(rank).status.has_device_memory.load(Relaxed) {
                self.close(rank, &std::io::Error::other("it has attached device memory"));
                continue;
            }
            match self.step(rank, remote, queue, cursor) {
                Ok(()) => {}
                Err(Hindrance::Busy) => return Verdict::Paused,
                Err(Hindrance::Refused(error)) => {
                    let is_update = queue[0].access().kind == Kind::Update;
                    if cursor.front.take().is_some_and(|front| is_update && front.has_changed_target) {
                        self.host
                            .fail(format_args!("cannot finish an accumulating call at rank {rank}: {error}"));
                    }
                    self.close(rank, &error);
                }
            }
        }
    }

    fn step(
        &self,
        rank: usize,
        remote: Remote,
        queue: &mut VecDeque<Queued>,
        cursor: &mut Cursor,
    ) -> Result<(), Hindrance> {
        let access = queue[0].access();
        let is_short = cursor.front.is_none() && short_order(access).is_some();
        if is_short && let Some(lane) = self.lease(rank, access) {
            cursor.flight = Some(self.post_short(rank, lane, queue));
            return Ok(());
        }
        let front = cursor.front.get_or_insert_with(|| Front::new(access).into());
        // A long order has no room for a swap's second operand, and names an operand that lies in the queue.
        front.may_be_helped &= !is_short;
        if front.may_be_helped
            && (front.is_plain || is_plain_accumulate(access))
            && self.may_ask(rank, access)
            && let Some(distance) =
                Some(self.distance(rank)).filter(|distance| distance.favours_relay(front.left.len()))
            && self.control.lanes(rank)[0].lease(self.rank)
        {
            cursor.flight = Some(self.stream(rank, access, front, distance));
            return Ok(());
        }
        let is_shared = front.is_plain && front.left.len() >= SHARED_FROM;
        if front.may_be_helped
            && (is_shared || !front.is_plain)
            && let Some(lane) = self.lease(rank, access)
        {
            // Both copy at once, unless there is more to do than copy.
            let middle = front.left.start + front.left.len().saturating_sub(HEAD_START) / 2;
            // SAFETY: a queued operation is valid; so below.
            let part = unsafe { front.stage(access, if is_shared { middle } else { front.left.end }) };
            cursor.flight = Some(self.post_long(rank, lane, access, front, part, None));
            // If this fails, it fails again when the rest is tried.
            // SAFETY: see above.
            if is_shared && unsafe { self.copy_tail(rank, remote, access, front, middle) }.is_ok() {
                front.left.end = middle;
            }
            return Ok(());
        }
        // SAFETY: see above.
        unsafe { self.copy_piece(rank, remote, access, front) }
    }

    fn distance(&self, rank: usize) -> Distance {
        let distances = &mut *self.distances.borrow_mut();
        let (distance, turn) = distances.entry(rank).or_insert_with(|| (Distance::unknown(), 0));
        *turn += 1;
        if distance.is_due(*turn) {
            distance.measure(*turn, &self.control.record(rank).status.beacon);
        }
        *distance
    }

    /// Takes the origin's side of a stream for what is left of an operation. This rank has leased the first lane.
    fn stream(&self, rank: usize, access: &Access, front: &mut Front, distance: Distance) -> Flight {
        let (lane, stream, left) =
            (&self.control.lanes(rank)[0], self.control.stream(rank), front.left.clone());
        stream.reset();
        let flight = self.post_long(rank, 0, access, front, left.clone(), Some(distance));
        let is_hopeless = || lane.is_answered() || lane.is_posted() && Instant::now() > flight.deadline;
        // SAFETY: the lane is leased, and a queued operation is valid.
        unsafe {
            match front.ends(access, left.start) {
                (source, _) if access.kind != Kind::Get => {
                    stream.fill(source, left.len(), distance, is_hopeless)
                }
                (_, sink) => stream.drain(
                    left.len(),
                    |piece, at| sink.add(at).copy_from_nonoverlapping(piece.as_ptr(), piece.len()),
                    is_hopeless,
                ),
            }
        }
        flight
    }

    fn may_ask(&self, rank: usize, access: &Access) -> bool {
        // Where ranks outnumber cores, waiting for the target means giving up this one.
        let is_worthwhile = !self.host.crowded() || access.map_len != 0;
        is_worthwhile && !self.control.record(rank).status.is_away.load(Relaxed)
    }

    fn lease(&self, rank: usize, access: &Access) -> Option<usize> {
        if !self.may_ask(rank, access) {
            return None;
        }
        let lanes = self.control.lanes(rank);
        // Few origins start at the same one.
        let first = self.rank - usize::from(self.rank > rank);
        (first..first + lanes.len())
            .map(|index| index % lanes.len())
            .find(|&index| lanes[index].lease(self.rank))
    }

    /// Posts as many operations as fit.
    fn post_short(&self, rank: usize, index: usize, queue: &mut VecDeque<Queued>) -> Flight {
        let lane = &self.control.lanes(rank)[index];
        let (mut contents, mut end, mut is_scattered) = (Contents { count: 0, updates: false }, 0, false);
        for access in queue.iter_mut().map(Queued::access) {
            let Some(order) = short_order(access).filter(|order| end + order.size() <= ROOM) else { break };
            // SAFETY: the lane is leased and has room, and a queued operation is valid.
            unsafe {
                let at = lane.body().add(end);
                at.cast::<Short>().write_unaligned(order);
                if access.map_len != 0 {
                    at.add(size_of::<Short>()).copy_from_nonoverlapping(access.map, access.map_len);
                    is_scattered = true;
                }
                access
                    .source
                    .pack(0, slice::from_raw_parts_mut(at.add(order.operand_at()), access.source.len));
            }
            end += order.size();
            contents =
                Contents { count: contents.count + 1, updates: contents.updates || order.code != COPY };
        }
        // SAFETY: the orders are there.
        unsafe { self.post(lane, index, contents, patience(is_scattered)) }
    }

    fn post_long(
        &self,
        rank: usize,
        index: usize,
        access: &Access,
        front: &mut Front,
        part: Range<usize>,
        streamed: Option<Distance>,
    ) -> Flight {
        let (lane, (source, sink)) = (&self.control.lanes(rank)[index], front.ends(access, part.start));
        let order = Long {
            offset: access.offset,
            code: access.update.code,
            len: access.len,
            operand_len: access.source.len,
            map: access.map as u64,
            map_len: access.map_len,
            start: part.start,
            end: part.end,
            source: source as u64,
            sink: sink as u64,
            streamed,
            has_strayed: false,
        };
        let patience = if streamed.is_some() { PATIENCE_IF_STREAMED } else { patience(access.map_len != 0) };
        // SAFETY: the lane is leased, and its body is aligned.
        unsafe {
            lane.body().cast::<Long>().write(order);
            self.post(lane, index, Contents { count: 0, updates: order.code != COPY }, patience)
        }
    }

    #[inline]
    unsafe fn post(&self, lane: &Lane, index: usize, contents: Contents, patience: Duration) -> Flight {
        // SAFETY: the caller's promise that the body is ready.
        unsafe { lane.post(self.rank, contents) };
        Flight { lane: index, count: contents.count, deadline: Instant::now() + patience }
    }

    /// Takes the answer or withdraws the orders, unless it is too early for both.
    fn land(
        &self,
        rank: usize,
        flight: &Flight,
        queue: &mut VecDeque<Queued>,
        front: &mut Option<Box<Front>>,
    ) -> bool {
        let lane = &self.control.lanes(rank)[flight.lane];
        if !lane.is_answered() {
            if Instant::now() < flight.deadline || !lane.withdraw(self.rank) {
                return false;
            }
            self.control.record(rank).status.is_away.store(true, Relaxed);
        } else if let Some(front) = front {
            // SAFETY: the lane holds the long order for the front, which is valid.
            unsafe {
                let mut order = lane.body().cast::<Long>().read();
                if order.streamed.is_some() {
                    order.start += self.control.stream(rank).done();
                }
                front.may_be_helped = order.start == order.end;
                if order.sink != 0 {
                    valgrind::mark_written(order.sink as *const u8, order.start - front.left.start);
                }
                front.finish(queue[0].access(), order.start);
                if order.has_strayed {
                    front.abandon(&self.window, rank);
                }
            }
        } else {
            let mut at = lane.body();
            for mut queued in queue.drain(..usize::from(flight.count)) {
                // SAFETY: the lane holds these operations' orders in turn, and they are still valid.
                unsafe {
                    let order = at.cast::<Short>().read_unaligned();
                    if order.has_strayed {
                        self.window.strayed(rank);
                    } else if order.fetches {
                        let result = slice::from_raw_parts(at.add(order.result_at()), order.len.into());
                        queued.access().sink.unpack(0, result);
                    }
                    at = at.add(order.size());
                }
            }
        }
        lane.end_lease();
        self.window.wake();
        true
    }
}

/// Whether it only combines one block into another, in elements that no piece of a stream would cut.
fn is_plain_accumulate(access: &Access) -> bool {
    let Access { kind, source, sink, update, .. } = access;
    (*kind, source.len, sink.len) == (Kind::Update, access.len, 0)
        && source.layout.is_null()
        && access.layout.is_null()
        && update.size.is_power_of_two()
}

fn patience(is_scattered: bool) -> Duration {
    if is_scattered { PATIENCE_IF_SCATTERED } else { PATIENCE }
}

/// The order for an operation that fits in a lane with its data.
#[inline]
fn short_order(access: &Access) -> Option<Short> {
    let size = size_of::<Short>() + access.map_len + access.source.len + access.sink.len;
    (size <= ROOM).then_some(Short {
        offset: access.offset,
        code: access.update.code,
        len: access.len as u16,
        operand_len: access.source.len as u16,
        map_len: access.map_len as u16,
        fetches: access.sink.len != 0,
        has_strayed: false,
    })
}
