//! The tool interface's callbacks, which are told a safety level. The library gets a [`Handler`] as their data.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::transmute;
use std::sync::{Mutex, PoisonError};

use crate::Group;
use crate::Word;
use crate::plan::Plan;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Handler {
    function: Word,
    data: Word,
}

/// The function for dropped events, by registration. It has no data of its own, but gets the callback's.
static DROPPED: Mutex<BTreeMap<Word, Word>> = Mutex::new(BTreeMap::new());

/// `MPI_T_event_register_callback`.
pub unsafe fn register(plan: &Plan, words: &[Word]) -> i32 {
    unsafe extern "C" fn relay(event: Word, registration: Word, safety: i32, handler: &Handler) {
        let function: unsafe extern "C" fn(Word, Word, i32, Word) = transmute(handler.function);
        function(event, registration, Group::CbSafety.outward(safety), handler.data);
    }
    with_handler(plan, words, relay as *const () as Word)
}

/// `MPI_T_event_handle_free`.
pub unsafe fn free(plan: &Plan, words: &[Word]) -> i32 {
    unsafe extern "C" fn relay(registration: Word, safety: i32, handler: &Handler) {
        let function: unsafe extern "C" fn(Word, i32, Word) = transmute(handler.function);
        function(registration, Group::CbSafety.outward(safety), handler.data);
    }
    with_handler(plan, words, relay as *const () as Word)
}

/// `MPI_T_event_set_dropped_handler`.
pub unsafe fn set_dropped(plan: &Plan, words: &[Word]) -> i32 {
    unsafe extern "C" fn relay(
        count: i64,
        registration: Word,
        source: i32,
        safety: i32,
        handler: Option<&Handler>,
    ) {
        let Some(function) =
            DROPPED.lock().unwrap_or_else(PoisonError::into_inner).get(&registration).copied()
        else {
            return;
        };
        let function: unsafe extern "C" fn(i64, Word, i32, i32, Word) = transmute(function);
        function(
            count,
            registration,
            source,
            Group::CbSafety.outward(safety),
            handler.map_or(0, |it| it.data),
        );
    }
    if words[1] == 0 {
        return plan.forward(words);
    }
    DROPPED.lock().unwrap_or_else(PoisonError::into_inner).insert(words[0], words[1]);
    plan.forward(&[words[0], relay as *const () as Word])
}

/// Makes a call that ends with the program's data and function.
unsafe fn with_handler(plan: &Plan, words: &[Word], relay: Word) -> i32 {
    // Nothing says when the library has done with one, so equal ones are shared.
    static HANDLERS: Mutex<BTreeSet<&Handler>> = Mutex::new(BTreeSet::new());
    let mut words = words.to_vec();
    if let [.., data, function] = &mut words[..]
        && *function != 0
    {
        let wanted = Handler { function: *function, data: *data };
        let mut handlers = HANDLERS.lock().unwrap_or_else(PoisonError::into_inner);
        let handler = handlers.get(&wanted).copied().unwrap_or_else(|| Box::leak(Box::new(wanted)));
        handlers.insert(handler);
        (*data, *function) = (&raw const *handler as Word, relay);
    }
    plan.forward(&words)
}
