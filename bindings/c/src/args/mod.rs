//! The types in which glue receives its arguments.
//!
//! Glue declares a type for each parameter, and the entry point converts to it through [`Arg`]. One
//! declaration serves both the plain and the large-count form.
//!
//! | In the table | Glue may declare |
//! |---|---|
//! | several in a row | one of the groups that `docs/development.md` lists, such as `Data`, or each apart |
//! | a number | `i32` (if it is an `int` in both forms), `i64`, `bool`, `isize` (an `aint`) |
//! | a handle | `&Comm` and the like for the object, `&Rc<Comm>` to keep it, `Handle<T>`, [`RawHandle`] |
//! | `out` | [`Out`], or `Option<Out>` if it may be null |
//! | `out` of a handle that a failure leaves null | [`New`] |
//! | `inout`, `ref` | [`InOut`], or `Option<InOut>` if it may be null |
//! | `name[count]` | `Vec<T>`, [`Array`], or `&[T]` of the C type itself |
//! | `name[*]`, `root name[count]` | [`ArrayStart`] |
//! | `out name[count]`, `inout name[count]` | [`OutArray`], or `&mut [T]` of the C type itself |
//! | `out name[*]` | [`OutArrayStart`] |
//! | `string` | `&CStr`, `Option<&CStr>`, `&str` |
//! | `out string name[MAX_...]` | [`OutString`] |
//! | any other `out string` | [`StringStart`] |
//! | `status`, `inout status` | `&Status`, `&mut Status` |
//! | `out status`, `out status name[count]` | `Option<&mut Status>`, `Option<&mut [Status]>` |
//! | `address`, `out attribute` | `Out<Pointer>` |
//! | a callback | [`Function`] |
//! | a buffer, or any other pointer | the pointer itself or one to `u8`, unchecked, or `NonNull` |
//!
//! All of them point into the caller's memory, and must not outlive the call.

mod array;
mod groups;
mod reference;
mod scalar;
mod string;

use std::ffi::c_void;
use std::ptr::NonNull;

pub use array::{Array, ArrayStart, Counted, OutArray, OutArrayStart};
use ferry_runtime::{Error, ErrorClass, Result};
pub use groups::{CollectiveCall, Completion, Mixed, NewType, Varying};
pub use scalar::{InOut, New, Out, Pointer, RawHandle, Value};
pub use string::{OutString, StringStart, Text};

/// A type that glue can declare for a parameter that C passes as `C`.
pub trait Arg<C>: Sized {
    /// Checks and wraps the parameter called `name`.
    ///
    /// # Safety
    /// A pointer is null, or is valid as the standard requires of that parameter for as long as the
    /// result lives.
    unsafe fn from_c(raw: C, name: &'static str) -> Result<Self>;
}

/// A type for a parameter that only the large-count form has.
pub trait Absent {
    /// What glue receives in the plain form.
    fn absent() -> Self;
}

/// Which form of a procedure was called. Glue that needs to know declares this after its `&Runtime`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// As `MPI_Send`.
    Plain,
    /// As `MPI_Send_c`.
    Large,
}

/// A user's function, or a constant such as `MPI_COMM_DUP_FN` in its place.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Function(pub *const c_void);

impl Function {
    /// The function, which must not be null.
    ///
    /// # Safety
    /// `F` is the parameter's type in [`crate::callbacks`].
    pub unsafe fn cast<F: Copy>(self) -> Result<F> {
        const { assert!(size_of::<F>() == size_of::<Self>()) };
        if self.0.is_null() {
            return Err(null("the function"));
        }
        // SAFETY: `F` is a function pointer, and this one is not null.
        Ok(unsafe { std::mem::transmute_copy(&self.0) })
    }
}

macro_rules! unchecked {
    ($(<$($T:ident)?> $from:ty => $to:ty),*) => {$(
        impl<$($T)?> Arg<$from> for $to {
            #[inline(always)]
            unsafe fn from_c(raw: $from, _: &'static str) -> Result<Self> {
                Ok(raw as $to)
            }
        }
    )*};
}

unchecked!(<T> *const T => *const T, <T> *mut T => *mut T, <> Function => Function);
unchecked!(<> *const c_void => *const u8, <> *const c_void => *mut u8, <> *mut c_void => *mut u8);

impl<T> Arg<*mut T> for NonNull<T> {
    unsafe fn from_c(raw: *mut T, name: &'static str) -> Result<Self> {
        Self::new(raw).ok_or_else(|| null(name))
    }
}

impl<T> Absent for Option<T> {
    fn absent() -> Self {
        None
    }
}

impl Absent for i64 {
    fn absent() -> Self {
        0
    }
}

#[cold]
fn null(name: &str) -> Error {
    Error::new(ErrorClass::Arg, format!("{name} is a null pointer"))
}
