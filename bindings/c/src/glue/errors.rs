//! Error handlers and classes.

use super::prelude::*;

pub unsafe fn comm_create_errhandler(
    rt: &Runtime,
    function: Function,
    out: Out<Handle<Errhandler>>,
) -> Result<()> {
    out.set(rt.create_errhandler(HandlerKind::Comm, error_callback(function)?)?)
}

pub fn comm_set_errhandler(rt: &Runtime, comm: Handle<Comm>, handler: Handle<Errhandler>) -> Result<()> {
    rt.comm_set_errhandler(comm, handler)
}

pub fn comm_get_errhandler(rt: &Runtime, comm: Handle<Comm>, out: Out<Handle<Errhandler>>) -> Result<()> {
    out.set(rt.comm_get_errhandler(comm)?)
}

pub fn comm_call_errhandler(rt: &Runtime, comm: Handle<Comm>, code: i32) -> Result<()> {
    rt.comm_call_errhandler(comm, code)
}

pub fn errhandler_free(rt: &Runtime, handler: InOut<Handle<Errhandler>>) -> Result<()> {
    rt.free_errhandler(handler.get())?;
    handler.set(Handle::NULL)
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

/// Wraps a user's handler. Those of all four kinds of object have one signature.
pub(super) unsafe fn error_callback(function: Function) -> Result<ErrorCallback> {
    let function: callbacks::CommErrhandlerFunction = function.cast()?;
    Ok(Box::new(move |object, mut code| function(&mut RawHandle(object as usize), &mut code)))
}

fn meaning(code: i32) -> Result<&'static str> {
    match ErrorClass::from_code(code) {
        Some(class) => Ok(class.meaning()),
        None if code == constants::SUCCESS => Ok("no error"),
        None => Err(Error::new(ErrorClass::Arg, format_args!("{code} is not an error code"))),
    }
}
