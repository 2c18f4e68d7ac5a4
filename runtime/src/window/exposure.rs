//! What a window opens to other ranks, and what its component asks about that.

use std::any::Any;
use std::cell::{Cell, RefCell, RefMut};
use std::collections::btree_map::{BTreeMap, Entry};
use std::rc::Rc;

use ferry_core::convertor::TypeMap;
use ferry_core::osc::{Extent, Flavor, Regions, Update};
use ferry_core::{Buffer, PeerId};
use ferry_mca::convertor::Compiled;
use ferry_mca::osc::Library;
use ferry_mca::pml::Pml;
use ferry_sys::segment::Handle;

use super::{Windows, update};
use crate::comm::Comm;
use crate::datatype::Chosen;
use crate::engine::Engine;
use crate::error::{Result, bail};

pub(super) struct Exposure {
    engine: &'static Engine,
    registry: &'static Windows,
    pub flavor: Flavor,
    pub rank: usize,
    /// By rank, like the next.
    pub peers: Vec<PeerId>,
    pub extents: Vec<Extent>,
    base: Cell<*mut u8>,
    /// Whether any memory that this rank has exposed is a device's.
    pub is_on_device: Cell<bool>,
    /// This rank's memory.
    attached: RefCell<Regions>,
    /// How many empty regions are attached at each address.
    empty: RefCell<BTreeMap<usize, usize>>,
    /// A target that has refused an operation since the last was reported.
    pub refuser: Cell<Option<usize>>,
    /// The last type that an origin described, since a program tends to use one again and again.
    last_type: RefCell<Option<Described>>,
}

struct Described {
    bytes: Vec<u8>,
    map: TypeMap,
    plan: Rc<Compiled>,
}

impl Exposure {
    pub fn new(comm: &Comm, registry: &'static Windows, flavor: Flavor, extents: Vec<Extent>) -> Self {
        let (engine, rank, peers) = (comm.engine, comm.rank() as usize, comm.group().members().collect());
        let (base, is_on_device, attached, empty, refuser, last_type) = Default::default();
        Self {
            engine,
            registry,
            flavor,
            rank,
            peers,
            extents,
            base,
            is_on_device,
            attached,
            empty,
            refuser,
            last_type,
        }
    }

    pub fn base(&self) -> *mut u8 {
        self.base.get()
    }

    /// Says where this rank's memory is. A module that is not told of it gives null, which changes nothing.
    pub fn set_base(&self, base: *mut u8) {
        if base.is_null() {
            return;
        }
        let (mut memory, size) = (Regions::default(), self.extents[self.rank].size);
        if size != 0 {
            memory.insert(base.expose_provenance(), size);
        }
        self.attached.replace(memory);
        self.base.set(base);
    }

    pub fn attach(&self, base: *mut u8, size: isize) -> Result<()> {
        let (start, mut attached) = (base.expose_provenance(), self.regions()?);
        let Ok(len) = usize::try_from(size) else { bail!(Size, "the size {size} is negative") };
        if start.checked_add(len).is_none() || (start == 0 && len != 0) {
            bail!(Base, "there are no {size} bytes at {base:p}");
        } else if len == 0 {
            *self.empty.borrow_mut().entry(start).or_default() += 1;
        } else if !attached.insert(start, len) {
            bail!(RmaAttach, "the {size} bytes at {base:p} overlap memory that is attached already");
        }
        Ok(())
    }

    /// Says whether the region had any bytes.
    pub fn detach(&self, base: *const u8) -> Result<bool> {
        let mut attached = self.regions()?;
        match self.empty.borrow_mut().entry(base.addr()) {
            Entry::Occupied(entry) if *entry.get() == 1 => drop(entry.remove()),
            Entry::Occupied(entry) => *entry.into_mut() -= 1,
            Entry::Vacant(_) if attached.remove(base.addr()) => return Ok(true),
            Entry::Vacant(_) => bail!(Base, "no memory at {base:p} is attached to the window"),
        }
        Ok(false)
    }

    fn regions(&self) -> Result<RefMut<'_, Regions>> {
        if self.flavor != Flavor::Dynamic {
            bail!(RmaFlavor, "memory can be attached only to a window from MPI_Win_create_dynamic");
        }
        Ok(self.attached.borrow_mut())
    }

    fn describe(&self, bytes: &[u8]) -> Result<Described> {
        let map = TypeMap::decode(bytes)?;
        Ok(Described { bytes: bytes.into(), plan: self.registry.types.compile_type_map(&map)?.into(), map })
    }

    fn accelerator(&self) -> Option<&Chosen> {
        self.is_on_device.get().then(|| self.registry.types.devices.chosen()).flatten()
    }

    /// The origin's call has returned, so there is none to report a failure to.
    fn or_abort<T>(&self, result: Result<T>) -> T {
        result
            .unwrap_or_else(|error| self.engine.abort(1, &format!("cannot serve a one-sided call: {error}")))
    }
}

impl Library for Exposure {
    fn pml(&self) -> RefMut<'_, Pml> {
        self.engine.pml()
    }

    fn peers(&self) -> &[PeerId] {
        &self.peers
    }

    fn update(&self, code: u64) -> Option<Update> {
        update::decode(self.registry.types, code).ok()
    }

    fn reach(&self, offset: isize, len: usize, map: &[u8]) -> Option<(Buffer, Option<Rc<dyn Any>>)> {
        // A dynamic window's base is null, so the address stands alone.
        let address = self.base.get().expose_provenance().wrapping_add_signed(offset);
        let base = std::ptr::with_exposed_provenance_mut(address);
        if map.is_empty() {
            let block =
                self.attached.borrow().hold(address, len, None).then(|| Buffer::contiguous(base, len))?;
            return Some((self.accelerator().map_or(block, |it| self.or_abort(it.place(None, block))), None));
        }
        let mut last = self.last_type.borrow_mut();
        last.take_if(|last| last.bytes != map);
        let Described { map, plan, .. } = last.get_or_insert_with(|| self.or_abort(self.describe(map)));
        let inside = self.attached.borrow().hold(address, len, Some(map));
        let buffer = inside.then(|| Buffer { base, len, layout: plan.layout() })?;
        let on_device = self.accelerator().and_then(|it| self.or_abort(it.place_described(map, buffer)));
        let (buffer, hold) = on_device.unwrap_or_else(|| (buffer, plan.clone()));
        Some((buffer, Some(hold)))
    }

    fn strayed(&self, rank: usize) {
        self.refuser.set(Some(rank));
    }

    fn wake(&self) {
        self.engine.wake_service();
    }

    fn locate(&self, address: usize, len: usize) -> Option<(Handle, u64)> {
        self.registry.allocations.locate(address, len)
    }
}
