//! Making datatypes.

use super::prelude::*;

type Type = Handle<Datatype>;

pub fn type_contiguous(rt: &Runtime, form: Form, count: i64, old: Type, new: Out<Type>) -> Result<()> {
    new.set(rt.type_create(Constructor::Contiguous { count }, &[old], form.into())?)
}

pub fn type_vector(
    rt: &Runtime,
    form: Form,
    count: i64,
    length: i64,
    stride: i64,
    old: Type,
    new: Out<Type>,
) -> Result<()> {
    new.set(rt.type_create(Constructor::Vector { count, length, stride }, &[old], form.into())?)
}

pub fn type_create_hvector(
    rt: &Runtime,
    form: Form,
    count: i64,
    length: i64,
    stride: i64,
    old: Type,
    new: Out<Type>,
) -> Result<()> {
    new.set(rt.type_create(Constructor::Hvector { count, length, stride }, &[old], form.into())?)
}

pub fn type_indexed(
    rt: &Runtime,
    form: Form,
    _count: i64,
    lengths: Vec<i64>,
    displacements: Vec<i64>,
    old: Type,
    new: Out<Type>,
) -> Result<()> {
    new.set(rt.type_create(Constructor::Indexed { lengths, displacements }, &[old], form.into())?)
}

pub fn type_create_hindexed(
    rt: &Runtime,
    form: Form,
    _count: i64,
    lengths: Vec<i64>,
    displacements: Vec<i64>,
    old: Type,
    new: Out<Type>,
) -> Result<()> {
    new.set(rt.type_create(Constructor::Hindexed { lengths, displacements }, &[old], form.into())?)
}

pub fn type_create_indexed_block(
    rt: &Runtime,
    form: Form,
    _count: i64,
    length: i64,
    displacements: Vec<i64>,
    old: Type,
    new: Out<Type>,
) -> Result<()> {
    new.set(rt.type_create(Constructor::IndexedBlock { length, displacements }, &[old], form.into())?)
}

pub fn type_create_hindexed_block(
    rt: &Runtime,
    form: Form,
    _count: i64,
    length: i64,
    displacements: Vec<i64>,
    old: Type,
    new: Out<Type>,
) -> Result<()> {
    new.set(rt.type_create(Constructor::HindexedBlock { length, displacements }, &[old], form.into())?)
}

pub fn type_create_struct(
    rt: &Runtime,
    form: Form,
    _count: i64,
    lengths: Vec<i64>,
    displacements: Vec<i64>,
    types: Vec<Type>,
    new: Out<Type>,
) -> Result<()> {
    new.set(rt.type_create(Constructor::Struct { lengths, displacements }, &types, form.into())?)
}

pub fn type_create_subarray(
    rt: &Runtime,
    form: Form,
    _ndims: i32,
    sizes: Vec<i64>,
    subsizes: Vec<i64>,
    starts: Vec<i64>,
    order: i32,
    old: Type,
    new: Out<Type>,
) -> Result<()> {
    let subarray = Subarray { sizes, subsizes, starts, order: Order::from_raw(order)? };
    new.set(rt.type_create(Constructor::Subarray(subarray), &[old], form.into())?)
}

pub fn type_create_darray(
    rt: &Runtime,
    form: Form,
    size: i32,
    rank: i32,
    _ndims: i32,
    gsizes: Vec<i64>,
    distribs: Array<i32>,
    dargs: Vec<i32>,
    psizes: Vec<i32>,
    order: i32,
    old: Type,
    new: Out<Type>,
) -> Result<()> {
    let distribs = distribs.iter().map(Distribution::from_raw).collect::<Result<_>>()?;
    let darray = Darray { size, rank, gsizes, distribs, dargs, psizes, order: Order::from_raw(order)? };
    new.set(rt.type_create(Constructor::Darray(darray), &[old], form.into())?)
}

pub fn type_create_resized(
    rt: &Runtime,
    form: Form,
    old: Type,
    lower_bound: i64,
    extent: i64,
    new: Out<Type>,
) -> Result<()> {
    new.set(rt.type_create(Constructor::Resized { lower_bound, extent }, &[old], form.into())?)
}

pub fn type_dup(rt: &Runtime, old: Type, new: Out<Type>) -> Result<()> {
    new.set(rt.type_dup(old)?)
}

pub fn type_create_f90_integer(rt: &Runtime, range: i32, new: Out<Type>) -> Result<()> {
    new.set(rt.type_create_f90(FortranKind::Integer { range })?)
}

pub fn type_create_f90_real(rt: &Runtime, precision: i32, range: i32, new: Out<Type>) -> Result<()> {
    new.set(rt.type_create_f90(FortranKind::Real { precision, range })?)
}

pub fn type_create_f90_complex(rt: &Runtime, precision: i32, range: i32, new: Out<Type>) -> Result<()> {
    new.set(rt.type_create_f90(FortranKind::Complex { precision, range })?)
}

pub fn type_match_size(rt: &Runtime, typeclass: i32, size: i32, found: Out<Type>) -> Result<()> {
    found.set(rt.type_match_size(typeclass, size)?)
}

pub fn type_get_value_index(rt: &Runtime, value: Type, index: Type, pair: Out<Type>) -> Result<()> {
    pair.set(rt.type_get_value_index(value, index)?)
}

impl From<Form> for Counts {
    fn from(form: Form) -> Self {
        if form == Form::Large { Self::Large } else { Self::Plain }
    }
}
