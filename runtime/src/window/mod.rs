//! One-sided communication.
//!
//! The rules of epochs and arguments are here. An osc component reaches the memory.

mod access;
mod completion;
mod create;
mod epoch;
mod exposure;
mod failures;
mod selection;
mod shortcut;
mod signals;
mod sync;
mod update;

use std::cell::{Cell, RefCell};
use std::rc::Rc;

pub use access::{Rma, Target};
use ferry_core::osc::{Extent, Features, Flavor};
use ferry_mca::osc::Attached;
pub use sync::LockType;

use self::completion::{Backlog, Loans};
use self::epoch::{Epochs, Open};
use self::exposure::Exposure;
use self::selection::Providers;
use self::shortcut::Mapped;
use self::update::Known;
use crate::attr::{Attribute, Attributed, Attributes};
use crate::coll::Collectives;
use crate::comm::Comm;
use crate::constants::{self, PROC_NULL};
use crate::datatype::Datatypes;
use crate::engine::Demand;
use crate::errhandler::{Errhandler, HandlerSlot};
use crate::error::{ErrorClass, Result, bail};
use crate::group::Group;
use crate::handle::{Handle, Object, Table};
use crate::info::{Info, MEMORY_KINDS};
use crate::memory::Allocations;

/// The keys of the predefined attributes.
const KEYS: [i32; 5] = {
    use crate::constants::{WIN_BASE, WIN_CREATE_FLAVOR, WIN_DISP_UNIT, WIN_MODEL, WIN_SIZE};
    [WIN_BASE, WIN_DISP_UNIT, WIN_SIZE, WIN_CREATE_FLAVOR, WIN_MODEL]
};

/// The standard's hints with their defaults. Only the first changes what Ferry does.
const HINTS: [(&str, &str); 7] = [
    ("no_locks", "false"),
    ("accumulate_ordering", "rar,raw,war,waw"),
    ("accumulate_ops", "same_op_no_op"),
    ("mpi_accumulate_granularity", "0"),
    ("same_size", "false"),
    ("same_disp_unit", "false"),
    ("alloc_shared_noncontig", "false"),
];

/// Memory that the members of a group have opened to each other.
pub struct Win {
    registry: &'static Windows,
    handle: Cell<Handle<Self>>,
    /// A copy of the program's communicator. It also holds the window's name.
    comm: Rc<Comm>,
    pub(crate) errhandler: HandlerSlot,
    exposure: Rc<Exposure>,
    module: Attached,
    features: Features,
    /// While others' passive epochs need a thread here.
    serving: RefCell<Option<Demand>>,
    mapped: Box<[Mapped]>,
    /// Whether the processor's fence is as good as a flush, which is so until an operation has to wait.
    is_coherent: Cell<bool>,
    last_update: Cell<Known>,
    epochs: RefCell<Epochs>,
    open: Cell<Open>,
    loans: Loans,
    backlog: Backlog,
    /// Counts the calls that had no need to make progress.
    unhindered: Cell<u8>,
    hints: RefCell<Info>,
}

/// The windows that the program holds handles to, and the osc components.
pub struct Windows {
    /// The handles.
    pub table: Table<Win>,
    allocations: &'static Allocations,
    types: &'static Datatypes,
    collectives: &'static Collectives,
    attributes: &'static Attributes,
    /// The one that a window starts with.
    errhandler: Rc<Errhandler>,
    providers: Providers,
}

impl Object for Win {
    const KIND: u32 = 10;
    const NULL: usize = constants::WIN_NULL;
    const CLASS: ErrorClass = ErrorClass::Win;
    const NOUN: &'static str = "window";
    const ANY_PREDEFINED: bool = false;
}

impl Attributed for Win {
    fn predefined(&self, key: i32) -> Option<Option<Attribute>> {
        KEYS.contains(&key).then(|| self.registry.attributes.fixed(self.handle.get().raw(), key))
    }
}

impl Win {
    /// `MPI_Win_get_group`.
    pub fn group(&self) -> &Rc<Group> {
        self.comm.group()
    }

    /// `MPI_Win_set_name`.
    pub fn set_name(&self, name: &[u8]) {
        self.comm.set_name(name);
    }

    /// `MPI_Win_get_name`.
    pub fn name(&self) -> Box<[u8]> {
        self.comm.name()
    }

    /// `MPI_Win_set_info`.
    pub fn set_info(&self, info: &Info) -> Result<()> {
        let mut given = HINTS.iter().filter_map(|(key, _)| Some((key, info.get(key)?)));
        given.try_for_each(|(key, value)| self.hints.borrow_mut().set(key, value))?;
        let has_locks = self.hints.borrow().flag("no_locks") != Some(true);
        let needs_serving = self.features.has(Features::NEEDS_SERVING) || self.exposure.is_on_device.get();
        let demand = (has_locks && needs_serving).then(|| self.comm.engine.demand_serving());
        match demand.transpose() {
            Ok(demand) => drop(self.serving.replace(demand)),
            Err(error) => self.comm.engine.job()?.warn(&format!(
                "a window is served only inside MPI calls, since no thread could be started: {error}"
            )),
        }
        Ok(())
    }

    /// `MPI_Win_get_info`.
    pub fn info(&self) -> Info {
        self.hints.borrow().clone()
    }

    /// `MPI_Win_shared_query`: the size, displacement unit and address of a rank's memory. The size
    /// is 0 where loads and stores cannot reach it.
    pub fn shared_query(&self, rank: i32) -> Result<(usize, isize, *mut u8)> {
        let Exposure { flavor, extents, .. } = &*self.exposure;
        if *flavor == Flavor::Dynamic {
            bail!(RmaFlavor, "a dynamic window has no memory to share");
        }
        let rank = match rank {
            PROC_NULL => extents.iter().position(|extent| extent.size != 0).unwrap_or(0),
            _ => self.index(rank)?,
        };
        let Extent { size, unit } = extents[rank];
        let memory = if rank == self.exposure.rank { self.exposure.base() } else { self.module.memory(rank) };
        Ok((if memory.is_null() { 0 } else { size }, unit, memory))
    }

    /// `MPI_Win_attach`.
    pub fn attach(&self, base: *mut u8, size: isize) -> Result<()> {
        let is_on_device = size > 0 && self.registry.is_on_device(base)?;
        self.exposure.attach(base, size)?;
        if is_on_device && !self.exposure.is_on_device.replace(true) {
            self.set_info(&Info::default())?;
        }
        if size != 0 {
            self.module.expose(base.addr(), size as usize);
        }
        Ok(())
    }

    /// `MPI_Win_detach`.
    pub fn detach(&self, base: *const u8) -> Result<()> {
        if self.exposure.detach(base)? {
            self.module.expose(base.addr(), 0);
        }
        Ok(())
    }

    #[inline]
    fn index(&self, rank: i32) -> Result<usize> {
        let size = self.exposure.extents.len();
        if rank as usize >= size {
            bail!(Rank, "there is no rank {rank}: the window has ranks 0 to {}", size - 1);
        }
        Ok(rank as usize)
    }

    fn default_hints(comm: &Comm) -> Info {
        let kinds = comm.memory_kinds();
        HINTS.into_iter().chain([(MEMORY_KINDS, &*kinds)]).collect()
    }
}
