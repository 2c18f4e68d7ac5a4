//! What each collective means, and a check of one call against that.

use std::ffi::c_void;
use std::ptr::null;

use ferry_core::coll::{Description, Form, Kernel, Kind, RawBlocks};
use ferry_core::{Buffer, Layout};
use ferry_mca::coll::Step;

use crate::network::{Request, Traffic, World};

/// One call. Its elements are `u32`s.
#[derive(Clone, Copy, Debug)]
pub struct Case {
    pub kind: Kind,
    pub ranks: usize,
    pub root: usize,
    /// The elements in a block. Where blocks vary, they have 0, 1 or 2 times as many.
    pub count: usize,
    pub in_place: bool,
    /// Whether some ranks' buffers have a gap after each byte.
    pub gaps: bool,
    pub op: Op,
    pub form: Form,
}

/// A call with its memory.
pub struct Prepared {
    case: Case,
    inputs: Vec<Row>,
    outputs: Vec<Row>,
    memories: Vec<(Memory, Memory)>,
}

impl Prepared {
    /// Compares every rank's memory with the model.
    pub fn check(&self, ends: &[Step]) {
        let Self { case, inputs, outputs, memories } = self;
        for (rank, (input, output)) in memories.iter().enumerate() {
            assert!(matches!(ends[rank], Step::Done), "rank {rank} ended {:?} in {case:?}", ends[rank]);
            assert!(output.starts_with(&outputs[rank]), "rank {rank} has the wrong result in {case:?}");
            assert!(input.starts_with(&inputs[rank]), "rank {rank} had its input changed in {case:?}");
        }
    }

