//! The `hash` attribute backend: every call but `keys` takes constant time.

#![forbid(unsafe_code)]

use std::ffi::CStr;

use ferry_core::attr::{Attr, Stored};
use ferry_core::{Component, Error, Host};
use hashbrown::HashMap;

/// The values of every object that has any.
#[derive(Default)]
pub struct Hashed {
    objects: HashMap<u64, HashMap<i32, Entry>>,
    insertions: u64,
}

struct Entry {
    /// How many insertions came before this one.
    age: u64,
    value: Stored,
}

ferry_core::component!(attr, Hashed);

impl Component for Hashed {
    const NAME: &'static CStr = c"hash";
    const ABOUT: &'static CStr = c"Attributes in hash tables";
    const PRIORITY: i32 = 50;

    fn open(_: Host) -> Result<Self, Error> {
        Ok(Self::default())
    }
}

impl Attr for Hashed {
    fn insert(&mut self, object: u64, key: i32, value: Stored) {
        self.objects.entry(object).or_default().insert(key, Entry { age: self.insertions, value });
        self.insertions += 1;
    }

    fn get(&self, object: u64, key: i32) -> Option<&Stored> {
        Some(&self.objects.get(&object)?.get(&key)?.value)
    }

    fn remove(&mut self, object: u64, key: i32) {
        if let Some(entries) = self.objects.get_mut(&object) {
            entries.remove(&key);
            if entries.is_empty() {
                self.objects.remove(&object);
            }
        }
    }

    fn keys(&self, object: u64) -> Vec<i32> {
        let entries = self.objects.get(&object).into_iter().flatten();
        let mut keys: Vec<_> = entries.map(|(&key, entry)| (entry.age, key)).collect();
        keys.sort_unstable();
        keys.into_iter().map(|(_, key)| key).collect()
    }
}

#[cfg(test)]
mod tests {
    use ferry_core::attr::Value;

    use super::*;

    #[test]
    fn lists_keys_in_the_order_of_insertion() {
        let mut store = Hashed::default();
        for key in [9, 2, 7, 4] {
            store.insert(1, key, Value::Int(key).into());
        }
        store.insert(2, 5, Value::Int(0).into());
        store.remove(1, 2);
        store.insert(1, 2, Value::Int(0).into());
        assert_eq!(store.keys(1), [9, 7, 4, 2]);
        assert_eq!(store.keys(2), [5]);
        assert_eq!(store.keys(3), []);
    }

    #[test]
    fn a_value_keeps_its_address_as_others_come() {
        let mut store = Hashed::default();
        store.insert(0, 0, Value::Int(42).into());
        let address = store.get(0, 0).unwrap().as_pointer();
        for number in 1..1000 {
            store.insert(number as u64 % 50, number, Value::Int(number).into());
        }
        assert_eq!(store.get(0, 0).unwrap().as_pointer(), address);
    }

    #[test]
    fn an_object_without_values_takes_no_memory() {
        let mut store = Hashed::default();
        store.insert(1, 1, Value::Pointer(0).into());
        store.remove(1, 1);
        assert!(store.get(1, 1).is_none());
        assert!(store.objects.is_empty());
    }
}
