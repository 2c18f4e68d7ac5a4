//! Attributes that Fortran sets and reads, and keys whose callbacks are Fortran's.
//!
//! `integer` is the size of a default integer.

use std::ffi::c_void;

use ferry_runtime::{AttributeValue, Attributed, Comm, Datatype, HandlerKind, Result, Runtime, Scope, Win};

use super::protocol::Variable;
use crate::args::{Function, RawHandle};
use crate::entry::call;
use crate::glue::attributes::Named;

type Reference = *mut c_void;
type CopyFunction =
    unsafe extern "C" fn(Reference, Reference, Reference, Reference, Reference, Reference, Reference);
type DeleteFunction = unsafe extern "C" fn(Reference, Reference, Reference, Reference, Reference);

/// The type of a procedure's attribute values and extra state.
#[derive(Clone, Copy)]
enum Values {
    Addresses,
    /// Default integers of this size, as in `MPI_ATTR_PUT`.
    Integers(usize),
}

macro_rules! procedures {
    ($($Object:ty, $owner:expr, $values:expr => $create:literal, $set:literal, $get:literal;)*) => {$(
        const _: () = {
            #[unsafe(export_name = concat!("ferry_fortran_", $create))]
            unsafe extern "C" fn create_keyval(
                copy: Function,
                delete: Function,
                key: *mut i32,
                state: i64,
                integer: usize,
            ) -> i32 {
                call($create, Scope::None, &|rt| {
                    create::<$Object>(rt, copy, delete, state, integer, $values(integer)).map(|made| *key = made)
                })
            }

            #[unsafe(export_name = concat!("ferry_fortran_", $set))]
            extern "C" fn set(object: RawHandle, key: i32, value: i64, integer: usize) -> i32 {
                let value = $values(integer).stored(value);
                call($set, scope($owner, object), &|rt| {
                    rt.attributes.set(<$Object>::table(rt), object.typed(), key, value)
                })
            }

            #[unsafe(export_name = concat!("ferry_fortran_", $get))]
            unsafe extern "C" fn get(object: RawHandle, key: i32, value: *mut i64, flag: *mut i32) -> i32 {
                call($get, scope($owner, object), &|rt| {
                    let found = rt.attributes.get(<$Object>::table(rt), object.typed(), key)?;
                    *flag = found.inspect(|found| value.write_unaligned(found.value.as_integer8())).is_some().into();
                    Ok(())
                })
            }
        };
    )*};
}

procedures! {
    Comm, Some(HandlerKind::Comm), Values::Integers => "MPI_Keyval_create", "MPI_Attr_put", "MPI_Attr_get";
    Comm, Some(HandlerKind::Comm), addresses => "MPI_Comm_create_keyval", "MPI_Comm_set_attr", "MPI_Comm_get_attr";
    Datatype, None, addresses => "MPI_Type_create_keyval", "MPI_Type_set_attr", "MPI_Type_get_attr";
    Win, Some(HandlerKind::Win), addresses => "MPI_Win_create_keyval", "MPI_Win_set_attr", "MPI_Win_get_attr";
}

impl Values {
    fn variable(self, value: i64) -> Variable {
        Variable::new(if let Self::Integers(size) = self { size } else { size_of::<isize>() }, value)
    }

    fn stored(self, value: i64) -> AttributeValue {
        match self {
            Self::Addresses => AttributeValue::Address(value as isize),
            Self::Integers(4) => AttributeValue::Integer4(value as i32),
            Self::Integers(_) => AttributeValue::Integer8(value),
        }
    }
}

unsafe fn create<T: Attributed>(
    rt: &Runtime,
    copy: Function,
    delete: Function,
    state: i64,
    integer: usize,
    values: Values,
) -> Result<i32> {
    let (copy, delete): (CopyFunction, DeleteFunction) = (copy.cast()?, delete.cast()?);
    let variables = move |object: u32, key: i32, value: &AttributeValue| {
        let [object, key, flag, code] =
            [object as i32, key, 0, 0].map(|number| Variable::new(integer, number));
        let [state, old, new] = [state, value.as_integer8(), 0].map(|number| values.variable(number));
        [object, key, state, old, new, flag, code]
    };
    rt.attributes.create_keyval::<T>(
        Box::new(move |object, key, value| {
            let [object, key, state, old, new, flag, code] = &variables(object, key, value);
            let given = old.get();
            copy(object.at(), key.at(), state.at(), old.at(), new.at(), flag.at(), code.at());
            succeeded(code)?;
            // A value that was only passed through stays what it was, so C still reads its own pointer.
            Ok((flag.get() != 0).then(|| if new.get() == given { *value } else { values.stored(new.get()) }))
        }),
        Box::new(move |object, key, value| {
            let [object, key, state, old, .., code] = &variables(object, key, value);
            delete(object.at(), key.at(), old.at(), state.at(), code.at());
            succeeded(code)
        }),
    )
}

fn succeeded(code: &Variable) -> Result<(), i32> {
    if code.get() == 0 { Ok(()) } else { Err(code.get() as i32) }
}

fn addresses(_integer: usize) -> Values {
    Values::Addresses
}

fn scope(kind: Option<HandlerKind>, object: RawHandle) -> Scope {
    kind.map_or(Scope::None, |kind| Scope::Of(kind, object.0))
}
