//! Nonblocking calls that own their buffers.

use std::pin::Pin;
use std::ptr::NonNull;
use std::task::{Context, Poll};

use ferry_runtime::Handle;

use crate::library::call;
use crate::{Result, Status, reactor};

pub(crate) type RequestHandle = Handle<ferry_runtime::Request>;

/// A call that is under way, with its buffers `B`. Waiting for it, or awaiting it, gives them back.
///
/// Dropping it never blocks: the library keeps the buffers until the call is over.
#[must_use = "the buffers come back only by waiting for the request"]
pub struct Request<B: Send + 'static> {
    handle: RequestHandle,
    /// `None` once they are given back.
    buffers: Option<Lent<B>>,
    cancel_on_drop: bool,
}

/// A box whose content the runtime points into, so that moving it must claim nothing about that.
struct Lent<B>(NonNull<B>);

// SAFETY: it owns its content, as a box does.
unsafe impl<B: Send> Send for Lent<B> {}
// SAFETY: a shared reference gives no access to the content.
unsafe impl<B> Sync for Lent<B> {}

impl<B: Send + 'static> Request<B> {
    /// Waits for the call to complete.
    pub fn wait(mut self) -> Result<(B, Status)> {
        self.finish()
    }

    /// Whether [`wait`](Self::wait) would return at once.
    pub fn is_complete(&self) -> Result<bool> {
        let mut complete = false;
        call(|rt| rt.requests.get_status(self.handle, &mut complete, None))
            // A failed call is complete, and `wait` tells why.
            .or_else(|error| if complete { Ok(()) } else { Err(error) })?;
        Ok(complete)
    }

    /// Withdraws a send or a receive. There is a status if it was too late, and the call completed.
    pub fn cancel(mut self) -> Result<(B, Option<Status>)> {
        call(|rt| rt.requests.cancel(self.handle))?;
        self.finish().map(|(buffers, status)| (buffers, Some(status).filter(|it| !it.0.is_cancelled())))
    }

    /// Puts `buffers` where they stay, and lets `begin` start the call on them.
    pub(crate) fn start(
        buffers: B,
        cancel_on_drop: bool,
        begin: impl FnOnce(&mut B) -> Result<RequestHandle>,
    ) -> Result<Self> {
        let mut lent = Lent(NonNull::from(Box::leak(Box::new(buffers))));
        // SAFETY: nothing else points to the new box.
        let handle = begin(unsafe { lent.0.as_mut() })?;
        Ok(Self { handle, buffers: Some(lent), cancel_on_drop })
    }

    fn finish(&mut self) -> Result<(B, Status)> {
        let mut status = Status::EMPTY;
        call(|rt| rt.requests.wait(&mut self.handle, Some(&mut status.0)))?;
        let lent = std::mem::ManuallyDrop::new(self.buffers.take().expect("a request completes only once"));
        // SAFETY: the call is over, and the box is not dropped again.
        Ok((*unsafe { Box::from_raw(lent.0.as_ptr()) }, status))
    }
}

/// It works under any executor.
impl<B: Send + 'static> Future for Request<B> {
    type Output = Result<(B, Status)>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        if self.is_complete()? {
            return Poll::Ready(self.finish());
        }
        reactor::wake_when_complete(self.handle, context.waker())?;
        Poll::Pending
    }
}

impl<B: Send + 'static> Unpin for Request<B> {}

impl<B: Send + 'static> Drop for Request<B> {
    fn drop(&mut self) {
        if self.handle.is_null() {
            return;
        }
        // On a thread that may not call, the buffers are leaked.
        let buffers = std::mem::ManuallyDrop::new(self.buffers.take());
        let _ = call(|rt| {
            if self.cancel_on_drop {
                rt.requests.cancel(self.handle)?;
            }
            rt.requests.free_then(&mut self.handle, move || drop(std::mem::ManuallyDrop::into_inner(buffers)))
        });
    }
}

impl<B> Drop for Lent<B> {
    fn drop(&mut self) {
        // SAFETY: it came from a box, and is dropped only when no call uses it.
        drop(unsafe { Box::from_raw(self.0.as_ptr()) });
    }
}
