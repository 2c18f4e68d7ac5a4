//! `struct ferry_attr`, and the slots that are made from an [`Attr`].

use super::{Attr, Value};

crate::component::table! { c"attr" = ferry_attr, A: Attr, |attr, host|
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
