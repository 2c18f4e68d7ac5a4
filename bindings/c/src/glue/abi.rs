//! Inquiries about the ABI.

use std::ptr::NonNull;

use super::prelude::*;

pub fn abi_get_version(major: Out<i32>, minor: Out<i32>) -> Result<()> {
    major.set(constants::ABI_VERSION).and(minor.set(constants::ABI_SUBVERSION))
}

pub fn abi_get_info(info: Out<Handle<Info>>) -> Result<()> {
    info.set(abi::info()?.into_handle()?)
}

pub fn abi_get_fortran_info(info: Out<Handle<Info>>) -> Result<()> {
    info.set(abi::fortran_info()?.into_handle()?)
}

pub fn abi_set_fortran_info(_: Handle<Info>) -> Result<()> {
    Err(abi::fortran_already_known())
}

pub unsafe fn abi_get_fortran_booleans(
    size: i32,
    truth: NonNull<c_void>,
    falsehood: NonNull<c_void>,
    is_set: Out<bool>,
) -> Result<()> {
    for (place, bytes) in [truth, falsehood].into_iter().zip(abi::fortran_booleans(size)?) {
        place.cast::<u8>().as_ptr().copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
    }
    is_set.set(true)
}

pub fn abi_set_fortran_booleans(_: i32, _: *mut c_void, _: *mut c_void) -> Result<()> {
    Err(abi::fortran_already_known())
}
