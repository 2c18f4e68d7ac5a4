//! `libferry_audit.so`: an auditor for glibc's loader, which `LD_AUDIT` names. See rtld-audit(7).
//!
//! Whenever a process looks for another MPI library, by any path and at any time, this gives it the library of
//! the same ABI from its own folder. It is in every process of a job, so it links nothing, not even libc, and
//! has none of the functions that would make the loader watch symbols or calls.
//!
//! The loader calls each function here under its lock, with arguments as that page describes. That is the
//! contract of every `unsafe fn`.
#![no_std]
#![no_builtins]
#![allow(unsafe_op_in_unsafe_fn, clippy::missing_safety_doc, static_mut_refs)]

#[cfg(panic = "abort")]
mod bare;
mod names;
mod process;
mod text;
mod tls;

use core::ffi::{CStr, c_char};

use crate::names::Choice;
use crate::process::PROCESS;
use crate::text::{Path, Text, file_name};

/// `LA_ACT_CONSISTENT`: the loader has finished with a set of libraries.
const CONSISTENT: u32 = 0;

#[used]
#[unsafe(link_section = ".init_array")]
static START: unsafe extern "C" fn(i32, process::List, process::List) = start;

unsafe extern "C" fn start(_: i32, arguments: process::List, environment: process::List) {
    PROCESS.start(arguments, environment);
    if PROCESS.is_valgrind() && PROCESS.forced_abi().is_none() {
        step_aside();
    }
}

/// Memcheck reports false errors when an audited program exits, so what valgrind runs gets `LD_LIBRARY_PATH`.
unsafe fn step_aside() {
    static mut PATH: Text<0x10000> = Text::new();
    let old = PROCESS.variable(b"LD_LIBRARY_PATH").unwrap_or_default();
    let separator: &[u8] = if old.is_empty() { b"" } else { b":" };
    let is_only_auditor = PROCESS.variable(b"LD_AUDIT").is_some_and(|list| !list.contains(&b':'));
    if is_only_auditor && let Some(path) = PATH.set(&[b"LD_LIBRARY_PATH=", PROCESS.folder, separator, old]) {
        PROCESS.replace(b"LD_LIBRARY_PATH", path);
        PROCESS.replace(b"LD_AUDIT", path);
    }
}

/// A loader of the first version, as glibc has before 2.35, takes 130 ns over each call that it binds lazily
/// while there is any auditor. So the program starts again, and is bound at once.
#[unsafe(no_mangle)]
unsafe extern "C" fn la_version(version: u32) -> u32 {
    if version == 1 && PROCESS.variable(b"LD_BIND_NOW").is_none() {
        PROCESS.restart(b"LD_BIND_NOW", c"LD_BIND_NOW=1");
    }
    version
}

/// The loader asks first about the name that it was given, and then about each path that it tries.
#[unsafe(no_mangle)]
unsafe extern "C" fn la_objsearch(name: *const c_char, _: usize, _: u32) -> *const c_char {
    static mut ANSWER: Path = Text::new();
    let path = CStr::from_ptr(name);
    let (mut file, forced) = (file_name(path.to_bytes()), PROCESS.forced_abi());
    let mut choice = names::choose(file, forced);
    if choice == Choice::Unversioned && file.len() != path.count_bytes() {
        file = file_name(ANSWER.set_to_real_path(path).unwrap_or_default());
        choice = names::choose(file, forced);
    }
    match choice {
        Choice::Own(soname) => ANSWER.set(&[PROCESS.folder, soname]).map_or(name, CStr::as_ptr),
        Choice::Lacked => {
            process::report(&[
                b"ferry: the program asks for ",
                file,
                b", a version of MPI library that Ferry has no layer for. If it has MPICH's ABI, as MVAPICH has, give \
                  mpirun --abi mpich. Otherwise rebuild the program with Ferry's compiler wrappers\n",
            ]);
            core::ptr::null()
        }
        Choice::Unversioned | Choice::Other => name,
    }
}

/// The result asks for no calls about the object's symbols.
#[unsafe(no_mangle)]
unsafe extern "C" fn la_objopen(object: &tls::Object, namespace: isize, _: usize) -> u32 {
    if namespace == 0 {
        tls::make_room_for(object);
    }
    0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn la_activity(_: usize, activity: u32) {
    PROCESS.is_running |= activity == CONSISTENT;
}
