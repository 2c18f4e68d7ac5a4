//! The attribute backend: keeps the values that users cache on communicators, datatypes and windows.
//!
//! A backend only stores. Keys, callbacks and the rules for mixed languages are the library's, so no
//! backend can get them wrong, and a user's callback never runs inside a backend's call.

mod table;
mod value;

pub use table::Table;
pub use value::{Stored, Value};

use crate::Component;

/// A map from an object and a key to a value. An object is any number, and starts with no values.
pub trait Attr: Component + Send {
    /// Keeps `value` under a key that `object` does not have.
    fn insert(&mut self, object: u64, key: i32, value: Stored);

    /// What `object` has under `key`.
    fn get(&self, object: u64, key: i32) -> Option<&Stored>;

    /// Drops what `object` has under `key`. The library removes all of an object's values before it
    /// forgets the object.
    fn remove(&mut self, object: u64, key: i32);

    /// The keys that `object` has, in the order in which they were inserted.
    fn keys(&self, object: u64) -> Vec<i32>;
}
