//! What the layers for other ABIs need and the standard's functions do not give. These are not for programs.

use std::cell::Cell;

use ferry_runtime::{Handle, HandlerKind, Scope};

use crate::args::{Arg, Function, Out, RawHandle};
use crate::entry::call;

type ReduceAdapter = unsafe extern "C" fn(usize, *const u8, *mut u8, i32, u32);
type HandlerAdapter = unsafe extern "C" fn(usize, u32, i32);

thread_local! {
    /// How many error codes this thread's last spawn wrote.
    pub static CODE_COUNT: Cell<usize> = const { Cell::new(0) };
}

/// Gives [`CODE_COUNT`], and clears it.
#[unsafe(no_mangle)]
extern "C" fn ferry_layer_take_code_count() -> usize {
    CODE_COUNT.take()
}

/// `MPI_Op_create`, for a function that `adapter` calls.
#[unsafe(no_mangle)]
unsafe extern "C" fn ferry_layer_op_create(
    adapter: ReduceAdapter,
    function: Function,
    commute: i32,
    op: *mut RawHandle,
) -> i32 {
    // SAFETY: the layer gives an adapter that suits the function, and the rest is as for `MPI_Op_create`.
    call("MPI_Op_create", Scope::None, &|rt| unsafe {
        let (function, op) = (function.cast()?, Out::from_c(op, "op")?);
        let reduce = move |from, into, count, datatype: Handle<_>| {
            adapter(function, from, into, count, datatype.raw())
        };
        op.set(rt.ops.create(Box::new(reduce), commute != 0)?)
    })
}

/// `MPI_Comm_create_errhandler` and its like, for a function that `adapter` calls.
#[unsafe(no_mangle)]
unsafe extern "C" fn ferry_layer_create_errhandler(
    adapter: HandlerAdapter,
    function: Function,
    owner: usize,
    errhandler: *mut RawHandle,
) -> i32 {
    let (kind, name) = match owner {
        0 => (HandlerKind::Comm, "MPI_Comm_create_errhandler"),
        1 => (HandlerKind::Win, "MPI_Win_create_errhandler"),
        2 => (HandlerKind::File, "MPI_File_create_errhandler"),
        _ => (HandlerKind::Session, "MPI_Session_create_errhandler"),
    };
    // SAFETY: as in `ferry_layer_op_create`.
    call(name, Scope::None, &|rt| unsafe {
        let (function, errhandler) = (function.cast()?, Out::from_c(errhandler, "errhandler")?);
        errhandler
            .set(rt.errhandlers.create(kind, Box::new(move |object, code| adapter(function, object, code)))?)
    })
}
