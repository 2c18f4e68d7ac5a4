//! Running a program over a range of its stream, with no recursion.
//!
//! `PACK` says which way the bytes go. The safety condition of every function here is that of
//! [`Plan::pack`](ferry_core::convertor::Plan::pack) or `unpack`, for the bytes that it names.

use ferry_core::convertor::Axis;

use super::{Body, Entry, FEW_RUNS, Program, Step, Table, kernels};

/// Programs no deeper than this run with no allocation.
const SHALLOW: usize = 8;

/// Tables of at most this many runs are copied a column at a time, once they repeat this often.
const MOST_COLUMNS: usize = 64;
const FEWEST_ROWS: usize = 4;

/// What is left of a list that execution is inside.
#[derive(Clone, Copy)]
struct Level<'a> {
    steps: &'a [(usize, Step)],
    /// How many copies of the first step are behind.
    done: usize,
    origin: *mut u8,
}

impl Program {
    /// Copies the `len` bytes from `offset` on, to or from `stream`.
    #[inline(always)]
    pub(super) unsafe fn execute<const PACK: bool>(
        &self,
        base: *mut u8,
        offset: usize,
        stream: *mut u8,
        len: usize,
    ) {
        let one = &self.one;
        // SAFETY: either call copies the caller's range.
        unsafe {
            if offset == 0 && len == self.size && !matches!(one.body, Body::List(_)) {
                self.whole::<PACK>(one, one.place(base, 0), stream, one.count)
            } else {
                self.range::<PACK>(base, offset, stream, len)
            }
        }
    }

    #[inline(never)]
    unsafe fn range<const PACK: bool>(&self, base: *mut u8, offset: usize, stream: *mut u8, len: usize) {
        // SAFETY: either call copies the caller's range.
        unsafe {
            match self.root.body {
                Body::List(_) => self.walk::<PACK>(base, offset, stream, len),
                _ => self.leaf::<PACK>(&self.root, base, offset, stream, len),
            }
        }
    }

    #[inline(never)]
    unsafe fn walk<const PACK: bool>(
        &self,
        base: *mut u8,
        mut offset: usize,
        mut stream: *mut u8,
        mut len: usize,
    ) {
        let root = [(0, self.root)];
        let mut level = Level { steps: &root, done: 0, origin: base };
        let (mut shallow, mut deep);
        let path: &mut [Level] = if self.depth <= SHALLOW {
            shallow = [level; SHALLOW];
            &mut shallow
        } else {
            deep = vec![level; self.depth];
            &mut deep
        };
        let mut depth = 0;
        // `offset` counts from the start of the level's first step, and is zero after the first leaf.
        while len != 0 {
            let Some(((_, step), later)) = level.steps.split_first() else {
                depth -= 1;
                level = path[depth];
                continue;
            };
            match step.body {
                Body::List(index) if level.done != step.count => {
                    if offset >= step.size {
                        (level.done, offset) = (offset / step.size, offset % step.size);
                    }
                    let first = step.place(level.origin, level.done);
                    path[depth] = Level { done: level.done + 1, ..level };
                    depth += 1;
                    level = Level { steps: &self.lists[index].steps, done: 0, origin: first };
                    if offset != 0 {
                        level.steps =
                            &level.steps[level.steps.partition_point(|step| step.0 <= offset) - 1..];
                        offset -= level.steps[0].0;
                    }
                    continue;
                }
                Body::List(_) => {}
                _ => {
                    let take = len.min(step.count * step.size - offset);
                    // SAFETY: these are the next `take` bytes of the range.
                    unsafe { self.leaf::<PACK>(step, level.origin, offset, stream, take) };
                    (offset, stream, len) = (0, stream.wrapping_add(take), len - take);
                    if len == 0 {
                        return;
                    }
                }
            }
            (level.steps, level.done) = (later, 0);
        }
    }

    /// Copies `len` bytes, from `offset` on, of a step that is no list and lies in a body at `origin`.
    unsafe fn leaf<const PACK: bool>(
        &self,
        step: &Step,
        origin: *mut u8,
        offset: usize,
        mut stream: *mut u8,
        mut len: usize,
    ) {
        let (index, skip) =
            if offset < step.size { (0, offset) } else { (offset / step.size, offset % step.size) };
        let mut memory = step.place(origin, index);
        // SAFETY: the three parts are the caller's bytes, in order.
        unsafe {
            if skip != 0 {
                let take = len.min(step.size - skip);
                self.part::<PACK>(step, memory, skip, stream, take);
                (memory, stream, len) = (memory.wrapping_offset(step.stride), stream.add(take), len - take);
            }
            let count = if len == step.size * step.count { step.count } else { len / step.size };
            if count != 0 {
                self.whole::<PACK>(step, memory, stream, count);
            }
            let done = count * step.size;
            if done != len {
                let last = memory.wrapping_offset(step.stride.wrapping_mul(count as isize));
                self.part::<PACK>(step, last, 0, stream.add(done), len - done);
            }
        }
    }

