//! What the Fortran library needs beyond the standard's functions. These exports are private to Ferry.
//!
//! Each has the contract of glue: its arguments are as the standard requires of the call that it serves.
#![allow(unsafe_op_in_unsafe_fn, clippy::missing_safety_doc)]

mod agreement;
mod attributes;
mod buffers;
mod callbacks;
mod protocol;

use std::ffi::{CStr, c_char};

use ferry_runtime::{Error, HandlerKind, ROOT, Result, Runtime, Scope, enter};

use self::protocol::{Extent, Object, Site};
use crate::args::RawHandle;
use crate::entry::call;

/// What `MPI_F_STATUS_IGNORE` and its like point into in a program with no Fortran. In any other, the
/// Fortran library's common block of this name takes its place.
#[unsafe(export_name = "ferry_sentinels_")]
static mut SENTINELS: [i32; 32] = [1; _];

/// Raises an error that the Fortran library has found, and returns its code.
#[unsafe(no_mangle)]
unsafe extern "C" fn ferry_fortran_raise(site: &Site, class: i32, cause: *const c_char) -> i32 {
    site.call(&|_| Err(Error::from_code(class, CStr::from_ptr(cause).to_string_lossy())))
}

/// A number that gives the length of some array. It is 0 where the call that takes the array will fail.
#[unsafe(no_mangle)]
extern "C" fn ferry_fortran_extent(comm: RawHandle, extent: Extent) -> usize {
    let find = |rt: &Runtime| -> Result<usize> {
        let comm = rt.comms.get(comm.typed())?;
        Ok(match extent {
            Extent::Peers => comm.peer_count() as usize,
            Extent::Members => comm.size() as usize,
            Extent::Sources => comm.neighbors()?.0.len(),
            Extent::Destinations => comm.neighbors()?.1.len(),
            Extent::Dimensions => comm.cart()?.axes().len(),
        })
    };
    enter(|rt| find(rt).unwrap_or(0))
}

/// Whether `root` names this process.
#[unsafe(no_mangle)]
extern "C" fn ferry_fortran_is_root(comm: RawHandle, root: i32) -> bool {
    enter(|rt| {
        rt.comms.get(comm.typed()).is_ok_and(|comm| root == if comm.is_inter() { ROOT } else { comm.rank() })
    })
}

impl Site {
    unsafe fn call(&self, body: &dyn Fn(&Runtime) -> Result<()>) -> i32 {
        let owner = match self.owner {
            Object::None => Scope::None,
            Object::Comm => Scope::Of(HandlerKind::Comm, self.handle),
            Object::Win => Scope::Of(HandlerKind::Win, self.handle),
            Object::File => Scope::Of(HandlerKind::File, self.handle),
            Object::Session => Scope::Of(HandlerKind::Session, self.handle),
        };
        call(CStr::from_ptr(self.name).to_str().unwrap_or_default(), owner, body)
    }
}
