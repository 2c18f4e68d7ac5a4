//! Callbacks that have an argument for state.
//!
//! The library gets relays in place of the program's functions, and the number of a [`Closure`] in place of
//! its state.

use std::collections::HashMap;
use std::mem::{replace, transmute};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use slab::Slab;

use crate::Group;
use crate::Word;
use crate::abi::abi;
use crate::fortran::to_fortran;
use crate::plan::Plan;
use crate::status::{Inner, Outer};

/// What the program gave to one call.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Closure {
    functions: [Word; 3],
    /// C's pointer, or Fortran's integer.
    state: Word,
    /// What the callbacks' handle is of.
    object: Group,
}

#[derive(Default)]
struct Closures {
    all: Slab<Closure>,
    /// Nothing says when the library has done with a key's callbacks, so equal ones share a closure.
    lasting: HashMap<Closure, usize>,
}

/// A type of callback. The numbers are positions.
struct Callback {
    /// Among the functions of the call that registers it, and so in the closure.
    function: usize,
    state: usize,
    handle: Option<usize>,
    /// Only a Fortran callback has one, and it takes every argument by reference.
    ierror: Option<usize>,
}

const COPY: usize = 0;
const DELETE: usize = 1;
const FORTRAN_COPY: usize = 2;
const FORTRAN_DELETE: usize = 3;
const QUERY: usize = 4;
const FREE: usize = 5;
const CANCEL: usize = 6;
const READ: usize = 7;
const WRITE: usize = 8;
const EXTENT: usize = 9;

const CALLBACKS: [Callback; 10] = [
    Callback { function: 0, state: 2, handle: Some(0), ierror: None },
    Callback { function: 1, state: 3, handle: Some(0), ierror: None },
    Callback { function: 0, state: 2, handle: Some(0), ierror: Some(6) },
    Callback { function: 1, state: 3, handle: Some(0), ierror: Some(4) },
    Callback { function: 0, state: 0, handle: None, ierror: None },
    Callback { function: 1, state: 0, handle: None, ierror: None },
    Callback { function: 2, state: 0, handle: None, ierror: None },
    Callback { function: 0, state: 5, handle: Some(1), ierror: None },
    Callback { function: 1, state: 5, handle: Some(1), ierror: None },
    Callback { function: 2, state: 2, handle: Some(0), ierror: None },
];

type Function = unsafe extern "C" fn(Word, Word, Word, Word, Word, Word, Word) -> i32;

/// A call that registers callbacks.
struct Registration<'a> {
    /// The position of the first function, and the relay for each.
    first: usize,
    relays: &'a [Function],
    /// The position of the state.
    state: usize,
    object: Group,
}

/// `MPI_Comm_create_keyval` and its like, from either language.
pub unsafe fn create_keyval(plan: &Plan, words: &[Word]) -> i32 {
    let (language, name) = plan.name.to_str().unwrap_or_default().split_once("MPI_").unwrap_or_default();
    let relays: &[Function] = match language {
        "P" => &[relay::<COPY>, relay::<DELETE>],
        _ => &[relay::<FORTRAN_COPY>, relay::<FORTRAN_DELETE>],
    };
    let object = match name {
        "Type_create_keyval" => Group::Datatype,
        "Win_create_keyval" => Group::Win,
        _ => Group::Comm,
    };
    Registration { first: 0, relays, state: 3, object }.forward(plan, words)
}

/// `MPI_Grequest_start`.
pub unsafe fn start_request(plan: &Plan, words: &[Word]) -> i32 {
    let relays = &[relay::<QUERY>, relay::<FREE>, relay::<CANCEL>];
    Registration { first: 0, relays, state: 3, object: Group::Request }.forward(plan, words)
}

/// `MPI_Register_datarep`.
pub unsafe fn register_datarep(plan: &Plan, words: &[Word]) -> i32 {
    let relays = &[relay::<READ>, relay::<WRITE>, relay::<EXTENT>];
    Registration { first: 1, relays, state: 4, object: Group::Datatype }.forward(plan, words)
}

impl Registration<'_> {
    unsafe fn forward(&self, plan: &Plan, words: &[Word]) -> i32 {
        let mut words = words.to_vec();
        let mut closure = Closure { functions: [0; 3], state: words[self.state], object: self.object };
        for (index, &relay) in self.relays.iter().enumerate() {
            if words[self.first + index] != 0 {
                closure.functions[index] = replace(&mut words[self.first + index], relay as Word);
            }
        }
        let number = closures().add(closure);
        words[self.state] = in_both_halves(number as u32);
        let code = plan.forward(&words);
        if code != 0 && self.object == Group::Request {
            closures().all.try_remove(number);
        }
        code
    }
}

/// A word whose first four bytes are `number` in either byte order, since Fortran's state may have only four.
pub fn in_both_halves(number: u32) -> Word {
    (number as Word) << 32 | number as Word
}

impl Closures {
    fn add(&mut self, closure: Closure) -> usize {
        match closure.object {
            Group::Request => self.all.insert(closure),
            _ => *self.lasting.entry(closure).or_insert_with(|| self.all.insert(closure)),
        }
    }
}

fn closures() -> MutexGuard<'static, Closures> {
    static CLOSURES: LazyLock<Mutex<Closures>> = LazyLock::new(Mutex::default);
    CLOSURES.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Stands for a callback. It names more arguments than most callers pass, and looks only at theirs.
unsafe extern "C" fn relay<const KIND: usize>(
    a: Word,
    b: Word,
    c: Word,
    d: Word,
    e: Word,
    f: Word,
    g: Word,
) -> i32 {
    call_back(KIND, [a, b, c, d, e, f, g])
}

unsafe fn call_back(kind: usize, mut words: [Word; 7]) -> i32 {
    let callback = &CALLBACKS[kind];
    let c = callback.ierror.is_none();
    let int = |word: Word| if c { word as i32 } else { *(word as *const i32) };
    let number = int(words[callback.state]) as usize;
    let mut closure = if kind == FREE { closures().all.remove(number) } else { closures().all[number] };
    words[callback.state] = if c { closure.state } else { &raw mut closure.state as Word };

    let mut handle;
    if let Some(at) = callback.handle {
        let outer = abi().outward(closure.object, int(words[at]) as Word);
        handle = if c { 0 } else { to_fortran(closure.object, outer) as i32 };
        words[at] = if c { outer } else { &raw mut handle as Word };
    }
    let inner = (kind == QUERY).then(|| &mut *(words[1] as *mut Inner));
    let mut outer = Outer::default();
    if let Some(inner) = &inner {
        words[1] = &raw mut outer as Word;
        inner.store(abi(), words[1]);
    }

    let function: Function = transmute(closure.functions[callback.function]);
    let returned = function(words[0], words[1], words[2], words[3], words[4], words[5], words[6]);

    if let Some(inner) = inner {
        *inner = Inner::new(abi(), words[1]);
    }
    if let Some(at) = callback.ierror {
        let ierror = words[at] as *mut i32;
        *ierror = Group::Error.inward(*ierror);
    }
    Group::Error.inward(returned)
}
