//! Attribute caching: the rules for callbacks, over a backend that only stores.
//!
//! An object is known to the backend by its handle, so its attributes go before its handle does.

mod callbacks;
mod keys;

use std::cell::{RefCell, RefMut};
use std::ffi::c_void;
use std::rc::Rc;

use callbacks::{Remover, Running};
pub use ferry_core::attr::Value as AttributeValue;
use ferry_mca::Mca;
use ferry_mca::attr::Store;
pub use keys::{CopyCallback, DeleteCallback};
use keys::{Key, Keys};

use crate::engine::Engine;
use crate::error::{Error, ErrorClass, Result};
use crate::handle::{Handle, Object, Table};
use crate::state::not_running;

/// How many times delete callbacks may set new attributes on an object in one call.
const MAX_GENERATIONS: usize = 1000;
/// Added to an object's handle, it names the object's predefined attributes, which have no callbacks.
const FIXED: u64 = 1 << 32;

/// A kind of object that has attributes.
pub trait Attributed: Object {
    /// `None` unless `key` is predefined for this kind, and otherwise its attribute, if it is set.
    fn predefined(&self, _key: i32) -> Option<Option<Attribute>> {
        None
    }
}

/// An attribute, for a reader in any language.
#[derive(Clone, Copy, Debug)]
pub struct Attribute {
    /// The value as it was stored, from which Fortran reads.
    pub value: AttributeValue,
    /// What C reads. If it points to an integer, that stays until the attribute is deleted.
    pub pointer: *mut c_void,
}

/// The keys, and the values on all objects. Each call is given the table in which its object is.
pub struct Attributes {
    engine: &'static Engine,
    store: RefCell<Option<Store>>,
    keys: Keys,
    running: Running,
}

/// The value must stay where it is for as long as the attribute is set.
impl From<&AttributeValue> for Attribute {
    fn from(value: &AttributeValue) -> Self {
        Self { value: *value, pointer: value.as_pointer() }
    }
}

impl Attributes {
    /// `MPI_Comm_get_attr` and its like.
    pub fn get<T: Attributed>(
        &self,
        table: &Table<T>,
        object: Handle<T>,
        key: i32,
    ) -> Result<Option<Attribute>> {
        if let Some(attribute) = table.get(object)?.predefined(key) {
            return Ok(attribute);
        }
        self.keys.get::<T>(key)?;
        Ok(self.store()?.get(object.raw().into(), key).map(Attribute::from))
    }

    /// `MPI_Comm_set_attr` and its like. If the old value's delete callback fails, that value stays.
    pub fn set<T: Attributed>(
        &self,
        table: &Table<T>,
        object: Handle<T>,
        key: i32,
        value: AttributeValue,
    ) -> Result<()> {
        table.get(object)?;
        let definition = self.keys.get::<T>(key)?;
        let place = (object.raw(), key);
        for _ in 0..MAX_GENERATIONS {
            let Some(old) = self.value(object.raw(), key)? else {
                return self.insert(object.raw(), key, definition, value);
            };
            let remover = self.delete_value(place, &definition, old)?;
            // The callback may have freed the object or the key, or set the attribute again.
            table.get(object)?;
            if remover == Remover::AnotherThread && self.value(object.raw(), key)?.is_some() {
                // That thread's call counts as the later one, so that neither has to try again.
                return self.call_delete(place, &definition, value);
            }
        }
        Err(endless::<T>())
    }

    /// `MPI_Comm_delete_attr` and its like. If the callback fails, the value stays.
    pub fn delete<T: Attributed>(&self, table: &Table<T>, object: Handle<T>, key: i32) -> Result<()> {
        table.get(object)?;
        let definition = self.keys.get::<T>(key)?;
        let Some(value) = self.value(object.raw(), key)? else { return Ok(()) };
        self.delete_value((object.raw(), key), &definition, value).map(drop)
    }

    /// Deletes all of an object's attributes, the newest first, and then any that the callbacks set.
    #[inline]
    pub(crate) fn delete_all<T: Attributed>(&self, table: &Table<T>, object: Handle<T>) -> Result<()> {
        if self.keys.any_for::<T>() { self.delete_each(table, object) } else { Ok(()) }
    }

