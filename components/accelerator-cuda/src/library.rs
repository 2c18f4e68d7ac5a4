//! The driver's functions, with the types that cudarc gives them.
//!
//! cudarc's own loader prefers `libcuda.so`, which may be the toolkit's stub and not the library that the program uses.

use std::sync::LazyLock;

use libloading::Library;

pub const SONAME: &std::ffi::CStr = c"libcuda.so.1";

// SAFETY: loading the driver does not initialise it.
pub static LIBRARY: LazyLock<Option<Library>> =
    LazyLock::new(|| unsafe { Library::new(&*SONAME.to_string_lossy()) }.ok());

/// Calls a function of the driver, which has been found.
macro_rules! invoke {
    (@type $argument:expr) => { _ };
    ($function:ident($($argument:expr),*)) => {{
        static ADDRESS: std::sync::LazyLock<usize> = std::sync::LazyLock::new(|| $crate::library::find(stringify!($function)));
        let model: unsafe fn($($crate::library::invoke!(@type $argument)),*) -> _ = cudarc::driver::sys::$function;
        $crate::library::Model::at(model, *ADDRESS)($($argument),*)
    }};
}
pub(crate) use invoke;

pub fn find(name: &str) -> usize {
    let library = LIBRARY.as_ref().expect("the driver is loaded before it is called");
    // SAFETY: only the address is taken.
    *unsafe { library.get::<usize>(name.as_bytes()) }.unwrap_or_else(|error| panic!("{error}"))
}

/// A Rust function that has the parameters of one in C.
pub trait Model {
    type InC;

    /// # Safety
    /// `address` is that of the function in C.
    unsafe fn at(self, address: usize) -> Self::InC;
}

macro_rules! models {
    ($(($($parameter:ident),*))*) => {$(
        impl<R, $($parameter),*> Model for unsafe fn($($parameter),*) -> R {
            type InC = unsafe extern "C" fn($($parameter),*) -> R;

            unsafe fn at(self, address: usize) -> Self::InC {
                // SAFETY: the caller's promise.
                unsafe { std::mem::transmute::<usize, Self::InC>(address) }
            }
        }
    )*};
}
models! { (A) (A, B) (A, B, C) (A, B, C, D) }
