//! Callbacks that have no argument for state. `libmpi_abi.so.1` has private functions that add one, in which
//! an adapter finds the program's function. These callbacks are the same in C and in Fortran.

use std::ffi::CStr;
use std::mem::transmute;

use crate::Word;
use crate::group::Group;
use crate::length::Length::One;
use crate::plan::Language::{self, C};
use crate::plan::Plan;
use crate::rule::Access::Write;
use crate::rule::Rule::{Same, Values};

/// The objects that have error handlers, as `ferry_layer_create_errhandler` numbers them.
const OWNERS: [Group; 4] = [Group::Comm, Group::Win, Group::File, Group::Session];

/// `MPI_Op_create`.
pub unsafe fn create_op(plan: &Plan, words: &[Word]) -> Word {
    static CREATE: Plan =
        Plan::new(c"ferry_layer_op_create", C, &[Same, Same, Same, Values(Group::Op, Write, One)]);
    let adapter = if plan.name.to_bytes().ends_with(b"_c") { reduce::<i64> } else { reduce::<i32> };
    let commutes = plan.language.int(words[1]) as Word;
    report(plan, words, CREATE.forward(&[adapter as Word, words[0], commutes, words[2]]))
}

/// `MPI_Comm_create_errhandler` and its like.
pub unsafe fn create_errhandler<const OWNER: usize>(plan: &Plan, words: &[Word]) -> Word {
    static CREATE: Plan = Plan::new(
        c"ferry_layer_create_errhandler",
        C,
        &[Same, Same, Same, Values(Group::Errhandler, Write, One)],
    );
    let is_pointer = OWNERS[OWNER] == Group::File && plan.language == Language::C;
    let adapter = if is_pointer { handle::<i64, OWNER> } else { handle::<i32, OWNER> };
    report(plan, words, CREATE.forward(&[adapter as Word, words[0], OWNER, words[1]]))
}

/// Raises the error for an extension that Ferry lacks.
pub unsafe fn refuse(name: &CStr) -> Word {
    static REFUSE: Plan = Plan::new(c"ferry_layer_refuse", C, &[Same]);
    REFUSE.forward(&[name.as_ptr() as Word])
}

unsafe fn report(plan: &Plan, words: &[Word], code: Word) -> Word {
    if let Some(ierror) = plan.ierror(words) {
        *ierror = code as i32;
    }
    code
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
