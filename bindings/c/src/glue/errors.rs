//! Error handlers and classes.

use super::prelude::*;

type NewHandler = Out<Handle<Errhandler>>;

/// The handlers of all four kinds of object have one signature.
#[doc(alias("MPI_Comm_create_errhandler", "MPI_File_create_errhandler"))]
#[doc(alias("MPI_Session_create_errhandler", "MPI_Win_create_errhandler", "MPI_Errhandler_create"))]
pub unsafe fn create_errhandler(
    rt: &Runtime,
    kind: HandlerKind,
    function: Function,
    out: NewHandler,
) -> Result<()> {
    let function: callbacks::CommErrhandlerFunction = function.cast()?;
    let callback = move |object, mut code| function(&mut RawHandle(object as usize), &mut code);
    out.set(rt.errhandlers.create(kind, Box::new(callback))?)
}

#[doc(alias("MPI_Comm_set_errhandler", "MPI_File_set_errhandler"))]
#[doc(alias("MPI_Session_set_errhandler", "MPI_Win_set_errhandler", "MPI_Errhandler_set"))]
pub fn set_errhandler(
    rt: &Runtime,
    kind: HandlerKind,
    object: RawHandle,
    handler: Handle<Errhandler>,
) -> Result<()> {
    rt.set_errhandler(kind, object.0, handler)
}

#[doc(alias("MPI_Comm_get_errhandler", "MPI_File_get_errhandler"))]
#[doc(alias("MPI_Session_get_errhandler", "MPI_Win_get_errhandler", "MPI_Errhandler_get"))]
pub fn get_errhandler(rt: &Runtime, kind: HandlerKind, object: RawHandle, out: NewHandler) -> Result<()> {
    out.set(rt.get_errhandler(kind, object.0)?)
}

#[doc(alias("MPI_Comm_call_errhandler", "MPI_File_call_errhandler"))]
#[doc(alias("MPI_Session_call_errhandler", "MPI_Win_call_errhandler"))]
pub fn call_errhandler(rt: &Runtime, kind: HandlerKind, object: RawHandle, code: i32) -> Result<()> {
    rt.call_errhandler(kind, object.0, code)
}

pub fn errhandler_free(rt: &Runtime, handler: InOut<Handle<Errhandler>>) -> Result<()> {
    handler.free(|handler| rt.errhandlers.free(handler))
}

pub fn error_class(code: i32, class: Out<i32>) -> Result<()> {
    class.set(user_errors::class_of(code).map_or_else(|| meaning(code).map(|_| code), Ok)?)
}

pub fn error_string(code: i32, string: OutString, len: Out<i32>) -> Result<()> {
    len.set(string.set(user_errors::string_of(code).map_or_else(|| meaning(code).map(Vec::from), Ok)?))
}

pub fn add_error_class(class: Out<i32>) -> Result<()> {
    class.set(user_errors::add_class()?)
}

pub fn add_error_code(class: i32, code: Out<i32>) -> Result<()> {
    code.set(user_errors::add_code(class)?)
}

pub fn add_error_string(code: i32, string: &CStr) -> Result<()> {
    user_errors::add_string(code, string.to_bytes())
}

pub fn remove_error_class(class: i32) -> Result<()> {
    user_errors::remove_class(class)
}

pub fn remove_error_code(code: i32) -> Result<()> {
    user_errors::remove_code(code)
}

pub fn remove_error_string(code: i32) -> Result<()> {
    user_errors::remove_string(code)
}

fn meaning(code: i32) -> Result<&'static str> {
    match ErrorClass::from_code(code) {
        Some(class) => Ok(class.meaning()),
        None if code == constants::SUCCESS => Ok("no error"),
        None => Err(Error::new(ErrorClass::Arg, format_args!("{code} is not an error code"))),
    }
}
