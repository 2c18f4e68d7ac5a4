//! The tool interface: events and their sources. None takes any hint, so every info is empty.

use std::ptr::NonNull;
use std::sync::Arc;

use ferry_runtime::tool::{
    self, Binding, EVENTS, Listing, Registration, SOURCE, Source, Verbosity, at, index_of,
};

use super::prelude::*;
use super::tool_listing::{Wanted, bound_comm, give};

type Registered = Handle<Registration>;

pub fn t_source_get_num(rt: &Runtime, count: Out<i32>) -> Result<()> {
    rt.tool.listing()?;
    count.set(SOURCE.len() as i32)
}

pub fn t_source_get_info(
    rt: &Runtime,
    index: i32,
    name: Text,
    description: Text,
    ordering: Wanted,
    rate: Wanted<i64>,
    most: Wanted<i64>,
    info: Wanted<Handle<Info>>,
) -> Result<()> {
    rt.tool.listing()?;
    let source = at(&SOURCE, index)?;
    name.set(source.name)?;
    description.set(source.description)?;
    give(ordering, constants::T_SOURCE_ORDERED)?;
    give(rate, Source::RATE)?;
    give(most, i64::MAX)?;
    no_hints(info)
}

pub fn t_source_get_timestamp(rt: &Runtime, index: i32, time: Out<i64>) -> Result<()> {
    rt.tool.listing()?;
    time.set(at(&SOURCE, index)?.now())
}

pub fn t_event_get_num(rt: &Runtime, count: Out<i32>) -> Result<()> {
    rt.tool.listing()?;
    count.set(EVENTS.len() as i32)
}

pub fn t_event_get_index(rt: &Runtime, name: &CStr, index: Out<i32>) -> Result<()> {
    rt.tool.listing()?;
    index.set(index_of(EVENTS, |event| event.name.as_bytes() == name.to_bytes())?)
}

pub unsafe fn t_event_get_info(
    rt: &Runtime,
    index: i32,
    name: Text,
    verbosity: Wanted,
    datatypes: OutArrayStart<Handle<Datatype>>,
    displacements: OutArrayStart<isize>,
    count: Option<InOut<i32>>,
    enumeration: Wanted<RawHandle>,
    info: Wanted<Handle<Info>>,
    description: Text,
    binding: Wanted,
) -> Result<()> {
    rt.tool.listing()?;
    let (event, elements) = (at(EVENTS, index)?, tool::EventData::ELEMENTS);
    name.set(event.name)?;
    description.set(event.description)?;
    if let Some(count) = count {
        let room = |address: usize| if address == 0 { 0 } else { count.get().max(0) as usize };
        let rooms = (room(datatypes.address()), room(displacements.address()));
        datatypes.with_len(rooms.0)?.set(elements.iter().map(|(_, datatype, _)| *datatype))?;
        displacements.with_len(rooms.1)?.set(elements.iter().map(|(.., place)| place.start as isize))?;
        count.set(elements.len() as i32)?;
    }
    give(verbosity, Verbosity::UserBasic as i32)?;
    give(enumeration, RawHandle(Listing::EVENT_ELEMENTS))?;
    give(binding, Binding::Comm as i32)?;
    no_hints(info)
}

pub unsafe fn t_event_handle_alloc(
    rt: &Runtime,
    index: i32,
    object: *mut c_void,
    info: Handle<Info>,
    out: Out<Registered>,
) -> Result<()> {
    Info::hints(info)?;
    out.set(rt.tool.add_registration(index, || bound_comm(rt, object))?)
}

pub unsafe fn t_event_handle_free(
    rt: &Runtime,
    handle: Registered,
    data: *mut c_void,
    function: Function,
) -> Result<()> {
    let data = data.expose_provenance();
    let wrap = |function: callbacks::TEventFreeCbFunction| -> tool::FreeCallback {
        Box::new(move |handle, safety| function(RawHandle(handle as usize), safety, data as *mut c_void))
    };
    rt.tool.free_registration(handle, function.cast().ok().map(wrap))
}

pub fn t_event_handle_set_info(rt: &Runtime, handle: Registered, info: Handle<Info>) -> Result<()> {
    rt.tool.registration(handle)?;
    Info::hints(info).map(drop)
}

pub fn t_event_handle_get_info(rt: &Runtime, handle: Registered, info: Out<Handle<Info>>) -> Result<()> {
    rt.tool.registration(handle)?;
    no_hints(Some(info))
}

pub unsafe fn t_event_register_callback(
    rt: &Runtime,
    handle: Registered,
    safety: i32,
    info: Handle<Info>,
    data: *mut c_void,
    function: Function,
) -> Result<()> {
    t_event_handle_set_info(rt, handle, info)?;
    let wrap = |function: callbacks::TEventCbFunction| tool::Callback {
        function: Arc::new(move |event, handle, safety, data| {
            function(RawHandle(event), RawHandle(handle as usize), safety, data as *mut c_void)
        }),
        data: data.expose_provenance(),
    };
    rt.tool.registration(handle)?.set_callback(safety, function.cast().ok().map(wrap))
}

pub fn t_event_callback_set_info(
    rt: &Runtime,
    handle: Registered,
    safety: i32,
    info: Handle<Info>,
) -> Result<()> {
    t_event_handle_set_info(rt, handle, info).and(Registration::check_safety(safety))
}

pub fn t_event_callback_get_info(
    rt: &Runtime,
    handle: Registered,
    safety: i32,
    info: Out<Handle<Info>>,
) -> Result<()> {
    rt.tool.registration(handle).and(Registration::check_safety(safety))?;
    no_hints(Some(info))
}

pub unsafe fn t_event_set_dropped_handler(
    rt: &Runtime,
    handle: Registered,
    function: Function,
) -> Result<()> {
    let wrap = |function: callbacks::TEventDroppedCbFunction| -> tool::DroppedCallback {
        Arc::new(move |count, handle, safety, data| {
            function(count, RawHandle(handle as usize), 0, safety, data as *mut c_void)
        })
    };
    rt.tool.registration(handle)?.set_dropped_handler(function.cast().ok().map(wrap));
    Ok(())
}

pub unsafe fn t_event_read(
    rt: &Runtime,
    event: RawHandle,
    index: i32,
    buffer: NonNull<c_void>,
) -> Result<()> {
    let bytes = rt.tool.event(event.0)?.0.to_bytes();
    let element = &bytes[at(&tool::EventData::ELEMENTS, index)?.2.clone()];
    buffer.as_ptr().copy_from_nonoverlapping(element.as_ptr().cast(), element.len());
    Ok(())
}

pub unsafe fn t_event_copy(rt: &Runtime, event: RawHandle, buffer: NonNull<c_void>) -> Result<()> {
    buffer.cast().write_unaligned(rt.tool.event(event.0)?.0);
    Ok(())
}

pub fn t_event_get_timestamp(rt: &Runtime, event: RawHandle, time: Out<i64>) -> Result<()> {
    time.set(rt.tool.event(event.0)?.1)
}

pub fn t_event_get_source(rt: &Runtime, event: RawHandle, source: Out<i32>) -> Result<()> {
    rt.tool.event(event.0)?;
    source.set(0)
}

fn no_hints(info: Wanted<Handle<Info>>) -> Result<()> {
    info.map_or(Ok(()), |info| info.set(Info::default().into_handle()?))
}
