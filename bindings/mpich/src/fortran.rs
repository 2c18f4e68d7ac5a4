//! MPICH's `mpif.h`: its variables, and what `ferry-fortran` needs beyond the standard's C functions.
#![allow(non_upper_case_globals)]

use std::ffi::{CStr, c_char};

use ferry_fortran::{Abi, Sentinel};

use crate::extras::{MPI_UNWEIGHTED, MPI_WEIGHTS_EMPTY, export};
use crate::group::Group;
use crate::length::IN_PLACE;
use crate::length::Length::One;
use crate::plan::Plan;
use crate::rule::Access::Write;
use crate::rule::Rule::{Same, Value, Values};
use crate::rule::STATUS_IGNORE;
use crate::{Word, special, stateful, stateless};

// The common blocks, in which only addresses mean anything. A program's own copy takes the place of each.
/// `MPI_BOTTOM`, `MPI_IN_PLACE` and `MPI_STATUS_IGNORE`.
#[unsafe(no_mangle)]
static mut mpipriv1_: [i32; 7] = [0; 7];
/// `MPI_STATUSES_IGNORE` and `MPI_ERRCODES_IGNORE`.
#[unsafe(no_mangle)]
static mut mpipriv2_: [i32; 6] = [0; 6];
/// `MPI_ARGVS_NULL` and `MPI_ARGV_NULL`.
#[unsafe(no_mangle)]
static mut mpiprivc_: [u8; 2] = [0; 2];
/// `MPI_UNWEIGHTED`.
#[unsafe(no_mangle)]
static mut mpifcmb5_: i32 = 0;
/// `MPI_WEIGHTS_EMPTY`.
#[unsafe(no_mangle)]
static mut mpifcmb9_: i32 = 0;
/// `MPI_BUFFER_AUTOMATIC`.
#[unsafe(no_mangle)]
static mut mpifcmba_: i32 = 0;

#[unsafe(no_mangle)]
static mut MPI_F_STATUS_IGNORE: *mut i32 = (&raw mut mpipriv1_).cast::<i32>().wrapping_add(2);
#[unsafe(no_mangle)]
static mut MPI_F_STATUSES_IGNORE: *mut i32 = (&raw mut mpipriv2_).cast();

macro_rules! sentinels {
    ($($block:ident + $offset:literal => $c:expr),*) => {
        [$(Sentinel { fortran: (&raw const $block).cast::<u8>().wrapping_add($offset), c: $c }),*]
    };
}

#[unsafe(no_mangle)]
static FERRY_FORTRAN_ABI: Abi = Abi {
    integer: 4,
    handle: 4,
    status: 5,
    buffers: sentinels!(mpipriv1_ + 0 => 0, mpipriv1_ + 4 => IN_PLACE, mpifcmba_ + 0 => IN_PLACE - 1),
    statuses: sentinels!(mpipriv1_ + 8 => STATUS_IGNORE, mpipriv2_ + 0 => STATUS_IGNORE),
    weights: sentinels!(mpifcmb5_ + 0 => MPI_UNWEIGHTED, mpifcmb9_ + 0 => MPI_WEIGHTS_EMPTY),
    error_codes: sentinels!(mpipriv2_ + 20 => 0),
    arguments: sentinels!(mpiprivc_ + 1 => 0, mpiprivc_ + 0 => 0),
};

/// Stands in for private functions of `libmpi_abi.so.1`, each with the rules of its plan and what to call.
macro_rules! private {
    ($($($name:literal)|+: $rules:tt => $forward:expr;)*) => {$($(
        const _: () = {
            #[unsafe(export_name = concat!("ferry_fortran_", $name))]
            unsafe extern "C" fn entry(a: Word, b: Word, c: Word, d: Word, e: Word) -> Word {
                static PLAN: Plan = Plan::new(c_string(concat!("ferry_fortran_", $name, "\0")), &$rules);
                $forward(&PLAN, &[a, b, c, d, e])
            }
        };
    )+)*};
}

private! {
    "MPI_Comm_create_errhandler": [] => stateless::create_errhandler::<0, i32>;
    "MPI_Win_create_errhandler": [] => stateless::create_errhandler::<1, i32>;
    "MPI_File_create_errhandler": [] => stateless::create_errhandler::<2, i32>;
    "MPI_Session_create_errhandler": [] => stateless::create_errhandler::<3, i32>;
    "MPI_Op_create" | "MPI_Op_create_c": [] => stateless::create_op;

    "MPI_Keyval_create": [Same, Same, Values(Group::Keyval, Write, One), Same, Same] => create_old_keyval;
    "MPI_Comm_create_keyval" | "MPI_Type_create_keyval" | "MPI_Win_create_keyval":
        [Same, Same, Values(Group::Keyval, Write, One), Same, Same] => stateful::create_keyval;

    "MPI_Attr_put" | "MPI_Comm_set_attr": [Value(Group::Comm), Value(Group::Keyval), Same, Same] => Plan::forward;
    "MPI_Type_set_attr": [Value(Group::Datatype), Value(Group::Keyval), Same, Same] => Plan::forward;
    "MPI_Win_set_attr": [Value(Group::Win), Value(Group::Keyval), Same, Same] => Plan::forward;

    "MPI_Attr_get" | "MPI_Comm_get_attr": [Value(Group::Comm), Value(Group::Keyval), Same, Same] => get_attribute;
    "MPI_Type_get_attr": [Value(Group::Datatype), Value(Group::Keyval), Same, Same] => get_attribute;
    "MPI_Win_get_attr": [Value(Group::Win), Value(Group::Keyval), Same, Same] => get_attribute;
}

unsafe fn create_old_keyval(plan: &Plan, words: &[Word]) -> Word {
    let state = stateful::in_both_halves(words[3] as u32);
    stateful::create_keyval(plan, &[words[0], words[1], words[2], state, words[4]])
}

unsafe fn get_attribute(plan: &Plan, words: &[Word]) -> Word {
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

/// The Fortran library's `Site`: a procedure, and the object that hears of its errors.
#[repr(C)]
pub struct Site {
    name: *const c_char,
    /// 0 for none, or else one more than its place in [`stateless::OWNERS`].
    owner: u32,
    handle: Word,
}

export! {
    fn [ferry_fortran_raise](site: &Site, class: Word, cause: Word) -> Word {
        static RAISE: Plan = Plan::new(c"ferry_fortran_raise", &[Same, Same, Same]);
        let owner = stateless::OWNERS.get((site.owner as usize).wrapping_sub(1));
        let site = Site { handle: owner.map_or(0, |group| group.inward(site.handle as i32) as Word), ..*site };
        RAISE.forward(&[&raw const site as Word, class, cause])
    }

    // These serve array descriptors, which only Ferry's own modules pass.
    fn [ferry_fortran_size ferry_fortran_place ferry_fortran_view ferry_fortran_release]() -> Word {
        eprintln!("ferry: a program that uses Ferry's Fortran modules must not link libmpi.so.12");
        std::process::exit(1)
    }
}
