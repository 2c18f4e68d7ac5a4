//! Normalising a type map into as few and as long loops as it allows.
//!
//! Each node becomes one [`Step`]. Displacements wrap, as the addresses made from them do.

use ferry_core::convertor::{self, Axis, Block, Grid, TypeMap};

use super::{Body, Entry, FEW_RUNS, List, Program, Step, Table};

/// Uneven runs are cut into even ones if that makes at most this many times as many: a loop with no
/// branch on length is faster than that, and lists of indices often hold a few neighbours.
const MOST_CUTS: usize = 3;

impl Program {
    /// Compiles a type of at least one byte.
    pub fn new(map: &TypeMap) -> Self {
        let mut program = Self::empty();
        let mut forms: Vec<Form> = Vec::with_capacity(map.nodes().len());
        for node in map.nodes() {
            let step = match map.blocks(node) {
                _ if node.footprint.contiguous => run(node.footprint.low, node.footprint.size),
                [block] => program.block(block, &mut forms),
                blocks => program.sequence(blocks, node.footprint.size, &mut forms),
            };
            forms.push(step.into());
        }
        program.finish(forms[forms.len() - 1].step, map.extent());
        program
    }

    /// The same from a grid, whose instances are `extent` apart.
    #[inline(always)]
    pub fn of_grid(grid: &Grid, extent: isize) -> Self {
        let (mut program, len) = (Self::empty(), grid.run_len());
        let step = match (grid.list(), grid.axes()) {
            (None, &[Axis { count, stride }]) => Step { count, stride, ..run(0, len) },
            (list, axes) => program.nested(list, axes, len),
        };
        program.finish(step.moved(grid.displacement()), extent);
        program
    }

    #[inline(never)]
    fn nested(&mut self, list: Option<convertor::List>, axes: &[Axis], len: usize) -> Step {
        let inner = list.map_or(run(0, len), |list| self.listed(list, len));
        axes.iter().fold(inner, |step, &axis| self.repeat(&mut step.into(), axis))
    }

    #[inline(always)]
    fn empty() -> Self {
        Self { root: run(0, 0), one: run(0, 0), size: 0, depth: 0, tables: Vec::new(), lists: Vec::new() }
    }

    #[inline(always)]
    fn finish(&mut self, one: Step, extent: isize) {
        (self.one, self.size) = (one, one.size * one.count);
        self.root =
            self.repeat(&mut one.into(), Axis { count: isize::MAX as usize / self.size, stride: extent });
        self.depth = self.depth_of(&self.root);
    }

    #[inline]
    fn block(
        &mut self,
        &Block { displacement, count, stride, node, .. }: &Block,
        forms: &mut [Form],
    ) -> Step {
        self.repeat(&mut forms[node], Axis { count, stride }).moved(displacement)
    }

    #[inline(always)]
    fn repeat(&mut self, Form { step: inner, single }: &mut Form, Axis { count, stride }: Axis) -> Step {
        if count == 1 {
            return *inner;
        }
        if inner.count > 1 && inner.stride.checked_mul(inner.count as isize) == Some(stride) {
            return Step { count: inner.count * count, ..*inner };
        }
        let single = match inner.body {
            Body::Run if inner.count == 1 && stride == inner.size as isize => {
                return run(inner.displacement, inner.size * count);
            }
            _ if inner.count == 1 => *inner,
            Body::Run => {
                let body = Body::Row(inner.size, Axis { count: inner.count, stride: inner.stride });
                Step { body, ..run(inner.displacement, inner.size * inner.count) }
            }
            _ => *single.get_or_insert_with(|| self.single(*inner)),
        };
        Step { count, stride, ..single }
    }

    /// The same bytes as a step of one copy.
    #[inline(never)]
    fn single(&mut self, step: Step) -> Step {
        let mut entries = Vec::new();
        if self.write_out(&step, &mut entries) {
            self.table(entries)
        } else {
            self.list(vec![step], step.size * step.count)
        }
    }

