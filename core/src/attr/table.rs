//! Both sides of `struct ferry_attr`: the slots made from an [`Attr`], and the calls through them.

use std::ffi::{CStr, c_void};

use super::{Attr, Value};
use crate::mca::{Mca, Opened};
use crate::{Error, Framework};

type This = *mut c_void;

/// The selected attribute backend. The methods are those of [`Attr`].
#[doc(hidden)]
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
        let mut keys = vec![0; 16];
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

/// `struct ferry_attr`.
#[doc(hidden)]
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Table {
    insert: unsafe extern "C" fn(This, u64, i32, &Value),
    get: unsafe extern "C" fn(This, u64, i32) -> *const Value,
    remove: unsafe extern "C" fn(This, u64, i32),
    keys: unsafe extern "C" fn(This, u64, *mut i32, usize) -> usize,
}

// SAFETY: the table is `repr(C)` and all function pointers.
unsafe impl Framework for Table {
    const NAME: &'static CStr = c"attr";
    const REQUIRED: usize = size_of::<Self>();
}

impl Table {
    pub const fn of<A: Attr>() -> Self {
        crate::component::slots! { A: Attr, |attr, host|
            fn insert(object: u64, key: i32, value: &Value) -> () { attr.insert(object, key, (*value).into()) }
            fn get(object: u64, key: i32) -> *const Value {
                attr.get(object, key).map_or(std::ptr::null(), |stored| &raw const **stored)
            }
            fn remove(object: u64, key: i32) -> () { attr.remove(object, key) }
            fn keys(object: u64, out: *mut i32, room: usize) -> usize {
                let keys = attr.keys(object);
                std::ptr::copy_nonoverlapping(keys.as_ptr(), out, keys.len().min(room));
                keys.len()
            }
        }
    }
}
