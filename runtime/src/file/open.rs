//! Opening, closing, deleting and resizing files.

use std::ffi::CStr;
use std::io;
use std::rc::Rc;
use std::sync::Arc;

use ferry_core::io::{Locks, Options};
use ferry_mca::io::FileSystem;

use super::disk::failure;
use super::{Disk, File, Hints, SharedPointer, View, locks};
use crate::error::bail;
use crate::{Comm, Handle, Info, Result, Runtime};

/// How a file is opened: a sum of these constants, which have the standard ABI's values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Amode(pub i32);

#[allow(missing_docs)]
impl Amode {
    pub const APPEND: i32 = 1;
    pub const CREATE: i32 = 2;
    pub const DELETE_ON_CLOSE: i32 = 4;
    pub const EXCL: i32 = 8;
    pub const RDONLY: i32 = 16;
    pub const RDWR: i32 = 32;
    pub const SEQUENTIAL: i32 = 64;
    pub const UNIQUE_OPEN: i32 = 128;
    pub const WRONLY: i32 = 256;

    /// Whether it has any of `bits`.
    pub fn has(self, bits: i32) -> bool {
        self.0 & bits != 0
    }

    fn check(self) -> Result<()> {
        if self.has(!(2 * Self::WRONLY - 1)) {
            bail!(Amode, "the access mode {} has bits that are no MPI_MODE_ constant for files", self.0);
        }
        if (self.0 & (Self::RDONLY | Self::RDWR | Self::WRONLY)).count_ones() != 1 {
            bail!(Amode, "the access mode needs exactly one of MPI_MODE_RDONLY, _RDWR and _WRONLY");
        }
        if self.has(Self::RDONLY) && self.has(Self::CREATE | Self::EXCL) {
            bail!(Amode, "MPI_MODE_CREATE and MPI_MODE_EXCL do not go with MPI_MODE_RDONLY");
        }
        if self.has(Self::RDWR) && self.has(Self::SEQUENTIAL) {
            bail!(Amode, "MPI_MODE_SEQUENTIAL does not go with MPI_MODE_RDWR");
        }
        Ok(())
    }
}

impl Runtime {
    /// `MPI_File_open`. It fails on every rank or on none.
    pub fn file_open(
        &self,
        comm: Handle<Comm>,
        name: &CStr,
        amode: Amode,
        info: &Info,
    ) -> Result<Handle<File>> {
        let parent = self.intracomm(comm)?;
        let context = self.block_on(self.team(&parent)?.agree(self))?;
        let comm = parent.child(context, parent.group().clone(), None, parent.rank());
        let team = self.team(&comm)?;
        self.block_on(team.same(self, "access mode", amode.check().map(|()| amode.0.into())))?;
        let mut hints = self.block_on(Hints::new(self, &comm, info)?.updated(self, &team, info));

        // The others open the file once rank 0 has made it.
        let open = |create| self.open_disk(name, amode, create, &hints);
        let first = (comm.rank() == 0).then(|| open(amode.has(Amode::CREATE))).transpose();
        let opened = self.block_on(team.settle(self, first))?.map_or_else(|| open(false), Ok);
        let (system, mut disk, start) = self.block_on(team.settle(self, opened))?;
        disk.locks = self.block_on(locks::agree(self, &team, &disk));
        // Its locks must also keep out those who open the file apart from this group, and no test shows that.
        hints.sieving &= disk.locks == Locks::Global;
        disk.sieving = hints.sieving;

        let file = Rc::new(File {
            handle: Default::default(),
            name: name.into(),
            amode,
            shared: self.block_on(SharedPointer::new(self, &comm, &team, start))?,
            comm,
            team,
            errhandler: self.file_errhandler(Handle::NULL)?.into(),
            disk: Arc::new(disk),
            _system: system,
            view: Rc::new(View::of_bytes(self)?).into(),
            hints: hints.into(),
            atomic: false.into(),
            position: start.into(),
            queue: Default::default(),
            split: Default::default(),
        });
        if file.disk.locks == Locks::Vital {
            let purpose = "writing to a file system of unknown type (see the parameter io_posix_cache)";
            if let Err(error) = self.block_on(file.require_locks(self, purpose)) {
                self.block_on(file.shared.release(self, &file.comm));
                return Err(error);
            }
        }
        self.open_files.share(&file, &file.handle)
    }

