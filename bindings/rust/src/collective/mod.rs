//! Collective calls: checking buffers' lengths against each other, and running the call.

mod blocking;
mod nonblocking;
mod varying;

use std::sync::atomic::Ordering;

use ferry_runtime::{Collective, Data, Reduce, Spread};

use crate::buffer::View;
use crate::error::{bail, narrow};
use crate::library::call;
use crate::op::Code;
use crate::{Comm, Result};

/// A call whose buffers are large enough for it.
type Checked = Result<Collective<'static>>;

impl Comm {
    /// # Safety
    /// The call's buffers are borrowed, and hold what it says.
    #[inline(always)]
    pub(crate) unsafe fn run(&self, collective: Collective<'_>) -> Result<()> {
        if self.in_collective.swap(true, Ordering::Acquire) {
            bail!(Comm, "the communicator is in another collective call; give each thread a duplicate");
        }
        // SAFETY: the caller's promise.
        let result = call(|rt| unsafe { rt.collectives.run(&rt.comms.get(self.handle)?, collective) });
        self.in_collective.store(false, Ordering::Release);
        result
    }

    fn gathering(&self, data: View, all: View, root: usize) -> Checked {
        Ok(Collective::Gather(data.data, blocks(all, self.size_at(root), data.len)?, narrow(root)))
    }

    fn scattering(&self, all: View, own: View, root: usize) -> Checked {
        Ok(Collective::Scatter(blocks(all, self.size_at(root), own.len)?, own.data, narrow(root)))
    }

    fn all_gathering(&self, data: View, all: View) -> Checked {
        Ok(Collective::Allgather(data.data, blocks(all, Some(self.size()), data.len)?))
    }

    fn exchanging(&self, data: View, into: View) -> Checked {
        let (count, each) = (Some(self.size()), data.len / self.size());
        Ok(Collective::Alltoall(blocks(data, count, each)?, blocks(into, count, each)?))
    }

    fn reducing(&self, data: View, result: View, op: Code, root: usize) -> Checked {
        let result = if self.rank() == root { result } else { data };
        Ok(Collective::Reduce(operands(data, result, op)?, narrow(root)))
    }

    /// The number of ranks, if this one is the root.
    fn size_at(&self, root: usize) -> Option<usize> {
        (self.rank() == root).then_some(self.size())
    }
}

/// A contiguous buffer as `count` blocks of `each` scalars. With no count, the call will not look at it.
pub(crate) fn blocks(all: View, count: Option<usize>, each: usize) -> Result<Spread<'static>> {
    match count {
        Some(count) if count.checked_mul(each) != Some(all.len) => {
            bail!(Count, "a buffer of {} is not {count} blocks of {each}", all.len)
        }
        _ => Ok(Spread::Even(Data { count: each as i64, ..all.data })),
    }
}

#[inline(always)]
fn operands(data: View, result: View, op: Code) -> Result<Reduce> {
    if data.len != result.len {
        bail!(Count, "there are {} operands, but room for {} results", data.len, result.len);
    }
    Ok(Reduce { send: data.data.base, recv: result.data, op: op.0 })
}
