//! The tool interface: starting it, its categories and enumerations, and its conventions.

use ferry_runtime::tool::{Category, at, index_of};

use super::prelude::*;

/// A result that the caller may not want.
pub(super) type Wanted<V = i32> = Option<Out<V>>;

pub fn t_init_thread(rt: &Runtime, required: i32, provided: Out<i32>) -> Result<()> {
    provided.set(rt.tool.init(ThreadLevel::from_raw(required)?)? as i32)
}

pub fn t_finalize(rt: &Runtime) -> Result<()> {
    rt.tool.finalize()
}

pub fn t_enum_get_info(rt: &Runtime, handle: RawHandle, count: Wanted, name: Text) -> Result<()> {
    let enumeration = rt.tool.listing()?.enumeration(handle.0)?;
    give(count, enumeration.items.len() as i32)?;
    name.set(&enumeration.name)
}

pub fn t_enum_get_item(rt: &Runtime, handle: RawHandle, index: i32, value: Wanted, name: Text) -> Result<()> {
    name.set(at(&rt.tool.listing()?.enumeration(handle.0)?.items, index)?)?;
    give(value, index)
}

pub fn t_category_get_num(rt: &Runtime, count: Out<i32>) -> Result<()> {
    count.set(rt.tool.listing()?.categories.len() as i32)
}

pub fn t_category_changed(rt: &Runtime, update: Out<i32>) -> Result<()> {
    rt.tool.listing()?;
    update.set(0)
}

pub fn t_category_get_index(rt: &Runtime, name: &CStr, index: Out<i32>) -> Result<()> {
    index.set(index_of(&rt.tool.listing()?.categories, |category| {
        category.name.as_bytes() == name.to_bytes()
    })?)
}

pub fn t_category_get_info(
    rt: &Runtime,
    index: i32,
    name: Text,
    description: Text,
    controls: Wanted,
    counters: Wanted,
    categories: Wanted,
) -> Result<()> {
    let category = category(rt, index)?;
    name.set(&category.name)?;
    description.set(&category.description)?;
    give(controls, category.controls.len() as i32)?;
    give(counters, category.counters.len() as i32)?;
    give(categories, category.categories.len() as i32)
}

pub fn t_category_get_num_events(rt: &Runtime, index: i32, count: Out<i32>) -> Result<()> {
    count.set(category(rt, index)?.events.len() as i32)
}

pub fn t_category_get_cvars(rt: &Runtime, index: i32, indices: OutArray<i32>) -> Result<()> {
    indices.set(category(rt, index)?.controls.iter().copied())
}

pub fn t_category_get_pvars(rt: &Runtime, index: i32, indices: OutArray<i32>) -> Result<()> {
    indices.set(category(rt, index)?.counters.iter().copied())
}

pub fn t_category_get_events(rt: &Runtime, index: i32, indices: OutArray<i32>) -> Result<()> {
    indices.set(category(rt, index)?.events.iter().copied())
}

pub fn t_category_get_categories(rt: &Runtime, index: i32, indices: OutArray<i32>) -> Result<()> {
    indices.set(category(rt, index)?.categories.iter().copied())
}

pub(super) fn give<V: Value>(out: Wanted<V>, value: V) -> Result<()> {
    out.map_or(Ok(()), |out| out.set(value))
}

/// Reads the `obj_handle` of something that is bound to a communicator.
pub(super) unsafe fn bound_comm(rt: &Runtime, object: *mut c_void) -> Result<Rc<Comm>> {
    rt.comms.get(InOut::<Handle<Comm>>::from_c(object.cast::<RawHandle>(), "obj_handle")?.get())
}

fn category(rt: &Runtime, index: i32) -> Result<&Category> {
    at(&rt.tool.listing()?.categories, index)
}
