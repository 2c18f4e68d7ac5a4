//! The convertor that normalises a type into strided loops and tables of runs.
//!
//! `compile` makes a [`Program`], `execute` finds the steps that hold a range of the stream, and
//! `kernels` copy the bytes.

mod compile;
#[cfg(target_arch = "x86_64")]
mod dense;
mod execute;
mod kernels;
mod processor;

use std::ffi::CStr;

use ferry_core::convertor::{Axis, Convertor, Grid, Plan, TypeMap};
use ferry_core::{Component, Error, Host};

/// A step of at most this many runs is written out in its parent's table, which bounds a program at a fixed
/// multiple of its map. So few are also copied a column at a time, however they are spaced.
const FEW_RUNS: usize = 8;

/// A type as the `compiled` convertor holds it.
pub struct Program {
    /// The whole stream.
    root: Step,
    /// One instance of the type, which is what most short calls ask for.
    one: Step,
    /// The bytes of that.
    size: usize,
    /// How many lists lie inside one another.
    depth: usize,
    tables: Vec<Table>,
    lists: Vec<List>,
}

/// `count` copies of a body, the first at `displacement` and the others `stride` apart.
#[derive(Clone, Copy, Debug)]
struct Step {
    displacement: isize,
    count: usize,
    stride: isize,
    /// The bytes in each copy.
    size: usize,
    body: Body,
}

#[derive(Clone, Copy, Debug)]
enum Body {
    /// Contiguous bytes.
    Run,
    /// Evenly spaced runs of this length.
    Row(usize, Axis),
    /// An index into [`Program::tables`].
    Table(usize),
    /// An index into [`Program::lists`].
    List(usize),
}

/// Runs of bytes at irregular places.
enum Table {
    /// Runs of one length, at these distances above `low`.
    Even { len: usize, low: isize, offsets: Box<[u32]> },
    /// Runs of any length.
    Uneven(Vec<Entry>),
}

/// A run in a table.
#[derive(Clone, Copy, Debug)]
struct Entry {
    displacement: isize,
    len: usize,
    /// The sum of the lengths before it.
    start: usize,
}

/// Steps in order, each with the sum of the bytes before it.
struct List {
    steps: Box<[(usize, Step)]>,
    depth: usize,
}

impl Plan for Program {
    fn size(&self) -> usize {
        self.size
    }

    #[inline(always)]
    unsafe fn pack(&self, base: *const u8, offset: usize, out: &mut [u8]) {
        // SAFETY: the caller's promise. Packing does not write through `base`.
        unsafe { self.execute::<true>(base.cast_mut(), offset, out.as_mut_ptr(), out.len()) }
    }

    #[inline(always)]
    unsafe fn unpack(&self, base: *mut u8, offset: usize, bytes: &[u8]) {
        // SAFETY: the caller's promise. Unpacking does not write to the stream.
        unsafe { self.execute::<false>(base, offset, bytes.as_ptr().cast_mut(), bytes.len()) }
    }
}

impl Step {
    /// Where copy number `index` is, in a body that is itself at `origin`.
    #[inline(always)]
    fn place(&self, origin: *mut u8, index: usize) -> *mut u8 {
        origin.wrapping_offset(self.displacement).wrapping_offset(self.stride.wrapping_mul(index as isize))
    }
}

struct Compiled;

ferry_core::component!(convertor, Compiled);

impl Component for Compiled {
    const NAME: &'static CStr = c"compiled";
    const ABOUT: &'static CStr = c"Compiles each datatype into strided loops and tables of runs";
    const PRIORITY: i32 = 50;

    fn open(_: Host) -> Result<Self, Error> {
        Ok(Self)
    }
}

impl Convertor for Compiled {
    type Plan = Program;

    fn compile(&mut self, map: TypeMap) -> Result<Program, Error> {
        Ok(Program::new(&map))
    }

    #[inline(always)]
    fn compile_grid(&mut self, grid: &Grid, extent: isize) -> Option<Program> {
        Some(Program::of_grid(grid, extent))
    }
}
