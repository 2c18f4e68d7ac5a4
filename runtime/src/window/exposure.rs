//! What a window opens to other ranks, and what its component asks about that.

use std::cell::{Cell, RefCell, RefMut};
use std::collections::btree_map::{BTreeMap, Entry};
use std::rc::Rc;

use ferry_core::convertor::TypeMap;
use ferry_core::osc::{Extent, Flavor, Update};
use ferry_core::{Buffer, PeerId};
use ferry_mca::convertor::Compiled;
use ferry_mca::osc::Library;
use ferry_mca::pml::Pml;

use super::update;
use crate::comm::Comm;
use crate::datatype::Datatypes;
use crate::engine::Engine;
use crate::error::{Result, bail};

pub(super) struct Exposure {
    engine: &'static Engine,
    types: &'static Datatypes,
    pub flavor: Flavor,
    pub rank: usize,
    /// By rank, like the next.
    pub peers: Vec<PeerId>,
    pub extents: Vec<Extent>,
    pub base: Cell<*mut u8>,
    /// A dynamic window's regions: each one's length by its address.
    attached: RefCell<BTreeMap<usize, usize>>,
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
    pub fn new(comm: &Comm, types: &'static Datatypes, flavor: Flavor, extents: Vec<Extent>) -> Self {
        let (engine, rank, peers) = (comm.engine, comm.rank() as usize, comm.group().members().collect());
        let (base, attached, empty, refuser, last_type) = Default::default();
        Self { engine, types, flavor, rank, peers, extents, base, attached, empty, refuser, last_type }
    }

    pub fn attach(&self, base: *mut u8, size: isize) -> Result<()> {
        let (start, mut attached) = (base.expose_provenance(), self.regions()?);
        let Ok(len) = usize::try_from(size) else { bail!(Size, "the size {size} is negative") };
        let Some(end) = start.checked_add(len).filter(|_| start != 0 || len == 0) else {
            bail!(Base, "there are no {size} bytes at {base:p}")
        };
        if len == 0 {
            *self.empty.borrow_mut().entry(start).or_default() += 1;
        } else if attached.range(..end).next_back().is_some_and(|(other, len)| other + len > start) {
            bail!(RmaAttach, "the {size} bytes at {base:p} overlap memory that is attached already");
        } else {
            attached.insert(start, len);
        }
        Ok(())
    }

    pub fn detach(&self, base: *const u8) -> Result<()> {
        let mut attached = self.regions()?;
        match self.empty.borrow_mut().entry(base.addr()) {
            Entry::Occupied(entry) if *entry.get() == 1 => drop(entry.remove()),
            Entry::Occupied(entry) => *entry.into_mut() -= 1,
            Entry::Vacant(_) if attached.remove(&base.addr()).is_some() => {}
            Entry::Vacant(_) => bail!(Base, "no memory at {base:p} is attached to the window"),
        }
        Ok(())
    }

    fn regions(&self) -> Result<RefMut<'_, BTreeMap<usize, usize>>> {
        if self.flavor != Flavor::Dynamic {
            bail!(RmaFlavor, "memory can be attached only to a window from MPI_Win_create_dynamic");
        }
        Ok(self.attached.borrow_mut())
    }

    fn holds(&self, mut start: usize, len: usize) -> bool {
        let Some(end) = start.checked_add(len) else { return false };
        if self.flavor != Flavor::Dynamic {
            let base = self.base.get().addr();
            return start >= base && end - base <= self.extents[self.rank].size;
        }
        let attached = self.attached.borrow();
        while start < end {
            match attached.range(..=start).next_back() {
                Some((&region, &len)) if region + len > start => start = region + len,
                _ => return false,
            }
        }
        true
    }

    fn describe(&self, bytes: &[u8]) -> Result<Described> {
        let map = TypeMap::decode(bytes)?;
        Ok(Described { bytes: bytes.into(), plan: self.types.compile_type_map(&map)?.into(), map })
    }
}

impl Library for Exposure {
    fn pml(&self) -> RefMut<'_, Pml> {
        self.engine.pml()
    }

    fn update(&self, code: u64) -> Option<Update> {
        update::decode(self.types, code).ok()
    }

    fn reach(&self, offset: isize, len: usize, map: &[u8]) -> Option<(Buffer, Option<Rc<Compiled>>)> {
        // A dynamic window's base is null, so the address stands alone.
        let address = self.base.get().expose_provenance().wrapping_add_signed(offset);
        let base = std::ptr::with_exposed_provenance_mut(address);
        if map.is_empty() {
            return self.holds(address, len).then(|| (Buffer::contiguous(base, len), None));
        }
        let mut last = self.last_type.borrow_mut();
        last.take_if(|last| last.bytes != map);
        let Described { map, plan, .. } = last.get_or_insert_with(|| {
            self.describe(map).unwrap_or_else(|error| {
                self.engine.abort(1, &format!("cannot serve a one-sided call: {error}"))
            })
        });
        let whole = map.footprint().repeated(0, len.div_ceil(map.footprint().size), map.extent()).ok()?;
        let at = |displacement| address.wrapping_add_signed(displacement);
        // A type may span several attached regions, and the gaps between them.
        let inside = self.holds(at(whole.low), (whole.high - whole.low) as usize)
            || map.runs(0, len).all(|run| self.holds(at(run.displacement), run.len));
        inside.then(|| (Buffer { base, len, layout: plan.layout() }, Some(plan.clone())))
    }

    fn strayed(&self, rank: usize) {
        self.refuser.set(Some(rank));
    }
}
