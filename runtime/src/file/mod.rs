//! Parallel I/O.
//!
//! An [`access`] names a range of the stream that a [`view`] shows. Its data is [`staged`] in the
//! file's [`representation`], and moves either straight to the [`disk`] or in [`two_phase`]s. All of
//! a file's collective calls run one after another, [`together`].

mod access;
mod disk;
mod hints;
mod locks;
mod open;
mod pattern;
mod pointer;
mod representation;
mod seek;
mod staged;
mod tiling;
mod together;
mod transfer;
mod two_phase;
mod view;
mod window;
mod worker;

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::ffi::CString;
use std::rc::Rc;
use std::sync::Arc;

pub use access::{Direction, FileAccess, FilePosition};
use ferry_mca::io::FileSystem;
pub(crate) use hints::SIEVE_WRITES;
pub use open::Amode;
pub use representation::{Conversion, ConversionCallback, Datarep, ExtentCallback};
pub use seek::Whence;
pub use view::FileView;

use self::access::Split;
use self::disk::Disk;
use self::hints::Hints;
use self::pointer::SharedPointer;
use self::together::Queue;
use self::view::View;
use self::worker::Worker;
use crate::comm::Team;
use crate::{
    Comm, Errhandler, Error, ErrorClass, Group, Handle, HandlerKind, Object, Result, Runtime, Scope,
};

/// A file that the members of a group have opened together.
pub struct File {
    handle: Cell<Handle<Self>>,
    name: CString,
    amode: Amode,
    /// A copy of the program's communicator.
    comm: Comm,
    team: Team,
    errhandler: RefCell<Rc<Errhandler>>,
    disk: Arc<Disk>,
    /// It is dropped after `disk`, which came from it.
    _system: Rc<FileSystem>,
    view: RefCell<Rc<View>>,
    hints: RefCell<Hints>,
    atomic: Cell<bool>,
    /// The individual pointer, in bytes of the view's stream.
    position: Cell<u64>,
    shared: SharedPointer,
    queue: Queue,
    split: RefCell<Option<Split>>,
}

/// The runtime's state for files, apart from their handles.
#[derive(Default)]
pub(crate) struct Files {
    /// Opened by the first call that names a file.
    systems: RefCell<Vec<Rc<FileSystem>>>,
    /// `MPI_FILE_NULL`'s, once the program has set it.
    errhandler: RefCell<Option<Rc<Errhandler>>>,
    datareps: RefCell<HashMap<String, Arc<Datarep>>>,
    worker: Worker,
    /// The last aggregator's buffers, whose pages the next need not fault in again.
    spare: Cell<window::Buffers>,
}

impl Object for File {
    const KIND: u32 = 11;
    const NULL: u32 = 280;
    const CLASS: ErrorClass = ErrorClass::File;
    const NOUN: &'static str = "file";
}

impl File {
    /// `MPI_File_get_group`.
    pub fn group(&self) -> &Rc<Group> {
        self.comm.group()
    }

    /// `MPI_File_get_amode`.
    pub fn amode(&self) -> Amode {
        self.amode
    }

    /// `MPI_File_get_atomicity`.
    pub fn is_atomic(&self) -> bool {
        self.atomic.get()
    }

    /// `MPI_File_set_atomicity`.
    pub fn set_atomic(&self, runtime: &Runtime, atomic: bool) -> Result<()> {
        self.together(runtime, async || {
            self.team.same(runtime, "flag", Ok(atomic.into())).await?;
            if atomic {
                self.require_locks(runtime, "atomic mode").await?;
            }
            self.atomic.set(atomic);
            Ok(())
        })
    }

    /// Directs `error` to this file's handler, for a call that names only a request.
    fn blame(&self, error: Error) -> Error {
        error.raised_on(self.errhandler.borrow().clone(), self.handle.get().raw())
    }
}

impl Files {
    /// Finishes the transfers in the background. Each component closes once its last file has.
    pub fn close(&self) {
        self.worker.stop();
        self.systems.take();
        self.spare.take();
    }
}

impl Runtime {
    /// The file that `handle` names. This makes progress, since a program may make nothing but file calls
    /// while other ranks need this one, as for the shared pointer.
    pub fn file(&self, handle: Handle<File>) -> Result<Rc<File>> {
        self.progress();
        self.open_files.get(handle)
    }

    /// `MPI_File_set_errhandler`. The null handle's is the one that new files start with.
    pub fn file_set_errhandler(&self, file: Handle<File>, handler: Handle<Errhandler>) -> Result<()> {
        let handler = self.errhandler_for(HandlerKind::File, handler)?;
        if file.is_null() {
            self.files.errhandler.replace(Some(handler));
        } else {
            self.file(file)?.errhandler.replace(handler);
        }
        Ok(())
    }

    /// `MPI_File_get_errhandler`.
    pub fn file_get_errhandler(&self, file: Handle<File>) -> Result<Handle<Errhandler>> {
        self.share_errhandler(&self.file_errhandler(file)?)
    }

    /// `MPI_File_call_errhandler`.
    pub fn file_call_errhandler(&self, file: Handle<File>, code: i32) -> Result<()> {
        self.file_errhandler(file)?;
        let error = Error::from_code(code, "the program raised an error");
        self.raise(Scope::File(file), "MPI_File_call_errhandler", error);
        Ok(())
    }

    /// The handler of a file, or of the null handle.
    pub(crate) fn file_errhandler(&self, file: Handle<File>) -> Result<Rc<Errhandler>> {
        if !file.is_null() {
            return Ok(self.open_files.get(file)?.errhandler.borrow().clone());
        }
        self.files.errhandler.borrow().clone().map_or_else(|| self.errhandler(Errhandler::RETURN), Ok)
    }
}
