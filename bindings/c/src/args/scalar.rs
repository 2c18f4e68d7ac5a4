//! Numbers and handles, passed by value or through a pointer.

use std::ffi::c_void;
use std::marker::PhantomData;

use ferry_runtime::{Error, ErrorClass, Handle, Object, Result};

use super::{Arg, null};
use crate::constants::UNDEFINED;

/// Where a result goes.
pub struct Out<V>(Place<V>);

/// Where a constructor's handle goes. It holds the null handle until the call has succeeded.
pub struct New<T>(Out<Handle<T>>);

/// An argument that is read and may be replaced.
pub struct InOut<V>(Place<V>);

/// A handle as C passes it, which may be junk.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
#[repr(transparent)]
pub struct RawHandle(pub usize);

/// A type in which glue handles a number or a handle. Each passes through an `i64` without loss.
pub trait Value: Copy {
    /// The value of a C type that can hold it.
    fn decode(word: i64) -> Self;
    /// The reverse.
    fn encode(self) -> i64;
}

/// A C type, 4 or 8 bytes wide, that glue may handle as a `V`.
pub trait Holds<V>: Value {}

/// The address of a `V` in the caller's memory, where it is 4 or 8 bytes wide.
#[derive(Clone, Copy)]
pub(super) struct Place<V> {
    at: *mut u8,
    narrow: bool,
    pub name: &'static str,
    value: PhantomData<V>,
}

impl<V: Value> Out<V> {
    /// Stores the result. One that does not fit the caller's `int` is `MPI_ERR_VALUE_TOO_LARGE`.
    #[inline]
    pub fn set(self, value: V) -> Result<()> {
        // SAFETY: `from_c` made this from a valid pointer.
        unsafe { self.0.write(value) }
    }

    /// Lets `call` set the result, which is stored even if `call` fails.
    #[inline]
    pub fn fill(self, call: impl FnOnce(&mut V) -> Result<()>) -> Result<()>
    where
        V: Default,
    {
        let mut value = V::default();
        call(&mut value).and(self.set(value))
    }
}

impl Out<i64> {
    /// Stores a count, or `MPI_UNDEFINED` if there is none or it does not fit.
    pub fn set_or_undefined(self, count: Option<i64>) -> Result<()> {
        let count = count.filter(|&count| self.0.fits(count));
        self.set(count.unwrap_or(UNDEFINED.into()))
    }
}

impl<V: Value> InOut<V> {
    /// The caller's value.
    #[inline]
    pub fn get(&self) -> V {
        // SAFETY: `from_c` made this from a valid pointer to a value.
        unsafe { self.0.read() }
    }

    /// Replaces it, as [`Out::set`] does.
    #[inline]
    pub fn set(&self, value: V) -> Result<()> {
        // SAFETY: `from_c` made this from a valid pointer.
        unsafe { self.0.write(value) }
    }

    /// Lets `change` replace the value, which is stored even if `change` fails.
    #[inline]
    pub fn update<R>(&self, change: impl FnOnce(&mut V) -> Result<R>) -> Result<R> {
        let mut value = self.get();
        let result = change(&mut value);
        self.set(value)?;
        result
    }
}

impl<T: Object> InOut<Handle<T>> {
    /// Lets `free` free the object, and then makes the handle null.
    pub fn free(&self, free: impl FnOnce(Handle<T>) -> Result<()>) -> Result<()> {
        free(self.get())?;
        self.set(Handle::NULL)
    }
}

impl<T> New<T> {
    /// Stores the handle.
    pub fn set(self, handle: Handle<T>) -> Result<()> {
        self.0.set(handle)
    }
}

impl<T: Object> Arg<*mut RawHandle> for New<T> {
    unsafe fn from_c(raw: *mut RawHandle, name: &'static str) -> Result<Self> {
        // SAFETY: the caller's promise is passed on.
        let Out(place) = unsafe { Out::from_c(raw, name) }?;
        Out(place).set(Handle::NULL).map(|()| Self(Out(place)))
    }
}

impl<V: Value> Place<V> {
    #[inline(always)]
    pub fn new<C: Holds<V>>(at: *const C, name: &'static str) -> Self {
        Self { at: at.cast_mut().cast(), narrow: size_of::<C>() == 4, name, value: PhantomData }
    }

    pub fn address(self) -> usize {
        self.at.addr()
    }

    /// The place `index` elements further on.
    #[inline(always)]
    pub fn element(self, index: usize) -> Self {
        Self { at: self.at.wrapping_add(index * if self.narrow { 4 } else { 8 }), ..self }
    }

