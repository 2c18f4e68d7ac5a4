//! The memory that calls send from and receive into.

use std::sync::Arc;

use ferry_runtime::Data;

use crate::{Element, Result};

/// What can be sent: one [`Element`], a slice or a vector of them, or a [`Strided`](crate::Strided) view.
///
/// # Safety
/// Only this crate implements it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be sent or received",
    note = "a buffer holds numbers, arrays or structs with #[derive(Element)], for which any bytes are valid"
)]
pub unsafe trait Buffer {
    /// What it is made of, and what its counts go by.
    type Scalar: Element;

    #[doc(hidden)]
    fn view(&self) -> Result<View>;
}

/// What can be received into.
///
/// # Safety
/// Only this crate implements it.
pub unsafe trait BufferMut: Buffer {
    #[doc(hidden)]
    fn view_mut(&mut self) -> Result<View>;
}

/// A buffer whose scalars follow one another, so that it can be cut into blocks.
///
/// # Safety
/// Only this crate implements it.
pub unsafe trait Contiguous: Buffer {}

/// A buffer as the runtime takes it. It is valid while the buffer is neither moved nor used.
#[derive(Clone, Copy)]
pub struct View {
    pub(crate) data: Data,
    /// The number of scalars.
    pub(crate) len: usize,
}

impl View {
    #[inline(always)]
    pub(crate) fn of<T: Element>(start: *const T, elements: usize) -> Result<Self> {
        // The address of an empty slice may be the one that means "in place".
        let base = if elements * size_of::<T>() == 0 { std::ptr::null() } else { start };
        let len = elements.saturating_mul(T::SCALARS);
        let data = Data { base: base.cast_mut().cast(), count: len as i64, datatype: T::datatype()?.0 };
        Ok(Self { data, len })
    }
}

// SAFETY: the view is the value itself; so below.
unsafe impl<T: Element> Buffer for T {
    type Scalar = T::Scalar;

    #[inline(always)]
    fn view(&self) -> Result<View> {
        View::of::<T>(self, 1)
    }
}

// SAFETY: see above.
unsafe impl<T: Element> BufferMut for T {
    #[inline(always)]
    fn view_mut(&mut self) -> Result<View> {
        View::of::<T>(&raw mut *self, 1)
    }
}

// SAFETY: see above.
unsafe impl<T: Element> Contiguous for T {}

macro_rules! slices {
    (readable: $($readable:ty),*; writable: $($writable:ty),*) => {
        $(
            // SAFETY: the view is the slice that it holds.
            unsafe impl<T: Element> Buffer for $readable {
                type Scalar = T::Scalar;

                #[inline(always)]
                fn view(&self) -> Result<View> {
                    View::of(self.as_ptr(), self.len())
                }
            }

            // SAFETY: a slice is contiguous.
            unsafe impl<T: Element> Contiguous for $readable {}
        )*
        $(
            // SAFETY: the view is the slice that it holds, which nothing else can reach.
            unsafe impl<T: Element> BufferMut for $writable {
                #[inline(always)]
                fn view_mut(&mut self) -> Result<View> {
                    let len = self.len();
                    View::of(self.as_mut_ptr(), len)
                }
            }
        )*
    };
}

slices! {
    readable: [T], &[T], &mut [T], Vec<T>, Box<[T]>, Arc<[T]>;
    writable: [T], &mut [T], Vec<T>, Box<[T]>
}
