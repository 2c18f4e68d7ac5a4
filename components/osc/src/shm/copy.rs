//! Carrying out an operation on another process's memory by the kernel's copies, a piece at a time.

use std::io;
use std::ops::Range;
use std::slice;

use ferry_core::Buffer;
use ferry_core::convertor::TypeMap;
use ferry_core::osc::{Access, Flavor, Kind, Window};
use ferry_sys::remote::Remote;

use super::node::{Node, PIECE};
use super::relay::Relay;
use super::target::whole_elements;

/// How many runs of a scattered target are copied before the origin looks again whether the target could do
/// the rest.
const RUNS: usize = 256;

pub enum Hindrance {
    /// Another rank is in the middle of something short.
    Busy,
    Refused(io::Error),
}

/// How far the first operation in a queue has got.
pub struct Front {
    /// The part of the stream that is not done.
    pub left: Range<usize>,
    /// Whether it is a put or a get between two blocks.
    pub is_plain: bool,
    /// False once the target has failed to reach this process.
    pub may_be_helped: bool,
    pub has_changed_target: bool,
    /// Whether it is known to be inside the window.
    is_checked: bool,
    map: Option<TypeMap>,
    /// The current piece of a source or a sink that is scattered.
    operand: Vec<u8>,
    result: Vec<u8>,
    /// The current piece of an update's target.
    values: Relay,
}

impl From<io::Error> for Hindrance {
    fn from(error: io::Error) -> Self {
        Self::Refused(error)
    }
}

impl Front {
    pub fn new(access: &Access) -> Self {
        let layouts = [access.layout, access.source.layout, access.sink.layout];
        let is_plain = access.kind != Kind::Update && layouts.iter().all(|layout| layout.is_null());
        let (has_changed_target, is_checked, map, operand, result, values) = Default::default();
        Self {
            left: 0..access.len,
            is_plain,
            may_be_helped: true,
            has_changed_target,
            is_checked,
            map,
            operand,
            result,
            values,
        }
    }

    pub fn is_done(&self) -> bool {
        self.left.is_empty()
    }

    /// Makes the origin's side of the next piece two blocks, and returns that piece. It ends by `end`.
    ///
    /// # Safety
    /// `access` is the valid operation that this was made for; so below.
    pub unsafe fn stage(&mut self, access: &Access, mut end: usize) -> Range<usize> {
        let (start, Access { source, sink, .. }) = (self.left.start, access);
        if !source.layout.is_null() || !sink.layout.is_null() {
            // A target reads the type map again for each piece.
            end = end.min(start + whole_elements(PIECE.max(access.map_len), &access.update));
        }
        if !source.layout.is_null() {
            self.operand.resize(source.len.min(end).saturating_sub(start), 0);
            // SAFETY: the caller's promise.
            unsafe { source.pack(start.min(source.len), &mut self.operand) };
        }
        if !sink.layout.is_null() {
            self.result.resize(end - start, 0);
        }
        start..end
    }

    /// Where the operand and the result have the byte `start`, or null. Unless the operation is plain, that is
    /// the first of the staged piece.
    pub fn ends(&mut self, access: &Access, start: usize) -> (*mut u8, *mut u8) {
        let place = |buffer: &Buffer, staged: &mut Vec<u8>| match buffer.layout.is_null() {
            _ if buffer.len == 0 => std::ptr::null_mut(),
            true => buffer.base.wrapping_add(start),
            false => staged.as_mut_ptr(),
        };
        (place(&access.source, &mut self.operand), place(&access.sink, &mut self.result))
    }

    /// Hears that the staged piece is done up to `end`.
    pub unsafe fn finish(&mut self, access: &Access, end: usize) {
        if !access.sink.layout.is_null() {
            // SAFETY: the caller's promise.
            unsafe { access.sink.unpack(self.left.start, &self.result[..end - self.left.start]) };
        }
        self.has_changed_target |= end != self.left.start && access.source.len != 0;
        self.left.start = end;
    }

    /// Gives up an operation that is outside a dynamic window.
    pub fn abandon(&mut self, window: &Window, rank: usize) {
        window.strayed(rank);
        self.left.start = self.left.end;
    }
}