    /// `MPI_File_close`. The file is closed, and the handle made null, even if its data could not be saved.
    pub fn file_close(&self, handle: &mut Handle<File>) -> Result<()> {
        let file = self.file(*handle)?;
        let closed = file.together(self, async || {
            let (disk, doomed) = (&*file.disk, file.amode.has(Amode::DELETE_ON_CLOSE));
            let synced = if doomed { Ok(()) } else { file.on_disk(self, "save", Disk::sync) };
            let close = |removed| file.result("close", self.unlocked(|| disk.close(removed)));
            let removes = doomed && file.comm.rank() == 0;
            let closed = if removes { Ok(()) } else { close(false) };
            let closed = file.team.settle(self, synced.and(closed)).await;
            file.shared.release(self, &file.comm).await;
            if !doomed {
                return closed;
            }
            closed.and(file.team.settle(self, if removes { close(true) } else { Ok(()) }).await)
        });
        self.open_files.remove(std::mem::take(handle))?;
        closed.map_err(|error| file.blame(error))
    }

    /// `MPI_File_delete`.
    pub fn file_delete(&self, name: &CStr) -> Result<()> {
        self.file_system(name)?.remove(name).map_err(|error| failure("delete", name, &error))
    }

    /// The file's component, the open file, and where its pointers start.
    fn open_disk(
        &self,
        name: &CStr,
        amode: Amode,
        create: bool,
        hints: &Hints,
    ) -> Result<(Rc<FileSystem>, Disk, u64)> {
        let (read, write) = (!amode.has(Amode::WRONLY) || hints.sieving, !amode.has(Amode::RDONLY));
        let permissions = hints.permissions();
        let options = Options { read, write, create, exclusive: amode.has(Amode::EXCL), permissions };
        let (system, failed) = (self.file_system(name)?, |error| failure("open", name, &error));
        // SAFETY: the runtime holds the component until the file does.
        let disk = Disk::new(unsafe { system.open(name, options) }.map_err(failed)?);
        let start = if amode.has(Amode::APPEND) { disk.size().map_err(failed)? } else { 0 };
        Ok((system, disk, start))
    }

    fn file_system(&self, name: &CStr) -> Result<Rc<FileSystem>> {
        let mut systems = self.files.systems.borrow_mut();
        if systems.is_empty() {
            systems.extend(FileSystem::open_all(&*self.engine.mca()?)?.into_iter().map(Rc::new));
        }
        match systems.iter().find(|system| system.serves(name)) {
            Some(system) => Ok(system.clone()),
            None => bail!(Io, "no selected io component serves {name:?}; see `ferry-info --param io all`"),
        }
    }
}

impl File {
    /// `MPI_File_get_size`.
    pub fn size(&self, runtime: &Runtime) -> Result<i64> {
        Ok(self.on_disk(runtime, "measure", Disk::size)? as i64)
    }

    /// `MPI_File_set_size`.
    pub fn set_size(&self, runtime: &Runtime, size: i64) -> Result<()> {
        self.change_size(runtime, "resize", size, Disk::resize)
    }

    /// `MPI_File_preallocate`.
    pub fn preallocate(&self, runtime: &Runtime, size: i64) -> Result<()> {
        self.change_size(runtime, "reserve space for", size, Disk::allocate)
    }

    /// `MPI_File_sync`. Ranks write each other's data, so a failure is everyone's.
    pub fn sync(&self, runtime: &Runtime) -> Result<()> {
        self.together(runtime, async || {
            self.team.settle(runtime, self.on_disk(runtime, "save", Disk::sync)).await?;
            self.on_disk(runtime, "refresh", Disk::refresh)
        })
    }

    fn change_size(
        &self,
        runtime: &Runtime,
        verb: &str,
        size: i64,
        change: fn(&Disk, u64) -> io::Result<()>,
    ) -> Result<()> {
        let checked = || {
            self.check_writable().and(self.check_seekable())?;
            if size < 0 {
                bail!(Arg, "the size {size} is negative");
            }
            Ok(size)
        };
        self.together(runtime, async || {
            self.team.same(runtime, "size", checked()).await?;
            let change = || self.on_disk(runtime, verb, |disk| change(disk, size as u64));
            self.team.settle(runtime, (self.comm.rank() == 0).then(change).transpose()).await.map(drop)
        })
    }

    pub(super) fn check_writable(&self) -> Result<()> {
        if self.amode.has(Amode::RDONLY) {
            bail!(ReadOnly, "{:?} was opened with MPI_MODE_RDONLY", self.name);
        }
        Ok(())
    }

    pub(super) fn check_readable(&self) -> Result<()> {
        if self.amode.has(Amode::WRONLY) {
            bail!(Access, "{:?} was opened with MPI_MODE_WRONLY", self.name);
        }
        Ok(())
    }

    pub(super) fn check_seekable(&self) -> Result<()> {
        if self.amode.has(Amode::SEQUENTIAL) {
            bail!(UnsupportedOperation, "{:?} was opened with MPI_MODE_SEQUENTIAL", self.name);
        }
        Ok(())
    }
}
