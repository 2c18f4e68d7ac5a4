//! Values that last as long as the process.

use std::sync::Mutex;

use crate::directory::lock;

/// Never frees `value`, and keeps it reachable, so that a leak checker in the program does not report it.
pub(crate) fn forever<T>(value: T) -> &'static T {
    static KEPT: Mutex<Vec<usize>> = Mutex::new(Vec::new());
    let value: &'static T = Box::leak(Box::new(value));
    lock(&KEPT).push(std::ptr::from_ref(value).expose_provenance());
    value
}
