//! Going on after ranks have failed, under `mpirun --with-ft ulfm`.

use ferry_runtime::{Handle, Runtime};

use crate::comm::CommHandle;
use crate::error::narrow;
use crate::library::call;
use crate::{Comm, Request, Result};

/// A [`Comm::ishrink`] that is under way.
#[must_use = "the new communicator comes only by waiting"]
pub struct Shrinking {
    request: Option<Request<()>>,
    handle: CommHandle,
}

/// Whether the job goes on when a rank fails.
pub fn tolerates_failures() -> Result<bool> {
    call(|rt| Ok(rt.engine.tolerates_failures()))
}

/// A call that needs a rank which has failed gives [`ProcFailed`](crate::ErrorClass::ProcFailed). The survivors then
/// revoke the communicator, so that none is left waiting, and shrink it.
///
/// ```no_run
/// use ferry_mpi::op::Sum;
///
/// let mut comm = ferry_mpi::init()?;
/// let mut ranks = 0;
/// loop {
///     let mut went_well = comm.all_reduce(&1, &mut ranks, Sum).is_ok().into();
///     if comm.agree(&mut went_well).is_ok() && went_well == 1 {
///         break;
///     }
///     comm = comm.shrink()?;
/// }
/// # Ok::<(), ferry_mpi::Error>(())
/// ```
impl Comm {
    /// Makes every rank's calls on it give [`Revoked`](crate::ErrorClass::Revoked), but for those of this group of
    /// methods. One rank is enough to call it.
    pub fn revoke(&self) -> Result<()> {
        call(|rt| rt.comms.get(self.handle)?.revoke())
    }

    /// Whether this rank has heard that it is revoked.
    pub fn is_revoked(&self) -> Result<bool> {
        call(|rt| Ok(rt.comms.get(self.handle)?.is_revoked()))
    }

    /// The ranks that are known here to have failed, in the order in which that became known.
    pub fn failed(&self) -> Result<Vec<usize>> {
        call(|rt| {
            let comm = rt.comms.get(self.handle)?;
            let failed = comm.failed();
            let ranks = failed.translate(&Vec::from_iter(0..failed.size()), comm.group())?;
            Ok(ranks.into_iter().map(|rank| rank as usize).collect())
        })
    }

    /// Acknowledges the first `count` of those, and returns how many are acknowledged. They then interrupt no receive from
    /// any source, and fail no agreement once every rank has acknowledged them.
    pub fn acknowledge(&self, count: usize) -> Result<usize> {
        call(|rt| Ok(rt.comms.get(self.handle)?.acknowledge(narrow(count))? as usize))
    }

    /// Sets `flag` to the bitwise and of the surviving ranks' flags. All get the same flag and the same result, which is an
    /// error if a rank has failed that not all had acknowledged.
    pub fn agree(&self, flag: &mut i32) -> Result<()> {
        call(|rt| rt.comms.get(self.handle)?.agree(flag))
    }

    /// The nonblocking form of that.
    pub fn iagree(&self, flag: i32) -> Result<Request<i32>> {
        Request::start(flag, false, |place| {
            let place = std::ptr::from_mut(place);
            // SAFETY: the request owns the flag, and keeps it in place until the call is over.
            call(|rt| rt.comms.get(self.handle)?.iagree(flag, move |agreed| unsafe { place.write(agreed) }))
        })
    }

    /// A communicator of the surviving ranks, in their order.
    pub fn shrink(&self) -> Result<Self> {
        self.derive_for_all(|rt| rt.comms.get(self.handle)?.shrink())
    }

    /// The nonblocking form of that.
    pub fn ishrink(&self) -> Result<Shrinking> {
        let mut handle = Handle::NULL;
        let start = |rt: &Runtime| {
            let request;
            (handle, request) = rt.comms.get(self.handle)?.ishrink()?;
            Ok(request)
        };
        let request = Some(Request::start((), false, |()| call(start))?);
        Ok(Shrinking { request, handle })
    }
}

impl Shrinking {
    /// Whether [`wait`](Self::wait) would return at once.
    pub fn is_complete(&self) -> Result<bool> {
        self.request.as_ref().map_or(Ok(true), Request::is_complete)
    }

    /// Waits for the new communicator.
    pub fn wait(mut self) -> Result<Comm> {
        self.request.take().map(Request::wait).transpose()?;
        call(|rt| Comm::new(rt, std::mem::take(&mut self.handle)))
    }
}

impl Drop for Shrinking {
    fn drop(&mut self) {
        if !self.handle.is_null() {
            // On a thread that may not call, the communicator is leaked.
            let _ = call(|rt| rt.comms.free(self.handle));
        }
    }
}
