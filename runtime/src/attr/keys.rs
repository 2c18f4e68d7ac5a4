//! Attribute keys. A number is never used twice, and a freed key lasts as long as its values do.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use hashbrown::HashMap;

use super::{AttributeValue, Attributes};
use crate::error::{Result, bail};
use crate::handle::Object;

/// Above every predefined key.
const FIRST_KEY: i32 = 1024;

/// A user's copy callback as its binding wraps it. It takes the object's handle, the key and the
/// value, and gives the duplicate's value, if it is to have one, or an error code.
pub type CopyCallback =
    Box<dyn Fn(u32, i32, &AttributeValue) -> Result<Option<AttributeValue>, i32> + Send + Sync>;

/// A user's delete callback as its binding wraps it, with the same arguments.
pub type DeleteCallback = Box<dyn Fn(u32, i32, &AttributeValue) -> Result<(), i32> + Send + Sync>;

#[derive(Default)]
pub(super) struct Keys {
    live: RefCell<HashMap<i32, Rc<Key>>>,
    made: Cell<i32>,
    /// A bit for each kind of object that has had one.
    kinds: Cell<u32>,
}

pub(super) struct Key {
    /// The noun of the objects that it is for.
    noun: &'static str,
    pub copy: CopyCallback,
    pub delete: DeleteCallback,
    /// One for each value, and one until it is freed.
    holds: Cell<usize>,
    freed: Cell<bool>,
}

impl Attributes {
    /// `MPI_Comm_create_keyval` and its like.
    pub fn create_keyval<T: Object>(&self, copy: CopyCallback, delete: DeleteCallback) -> Result<i32> {
        let keys = &self.keys;
        let Some(key) = FIRST_KEY.checked_add(keys.made.get()) else {
            bail!(NoMem, "this process has made {} attribute keys, which is the limit", keys.made.get());
        };
        keys.made.update(|made| made + 1);
        keys.kinds.update(|kinds| kinds | 1 << T::KIND);
        keys.hold(key, Rc::new(Key { noun: T::NOUN, copy, delete, holds: 0.into(), freed: false.into() }));
        Ok(key)
    }

    /// `MPI_Comm_free_keyval` and its like. While the key has values it may be freed again, as
    /// happens when its delete callback frees it.
    pub fn free_keyval<T: Object>(&self, key: i32) -> Result<()> {
        if !self.keys.get::<T>(key)?.freed.replace(true) {
            self.keys.release(key);
        }
        Ok(())
    }
}

impl Keys {
    /// A key that the program made for objects of the kind `T`.
    pub fn get<T: Object>(&self, key: i32) -> Result<Rc<Key>> {
        match self.live.borrow().get(&key) {
            Some(found) if found.noun == T::NOUN => Ok(found.clone()),
            Some(found) => {
                bail!(Keyval, "the attribute key {key} is for a {}, not a {}", found.noun, T::NOUN)
            }
            None if key >= FIRST_KEY && key - FIRST_KEY < self.made.get() => {
                bail!(Keyval, "the attribute key {key} has been freed")
            }
            None => bail!(Keyval, "{key} is not an attribute key that the program made for a {}", T::NOUN),
        }
    }

    /// Whether the program has ever made a key for objects of the kind `T`.
    pub fn any_for<T: Object>(&self) -> bool {
        self.kinds.get() & 1 << T::KIND != 0
    }

    pub fn hold(&self, key: i32, definition: Rc<Key>) {
        definition.holds.update(|holds| holds + 1);
        self.live.borrow_mut().insert(key, definition);
    }

    pub fn release(&self, key: i32) {
        let mut live = self.live.borrow_mut();
        if live.get(&key).is_some_and(|found| found.holds.replace(found.holds.get() - 1) == 1) {
            live.remove(&key);
        }
    }
}
