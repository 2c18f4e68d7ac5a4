//! Collective access in two phases: ranks exchange their data with a few aggregators, which read and
//! write the file in large pieces.
//!
//! The file is cut into aligned windows, which are dealt out to the aggregators in turn, one each to
//! a round. For each window within its span, a rank sends the aggregator a [`Pattern`], and then
//! sends or receives that pattern's data. Ranks run a round ahead, so that an aggregator finds its
//! next data waiting when it comes back from the file system.

use std::io;
use std::ops::Range;
use std::rc::Rc;

use ferry_core::Buffer;

use super::independent::DiskIo;
use super::pattern::Pattern;
use super::window::{Buffers, grow};
use super::{Direction, Disk, File};
use crate::comm::Channel;
use crate::engine::{Engine, InFlight};
use crate::error::Result;

/// Ranks aggregate if their runs are closer than this on average. Where runs are longer or further
/// apart, the calls that would be saved cost less than copying the data once more.
const AGGREGATE_BELOW: u64 = 32 << 10;

const CHANNEL: Channel = Channel::Collective;
const PATTERN: i32 = 0;
const DATA: i32 = 1;

/// One rank's part in a collective access.
struct Exchange<'a> {
    engine: &'a Engine,
    file: &'a File,
    disk_io: &'a DiskIo,
    aggregators: &'a [i32],
    window: u64,
    /// The part of the file that each rank touches.
    spans: Vec<Range<u64>>,
    /// The part of this rank's stream that no round has taken yet.
    left: Range<usize>,
    buffers: Buffers,
    /// After a failure an aggregator goes on exchanging messages, and leaves the file alone.
    outcome: Result<()>,
}

/// What a rank has started in one round.
#[derive(Default)]
struct Round {
    messages: Vec<InFlight>,
    /// The receives that go to a scattered buffer, with their places in its stream.
    to_unpack: Vec<(InFlight, usize)>,
    /// Its part of its own window, if it has one.
    own: Option<(Pattern, Range<usize>)>,
}

impl File {
    /// This rank's part in a collective access. Returns how many bytes were moved, or `None` if the
    /// rank is to move its data by itself. If any aggregator fails, every rank does.
    pub(super) async fn aggregate(&self, disk_io: &DiskIo) -> Result<Option<usize>> {
        let hints = self.hints.borrow().clone();
        // Atomic mode needs each rank's access to be one step.
        if self.comm.size() == 1 || disk_io.atomic || hints.buffering == Some(false) {
            return Ok(None);
        }
        let DiskIo { direction, tiling, range, .. } = disk_io;
        // A read ends at the largest size that a rank sees, which follows all their earlier writes.
        let size = if *direction == Direction::Read { self.size().ok() } else { Some(i64::MAX) };
        // Reading a cached file is cheaper than being sent the same bytes, so that is done only on request.
        let is_wanted = *direction == Direction::Write || !self.disk.is_cached || hints.buffering.is_some();
        let joins = is_wanted && !range.is_empty() && tiling.ascends(range) && size.is_some();
        let (span, runs) = if joins { (tiling.span(range), tiling.run_count(range)) } else { (0..0, 0) };
        let mine = [span.start as i64, span.end as i64, runs as i64, size.unwrap_or(0)];
        let all = self.team.gather(mine).await?;
        let size = all.iter().map(|&[.., size]| size as u64).max().unwrap_or(0);
        let Some(whole) = worthwhile_span(&all) else { return Ok(None) };
        let part = if joins { range.start..tiling.split(range, size) } else { 0..0 };
        let within_file = |start: u64, end: u64| if start < size { start..end.min(size) } else { 0..0 };
        let mut exchange = Exchange {
            engine: self.comm.engine,
            file: self,
            disk_io,
            aggregators: hints.aggregators(),
            window: hints.window as u64,
            spans: all.iter().map(|&[start, end, ..]| within_file(start as u64, end as u64)).collect(),
            left: part.clone(),
            buffers: self.registry.spare.take(),
            outcome: Ok(()),
        };
        exchange.run(within_file(whole.start, whole.end)).await;
        self.registry.spare.set(exchange.buffers);
        self.team.settle(exchange.outcome).await?;
        Ok(joins.then(|| part.len()))
    }
}

