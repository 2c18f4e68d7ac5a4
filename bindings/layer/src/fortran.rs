//! What `ferry-fortran` needs of a C library beyond the standard's functions, and its numbers for handles.

use std::ffi::CStr;

use ferry_fortran::protocol::{Placed, Site};

use crate::abi::abi;
use crate::lacked::{OWNERS, RAISE};
use crate::length::Length::One;
use crate::plan::Plan;
use crate::rule::Access::Write;
use crate::rule::Rule::{Same, Value, Values};
use crate::{Group, Word, export, special, stateful, stateless};

unsafe extern "Rust" {
    safe static FERRY_FORTRAN_ABI: ferry_fortran::Abi;
}

/// `MPI_Comm_f2c` and its like.
pub fn to_c(group: Group, number: Word) -> Word {
    let number = number as i32;
    FERRY_FORTRAN_ABI.handles.map_or(number as Word, |handles| handles.to_c(group as usize, number))
}

/// `MPI_Comm_c2f` and its like.
pub fn to_fortran(group: Group, handle: Word) -> Word {
    FERRY_FORTRAN_ABI.handles.map_or(handle as i32, |handles| handles.to_fortran(group as usize, handle))
        as Word
}

/// Stands in for private functions of `libmpi_abi.so.1`, each with the rules of its plan and what to call.
macro_rules! private {
    ($($($name:literal)|+: $rules:tt => $forward:expr;)*) => {$($(
        const _: () = {
            #[unsafe(export_name = concat!("ferry_fortran_", $name))]
            unsafe extern "C" fn entry(a: Word, b: Word, c: Word, d: Word, e: Word) -> i32 {
                static PLAN: Plan = Plan::new(c_string(concat!("ferry_fortran_", $name, "\0")), &$rules);
                $forward(&PLAN, &[a, b, c, d, e])
            }
        };
    )+)*};
}

private! {
    "MPI_Comm_create_errhandler": [] => stateless::create_errhandler::<0, true>;
    "MPI_Win_create_errhandler": [] => stateless::create_errhandler::<1, true>;
    "MPI_File_create_errhandler": [] => stateless::create_errhandler::<2, true>;
    "MPI_Session_create_errhandler": [] => stateless::create_errhandler::<3, true>;
    "MPI_Op_create" | "MPI_Op_create_c": [] => stateless::create_op::<true>;

    "MPI_Keyval_create": [Same, Same, Values(Group::Keyval, Write, One), Same, Same] => create_old_keyval;
    "MPI_Comm_create_keyval" | "MPI_Type_create_keyval" | "MPI_Win_create_keyval":
        [Same, Same, Values(Group::Keyval, Write, One), Same, Same] => stateful::create_keyval;

    "MPI_Attr_put" | "MPI_Comm_set_attr": [Value(Group::Comm), Value(Group::Keyval), Same, Same] => Plan::forward;
    "MPI_Type_set_attr": [Value(Group::Datatype), Value(Group::Keyval), Same, Same] => Plan::forward;
    "MPI_Win_set_attr": [Value(Group::Win), Value(Group::Keyval), Same, Same] => Plan::forward;

    "MPI_Attr_get" | "MPI_Comm_get_attr": [Value(Group::Comm), Value(Group::Keyval), Same, Same] => get_attribute;
    "MPI_Type_get_attr": [Value(Group::Datatype), Value(Group::Keyval), Same, Same] => get_attribute;
    "MPI_Win_get_attr": [Value(Group::Win), Value(Group::Keyval), Same, Same] => get_attribute;

    "MPIX_Comm_iagree": [Value(Group::Comm), Same, Values(Group::Request, Write, One), Same] => Plan::forward;
}

unsafe fn create_old_keyval(plan: &Plan, words: &[Word]) -> i32 {
    let state = stateful::in_both_halves(words[3] as u32);
    stateful::create_keyval(plan, &[words[0], words[1], words[2], state, words[4]])
}

unsafe fn get_attribute(plan: &Plan, words: &[Word]) -> i32 {
    let value = words[2] as *mut i64;
    let translate = |group: Group| value.write_unaligned(group.outward(value.read_unaligned() as i32).into());
    special::with_constant_attribute(plan, words, translate)
}

const fn c_string(text: &str) -> &CStr {
    match CStr::from_bytes_with_nul(text.as_bytes()) {
        Ok(text) => text,
        Err(_) => panic!("a name ends with its terminator"),
    }
}

export! {
    fn [ferry_fortran_raise](site: &Site, class: Word, cause: Word) -> i32 {
        let site = inward(site);
        RAISE.forward(&[&raw const site as Word, class, cause])
    }

    fn [ferry_fortran_place](site: &Site, array: Word, placed: *mut Placed) -> i32 {
        static PLACE: Plan = Plan::new(c"ferry_fortran_place", &[Same, Same, Same]);
        describe(site, placed, |site| PLACE.forward(&[site, array, placed as Word]))
    }

    fn [ferry_fortran_view](site: &Site, array: Word, second: bool, placed: *mut Placed) -> i32 {
        static VIEW: Plan = Plan::new(c"ferry_fortran_view", &[Same, Same, Same, Same]);
        describe(site, placed, |site| VIEW.forward(&[site, array, second.into(), placed as Word]))
    }

    fn [ferry_fortran_size](datatype: Word) -> usize {
        static SIZE: Plan = Plan::new(c"ferry_fortran_size", &[]);
        SIZE.target::<unsafe extern "C" fn(Word) -> usize>()(abi().inward(Group::Datatype, datatype))
    }

    fn [ferry_fortran_release](datatype: Word) -> () {
        static RELEASE: Plan = Plan::new(c"ferry_fortran_release", &[]);
        RELEASE.target::<unsafe extern "C" fn(Word)>()(abi().inward(Group::Datatype, datatype))
    }
}

fn inward(site: &Site) -> Site {
    let owner = OWNERS.iter().find(|owner| owner.1 == site.owner);
    Site { handle: owner.map_or(0, |&(group, _)| abi().inward(group, site.handle)), ..*site }
}

/// Makes a call that may replace the datatype of an array section.
unsafe fn describe(site: &Site, placed: *mut Placed, call: impl FnOnce(Word) -> i32) -> i32 {
    let (site, given) = (inward(site), (*placed).datatype);
    let inner = abi().inward(Group::Datatype, given);
    (*placed).datatype = inner;
    let code = call(&raw const site as Word);
    let found = (*placed).datatype;
    (*placed).datatype =
        if [inner, 0].contains(&found) { given } else { abi().outward(Group::Datatype, found) };
    code
}
