//! Committing, freeing and asking about datatypes, and addresses.

use std::ffi::CStr;

use super::prelude::*;

type Type = Handle<Datatype>;

pub fn type_commit(rt: &Runtime, datatype: InOut<Type>) -> Result<()> {
    rt.type_commit(datatype.get())
}

pub fn type_free(rt: &Runtime, datatype: InOut<Type>) -> Result<()> {
    datatype.update(|datatype| rt.type_free(datatype))
}

#[inline(always)]
pub fn type_size(rt: &Runtime, datatype: Type, size: Out<i64>) -> Result<()> {
    size.set_or_undefined(Some(rt.datatype(datatype)?.size() as i64))
}

pub fn type_size_x(rt: &Runtime, datatype: Type, size: Out<i64>) -> Result<()> {
    type_size(rt, datatype, size)
}

pub fn type_get_extent(rt: &Runtime, datatype: Type, lb: Out<i64>, extent: Out<i64>) -> Result<()> {
    let datatype = rt.datatype(datatype)?;
    lb.set(datatype.lower_bound() as i64)?;
    extent.set(datatype.extent() as i64)
}

pub fn type_get_extent_x(rt: &Runtime, datatype: Type, lb: Out<i64>, extent: Out<i64>) -> Result<()> {
    type_get_extent(rt, datatype, lb, extent)
}

pub fn type_get_true_extent(rt: &Runtime, datatype: Type, lb: Out<i64>, extent: Out<i64>) -> Result<()> {
    let datatype = rt.datatype(datatype)?;
    lb.set(datatype.true_lower_bound() as i64)?;
    extent.set(datatype.true_extent() as i64)
}

pub fn type_get_true_extent_x(rt: &Runtime, datatype: Type, lb: Out<i64>, extent: Out<i64>) -> Result<()> {
    type_get_true_extent(rt, datatype, lb, extent)
}

pub fn type_get_envelope(
    rt: &Runtime,
    form: Form,
    datatype: Type,
    integers: Out<i64>,
    addresses: Out<i64>,
    large_counts: Option<Out<i64>>,
    datatypes: Out<i64>,
    combiner: Out<i32>,
) -> Result<()> {
    let datatype = rt.datatype(datatype)?;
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
    datatype: Type,
    _max_integers: i64,
    _max_addresses: i64,
    _max_large_counts: i64,
    _max_datatypes: i64,
    integers: OutArray<i64>,
    addresses: OutArray<i64>,
    large_counts: OutArray<i64>,
    datatypes: OutArray<Type>,
) -> Result<()> {
    let datatype = rt.datatype(datatype)?;
    let contents = datatype.contents();
    contents.check_form(form.into())?;
    contents.check_room([integers.room(), addresses.room(), large_counts.room(), datatypes.room()])?;
    integers.set(contents.integers)?;
    addresses.set(contents.addresses)?;
    large_counts.set(contents.large_counts)?;
    datatypes.set(contents.datatypes.iter().map(|part| rt.type_handle(part)).collect::<Result<Vec<_>>>()?)
}

pub fn type_set_name(rt: &Runtime, datatype: Type, name: &CStr) -> Result<()> {
    rt.type_set_name(datatype, name.to_bytes())
}

pub fn type_get_name(rt: &Runtime, datatype: Type, name: OutString, length: Out<i32>) -> Result<()> {
    length.set(name.set(rt.type_get_name(datatype)?))
}

pub fn get_elements(rt: &Runtime, status: &Status, datatype: Type, count: Out<i64>) -> Result<()> {
    count.set_or_undefined(rt.datatype(datatype)?.elements_in(status)?)
}

pub fn get_elements_x(rt: &Runtime, status: &Status, datatype: Type, count: Out<i64>) -> Result<()> {
    get_elements(rt, status, datatype, count)
}

pub fn status_set_elements(rt: &Runtime, status: &mut Status, datatype: Type, count: i64) -> Result<()> {
    rt.datatype(datatype)?.set_elements(status, count)
}

pub fn status_set_elements_x(rt: &Runtime, status: &mut Status, datatype: Type, count: i64) -> Result<()> {
    status_set_elements(rt, status, datatype, count)
}

pub fn get_address(location: *const c_void, address: Out<isize>) -> Result<()> {
    address.set(location as isize)
}

pub fn aint_add(base: isize, displacement: isize) -> isize {
    base.wrapping_add(displacement)
}

pub fn aint_diff(one: isize, other: isize) -> isize {
    one.wrapping_sub(other)
}
