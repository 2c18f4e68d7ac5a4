//! Packing and unpacking.

use super::prelude::*;

#[inline(always)]
pub unsafe fn pack(
    rt: &Runtime,
    data: Data,
    out: *mut u8,
    size: i64,
    position: InOut<i64>,
    _: &Comm,
) -> Result<()> {
    position.set(rt.types.pack(None, data, packed(out, size, &position))?)
}

#[inline(always)]
pub unsafe fn unpack(
    rt: &Runtime,
    from: *mut u8,
    size: i64,
    position: InOut<i64>,
    data: Data,
    _: &Comm,
) -> Result<()> {
    position.set(rt.types.unpack(None, packed(from, size, &position), data)?)
}

pub fn pack_size(
    rt: &Runtime,
    count: i64,
    datatype: Handle<Datatype>,
    _: &Comm,
    size: Out<i64>,
) -> Result<()> {
    size.set_or_undefined(Some(rt.types.pack_size(None, count, datatype)?))
}

pub unsafe fn pack_external(
    rt: &Runtime,
    datarep: &str,
    data: Data,
    out: *mut u8,
    size: i64,
    position: InOut<i64>,
) -> Result<()> {
    position.set(rt.types.pack(Some(datarep), data, packed(out, size, &position))?)
}

pub unsafe fn unpack_external(
    rt: &Runtime,
    datarep: &str,
    from: *mut u8,
    size: i64,
    position: InOut<i64>,
    data: Data,
) -> Result<()> {
    position.set(rt.types.unpack(Some(datarep), packed(from, size, &position), data)?)
}

pub fn pack_external_size(
    rt: &Runtime,
    datarep: &str,
    count: i64,
    datatype: Handle<Datatype>,
    size: Out<i64>,
) -> Result<()> {
    size.set(rt.types.pack_size(Some(datarep), count, datatype)?)
}

#[inline]
fn packed(base: *mut u8, size: i64, position: &InOut<i64>) -> Packed {
    Packed { base, size, position: position.get() }
}
