//! Attribute keys and values.

use super::prelude::*;

pub unsafe fn comm_create_keyval(
    rt: &Runtime,
    copy: Function,
    delete: Function,
    key: Out<i32>,
    state: *mut c_void,
) -> Result<()> {
    key.set(create::<Comm>(rt, copy, delete, state)?)
}

pub fn comm_free_keyval(rt: &Runtime, key: InOut<i32>) -> Result<()> {
    free::<Comm>(rt, key)
}

pub fn comm_set_attr(rt: &Runtime, comm: Handle<Comm>, key: i32, value: *mut c_void) -> Result<()> {
    rt.set_attribute(comm, key, value.into())
}

pub fn comm_get_attr(
    rt: &Runtime,
    comm: Handle<Comm>,
    key: i32,
    value: Out<Pointer>,
    flag: Out<bool>,
) -> Result<()> {
    found(rt.attribute(comm, key)?, value, flag)
}

pub fn comm_delete_attr(rt: &Runtime, comm: Handle<Comm>, key: i32) -> Result<()> {
    rt.delete_attribute(comm, key)
}

pub unsafe fn type_create_keyval(
    rt: &Runtime,
    copy: Function,
    delete: Function,
    key: Out<i32>,
    state: *mut c_void,
) -> Result<()> {
    key.set(create::<Datatype>(rt, copy, delete, state)?)
}

pub fn type_free_keyval(rt: &Runtime, key: InOut<i32>) -> Result<()> {
    free::<Datatype>(rt, key)
}

pub fn type_set_attr(rt: &Runtime, datatype: Handle<Datatype>, key: i32, value: *mut c_void) -> Result<()> {
    rt.set_attribute(datatype, key, value.into())
}

pub fn type_get_attr(
    rt: &Runtime,
    datatype: Handle<Datatype>,
    key: i32,
    value: Out<Pointer>,
    flag: Out<bool>,
) -> Result<()> {
    found(rt.attribute(datatype, key)?, value, flag)
}

pub fn type_delete_attr(rt: &Runtime, datatype: Handle<Datatype>, key: i32) -> Result<()> {
    rt.delete_attribute(datatype, key)
}

pub unsafe fn keyval_create(
    rt: &Runtime,
    copy: Function,
    delete: Function,
    key: Out<i32>,
    state: *mut c_void,
) -> Result<()> {
    key.set(create::<Comm>(rt, copy, delete, state)?)
}

pub fn keyval_free(rt: &Runtime, key: InOut<i32>) -> Result<()> {
    free::<Comm>(rt, key)
}

pub fn attr_put(rt: &Runtime, comm: Handle<Comm>, key: i32, value: *mut c_void) -> Result<()> {
    rt.set_attribute(comm, key, value.into())
}

pub fn attr_get(
    rt: &Runtime,
    comm: Handle<Comm>,
    key: i32,
    value: Out<Pointer>,
    flag: Out<bool>,
) -> Result<()> {
    found(rt.attribute(comm, key)?, value, flag)
}

pub fn attr_delete(rt: &Runtime, comm: Handle<Comm>, key: i32) -> Result<()> {
    rt.delete_attribute(comm, key)
}

/// Makes a key. The callbacks of every kind of object have one signature, and the same constants.
pub(super) unsafe fn create<T: Object>(
    rt: &Runtime,
    copy: Function,
    delete: Function,
    state: *mut c_void,
) -> Result<i32> {
    let state = state as usize;
    let copy: CopyCallback = match copy.0.addr() {
        constants::COMM_NULL_COPY_FN => Box::new(|_, _, _| Ok(None)),
        constants::COMM_DUP_FN => Box::new(|_, _, value| Ok(Some(*value))),
        _ => {
            let copy: callbacks::CommCopyAttrFunction = copy.cast()?;
            Box::new(move |object, key, value| {
                let (mut out, mut flag) = (std::ptr::null_mut::<c_void>(), 0);
                let object = RawHandle(object as usize);
                succeeded(copy(
                    object,
                    key,
                    state as _,
                    value.as_pointer(),
                    (&raw mut out).cast(),
                    &mut flag,
                ))?;
                Ok((flag != 0).then(|| value.copied_as(out)))
            })
        }
    };
    let delete: DeleteCallback = match delete.0.addr() {
        constants::COMM_NULL_DELETE_FN => Box::new(|_, _, _| Ok(())),
        _ => {
            let delete: callbacks::CommDeleteAttrFunction = delete.cast()?;
            Box::new(move |object, key, value| {
                succeeded(delete(RawHandle(object as usize), key, value.as_pointer(), state as _))
            })
        }
    };
    rt.create_keyval::<T>(copy, delete)
}

pub(super) fn free<T: Object>(rt: &Runtime, key: InOut<i32>) -> Result<()> {
    rt.free_keyval::<T>(key.get())?;
    key.set(constants::KEYVAL_INVALID)
}

pub(super) fn found(attribute: Option<Attribute>, value: Out<Pointer>, flag: Out<bool>) -> Result<()> {
    flag.set(attribute.is_some())?;
    attribute.map_or(Ok(()), |attribute| value.set(Pointer(attribute.pointer)))
}

fn succeeded(code: i32) -> Result<(), i32> {
    if code == constants::SUCCESS { Ok(()) } else { Err(code) }
}
