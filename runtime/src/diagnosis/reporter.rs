//! Sending notes to mpirun, with where the program has called from. Calls record nothing; the stack is
//! read when it is wanted.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::ffi::{CStr, OsStr, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use ferry_control::note::{Call, Frame, Mistake, Note, Site};

use crate::datatype::Datatypes;
use crate::engine::Engine;

/// Enough to get out of an unoptimised library. A program that has the runtime linked in uses them all.
const MAX_FRAMES: usize = 48;

pub(super) struct Reporter {
    pub engine: &'static Engine,
    pub types: &'static Datatypes,
    /// A mistake in a loop is told of once.
    told: RefCell<HashSet<(Mistake, Vec<Option<Site>>)>>,
    by_stack: RefCell<HashMap<Vec<usize>, Site>>,
    /// Whether each return address is in one of the bindings' libraries.
    in_library: RefCell<HashMap<usize, bool>>,
}

unsafe extern "C" {
    fn _Unwind_Backtrace(
        visit: unsafe extern "C" fn(*mut c_void, *mut c_void) -> c_int,
        state: *mut c_void,
    ) -> c_int;
    fn _Unwind_GetIP(context: *mut c_void) -> usize;
}

impl Reporter {
    pub fn new(engine: &'static Engine, types: &'static Datatypes) -> Self {
        let (told, by_stack, in_library) = Default::default();
        Self { engine, types, told, by_stack, in_library }
    }

    pub fn note(&self, note: Note) {
        if let Ok(job) = self.engine.job() {
            job.note(note);
        }
    }

    /// Tells of a mistake.
    pub fn find(&self, mistake: Mistake, calls: Vec<Call>) {
        if self.told.borrow_mut().insert((mistake, calls.iter().map(|call| call.site).collect())) {
            self.note(Note::Finding(mistake, calls));
        }
    }

    /// The site of the call that this thread is in.
    #[inline(never)]
    pub fn site(&self) -> Site {
        let (mut stack, mut in_library) = (Vec::with_capacity(MAX_FRAMES), self.in_library.borrow_mut());
        let mut began_in_library = None;
        walk(&mut |address| {
            stack.push(address);
            let inside = *in_library
                .entry(address)
                .or_insert_with(|| frame(address).is_some_and(|it| it.is_in_binding()));
            let has_left = *began_in_library.get_or_insert(inside) && !inside;
            !has_left && stack.len() < MAX_FRAMES
        });
        let mut by_stack = self.by_stack.borrow_mut();
        let next = by_stack.len() as Site;
        *by_stack.entry(stack).or_insert_with_key(|stack| {
            self.note(Note::Site(next, stack.iter().filter_map(|&address| frame(address)).collect()));
            next
        })
    }
}

/// Shows `visit` an address in each calling instruction, until it returns false.
#[inline(always)]
fn walk(mut visit: &mut dyn FnMut(usize) -> bool) {
    unsafe extern "C" fn step(context: *mut c_void, state: *mut c_void) -> c_int {
        const STOP: c_int = 4;
        // SAFETY: the unwinder passes its own context, and the state that it was given.
        let (address, visit) =
            unsafe { (_Unwind_GetIP(context), &mut *state.cast::<&mut dyn FnMut(usize) -> bool>()) };
        if address != 0 && visit(address - 1) { 0 } else { STOP }
    }
    // SAFETY: `visit` outlives the call.
    unsafe { _Unwind_Backtrace(step, (&raw mut visit).cast()) };
}

fn frame(address: usize) -> Option<Frame> {
    /// The start of `struct link_map`.
    #[repr(C)]
    struct LinkMap {
        bias: usize,
        name: *const std::ffi::c_char,
    }
    const RTLD_DL_LINKMAP: c_int = 2;
    let (mut info, mut map) = (std::mem::MaybeUninit::uninit(), std::ptr::null_mut());
    // SAFETY: on success `map` points to the object's record, which stays while its code is on the stack.
    let (bias, name) = unsafe {
        if libc::dladdr1(std::ptr::without_provenance(address), info.as_mut_ptr(), &mut map, RTLD_DL_LINKMAP)
            == 0
        {
            return None;
        }
        let map = &*map.cast::<LinkMap>();
        (map.bias, CStr::from_ptr(map.name))
    };
    // The program itself has no name there.
    let file: PathBuf = match name.to_bytes() {
        [] => std::env::current_exe().ok()?,
        name => std::path::absolute(OsStr::from_bytes(name)).ok()?,
    };
    Some(Frame { file: file.into(), address: address.wrapping_sub(bias) as u64 })
}
