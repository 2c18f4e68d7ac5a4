//! Values cached on communicators.

use std::collections::HashMap;
use std::sync::Arc;

use ferry_runtime::{AttributeValue, Comm as Communicator, CopyCallback, DeleteCallback};
use parking_lot::Mutex;

use crate::library::{call, without_unwinding};
use crate::{Comm, Result};

/// Names one attribute, of the type `T`, that any communicator may have.
pub struct Key<T> {
    number: i32,
    values: Arc<Mutex<Values<T>>>,
}

/// The runtime stores only a value's number, so a stale one finds nothing, where a pointer would dangle.
struct Values<T> {
    by_number: HashMap<isize, Arc<T>>,
    made: isize,
}

impl<T: Send + Sync + 'static> Key<T> {
    /// A key whose values stay with their communicators.
    pub fn new() -> Result<Self> {
        Self::create(false)
    }

    /// A key whose values are shared with the communicator's duplicates.
    pub fn inherited() -> Result<Self> {
        Self::create(true)
    }

    fn create(inherited: bool) -> Result<Self> {
        let values = Arc::new(Mutex::new(Values { by_number: HashMap::new(), made: 0 }));
        let (for_copy, for_delete) = (values.clone(), values.clone());
        let copy: CopyCallback = Box::new(move |_, _, number| {
            let mut values = for_copy.lock();
            Ok(values.get(number).filter(|_| inherited).map(|value| values.insert(value)))
        });
        let delete: DeleteCallback = Box::new(move |_, _, number| {
            let value = for_delete.lock().by_number.remove(&number.as_address());
            without_unwinding(|| drop(value));
            Ok(())
        });
        Ok(Self { number: call(|rt| rt.attributes.create_keyval::<Communicator>(copy, delete))?, values })
    }
}

impl Comm {
    /// Caches `value`, until it is replaced or removed or the communicator is dropped.
    pub fn set_attribute<T>(&self, key: &Key<T>, value: T) -> Result<()> {
        let number = key.values.lock().insert(Arc::new(value));
        call(|rt| rt.attributes.set(&rt.comms.table, self.handle, key.number, number)).inspect_err(|_| {
            let _value = key.values.lock().by_number.remove(&number.as_address());
        })
    }

    /// The value of `key`, if it is set.
    pub fn attribute<T>(&self, key: &Key<T>) -> Result<Option<Arc<T>>> {
        let found = call(|rt| rt.attributes.get(&rt.comms.table, self.handle, key.number))?;
        Ok(found.and_then(|attribute| key.values.lock().get(&attribute.value)))
    }

    /// Removes the value of `key`, if it is set.
    pub fn remove_attribute<T>(&self, key: &Key<T>) -> Result<()> {
        call(|rt| rt.attributes.delete(&rt.comms.table, self.handle, key.number))
    }
}

impl<T> Values<T> {
    fn insert(&mut self, value: Arc<T>) -> AttributeValue {
        self.made += 1;
        self.by_number.insert(self.made, value);
        AttributeValue::Address(self.made)
    }

    fn get(&self, number: &AttributeValue) -> Option<Arc<T>> {
        self.by_number.get(&number.as_address()).cloned()
    }
}

/// Values that are set stay until their communicators go.
impl<T> Drop for Key<T> {
    fn drop(&mut self) {
        // On a thread that may not call, the key is leaked.
        let _ = call(|rt| rt.attributes.free_keyval::<Communicator>(self.number));
    }
}