    /// The runs of a list, whose lengths are multiples of `len`.
    fn listed(
        &mut self,
        list @ convertor::List { indices, unit, lengths }: convertor::List,
        len: usize,
    ) -> Step {
        if let Some(table) = separate_runs(list, len) {
            return self.add_table(table, indices.len() * len);
        }
        let mut entries = Vec::with_capacity(indices.len());
        for (at, &index) in indices.iter().enumerate() {
            let length = lengths.map_or(1, |lengths| lengths[at] as usize);
            if length != 0 {
                append(&mut entries, unit.wrapping_mul(index as isize), length * len);
            }
        }
        self.runs(entries)
    }

    fn sequence(&mut self, blocks: &[Block], size: usize, forms: &mut [Form]) -> Step {
        let (mut steps, mut entries) = (Vec::new(), Vec::with_capacity(blocks.len()));
        for block in blocks {
            let step = self.block(block, forms);
            if !self.write_out(&step, &mut entries) {
                steps.extend((!entries.is_empty()).then(|| self.runs(std::mem::take(&mut entries))));
                steps.push(step);
            }
        }
        if steps.is_empty() {
            return self.runs(entries);
        }
        steps.extend((!entries.is_empty()).then(|| self.runs(entries)));
        if let [step] = steps[..] { step } else { self.list(steps, size) }
    }

    /// Appends the step's runs, if they are few.
    fn write_out(&self, step: &Step, entries: &mut Vec<Entry>) -> bool {
        let (table, len, row) = match step.body {
            Body::Run => (None, step.size, Axis { count: 1, stride: 0 }),
            Body::Row(len, row) => (None, len, row),
            Body::Table(index) => (Some(&self.tables[index]), 0, Axis::default()),
            Body::List(_) => return false,
        };
        if step.count.saturating_mul(table.map_or(row.count, Table::len)) > FEW_RUNS {
            return false;
        }
        for index in 0..step.count {
            let origin = step.displacement.wrapping_add(step.stride.wrapping_mul(index as isize));
            let mut add = |at: isize, len| append(entries, origin.wrapping_add(at), len);
            match table {
                None => (0..row.count as isize).for_each(|at| add(row.stride.wrapping_mul(at), len)),
                Some(Table::Even { len, low, offsets }) => {
                    offsets.iter().for_each(|&offset| add(low.wrapping_add(offset as isize), *len));
                }
                Some(Table::Uneven(runs)) => runs.iter().for_each(|run| add(run.displacement, run.len)),
            }
        }
        true
    }

    /// A loop if the runs are evenly spaced, and otherwise a table.
    fn runs(&mut self, entries: Vec<Entry>) -> Step {
        let first = run(entries[0].displacement, entries[0].len);
        let gap = |pair: &[Entry]| pair[1].displacement.wrapping_sub(pair[0].displacement);
        let stride = entries.get(..2).map_or(0, gap);
        if entries.windows(2).all(|pair| pair[1].len == first.size && gap(pair) == stride) {
            return Step { count: entries.len(), stride, ..first };
        }
        self.table(entries)
    }

    fn table(&mut self, mut entries: Vec<Entry>) -> Step {
        if entries.capacity() > 2 * entries.len() + FEW_RUNS {
            entries.shrink_to_fit();
        }
        let size = entries.last().map_or(0, |last| last.start + last.len);
        self.add_table(even_table(&entries, size).unwrap_or(Table::Uneven(entries)), size)
    }

    fn add_table(&mut self, table: Table, size: usize) -> Step {
        self.tables.push(table);
        Step { body: Body::Table(self.tables.len() - 1), ..run(0, size) }
    }

    fn list(&mut self, steps: Vec<Step>, size: usize) -> Step {
        let depth = 1 + steps.iter().map(|step| self.depth_of(step)).max().unwrap_or(0);
        let mut end = 0;
        let steps = steps.into_iter().map(|step| {
            let start = end;
            end += step.size * step.count;
            (start, step)
        });
        self.lists.push(List { steps: steps.collect(), depth });
        Step { body: Body::List(self.lists.len() - 1), ..run(0, size) }
    }

