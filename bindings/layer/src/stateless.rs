//! Callbacks that have no argument for state. `libmpi_abi.so.1` has private functions that add one, in which
//! an adapter finds the program's function. In C and in Fortran, these callbacks differ only in their handles.

use std::ffi::c_void;
use std::mem::transmute;

use ferry_fortran::protocol::Variable;

use crate::abi::abi;
use crate::fortran::to_fortran;
use crate::lacked::OWNERS;
use crate::length::Length::One;
use crate::plan::Plan;
use crate::rule::Access::Write;
use crate::rule::Rule::{Same, Values};
use crate::{Group, Word};

/// `MPI_Op_create`.
pub unsafe fn create_op<const FORTRAN: bool>(plan: &Plan, words: &[Word]) -> i32 {
    static CREATE: Plan =
        Plan::new(c"ferry_layer_op_create", &[Same, Same, Same, Values(Group::Op, Write, One)]);
    let is_large = plan.name.to_bytes().ends_with(b"_c");
    let adapter = if is_large { reduce::<i64, FORTRAN> } else { reduce::<i32, FORTRAN> };
    CREATE.forward(&[adapter as Word, words[0], words[1], words[2]])
}

/// `MPI_Comm_create_errhandler` and its like, for the object at `OWNER` in [`OWNERS`].
pub unsafe fn create_errhandler<const OWNER: usize, const FORTRAN: bool>(_: &Plan, words: &[Word]) -> i32 {
    static CREATE: Plan = Plan::new(
        c"ferry_layer_create_errhandler",
        &[Same, Same, Same, Values(Group::Errhandler, Write, One)],
    );
    CREATE.forward(&[handle::<OWNER, FORTRAN> as *const () as Word, words[0], OWNER, words[1]])
}

unsafe extern "C" fn reduce<Count: From<i32>, const FORTRAN: bool>(
    function: Word,
    from: Word,
    into: Word,
    count: i32,
    datatype: u32,
) {
    let function: unsafe extern "C" fn(Word, Word, *mut Count, *mut c_void) = transmute(function);
    function(from, into, &mut count.into(), variable(Group::Datatype, datatype, FORTRAN).at());
}

unsafe extern "C" fn handle<const OWNER: usize, const FORTRAN: bool>(function: Word, object: u32, code: i32) {
    let function: unsafe extern "C" fn(*mut c_void, *mut i32, ...) = transmute(function);
    // Open MPI goes on to a message and a null pointer.
    let object = variable(OWNERS[OWNER].0, object, FORTRAN);
    function(object.at(), &mut Group::Error.outward(code), c"".as_ptr(), 0_usize);
}

/// One of the runtime's handles, for a callback to take by reference.
fn variable(group: Group, handle: u32, is_fortran: bool) -> Variable {
    let outer = abi().outward(group, handle as Word);
    if is_fortran {
        Variable::new(size_of::<i32>(), to_fortran(group, outer) as i32)
    } else {
        Variable::new(abi().size(group), outer as i64)
    }
}
