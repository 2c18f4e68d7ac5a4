//! Errors.

mod class;
pub mod user;

use std::any::Any;
use std::fmt;
use std::rc::Rc;

pub use class::ErrorClass;

/// The result of an MPI call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failed call: a code for the program, and the cause in words for its user.
#[derive(Clone)]
pub struct Error(Box<Details>);

#[derive(Clone)]
struct Details {
    code: i32,
    /// Whether the call completes several requests, and so reports `code` in a status.
    in_status: bool,
    cause: String,
    /// The error handler that is to hear of it, and the handle of that handler's object.
    origin: Option<(Rc<dyn Any>, u32)>,
}

impl Error {
    /// An error of a standard class.
    #[cold]
    pub fn new(class: ErrorClass, cause: impl fmt::Display) -> Self {
        Self::from_code(class as i32, cause)
    }

    /// An error whose code came from the program, as from a callback.
    #[cold]
    pub fn from_code(code: i32, cause: impl fmt::Display) -> Self {
        Self(Box::new(Details { code, in_status: false, cause: cause.to_string(), origin: None }))
    }

    /// What the call returns.
    pub fn code(&self) -> i32 {
        if self.0.in_status { ErrorClass::InStatus as i32 } else { self.0.code }
    }

    /// The cause, without the class.
    pub(crate) fn cause(&self) -> &str {
        &self.0.cause
    }

    /// What a call of the tool interface returns, which has codes of its own.
    pub fn tool_code(&self) -> i32 {
        match ErrorClass::from_code(self.0.code) {
            Some(class) if class as i32 >= ErrorClass::ToolCannotInit as i32 => self.0.code,
            Some(ErrorClass::NoMem) => ErrorClass::ToolMemory as i32,
            _ => ErrorClass::ToolInvalid as i32,
        }
    }

    /// What a handler is told, which is never `MPI_ERR_IN_STATUS` but the failed request's code.
    pub(crate) fn own_code(&self) -> i32 {
        self.0.code
    }

    /// The same error, for a call that completes several requests.
    pub(crate) fn in_status(mut self) -> Self {
        self.0.in_status = true;
        self
    }

    /// Directs the error to `handler` of the object `handle`, for calls that do not name the object.
    pub(crate) fn raised_on(mut self, handler: Rc<dyn Any>, handle: u32) -> Self {
        self.0.origin.get_or_insert((handler, handle));
        self
    }

    pub(crate) fn origin(&self) -> Option<(Rc<dyn Any>, u32)> {
        self.0.origin.clone()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match ErrorClass::from_code(self.0.code) {
            Some(class) => write!(f, "{} ({})", self.0.cause, class.name()),
            None => match user::string_of(self.0.code).filter(|text| !text.is_empty()) {
                Some(text) => write!(
                    f,
                    "{}: {} (error code {})",
                    self.0.cause,
                    String::from_utf8_lossy(&text),
                    self.0.code
                ),
                None => write!(f, "{} (error code {})", self.0.cause, self.0.code),
            },
        }
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}

/// A component or the launcher failed.
impl From<ferry_core::Error> for Error {
    fn from(error: ferry_core::Error) -> Self {
        Self::new(ErrorClass::Other, error)
    }
}

/// Returns early with an error of a class, and a formatted cause.
macro_rules! bail {
    ($class:ident, $($cause:tt)+) => {
        return Err($crate::error::Error::new($crate::error::ErrorClass::$class, format_args!($($cause)+)))
    };
}
pub(crate) use bail;

/// Declares an enum whose values are constants of the ABI. With an error's class and cause, it gets a
/// `from_raw` that parses a program's number.
macro_rules! abi_enum {
    (
        $(#[$about:meta])* $Name:ident { $($(#[$doc:meta])* $Variant:ident = $constant:ident),* $(,)? }
        $(else $class:ident, $cause:literal)?
    ) => {
        $(#[$about])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        #[allow(missing_docs)]
        pub enum $Name { $($(#[$doc])* $Variant = $crate::constants::$constant as isize),* }

        impl $Name {
            #[allow(dead_code)]
            const ALL: &[Self] = &[$(Self::$Variant),*];
            $(
                /// The one that has this value.
                #[inline]
                pub fn from_raw(raw: i32) -> $crate::error::Result<Self> {
                    let Some(&found) = Self::ALL.iter().find(|&&known| known as i32 == raw) else {
                        $crate::error::bail!($class, $cause, raw)
                    };
                    Ok(found)
                }
            )?
        }
    };
}
pub(crate) use abi_enum;
