//! The tool interface: control and performance variables.

use std::ptr::NonNull;

use ferry_runtime::tool::{
    Binding, Control, Counter, PERFORMANCE, PerformanceSession, Setting, Verbosity, at, index_of,
};

use super::prelude::*;
use super::tool_listing::{Wanted, bound_comm, give};

type Owner = Handle<PerformanceSession>;

pub fn t_cvar_get_num(rt: &Runtime, count: Out<i32>) -> Result<()> {
    count.set(rt.tool.listing()?.controls.len() as i32)
}

pub fn t_cvar_get_index(rt: &Runtime, name: &CStr, index: Out<i32>) -> Result<()> {
    index.set(index_of(&rt.tool.listing()?.controls, |control| {
        control.declared.name.as_bytes() == name.to_bytes()
    })?)
}

pub fn t_cvar_get_info(
    rt: &Runtime,
    index: i32,
    name: Text,
    verbosity: Wanted,
    datatype: Wanted<Handle<Datatype>>,
    enumeration: Wanted<RawHandle>,
    description: Text,
    binding: Wanted,
    scope: Wanted,
) -> Result<()> {
    let control = at(&rt.tool.listing()?.controls, index)?;
    name.set(&control.declared.name)?;
    description.set(control.declared.help())?;
    give(verbosity, control.verbosity as i32)?;
    give(datatype, control.datatype)?;
    give(enumeration, RawHandle(control.enumeration))?;
    give(binding, Binding::Process as i32)?;
    give(scope, control.scope as i32)
}

pub fn t_cvar_handle_alloc(
    rt: &Runtime,
    index: i32,
    _: *mut c_void,
    out: Out<Handle<Control>>,
    count: Out<i32>,
) -> Result<()> {
    let handle = rt.tool.add_control(index)?;
    count.set(rt.tool.control(handle)?.count as i32)?;
    out.set(handle)
}

pub fn t_cvar_handle_free(rt: &Runtime, handle: InOut<Handle<Control>>) -> Result<()> {
    handle.free(|handle| rt.tool.free_control(handle))
}

pub unsafe fn t_cvar_read(rt: &Runtime, handle: Handle<Control>, buffer: NonNull<c_void>) -> Result<()> {
    let bytes = match rt.tool.read_control(handle)? {
        Setting::Narrow(number) => number.to_ne_bytes().into(),
        Setting::Wide(number) => number.to_ne_bytes().into(),
        Setting::Text(text) => (text + "\0").into_bytes(),
    };
    buffer.as_ptr().cast::<u8>().copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
    Ok(())
}

pub unsafe fn t_cvar_write(rt: &Runtime, handle: Handle<Control>, buffer: *const c_void) -> Result<()> {
    let (datatype, buffer) = (rt.tool.control(handle)?.datatype, NonNull::from_c(buffer.cast_mut(), "buf")?);
    let setting = match datatype {
        it if it == Datatype::CHAR => {
            Setting::Text(<&str>::from_c(buffer.as_ptr().cast_const().cast::<c_char>(), "buf")?.into())
        }
        it if it == Datatype::INT => Setting::Narrow(buffer.cast().read_unaligned()),
        _ => Setting::Wide(buffer.cast().read_unaligned()),
    };
    rt.tool.write_control(handle, setting)
}

pub fn t_pvar_get_num(rt: &Runtime, count: Out<i32>) -> Result<()> {
    rt.tool.listing()?;
    count.set(PERFORMANCE.len() as i32)
}

pub fn t_pvar_get_index(rt: &Runtime, name: &CStr, class: i32, index: Out<i32>) -> Result<()> {
    rt.tool.listing()?;
    index.set(index_of(PERFORMANCE, |info| {
        info.name.as_bytes() == name.to_bytes() && info.class as i32 == class
    })?)
}

pub fn t_pvar_get_info(
    rt: &Runtime,
    index: i32,
    name: Text,
    verbosity: Wanted,
    class: Wanted,
    datatype: Wanted<Handle<Datatype>>,
    enumeration: Wanted<RawHandle>,
    description: Text,
    binding: Wanted,
    read_only: Wanted<bool>,
    continuous: Wanted<bool>,
    atomic: Wanted<bool>,
) -> Result<()> {
    rt.tool.listing()?;
    let info = at(PERFORMANCE, index)?;
    name.set(info.name)?;
    description.set(info.description)?;
    give(verbosity, Verbosity::UserBasic as i32)?;
    give(class, info.class as i32)?;
    give(datatype, Datatype::UNSIGNED_LONG_LONG)?;
    give(enumeration, RawHandle(constants::T_ENUM_NULL))?;
    give(binding, info.binding() as i32)?;
    give(read_only, false)?;
    give(continuous, false)?;
    give(atomic, true)
}

pub fn t_pvar_session_create(rt: &Runtime, session: Out<Owner>) -> Result<()> {
    session.set(rt.tool.add_performance_session()?)
}

pub fn t_pvar_session_free(rt: &Runtime, session: InOut<Owner>) -> Result<()> {
    session.free(|session| rt.tool.free_performance_session(session))
}

pub unsafe fn t_pvar_handle_alloc(
    rt: &Runtime,
    session: Owner,
    index: i32,
    object: *mut c_void,
    out: Out<Handle<Counter>>,
    count: Out<i32>,
) -> Result<()> {
    let handle = rt.tool.add_counter(session, index, || bound_comm(rt, object))?;
    count.set(rt.tool.counter(session, handle)?.with_values(|values| values.len() as i32))?;
    out.set(handle)
}

pub fn t_pvar_handle_free(rt: &Runtime, session: Owner, handle: InOut<Handle<Counter>>) -> Result<()> {
    rt.tool.free_counter(session, handle.get())?;
    handle.set(Handle::NULL)
}

pub fn t_pvar_start(rt: &Runtime, session: Owner, handle: Handle<Counter>) -> Result<()> {
    rt.tool.run_counters(session, handle, true)
}

pub fn t_pvar_stop(rt: &Runtime, session: Owner, handle: Handle<Counter>) -> Result<()> {
    rt.tool.run_counters(session, handle, false)
}

pub fn t_pvar_reset(rt: &Runtime, session: Owner, handle: Handle<Counter>) -> Result<()> {
    rt.tool.reset_counters(session, handle)
}

pub unsafe fn t_pvar_read(
    rt: &Runtime,
    session: Owner,
    handle: Handle<Counter>,
    buffer: NonNull<c_void>,
) -> Result<()> {
    let counter = rt.tool.counter(session, handle)?;
    counter.with_values(|values| {
        buffer.as_ptr().copy_from_nonoverlapping(values.as_ptr().cast(), size_of_val(values))
    });
    Ok(())
}

pub unsafe fn t_pvar_readreset(
    rt: &Runtime,
    session: Owner,
    handle: Handle<Counter>,
    buffer: NonNull<c_void>,
) -> Result<()> {
    t_pvar_read(rt, session, handle, buffer)?;
    rt.tool.reset_counters(session, handle)
}

pub unsafe fn t_pvar_write(
    rt: &Runtime,
    session: Owner,
    handle: Handle<Counter>,
    buffer: *const c_void,
) -> Result<()> {
    let (counter, buffer) = (rt.tool.counter(session, handle)?, NonNull::from_c(buffer.cast_mut(), "buf")?);
    counter.with_values(|values| {
        buffer.as_ptr().copy_to_nonoverlapping(values.as_mut_ptr().cast(), size_of_val(values))
    });
    Ok(())
}
