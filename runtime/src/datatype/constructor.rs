//! The constructors of derived types, each reduced to repetition, sequence and resizing.

use std::rc::Rc;

use ferry_core::convertor::{Overflow, Repeat};

use super::measure::narrow;
use super::{Darray, Datatype, Subarray};
use crate::error::{Result, bail};

/// A constructor and its arguments, other than datatypes. Each is as in `MPI_Type_create_...`.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub enum Constructor {
    Dup,
    Contiguous { count: i64 },
    Vector { count: i64, length: i64, stride: i64 },
    Hvector { count: i64, length: i64, stride: i64 },
    Indexed { lengths: Vec<i64>, displacements: Vec<i64> },
    Hindexed { lengths: Vec<i64>, displacements: Vec<i64> },
    IndexedBlock { length: i64, displacements: Vec<i64> },
    HindexedBlock { length: i64, displacements: Vec<i64> },
    Struct { lengths: Vec<i64>, displacements: Vec<i64> },
    Subarray(Subarray),
    Darray(Darray),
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

/// Something that is worked out for a type from the same thing for its parts.
pub(super) trait Assembler {
    type Part: Copy;

    fn sequence(
        &mut self,
        parts: impl IntoIterator<Item = Repeat<Self::Part>>,
    ) -> Result<Self::Part, Overflow>;

    fn resized(&mut self, part: Self::Part, lower: isize, extent: isize) -> Result<Self::Part, Overflow>;
}

impl Constructor {
    /// Checks the arguments, given how many datatypes come with them.
    pub(super) fn check(&self, datatypes: usize) -> Result<()> {
        let (count, lengths, wanted): (i64, &[i64], usize) = match self {
            Self::Dup | Self::Resized { .. } => (0, &[], 1),
            Self::Contiguous { count } => (*count, &[], 1),
            Self::Vector { count, length, .. } | Self::Hvector { count, length, .. } => {
                (*count, std::slice::from_ref(length), 1)
            }
            Self::IndexedBlock { length, .. } | Self::HindexedBlock { length, .. } => {
                (0, std::slice::from_ref(length), 1)
            }
            Self::Indexed { lengths, displacements }
            | Self::Hindexed { lengths, displacements }
            | Self::Struct { lengths, displacements } => {
                if lengths.len() != displacements.len() {
                    bail!(
                        Arg,
                        "there are {} block lengths but {} displacements",
                        lengths.len(),
                        displacements.len()
                    );
                }
                (0, lengths, if matches!(self, Self::Struct { .. }) { lengths.len() } else { 1 })
            }
            Self::Subarray(subarray) => subarray.check().map(|()| (0, &[][..], 1))?,
            Self::Darray(darray) => darray.check().map(|()| (0, &[][..], 1))?,
        };
        if count < 0 {
            bail!(Count, "the count {count} is negative");
        }
        if let Some(length) = lengths.iter().find(|&&length| length < 0) {
            bail!(Arg, "the block length {length} is negative");
        }
        if datatypes != wanted {
            bail!(Arg, "the constructor takes {wanted} datatypes, not {datatypes}");
        }
        Ok(())
    }

    /// Assembles the type that checked arguments describe. `known` gives what each of `parts` came to.
    pub(super) fn assemble<A: Assembler>(
        &self,
        assembler: &mut A,
        parts: &[Rc<Datatype>],
        known: impl Fn(&Datatype) -> A::Part,
    ) -> Result<A::Part, Overflow> {
        // Only a struct of no blocks has no part.
        let Some(old) = parts.first() else { return assembler.sequence([]) };
        let (of, extent) = (known(old), old.extent());
        let in_extents =
            matches!(self, Self::Vector { .. } | Self::Indexed { .. } | Self::IndexedBlock { .. });
        let bytes = |distance: i64| narrow(distance as i128 * if in_extents { extent as i128 } else { 1 });
        let block = |displacement, length: i64| {
            Ok(Repeat {
                displacement: bytes(displacement)?,
                count: narrow(length)? as usize,
                stride: extent,
                of,
            })
        };
        match *self {
            Self::Dup => Ok(of),
            Self::Contiguous { count } => assembler.sequence([block(0, count)?]),
            Self::Vector { count, length, stride } | Self::Hvector { count, length, stride } => {
                let (of, stride) = (assembler.sequence([block(0, length)?])?, bytes(stride)?);
                assembler.sequence([Repeat { of, stride, ..block(0, count)? }])
            }
            Self::Indexed { ref lengths, ref displacements }
            | Self::Hindexed { ref lengths, ref displacements } => try_sequence(
                assembler,
                displacements.iter().zip(lengths).map(|(&at, &length)| block(at, length)),
            ),
            Self::IndexedBlock { length, ref displacements }
            | Self::HindexedBlock { length, ref displacements } => {
                try_sequence(assembler, displacements.iter().map(|&at| block(at, length)))
            }
            Self::Struct { ref lengths, ref displacements } => {
                let fields = displacements.iter().zip(lengths).zip(parts).map(|((&at, &length), part)| {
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

fn try_sequence<A: Assembler>(
    assembler: &mut A,
    blocks: impl Iterator<Item = Result<Repeat<A::Part>, Overflow>>,
) -> Result<A::Part, Overflow> {
    let mut outcome = Ok(());
    let whole =
        assembler.sequence(blocks.map_while(|block| block.map_err(|error| outcome = Err(error)).ok()));
    outcome.and(whole)
}
