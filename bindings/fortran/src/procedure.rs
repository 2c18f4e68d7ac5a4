//! The description of a procedure, which says how each argument gets from Fortran to C and back.

use std::ffi::CStr;

use crate::abi::FERRY_FORTRAN_ABI as ABI;
use crate::handles::Class;
use crate::protocol::{Extent, Object};

/// The position of an argument. C's parameters come first, then `ierror`, then the lengths of strings.
pub type At = usize;

/// One form of a procedure.
pub struct Procedure {
    pub name: &'static CStr,
    /// The C function under its `MPI_` and its `PMPI_` name.
    pub functions: [*const (); 2],
    pub parameters: &'static [Parameter],
    /// The parameters' names, with spaces between.
    pub names: &'static str,
    /// The object whose handler hears of errors. A communicator also gives the lengths of arrays.
    pub owner: (Object, At),
    pub large: Large,
}

// SAFETY: the pointers are to functions.
unsafe impl Sync for Procedure {}

/// When the large-count form stands in for this one, where default integers have 8 bytes.
pub enum Large {
    Never,
    /// When some input does not fit an `int`.
    IfNeeded(&'static Procedure),
    /// Because some result might not.
    Always(&'static Procedure),
}

#[derive(Clone, Copy)]
pub enum Parameter {
    /// Fortran's argument as it is: a procedure, or the place for a pointer.
    Raw,
    Value(Number),
    /// An `int` that may be junk unless the guard holds.
    Guarded(Guard),
    /// An array, or a scalar that C takes through a pointer.
    Array(Number, Access, Length),
    Ranges(Length),
    Statuses(Access, Length),
    Weights(Access, Length),
    /// Results that count from 1 in Fortran.
    Indices(Length),
    /// With how many processes the root asks for, and the new intercommunicator.
    ErrorCodes(Length, At),
    /// With the position of its length, as all strings have.
    Text(At, Indent),
    TextOut(At),
    /// The length of the result before it.
    TextLength,
    /// The room in a string, which counts the terminator only in C.
    Room,
    /// As many strings as the length says.
    Commands(At, Length),
    /// Strings up to a blank one.
    Arguments(At, Guard),
    /// A row of those for each of so many commands.
    ArgumentLists(At, Length),
    Buffer(Usage),
    DetachedBuffer,
}

/// The type of a number in Fortran and in C.
#[derive(Clone, Copy, PartialEq)]
pub enum Number {
    /// A default `INTEGER` or `LOGICAL`, and an `int`.
    Int,
    /// 8 bytes in both.
    Wide,
    /// A default `INTEGER`, and 8 bytes.
    Widened,
    Handle(Class),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Read,
    /// C reads only part of it, and the rest may be junk.
    ReadPart,
    /// C may write it. What C leaves alone keeps its value.
    Write,
}

/// Whether the blanks at the start of a string belong to it. Those at the end never do.
#[derive(Clone, Copy, PartialEq)]
pub enum Indent {
    Kept,
    Dropped,
}

/// How many items an array has. It has none unless the guard holds.
#[derive(Clone, Copy)]
pub struct Length(pub Rule, pub Guard);

#[derive(Clone, Copy)]
pub enum Rule {
    One,
    Given(At),
    /// The last of an array's items.
    Last(At),
    Sum(At),
    Comm(Extent),
}

#[derive(Clone, Copy)]
pub enum Guard {
    Always,
    /// This argument names the caller.
    Root(At),
    /// This buffer is not `MPI_IN_PLACE`.
    NotInPlace(At),
}

/// What a procedure does with a buffer, which decides what to do with an array section.
#[derive(Clone, Copy)]
pub enum Usage {
    /// Only the address of the first element matters.
    Address,
    /// It is used as plain memory.
    Memory,
    /// It has a count and a datatype of its own. It is not used if an argument has the value beside it.
    /// The count of a receive `is_room`: the message may be shorter.
    Typed { count: At, datatype: At, unless: &'static [(At, Idle)], is_room: bool },
    /// The same, but it is one instance of a datatype that it shares.
    Single { datatype: At, unless: &'static [(At, Idle)] },
    /// It is cut into blocks, or shares its datatype.
    Blocks { datatype: At, reach: Reach },
}

/// A value with which a call does not use a buffer, as its place in [`Abi::idle`](crate::Abi::idle).
#[derive(Clone, Copy)]
pub enum Idle {
    ProcNull,
    Root,
    NoOp,
}

/// How many instances of its datatype a buffer of blocks must hold.
#[derive(Clone, Copy)]
pub enum Reach {
    Even { count: At, blocks: Length },
    Varying { counts: At, displacements: At },
    Unknown,
}

impl Number {
    /// C's value for Fortran's.
    #[inline(always)]
    pub fn to_c(self, value: i64) -> i64 {
        match (self, ABI.handles) {
            (Self::Handle(class), Some(handles)) => handles.to_c(class as usize, value as i32) as i64,
            _ => value,
        }
    }

    /// Fortran's value for C's.
    #[inline(always)]
    pub fn to_fortran(self, value: i64) -> i64 {
        match (self, ABI.handles) {
            (Self::Handle(class), Some(handles)) => handles.to_fortran(class as usize, value as usize).into(),
            _ => value,
        }
    }

    #[inline(always)]
    pub fn fortran_size(self) -> usize {
        if self == Self::Wide { 8 } else { ABI.integer }
    }

    #[inline(always)]
    pub fn c_size(self) -> usize {
        match self {
            Self::Int => 4,
            Self::Wide | Self::Widened => 8,
            // A file is a pointer in every C ABI, even where the other handles are `int`s.
            Self::Handle(Class::File) => 8,
            Self::Handle(_) => ABI.handle,
        }
    }
}
