//! Callbacks that have an argument for state.
//!
//! The library gets relays in place of the program's functions, and the number of a [`Closure`] in place of
//! its state.

use std::collections::HashMap;
use std::mem::transmute;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use slab::Slab;

use crate::group::Group;
use crate::plan::{Language, Plan};
use crate::status::{Inner, Outer};
use crate::{Word, fortran};

/// What the program gave to one call.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Closure {
    functions: [Word; 3],
    /// C's pointer, or the bytes of Fortran's integer.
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
    /// Among the arguments of the call that registers it, and so in the closure.
    function: usize,
    state: usize,
    handle: Option<usize>,
    /// Of Fortran's error code, which comes last.
    ierror: usize,
}

const COPY: usize = 0;
const DELETE: usize = 1;
const QUERY: usize = 2;
const FREE: usize = 3;
const CANCEL: usize = 4;
const READ: usize = 5;
const WRITE: usize = 6;
const EXTENT: usize = 7;

const CALLBACKS: [Callback; 8] = [
    Callback { function: 0, state: 2, handle: Some(0), ierror: 6 },
    Callback { function: 1, state: 3, handle: Some(0), ierror: 4 },
    Callback { function: 0, state: 0, handle: None, ierror: 2 },
    Callback { function: 1, state: 0, handle: None, ierror: 1 },
    Callback { function: 2, state: 0, handle: None, ierror: 2 },
    Callback { function: 0, state: 5, handle: Some(1), ierror: 6 },
    Callback { function: 1, state: 5, handle: Some(1), ierror: 6 },
    Callback { function: 2, state: 2, handle: Some(0), ierror: 3 },
];

type Function = unsafe extern "C" fn(Word, Word, Word, Word, Word, Word, Word) -> i32;

/// A call that registers callbacks.
struct Registration<'a> {
    /// The position of the first function, and the relay for each.
    first: usize,
    relays: &'a [Function],
    /// The position of the state, and its size in Fortran.
    state: (usize, usize),
    object: Group,
}

/// `MPI_Keyval_create`.
pub unsafe fn create_old_keyval(plan: &Plan, words: &[Word]) -> Word {
    create_keyval(plan, words, Group::Comm, size_of::<i32>())
}

/// `MPI_Comm_create_keyval`.
pub unsafe fn create_comm_keyval(plan: &Plan, words: &[Word]) -> Word {
    create_keyval(plan, words, Group::Comm, size_of::<Word>())
}

/// `MPI_Type_create_keyval`.
pub unsafe fn create_type_keyval(plan: &Plan, words: &[Word]) -> Word {
    create_keyval(plan, words, Group::Datatype, size_of::<Word>())
}

/// `MPI_Win_create_keyval`.
pub unsafe fn create_win_keyval(plan: &Plan, words: &[Word]) -> Word {
    create_keyval(plan, words, Group::Win, size_of::<Word>())
}

/// `MPI_Grequest_start`.
pub unsafe fn start_request(plan: &Plan, words: &[Word]) -> Word {
    let relays = &[relay::<QUERY>(plan), relay::<FREE>(plan), relay::<CANCEL>(plan)];
    Registration { first: 0, relays, state: (3, size_of::<Word>()), object: Group::Request }
        .forward(plan, words)
}

/// `MPI_Register_datarep`.
pub unsafe fn register_datarep(plan: &Plan, words: &[Word]) -> Word {
    let relays = &[relay::<READ>(plan), relay::<WRITE>(plan), relay::<EXTENT>(plan)];
    Registration { first: 1, relays, state: (4, size_of::<Word>()), object: Group::Datatype }
        .forward(plan, words)
}

unsafe fn create_keyval(plan: &Plan, words: &[Word], object: Group, state_size: usize) -> Word {
    let relays = &[relay::<COPY>(plan), relay::<DELETE>(plan)];
    Registration { first: 0, relays, state: (3, state_size), object }.forward(plan, words)
}

impl Registration<'_> {
    unsafe fn forward(&self, plan: &Plan, words: &[Word]) -> Word {
        let (mut words, (state, state_size)) = (words.to_vec(), self.state);
        let mut closure = Closure { functions: [0; 3], state: words[state], object: self.object };
        for ((word, kept), relay) in
            words[self.first..].iter_mut().zip(&mut closure.functions).zip(self.relays)
        {
            *kept = *word;
            *word = if *word == 0 || fortran::is_no_conversion(*word) { 0 } else { *relay as Word };
        }
        if plan.language == Language::Fortran {
            closure.state = 0;
            (&raw mut closure.state).cast::<u8>().copy_from(words[state] as *const u8, state_size);
        }
        let number = closures().add(closure);
        // Twice, so that the first four bytes are the number whichever size of integer Fortran takes it for.
        let twice = number << 32 | number;
        words[state] = if plan.language == Language::C { number } else { &raw const twice as Word };
        let code = plan.forward(&words);
        if code != 0 && self.object == Group::Request {
            closures().all.try_remove(number);
        }
        code
    }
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

/// The function to stand for a callback. It names more arguments than most callers pass, and uses only theirs.
fn relay<const KIND: usize>(plan: &Plan) -> Function {
    unsafe extern "C" fn enter<const KIND: usize, const FORTRAN: bool>(
        a: Word,
        b: Word,
        c: Word,
        d: Word,
        e: Word,
        f: Word,
        g: Word,
    ) -> i32 {
        call_back(KIND, if FORTRAN { Language::Fortran } else { Language::C }, [a, b, c, d, e, f, g])
    }
    if plan.language == Language::Fortran { enter::<KIND, true> } else { enter::<KIND, false> }
}

unsafe fn call_back(kind: usize, language: Language, mut words: [Word; 7]) -> i32 {
    let (callback, c) = (&CALLBACKS[kind], language == Language::C);
    let number = language.int(words[callback.state]) as usize;
    let mut closure = if kind == FREE { closures().all.remove(number) } else { closures().all[number] };
    words[callback.state] = if c { closure.state } else { &raw mut closure.state as Word };

    let mut handle;
    if let Some(at) = callback.handle {
        handle = closure.object.outward(language.int(words[at]));
        words[at] = if c { handle as Word } else { &raw mut handle as Word };
    }
    let inner = (kind == QUERY).then(|| &mut *(words[1] as *mut Inner));
    let mut outer = inner.as_deref().map(|&inner| Outer::from(inner));
    if let Some(outer) = &mut outer {
        words[1] = &raw mut *outer as Word;
    }

    let function: Function = transmute(closure.functions[callback.function]);
    let returned = function(words[0], words[1], words[2], words[3], words[4], words[5], words[6]);

    if let (Some(inner), Some(outer)) = (inner, &outer) {
        *inner = Inner::new(outer);
    }
    if !c {
        let ierror = words[callback.ierror] as *mut i32;
        *ierror = Group::Error.inward(*ierror);
    }
    Group::Error.inward(returned)
}
