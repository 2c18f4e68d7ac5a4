//! Making and freeing windows.

use std::rc::Rc;

use ferry_core::osc::{Extent, Features, Flavor, Shape, Step};

use super::epoch::Epochs;
use super::{Exposure, KEYS, Mapped, Providers, Win, Windows};
use crate::attr::{AttributeValue, Attributes};
use crate::coll::Collectives;
use crate::comm::{Channel, Comm};
use crate::constants::{self, UNDEFINED};
use crate::datatype::Datatypes;
use crate::errhandler::{Errhandler, Errhandlers, HandlerSlot};
use crate::error::{Result, bail};
use crate::handle::{Handle, Table};
use crate::info::Info;
use crate::memory::{Allocations, alignment};

impl Windows {
    pub(crate) fn new(
        allocations: &'static Allocations,
        types: &'static Datatypes,
        collectives: &'static Collectives,
        attributes: &'static Attributes,
        errhandlers: &Errhandlers,
    ) -> Self {
        let (table, providers, errhandler) =
            (Table::default(), Providers::default(), errhandlers.predefined(Errhandler::FATAL));
        Self { table, allocations, types, collectives, attributes, errhandler, providers }
    }

    pub(crate) fn close(&self) {
        self.providers.close();
    }

    /// `MPI_Win_create`.
    ///
    /// # Safety
    /// The `size` bytes at `base` stay valid until the window is freed.
    pub unsafe fn create(
        &'static self,
        base: *mut u8,
        size: isize,
        unit: i64,
        info: &Info,
        comm: &Comm,
    ) -> Result<Handle<Win>> {
        if base.is_null() && size > 0 {
            bail!(Base, "the window's memory is null, but its size is {size}");
        }
        Ok(self.make_window(Flavor::Create, base, extent(size, unit)?, info, comm)?.0)
    }

    /// `MPI_Win_allocate`, or if it must be `shared`, `MPI_Win_allocate_shared`.
    pub fn allocate(
        &'static self,
        shared: bool,
        size: isize,
        unit: i64,
        info: &Info,
        comm: &Comm,
    ) -> Result<(Handle<Win>, *mut u8)> {
        let flavor = if shared { Flavor::Shared } else { Flavor::Allocate };
        self.make_window(flavor, std::ptr::null_mut(), extent(size, unit)?, info, comm)
    }

    /// `MPI_Win_create_dynamic`.
    pub fn create_dynamic(&'static self, info: &Info, comm: &Comm) -> Result<Handle<Win>> {
        Ok(self.make_window(Flavor::Dynamic, std::ptr::null_mut(), extent(0, 1)?, info, comm)?.0)
    }

    /// `MPI_Win_free`. A window that is broken is freed without waiting for any other rank.
    pub fn free(&self, handle: Handle<Win>) -> Result<()> {
        let win = self.table.get(handle)?;
        if win.check().is_ok() {
            win.epochs.borrow().check_closed()?;
        }
        self.attributes.delete_all(&self.table, handle)?;
        let closed = match win.barrier() {
            Ok(()) => win.take_step(Step::Close, None),
            Err(error) if win.check().is_ok() => return Err(error),
            broken => broken,
        };
        let closed = closed.or_else(|error| win.check().map_or(Ok(()), |()| Err(error)));
        self.attributes.unfix(handle.raw(), &KEYS);
        win.comm.registry.remove(&win.comm)?;
        self.table.remove(handle).and(closed)
    }

    pub(super) fn is_on_device(&self, address: *const u8) -> Result<bool> {
        self.types.devices.current().map_or(Ok(false), |chosen| chosen.holds(address))
    }

