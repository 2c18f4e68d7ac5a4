//! Strings, in and out.

use std::ffi::{CStr, c_char};

use ferry_runtime::{Error, ErrorClass, Result};

use super::{Arg, Counted, InOut, null};

/// Room for a string and its terminator.
pub struct OutString {
    start: *mut c_char,
    room: usize,
}

/// A place for a string, whose room another argument gives.
pub struct StringStart {
    start: *mut c_char,
    name: &'static str,
}

/// A string of the tool interface with its length, which the caller may not want.
pub struct Text {
    pub start: StringStart,
    pub len: Option<InOut<i32>>,
}

impl Text {
    /// Stores what fits and its length, or with no room only the length. Both count the terminator.
    pub fn set(self, text: &str) -> Result<()> {
        let Some(len) = self.len else { return Ok(()) };
        if self.start.start.is_null() || len.get() == 0 {
            return len.set(text.len() as i32 + 1);
        }
        // SAFETY: `len` is the argument that gives this string's room.
        len.set(unsafe { self.start.with_room(len.get().into()) }?.set(text) + 1)
    }
}

impl OutString {
    /// Stores as much of `text` as fits, with a terminator, and returns the length stored.
    pub fn set(self, text: impl AsRef<[u8]>) -> i32 {
        let text = text.as_ref();
        let Some(most) = self.room.checked_sub(1) else { return 0 };
        let len = text.len().min(most);
        // SAFETY: there is room for `len` bytes and one more, in memory that is not ours.
        unsafe {
            self.start.cast::<u8>().copy_from_nonoverlapping(text.as_ptr(), len);
            self.start.add(len).write(0);
        }
        len as i32
    }
}

impl StringStart {
    /// The room, which counts the terminator. The pointer may be null only if there is none.
    ///
    /// # Safety
    /// The standard requires the caller to have `room` bytes.
    pub unsafe fn with_room(self, room: i64) -> Result<OutString> {
        match usize::try_from(room) {
            Err(_) => Err(Error::new(ErrorClass::Arg, format!("the length of {} is {room}", self.name))),
            Ok(1..) if self.start.is_null() => Err(null(self.name)),
            Ok(room) => Ok(OutString { start: self.start, room }),
        }
    }

    /// Stores as much of `text` as `length` has room for, and replaces that with the room that it needs.
    ///
    /// # Safety
    /// `length` is the argument that gives this string's room.
    pub unsafe fn set(self, text: impl AsRef<[u8]>, length: &InOut<i32>) -> Result<()> {
        // SAFETY: the caller's promise is passed on.
        unsafe { self.with_room(length.get().into()) }?.set(&text);
        length.set(text.as_ref().len() as i32 + 1)
    }
}

impl Arg<*mut c_char> for StringStart {
    unsafe fn from_c(start: *mut c_char, name: &'static str) -> Result<Self> {
        Ok(Self { start, name })
    }
}

impl Arg<Counted<*mut c_char>> for OutString {
    unsafe fn from_c(raw: Counted<*mut c_char>, name: &'static str) -> Result<Self> {
        // SAFETY: the table gives this room.
        unsafe { StringStart { start: raw.0, name }.with_room(raw.1) }
    }
}

impl Arg<*const c_char> for Option<&CStr> {
    unsafe fn from_c(raw: *const c_char, _: &'static str) -> Result<Self> {
        // SAFETY: a string argument that is not null has a terminator.
        Ok((!raw.is_null()).then(|| unsafe { CStr::from_ptr(raw) }))
    }
}

impl Arg<*const c_char> for &CStr {
    unsafe fn from_c(raw: *const c_char, name: &'static str) -> Result<Self> {
        // SAFETY: the caller's promise is passed on.
        unsafe { Option::<&CStr>::from_c(raw, name) }?.ok_or_else(|| null(name))
    }
}

impl Arg<*const c_char> for &str {
    unsafe fn from_c(raw: *const c_char, name: &'static str) -> Result<Self> {
        // SAFETY: the caller's promise is passed on.
        let text = unsafe { <&CStr>::from_c(raw, name) }?;
        text.to_str().map_err(|_| Error::new(ErrorClass::Arg, format!("{name} is not UTF-8: {text:?}")))
    }
}
