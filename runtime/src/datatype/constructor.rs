//! The constructors of derived types, each reduced to repetition, sequence and resizing.

use std::rc::Rc;

use ferry_core::convertor::{Overflow, Repeat};

use super::measure::narrow;
use super::{Darray, Datatype, Numbers, Subarray};
use crate::error::{Result, bail};

/// A constructor and its arguments, other than datatypes. Each is as in `MPI_Type_create_...`.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub enum Constructor {
    Dup,
    Contiguous { count: i64 },
    Vector { count: i64, length: i64, stride: i64 },
    Hvector { count: i64, length: i64, stride: i64 },
    Indexed { lengths: Numbers, displacements: Numbers },
    Hindexed { lengths: Numbers, displacements: Numbers },
    IndexedBlock { length: i64, displacements: Numbers },
    HindexedBlock { length: i64, displacements: Numbers },
    Struct { lengths: Vec<i64>, displacements: Vec<i64> },
    Subarray(Box<Subarray>),
    Darray(Box<Darray>),
    Resized { lower_bound: i64, extent: i64 },
}

/// Which form of a constructor was called. Decoding gives the arguments back in that form.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Counts {
    /// With `int` and `MPI_Aint`.
    Plain,
    /// With `MPI_Count`.
    Large,
}

/// The arguments of any of the four indexed constructors.
#[derive(Clone, Copy)]
pub(super) struct Listing<'a> {
    pub lengths: Lengths<'a>,
    pub displacements: &'a Numbers,
    /// The bytes that a displacement counts in.
    pub unit: isize,
    /// That of the old type.
    pub extent: isize,
}

/// How many of the old type are in each block.
#[derive(Clone, Copy)]
pub(super) enum Lengths<'a> {
    Same(i64),
    Each(&'a Numbers),
}

/// Something that is worked out for a type from the same thing for its parts.
pub(super) trait Assembler {
    type Part: Copy;

    fn sequence(
        &mut self,
        parts: impl IntoIterator<Item = Repeat<Self::Part>>,
    ) -> Result<Self::Part, Overflow>;

    /// A sequence of one.
    fn repeat(&mut self, part: Repeat<Self::Part>) -> Result<Self::Part, Overflow> {
        self.sequence([part])
    }

    fn resized(&mut self, part: Self::Part, lower: isize, extent: isize) -> Result<Self::Part, Overflow>;
}

impl Constructor {
    /// Checks the arguments, given how many datatypes come with them.
    #[inline(always)]
    pub(super) fn check(&self, datatypes: usize) -> Result<()> {
        let paired = |lengths: usize, displacements: usize| {
            if lengths != displacements {
                bail!(Arg, "there are {lengths} block lengths but {displacements} displacements");
            }
            Ok(())
        };
        let (count, shortest, wanted) = match self {
            Self::Dup | Self::Resized { .. } => (0, 0, 1),
            Self::Contiguous { count } => (*count, 0, 1),
            Self::Vector { count, length, .. } | Self::Hvector { count, length, .. } => (*count, *length, 1),
            Self::IndexedBlock { length, .. } | Self::HindexedBlock { length, .. } => (0, *length, 1),
            Self::Indexed { lengths, displacements } | Self::Hindexed { lengths, displacements } => {
                paired(lengths.len(), displacements.len())?;
                (0, lengths.bounds().map_or(0, |[least, _]| least), 1)
            }
            Self::Struct { lengths, displacements } => {
                paired(lengths.len(), displacements.len())?;
                (0, lengths.iter().copied().min().unwrap_or(0), lengths.len())
            }
            Self::Subarray(subarray) => subarray.check().map(|()| (0, 0, 1))?,
            Self::Darray(darray) => darray.check().map(|()| (0, 0, 1))?,
        };
        if count < 0 {
            bail!(Count, "the count {count} is negative");
        }
        if shortest < 0 {
            bail!(Arg, "the block length {shortest} is negative");
        }
        if datatypes != wanted {
            bail!(Arg, "the constructor takes {wanted} datatypes, not {datatypes}");
        }
        Ok(())
    }

