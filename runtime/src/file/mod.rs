//! Parallel I/O.
//!
//! An [`access`] names a range of the stream that a [`view`] shows. Its data is [`staged`] in the
//! file's [`representation`], and moves either straight to the [`disk`] or in [`two_phase`]s. All of
//! a file's collective calls run one after another, [`together`].

mod access;
mod disk;
mod hints;
mod independent;
mod locks;
mod open;
mod pattern;
mod pointer;
mod representation;
mod seek;
mod staged;
mod tiling;
mod together;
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
use crate::comm::{Comm, Team};
use crate::constants;
use crate::datatype::Datatypes;
use crate::engine::Engine;
use crate::errhandler::{Errhandler, Errhandlers, HandlerSlot};
use crate::error::{Error, ErrorClass, Result};
use crate::group::Group;
use crate::handle::{Handle, Object, Table};

/// A file that the members of a group have opened together.
pub struct File {
    registry: &'static Files,
    handle: Cell<Handle<Self>>,
    name: CString,
    amode: Amode,
    /// A copy of the program's communicator.
    comm: Comm,
    team: Team,
    pub(crate) errhandler: HandlerSlot,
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

/// The files that the program has open, and what they share.
pub struct Files {
    engine: &'static Engine,
    types: &'static Datatypes,
    pub(crate) table: Table<File>,
    /// Opened by the first call that names a file.
    systems: RefCell<Vec<Rc<FileSystem>>>,
    /// `MPI_FILE_NULL`'s, which new files start with.
    pub(crate) errhandler: HandlerSlot,
    datareps: RefCell<HashMap<String, Arc<Datarep>>>,
    worker: Worker,
    /// The last aggregator's buffers, whose pages the next need not fault in again.
    spare: Cell<window::Buffers>,
}

impl Object for File {
    const KIND: u32 = 11;
    const NULL: usize = constants::FILE_NULL;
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
    pub fn set_atomic(&self, atomic: bool) -> Result<()> {
        self.together(async || {
            self.team.same("flag", Ok(atomic.into())).await?;
            if atomic {
                self.require_locks("atomic mode").await?;
            }
            self.atomic.set(atomic);
            Ok(())
        })
    }

    /// `MPIX_File_revoke`.
    pub fn revoke(&self) -> Result<()> {
        self.comm.revoke()
    }

    /// Directs `error` to this file's handler, for a call that names only a request.
    fn blame(&self, error: Error) -> Error {
        self.errhandler.blame(self.handle.get(), error)
    }
}

impl Files {
    pub(crate) fn new(engine: &'static Engine, types: &'static Datatypes, errhandlers: &Errhandlers) -> Self {
        let errhandler = HandlerSlot::new(errhandlers.predefined(Errhandler::RETURN));
        let (table, systems, datareps, worker, spare) = Default::default();
        Self { engine, types, table, systems, errhandler, datareps, worker, spare }
    }

    /// The file that `handle` names. This makes progress, since a program may make nothing but file calls
    /// while other ranks need this one, as for the shared pointer.
    pub fn get(&self, handle: Handle<File>) -> Result<Rc<File>> {
        self.engine.progress();
        self.table.get(handle)
    }

    /// Finishes the accesses in the background. Each component closes once its last file has.
    pub(crate) fn stop(&self) {
        self.worker.stop();
        self.systems.take();
        self.spare.take();
    }
}