    fn make_window(
        &'static self,
        flavor: Flavor,
        base: *mut u8,
        mine: Extent,
        info: &Info,
        comm: &Comm,
    ) -> Result<(Handle<Win>, *mut u8)> {
        let comms = comm.registry;
        let (copy, _making) = comm.private_copy()?;
        let copy = comms.get(copy.into_handle()?)?;
        let win = self.open_window(flavor, base, mine, info, copy.clone());
        let win = Rc::new(win.or_else(|error| comms.remove(&copy).and(Err(error)))?);
        win.set_info(info)?;
        let (handle, base) = (self.table.share(&win, &win.handle)?, win.exposure.base());
        let values = [
            AttributeValue::Pointer(base.expose_provenance()),
            AttributeValue::Int(mine.unit.try_into().unwrap_or(UNDEFINED)),
            AttributeValue::Address(mine.size as isize),
            AttributeValue::Int(flavor as i32),
            AttributeValue::Int(constants::WIN_UNIFIED),
        ];
        self.attributes.fix(handle.raw(), KEYS.into_iter().zip(values))?;
        Ok((handle, base))
    }

    fn open_window(
        &'static self,
        flavor: Flavor,
        base: *mut u8,
        mine: Extent,
        info: &Info,
        comm: Rc<Comm>,
    ) -> Result<Win> {
        let may_be_apart = flavor != Flavor::Shared || info.flag("alloc_shared_noncontig") == Some(true);
        // A failure to tell shows again when the memory is used, and here it would leave the other ranks waiting.
        let is_on_device =
            flavor == Flavor::Create && mine.size != 0 && self.is_on_device(base).unwrap_or(true);
        let words = [
            mine.size as u64,
            mine.unit as u64,
            alignment(info) as u64,
            is_on_device.into(),
            may_be_apart.into(),
        ];
        let all = self.gather_words(&comm, words)?;
        let extents = all.iter().map(|&[size, unit, ..]| Extent { size: size as usize, unit: unit as isize });

        let exposure = Rc::new(Exposure::new(&comm, self, flavor, extents.collect()));
        let mut shape = Shape {
            flavor,
            rank: comm.rank() as u32,
            size: all.len() as u32,
            may_share_memory: comm.engine.may_share_memory(),
            adjacent: all.iter().any(|&[.., may_be_apart]| may_be_apart == 0),
            alignment: all.iter().fold(1, |most, &[_, _, alignment, ..]| most.max(alignment as usize)),
            base,
            peers: exposure.peers.as_ptr(),
            extents: exposure.extents.as_ptr(),
            context: comm.context().on(Channel::Partitioned),
        };
        if all.iter().any(|&[.., is_on_device, _]| is_on_device != 0) {
            // A component reaches the memory of a dynamic window only as the library says, and is told of none.
            (shape.flavor, shape.base, shape.may_share_memory) =
                (Flavor::Dynamic, std::ptr::null_mut(), false);
            exposure.set_base(base);
            exposure.is_on_device.set(is_on_device);
        }
        let (module, features) = self.select_osc(&comm, shape, &exposure)?;
        let (errhandler, hints) =
            (HandlerSlot::new(self.errhandler.clone()), Win::default_hints(&comm).into());
        let mapped = Mapped::all(&module, &exposure.extents);
        let is_all_mapped = shape.flavor != Flavor::Dynamic && mapped.iter().all(Mapped::is_reached);
        let is_coherent = (is_all_mapped && features.has(Features::COHERENT)).into();
        let (handle, serving, last_update, open, loans, backlog, unhindered) = Default::default();
        let epochs = Epochs::new(all.len()).into();
        Ok(Win {
            registry: self,
            handle,
            comm,
            errhandler,
            exposure,
            module,
            features,
            serving,
            mapped,
            is_coherent,
            last_update,
            epochs,
            open,
            loans,
            backlog,
            unhindered,
            hints,
        })
    }
}

fn extent(size: isize, unit: i64) -> Result<Extent> {
    match (usize::try_from(size), unit) {
        (Err(_), _) => bail!(Size, "the window's size, {size}, is negative"),
        (_, ..=0) => bail!(Disp, "the displacement unit, {unit}, is not positive"),
        (Ok(size), _) => Ok(Extent { size, unit: unit as isize }),
    }
}
