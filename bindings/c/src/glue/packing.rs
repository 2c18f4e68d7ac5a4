//! Packing and unpacking.

use super::prelude::*;

pub unsafe fn pack(
    rt: &Runtime,
    data: Data,
    out: *mut c_void,
    size: i64,
    position: InOut<i64>,
    comm: Handle<Comm>,
) -> Result<()> {
    rt.comm(comm)?;
    position.set(rt.pack(None, data, packed(out, size, &position))?)
}

pub unsafe fn unpack(
    rt: &Runtime,
    from: *const c_void,
    size: i64,
    position: InOut<i64>,
    data: Data,
    comm: Handle<Comm>,
) -> Result<()> {
    rt.comm(comm)?;
    position.set(rt.unpack(None, packed(from, size, &position), data)?)
}

pub fn pack_size(
    rt: &Runtime,
    count: i64,
    datatype: Handle<Datatype>,
    comm: Handle<Comm>,
    size: Out<i64>,
) -> Result<()> {
    rt.comm(comm)?;
    size.set_or_undefined(Some(rt.pack_size(None, count, datatype)?))
}

pub unsafe fn pack_external(
    rt: &Runtime,
    datarep: &str,
    data: Data,
    out: *mut c_void,
    size: i64,
    position: InOut<i64>,
) -> Result<()> {
    position.set(rt.pack(Some(datarep), data, packed(out, size, &position))?)
}

pub unsafe fn unpack_external(
    rt: &Runtime,
    datarep: &str,
    from: *const c_void,
    size: i64,
    position: InOut<i64>,
    data: Data,
) -> Result<()> {
    position.set(rt.unpack(Some(datarep), packed(from, size, &position), data)?)
}

pub fn pack_external_size(
    rt: &Runtime,
    datarep: &str,
    count: i64,
    datatype: Handle<Datatype>,
    size: Out<i64>,
) -> Result<()> {
    size.set(rt.pack_size(Some(datarep), count, datatype)?)
}

fn packed(base: *const c_void, size: i64, position: &InOut<i64>) -> Packed {
    Packed { base: base.cast_mut().cast(), size, position: position.get() }
}