    #[inline]
    fn depth_of(&self, step: &Step) -> usize {
        if let Body::List(index) = step.body { self.lists[index].depth } else { 0 }
    }
}

impl Table {
    fn len(&self) -> usize {
        match self {
            Self::Even { offsets, .. } => offsets.len(),
            Self::Uneven(entries) => entries.len(),
        }
    }
}

/// What a node was compiled into.
struct Form {
    step: Step,
    /// The same as one copy, once some block has needed to repeat it.
    single: Option<Step>,
}

impl From<Step> for Form {
    fn from(step: Step) -> Self {
        Self { step, single: None }
    }
}

impl Step {
    fn moved(self, distance: isize) -> Self {
        Self { displacement: self.displacement.wrapping_add(distance), ..self }
    }
}

#[inline(always)]
fn run(displacement: isize, size: usize) -> Step {
    Step { displacement, count: 1, stride: 0, size, body: Body::Run }
}

#[inline]
fn append(entries: &mut Vec<Entry>, displacement: isize, len: usize) {
    match entries.last_mut() {
        Some(last) if last.displacement.wrapping_add_unsigned(last.len) == displacement => last.len += len,
        last => {
            let start = last.map_or(0, |last| last.start + last.len);
            entries.push(Entry { displacement, len, start });
        }
    }
}

/// Short tables stay uneven, since they are copied a column at a time.
fn even_table(entries: &[Entry], size: usize) -> Option<Table> {
    if entries.len() <= FEW_RUNS {
        return None;
    }
    let len = entries.iter().fold(entries[0].len, |len, entry| greatest_common_divisor(entry.len, len));
    let (low, high) = entries.iter().fold((isize::MAX, isize::MIN), |(low, high), entry| {
        (low.min(entry.displacement), high.max(entry.displacement.saturating_add_unsigned(entry.len - len)))
    });
    if size / len > entries.len() * MOST_CUTS || u32::try_from(high.abs_diff(low)).is_err() {
        return None;
    }
    let mut offsets = Vec::with_capacity(size / len);
    for entry in entries {
        let first = entry.displacement.abs_diff(low);
        let mut cut = 0;
        while cut != entry.len {
            offsets.push((first + cut) as u32);
            cut += len;
        }
    }
    Some(Table::Even { len, low, offsets: offsets.into() })
}

/// What [`even_table`] would make of a list in which most runs touch no neighbour, in loops that the compiler
/// turns into vector instructions.
fn separate_runs(convertor::List { indices, unit, lengths }: convertor::List, len: usize) -> Option<Table> {
    if lengths.is_some() || indices.len() <= FEW_RUNS {
        return None;
    }
    let unit = u32::try_from(unit).ok().filter(|&unit| unit != 0)?;
    let adjacent = u32::try_from(len).ok()? / unit;
    let magnitude = |index: i32| (index ^ index >> 31) as u32;
    let (joins, bits) = indices.iter().zip(&indices[1..]).fold(
        (0u32, magnitude(indices[0])),
        |(joins, bits), (&index, &next)| {
            (
                joins.wrapping_add(u32::from(next.wrapping_sub(index) as u32 == adjacent)),
                bits | magnitude(next),
            )
        },
    );
    // No index lies further from zero than this.
    let reach = i32::try_from((u64::from(bits) + 1) * u64::from(unit)).ok()?;
    (2 * (joins as usize) < indices.len()).then(|| {
        let offsets =
            indices.iter().map(|&index| (index as u32).wrapping_mul(unit).wrapping_add(reach as u32));
        Table::Even { len, low: -reach as isize, offsets: offsets.collect() }
    })
}

#[inline]
fn greatest_common_divisor(mut a: usize, mut b: usize) -> usize {
    // The usual cases need no division.
    if a == b || b.is_power_of_two() && a & (b - 1) == 0 {
        return b;
    }
    while b != 0 {
        (a, b) = (b, a % b);
    }
    a
}
