//! Statuses and arrays that glue uses in place, as the C types that they are.

use std::slice;

use ferry_runtime::{Handle, Result, Status};

use super::{Arg, Counted, RawHandle, null};

impl Arg<*const Status> for &Status {
    #[inline]
    unsafe fn from_c(raw: *const Status, name: &'static str) -> Result<Self> {
        // SAFETY: the caller promises that it is null or valid.
        unsafe { raw.as_ref() }.ok_or_else(|| null(name))
    }
}

/// `None` is `MPI_STATUS_IGNORE`.
impl Arg<*mut Status> for Option<&mut Status> {
    #[inline]
    unsafe fn from_c(raw: *mut Status, _: &'static str) -> Result<Self> {
        // SAFETY: the caller promises that it is null or valid.
        Ok(unsafe { raw.as_mut() })
    }
}

impl Arg<*mut Status> for &mut Status {
    #[inline]
    unsafe fn from_c(raw: *mut Status, name: &'static str) -> Result<Self> {
        // SAFETY: the caller promises that it is null or valid.
        unsafe { raw.as_mut() }.ok_or_else(|| null(name))
    }
}

/// `None` is `MPI_STATUSES_IGNORE`.
impl Arg<Counted<*mut Status>> for Option<&mut [Status]> {
    #[inline]
    unsafe fn from_c(raw: Counted<*mut Status>, name: &'static str) -> Result<Self> {
        // SAFETY: the caller's promise is passed on.
        (!raw.0.is_null()).then(|| unsafe { Arg::from_c(raw, name) }).transpose()
    }
}

impl<C> Arg<Counted<*const C>> for &[C] {
    #[inline]
    unsafe fn from_c(raw: Counted<*const C>, name: &'static str) -> Result<Self> {
        match raw.len(name)? {
            0 => Ok(&[]),
            _ if raw.0.is_null() => Err(null(name)),
            // SAFETY: the table gives this length.
            len => Ok(unsafe { slice::from_raw_parts(raw.0, len) }),
        }
    }
}

impl<C> Arg<Counted<*mut C>> for &mut [C] {
    #[inline]
    unsafe fn from_c(raw: Counted<*mut C>, name: &'static str) -> Result<Self> {
        match raw.len(name)? {
            0 => Ok(&mut []),
            _ if raw.0.is_null() => Err(null(name)),
            // SAFETY: the table gives this length, and the standard lets no other argument alias an output.
            len => Ok(unsafe { slice::from_raw_parts_mut(raw.0, len) }),
        }
    }
}

/// Handles have the layout that C gives them.
impl<T> Arg<Counted<*const RawHandle>> for &[Handle<T>] {
    #[inline]
    unsafe fn from_c(raw: Counted<*const RawHandle>, name: &'static str) -> Result<Self> {
        // SAFETY: the caller's promise is passed on.
        unsafe { Self::from_c(Counted(raw.0.cast::<Handle<T>>(), raw.1, raw.2), name) }
    }
}

impl<T> Arg<Counted<*mut RawHandle>> for &mut [Handle<T>] {
    #[inline]
    unsafe fn from_c(raw: Counted<*mut RawHandle>, name: &'static str) -> Result<Self> {
        // SAFETY: the caller's promise is passed on.
        unsafe { Self::from_c(Counted(raw.0.cast::<Handle<T>>(), raw.1, raw.2), name) }
    }
}
