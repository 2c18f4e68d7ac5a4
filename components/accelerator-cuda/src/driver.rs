//! The calls of the driver API that need no state: errors, pointers' attributes and the current context.

use std::ffi::{CStr, c_void};
use std::ptr::null_mut;

use cudarc::driver::sys::{self, CUcontext, CUpointer_attribute, CUresult};
use ferry_core::Error;

use crate::library::invoke;

/// Calls a function of the driver, and gives an error that names both it and the driver's reason.
macro_rules! call {
    ($function:ident($($argument:expr),*)) => {
        $crate::driver::check(stringify!($function), $crate::library::invoke!($function($($argument),*)))
    };
}
pub(crate) use call;

pub fn check(function: &str, result: CUresult) -> Result<(), Error> {
    if result == CUresult::CUDA_SUCCESS {
        return Ok(());
    }
    let [mut name, mut text] = [std::ptr::null(); 2];
    // SAFETY: each sets its pointer to null or to a C string that stays.
    let [name, text] = unsafe {
        invoke!(cuGetErrorName(result, &mut name));
        invoke!(cuGetErrorString(result, &mut text));
        [name, text]
            .map(|it| if it.is_null() { "unknown".into() } else { CStr::from_ptr(it).to_string_lossy() })
    };
    Err(format!("{function} gave {name}: {text}").into())
}

/// Whether a stream or an event is done, given the result of asking.
pub fn is_ready(function: &str, result: CUresult) -> Result<bool, Error> {
    if result == CUresult::CUDA_ERROR_NOT_READY { Ok(false) } else { check(function, result).map(|()| true) }
}

/// What the driver knows of an address in device or managed memory.
#[derive(Default)]
pub struct Pointer {
    /// Null for memory from a pool or from `cuMemMap`, which belongs to the whole device.
    pub context: CUcontext,
    pub ordinal: i32,
    pub base: u64,
    pub len: usize,
    pub id: u64,
}

impl Pointer {
    pub fn find(address: usize) -> Result<Option<Self>, Error> {
        use CUpointer_attribute::*;
        let (mut kind, mut is_managed, mut found) = (0_u32, 0_u32, Self::default());
        let mut attributes = [
            CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
            CU_POINTER_ATTRIBUTE_IS_MANAGED,
            CU_POINTER_ATTRIBUTE_CONTEXT,
            CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
            CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
            CU_POINTER_ATTRIBUTE_RANGE_SIZE,
            CU_POINTER_ATTRIBUTE_BUFFER_ID,
        ];
        let mut places: [*mut c_void; 7] = [
            (&raw mut kind).cast(),
            (&raw mut is_managed).cast(),
            (&raw mut found.context).cast(),
            (&raw mut found.ordinal).cast(),
            (&raw mut found.base).cast(),
            (&raw mut found.len).cast(),
            (&raw mut found.id).cast(),
        ];
        // SAFETY: each place has the type of its attribute. The call needs no context, and gives zeros for an
        // address that the driver does not know.
        match unsafe {
            invoke!(cuPointerGetAttributes(7, attributes.as_mut_ptr(), places.as_mut_ptr(), address as u64))
        } {
            // The program has no device memory yet or any more, or no context knows the address.
            CUresult::CUDA_ERROR_NOT_INITIALIZED
            | CUresult::CUDA_ERROR_INVALID_CONTEXT
            | CUresult::CUDA_ERROR_DEINITIALIZED
            | CUresult::CUDA_ERROR_NO_DEVICE
            | CUresult::CUDA_ERROR_STUB_LIBRARY => return Ok(None),
            result => check("cuPointerGetAttributes", result)?,
        }
        Ok((kind == sys::CUmemorytype::CU_MEMORYTYPE_DEVICE as u32 || is_managed != 0).then_some(found))
    }
}

/// A context is this thread's current one until this is dropped.
pub struct Current {
    was_pushed: bool,
}

impl Current {
    /// # Safety
    /// The context has not been destroyed.
    pub unsafe fn make(context: CUcontext) -> Result<Self, Error> {
        let mut current = null_mut();
        // SAFETY: the caller's promise.
        unsafe {
            call!(cuCtxGetCurrent(&mut current))?;
            if current != context {
                call!(cuCtxPushCurrent_v2(context))?;
            }
        }
        Ok(Self { was_pushed: current != context })
    }
}

impl Drop for Current {
    fn drop(&mut self) {
        if self.was_pushed {
            // SAFETY: it pops what was pushed, which cannot fail.
            unsafe { invoke!(cuCtxPopCurrent_v2(&mut null_mut())) };
        }
    }
}

/// The number of a context, which unlike its handle is not used again after `cudaDeviceReset`.
///
/// # Safety
/// The driver has given the handle.
pub unsafe fn id_of(context: CUcontext) -> Result<u64, Error> {
    let mut id = 0;
    // SAFETY: the caller's promise.
    unsafe { call!(cuCtxGetId(context, &mut id)) }.map(|()| id)
}
