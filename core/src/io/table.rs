//! `struct ferry_io` and `struct ferry_file`, and the slots that are made from an [`Io`].

use std::ffi::{CStr, OsStr, c_char, c_int, c_void};
use std::io::Result;
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::slice;

use super::{File, Io, Lock, Options, Pieces};
use crate::component::guard;
use crate::{Framework, Host};

type This = *mut c_void;

/// `struct ferry_io`.
#[doc(hidden)]
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Table {
    pub serves: unsafe extern "C" fn(This, *const c_char) -> bool,
    pub open: unsafe extern "C" fn(This, *const c_char, &Options, &mut MaybeUninit<RawFile>) -> c_int,
    pub remove: unsafe extern "C" fn(This, *const c_char) -> c_int,
    // These take a file's state.
    pub refresh: Option<unsafe extern "C" fn(This) -> c_int>,
    pub locks: Option<unsafe extern "C" fn(This) -> u32>,
    pub is_locked: Option<unsafe extern "C" fn(This, u64, u64, &mut bool) -> c_int>,
    pub write_pieces:
        Option<unsafe extern "C" fn(This, u64, *const Pieces, usize, *const u8, usize) -> c_int>,
    pub read_pieces: Option<unsafe extern "C" fn(This, u64, *const Pieces, usize, *mut u8, usize) -> bool>,
    pub is_cached: Option<unsafe extern "C" fn(This) -> bool>,
}

// SAFETY: the table is `repr(C)` and all function pointers.
unsafe impl Framework for Table {
    const NAME: &'static CStr = c"io";
    const REQUIRED: usize = 3;
}

impl Table {
    pub const fn of<I: Io>() -> Self {
        unsafe extern "C" fn refresh<F: File>(state: This) -> c_int {
            // SAFETY: the library passes an open file; so below.
            errno(unsafe { with_file(state, F::refresh) })
        }
        unsafe extern "C" fn locks<F: File>(state: This) -> u32 {
            // SAFETY: see `refresh`.
            unsafe { with_file(state, F::locks) as u32 }
        }
        unsafe extern "C" fn is_locked<F: File>(state: This, offset: u64, len: u64, out: &mut bool) -> c_int {
            // SAFETY: see `refresh`.
            errno(
                unsafe { with_file(state, |file: &F| file.is_locked(offset, len)) }
                    .map(|locked| *out = locked),
            )
        }
        unsafe extern "C" fn write_pieces<F: File>(
            state: This,
            origin: u64,
            pieces: *const Pieces,
            count: usize,
            bytes: *const u8,
            len: usize,
        ) -> c_int {
            // SAFETY: see `refresh`. Each pointer comes with its length.
            errno(unsafe {
                let (pieces, bytes) =
                    (slice::from_raw_parts(pieces, count), slice::from_raw_parts(bytes, len));
                with_file(state, |file: &F| file.write_pieces(origin, pieces, bytes))
            })
        }
        unsafe extern "C" fn read_pieces<F: File>(
            state: This,
            origin: u64,
            pieces: *const Pieces,
            count: usize,
            out: *mut u8,
            len: usize,
        ) -> bool {
            // SAFETY: see `write_pieces`.
            unsafe {
                let (pieces, out) =
                    (slice::from_raw_parts(pieces, count), slice::from_raw_parts_mut(out, len));
                with_file(state, |file: &F| file.read_pieces(origin, pieces, out))
            }
        }
        unsafe extern "C" fn is_cached<F: File>(state: This) -> bool {
            // SAFETY: see `refresh`.
            unsafe { with_file(state, F::is_cached) }
        }
        crate::component::slots! { I: Io, |io, host|
            fn serves(name: *const c_char) -> bool { io.serves(path(CStr::from_ptr(name))) }
            fn open(name: *const c_char, options: &Options, out: &mut MaybeUninit<RawFile>) -> c_int {
                let file = io.open_file(path(CStr::from_ptr(name)), *options);
                errno(file.map(|file| _ = out.write(RawFile::new(file, host))))
            }
            fn remove(name: *const c_char) -> c_int { errno(io.remove(path(CStr::from_ptr(name)))) }
        }
        Self {
            serves: serves::<I>,
            open: open::<I>,
            remove: remove::<I>,
            refresh: Some(refresh::<I::File>),
            locks: Some(locks::<I::File>),
            is_locked: Some(is_locked::<I::File>),
            write_pieces: Some(write_pieces::<I::File>),
            read_pieces: Some(read_pieces::<I::File>),
            is_cached: Some(is_cached::<I::File>),
        }
    }
}

