//! Making datatypes.

use super::prelude::*;

type Type = Handle<Datatype>;

pub fn type_contiguous(count: i64, old: Type, new: NewType) -> Result<()> {
    new.create(Constructor::Contiguous { count }, &[old])
}

pub fn type_vector(count: i64, length: i64, stride: i64, old: Type, new: NewType) -> Result<()> {
    new.create(Constructor::Vector { count, length, stride }, &[old])
}

#[doc(alias("MPI_Type_hvector"))]
pub fn type_create_hvector(count: i64, length: i64, stride: i64, old: Type, new: NewType) -> Result<()> {
    new.create(Constructor::Hvector { count, length, stride }, &[old])
}

pub fn type_indexed(lengths: Numbers, displacements: Numbers, old: Type, new: NewType) -> Result<()> {
    new.create(Constructor::Indexed { lengths, displacements }, &[old])
}

#[doc(alias("MPI_Type_hindexed"))]
pub fn type_create_hindexed(lengths: Numbers, displacements: Numbers, old: Type, new: NewType) -> Result<()> {
    new.create(Constructor::Hindexed { lengths, displacements }, &[old])
}

pub fn type_create_indexed_block(length: i64, displacements: Numbers, old: Type, new: NewType) -> Result<()> {
    new.create(Constructor::IndexedBlock { length, displacements }, &[old])
}

pub fn type_create_hindexed_block(
    length: i64,
    displacements: Numbers,
    old: Type,
    new: NewType,
) -> Result<()> {
    new.create(Constructor::HindexedBlock { length, displacements }, &[old])
}

#[doc(alias("MPI_Type_struct"))]
pub fn type_create_struct(
    lengths: Vec<i64>,
    displacements: Vec<i64>,
    types: Vec<Type>,
    new: NewType,
) -> Result<()> {
    new.create(Constructor::Struct { lengths, displacements }, &types)
}

pub fn type_create_subarray(
    sizes: Vec<i64>,
    subsizes: Vec<i64>,
    starts: Vec<i64>,
    order: i32,
    old: Type,
    new: NewType,
) -> Result<()> {
    let subarray = Subarray { sizes, subsizes, starts, order: Order::from_raw(order)? };
    new.create(Constructor::Subarray(subarray.into()), &[old])
}

pub fn type_create_darray(
    size: i32,
    rank: i32,
    gsizes: Vec<i64>,
    distribs: Array<i32>,
    dargs: Vec<i32>,
    psizes: Vec<i32>,
    order: i32,
    old: Type,
    new: NewType,
) -> Result<()> {
    let distribs = distribs.iter().map(Distribution::from_raw).collect::<Result<_>>()?;
    let darray = Darray { size, rank, gsizes, distribs, dargs, psizes, order: Order::from_raw(order)? };
    new.create(Constructor::Darray(darray.into()), &[old])
}

pub fn type_create_resized(old: Type, lower_bound: i64, extent: i64, new: NewType) -> Result<()> {
    new.create(Constructor::Resized { lower_bound, extent }, &[old])
}

pub fn type_dup(rt: &Runtime, old: Type, new: Out<Type>) -> Result<()> {
    new.set(rt.types.dup(old)?)
}

pub fn type_create_f90_integer(rt: &Runtime, range: i32, new: Out<Type>) -> Result<()> {
    new.set(rt.types.create_f90(FortranKind::Integer { range })?)
}

pub fn type_create_f90_real(rt: &Runtime, precision: i32, range: i32, new: Out<Type>) -> Result<()> {
    new.set(rt.types.create_f90(FortranKind::Real { precision, range })?)
}

pub fn type_create_f90_complex(rt: &Runtime, precision: i32, range: i32, new: Out<Type>) -> Result<()> {
    new.set(rt.types.create_f90(FortranKind::Complex { precision, range })?)
}

pub fn type_match_size(rt: &Runtime, typeclass: i32, size: i32, found: Out<Type>) -> Result<()> {
    found.set(rt.types.match_size(TypeClass::from_raw(typeclass)?, size)?)
}

pub fn type_get_value_index(rt: &Runtime, value: Type, index: Type, pair: Out<Type>) -> Result<()> {
    pair.set(rt.types.value_index(value, index)?)
}

impl NewType<'_> {
    fn create(self, constructor: Constructor, parts: &[Type]) -> Result<()> {
        self.place.set(self.rt.types.create(constructor, parts, self.form.into())?)
    }
}

impl From<Form> for Counts {
    fn from(form: Form) -> Self {
        if form == Form::Large { Self::Large } else { Self::Plain }
    }
}