impl Node {
    /// Carries out the next piece.
    ///
    /// # Safety
    /// `access` is the valid operation that `front` was made for; so below.
    pub unsafe fn copy_piece(
        &self,
        rank: usize,
        remote: Remote,
        access: &Access,
        front: &mut Front,
    ) -> Result<(), Hindrance> {
        // SAFETY: the caller's promise.
        if !unsafe { self.is_inside(rank, remote, access, front) }? {
            front.abandon(&self.window, rank);
            return Ok(());
        }
        let (start, address) = (front.left.start, self.address(rank, access));
        let mut len = front.left.len();
        if !front.is_plain {
            len = len.min(PIECE);
            len = front
                .map
                .as_ref()
                .map_or(len, |map| map.runs(start, len).take(RUNS).map(|run| run.len).sum());
            len = whole_elements(len, &access.update);
        }
        let range = |displacement, len: usize| {
            let first = address.wrapping_add_signed(displacement as i64);
            first..first + len as u64
        };
        let ranges = match &front.map {
            Some(map) => map.runs(start, len).map(|run| range(run.displacement, run.len)).collect(),
            None => vec![range(start as isize, len)],
        };
        // SAFETY: the caller's promise. The ranges are inside the window, and the origin's side is as long.
        unsafe {
            front.stage(access, start + len);
            let (source, sink) = front.ends(access, start);
            match access.kind {
                Kind::Put => remote.scatter(source, &ranges)?,
                Kind::Get => remote.gather(&ranges, sink)?,
                Kind::Update => {
                    let update = || update(remote, &ranges, access, front, len);
                    self.updates(rank).locked(update).ok_or(Hindrance::Busy)??
                }
            }
            front.finish(access, start + len);
        }
        Ok(())
    }

    /// Carries out what is left of a plain operation from `start` on.
    pub unsafe fn copy_tail(
        &self,
        rank: usize,
        remote: Remote,
        access: &Access,
        front: &mut Front,
        start: usize,
    ) -> Result<(), Hindrance> {
        let (address, len) = (self.address(rank, access) + start as u64, front.left.end - start);
        // SAFETY: the caller's promise. The bytes are inside the window.
        unsafe {
            match (self.is_inside(rank, remote, access, front)?, front.ends(access, start)) {
                // The target finds that too.
                (false, _) => Err(Hindrance::Busy),
                (true, (source, _)) if access.kind == Kind::Put => Ok(remote.write(source, address, len)?),
                (true, (_, sink)) => Ok(remote.read(address, sink, len)?),
            }
        }
    }

    /// It also decodes the type map.
    unsafe fn is_inside(
        &self,
        rank: usize,
        remote: Remote,
        access: &Access,
        front: &mut Front,
    ) -> Result<bool, Hindrance> {
        if access.map_len != 0 && front.map.is_none() {
            // SAFETY: the caller's promise.
            front.map = Some(TypeMap::decode(unsafe { access.map() }).expect("the library encoded it"));
        }
        if self.window.flavor() == Flavor::Dynamic && !front.is_checked {
            let (mirrors, log) =
                (&mut *self.mirrors.borrow_mut(), &self.control.record(rank).status.attached);
            let regions = mirrors.entry(rank).or_default().refresh(log, remote)?.ok_or(Hindrance::Busy)?;
            front.is_checked = regions.hold(access.offset as usize, access.len, front.map.as_ref());
            return Ok(front.is_checked);
        }
        Ok(true)
    }

    fn address(&self, rank: usize, access: &Access) -> u64 {
        self.peer(rank).base.wrapping_add_signed(access.offset as i64)
    }
}

/// Reads the staged piece of an update's target, combines it and writes it back.
unsafe fn update(
    remote: Remote,
    ranges: &[Range<u64>],
    access: &Access,
    front: &mut Front,
    len: usize,
) -> io::Result<()> {
    let (start, (source, sink)) = (front.left.start, front.ends(access, front.left.start));
    // A compare-and-swap's operand is longer than its target.
    let operand_len =
        if len == access.len { access.source.len } else { access.source.len.saturating_sub(start).min(len) };
    let values = front.values.facing(ranges[0].start, len).as_mut_ptr();
    // SAFETY: the caller's promise that the ranges, the sink and the operand have these lengths.
    unsafe {
        remote.gather(ranges, values)?;
        if !sink.is_null() {
            sink.copy_from_nonoverlapping(values, len);
        }
        if operand_len == 0 {
            return Ok(());
        }
        access.update.apply(slice::from_raw_parts(source, operand_len), &Buffer::contiguous(values, len), 0);
        // Only a bad address stops a write in the middle.
        let is_partial =
            |error: &io::Error| error.raw_os_error() == Some(rustix::io::Errno::FAULT.raw_os_error());
        remote.scatter(values, ranges).inspect_err(|error| front.has_changed_target |= is_partial(error))
    }
}
