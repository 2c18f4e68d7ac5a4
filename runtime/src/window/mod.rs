//! One-sided communication.
//!
//! The rules of epochs and arguments are here. A window whose memory the library allocates on one
//! host is reached by [`shared`] loads and stores, and any other by [`remote`] messages.

mod access;
mod create;
mod epoch;
mod remote;
mod shared;
mod sync;
mod update;

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

pub use access::{Operation as RmaOperation, Target};
pub(crate) use remote::Server;

use self::epoch::Epochs;
use self::remote::Remote;
use self::shared::Shared;
use crate::attr::{Attribute, AttributeValue, Attributed};
use crate::comm::MEMORY_KINDS;
use crate::error::bail;
use crate::{
    Comm, Errhandler, Error, ErrorClass, Group, Handle, HandlerKind, Info, Object, PROC_NULL, Result,
    Runtime, Scope,
};

/// The keys of `MPI_WIN_BASE`, `DISP_UNIT`, `SIZE`, `CREATE_FLAVOR` and `MODEL` follow this one.
const FIRST_KEY: i32 = 601;
/// `MPI_WIN_UNIFIED`.
const UNIFIED: i32 = 321;
/// The standard's hints with their defaults. None changes what Ferry does.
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
    handle: Cell<Handle<Self>>,
    /// A copy of the program's communicator. It also holds the window's name.
    comm: Rc<Comm>,
    pub(crate) errhandler: RefCell<Rc<Errhandler>>,
    flavor: Flavor,
    base: *mut u8,
    /// By rank.
    extents: Vec<Extent>,
    /// A dynamic window's regions: each one's length by its address.
    attached: RefCell<BTreeMap<usize, usize>>,
    way: Way,
    epochs: RefCell<Epochs>,
    attributes: [AttributeValue; 5],
    hints: RefCell<Info>,
}

/// How a window was made, with the standard ABI's values.
#[derive(Clone, Copy, PartialEq)]
enum Flavor {
    Create = 311,
    Allocate = 312,
    Dynamic = 313,
    Shared = 314,
}

/// One rank's part of a window.
#[derive(Clone, Copy)]
struct Extent {
    size: usize,
    unit: isize,
}

enum Way {
    Shared(Shared),
    Remote(Remote),
}

impl Object for Win {
    const KIND: u32 = 10;
    const NULL: u32 = 272;
    const CLASS: ErrorClass = ErrorClass::Win;
    const NOUN: &'static str = "window";
}

impl Attributed for Win {
    fn check(runtime: &Runtime, handle: Handle<Self>) -> Result<()> {
        runtime.win(handle).map(drop)
    }

    fn predefined(runtime: &Runtime, handle: Handle<Self>, key: i32) -> Option<Option<Attribute>> {
        let win = runtime.windows.find(handle)?;
        Some(Some(win.attributes.get(usize::try_from(key.checked_sub(FIRST_KEY)?).ok()?)?.into()))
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

    /// `MPI_Win_set_info`.
    pub fn set_info(&self, info: &Info) -> Result<()> {
        let mut given = HINTS.iter().filter_map(|(key, _)| Some((key, info.get(key)?)));
        given.try_for_each(|(key, value)| self.hints.borrow_mut().set(key, value))
    }

    /// `MPI_Win_get_info`.
    pub fn info(&self) -> Info {
        self.hints.borrow().clone()
    }

    /// `MPI_Win_shared_query`: the size, displacement unit and address of a rank's memory. The size
    /// is 0 where loads and stores cannot reach it.
    pub fn shared_query(&self, rank: i32) -> Result<(usize, isize, *mut u8)> {
        if self.flavor == Flavor::Dynamic {
            bail!(RmaFlavor, "a dynamic window has no memory to share");
        }
        let rank = match rank {
            PROC_NULL => self.extents.iter().position(|extent| extent.size != 0).unwrap_or(0),
            _ => self.index(rank)?,
        };
        let Extent { size, unit } = self.extents[rank];
        Ok(match &self.way {
            Way::Shared(shared) => (size, unit, shared.memory(rank)),
            Way::Remote(_) if rank == self.comm.rank() as usize => (size, unit, self.base),
            Way::Remote(_) => (0, unit, std::ptr::null_mut()),
        })
    }

    /// `MPI_Win_attach`.
    pub fn attach(&self, base: *mut u8, size: isize) -> Result<()> {
        let (start, mut attached) = (base.expose_provenance(), self.regions()?);
        let Ok(len) = usize::try_from(size) else { bail!(Size, "the size {size} is negative") };
        let before = attached.range(..start.saturating_add(len.max(1))).next_back();
        if len != 0 && before.is_some_and(|(&other, &other_len)| other + other_len > start) {
            bail!(RmaAttach, "the {size} bytes at {base:p} overlap memory that is attached already");
        }
        attached.entry(start).and_modify(|known| *known = len.max(*known)).or_insert(len);
        Ok(())
    }

    /// `MPI_Win_detach`.
    pub fn detach(&self, base: *const u8) -> Result<()> {
        // Empty regions at one address are a single entry, so null may be detached any number of times.
        if self.regions()?.remove(&base.addr()).is_none() && !base.is_null() {
            bail!(Base, "no memory at {base:p} is attached to the window");
        }
        Ok(())
    }

    fn regions(&self) -> Result<std::cell::RefMut<'_, BTreeMap<usize, usize>>> {
        if self.flavor != Flavor::Dynamic {
            bail!(RmaFlavor, "memory can be attached only to a window from MPI_Win_create_dynamic");
        }
        Ok(self.attached.borrow_mut())
    }

    #[inline]
    fn index(&self, rank: i32) -> Result<usize> {
        if rank as usize >= self.extents.len() {
            bail!(Rank, "there is no rank {rank}: the window has ranks 0 to {}", self.extents.len() - 1);
        }
        Ok(rank as usize)
    }

    fn default_hints() -> Info {
        HINTS.into_iter().chain([MEMORY_KINDS]).collect()
    }
}

impl Runtime {
    /// The window that `handle` names.
    #[inline]
    pub fn win(&self, handle: Handle<Win>) -> Result<Rc<Win>> {
        self.windows.get(handle)
    }

    /// `MPI_Win_get_name`.
    pub fn win_name(&self, handle: Handle<Win>) -> Result<Box<[u8]>> {
        if handle.is_null() {
            return Ok(b"MPI_WIN_NULL".as_slice().into());
        }
        self.comm_name(self.win(handle)?.comm.handle.get())
    }

    /// `MPI_Win_set_errhandler`.
    pub fn win_set_errhandler(&self, win: Handle<Win>, handler: Handle<Errhandler>) -> Result<()> {
        self.win(win)?.errhandler.replace(self.errhandler_for(HandlerKind::Win, handler)?);
        Ok(())
    }

    /// `MPI_Win_get_errhandler`.
    pub fn win_get_errhandler(&self, win: Handle<Win>) -> Result<Handle<Errhandler>> {
        self.share_errhandler(&self.win(win)?.errhandler.borrow())
    }

    /// `MPI_Win_call_errhandler`.
    pub fn win_call_errhandler(&self, win: Handle<Win>, code: i32) -> Result<()> {
        self.win(win)?;
        self.raise(
            Scope::Win(win),
            "MPI_Win_call_errhandler",
            Error::from_code(code, "the program raised an error"),
        );
        Ok(())
    }
}