    fn delete_each<T: Attributed>(&self, table: &Table<T>, object: Handle<T>) -> Result<()> {
        for _ in 0..MAX_GENERATIONS {
            let keys = self.keys_of(object.raw());
            if keys.is_empty() {
                return Ok(());
            }
            for key in keys.into_iter().rev() {
                if self.value(object.raw(), key)?.is_some() {
                    self.delete(table, object, key)?;
                }
            }
        }
        Err(endless::<T>())
    }

    /// Gives a duplicate what the copy callbacks make. If one fails, the duplicate is freed.
    pub(crate) fn copy_all<T: Attributed>(
        &self,
        table: &Table<T>,
        from: Handle<T>,
        to: Handle<T>,
    ) -> Result<Handle<T>> {
        let copy_one = |key| {
            let Some(value) = self.value(from.raw(), key)? else { return Ok(()) };
            let definition = self.keys.get::<T>(key)?;
            let (copied, deleted) = self.copy_value((from.raw(), key), &definition, value);
            if let Some(value) = copied? {
                self.insert(to.raw(), key, definition, value)?;
            }
            deleted
        };
        let Err(error) = self.keys_of(from.raw()).into_iter().try_for_each(copy_one) else { return Ok(to) };
        // The program hears of the first failure, and never sees the duplicate.
        if self.delete_all(table, to).is_err() {
            for key in self.keys_of(to.raw()) {
                self.discard(to.raw(), key)?;
            }
        }
        table.remove(to).and(Err(error))
    }

    pub(crate) fn new(engine: &'static Engine) -> Self {
        Self { engine, store: RefCell::default(), keys: Keys::default(), running: Running::default() }
    }

    pub(crate) fn open(&self, mca: &Mca) -> Result<()> {
        self.store.replace(Some(Store::open(mca)?));
        Ok(())
    }

    pub(crate) fn close(&self) {
        self.store.take();
    }

    /// Stores an object's predefined attributes.
    pub(crate) fn fix(&self, object: u32, values: impl Iterator<Item = (i32, AttributeValue)>) -> Result<()> {
        let mut store = self.store()?;
        values.for_each(|(key, value)| store.insert(FIXED | u64::from(object), key, value));
        Ok(())
    }

    pub(crate) fn fixed(&self, object: u32, key: i32) -> Option<Attribute> {
        self.store().ok()?.get(FIXED | u64::from(object), key).map(Attribute::from)
    }

    pub(crate) fn unfix(&self, object: u32, keys: &[i32]) {
        if let Ok(mut store) = self.store() {
            keys.iter().for_each(|&key| store.remove(FIXED | u64::from(object), key));
        }
    }

    fn store(&self) -> Result<RefMut<'_, Store>> {
        RefMut::filter_map(self.store.borrow_mut(), Option::as_mut).map_err(|_| not_running())
    }

    fn value(&self, object: u32, key: i32) -> Result<Option<AttributeValue>> {
        Ok(self.store()?.get(object.into(), key).copied())
    }

    fn keys_of(&self, object: u32) -> Vec<i32> {
        self.store.borrow_mut().as_mut().map_or(Vec::new(), |store| store.keys(object.into()))
    }

    /// Stores a value where there is none.
    fn insert(&self, object: u32, key: i32, definition: Rc<Key>, value: AttributeValue) -> Result<()> {
        self.store()?.insert(object.into(), key, value);
        self.keys.hold(key, definition);
        Ok(())
    }

    /// Removes a value, if there is one, with no callback.
    fn discard(&self, object: u32, key: i32) -> Result<()> {
        if self.value(object, key)?.is_some() {
            self.store()?.remove(object.into(), key);
            self.running.removed(object, key);
            self.keys.release(key);
        }
        Ok(())
    }
}

fn endless<T: Object>() -> Error {
    let cause = format_args!(
        "delete callbacks have set new attributes on the {} {MAX_GENERATIONS} times over",
        T::NOUN
    );
    Error::new(ErrorClass::Other, cause)
}
