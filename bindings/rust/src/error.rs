//! Errors.

use std::fmt;

use crate::ErrorClass;

/// The result of a call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failed call: the standard's class, and the cause in words.
#[derive(Clone)]
pub struct Error(Box<(ErrorClass, String)>);

impl Error {
    /// The standard's class.
    pub fn class(&self) -> ErrorClass {
        self.0.0
    }

    #[cold]
    pub(crate) fn new(class: ErrorClass, cause: impl fmt::Display) -> Self {
        Self::copy_of(ferry_runtime::Error::new(class, cause))
    }

    /// The runtime's own errors may hold its objects, so they must not leave it.
    #[cold]
    pub(crate) fn copy_of(error: ferry_runtime::Error) -> Self {
        Self(Box::new((ErrorClass::from_code(error.code()).unwrap_or(ErrorClass::Other), error.to_string())))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.1)
    }
}

/// The same as `Display`, since this is what a `main` that fails prints.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}

/// Returns early with an error of a class, and a formatted cause.
macro_rules! bail {
    ($class:ident, $($cause:tt)+) => {
        return Err($crate::Error::new($crate::ErrorClass::$class, format_args!($($cause)+)))
    };
}
pub(crate) use bail;

/// A rank or the like as the runtime takes it. One that is too large stays too large.
#[inline]
pub(crate) fn narrow(number: usize) -> i32 {
    number.try_into().unwrap_or(i32::MAX)
}