    /// The arguments, if it is an indexed constructor and `old` its datatype.
    #[inline]
    pub(super) fn listing(&self, old: &Datatype) -> Option<Listing<'_>> {
        let (lengths, displacements) = match self {
            Self::Indexed { lengths, displacements } | Self::Hindexed { lengths, displacements } => {
                (Lengths::Each(lengths), displacements)
            }
            Self::IndexedBlock { length, displacements } | Self::HindexedBlock { length, displacements } => {
                (Lengths::Same(*length), displacements)
            }
            _ => return None,
        };
        Some(Listing { lengths, displacements, unit: self.unit(old.extent()), extent: old.extent() })
    }

    /// The bytes that its strides and displacements count in, if the old type has this extent.
    #[inline]
    fn unit(&self, extent: isize) -> isize {
        if matches!(self, Self::Vector { .. } | Self::Indexed { .. } | Self::IndexedBlock { .. }) {
            extent
        } else {
            1
        }
    }

    /// Assembles the type that checked arguments describe. `known` gives what each of `parts` came to.
    #[inline(always)]
    pub(super) fn assemble<A: Assembler>(
        &self,
        assembler: &mut A,
        parts: &[Rc<Datatype>],
        known: impl Fn(&Datatype) -> A::Part,
    ) -> Result<A::Part, Overflow> {
        // Only a struct of no blocks has no part.
        let Some(old) = parts.first() else { return assembler.sequence([]) };
        let (of, extent, unit) = (known(old), old.extent(), self.unit(old.extent()));
        let bytes = move |distance: i64| narrow(distance)?.checked_mul(unit).ok_or(Overflow);
        let block = move |displacement, length: i64| {
            Ok(Repeat {
                displacement: bytes(displacement)?,
                count: narrow(length)? as usize,
                stride: extent,
                of,
            })
        };
        match *self {
            Self::Dup => Ok(of),
            Self::Contiguous { count } => assembler.repeat(block(0, count)?),
            Self::Vector { count, length, stride } | Self::Hvector { count, length, stride } => {
                let (of, stride) = (assembler.repeat(block(0, length)?)?, bytes(stride)?);
                assembler.repeat(Repeat { of, stride, ..block(0, count)? })
            }
            Self::Indexed { ref lengths, ref displacements }
            | Self::Hindexed { ref lengths, ref displacements } => try_sequence(
                assembler,
                displacements.iter().zip(lengths.iter()).map(move |(at, length)| block(at, length)),
            ),
            Self::IndexedBlock { length, ref displacements }
            | Self::HindexedBlock { length, ref displacements } => {
                try_sequence(assembler, displacements.iter().map(move |at| block(at, length)))
            }
            Self::Struct { ref lengths, ref displacements } if parts.len() == 1 => {
                assembler.repeat(block(displacements[0], lengths[0])?)
            }
            Self::Struct { ref lengths, ref displacements } => {
                let fields =
                    displacements.iter().zip(lengths).zip(parts).map(move |((&at, &length), part)| {
                        Ok(Repeat { of: known(part), stride: part.extent(), ..block(at, length)? })
                    });
                try_sequence(assembler, fields)
            }
            Self::Subarray(ref subarray) => subarray.assemble(assembler, of, extent),
            Self::Darray(ref darray) => darray.assemble(assembler, of, extent),
            Self::Resized { lower_bound, extent } => {
                assembler.resized(of, narrow(lower_bound)?, narrow(extent)?)
            }
        }
    }
}

impl Listing<'_> {
    /// The displacement in bytes and the length of each block that is not empty.
    #[inline]
    pub fn blocks(self) -> impl Iterator<Item = (i128, i64)> {
        let block = move |(index, at)| {
            let length = match self.lengths {
                Lengths::Same(length) => length,
                Lengths::Each(lengths) => lengths.get(index),
            };
            (length != 0).then_some((at as i128 * self.unit as i128, length))
        };
        self.displacements.iter().enumerate().filter_map(block)
    }
}

#[inline(never)]
fn try_sequence<A: Assembler>(
    assembler: &mut A,
    blocks: impl Iterator<Item = Result<Repeat<A::Part>, Overflow>>,
) -> Result<A::Part, Overflow> {
    let mut outcome = Ok(());
    let whole =
        assembler.sequence(blocks.map_while(|block| block.map_err(|error| outcome = Err(error)).ok()));
    outcome.and(whole)
}
