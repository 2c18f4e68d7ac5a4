//! Decoding: giving back the arguments that made a type.

use std::borrow::Borrow;
use std::rc::Rc;

use super::{Constructor, Counts, Datatype, FortranKind, Numbers, Origin};
use crate::error::{Result, abi_enum, bail};

abi_enum! {
    /// How a type was made.
    Combiner {
        Named = COMBINER_NAMED,
        Dup = COMBINER_DUP,
        Contiguous = COMBINER_CONTIGUOUS,
        Vector = COMBINER_VECTOR,
        Hvector = COMBINER_HVECTOR,
        Indexed = COMBINER_INDEXED,
        Hindexed = COMBINER_HINDEXED,
        IndexedBlock = COMBINER_INDEXED_BLOCK,
        HindexedBlock = COMBINER_HINDEXED_BLOCK,
        Struct = COMBINER_STRUCT,
        Subarray = COMBINER_SUBARRAY,
        Darray = COMBINER_DARRAY,
        F90Real = COMBINER_F90_REAL,
        F90Complex = COMBINER_F90_COMPLEX,
        F90Integer = COMBINER_F90_INTEGER,
        Resized = COMBINER_RESIZED,
    }
}

/// The results of `MPI_Type_get_envelope` and `MPI_Type_get_contents`.
#[allow(missing_docs)]
pub struct Contents<'a> {
    pub combiner: Combiner,
    pub integers: Vec<i64>,
    pub addresses: Vec<i64>,
    pub large_counts: Vec<i64>,
    pub datatypes: &'a [Rc<Datatype>],
    counts: Counts,
}

impl Datatype {
    /// The call that made it.
    pub fn contents(&self) -> Contents<'_> {
        let mut contents = Contents {
            combiner: Combiner::Named,
            integers: Vec::new(),
            addresses: Vec::new(),
            large_counts: Vec::new(),
            datatypes: &[],
            counts: Counts::Plain,
        };
        match self.origin {
            Origin::Basic(_) | Origin::Pair(_) | Origin::Marker => {}
            Origin::Kind(FortranKind::Integer { range }) => contents.ints(&[range]).is(Combiner::F90Integer),
            Origin::Kind(FortranKind::Real { precision, range }) => {
                contents.ints(&[precision, range]).is(Combiner::F90Real)
            }
            Origin::Kind(FortranKind::Complex { precision, range }) => {
                contents.ints(&[precision, range]).is(Combiner::F90Complex)
            }
            Origin::Derived(ref constructor, counts) => {
                (contents.datatypes, contents.counts) = (&self.parts, counts);
                contents.fill(constructor)
            }
        }
        contents
    }
}

impl Contents<'_> {
    /// Fails if the type cannot be decoded by this form of the calls.
    pub fn check_form(&self, form: Counts) -> Result<()> {
        if form == Counts::Plain && !self.large_counts.is_empty() {
            bail!(Type, "the datatype was made with large counts, so it needs the large-count (_c) form");
        }
        Ok(())
    }

    /// Fails unless `MPI_Type_get_contents` can fill in arrays of these four lengths.
    pub fn check_room(&self, room: [usize; 4]) -> Result<()> {
        if self.combiner == Combiner::Named {
            bail!(Type, "a named datatype has no contents");
        }
        let needs = [
            ("integers", self.integers.len()),
            ("addresses", self.addresses.len()),
            ("large counts", self.large_counts.len()),
            ("datatypes", self.datatypes.len()),
        ];
        match needs.into_iter().zip(room).find(|&((_, needed), room)| room < needed) {
            Some(((what, needed), room)) => {
                bail!(Arg, "there is room for {room} {what}, but the datatype has {needed}")
            }
            None => Ok(()),
        }
    }

    fn fill(&mut self, constructor: &Constructor) {
        let count = |list: &Numbers| [list.len() as i64];
        match constructor {
            Constructor::Dup => self.is(Combiner::Dup),
            &Constructor::Contiguous { count } => self.counts([count]).is(Combiner::Contiguous),
            &Constructor::Vector { count, length, stride } => {
                self.counts([count, length, stride]).is(Combiner::Vector)
            }
            &Constructor::Hvector { count, length, stride } => {
                self.counts([count, length]).spans([stride]).is(Combiner::Hvector)
            }
            Constructor::Indexed { lengths, displacements } => self
                .counts(count(lengths))
                .counts(lengths.iter())
                .counts(displacements.iter())
                .is(Combiner::Indexed),
            Constructor::Hindexed { lengths, displacements } => self
                .counts(count(lengths))
                .counts(lengths.iter())
                .spans(displacements.iter())
                .is(Combiner::Hindexed),
            Constructor::IndexedBlock { length, displacements } => self
                .counts(count(displacements))
                .counts([length])
                .counts(displacements.iter())
                .is(Combiner::IndexedBlock),
            Constructor::HindexedBlock { length, displacements } => self
                .counts(count(displacements))
                .counts([length])
                .spans(displacements.iter())
                .is(Combiner::HindexedBlock),
            Constructor::Struct { lengths, displacements } => {
                self.counts([lengths.len() as i64]).counts(lengths).spans(displacements).is(Combiner::Struct)
            }
            Constructor::Subarray(array) => {
                self.ints(&[array.sizes.len() as i32]).counts(&array.sizes).counts(&array.subsizes);
                self.counts(&array.starts).ints(&[array.order as i32]).is(Combiner::Subarray)
            }
            Constructor::Darray(array) => {
                self.ints(&[array.size, array.rank, array.gsizes.len() as i32]).counts(&array.gsizes);
                self.integers.extend(array.distribs.iter().map(|&distribution| distribution as i64));
                self.ints(&array.dargs).ints(&array.psizes).ints(&[array.order as i32]).is(Combiner::Darray)
            }
            &Constructor::Resized { lower_bound, extent } => {
                self.spans([lower_bound, extent]).is(Combiner::Resized)
            }
        }
    }

    /// Arguments that are `int` in both forms.
    fn ints(&mut self, values: &[i32]) -> &mut Self {
        self.integers.extend(values.iter().map(|&value| i64::from(value)));
        self
    }

    /// Arguments that are `int` or `MPI_Count`.
    fn counts(&mut self, values: impl IntoIterator<Item: Borrow<i64>>) -> &mut Self {
        let list = if self.counts == Counts::Large { &mut self.large_counts } else { &mut self.integers };
        list.extend(values.into_iter().map(|value| *value.borrow()));
        self
    }

    /// Arguments that are `MPI_Aint` or `MPI_Count`.
    fn spans(&mut self, values: impl IntoIterator<Item: Borrow<i64>>) -> &mut Self {
        let list = if self.counts == Counts::Large { &mut self.large_counts } else { &mut self.addresses };
        list.extend(values.into_iter().map(|value| *value.borrow()));
        self
    }

    fn is(&mut self, combiner: Combiner) {
        self.combiner = combiner;
    }
}
