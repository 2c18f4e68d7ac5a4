//! Making and freeing windows.

use std::rc::Rc;

use ferry_core::osc::{Extent, Flavor, Shape, Step};

use super::{Exposure, KEYS, Mapped, UNIFIED, Win};
use crate::attr::AttributeValue;
use crate::comm::Channel;
use crate::error::bail;
use crate::memory::alignment;
use crate::{Collective, Comm, Errhandler, Handle, Info, Result, Runtime};

impl Runtime {
    /// `MPI_Win_create`.
    ///
    /// # Safety
    /// The `size` bytes at `base` stay valid until the window is freed.
    pub unsafe fn win_create(
        &self,
        base: *mut u8,
        size: isize,
        unit: i64,
        info: &Info,
        comm: Handle<Comm>,
    ) -> Result<Handle<Win>> {
        if base.is_null() && size > 0 {
            bail!(Base, "the window's memory is null, but its size is {size}");
        }
        Ok(self.make_window(Flavor::Create, base, extent(size, unit)?, info, comm)?.0)
    }

    /// `MPI_Win_allocate`, or if it must be `shared`, `MPI_Win_allocate_shared`.
    pub fn win_allocate(
        &self,
        shared: bool,
        size: isize,
        unit: i64,
        info: &Info,
        comm: Handle<Comm>,
    ) -> Result<(Handle<Win>, *mut u8)> {
        let flavor = if shared { Flavor::Shared } else { Flavor::Allocate };
        self.make_window(flavor, std::ptr::null_mut(), extent(size, unit)?, info, comm)
    }

    /// `MPI_Win_create_dynamic`.
    pub fn win_create_dynamic(&self, info: &Info, comm: Handle<Comm>) -> Result<Handle<Win>> {
        Ok(self.make_window(Flavor::Dynamic, std::ptr::null_mut(), extent(0, 1)?, info, comm)?.0)
    }

    /// `MPI_Win_free`.
    pub fn free_win(&self, handle: Handle<Win>) -> Result<()> {
        let win = self.win(handle)?;
        win.epochs.borrow().check_closed()?;
        self.delete_attributes(handle)?;
        win.barrier(self)?;
        let closed = win.take_step(self, Step::Close, None);
        self.attributes.unfix(handle.raw(), &KEYS);
        self.drop_window_comm(win.comm.handle.get())?;
        self.windows.remove(handle).and(closed)
    }

    fn drop_window_comm(&self, comm: Handle<Comm>) -> Result<()> {
        self.comms.remove(comm).map(|comm| self.remember_comm(&comm))
    }

    fn make_window(
        &self,
        flavor: Flavor,
        base: *mut u8,
        mine: Extent,
        info: &Info,
        comm: Handle<Comm>,
    ) -> Result<(Handle<Win>, *mut u8)> {
        let parent = self.intracomm(comm)?;
        let context = self.block_on(self.team(&parent)?.agree(self))?;
        let copy = self.add_comm(parent.child(context, parent.group().clone(), None, parent.rank()))?;
        let win = self.open_window(flavor, base, mine, info, self.comm(copy)?);
        let win = Rc::new(win.or_else(|error| self.drop_window_comm(copy).and(Err(error)))?);
        win.set_info(info)?;
        win.take_step(self, Step::Open, None)?;
        let (handle, base) = (self.windows.share(&win, &win.handle)?, win.exposure.base.get());
        let values = [
            AttributeValue::Pointer(base.expose_provenance()),
            AttributeValue::Int(mine.unit.try_into().unwrap_or(crate::UNDEFINED)),
            AttributeValue::Address(mine.size as isize),
            AttributeValue::Int(flavor as i32),
            AttributeValue::Int(UNIFIED),
        ];
        self.attributes.fix(handle.raw(), KEYS.into_iter().zip(values))?;
        Ok((handle, base))
    }

    fn open_window(
        &self,
        flavor: Flavor,
        base: *mut u8,
        mine: Extent,
        info: &Info,
        comm: Rc<Comm>,
    ) -> Result<Win> {
        let may_be_apart = flavor != Flavor::Shared || info.flag("alloc_shared_noncontig") == Some(true);
        let words = [mine.size as u64, mine.unit as u64, alignment(info) as u64, may_be_apart.into()];
        let all = self.gather_words(&comm, words)?;
        let extents = all.iter().map(|&[size, unit, ..]| Extent { size: size as usize, unit: unit as isize });
        let (rank, peers) = (comm.rank() as usize, comm.group().members().collect());
        let exposure = Rc::new(Exposure::new(self, flavor, rank, peers, extents.collect()));
        let shape = Shape {
            flavor,
            rank: rank as u32,
            size: all.len() as u32,
            may_share_memory: self.may_share_memory(),
            adjacent: all.iter().any(|&[.., may_be_apart]| may_be_apart == 0),
            alignment: all.iter().fold(1, |most, &[_, _, alignment, _]| most.max(alignment as usize)),
            base,
            peers: exposure.peers.as_ptr(),
            extents: exposure.extents.as_ptr(),
            context: comm.context().on(Channel::Partitioned),
        };
        let module = self.select_osc(&comm, shape, &exposure)?;
        let (errhandler, hints) = (self.errhandler(Errhandler::FATAL)?.into(), Win::default_hints().into());
        let mapped = Mapped::all(&module, &exposure.extents);
        let (handle, epochs, open, loans, backlog, unhindered) = Default::default();
        Ok(Win {
            handle,
            comm,
            errhandler,
            exposure,
            module,
            mapped,
            epochs,
            open,
            loans,
            backlog,
            unhindered,
            hints,
        })
    }
}

impl Win {
    pub(super) fn barrier(&self, runtime: &Runtime) -> Result<()> {
        // SAFETY: a barrier has no buffers.
        unsafe { runtime.collective(self.comm.handle.get(), Collective::Barrier) }
    }
}

fn extent(size: isize, unit: i64) -> Result<Extent> {
    match (usize::try_from(size), unit) {
        (Err(_), _) => bail!(Size, "the window's size, {size}, is negative"),
        (_, ..=0) => bail!(Disp, "the displacement unit, {unit}, is not positive"),
        (Ok(size), _) => Ok(Extent { size, unit: unit as isize }),
    }
}