    /// # Safety
    /// The place holds a value.
    #[inline(always)]
    pub unsafe fn read(self) -> V {
        // SAFETY: the caller promises so, and `narrow` is the width of the C type.
        V::decode(unsafe {
            if self.narrow {
                self.at.cast::<i32>().read_unaligned().into()
            } else {
                self.at.cast::<i64>().read_unaligned()
            }
        })
    }

    /// # Safety
    /// The place can be written.
    #[inline(always)]
    pub unsafe fn write(self, value: V) -> Result<()> {
        let word = value.encode();
        if !self.fits(word) {
            return Err(too_large(self.name, word));
        }
        // SAFETY: the caller promises so, and `narrow` is the width of the C type.
        unsafe {
            if self.narrow {
                self.at.cast::<i32>().write_unaligned(word as i32)
            } else {
                self.at.cast::<i64>().write_unaligned(word)
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn fits(self, word: i64) -> bool {
        !self.narrow || i32::try_from(word).is_ok()
    }
}

macro_rules! values {
    ($($type:ty: |$word:ident| $decode:expr, |$value:ident| $encode:expr;)*) => {$(
        impl Value for $type {
            #[inline(always)]
            fn decode($word: i64) -> Self {
                $decode
            }

            #[inline(always)]
            fn encode(self) -> i64 {
                let $value = self;
                $encode
            }
        }
    )*};
}

values! {
    i32: |word| word as i32, |value| value.into();
    i64: |word| word, |value| value;
    isize: |word| word as isize, |value| value as i64;
    bool: |word| word != 0, |value| value.into();
    RawHandle: |word| RawHandle(word as usize), |value| value.0 as i64;
    Pointer: |word| Pointer(word as *mut c_void), |value| value.0 as i64;
}

impl<T> Value for Handle<T> {
    #[inline(always)]
    fn decode(word: i64) -> Self {
        Handle::from_raw(word as usize)
    }

    #[inline(always)]
    fn encode(self) -> i64 {
        self.word() as i64
    }
}

impl Holds<i32> for i32 {}
impl Holds<i64> for i32 {}
impl Holds<bool> for i32 {}
impl Holds<i64> for i64 {}
impl Holds<i64> for isize {}
impl Holds<isize> for isize {}
impl Holds<Pointer> for Pointer {}
impl Holds<RawHandle> for RawHandle {}
impl<T> Holds<Handle<T>> for RawHandle {}

impl<C: Holds<V>, V: Value> Arg<C> for V {
    #[inline(always)]
    unsafe fn from_c(raw: C, _: &'static str) -> Result<Self> {
        Ok(V::decode(raw.encode()))
    }
}

macro_rules! pointers {
    ($($Wrapper:ident)*) => {$(
        impl<C: Holds<V>, V: Value> Arg<*mut C> for Option<$Wrapper<V>> {
            #[inline(always)]
            unsafe fn from_c(raw: *mut C, name: &'static str) -> Result<Self> {
                Ok((!raw.is_null()).then(|| $Wrapper(Place::new(raw, name))))
            }
        }

        impl<C: Holds<V>, V: Value> Arg<*mut C> for $Wrapper<V> {
            #[inline(always)]
            unsafe fn from_c(raw: *mut C, name: &'static str) -> Result<Self> {
                if raw.is_null() { Err(null(name)) } else { Ok(Self(Place::new(raw, name))) }
            }
        }
    )*};
}
pointers!(Out InOut);

/// A pointer that is a result. C declares the place for one as `void *`, not `void **`.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Pointer(pub *mut c_void);

impl Arg<*mut c_void> for Out<Pointer> {
    unsafe fn from_c(raw: *mut c_void, name: &'static str) -> Result<Self> {
        // SAFETY: the caller's promise is passed on.
        unsafe { Self::from_c(raw.cast::<Pointer>(), name) }
    }
}

impl RawHandle {
    /// The handle, as one of a `T`.
    #[inline]
    pub fn typed<T>(self) -> Handle<T> {
        Handle::from_raw(self.0)
    }
}

impl From<i32> for RawHandle {
    fn from(number: i32) -> Self {
        Self(number as u32 as usize)
    }
}

impl From<RawHandle> for i32 {
    fn from(handle: RawHandle) -> Self {
        // Junk in the upper half must not turn into a good handle.
        u32::try_from(handle.0).unwrap_or(0) as i32
    }
}

#[cold]
fn too_large(name: &str, value: i64) -> Error {
    Error::new(ErrorClass::ValueTooLarge, format!("{name} is {value}, which needs the large-count (_c) form"))
}
