//! Arrays of numbers and handles, whose elements may be wider in the large-count form.

use ferry_runtime::{Error, ErrorClass, Numbers, Result};

use super::scalar::{Holds, Place};
use super::{Absent, Arg, Value, null};

/// An input array.
#[derive(Clone, Copy)]
pub struct Array<V> {
    start: Place<V>,
    len: usize,
}

/// An input array whose length only the glue knows, or which may be ignored.
#[derive(Clone, Copy)]
pub struct ArrayStart<V>(Place<V>);

/// An array for results.
pub struct OutArray<V>(Array<V>);

/// An array for results whose length only the glue knows, or which may be ignored.
pub struct OutArrayStart<V>(ArrayStart<V>);

/// An array as an entry point has it: its start, its length, and the error class for a negative length.
pub struct Counted<P>(pub P, pub i64, pub ErrorClass);

impl<V: Value> Array<V> {
    /// The elements.
    #[inline]
    pub fn iter(self) -> impl ExactSizeIterator<Item = V> + Clone {
        // SAFETY: an `Array` is made only from a valid pointer and its length.
        (0..self.len).map(move |index| unsafe { self.start.element(index).read() })
    }
}

impl<V: Value> ArrayStart<V> {
    /// The pointer, to compare with a constant such as `UNWEIGHTED`.
    pub fn address(self) -> usize {
        self.0.address()
    }

    /// The array, which may be null only if it is empty.
    ///
    /// # Safety
    /// The standard requires the caller to pass `len` elements.
    #[inline]
    pub unsafe fn with_len(self, len: usize) -> Result<Array<V>> {
        if len > 0 && self.address() == 0 { Err(null(self.0.name)) } else { Ok(Array { start: self.0, len }) }
    }

    /// A copy of the array.
    ///
    /// # Safety
    /// As for [`Self::with_len`].
    pub unsafe fn read(self, len: usize) -> Result<Vec<V>> {
        // SAFETY: the caller's promise is passed on.
        Ok(unsafe { self.with_len(len) }?.iter().collect())
    }
}

impl<V: Value> ferry_runtime::Column<V> for ArrayStart<V> {
    #[inline]
    fn check(&self, len: usize) -> Result<()> {
        // SAFETY: the array is not read.
        unsafe { self.with_len(len) }.map(drop)
    }

    #[inline]
    unsafe fn get(&self, index: usize) -> V {
        // SAFETY: the caller's promise.
        unsafe { self.0.element(index).read() }
    }
}

impl<V: Value> OutArray<V> {
    /// How many elements there is room for.
    pub fn room(&self) -> usize {
        self.0.len
    }

    /// The caller's elements, for an `inout` array.
    #[inline]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = V> + Clone + use<V> {
        self.0.iter()
    }

    /// Stores `values` from the start, as many as there is room for.
    #[inline]
    pub fn set(&self, values: impl IntoIterator<Item = V>) -> Result<()> {
        // SAFETY: an `OutArray` is made only from a writable pointer and its length.
        (0..self.0.len)
            .zip(values)
            .try_for_each(|(index, value)| unsafe { self.0.start.element(index).write(value) })
    }
}

impl<V: Value> OutArrayStart<V> {
    /// The pointer, to compare with a constant such as `ERRCODES_IGNORE`.
    pub fn address(&self) -> usize {
        self.0.address()
    }

    /// The array, which may be null only if it is empty.
    ///
    /// # Safety
    /// The standard requires the caller to have room for `len` elements.
    pub unsafe fn with_len(self, len: usize) -> Result<OutArray<V>> {
        // SAFETY: the caller's promise is passed on.
        unsafe { self.0.with_len(len) }.map(OutArray)
    }
}

impl<P> Counted<P> {
    /// The length, which must not be negative.
    #[inline]
    pub(super) fn len(&self, name: &str) -> Result<usize> {
        usize::try_from(self.1).map_err(|_| negative(self.2, name, self.1))
    }
}

impl<C: Holds<V>, V: Value> Arg<*const C> for ArrayStart<V> {
    unsafe fn from_c(raw: *const C, name: &'static str) -> Result<Self> {
        Ok(Self(Place::new(raw, name)))
    }
}

impl<C: Holds<V>, V: Value> Arg<*mut C> for OutArrayStart<V> {
    unsafe fn from_c(raw: *mut C, name: &'static str) -> Result<Self> {
        Ok(Self(ArrayStart(Place::new(raw, name))))
    }
}

impl<C: Holds<V>, V: Value> Arg<Counted<*const C>> for Array<V> {
    #[inline]
    unsafe fn from_c(raw: Counted<*const C>, name: &'static str) -> Result<Self> {
        // SAFETY: the table gives this length.
        unsafe { ArrayStart(Place::new(raw.0, name)).with_len(raw.len(name)?) }
    }
}

impl<C: Holds<V>, V: Value> Arg<Counted<*const C>> for Vec<V> {
    unsafe fn from_c(raw: Counted<*const C>, name: &'static str) -> Result<Self> {
        // SAFETY: the caller's promise is passed on.
        Ok(unsafe { Array::from_c(raw, name) }?.iter().collect())
    }
}

impl<C: Holds<i64>> Arg<Counted<*const C>> for Numbers {
    unsafe fn from_c(raw: Counted<*const C>, name: &'static str) -> Result<Self> {
        // SAFETY: the caller's promise is passed on.
        let numbers = unsafe { Array::<i64>::from_c(raw, name) }?.iter();
        Ok(match size_of::<C>() {
            4 => Self::Narrow(numbers.map(|number| number as i32).collect()),
            _ => numbers.collect::<Vec<_>>().into(),
        })
    }
}

impl<C: Holds<V>, V: Value> Arg<Counted<*mut C>> for OutArray<V> {
    #[inline]
    unsafe fn from_c(raw: Counted<*mut C>, name: &'static str) -> Result<Self> {
        // SAFETY: the caller's promise is passed on.
        unsafe { Array::from_c(Counted(raw.0.cast_const(), raw.1, raw.2), name) }.map(Self)
    }
}

impl Absent for OutArray<i64> {
    fn absent() -> Self {
        Self(Array { start: Place::new(std::ptr::null::<i64>(), ""), len: 0 })
    }
}

#[cold]
fn negative(class: ErrorClass, name: &str, len: i64) -> Error {
    Error::new(class, format!("the length of {name} is {len}"))
}
