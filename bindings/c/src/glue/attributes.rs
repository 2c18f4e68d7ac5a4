//! The attributes and names of communicators, datatypes and windows.

use super::prelude::*;

/// A kind of object that has attributes and a name.
pub trait Named: Attributed {
    const NULL_NAME: &str;

    fn table(rt: &Runtime) -> &Table<Self>;

    fn name(&self) -> Box<[u8]>;

    fn set_name(&self, name: &[u8]);
}

macro_rules! named {
    ($($Object:ident in $subsystem:ident, $null:literal;)*) => {$(
        impl Named for $Object {
            const NULL_NAME: &str = $null;

            fn table(rt: &Runtime) -> &Table<Self> {
                &rt.$subsystem.table
            }

            fn name(&self) -> Box<[u8]> {
                self.name()
            }

            fn set_name(&self, name: &[u8]) {
                self.set_name(name);
            }
        }
    )*};
}

named! {
    Comm in comms, "MPI_COMM_NULL";
    Datatype in types, "MPI_DATATYPE_NULL";
    Win in windows, "MPI_WIN_NULL";
}

#[doc(alias("MPI_Comm_set_name", "MPI_Type_set_name", "MPI_Win_set_name"))]
pub fn set_name<T: Named>(rt: &Runtime, object: Handle<T>, name: &CStr) -> Result<()> {
    T::table(rt).get(object).map(|object| object.set_name(name.to_bytes()))
}

#[doc(alias("MPI_Comm_get_name", "MPI_Type_get_name", "MPI_Win_get_name"))]
pub fn get_name<T: Named>(rt: &Runtime, object: Handle<T>, name: OutString, len: Out<i32>) -> Result<()> {
    len.set(if object.is_null() {
        name.set(T::NULL_NAME)
    } else {
        name.set(T::table(rt).get(object)?.name())
    })
}

#[doc(alias("MPI_Comm_set_attr", "MPI_Type_set_attr", "MPI_Win_set_attr", "MPI_Attr_put"))]
pub fn set_attr<T: Named>(rt: &Runtime, object: Handle<T>, key: i32, value: *mut c_void) -> Result<()> {
    rt.attributes.set(T::table(rt), object, key, value.into())
}

#[doc(alias("MPI_Comm_get_attr", "MPI_Type_get_attr", "MPI_Win_get_attr", "MPI_Attr_get"))]
pub fn get_attr<T: Named>(
    rt: &Runtime,
    object: Handle<T>,
    key: i32,
    value: Out<Pointer>,
    flag: Out<bool>,
) -> Result<()> {
    let attribute = rt.attributes.get(T::table(rt), object, key)?;
    flag.set(attribute.is_some())?;
    attribute.map_or(Ok(()), |attribute| value.set(Pointer(attribute.pointer)))
}

#[doc(alias("MPI_Comm_delete_attr", "MPI_Type_delete_attr", "MPI_Win_delete_attr", "MPI_Attr_delete"))]
pub fn delete_attr<T: Named>(rt: &Runtime, object: Handle<T>, key: i32) -> Result<()> {
    rt.attributes.delete(T::table(rt), object, key)
}

/// The callbacks of every kind of object have one signature, and the same constants.
#[doc(alias(
    "MPI_Comm_create_keyval",
    "MPI_Type_create_keyval",
    "MPI_Win_create_keyval",
    "MPI_Keyval_create"
))]
pub unsafe fn create_keyval<T: Named>(
    rt: &Runtime,
    copy: Function,
    delete: Function,
    key: Out<i32>,
    state: *mut c_void,
) -> Result<()> {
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
    key.set(rt.attributes.create_keyval::<T>(copy, delete)?)
}

#[doc(alias("MPI_Comm_free_keyval", "MPI_Type_free_keyval", "MPI_Win_free_keyval", "MPI_Keyval_free"))]
pub fn free_keyval<T: Named>(rt: &Runtime, key: InOut<i32>) -> Result<()> {
    rt.attributes.free_keyval::<T>(key.get())?;
    key.set(constants::KEYVAL_INVALID)
}

fn succeeded(code: i32) -> Result<(), i32> {
    if code == constants::SUCCESS { Ok(()) } else { Err(code) }
}
