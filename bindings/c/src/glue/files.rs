//! Files: opening them, their views and their pointers.

use super::prelude::*;

pub fn file_open(
    rt: &Runtime,
    comm: &Comm,
    name: &CStr,
    amode: i32,
    info: &Info,
    file: New<File>,
) -> Result<()> {
    file.set(rt.files.open(comm, name, Amode(amode), info)?)
}

pub fn file_close(rt: &Runtime, file: InOut<Handle<File>>) -> Result<()> {
    file.update(|file| rt.files.close(file))
}

pub fn file_delete(rt: &Runtime, name: &CStr, _: &Info) -> Result<()> {
    rt.files.delete(name)
}

pub fn file_set_size(file: &File, size: i64) -> Result<()> {
    file.set_size(size)
}

pub fn file_preallocate(file: &File, size: i64) -> Result<()> {
    file.preallocate(size)
}

pub fn file_get_size(file: &File, size: Out<i64>) -> Result<()> {
    size.set(file.size()?)
}

pub fn file_get_group(rt: &Runtime, file: &File, group: Out<Handle<Group>>) -> Result<()> {
    group.set(rt.groups.add(file.group().clone())?)
}

pub fn file_get_amode(file: &File, amode: Out<i32>) -> Result<()> {
    amode.set(file.amode().0)
}

pub fn file_set_info(file: &File, info: &Info) -> Result<()> {
    file.set_info(info)
}

pub fn file_get_info(file: &File, info: Out<Handle<Info>>) -> Result<()> {
    info.set(file.info().into_handle()?)
}

pub fn file_set_view(
    file: &File,
    displacement: i64,
    etype: Handle<Datatype>,
    filetype: Handle<Datatype>,
    datarep: &str,
    info: &Info,
) -> Result<()> {
    let view = FileView { displacement, etype, filetype, datarep: datarep.into() };
    file.set_view(view, info)
}

pub fn file_get_view(
    file: &File,
    displacement: Out<i64>,
    etype: Out<Handle<Datatype>>,
    filetype: Out<Handle<Datatype>>,
    datarep: OutString,
) -> Result<()> {
    let view = file.view()?;
    datarep.set(view.datarep);
    displacement.set(view.displacement).and(etype.set(view.etype)).and(filetype.set(view.filetype))
}

pub fn file_get_type_extent(file: &File, datatype: &Rc<Datatype>, extent: Out<i64>) -> Result<()> {
    extent.set(file.type_extent(datatype)?)
}

pub fn file_seek(file: &File, offset: i64, whence: i32) -> Result<()> {
    file.seek(offset, Whence::from_raw(whence)?)
}

pub fn file_seek_shared(file: &File, offset: i64, whence: i32) -> Result<()> {
    file.seek_shared(offset, Whence::from_raw(whence)?)
}

pub fn file_get_position(file: &File, offset: Out<i64>) -> Result<()> {
    offset.set(file.position()?)
}

pub fn file_get_position_shared(file: &File, offset: Out<i64>) -> Result<()> {
    offset.set(file.shared_position()?)
}

pub fn file_get_byte_offset(file: &File, offset: i64, bytes: Out<i64>) -> Result<()> {
    bytes.set(file.byte_offset(offset)?)
}

pub fn file_set_atomicity(file: &File, atomic: bool) -> Result<()> {
    file.set_atomic(atomic)
}

pub fn file_get_atomicity(file: &File, atomic: Out<bool>) -> Result<()> {
    atomic.set(file.is_atomic())
}

pub fn file_sync(file: &File) -> Result<()> {
    file.sync()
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
        match extent(RawHandle(datatype.word()), &mut size, state as _) {
            constants::SUCCESS => Ok(size as i64),
            code => Err(code),
        }
    });
    let (read, write) = (conversion(form, read, state), conversion(form, write, state));
    rt.files.register_datarep(name, Datarep { read, write, extent })
}

/// Wraps a conversion function, unless it is `MPI_CONVERSION_FN_NULL`.
unsafe fn conversion(form: Form, function: Function, state: usize) -> Option<ConversionCallback> {
    let plain: callbacks::DatarepConversionFunction = function.cast().ok()?;
    let large: callbacks::DatarepConversionFunctionC = function.cast().ok()?;
    Some(Box::new(move |Conversion { memory, datatype, count, stored, position }| {
        let datatype = RawHandle(datatype.word());
        match form {
            Form::Plain => plain(memory.cast(), datatype, count, stored.cast(), position, state as _),
            Form::Large => large(memory.cast(), datatype, count.into(), stored.cast(), position, state as _),
        }
    }))
}