    /// Wipes the results of a call that is not in place, for it to run again.
    pub fn wipe(&mut self) {
        let is_source = |rank| self.case.kind == Kind::Bcast && rank == self.case.root;
        for (_, (_, output)) in self.memories.iter_mut().enumerate().filter(|&(rank, _)| !is_source(rank)) {
            output.bytes.fill(GAP);
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Op {
    /// Has a kernel.
    Sum,
    /// Associative, and not commutative.
    Compose,
    /// Not even associative, so that it shows the shape of the expression.
    Scramble,
}

type Row = Vec<Vec<u32>>;

impl Case {
    pub fn new(kind: Kind, ranks: usize, count: usize) -> Self {
        Self {
            kind,
            ranks,
            root: ranks / 3,
            count,
            in_place: false,
            gaps: false,
            op: Op::Compose,
            form: Form::Blocking,
        }
    }

    /// Runs it, and compares every rank's memory with the model.
    pub fn check(self, world: &World) -> Traffic {
        let (request, prepared) = self.request();
        let (ends, traffic) = world.run_all(&[request]);
        prepared.check(&ends[0]);
        traffic
    }

    pub fn request(self) -> (Request, Prepared) {
        let inputs: Vec<Row> = (0..self.ranks).map(|rank| self.input(rank)).collect();
        let outputs = self.outputs(&inputs);
        let prepare = |rank| self.prepare(rank, &inputs[rank], &outputs[rank]);
        let (calls, memories): (Vec<_>, _) = (0..self.ranks).map(prepare).unzip();
        (Request::new(&calls, self.op.kernel()), Prepared { case: self, inputs, outputs, memories })
    }

    /// What each rank gets, whatever that is.
    pub fn results(self, world: &World) -> Vec<Vec<u8>> {
        let (request, prepared) = self.request();
        world.run_all(&[request]);
        prepared.memories.into_iter().map(|(_, output)| output.bytes).collect()
    }

    /// Runs it with another count at the rank `odd`. Some rank must fail, and every other must have the result of a
    /// call in which all ranks gave its own count.
    pub fn check_with_odd_count(self, world: &World, odd: usize, count: usize) {
        let models = [self, Self { count, ..self }].map(|case| {
            let inputs: Vec<Row> = (0..self.ranks).map(|rank| case.input(rank)).collect();
            (case.outputs(&inputs), inputs)
        });
        let model = |rank: usize| &models[usize::from(rank == odd)];
        let prepare = |rank| self.prepare(rank, &model(rank).1[rank], &model(rank).0[rank]);
        let (calls, memories): (Vec<_>, Vec<_>) = (0..self.ranks).map(prepare).unzip();
        let what = format!("{self:?} with {count} at rank {odd}");
        let (ends, _) = world.run(&calls, self.op.kernel());
        assert!(ends.iter().any(|end| matches!(end, Step::Truncated)), "no rank failed in {what}");
        for (rank, (_, output)) in
            memories.iter().enumerate().filter(|&(rank, _)| matches!(ends[rank], Step::Done))
        {
            assert!(output.starts_with(&model(rank).0[rank]), "rank {rank} has garbage in {what}");
        }
    }

    /// Describes it with no buffers.
    pub fn description(self, rank: usize) -> Description {
        Description {
            kind: self.kind,
            form: self.form,
            rank: rank as u32,
            size: self.ranks as u32,
            remote_size: 0,
            root: self.root as u32,
            in_place: false,
            commutative: self.op == Op::Sum,
            element: 4,
            kernel: (self.op == Op::Sum).then(|| self.op.kernel()),
            input: RawBlocks::NONE,
            output: RawBlocks::NONE,
        }
    }

    fn input(self, rank: usize) -> Row {
        let block = |to: usize, times: usize| {
            let seed = (rank * 1009 + to) as u32;
            Vec::from_iter((0..(self.count * times) as u32).map(|index| Op::Scramble.apply(seed, index)))
        };
        let each = |times: &dyn Fn(usize) -> usize| (0..self.ranks).map(|to| block(to, times(to))).collect();
        match self.kind {
            Kind::Barrier => vec![],
            Kind::Bcast | Kind::Scatter | Kind::Scatterv if rank != self.root => vec![],
            Kind::Scatter | Kind::Alltoall => each(&|_| 1),
            Kind::Scatterv | Kind::ReduceScatter => each(&|to| (to + 1) % 3),
            Kind::Alltoallv => each(&|to| (to + rank) % 3),
            Kind::Neighbor => {
                (0..self.destinations(rank).len()).map(|to| block(to, (to + rank) % 3)).collect()
            }
            Kind::Gatherv | Kind::Allgatherv => vec![block(0, (rank + 1) % 3)],
            _ => vec![block(0, 1)],
        }
    }

    fn outputs(self, inputs: &[Row]) -> Vec<Row> {
        let column = |index: usize| Row::from_iter(inputs.iter().map(|row| row[index].clone()));
        let total = matches!(self.kind, Kind::Reduce | Kind::Allreduce).then(|| self.op.reduce(column(0)));
        let mut prefix: Option<Vec<u32>> = None;
        let output = |rank: usize| match self.kind {
            Kind::Gather | Kind::Gatherv | Kind::Reduce if rank != self.root => vec![],
            Kind::Barrier => vec![],
            Kind::Neighbor => self.sources(rank).map(|(from, index)| inputs[from][index].clone()).collect(),
            Kind::Bcast => inputs[self.root].clone(),
            Kind::Gather | Kind::Gatherv | Kind::Allgather | Kind::Allgatherv => column(0),
            Kind::Scatter | Kind::Scatterv => vec![inputs[self.root][rank].clone()],
            Kind::Alltoall | Kind::Alltoallv => column(rank),
            Kind::Reduce | Kind::Allreduce => Row::from_iter(total.clone()),
            Kind::ReduceScatter => vec![self.op.reduce(column(rank))],
            Kind::Scan | Kind::Exscan => {
                let through = self.op.reduce(prefix.iter().chain(&inputs[rank]).cloned().collect());
                let before = prefix.replace(through.clone());
                if self.kind == Kind::Scan { vec![through] } else { Row::from_iter(before) }
            }
        };
        (0..self.ranks).map(output).collect()
    }

    /// In a topology where some have several edges to one rank, some have one to themselves, and some have none.
    fn destinations(self, rank: usize) -> Vec<u32> {
        [1, 3, 1, 0][..(rank + 4) % 5]
            .iter()
            .map(|distance| ((rank + distance) % self.ranks) as u32)
            .collect()
    }

    /// Each with the index of its block there.
    fn sources(self, rank: usize) -> impl Iterator<Item = (usize, usize)> {
        (0..self.ranks).rev().flat_map(move |from| {
            let edges = self.destinations(from).into_iter().enumerate();
            edges.filter(move |&(_, to)| to as usize == rank).map(move |(index, _)| (from, index))
        })
    }

    fn prepare(self, rank: usize, input: &Row, output: &Row) -> (Description, (Memory, Memory)) {
        let mut call = self.description(rank);
        let mut given = Memory::new(input, self.gaps && rank.is_multiple_of(2), 0);
        let mut got = Memory::new(output, self.gaps && rank % 3 != 1, given.bytes.len() * 2);
        got.bytes.fill(GAP);
        if self.kind == Kind::Neighbor {
            given.neighbors = self.destinations(rank);
            got.neighbors = self.sources(rank).map(|(from, _)| from as u32).collect();
        }
        (call.input, call.output) = (given.blocks(), got.blocks());
        call.in_place =
            self.in_place && self.kind != Kind::Neighbor && !input.is_empty() && !output.is_empty();
        match self.kind {
            Kind::Bcast => {
                got.store(0, input);
                call.input = call.output;
            }
            _ if !call.in_place => {}
            Kind::Scatter | Kind::Scatterv => {
                got.store(0, output);
                call.output = RawBlocks::one(given.list[rank]);
            }
            Kind::Gather | Kind::Gatherv | Kind::Allgather | Kind::Allgatherv => {
                got.store(output[..rank].iter().map(Vec::len).sum(), input);
                call.input = RawBlocks::one(got.list[rank]);
            }
            _ => {
                got.store(0, input);
                given.list = got.places(input);
                call.input = given.blocks();
            }
        }
        (call, (given, got))
    }
}

impl Op {
    fn apply(self, a: u32, b: u32) -> u32 {
        match self {
            Self::Sum => a.wrapping_add(b),
            // The halves of a number are a map x -> high * x + low.
            Self::Compose => {
                let factor = a >> 16 | 1;
                factor.wrapping_mul(b >> 16 | 1) << 16 | factor.wrapping_mul(b).wrapping_add(a) & 0xffff
            }
            Self::Scramble => (a.wrapping_mul(0x9e37_79b9).rotate_left(13) ^ b).wrapping_mul(0x85eb_ca6b),
        }
    }

    /// Pairs up the first operands until a power of two are left, and then all of them, over and over.
    fn reduce(self, mut operands: Row) -> Vec<u32> {
        while operands.len() > 1 {
            let pairs = operands.len() - operands.len().next_power_of_two() / 2;
            let rest = operands.split_off(2 * pairs);
            let join =
                |pair: &[Vec<u32>]| pair[0].iter().zip(&pair[1]).map(|(&a, &b)| self.apply(a, b)).collect();
            operands = operands.chunks(2).map(join).chain(rest).collect();
        }
        operands.remove(0)
    }

    pub fn kernel(self) -> Kernel {
        unsafe extern "C" fn kernel<const OP: usize>(
            out: *mut u8,
            left: *const u8,
            right: *const u8,
            len: usize,
        ) {
            assert!(len.is_multiple_of(4), "a stream was cut within an element");
            for at in (0..len).step_by(4) {
                // SAFETY: the streams hold `len` bytes.
                unsafe {
                    let [a, b] = [left, right].map(|stream| stream.add(at).cast::<u32>().read_unaligned());
                    out.add(at)
                        .cast::<u32>()
                        .write_unaligned([Op::Sum, Op::Compose, Op::Scramble][OP].apply(a, b));
                }
            }
        }
        [kernel::<0>, kernel::<1>, kernel::<2>][self as usize]
    }
}

const GAP: u8 = 0xee;

/// Blocks that lie end to end, with `step` bytes from each of their bytes to the next.
struct Memory {
    bytes: Vec<u8>,
    step: usize,
    list: Vec<Buffer>,
    neighbors: Vec<u32>,
}

impl Memory {
    fn new(row: &Row, gaps: bool, least: usize) -> Self {
        let step = 1 + usize::from(gaps);
        let len = least.max(row.iter().map(Vec::len).sum::<usize>() * 4 * step);
        let mut memory = Self { bytes: vec![GAP; len], step, list: Vec::new(), neighbors: Vec::new() };
        memory.store(0, row);
        memory.list = memory.places(row);
        memory
    }

    fn places(&mut self, row: &Row) -> Vec<Buffer> {
        let (mut next, layout) = (self.bytes.as_mut_ptr(), if self.step == 2 { &SPACED.0 } else { null() });
        let place = |block: &Vec<u32>| {
            let buffer = Buffer { base: next, len: 4 * block.len(), layout };
            next = next.wrapping_add(buffer.len * self.step);
            buffer
        };
        row.iter().map(place).collect()
    }

    fn blocks(&self) -> RawBlocks {
        let neighbors = if self.neighbors.is_empty() { null() } else { self.neighbors.as_ptr() };
        RawBlocks { neighbors, ..RawBlocks::listed(&self.list) }
    }

    fn store(&mut self, first: usize, row: &Row) {
        let mut at = 4 * first * self.step;
        for block in row {
            for byte in block.iter().flat_map(|element| element.to_ne_bytes()) {
                self.bytes[at] = byte;
                at += self.step;
            }
        }
    }

    fn starts_with(&self, row: &Row) -> bool {
        let mut expected = Self {
            bytes: vec![GAP; row.iter().map(Vec::len).sum::<usize>() * 4 * self.step],
            step: self.step,
            list: Vec::new(),
            neighbors: Vec::new(),
        };
        expected.store(0, row);
        self.bytes.starts_with(&expected.bytes)
    }
}

struct Spaced(Layout);

// SAFETY: it has no plan.
unsafe impl Sync for Spaced {}

static SPACED: Spaced = Spaced(Layout { plan: null(), pack, unpack });

unsafe extern "C" fn pack(_: *const c_void, base: *const u8, offset: usize, out: *mut u8, len: usize) {
    // SAFETY: the range is within the stream.
    (0..len).for_each(|index| unsafe { *out.add(index) = *base.add(2 * (offset + index)) });
}

unsafe extern "C" fn unpack(_: *const c_void, base: *mut u8, offset: usize, bytes: *const u8, len: usize) {
    // SAFETY: as in `pack`.
    (0..len).for_each(|index| unsafe { *base.add(2 * (offset + index)) = *bytes.add(index) });
}
