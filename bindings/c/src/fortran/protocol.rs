//! What the Fortran library and the C library both know. Each of them compiles this file.
#![allow(dead_code)]

use std::cell::Cell;
use std::ffi::{c_char, c_void};

/// The call that an error is raised for.
#[repr(C)]
pub struct Site {
    /// The name of the procedure, with a terminator.
    pub name: *const c_char,
    pub owner: Object,
    pub handle: usize,
}

/// The kind of object whose handler hears of a procedure's errors.
#[derive(Clone, Copy, PartialEq)]
#[repr(u32)]
pub enum Object {
    None,
    Comm,
    Win,
    File,
    Session,
}

/// A number that follows from a communicator.
#[derive(Clone, Copy)]
#[repr(u32)]
pub enum Extent {
    /// The size of the remote group if there is one, or else of the group.
    Peers,
    Members,
    Sources,
    Destinations,
    Dimensions,
}

/// gfortran's `CFI_cdesc_t`. A [`Dimension`] follows it for each rank.
#[repr(C)]
pub struct Descriptor {
    pub base: *mut u8,
    pub element: usize,
    version: i32,
    rank: u8,
    attribute: u8,
    /// The type is in the low byte.
    pub kind: i16,
}

/// `CFI_dim_t`.
#[repr(C)]
pub struct Dimension {
    lower_bound: isize,
    /// It is -1 in the last dimension of an assumed-size array, and may be below 0 in an empty one.
    pub extent: isize,
    /// In bytes.
    pub stride: isize,
}

/// A buffer's arguments in C.
#[repr(C)]
pub struct Placed {
    pub base: usize,
    pub count: i64,
    pub datatype: usize,
    /// Whether the buffer's length is unknown, whatever its descriptor says.
    pub is_open: bool,
    /// Whether the count is only the most that may be received.
    pub is_room: bool,
    /// The bytes in one of the buffer's numbers and in one of the datatype's, if they must not be used together.
    /// Otherwise zeros.
    pub misfit: [usize; 2],
}

/// An integer of 4 or 8 bytes, for a Fortran callback to take by reference.
pub struct Variable {
    cell: Cell<i64>,
    size: usize,
}

impl Dimension {
    pub fn new(extent: isize, stride: isize) -> Self {
        Self { lower_bound: 0, extent, stride }
    }
}

impl Descriptor {
    /// The start of one whose type is not known.
    pub fn new(base: *mut u8, element: usize, rank: u8) -> Self {
        Self { base, element, version: 1, rank, attribute: 0, kind: -1 }
    }

    /// Its rank, attribute and type, which one load gets.
    #[inline(always)]
    pub fn form(&self) -> u32 {
        let [first, second] = self.kind.to_ne_bytes();
        u32::from_ne_bytes([self.rank, self.attribute, first, second])
    }

    /// That of an ordinary argument with one dimension.
    pub const fn form_of_vector(kind: i16) -> u32 {
        /// `CFI_attribute_other`.
        const ORDINARY: u8 = 2;
        let [first, second] = kind.to_ne_bytes();
        u32::from_ne_bytes([1, ORDINARY, first, second])
    }

    /// The dimensions, fastest first.
    ///
    /// # Safety
    /// `descriptor` came from the compiler, and outlives the result.
    #[inline(always)]
    pub unsafe fn dimensions<'a>(descriptor: *const Self) -> &'a [Dimension] {
        // SAFETY: the caller's promise.
        unsafe { std::slice::from_raw_parts(descriptor.add(1).cast(), (*descriptor).rank.into()) }
    }
}

impl Variable {
    pub fn new(size: usize, value: impl Into<i64>) -> Self {
        let variable = Self { cell: Cell::new(0), size };
        // SAFETY: the cell has room for either size.
        unsafe { store(variable.at().cast(), size, value.into()) };
        variable
    }

    pub fn at(&self) -> *mut c_void {
        self.cell.as_ptr().cast()
    }

    pub fn get(&self) -> i64 {
        // SAFETY: as in `new`.
        unsafe { load(self.at().cast(), self.size) }
    }
}

/// Reads an integer of 4 or 8 bytes.
///
/// # Safety
/// There is one at `at`.
#[inline(always)]
pub unsafe fn load(at: *const u8, size: usize) -> i64 {
    // SAFETY: the caller's promise.
    unsafe {
        if size == 4 { at.cast::<i32>().read_unaligned().into() } else { at.cast::<i64>().read_unaligned() }
    }
}

/// Writes an integer of 8 bytes, or its low 4.
///
/// # Safety
/// There is room for it at `at`.
#[inline(always)]
pub unsafe fn store(at: *mut u8, size: usize, value: i64) {
    // SAFETY: the caller's promise.
    unsafe {
        if size == 4 {
            at.cast::<i32>().write_unaligned(value as i32)
        } else {
            at.cast::<i64>().write_unaligned(value)
        }
    }
}