    /// Copies `count` whole copies of the body of such a step, from the one at `memory` on.
    #[inline(always)]
    unsafe fn whole<const PACK: bool>(&self, step: &Step, memory: *mut u8, stream: *mut u8, count: usize) {
        // SAFETY: each arm copies exactly those copies.
        unsafe {
            match step.body {
                Body::Run => kernels::strided::<PACK>(memory, step.stride, stream, step.size, count),
                Body::Row(len, row) => {
                    rows::<PACK>(len, row, memory, Axis { count, stride: step.stride }, stream)
                }
                Body::Table(index) => tables::<PACK>(&self.tables[index], step, memory, stream, count),
                Body::List(_) => unreachable!("a list is walked"),
            }
        }
    }

    /// Copies `len` bytes of the one copy at `memory`, from byte `skip` on.
    unsafe fn part<const PACK: bool>(
        &self,
        step: &Step,
        memory: *mut u8,
        skip: usize,
        stream: *mut u8,
        len: usize,
    ) {
        // SAFETY: each arm copies exactly those bytes.
        unsafe {
            match step.body {
                Body::Run => kernels::single::<PACK>(memory.wrapping_add(skip), stream, len),
                Body::Row(size, Axis { count, stride }) => {
                    let runs = Step { displacement: 0, count, stride, size, body: Body::Run };
                    self.leaf::<PACK>(&runs, memory, skip, stream, len)
                }
                Body::Table(index) => part_of_table::<PACK>(&self.tables[index], memory, skip, stream, len),
                Body::List(_) => unreachable!("a list is walked"),
            }
        }
    }
}

/// Copies a `row` of runs of `len` bytes at each of `copies`.
#[inline(never)]
unsafe fn rows<const PACK: bool>(len: usize, row: Axis, memory: *mut u8, copies: Axis, stream: *mut u8) {
    // SAFETY: either kernel copies exactly those runs.
    unsafe {
        if row.count <= FEW_RUNS && copies.count >= FEWEST_ROWS {
            let entry = |at| Entry {
                displacement: row.stride.wrapping_mul(at as isize),
                len,
                start: len.wrapping_mul(at),
            };
            let entries: [_; FEW_RUNS] = std::array::from_fn(entry);
            kernels::records::<PACK>(
                &entries[..row.count],
                memory,
                copies.stride,
                stream,
                len * row.count,
                copies.count,
            );
        } else {
            kernels::grid::<PACK>(len, row, memory, copies, stream);
        }
    }
}

/// Copies `count` whole copies of a step's table.
#[inline(never)]
unsafe fn tables<const PACK: bool>(
    table: &Table,
    step: &Step,
    mut memory: *mut u8,
    mut stream: *mut u8,
    count: usize,
) {
    // SAFETY: each kernel copies whole copies, and together they copy those.
    unsafe {
        if let Table::Uneven(entries) = table
            && entries.len() <= MOST_COLUMNS
            && count >= FEWEST_ROWS
        {
            return kernels::records::<PACK>(entries, memory, step.stride, stream, step.size, count);
        }
        for _ in 0..count {
            match table {
                Table::Even { len, low, offsets } => {
                    kernels::indexed::<PACK>(offsets, memory.wrapping_offset(*low), stream, *len);
                }
                Table::Uneven(entries) => kernels::listed::<PACK>(entries, memory, stream),
            }
            (memory, stream) = (memory.wrapping_offset(step.stride), stream.add(step.size));
        }
    }
}

/// Copies `len` bytes of one copy of a table, from byte `skip` on.
unsafe fn part_of_table<const PACK: bool>(
    table: &Table,
    memory: *mut u8,
    skip: usize,
    stream: *mut u8,
    len: usize,
) {
    let end = skip + len;
    // Copies what a run has in common with the range.
    let edge = |Entry { displacement, len, start }| {
        let (from, to) = (start.max(skip), end.min(start + len));
        let memory = memory.wrapping_offset(displacement).wrapping_add(from - start);
        // SAFETY: `from..to` is inside the range.
        unsafe { kernels::single::<PACK>(memory, stream.add(from - skip), to - from) }
    };
    match table {
        &Table::Even { len, low, ref offsets } => {
            let entry = |at: usize| Entry {
                displacement: low.wrapping_add(offsets[at] as isize),
                len,
                start: at * len,
            };
            let (first, last) = (skip / len, (end - 1) / len);
            edge(entry(first));
            if first != last {
                // SAFETY: the runs between the first and the last are wholly inside the range.
                unsafe {
                    let stream = stream.add((first + 1) * len - skip);
                    kernels::indexed::<PACK>(
                        &offsets[first + 1..last],
                        memory.wrapping_offset(low),
                        stream,
                        len,
                    );
                }
                edge(entry(last));
            }
        }
        Table::Uneven(entries) => {
            let holding = |byte| entries.partition_point(|entry| entry.start <= byte) - 1;
            let (first, last) = (holding(skip), holding(end - 1));
            edge(entries[first]);
            if first != last {
                // SAFETY: as for an even table.
                unsafe {
                    let stream = stream.add(entries[first + 1].start - skip);
                    kernels::listed::<PACK>(&entries[first + 1..last], memory, stream);
                }
                edge(entries[last]);
            }
        }
    }
}
