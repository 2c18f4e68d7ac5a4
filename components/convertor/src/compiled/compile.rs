//! Normalising a type map into as few and as long loops as it allows.
//!
//! Each node becomes one [`Step`]. Displacements wrap, as the addresses made from them do.

use ferry_core::convertor::{Block, TypeMap};

use super::{Body, Entry, List, Program, Step, Table};

/// A step of at most this many runs is written out in its parent's table. This bounds a program at
/// a fixed multiple of its map.
const FEW_RUNS: usize = 8;

/// Uneven runs are cut into even ones if that makes at most this many times as many: a loop with no
/// branch on length is faster than that, and lists of indices often hold a few neighbours.
const MOST_CUTS: usize = 3;

impl Program {
    /// Compiles a type of at least one byte.
    pub fn new(map: &TypeMap) -> Self {
        let size = map.footprint().size;
        let mut program = Self { root: run(0, size), size, depth: 0, tables: Vec::new(), lists: Vec::new() };
        let mut forms: Vec<Form> = Vec::with_capacity(map.nodes().len());
        for node in map.nodes() {
            let step = match map.blocks(node) {
                _ if node.footprint.contiguous => run(node.footprint.low, node.footprint.size),
                [block] => program.block(block, &mut forms),
                blocks => program.sequence(blocks, node.footprint.size, &mut forms),
            };
            forms.push(Form { step, single: None });
        }
        let (count, node) = (isize::MAX as usize / size, forms.len() - 1);
        program.root = program
            .block(&Block { displacement: 0, count, stride: map.extent(), node, start: 0 }, &mut forms);
        program.depth = program.depth_of(&program.root);
        program
    }

    fn block(&mut self, block: &Block, forms: &mut [Form]) -> Step {
        let Form { step: inner, single } = &mut forms[block.node];
        let step = if block.count == 1 {
            *inner
        } else if inner.count > 1 && inner.stride.checked_mul(inner.count as isize) == Some(block.stride) {
            Step { count: inner.count * block.count, ..*inner }
        } else {
            let single = *single.get_or_insert_with(|| self.single(*inner));
            match single.body {
                Body::Run if block.stride == single.size as isize => {
                    run(single.displacement, single.size * block.count)
                }
                _ => Step { count: block.count, stride: block.stride, ..single },
            }
        };
        Step { displacement: step.displacement.wrapping_add(block.displacement), ..step }
    }

    /// The same bytes as a step of one copy.
    fn single(&mut self, step: Step) -> Step {
        let mut entries = Vec::new();
        if step.count == 1 {
            step
        } else if self.write_out(&step, &mut entries) {
            self.table(entries)
        } else {
            self.list(vec![step], step.size * step.count)
        }
    }

    fn sequence(&mut self, blocks: &[Block], size: usize, forms: &mut [Form]) -> Step {
        let (mut steps, mut entries) = (Vec::new(), Vec::new());
        for block in blocks {
            let step = self.block(block, forms);
            if !self.write_out(&step, &mut entries) {
                steps.extend((!entries.is_empty()).then(|| self.runs(std::mem::take(&mut entries))));
                steps.push(step);
            }
        }
        steps.extend((!entries.is_empty()).then(|| self.runs(entries)));
        if let [step] = steps[..] { step } else { self.list(steps, size) }
    }

    /// Appends the step's runs, if they are few.
    fn write_out(&self, step: &Step, entries: &mut Vec<Entry>) -> bool {
        let table = match step.body {
            Body::Run => None,
            Body::Table(index) => Some(&self.tables[index]),
            Body::List(_) => return false,
        };
        if step.count.saturating_mul(table.map_or(1, Table::len)) > FEW_RUNS {
            return false;
        }
        for index in 0..step.count {
            let origin = step.displacement.wrapping_add(step.stride.wrapping_mul(index as isize));
            let mut add = |at: isize, len| append(entries, origin.wrapping_add(at), len);
            match table {
                None => add(0, step.size),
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

    fn table(&mut self, entries: Vec<Entry>) -> Step {
        let size = entries.last().map_or(0, |last| last.start + last.len);
        self.tables.push(even_table(&entries, size).unwrap_or_else(|| Table::Uneven(entries.into())));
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

fn run(displacement: isize, size: usize) -> Step {
    Step { displacement, count: 1, stride: 0, size, body: Body::Run }
}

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
    let len = entries.iter().fold(0, |len, entry| greatest_common_divisor(entry.len, len));
    if entries.len() <= FEW_RUNS || size / len > entries.len() * MOST_CUTS {
        return None;
    }
    let low = entries.iter().map(|entry| entry.displacement).min()?;
    let offsets = entries.iter().flat_map(|entry| {
        let first = entry.displacement.abs_diff(low);
        (0..entry.len).step_by(len).map(move |cut| u32::try_from(first.checked_add(cut)?).ok())
    });
    Some(Table::Even { len, low, offsets: offsets.collect::<Option<_>>()? })
}

fn greatest_common_divisor(mut a: usize, mut b: usize) -> usize {
    while b != 0 {
        (a, b) = (b, a % b);
    }
    a
}
