//! Callbacks that have no argument for state. `libmpi_abi.so.1` has private functions that add one, in which
//! an adapter finds the program's function. These callbacks are the same in C and in Fortran.

use std::ffi::CStr;
use std::mem::transmute;

use crate::Word;
use crate::group::Group;
use crate::length::Length::One;
use crate::plan::Plan;
use crate::rule::Access::Write;
use crate::rule::Rule::{Same, Values};

/// The objects that have error handlers, as `ferry_layer_create_errhandler` numbers them.
pub const OWNERS: [Group; 4] = [Group::Comm, Group::Win, Group::File, Group::Session];

static CREATE_ERRHANDLER: Plan =
    Plan::new(c"ferry_layer_create_errhandler", &[Same, Same, Same, Values(Group::Errhandler, Write, One)]);

/// `MPI_Op_create`.
pub unsafe fn create_op(plan: &Plan, words: &[Word]) -> Word {
    static CREATE: Plan =
        Plan::new(c"ferry_layer_op_create", &[Same, Same, Same, Values(Group::Op, Write, One)]);
    let adapter = if plan.name.to_bytes().ends_with(b"_c") { reduce::<i64> } else { reduce::<i32> };
    CREATE.forward(&[adapter as Word, words[0], words[1], words[2]])
}

/// `MPI_Comm_create_errhandler` and its like, for a function that takes its object as a `Handle`.
pub unsafe fn create_errhandler<const OWNER: usize, Handle: From<i32>>(_: &Plan, words: &[Word]) -> Word {
    CREATE_ERRHANDLER.forward(&[handle::<Handle, OWNER> as *const () as Word, words[0], OWNER, words[1]])
}

/// Raises the error for an extension that Ferry lacks.
pub unsafe fn refuse(name: &CStr) -> Word {
    static REFUSE: Plan = Plan::new(c"ferry_layer_refuse", &[Same]);
    REFUSE.forward(&[name.as_ptr() as Word])
}

unsafe extern "C" fn reduce<Count: From<i32>>(
    function: Word,
    from: Word,
    into: Word,
    count: i32,
    datatype: i32,
) {
    let function: unsafe extern "C" fn(Word, Word, *mut Count, *mut i32) = transmute(function);
    function(from, into, &mut count.into(), &mut Group::Datatype.outward(datatype));
}

unsafe extern "C" fn handle<Handle: From<i32>, const OWNER: usize>(function: Word, object: i32, code: i32) {
    let function: unsafe extern "C" fn(*mut Handle, *mut i32, ...) = transmute(function);
    function(&mut OWNERS[OWNER].outward(object).into(), &mut Group::Error.outward(code));
}
