//! Making and freeing windows.

use std::rc::Rc;

use super::{Extent, Flavor, Remote, Shared, UNIFIED, Way, Win};
use crate::attr::AttributeValue;
use crate::error::bail;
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
        if let Way::Remote(_) = win.way {
            self.server.remove(&win);
            if win.flavor == Flavor::Allocate {
                // SAFETY: the window allocated it, and no rank reaches it after the barrier.
                unsafe { self.free_mem(win.base) }?;
            }
        }
        self.comms.remove(win.comm.handle.get())?;
        self.windows.remove(handle).map(drop)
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
        let comm = parent.child(context, parent.group().clone(), None, parent.rank());
        let extents = self.gather_extents(&comm, mine)?;
        let (way, base) = self.window_memory(flavor, base, &extents, info, &comm)?;
        let attributes = [
            AttributeValue::Pointer(base.expose_provenance()),
            AttributeValue::Int(mine.unit.try_into().unwrap_or(crate::UNDEFINED)),
            AttributeValue::Address(mine.size as isize),
            AttributeValue::Int(flavor as i32),
            AttributeValue::Int(UNIFIED),
        ];
        let (comm, errhandler) =
            (self.comm(self.add_comm(comm)?)?, self.errhandler(Errhandler::FATAL)?.into());
        let ((handle, attached, epochs), hints) = (Default::default(), Win::default_hints().into());
        let win = Rc::new(Win {
            handle,
            comm,
            errhandler,
            flavor,
            base,
            extents,
            attached,
            way,
            epochs,
            attributes,
            hints,
        });
        win.set_info(info)?;
        if let Way::Remote(_) = win.way {
            self.serve(&win);
            // No order may reach a rank before its window is being served.
            win.barrier(self)?;
        }
        Ok((self.windows.share(&win, &win.handle)?, base))
    }

    fn gather_extents(&self, comm: &Comm, mine: Extent) -> Result<Vec<Extent>> {
        let team = self.team(comm)?;
        let words = self.block_on(async {
            let mut records =
                team.route(self, vec![[0, comm.rank().into(), mine.size as i64, mine.unit as i64]]).await;
            records.sort_unstable();
            team.broadcast(self, 0, records.iter().flat_map(|record| [record[2], record[3]]).collect()).await
        });
        Ok(words
            .as_chunks()
            .0
            .iter()
            .map(|&[size, unit]| Extent { size: size as usize, unit: unit as isize })
            .collect())
    }

    /// Decides, the same on every rank, how the window is reached, and allocates its memory.
    fn window_memory(
        &self,
        flavor: Flavor,
        base: *mut u8,
        extents: &[Extent],
        info: &Info,
        comm: &Comm,
    ) -> Result<(Way, *mut u8)> {
        let (rank, remote) = (comm.rank() as usize, || Way::Remote(Remote::default()));
        if matches!(flavor, Flavor::Create | Flavor::Dynamic) {
            return Ok((remote(), base));
        }
        let declined = flavor == Flavor::Allocate && self.anyone(comm, !self.may_share_memory())?;
        if !declined {
            match Shared::create(self, comm, extents, flavor == Flavor::Shared, info) {
                Ok(shared) => {
                    let base = shared.memory(rank);
                    return Ok((Way::Shared(shared), base));
                }
                Err(error) if flavor == Flavor::Shared => return Err(error),
                Err(_) => {}
            }
        }
        let base = self.alloc_mem(extents[rank].size as i64, info);
        if self.anyone(comm, base.is_err())? {
            // SAFETY: it was just allocated.
            unsafe { self.free_mem(base?) }?;
            bail!(NoMem, "another rank could not allocate its part of the window");
        }
        Ok((remote(), base?))
    }

    /// Whether any rank of `comm` says so.
    pub(super) fn anyone(&self, comm: &Comm, says_so: bool) -> Result<bool> {
        Ok(self.block_on(self.team(comm)?.any(self, says_so)))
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
