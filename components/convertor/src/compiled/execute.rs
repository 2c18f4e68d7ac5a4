//! Running a program over a range of its stream, with no recursion.
//!
//! `PACK` says which way the bytes go. The safety condition of every function here is that of
//! [`Plan::pack`](ferry_core::convertor::Plan::pack) or `unpack`, for the bytes that it names.

use super::{Body, Entry, Program, Step, Table, kernels};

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
    pub(super) unsafe fn execute<const PACK: bool>(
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
        // `offset` counts from the start of copy `level.done`, and is zero after the first leaf.
        while len != 0 {
            let Some(((_, step), later)) = level.steps.split_first() else {
                depth -= 1;
                level = path[depth];
                continue;
            };
            if offset >= step.size {
                (level.done, offset) = (offset / step.size, offset % step.size);
            }
            let (first, left) = (step.place(level.origin, level.done), step.count - level.done);
            match step.body {
                Body::List(index) if left != 0 => {
                    if let [(_, row @ Step { body: Body::Run, .. })] = &*self.lists[index].steps
                        && offset == 0
                        && len >= step.size
                    {
                        let rows = if left == 1 { 1 } else { left.min(len / step.size) };
                        // SAFETY: these rows are the next bytes of the range.
                        unsafe { kernels::grid::<PACK>(row, first, step.stride, stream, rows) };
                        level.done += rows;
                        (stream, len) = (stream.wrapping_add(rows * step.size), len - rows * step.size);
                        continue;
                    }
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
                Body::Run | Body::Table(_) => {
                    let take = len.min(left * step.size - offset);
                    // SAFETY: these are the next `take` bytes of the range.
                    unsafe { self.leaf::<PACK>(step, first, offset, stream, take) };
                    (offset, stream, len) = (0, stream.wrapping_add(take), len - take);
                    if len == 0 {
                        return;
                    }
                }
            }
            (level.steps, level.done) = (later, 0);
        }
    }

    /// Copies `len` bytes of a step's copies, from `skip` bytes into the one at `memory`.
    #[inline(always)]
    unsafe fn leaf<const PACK: bool>(
        &self,
        step: &Step,
        mut memory: *mut u8,
        skip: usize,
        mut stream: *mut u8,
        mut len: usize,
    ) {
        let table = if let Body::Table(index) = step.body { Some(&self.tables[index]) } else { None };
        // SAFETY: the three parts are the caller's bytes, in order.
        unsafe {
            if skip != 0 {
                let take = len.min(step.size - skip);
                part::<PACK>(table, memory, skip, stream, take);
                (memory, stream, len) = (memory.wrapping_offset(step.stride), stream.add(take), len - take);
            }
            let count = if len == step.size * step.count { step.count } else { len / step.size };
            if count != 0 {
                whole::<PACK>(table, step, memory, stream, count);
            }
            let done = count * step.size;
            if done != len {
                let last = memory.wrapping_offset(step.stride.wrapping_mul(count as isize));
                part::<PACK>(table, last, 0, stream.add(done), len - done);
            }
        }
    }
}

/// Copies `count` whole copies of a table or, with none, of a run.
#[inline(always)]
unsafe fn whole<const PACK: bool>(
    table: Option<&Table>,
    step: &Step,
    memory: *mut u8,
    stream: *mut u8,
    count: usize,
) {
    // SAFETY: each arm copies exactly those copies.
    unsafe {
        match table {
            None => kernels::strided::<PACK>(memory, step.stride, stream, step.size, count),
            Some(Table::Uneven(entries)) if entries.len() <= MOST_COLUMNS && count >= FEWEST_ROWS => {
                kernels::records::<PACK>(entries, memory, step.stride, stream, step.size, count);
            }
            Some(table) => {
                for index in 0..count {
                    let memory = memory.wrapping_offset(step.stride.wrapping_mul(index as isize));
                    let stream = stream.add(index * step.size);
                    match table {
                        Table::Even { len, low, offsets } => {
                            kernels::indexed::<PACK>(offsets, memory.wrapping_offset(*low), stream, *len);
                        }
                        Table::Uneven(entries) => kernels::listed::<PACK>(entries, memory, stream),
                    }
                }
            }
        }
    }
}

/// Copies `len` bytes of one copy, from byte `skip` on.
unsafe fn part<const PACK: bool>(
    table: Option<&Table>,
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
        None => edge(Entry { displacement: 0, len: end, start: 0 }),
        Some(&Table::Even { len, low, ref offsets }) => {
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
        Some(Table::Uneven(entries)) => {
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
