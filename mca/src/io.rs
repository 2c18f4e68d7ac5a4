//! Calls to io components and to their files.

use std::ffi::{CStr, c_int};
use std::io::{self, Result};
use std::mem::{ManuallyDrop, MaybeUninit};

use ferry_core::Error;
use ferry_core::io::{File, Lock, Locks, Options, Pieces, RawFile, Table, write_each};

use crate::{Mca, Opened};

/// An open io component. The methods are those of [`Io`](ferry_core::io::Io).
pub struct FileSystem(Opened<Table>);

/// A file of a [`FileSystem`]. Dropping it closes it.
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

    fn write_pieces(&self, origin: u64, pieces: &[Pieces], bytes: &[u8]) -> Result<()> {
        let Some(write) = self.1.write_pieces else { return write_each(self, origin, pieces, bytes) };
        // SAFETY: see `refresh`. Each pointer comes with its length.
        checked(unsafe {
            write(self.0.state, origin, pieces.as_ptr(), pieces.len(), bytes.as_ptr(), bytes.len())
        })
    }

    fn read_pieces(&self, origin: u64, pieces: &[Pieces], out: &mut [u8]) -> bool {
        // SAFETY: see `write_pieces`.
        self.1.read_pieces.is_some_and(|read| unsafe {
            read(self.0.state, origin, pieces.as_ptr(), pieces.len(), out.as_mut_ptr(), out.len())
        })
    }

    fn is_cached(&self) -> bool {
        // SAFETY: see `refresh`.
        self.1.is_cached.is_some_and(|is_cached| unsafe { is_cached(self.0.state) })
    }
}

impl Drop for OpenFile {
    fn drop(&mut self) {
        // An owner that needs the result calls `close`.
        let _ = call!(self.close(false));
    }
}

fn checked(errno: c_int) -> Result<()> {
    if errno == 0 { Ok(()) } else { Err(io::Error::from_raw_os_error(errno)) }
}
