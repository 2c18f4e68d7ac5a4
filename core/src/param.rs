//! The declaration of a typed parameter.

use std::ffi::{CStr, c_char};

/// A parameter that users set with `--mca NAME VALUE`, the environment or a file.
///
/// Names are written in full (`btl_example_eager_limit`), and defaults as a user would type them.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Param {
    name: *const c_char,
    default: *const c_char,
    help: *const c_char,
    choices: *const c_char,
    #[doc(hidden)]
    pub min: i64,
    #[doc(hidden)]
    pub max: i64,
    #[doc(hidden)]
    pub kind: u32,
}

// SAFETY: the pointers are to immutable strings that live for ever.
unsafe impl Sync for Param {}
// SAFETY: as for `Sync`.
unsafe impl Send for Param {}

impl Param {
    pub const TEXT: u32 = 0;
    pub const FLAG: u32 = 1;
    pub const INTEGER: u32 = 2;
    pub const SIZE: u32 = 3;

    /// Free text.
    pub const fn text(name: &'static CStr, default: &'static CStr, help: &'static CStr) -> Self {
        Self {
            name: name.as_ptr(),
            default: default.as_ptr(),
            help: help.as_ptr(),
            choices: std::ptr::null(),
            min: 0,
            max: i64::MAX,
            kind: Self::TEXT,
        }
    }

    /// True or false, also written as 1 or 0, yes or no, on or off.
    pub const fn flag(name: &'static CStr, default: &'static CStr, help: &'static CStr) -> Self {
        Self { kind: Self::FLAG, ..Self::text(name, default, help) }
    }

    /// A whole number.
    pub const fn integer(name: &'static CStr, default: &'static CStr, help: &'static CStr) -> Self {
        Self { kind: Self::INTEGER, min: i64::MIN, ..Self::text(name, default, help) }
    }

    /// A number of bytes, which may end in `k`, `m` or `g`.
    pub const fn size(name: &'static CStr, default: &'static CStr, help: &'static CStr) -> Self {
        Self { kind: Self::SIZE, ..Self::text(name, default, help) }
    }

    /// Limits an integer or a size to `min..=max`.
    pub const fn within(self, min: i64, max: i64) -> Self {
        Self { min, max, ..self }
    }

    /// Limits text to the lower-case words in `choices`, which commas separate.
    pub const fn one_of(self, choices: &'static CStr) -> Self {
        Self { choices: choices.as_ptr(), ..self }
    }

    /// The parameter's full name.
    pub fn name(&self) -> &'static str {
        // SAFETY: a parameter's strings live for ever; so for the next three.
        unsafe { static_text(self.name) }
    }

    /// Its default, as a user would type it.
    pub fn default(&self) -> &'static str {
        // SAFETY: see `name`.
        unsafe { static_text(self.default) }
    }

    /// What it means, for `ferry-info`.
    pub fn help(&self) -> &'static str {
        // SAFETY: see `name`.
        unsafe { static_text(self.help) }
    }

    /// The words that it is limited to, if any, separated by commas.
    pub fn choices(&self) -> &'static str {
        // SAFETY: see `name`.
        unsafe { static_text(self.choices) }
    }
}

/// Reads a descriptor's string. Null, and what is not UTF-8, read as empty.
///
/// # Safety
/// `text` is null or a C string that is never changed or freed.
pub unsafe fn static_text(text: *const c_char) -> &'static str {
    if text.is_null() {
        return "";
    }
    // SAFETY: the caller's promise.
    unsafe { CStr::from_ptr(text) }.to_str().unwrap_or_default()
}

#[cfg(test)]
crate::layout::matches_c! {
    struct Param = ferry_param { name, default as default_text, help, choices, min, max, kind }
    const FERRY_PARAM_TEXT = Param::TEXT;
    const FERRY_PARAM_FLAG = Param::FLAG;
    const FERRY_PARAM_INTEGER = Param::INTEGER;
    const FERRY_PARAM_SIZE = Param::SIZE;
}
