//! Files: opening them, their views, pointers and error handlers.

use super::errors::error_callback;
use super::prelude::*;

pub(super) type FileHandle = Handle<File>;

pub fn file_open(
    rt: &Runtime,
    comm: Handle<Comm>,
    name: &CStr,
    amode: i32,
    info: Handle<Info>,
    file: Out<FileHandle>,
) -> Result<()> {
    file.fill(|file| rt.file_open(comm, name, Amode(amode), &Info::hints(info)?).map(|opened| *file = opened))
}

pub fn file_close(rt: &Runtime, file: InOut<FileHandle>) -> Result<()> {
    file.update(|file| rt.file_close(file))
}

pub fn file_delete(rt: &Runtime, name: &CStr, info: Handle<Info>) -> Result<()> {
    Info::hints(info)?;
    rt.file_delete(name)
}

pub fn file_set_size(rt: &Runtime, file: FileHandle, size: i64) -> Result<()> {
    rt.file(file)?.set_size(rt, size)
}

pub fn file_preallocate(rt: &Runtime, file: FileHandle, size: i64) -> Result<()> {
    rt.file(file)?.preallocate(rt, size)
}

pub fn file_get_size(rt: &Runtime, file: FileHandle, size: Out<i64>) -> Result<()> {
    size.set(rt.file(file)?.size(rt)?)
}

pub fn file_get_group(rt: &Runtime, file: FileHandle, group: Out<Handle<Group>>) -> Result<()> {
    group.set(rt.add_group(rt.file(file)?.group().clone())?)
}

pub fn file_get_amode(rt: &Runtime, file: FileHandle, amode: Out<i32>) -> Result<()> {
    amode.set(rt.file(file)?.amode().0)
}

pub fn file_set_info(rt: &Runtime, file: FileHandle, info: Handle<Info>) -> Result<()> {
    rt.file(file)?.set_info(rt, &Info::hints(info)?);
    Ok(())
}

pub fn file_get_info(rt: &Runtime, file: FileHandle, info: Out<Handle<Info>>) -> Result<()> {
    info.set(rt.file(file)?.info().into_handle()?)
}

pub fn file_set_view(
    rt: &Runtime,
    file: FileHandle,
    displacement: i64,
    etype: Handle<Datatype>,
    filetype: Handle<Datatype>,
    datarep: &str,
    info: Handle<Info>,
) -> Result<()> {
    let view = FileView { displacement, etype, filetype, datarep: datarep.into() };
    rt.file(file)?.set_view(rt, view, &Info::hints(info)?)
}

pub fn file_get_view(
    rt: &Runtime,
    file: FileHandle,
    displacement: Out<i64>,
    etype: Out<Handle<Datatype>>,
    filetype: Out<Handle<Datatype>>,
    datarep: OutString,
) -> Result<()> {
    let view = rt.file(file)?.view(rt)?;
    datarep.set(view.datarep);
    displacement.set(view.displacement).and(etype.set(view.etype)).and(filetype.set(view.filetype))
}

pub fn file_get_type_extent(
    rt: &Runtime,
    file: FileHandle,
    datatype: Handle<Datatype>,
    extent: Out<i64>,
) -> Result<()> {
    extent.set(rt.file(file)?.type_extent(rt, datatype)?)
}

pub fn file_seek(rt: &Runtime, file: FileHandle, offset: i64, whence: i32) -> Result<()> {
    rt.file(file)?.seek(rt, offset, Whence::from_raw(whence)?)
}

pub fn file_seek_shared(rt: &Runtime, file: FileHandle, offset: i64, whence: i32) -> Result<()> {
    rt.file(file)?.seek_shared(rt, offset, Whence::from_raw(whence)?)
}

pub fn file_get_position(rt: &Runtime, file: FileHandle, offset: Out<i64>) -> Result<()> {
    offset.set(rt.file(file)?.position()?)
}

pub fn file_get_position_shared(rt: &Runtime, file: FileHandle, offset: Out<i64>) -> Result<()> {
    offset.set(rt.file(file)?.shared_position(rt))
}

pub fn file_get_byte_offset(rt: &Runtime, file: FileHandle, offset: i64, bytes: Out<i64>) -> Result<()> {
    bytes.set(rt.file(file)?.byte_offset(offset)?)
}

pub fn file_set_atomicity(rt: &Runtime, file: FileHandle, atomic: bool) -> Result<()> {
    rt.file(file)?.set_atomic(rt, atomic)
}

pub fn file_get_atomicity(rt: &Runtime, file: FileHandle, atomic: Out<bool>) -> Result<()> {
    atomic.set(rt.file(file)?.is_atomic())
}

pub fn file_sync(rt: &Runtime, file: FileHandle) -> Result<()> {
    rt.file(file)?.sync(rt)
}

pub unsafe fn file_create_errhandler(
    rt: &Runtime,
    function: Function,
    out: Out<Handle<Errhandler>>,
) -> Result<()> {
    out.set(rt.create_errhandler(HandlerKind::File, error_callback(function)?)?)
}

pub fn file_set_errhandler(rt: &Runtime, file: FileHandle, handler: Handle<Errhandler>) -> Result<()> {
    rt.file_set_errhandler(file, handler)
}

pub fn file_get_errhandler(rt: &Runtime, file: FileHandle, out: Out<Handle<Errhandler>>) -> Result<()> {
    out.set(rt.file_get_errhandler(file)?)
}

pub fn file_call_errhandler(rt: &Runtime, file: FileHandle, code: i32) -> Result<()> {
    rt.file_call_errhandler(file, code)
}

pub unsafe fn register_datarep(
    rt: &Runtime,
    form: Form,
    name: &str,
    read: Function,
    write: Function,
    extent: Function,
    state: *mut c_void,
) -> Result<()> {
    let (extent, state): (callbacks::DatarepExtentFunction, _) = (extent.cast()?, state as usize);
    let extent = Box::new(move |datatype: Handle<Datatype>| {
        let mut size = 0;
        match extent(RawHandle(datatype.raw() as usize), &mut size, state as _) {
            constants::SUCCESS => Ok(size as i64),
            code => Err(code),
        }
    });
    let (read, write) = (conversion(form, read, state), conversion(form, write, state));
    rt.register_datarep(name, Datarep { read, write, extent })
}

/// Wraps a conversion function, unless it is `MPI_CONVERSION_FN_NULL`.
unsafe fn conversion(form: Form, function: Function, state: usize) -> Option<ConversionCallback> {
    let plain: callbacks::DatarepConversionFunction = function.cast().ok()?;
    let large: callbacks::DatarepConversionFunctionC = function.cast().ok()?;
    Some(Box::new(move |Conversion { memory, datatype, count, stored, position }| {
        let datatype = RawHandle(datatype.raw() as usize);
        match form {
            Form::Plain => plain(memory.cast(), datatype, count, stored.cast(), position, state as _),
            Form::Large => large(memory.cast(), datatype, count.into(), stored.cast(), position, state as _),
        }
    }))
}