/// The part of the file that holds every rank's span, if their runs are worth aggregating.
fn worthwhile_span(all: &[[i64; 4]]) -> Option<Range<u64>> {
    let busy =
        all.iter().map(|numbers| numbers.map(|number| number as u64)).filter(|&[_, _, runs, _]| runs != 0);
    let span = busy.clone().map(|[start, ..]| start).min()?..busy.clone().map(|[_, end, ..]| end).max()?;
    let runs = busy.clone().fold(0, |sum: u64, [_, _, runs, _]| sum.saturating_add(runs));
    (busy.count() > 1 && (span.end - span.start) / runs < AGGREGATE_BELOW).then_some(span)
}

impl Exchange<'_> {
    async fn run(&mut self, whole: Range<u64>) {
        let (count, end) = (self.aggregators.len() as u64, whole.end.div_ceil(self.window));
        let mine = self.aggregators.iter().position(|&rank| rank == self.file.comm.rank());
        // Rounds start at multiples of the count, so that a window has the same aggregator in every call.
        let first = whole.start / self.window / count * count;
        let (mut next, health) = (self.start_round(first + count), &self.file.team.health);
        for first in (first..end).step_by(count as usize) {
            let mut round = std::mem::replace(&mut next, self.start_round(first + 2 * count));
            if let Some(window) = mine.map(|mine| first + mine as u64).filter(|&window| window < end) {
                self.serve(window * self.window, round.own.take()).await;
            }
            keep_first(&mut self.outcome, health.finish_all(round.messages).await);
            for (receive, offset) in round.to_unpack {
                keep_first(&mut self.outcome, health.finish(&receive).await);
                // SAFETY: the access's buffer is valid, and a read's is writable.
                unsafe {
                    self.disk_io.buffer.unpack(offset, &receive.bytes()[..receive.operation().outcome().len])
                };
            }
        }
    }

    /// Starts this rank's messages for the round that ends before the window numbered `end`.
    fn start_round(&mut self, end: u64) -> Round {
        let (comm, tiling, mut round) = (&self.file.comm, &self.disk_io.tiling, Round::default());
        let span = self.spans[comm.rank() as usize].clone();
        let first = (end - self.aggregators.len() as u64).max(span.start / self.window);
        for window in first..end.min(span.end.div_ceil(self.window)) {
            let (origin, aggregator) =
                (window * self.window, self.aggregators[window as usize % self.aggregators.len()]);
            let part = self.left.start..tiling.split(&self.left, origin + self.window);
            self.left.start = part.end;
            let pattern = self.disk_io.pattern(&part, origin);
            if aggregator == comm.rank() {
                round.own = Some((pattern, part));
                continue;
            }
            round
                .messages
                .push(self.engine.send_bytes(comm.to(CHANNEL, aggregator, PATTERN), pattern.encode()));
            if !part.is_empty() {
                self.start_data(aggregator, &part, &mut round);
            }
        }
        round
    }

    fn start_data(&self, aggregator: i32, part: &Range<usize>, round: &mut Round) {
        let Self { engine, disk_io, file, .. } = self;
        let (to, from) = (file.comm.to(CHANNEL, aggregator, DATA), file.comm.from(CHANNEL, aggregator, DATA));
        let offset = disk_io.offset_of(part);
        let in_place = Buffer::contiguous(disk_io.buffer.base.wrapping_add(offset), part.len());
        match (disk_io.direction, disk_io.buffer.layout.is_null()) {
            (Direction::Write, true) => {
                // SAFETY: the access's buffer is valid until every round has ended.
                round.messages.push(unsafe { engine.send_buffer(to, in_place, Rc::new(())) })
            }
            (Direction::Read, true) => {
                // SAFETY: likewise.
                round.messages.push(unsafe { engine.post_buffer(from, in_place, Rc::new(())) })
            }
            (Direction::Write, false) => {
                let mut packed = Vec::new();
                disk_io.outgoing(part, &mut packed);
                round.messages.push(engine.send_bytes(to, packed));
            }
            (Direction::Read, false) => round.to_unpack.push((engine.post_bytes(from, part.len()), offset)),
        }
    }

    /// The aggregator's work for the window at `origin`.
    async fn serve(&mut self, origin: u64, own: Option<(Pattern, Range<usize>)>) {
        let (comm, mut others) = (&self.file.comm, Vec::new());
        for (rank, span) in (0..).zip(&self.spans) {
            if rank != comm.rank() && span.start < origin + self.window && span.end > origin {
                let pattern = match self.file.team.health.receive(comm.from(CHANNEL, rank, PATTERN)).await {
                    Ok(bytes) => Pattern::decode(&bytes),
                    Err(error) => return keep_first(&mut self.outcome, Err(error)),
                };
                others.extend(pattern.span().map(|_| (rank, pattern)));
            }
        }
        let patterns =
            others.iter().map(|(_, pattern)| pattern).chain(own.as_ref().map(|(pattern, _)| pattern));
        let spans = patterns.clone().filter_map(Pattern::span);
        let Some(used) = spans.reduce(|one, other| one.start.min(other.start)..one.end.max(other.end)) else {
            return;
        };
        grow(&mut self.buffers.window, used.end);
        if self.disk_io.direction == Direction::Write {
            self.buffers.coverage.mark(patterns);
            self.collect(&others, own).await;
            self.on_disk(|disk, buffers| buffers.write(disk, origin, used));
        } else {
            self.on_disk(|disk, buffers| buffers.read(disk, origin, used));
            self.distribute(&others, own).await;
        }
    }

    /// Fills the window with every rank's data.
    async fn collect(&mut self, others: &[(i32, Pattern)], own: Option<(Pattern, Range<usize>)>) {
        let Buffers { window, stream, .. } = &mut self.buffers;
        for (rank, pattern) in others {
            let (from, len) = (self.file.comm.from(CHANNEL, *rank, DATA), pattern.len());
            let room = Buffer::contiguous(grow(stream, len).as_mut_ptr(), len);
            // SAFETY: the room is left alone until the receive is complete.
            let receive = unsafe { self.engine.post_buffer(from, room, Rc::new(())) };
            keep_first(&mut self.outcome, self.file.team.health.finish(&receive).await);
            pattern.scatter(stream, window);
        }
        if let Some((pattern, part)) = own {
            pattern.scatter(self.disk_io.outgoing(&part, stream), window);
        }
    }

    /// Gives every rank its data from the window. After a failure they get none.
    async fn distribute(&mut self, others: &[(i32, Pattern)], own: Option<(Pattern, Range<usize>)>) {
        let (Buffers { window, stream, .. }, good) = (&mut self.buffers, self.outcome.is_ok());
        let (mut sends, health) = (Vec::new(), &self.file.team.health);
        let mut used = 0;
        // Ranks may read the same bytes, so their data may not all fit at once.
        let room = others.iter().map(|(_, pattern)| pattern.len()).sum::<usize>().min(self.window as usize);
        let start = grow(stream, room).as_mut_ptr();
        for (rank, pattern) in others {
            let len = if good { pattern.len() } else { 0 };
            if used + len > room {
                keep_first(&mut self.outcome, health.finish_all(sends.drain(..)).await);
                used = 0;
            }
            // SAFETY: this part of the room is no other send's, and is left alone until this one is complete.
            unsafe {
                if good {
                    pattern.gather(window, std::slice::from_raw_parts_mut(start.add(used), len));
                }
                let data = Buffer::contiguous(start.add(used), len);
                sends.push(self.engine.send_buffer(
                    self.file.comm.to(CHANNEL, *rank, DATA),
                    data,
                    Rc::new(()),
                ));
            }
            used += len;
        }
        keep_first(&mut self.outcome, health.finish_all(sends.drain(..)).await);
        if let Some((pattern, part)) = own.filter(|_| good) {
            self.disk_io.gather(&pattern, window, &part, stream);
        }
    }

    fn on_disk(&mut self, call: impl FnOnce(&Disk, &mut Buffers) -> io::Result<()> + Send) {
        if self.outcome.is_ok() {
            let (verb, buffers) = (self.disk_io.direction.verb(), &mut self.buffers);
            self.outcome = self.file.on_disk(verb, |disk| call(disk, buffers));
        }
    }
}

fn keep_first(outcome: &mut Result<()>, next: Result<()>) {
    if outcome.is_ok() {
        *outcome = next;
    }
}
