//! `struct ferry_attr`, and the slots that are made from an [`Attr`].

use std::ffi::{CStr, c_void};

use super::{Attr, Value};
use crate::Framework;

type This = *mut c_void;

/// `struct ferry_attr`.
#[doc(hidden)]
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Table {
    pub insert: unsafe extern "C" fn(This, u64, i32, &Value),
    pub get: unsafe extern "C" fn(This, u64, i32) -> *const Value,
    pub remove: unsafe extern "C" fn(This, u64, i32),
    pub keys: unsafe extern "C" fn(This, u64, *mut i32, usize) -> usize,
}

// SAFETY: the table is `repr(C)` and all function pointers.
unsafe impl Framework for Table {
    const NAME: &'static CStr = c"attr";
    const REQUIRED: usize = 4;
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
