//! Sending notes to mpirun, with where the program has called from. Calls record nothing; the stack is
//! read when it is wanted.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use ferry_control::note::{Call, Frame, Mistake, Note, Site};
use ferry_sys::stack;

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
        stack::walk(&mut |address, _| {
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

fn frame(address: usize) -> Option<Frame> {
    let (name, address) =
        stack::locate(address, |name, address| (OsStr::from_bytes(name).to_owned(), address))?;
    let file = if name.is_empty() { std::env::current_exe() } else { std::path::absolute(name) };
    Some(Frame { file: file.ok()?.into(), address: address as u64 })
}
