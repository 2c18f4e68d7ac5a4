//! Calls to the attribute backend.

use ferry_core::Error;
use ferry_core::attr::{Table, Value};

use crate::{Mca, Opened};

/// The selected attribute backend. The methods are those of [`Attr`](ferry_core::attr::Attr).
pub struct Store(Opened<Table>);

macro_rules! call {
    ($self:ident.$slot:ident($($argument:expr),*)) => {
        // SAFETY: the table is that of the open component, and `&mut self` keeps calls apart.
        unsafe { ($self.0.table().$slot)($self.0.this(), $($argument),*) }
    };
}

impl Store {
    /// Selects the backend.
    pub fn open(mca: &Mca) -> Result<Self, Error> {
        mca.open_best().map(Self)
    }

    pub fn insert(&mut self, object: u64, key: i32, value: Value) {
        call!(self.insert(object, key, &value))
    }

    /// The value stays at this address until it is removed.
    pub fn get(&mut self, object: u64, key: i32) -> Option<&Value> {
        let value = call!(self.get(object, key));
        // SAFETY: a backend returns null or a value that stays until `remove`, which the borrow excludes.
        unsafe { value.as_ref() }
    }

    pub fn remove(&mut self, object: u64, key: i32) {
        call!(self.remove(object, key))
    }

    pub fn keys(&mut self, object: u64) -> Vec<i32> {
        let mut keys = Vec::new();
        loop {
            let room = keys.len();
            let count = call!(self.keys(object, keys.as_mut_ptr(), room));
            keys.resize(count, 0);
            if count <= room {
                return keys;
            }
        }
    }
}
