//! Both sides of `struct ferry_io` and `struct ferry_file`: the slots made from an [`Io`], and the
//! calls through them.

use std::ffi::{CStr, OsStr, c_char, c_int, c_void};
use std::io::{self, Result};
use std::mem::{ManuallyDrop, MaybeUninit};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::slice;

use rustix::io::Errno;

use super::{File, Io, Lock, Locks, Options};
use crate::component::guard;
use crate::mca::{Mca, Opened};
use crate::{Error, Framework, Host};

type This = *mut c_void;

/// An open io component. The methods are those of [`Io`].
#[doc(hidden)]
pub struct FileSystem(Opened<Table>);

/// A file of a [`FileSystem`]. Dropping it closes it.
#[doc(hidden)]
pub struct OpenFile(RawFile, Table);

// SAFETY: `ferry/io.h` lets any thread use a file, and several at once.
unsafe impl Send for OpenFile {}
// SAFETY: as for `Send`.
unsafe impl Sync for OpenFile {}

impl FileSystem {
    /// Opens the selected components, best first.
    pub fn open_all(mca: &Mca) -> std::result::Result<Vec<Self>, Error> {
        Ok(mca.open_all()?.into_iter().map(Self).collect())
    }

    pub fn serves(&self, name: &CStr) -> bool {
        // SAFETY: the table is that of the open component, which is not `Sync`; so below.
        let serves = unsafe { (self.0.table().serves)(self.0.this(), name.as_ptr()) };
        self.0.log(1, || format!("{} {name:?}", if serves { "serves" } else { "does not serve" }));
        serves
    }

    /// # Safety
    /// The file is not used, or dropped, once `self` has been dropped.
    pub unsafe fn open(&self, name: &CStr, options: Options) -> Result<OpenFile> {
        let mut file = MaybeUninit::zeroed();
        // SAFETY: see `serves`. The component fills in the file if it succeeds.
        unsafe {
            checked((self.0.table().open)(self.0.this(), name.as_ptr(), &options, &mut file))?;
            Ok(OpenFile(file.assume_init(), *self.0.table()))
        }
    }

    pub fn remove(&self, name: &CStr) -> Result<()> {
        // SAFETY: see `serves`.
        checked(unsafe { (self.0.table().remove)(self.0.this(), name.as_ptr()) })
    }
}

macro_rules! call {
    ($self:ident.$slot:ident($($argument:expr),*)) => {
        // SAFETY: the file is open, and each pointer comes with its length.
        checked(unsafe { ($self.0.$slot)($self.0.state, $($argument),*) })
    };
}

impl File for OpenFile {
    fn read(&self, offset: u64, out: &mut [u8]) -> Result<usize> {
        let mut filled = 0;
        call!(self.read(offset, out.as_mut_ptr(), out.len(), &mut filled)).map(|()| filled.min(out.len()))
    }

    fn write(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        call!(self.write(offset, bytes.as_ptr(), bytes.len()))
    }

    fn size(&self) -> Result<u64> {
        let mut size = 0;
        call!(self.size(&mut size)).map(|()| size)
    }

    fn resize(&self, size: u64) -> Result<()> {
        call!(self.resize(size))
    }

    fn allocate(&self, size: u64) -> Result<()> {
        call!(self.allocate(size))
    }

    fn sync(&self) -> Result<()> {
        call!(self.sync())
    }

    fn lock(&self, offset: u64, len: u64, lock: Lock) -> Result<()> {
        call!(self.lock(offset, len, lock))
    }

    fn close(self, removed: bool) -> Result<()> {
        let file = ManuallyDrop::new(self);
        call!(file.close(removed))
    }

    fn refresh(&self) -> Result<()> {
        // SAFETY: the file is open, and the table is its component's; so below.
        self.1.refresh.map_or(Ok(()), |refresh| checked(unsafe { refresh(self.0.state) }))
    }

    fn locks(&self) -> Locks {
        // SAFETY: see `refresh`.
        self.1.locks.map_or(Locks::Global, |locks| Locks::from_raw(unsafe { locks(self.0.state) }))
    }

    fn is_locked(&self, offset: u64, len: u64) -> Result<bool> {
        let (Some(is_locked), mut locked) = (self.1.is_locked, false) else { return Ok(true) };
        // SAFETY: see `refresh`.
        checked(unsafe { is_locked(self.0.state, offset, len, &mut locked) }).map(|()| locked)
    }
}

impl Drop for OpenFile {
    fn drop(&mut self) {
        // An owner that needs the result calls `close`.
        let _ = call!(self.close(false));
    }
}

/// `struct ferry_io`.
#[doc(hidden)]
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Table {
    serves: unsafe extern "C" fn(This, *const c_char) -> bool,
    open: unsafe extern "C" fn(This, *const c_char, &Options, &mut MaybeUninit<RawFile>) -> c_int,
    remove: unsafe extern "C" fn(This, *const c_char) -> c_int,
    // These take a file's state. They are here because `struct ferry_file` has no size, and cannot grow.
    refresh: Option<unsafe extern "C" fn(This) -> c_int>,
    locks: Option<unsafe extern "C" fn(This) -> u32>,
    is_locked: Option<unsafe extern "C" fn(This, u64, u64, &mut bool) -> c_int>,
}

// SAFETY: the table is `repr(C)` and all function pointers.
unsafe impl Framework for Table {
    const NAME: &'static CStr = c"io";
    const REQUIRED: usize = std::mem::offset_of!(Self, refresh);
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
        crate::component::slots! { @define I: Io, |io, host|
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
        }
    }
}

/// Defines `struct ferry_file` from one body for each slot but `close`, as `slots!` does for a table.
macro_rules! file_slots {
    (|$file:ident| $(fn $slot:ident($($argument:ident: $type:ty),*) $body:block)*) => {
        /// `struct ferry_file`.
        #[repr(C)]
        struct RawFile {
            state: This,
            $($slot: unsafe extern "C" fn(This, $($type),*) -> c_int,)*
            close: unsafe extern "C" fn(This, bool) -> c_int,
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
    result.map_or_else(|error| Errno::from_io_error(&error).unwrap_or(Errno::IO).raw_os_error(), |()| 0)
}

fn checked(errno: c_int) -> Result<()> {
    if errno == 0 { Ok(()) } else { Err(io::Error::from_raw_os_error(errno)) }
}

#[cfg(test)]
crate::layout::matches_c! {
    struct Table = ferry_io { serves, open, remove, refresh, locks, is_locked }
    struct RawFile = ferry_file { state, read, write, size, resize, allocate, sync, lock, close }
    struct Options = ferry_file_options { read, write, create, exclusive, permissions }
    const FERRY_LOCK_SHARED = Lock::Shared;
    const FERRY_LOCK_EXCLUSIVE = Lock::Exclusive;
    const FERRY_LOCKS_DOUBTFUL = Locks::Doubtful;
    const FERRY_LOCKS_VITAL = Locks::Vital;
}
