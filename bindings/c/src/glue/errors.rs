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
    meaning(code).and_then(|_| class.set(code))
}

pub fn error_string(code: i32, string: OutString, len: Out<i32>) -> Result<()> {
    len.set(string.set(meaning(code)?))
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
