//! Opening, closing, deleting and resizing files.

use std::ffi::CStr;
use std::io;
use std::rc::Rc;
use std::sync::Arc;

use ferry_core::io::{Locks, Options};
use ferry_mca::io::FileSystem;

use super::disk::failure;
use super::{Disk, File, Files, Hints, SharedPointer, View, locks};
use crate::comm::Comm;
use crate::constants::{
    MODE_APPEND, MODE_CREATE, MODE_DELETE_ON_CLOSE, MODE_EXCL, MODE_RDONLY, MODE_RDWR, MODE_SEQUENTIAL,
    MODE_WRONLY,
};
use crate::errhandler::HandlerSlot;
use crate::error::{Result, bail};
use crate::handle::Handle;
use crate::info::Info;

/// How a file is opened: a sum of the `MODE_` constants for files.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Amode(pub i32);

impl Amode {
    /// Whether it has any of `bits`.
    pub fn has(self, bits: i32) -> bool {
        self.0 & bits != 0
    }

    fn check(self) -> Result<()> {
        if self.has(!(2 * MODE_WRONLY - 1)) {
            bail!(Amode, "the access mode {} has bits that are no MPI_MODE_ constant for files", self.0);
        }
        if (self.0 & (MODE_RDONLY | MODE_RDWR | MODE_WRONLY)).count_ones() != 1 {
            bail!(Amode, "the access mode needs exactly one of MPI_MODE_RDONLY, _RDWR and _WRONLY");
        }
        if self.has(MODE_RDONLY) && self.has(MODE_CREATE | MODE_EXCL) {
            bail!(Amode, "MPI_MODE_CREATE and MPI_MODE_EXCL do not go with MPI_MODE_RDONLY");
        }
        if self.has(MODE_RDWR) && self.has(MODE_SEQUENTIAL) {
            bail!(Amode, "MPI_MODE_SEQUENTIAL does not go with MPI_MODE_RDWR");
        }
        Ok(())
    }
}

impl Files {
    /// `MPI_File_open`. It fails on every rank or on none.
    pub fn open(&'static self, comm: &Comm, name: &CStr, amode: Amode, info: &Info) -> Result<Handle<File>> {
        let (engine, (comm, _making)) = (self.engine, comm.private_copy()?);
        let team = comm.team()?;
        engine.block_on(team.same("access mode", amode.check().map(|()| amode.0.into())))?;
        let mut hints = engine.block_on(Hints::new(&comm, info)?.updated(&team, info))?;

        // The others open the file once rank 0 has made it.
        let open = |create| self.open_disk(name, amode, create, &hints);
        let first = (comm.rank() == 0).then(|| open(amode.has(MODE_CREATE))).transpose();
        let opened = engine.block_on(team.settle(first))?.map_or_else(|| open(false), Ok);
        let (system, mut disk, start) = engine.block_on(team.settle(opened))?;
        disk.locks = engine.block_on(locks::agree(&team, &disk))?;
        // Its locks must also keep out those who open the file apart from this group, and no test shows that.
        hints.sieving &= disk.locks == Locks::Global;
        disk.sieving = hints.sieving;

        let file = Rc::new(File {
            registry: self,
            handle: Default::default(),
            name: name.into(),
            amode,
            shared: engine.block_on(SharedPointer::new(&comm, &team, start))?,
            comm,
            team,
            errhandler: HandlerSlot::new(self.errhandler.get()),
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
            if let Err(error) = engine.block_on(file.require_locks(purpose)) {
                engine.block_on(file.shared.release(&file.comm));
                return Err(error);
            }
        }
        self.table.share(&file, &file.handle)
    }

    /// `MPI_File_close`. The file is closed, and the handle made null, even if its data could not be saved.
    pub fn close(&self, handle: &mut Handle<File>) -> Result<()> {
        let file = self.get(*handle)?;
        let closed = file.together(async || {
            let (disk, doomed) = (&*file.disk, file.amode.has(MODE_DELETE_ON_CLOSE));
            let synced = if doomed { Ok(()) } else { file.on_disk("save", Disk::sync) };
            let close = |removed| file.result("close", self.engine.unlocked(|| disk.close(removed)));
            let removes = doomed && file.comm.rank() == 0;
            let closed = if removes { Ok(()) } else { close(false) };
            let closed = file.team.settle(synced.and(closed)).await;
            file.shared.release(&file.comm).await;
            if !doomed {
                return closed;
            }
            closed.and(file.team.settle(if removes { close(true) } else { Ok(()) }).await)
        });
        self.table.remove(std::mem::take(handle))?;
        closed.map_err(|error| file.blame(error))
    }

    /// `MPI_File_delete`.
    pub fn delete(&self, name: &CStr) -> Result<()> {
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
        let (read, write) = (!amode.has(MODE_WRONLY) || hints.sieving, !amode.has(MODE_RDONLY));
        let permissions = hints.permissions();
        let options = Options { read, write, create, exclusive: amode.has(MODE_EXCL), permissions };
        let (system, failed) = (self.file_system(name)?, |error| failure("open", name, &error));
        // SAFETY: the runtime holds the component until the file does.
        let disk = Disk::new(unsafe { system.open(name, options) }.map_err(failed)?);
        let start = if amode.has(MODE_APPEND) { disk.size().map_err(failed)? } else { 0 };
        Ok((system, disk, start))
    }

    fn file_system(&self, name: &CStr) -> Result<Rc<FileSystem>> {
        let mut systems = self.systems.borrow_mut();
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
    pub fn size(&self) -> Result<i64> {
        Ok(self.on_disk("measure", Disk::size)? as i64)
    }

    /// `MPI_File_set_size`.
    pub fn set_size(&self, size: i64) -> Result<()> {
        self.change_size("resize", size, Disk::resize)
    }

    /// `MPI_File_preallocate`.
    pub fn preallocate(&self, size: i64) -> Result<()> {
        self.change_size("reserve space for", size, Disk::allocate)
    }

    /// `MPI_File_sync`. Ranks write each other's data, so a failure is everyone's.
    pub fn sync(&self) -> Result<()> {
        self.together(async || {
            self.team.settle(self.on_disk("save", Disk::sync)).await?;
            self.on_disk("refresh", Disk::refresh)
        })
    }

    fn change_size(&self, verb: &str, size: i64, change: fn(&Disk, u64) -> io::Result<()>) -> Result<()> {
        let checked = || {
            self.check_writable().and(self.check_seekable())?;
            if size < 0 {
                bail!(Arg, "the size {size} is negative");
            }
            Ok(size)
        };
        self.together(async || {
            self.team.same("size", checked()).await?;
            let change = || self.on_disk(verb, |disk| change(disk, size as u64));
            self.team.settle((self.comm.rank() == 0).then(change).transpose()).await.map(drop)
        })
    }

    pub(super) fn check_writable(&self) -> Result<()> {
        if self.amode.has(MODE_RDONLY) {
            bail!(ReadOnly, "{:?} was opened with MPI_MODE_RDONLY", self.name);
        }
        Ok(())
    }

    pub(super) fn check_readable(&self) -> Result<()> {
        if self.amode.has(MODE_WRONLY) {
            bail!(Access, "{:?} was opened with MPI_MODE_WRONLY", self.name);
        }
        Ok(())
    }

    pub(super) fn check_seekable(&self) -> Result<()> {
        if self.amode.has(MODE_SEQUENTIAL) {
            bail!(UnsupportedOperation, "{:?} was opened with MPI_MODE_SEQUENTIAL", self.name);
        }
        Ok(())
    }
}
