//! Committing, freeing and asking about datatypes, and addresses.

use super::prelude::*;

type Type = Handle<Datatype>;

pub fn type_commit(rt: &Runtime, datatype: InOut<Type>) -> Result<()> {
    rt.types.commit(&*rt.types.get(datatype.get())?)
}

pub fn type_free(rt: &Runtime, datatype: InOut<Type>) -> Result<()> {
    datatype.update(|datatype| rt.types.free(datatype))
}

#[inline(always)]
#[doc(alias("MPI_Type_size_x"))]
pub fn type_size(datatype: &Datatype, size: Out<i64>) -> Result<()> {
    size.set_or_undefined(Some(datatype.size() as i64))
}

#[doc(alias("MPI_Type_get_extent_x"))]
pub fn type_get_extent(datatype: &Datatype, lb: Out<i64>, extent: Out<i64>) -> Result<()> {
    lb.set(datatype.lower_bound() as i64)?;
    extent.set(datatype.extent() as i64)
}

pub fn type_extent(datatype: &Datatype, extent: Out<i64>) -> Result<()> {
    extent.set(datatype.extent() as i64)
}

pub fn type_lb(datatype: &Datatype, bound: Out<i64>) -> Result<()> {
    bound.set(datatype.lower_bound() as i64)
}

pub fn type_ub(datatype: &Datatype, bound: Out<i64>) -> Result<()> {
    bound.set((datatype.lower_bound() + datatype.extent()) as i64)
}

#[doc(alias("MPI_Type_get_true_extent_x"))]
pub fn type_get_true_extent(datatype: &Datatype, lb: Out<i64>, extent: Out<i64>) -> Result<()> {
    lb.set(datatype.true_lower_bound() as i64)?;
    extent.set(datatype.true_extent() as i64)
}

pub fn type_get_envelope(
    form: Form,
    datatype: &Datatype,
    integers: Out<i64>,
    addresses: Out<i64>,
    large_counts: Option<Out<i64>>,
    datatypes: Out<i64>,
    combiner: Out<i32>,
) -> Result<()> {
    let contents = datatype.contents();
    contents.check_form(form.into())?;
    integers.set(contents.integers.len() as i64)?;
    addresses.set(contents.addresses.len() as i64)?;
    large_counts.map_or(Ok(()), |count| count.set(contents.large_counts.len() as i64))?;
    datatypes.set(contents.datatypes.len() as i64)?;
    combiner.set(contents.combiner as i32)
}

pub fn type_get_contents(
    rt: &Runtime,
    form: Form,
    datatype: &Datatype,
    integers: OutArray<i64>,
    addresses: OutArray<i64>,
    large_counts: OutArray<i64>,
    datatypes: OutArray<Type>,
) -> Result<()> {
    let contents = datatype.contents();
    contents.check_form(form.into())?;
    contents.check_room([integers.room(), addresses.room(), large_counts.room(), datatypes.room()])?;
    integers.set(contents.integers)?;
    addresses.set(contents.addresses)?;
    large_counts.set(contents.large_counts)?;
    datatypes.set(contents.datatypes.iter().map(|part| rt.types.handle(part)).collect::<Result<Vec<_>>>()?)
}

#[doc(alias("MPI_Get_elements_x"))]
pub fn get_elements(status: &Status, datatype: &Datatype, count: Out<i64>) -> Result<()> {
    count.set_or_undefined(datatype.elements_in(status)?)
}

#[doc(alias("MPI_Status_set_elements_x"))]
pub fn status_set_elements(status: &mut Status, datatype: &Datatype, count: i64) -> Result<()> {
    datatype.set_elements(status, count)
}

#[doc(alias("MPI_Address"))]
pub fn get_address(location: *const c_void, address: Out<isize>) -> Result<()> {
    address.set(location as isize)
}

pub fn aint_add(base: isize, displacement: isize) -> isize {
    base.wrapping_add(displacement)
}

pub fn aint_diff(one: isize, other: isize) -> isize {
    one.wrapping_sub(other)
}
