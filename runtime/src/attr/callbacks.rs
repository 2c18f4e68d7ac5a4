//! Running callbacks so that each value gets exactly one delete callback, after its last copy callback.
//!
//! Callbacks run outside the lock, so any thread may change an attribute meanwhile. None waits for
//! another's callback, which may need a lock of the program's that the waiter holds.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;
use std::thread::{self, ThreadId};

use super::keys::Key;
use super::{AttributeValue, Attributes};
use crate::error::{Error, Result};

/// The stored values for which callbacks are running, by their objects and keys.
#[derive(Default)]
pub(super) struct Running(RefCell<HashMap<(u32, i32), Rc<Callbacks>>>);

/// Those that are running for one value.
#[derive(Default)]
struct Callbacks {
    deleter: Cell<Option<ThreadId>>,
    copiers: RefCell<Vec<ThreadId>>,
    /// Whether the last copier is to run the delete callback.
    is_owed: Cell<bool>,
    /// The thread that has taken the value out of the store.
    remover: Cell<Option<ThreadId>>,
}

/// Who took a value out of the store.
#[derive(PartialEq)]
pub(super) enum Remover {
    ThisThread,
    /// It did so during this thread's delete callback.
    AnotherThread,
}

impl Running {
    /// Notes that this thread has taken a value out of the store.
    pub fn removed(&self, object: u32, key: i32) {
        if let Some(callbacks) = self.0.borrow_mut().remove(&(object, key)) {
            callbacks.remover.set(Some(thread::current().id()));
        }
    }

    fn of(&self, object: u32, key: i32) -> Rc<Callbacks> {
        self.0.borrow_mut().entry((object, key)).or_default().clone()
    }

    fn forget_if_idle(&self, object: u32, key: i32, callbacks: &Callbacks) {
        let is_idle = callbacks.deleter.get().is_none() && callbacks.copiers.borrow().is_empty();
        if is_idle && callbacks.remover.get().is_none() {
            self.0.borrow_mut().remove(&(object, key));
        }
    }
}

impl Attributes {
    /// Deletes the stored `value`. If the callback fails, it stays. The callback may leave another in its place.
    pub(super) fn delete_value(
        &self,
        (object, key): (u32, i32),
        definition: &Key,
        value: AttributeValue,
    ) -> Result<Remover> {
        let (running, me) = (&self.running, thread::current().id());
        let callbacks = running.of(object, key);
        if callbacks.deleter.get().is_none() {
            if callbacks.copiers.borrow().iter().any(|&copier| copier != me) {
                callbacks.is_owed.set(true);
            } else {
                callbacks.deleter.set(Some(me));
                let result = self.call_delete((object, key), definition, value);
                callbacks.deleter.set(None);
                running.forget_if_idle(object, key, &callbacks);
                result?;
            }
        }
        match callbacks.remover.get() {
            Some(remover) if remover != me => Ok(Remover::AnotherThread),
            Some(_) => Ok(Remover::ThisThread),
            None => self.discard(object, key).map(|()| Remover::ThisThread),
        }
    }

    /// What a duplicate gets of the stored `value`. That is nothing if another thread is deleting it.
    /// The second result is that of a delete callback which had to wait for this copy.
    pub(super) fn copy_value(
        &self,
        (object, key): (u32, i32),
        definition: &Key,
        value: AttributeValue,
    ) -> (Result<Option<AttributeValue>>, Result<()>) {
        let (running, me, copy) = (&self.running, thread::current().id(), &definition.copy);
        let callbacks = running.of(object, key);
        if callbacks.deleter.get().is_some_and(|deleter| deleter != me) {
            return (Ok(None), Ok(()));
        }
        callbacks.copiers.borrow_mut().push(me);
        let copied =
            self.engine.unlocked(|| copy(object, key, &value)).map_err(|code| failed("copy", key, code));
        let mut copiers = callbacks.copiers.borrow_mut();
        let mine = copiers.iter().position(|&copier| copier == me).expect("it was added above");
        copiers.swap_remove(mine);
        let is_due = copiers.is_empty() && callbacks.is_owed.get();
        drop(copiers);
        running.forget_if_idle(object, key, &callbacks);
        (copied, if is_due { self.call_delete((object, key), definition, value) } else { Ok(()) })
    }

    pub(super) fn call_delete(
        &self,
        (object, key): (u32, i32),
        definition: &Key,
        value: AttributeValue,
    ) -> Result<()> {
        let delete = &definition.delete;
        self.engine.unlocked(|| delete(object, key, &value)).map_err(|code| failed("delete", key, code))
    }
}

fn failed(callback: &str, key: i32, code: i32) -> Error {
    Error::from_code(code, format_args!("the {callback} callback of the attribute key {key} failed"))
}
