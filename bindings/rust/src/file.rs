//! Files that the ranks of a communicator share.

use std::ffi::CString;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use ferry_runtime::Direction::{Read, Write};
use ferry_runtime::constants::{MODE_CREATE, MODE_EXCL, MODE_RDONLY, MODE_RDWR};
use ferry_runtime::{
    Amode, Constructor, Datatype, Direction, FileAccess, FilePosition, FileView, Handle, Info, Runtime,
};

use crate::buffer::View;
use crate::element::spaced;
use crate::error::bail;
use crate::library::{call, free_together};
use crate::{Buffer, BufferMut, Comm, Request, Result, Status};

/// An open file. Offsets count the bytes of this rank's view, which is at first the whole file. Structs are
/// stored without their padding. Dropping it is collective, and [`close`](Self::close) also reports errors.
#[derive(Debug)]
pub struct File(Handle<ferry_runtime::File>);

/// What a file is opened for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Reading a file that exists.
    Read = MODE_RDONLY as isize,
    /// Reading and writing a file that exists.
    Update = MODE_RDWR as isize,
    /// Reading and writing a file, which is made if it is missing and is not emptied if not.
    Create = (MODE_RDWR | MODE_CREATE) as isize,
    /// Reading and writing a file that must not exist yet.
    CreateNew = (MODE_RDWR | MODE_CREATE | MODE_EXCL) as isize,
}

impl Comm {
    /// Opens one file on every rank.
    pub fn open(&self, path: impl AsRef<Path>, access: Access) -> Result<File> {
        let Ok(name) = CString::new(path.as_ref().as_os_str().as_bytes()) else {
            bail!(BadFile, "the file name holds a zero byte")
        };
        call(|rt| rt.files.open(&*rt.comms.get(self.handle)?, &name, Amode(access as i32), &Info::default()))
            .map(File)
    }
}

impl File {
    /// Reads into `buffer`. The status counts less than that at the end of the file.
    pub fn read_at(&self, offset: u64, buffer: &mut (impl BufferMut + ?Sized)) -> Result<Status> {
        self.transfer(access(Read, at(offset), false, buffer.view_mut()?))
    }

    /// Writes all of `data`.
    pub fn write_at(&self, offset: u64, data: &(impl Buffer + ?Sized)) -> Result<()> {
        self.transfer(access(Write, at(offset), false, data.view()?)).map(drop)
    }

    /// As [`read_at`](Self::read_at), with every rank calling, so that small pieces are merged.
    pub fn read_at_all(&self, offset: u64, buffer: &mut (impl BufferMut + ?Sized)) -> Result<Status> {
        self.transfer(access(Read, at(offset), true, buffer.view_mut()?))
    }

    /// As [`write_at`](Self::write_at), with every rank calling, so that small pieces are merged.
    pub fn write_at_all(&self, offset: u64, data: &(impl Buffer + ?Sized)) -> Result<()> {
        self.transfer(access(Write, at(offset), true, data.view()?)).map(drop)
    }

    /// Writes every rank's `data` in rank order, after what the last such call wrote. It is collective.
    pub fn write_ordered(&self, data: &(impl Buffer + ?Sized)) -> Result<()> {
        self.transfer(access(Write, FilePosition::Shared, true, data.view()?)).map(drop)
    }

    /// Starts [`read_at`](Self::read_at).
    pub fn iread_at<B: BufferMut + Send + 'static>(&self, offset: u64, buffer: B) -> Result<Request<B>> {
        self.start(buffer, |buffer| Ok(access(Read, at(offset), false, buffer.view_mut()?)))
    }

    /// Starts [`write_at`](Self::write_at).
    pub fn iwrite_at<B: Buffer + Send + 'static>(&self, offset: u64, data: B) -> Result<Request<B>> {
        self.start(data, |data| Ok(access(Write, at(offset), false, data.view()?)))
    }

    /// Shows this rank only blocks of `length` bytes, `stride` apart from `start` on. It is collective.
    pub fn set_view(&mut self, start: u64, length: usize, stride: usize) -> Result<()> {
        self.with(|rt, file| {
            let block = Constructor::Contiguous { count: length as i64 };
            let mut filetype = spaced(rt.types, block, &[Datatype::BYTE], stride)?;
            let (displacement, etype) = (signed(start), Datatype::BYTE);
            let view = FileView { displacement, etype, filetype, datarep: "native".into() };
            file.set_view(view, &Info::default()).and(rt.types.free(&mut filetype))
        })
    }

    /// The file's length in bytes.
    pub fn size(&self) -> Result<u64> {
        Ok(self.with(|_, file| file.size())? as u64)
    }

    /// Cuts or extends the file. It is collective.
    pub fn set_size(&self, size: u64) -> Result<()> {
        self.with(|_, file| file.set_size(signed(size)))
    }

    /// Puts what was written on the storage device. It is collective.
    pub fn sync(&self) -> Result<()> {
        self.with(|_, file| file.sync())
    }

    /// As [`Comm::revoke`].
    pub fn revoke(&self) -> Result<()> {
        self.with(|_, file| file.revoke())
    }

    /// Closes the file. It is collective.
    pub fn close(mut self) -> Result<()> {
        let mut handle = std::mem::take(&mut self.0);
        call(|rt| rt.files.close(&mut handle))
    }

    fn transfer(&self, access: FileAccess) -> Result<Status> {
        let mut status = Status::EMPTY;
        // SAFETY: each caller borrows the buffer until the access is complete.
        call(|rt| unsafe { rt.files.access(self.0, access, Some(&mut status.0)) }).map(|()| status)
    }

    fn start<B: Send>(
        &self,
        buffer: B,
        describe: impl FnOnce(&mut B) -> Result<FileAccess>,
    ) -> Result<Request<B>> {
        Request::start(buffer, false, |buffer| {
            let access = describe(buffer)?;
            // SAFETY: the request keeps the buffer to itself until it is complete.
            call(|rt| unsafe { rt.files.get(self.0)?.start_access(access) })
        })
    }

    fn with<T>(
        &self,
        action: impl FnOnce(&Runtime, &ferry_runtime::File) -> ferry_runtime::Result<T>,
    ) -> Result<T> {
        call(|rt| action(rt, &*rt.files.get(self.0)?))
    }
}

impl Drop for File {
    fn drop(&mut self) {
        if !self.0.is_null() {
            free_together(|rt| rt.files.close(&mut self.0));
        }
    }
}

fn access(direction: Direction, position: FilePosition, collective: bool, view: View) -> FileAccess {
    FileAccess { direction, position, collective, data: view.data }
}

fn at(offset: u64) -> FilePosition {
    FilePosition::At(signed(offset))
}

/// One that is too large stays too large.
fn signed(bytes: u64) -> i64 {
    bytes.try_into().unwrap_or(i64::MAX)
}
