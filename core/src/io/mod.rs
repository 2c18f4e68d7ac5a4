//! The io framework: reads and writes ranges of bytes in files.
//!
//! A component serves one process and knows nothing of the others. Views, file pointers, collective
//! access and data representations are the library's. The library turns an error's `errno` into
//! MPI's error class, and takes an error without one for `EIO`.

mod pieces;
mod table;

use std::io::Result;
use std::path::Path;

pub use pieces::{Pieces, write_each};
#[doc(hidden)]
pub use table::{RawFile, Table};

use crate::Component;

/// A kind of file system. Each name goes to the component of the highest priority that serves it.
pub trait Io: Component + Send {
    /// One of its open files.
    type File: File;

    /// Whether the file of this name, which need not exist, is one of its own.
    fn serves(&mut self, name: &Path) -> bool;

    /// Opens a file. In a collective call, only the first process is asked to create it.
    fn open_file(&mut self, name: &Path, options: Options) -> Result<Self::File>;

    /// Deletes a file.
    fn remove(&mut self, name: &Path) -> Result<()>;
}

/// An open file. Several threads may use it at once, and its calls may block.
pub trait File: Send + Sync + 'static {
    /// Fills `out` from `offset` on, and returns how much it filled. That is less only at the file's end.
    fn read(&self, offset: u64, out: &mut [u8]) -> Result<usize>;

    /// Writes all of `bytes` from `offset` on, and changes no other byte.
    fn write(&self, offset: u64, bytes: &[u8]) -> Result<()>;

    /// The file's length.
    fn size(&self) -> Result<u64>;

    /// Cuts or extends the file to `size` bytes.
    fn resize(&self, size: u64) -> Result<()>;

    /// Reserves storage for the first `size` bytes, extending the file if it is shorter. `size` is not zero.
    fn allocate(&self, size: u64) -> Result<()>;

    /// Returns once this process's changes are on the storage device.
    fn sync(&self) -> Result<()>;

    /// Waits for a lock on a range that is not empty, against all who have opened the file, or gives
    /// it up. The library holds one range at a time.
    fn lock(&self, offset: u64, len: u64, lock: Lock) -> Result<()>;

    /// Closes the file, and then deletes it if it is to be `removed`.
    fn close(self, removed: bool) -> Result<()>;

    /// Makes later reads show what other processes have synchronised by now.
    fn refresh(&self) -> Result<()> {
        Ok(())
    }

    /// How far its locks can be trusted.
    fn locks(&self) -> Locks {
        Locks::Global
    }

    /// Whether another process is seen to hold a lock on a range that is not empty. It does not wait.
    /// The library tests locks with it when any process's are not [`Locks::Global`].
    fn is_locked(&self, _offset: u64, _len: u64) -> Result<bool> {
        Ok(true)
    }

    /// Writes `bytes` to ascending `pieces`, which count from `origin`, and changes no other byte.
    fn write_pieces(&self, origin: u64, pieces: &[Pieces], bytes: &[u8]) -> Result<()> {
        write_each(self, origin, pieces, bytes)
    }

    /// Tries to fill `out` from such pieces, and says whether it has. If not, for whatever reason, the library
    /// reads them together with their gaps.
    fn read_pieces(&self, _origin: u64, _pieces: &[Pieces], _out: &mut [u8]) -> bool {
        false
    }

    /// Whether reading again what any process of this host has read is only a copy from memory. Ranks then
    /// read for themselves, and in small windows.
    fn is_cached(&self) -> bool {
        false
    }
}

/// How a file is opened.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Options {
    /// It will be read.
    pub read: bool,
    /// It will be written.
    pub write: bool,
    /// It is made if it is missing.
    pub create: bool,
    /// With `create`: it must be missing.
    pub exclusive: bool,
    /// A new file's permissions, before the umask.
    pub permissions: u32,
}

/// A claim on a range of a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Lock {
    /// None.
    Released,
    /// A reader's, which other readers may share.
    Shared,
    /// A writer's.
    Exclusive,
}

/// How far a file's locks can be trusted, from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Locks {
    /// They keep out the processes of every host, or else fail.
    Global,
    /// They may keep out only this host's.
    Doubtful,
    /// The same, and without them a write may undo another host's write to other bytes.
    Vital,
}

impl Locks {
    #[doc(hidden)]
    pub fn from_raw(raw: u32) -> Self {
        [Self::Global, Self::Doubtful].into_iter().find(|&locks| locks as u32 == raw).unwrap_or(Self::Vital)
    }
}
