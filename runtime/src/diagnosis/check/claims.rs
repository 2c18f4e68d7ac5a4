//! The memory that pending operations use.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hasher};
use std::ops::Range;
use std::rc::Rc;

use ferry_control::note::Mistake;
use ferry_core::Buffer;

use super::Reporter;
use crate::comm::Label;
use crate::datatype::Datatype;

/// A buffer in more pieces than this is compared with no other. Each takes 16 bytes.
const MAX_RUNS: usize = 1 << 22;

/// Whether it is written, the bits in the length of its span, the start of that, and a serial number. Only
/// claims that start a little before a span can reach into it, and the bits say how little.
type Key = (bool, u32, usize, u64);

#[derive(Default)]
pub(super) struct Claims {
    live: RefCell<BTreeMap<Key, Rc<Region>>>,
    made: Cell<u64>,
}

/// An operation's hold on its buffer, until this is dropped.
pub(super) struct Claim {
    claims: &'static Claims,
    key: Key,
    region: Rc<Region>,
    /// What a send buffer held, if the program runs while it is in use.
    digest: Option<u64>,
}

/// What an operation does with a buffer.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Usage {
    /// Reads it, within one call.
    Reads,
    /// Reads it while the program goes on.
    KeepsReading,
    Writes,
}

struct Region {
    label: Label,
    buffer: Buffer,
    datatype: Rc<Datatype>,
    span: Range<usize>,
    /// In the order of their addresses.
    runs: OnceCell<Vec<Range<usize>>>,
    /// Whether it has been told of, so that the change which follows from an overlap is not.
    overlapped: Cell<bool>,
}

impl Claims {
    /// Claims `buffer`, and tells of any other claim that conflicts.
    ///
    /// # Safety
    /// The buffer is valid.
    pub unsafe fn claim(
        &'static self,
        reporter: &Reporter,
        label: &Label,
        (buffer, datatype): (Buffer, Rc<Datatype>),
        usage: Usage,
    ) -> Option<Claim> {
        let span = span(buffer, &datatype)?;
        let (label, (runs, overlapped)) = (label.clone(), Default::default());
        let region = Rc::new(Region { label, buffer, datatype, span, runs, overlapped });
        if let Some(other) = self.conflict(&region, usage == Usage::Writes) {
            region.overlapped.set(true);
            other.overlapped.set(true);
            reporter.find(Mistake::Overlap, vec![other.label.call(""), region.label.call("")]);
        }
        let bits = usize::BITS - region.span.len().leading_zeros();
        let key = (usage == Usage::Writes, bits, region.span.start, self.made.replace(self.made.get() + 1));
        self.live.borrow_mut().insert(key, region.clone());
        // SAFETY: the caller's promise.
        let digest = (usage == Usage::KeepsReading).then(|| unsafe { digest(buffer) });
        Some(Claim { claims: self, key, region, digest })
    }

    fn conflict(&self, region: &Region, writes: bool) -> Option<Rc<Region>> {
        let live = self.live.borrow();
        let mut from: Key = (!writes, 0, 0, 0);
        while let Some((&(written, bits, ..), _)) = live.range(from..).next() {
            let earliest = region.span.start.saturating_sub(1 << bits);
            let mut near = live.range((written, bits, earliest, 0)..(written, bits, region.span.end, 0));
            if let Some((_, other)) = near.find(|(_, other)| region.overlaps(other)) {
                return Some(other.clone());
            }
            from = (written, bits + 1, 0, 0);
        }
        None
    }
}

impl Claim {
    /// Ends the claim of an operation that the program has completed.
    ///
    /// # Safety
    /// The buffer is still valid.
    pub unsafe fn complete(self, reporter: &Reporter) {
        let region = &self.region;
        // SAFETY: the caller's promise.
        if !region.overlapped.get() && self.digest.is_some_and(|was| was != unsafe { digest(region.buffer) })
        {
            let end = ferry_control::note::Call {
                rank: reporter.engine.world_rank(),
                site: Some(reporter.site()),
                text: "its completion".into(),
            };
            reporter.find(Mistake::SendBufferChanged, vec![region.label.call(""), end]);
        }
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.claims.live.borrow_mut().remove(&self.key);
    }
}

impl Region {
    fn overlaps(&self, other: &Self) -> bool {
        if self.span.end <= other.span.start || other.span.end <= self.span.start {
            return false;
        }
        let (mut mine, mut theirs) = (self.runs(), other.runs());
        while let (Some(one), Some(another)) = (mine.first(), theirs.first()) {
            match (one.end <= another.start, another.end <= one.start) {
                (true, _) => mine = &mine[1..],
                (_, true) => theirs = &theirs[1..],
                _ => return true,
            }
        }
        false
    }

    fn runs(&self) -> &[Range<usize>] {
        if self.buffer.layout.is_null() {
            return std::slice::from_ref(&self.span);
        }
        self.runs.get_or_init(|| {
            let all = self.datatype.type_map().into_iter().flat_map(|map| map.runs(0, self.buffer.len));
            let start = |displacement| self.buffer.base.addr().wrapping_add_signed(displacement);
            let ranges = all.map(|run| start(run.displacement)..start(run.displacement) + run.len);
            let mut runs: Vec<_> = ranges.take(MAX_RUNS + 1).collect();
            runs.sort_unstable_by_key(|run| run.start);
            if runs.len() > MAX_RUNS { Vec::new() } else { runs }
        })
    }
}

/// From a buffer's lowest byte to past its highest, if it has any and `datatype` says where they are.
fn span(buffer: Buffer, datatype: &Datatype) -> Option<Range<usize>> {
    let base = buffer.base.addr();
    if buffer.len == 0 || buffer.layout.is_null() {
        return (buffer.len != 0).then(|| base..base.saturating_add(buffer.len));
    }
    let footprint = datatype.footprint((buffer.len / datatype.size()) as i64).ok()?;
    datatype
        .owns(buffer.layout)
        .then(|| base.wrapping_add_signed(footprint.low)..base.wrapping_add_signed(footprint.high))
}

unsafe fn digest(buffer: Buffer) -> u64 {
    let (mut hasher, mut room) = (DefaultHasher::new(), [0; 4096]);
    for offset in (0..buffer.len).step_by(room.len()) {
        let piece = &mut room[..(buffer.len - offset).min(4096)];
        // SAFETY: the caller's promise.
        unsafe { buffer.pack(offset, piece) };
        hasher.write(piece);
    }
    hasher.finish()
}
