//! Error handlers and reduction operations that are written in Fortran.
//!
//! `integer` is the size of a default integer.

use std::ffi::c_void;

use ferry_runtime::{HandlerKind, Scope, UserFunction};

use super::protocol::Variable;
use crate::args::{Function, RawHandle};
use crate::entry::call;

macro_rules! handlers {
    ($($kind:ident => $name:literal),*) => {$(
        const _: () = {
            #[unsafe(export_name = concat!("ferry_fortran_", $name))]
            unsafe extern "C" fn create(function: Function, out: *mut RawHandle, integer: usize) -> i32 {
                create_errhandler($name, HandlerKind::$kind, function, out, integer)
            }
        };
    )*};
}

handlers! {
    Comm => "MPI_Comm_create_errhandler",
    File => "MPI_File_create_errhandler",
    Session => "MPI_Session_create_errhandler",
    Win => "MPI_Win_create_errhandler"
}

#[unsafe(export_name = "ferry_fortran_MPI_Op_create")]
unsafe extern "C" fn op_create(function: Function, commute: i32, out: *mut RawHandle, integer: usize) -> i32 {
    create_op(function, commute, out, integer, integer)
}

#[unsafe(export_name = "ferry_fortran_MPI_Op_create_c")]
unsafe extern "C" fn op_create_c(
    function: Function,
    commute: i32,
    out: *mut RawHandle,
    integer: usize,
) -> i32 {
    create_op(function, commute, out, size_of::<i64>(), integer)
}

unsafe fn create_errhandler(
    name: &str,
    kind: HandlerKind,
    function: Function,
    out: *mut RawHandle,
    integer: usize,
) -> i32 {
    call(name, Scope::None, &|rt| {
        let function: unsafe extern "C" fn(*mut c_void, *mut c_void) = function.cast()?;
        let handler = move |object: u32, code: i32| {
            function(Variable::new(integer, object).at(), Variable::new(integer, code).at())
        };
        *out = RawHandle(rt.errhandlers.create(kind, Box::new(handler))?.word());
        Ok(())
    })
}

unsafe fn create_op(
    function: Function,
    commute: i32,
    out: *mut RawHandle,
    count: usize,
    integer: usize,
) -> i32 {
    call("MPI_Op_create", Scope::None, &|rt| {
        let function: unsafe extern "C" fn(*const u8, *mut u8, *mut c_void, *mut c_void) = function.cast()?;
        let function: UserFunction = Box::new(move |input, inout, len, datatype| {
            function(
                input,
                inout,
                Variable::new(count, len).at(),
                Variable::new(integer, datatype.raw()).at(),
            )
        });
        *out = RawHandle(rt.ops.create(function, commute != 0)?.word());
        Ok(())
    })
}
