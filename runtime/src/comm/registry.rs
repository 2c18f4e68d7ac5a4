//! The communicators that the program holds handles to.

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;

use ferry_core::PeerId;

use super::agreement::Agreements;
use super::disconnect::Disconnects;
use super::{Comm, Context};
use crate::attachment::Attachment;
use crate::attr::Attributes;
use crate::datatype::Datatypes;
use crate::engine::Engine;
use crate::engine::request::{Activity, PointToPoint};
use crate::errhandler::{Errhandler, HandlerSlot};
use crate::error::{Result, bail};
use crate::group::Group;
use crate::handle::{Handle, Table};

/// A process's communicators, and what they share.
pub struct Comms {
    pub(crate) engine: &'static Engine,
    pub(super) attributes: &'static Attributes,
    pub(crate) types: &'static Datatypes,
    /// The handles.
    pub table: Table<Comm>,
    /// The process's buffer for buffered sends.
    pub attachment: Attachment,
    /// The intercommunicator to the job that spawned this one.
    pub(crate) parent: Cell<Handle<Comm>>,
    pub(crate) checker: OnceCell<&'static dyn Interposer>,
    /// Hears of each communicator that is being freed.
    pub(crate) on_free: OnceCell<Box<FreeHook>>,
    pub(super) disconnects: Disconnects,
    pub(super) agreements: Agreements,
}

type FreeHook = dyn Fn(&Comm);

/// A layer between the program's sends and receives and the messaging layer, as `--check` has.
pub(crate) trait Interposer {
    /// The bytes that it puts before the data of each message.
    fn header_len(&self) -> usize;

    /// What stands in for one send or receive, or for the two of an exchange with the receive first.
    /// If it `replaces`, the receive overwrites the send's buffer.
    fn wrap(&'static self, plain: Vec<PointToPoint>, replaces: bool, blocking: bool) -> Rc<dyn Activity>;

    /// What a buffered send sends.
    ///
    /// # Safety
    /// The buffer is valid.
    unsafe fn copy(&'static self, send: &PointToPoint) -> Result<Vec<u8>>;
}

impl Comms {
    pub(crate) fn new(
        engine: &'static Engine,
        attributes: &'static Attributes,
        types: &'static Datatypes,
    ) -> Self {
        let (table, parent, checker, on_free, disconnects, agreements) = Default::default();
        let attachment = Attachment::new(engine);
        Self {
            engine,
            attributes,
            types,
            table,
            attachment,
            parent,
            checker,
            on_free,
            disconnects,
            agreements,
        }
    }

    /// The communicator that `handle` names.
    #[inline(always)]
    pub fn get(&self, handle: Handle<Comm>) -> Result<Rc<Comm>> {
        self.table.get(handle)
    }

    /// `MPI_Comm_get_parent`.
    pub fn parent(&self) -> Result<Handle<Comm>> {
        self.engine.mca().map(|_| self.parent.get())
    }

    /// `MPI_Comm_free`. If a delete callback fails, the communicator stays.
    pub fn free(&'static self, handle: Handle<Comm>) -> Result<()> {
        self.disconnect_later(self.release(handle)?)
    }

    /// Makes `MPI_COMM_WORLD` and `MPI_COMM_SELF`.
    pub(crate) fn define_world(&'static self, errhandler: Rc<Errhandler>) -> Result<()> {
        let (me, size) = (self.engine.world_rank(), self.engine.job()?.size());
        let world = (Comm::WORLD, Context::WORLD, Group::range(PeerId(0), size), me, "MPI_COMM_WORLD");
        let alone = (Comm::SELF, Context::SELF, Group::range(PeerId(me), 1), 0, "MPI_COMM_SELF");
        for (handle, context, group, rank, name) in [world, alone] {
            let comm = self.make(context, Rc::new(group), None, rank as i32, errhandler.clone());
            comm.handle.set(handle);
            comm.set_name(name.as_bytes());
            self.table.define(handle, Some(Rc::new(comm)));
        }
        Ok(())
    }

    /// A communicator that has no handle yet.
    pub(crate) fn make(
        &'static self,
        context: Context,
        group: Rc<Group>,
        remote: Option<Rc<Group>>,
        rank: i32,
        errhandler: Rc<Errhandler>,
    ) -> Comm {
        let peers = remote.unwrap_or_else(|| group.clone());
        let mut comm = Comm {
            engine: self.engine,
            registry: self,
            handle: Cell::default(),
            context: context.into(),
            rank,
            spacing: peers.spacing(),
            peers,
            group,
            errhandler: HandlerSlot::new(errhandler),
            attachment: Attachment::new(self.engine),
            modules: OnceCell::new(),
            neighborhood: OnceCell::new(),
            collectives_made: Default::default(),
            topology: None,
            liveness: None,
            connections: Box::default(),
            name: RefCell::default(),
            hints: Cell::default(),
            teams_made: Cell::new(0),
            agreements_made: Cell::new(0),
            acknowledged: Cell::new(0),
            healthy_at: Cell::new(0),
            is_private: false,
        };
        if let Ok(mca) = self.engine.mca() {
            comm.connections = mca.directory.connect(comm.everyone());
        }
        comm
    }

    /// Takes a communicator from the program.
    pub(super) fn release(&self, handle: Handle<Comm>) -> Result<Rc<Comm>> {
        let comm = self.get(handle)?;
        if handle.is_predefined() {
            bail!(Comm, "MPI_COMM_WORLD and MPI_COMM_SELF cannot be freed");
        }
        self.attributes.delete_all(&self.table, handle)?;
        comm.attachment.detach();
        self.remove(&comm)
    }

    /// Takes away a communicator's handle.
    pub(crate) fn remove(&self, comm: &Comm) -> Result<Rc<Comm>> {
        self.on_free.get().inspect(|hook| hook(comm));
        // If it is broken, that drops what its collectives have left behind.
        let _ = comm.check();
        self.table.remove(comm.handle.get())
    }
}

impl Comm {
    /// Gives the program a handle to a new communicator.
    pub(crate) fn into_handle(self) -> Result<Handle<Self>> {
        let comm = Rc::new(self);
        comm.registry.table.share(&comm, &comm.handle)
    }
}

/// The handle of a new communicator, or the null handle if this process is left out of it.
pub(super) fn handle_or_null(comm: Option<Comm>) -> Result<Handle<Comm>> {
    comm.map_or(Ok(Handle::NULL), Comm::into_handle)
}