/// Defines `struct ferry_file` from one body for each slot but `close`, as `slots!` does for a table.
macro_rules! file_slots {
    (|$file:ident| $(fn $slot:ident($($argument:ident: $type:ty),*) $body:block)*) => {
        /// `struct ferry_file`.
        #[repr(C)]
        pub struct RawFile {
            pub state: This,
            $(pub $slot: unsafe extern "C" fn(This, $($type),*) -> c_int,)*
            pub close: unsafe extern "C" fn(This, bool) -> c_int,
        }

        impl RawFile {
            fn new<F: File>(file: F, host: Host) -> Self {
                $(
                    unsafe extern "C" fn $slot<F: File>(state: This, $($argument: $type),*) -> c_int {
                        // SAFETY: the library passes an open file, and pointers that are valid as
                        // `ferry/io.h` says.
                        errno(unsafe { with_file(state, |$file: &F| $body) })
                    }
                )*
                let state = Box::into_raw(Box::new((file, host))).cast();
                Self { state, $($slot: $slot::<F>,)* close: close::<F> }
            }
        }
    };
}

file_slots! { |file|
    fn read(offset: u64, out: *mut u8, len: usize, filled: &mut usize) {
        file.read(offset, slice::from_raw_parts_mut(out, len)).map(|len| *filled = len)
    }
    fn write(offset: u64, bytes: *const u8, len: usize) { file.write(offset, slice::from_raw_parts(bytes, len)) }
    fn size(out: &mut u64) { file.size().map(|size| *out = size) }
    fn resize(size: u64) { file.resize(size) }
    fn allocate(size: u64) { file.allocate(size) }
    fn sync() { file.sync() }
    fn lock(offset: u64, len: u64, lock: Lock) { file.lock(offset, len, lock) }
}

/// # Safety
/// `state` came from `RawFile::new::<F>`, and the file is open.
unsafe fn with_file<F: File, R>(state: This, body: impl FnOnce(&F) -> R) -> R {
    // SAFETY: the caller's promise.
    let (file, host) = unsafe { &*state.cast::<(F, Host)>() };
    guard(*host, || body(file))
}

unsafe extern "C" fn close<F: File>(state: This, removed: bool) -> c_int {
    // SAFETY: the state came from `RawFile::new::<F>`, and the library closes a file once.
    let (file, host) = *unsafe { Box::from_raw(state.cast::<(F, Host)>()) };
    errno(guard(host, || file.close(removed)))
}

fn path(name: &CStr) -> &Path {
    OsStr::from_bytes(name.to_bytes()).as_ref()
}

fn errno(result: Result<()>) -> c_int {
    result.map_or_else(|error| error.raw_os_error().filter(|&errno| errno > 0).unwrap_or(libc::EIO), |()| 0)
}

#[cfg(test)]
crate::layout::matches_c! {
    struct Table = ferry_io { serves, open, remove, refresh, locks, is_locked, write_pieces, read_pieces, is_cached }
    struct Pieces = ferry_pieces { offset, len, count, stride }
    struct RawFile = ferry_file { state, read, write, size, resize, allocate, sync, lock, close }
    struct Options = ferry_file_options { read, write, create, exclusive, permissions }
    const FERRY_LOCK_SHARED = Lock::Shared;
    const FERRY_LOCK_EXCLUSIVE = Lock::Exclusive;
    const FERRY_LOCKS_DOUBTFUL = super::Locks::Doubtful;
    const FERRY_LOCKS_VITAL = super::Locks::Vital;
}
