//! Nonblocking calls that borrow their buffers.

use std::cell::RefCell;
use std::marker::PhantomData;

use crate::library::call;
use crate::p2p::address;
use crate::request::RequestHandle;
use crate::{Buffer, BufferMut, Comm, Peer, Result, Status};

/// Room for this many takes no longer to allocate than room for one.
const USUAL_TRANSFERS: usize = 64;

/// Transfers whose buffers are borrowed for `'env`, which outlasts [`Comm::scope`].
pub struct Scope<'comm, 'env> {
    comm: &'comm Comm,
    requests: RefCell<Vec<RequestHandle>>,
    borrows: PhantomData<&'env mut &'env ()>,
}

/// One transfer of a scope. It need not be waited for, since the scope does that.
pub struct Pending<'scope> {
    requests: &'scope RefCell<Vec<RequestHandle>>,
    index: usize,
}

impl Comm {
    /// Lets `body` start transfers on borrowed buffers, and waits for them all. If `body` fails or
    /// panics, those that have not begun are cancelled.
    pub fn scope<'env, R>(&self, body: impl FnOnce(&Scope<'_, 'env>) -> Result<R>) -> Result<R> {
        let mut scope =
            Scope { comm: self, requests: Vec::with_capacity(USUAL_TRANSFERS).into(), borrows: PhantomData };
        let result = body(&scope)?;
        scope.complete().map(|()| result)
    }
}

impl<'env> Scope<'_, 'env> {
    /// Starts a send.
    pub fn send(
        &self,
        data: &'env (impl Buffer + ?Sized),
        to: impl Into<Peer>,
        tag: i32,
    ) -> Result<Pending<'_>> {
        let (data, to) = (data.view()?.data, address(to, tag));
        // SAFETY: the buffer is borrowed for longer than the scope, which completes the request.
        Ok(self.hold(unsafe { self.comm.start_send(data, to) }?))
    }

    /// Starts a receive.
    pub fn recv(
        &self,
        buffer: &'env mut (impl BufferMut + ?Sized),
        from: impl Into<Peer>,
        tag: i32,
    ) -> Result<Pending<'_>> {
        let (data, from) = (buffer.view_mut()?.data, address(from, tag));
        // SAFETY: as in `send`.
        Ok(self.hold(call(|rt| unsafe { rt.comms.irecv(data, from, self.comm.handle) })?))
    }

    #[inline]
    fn hold(&self, request: RequestHandle) -> Pending<'_> {
        let mut requests = self.requests.borrow_mut();
        requests.push(request);
        Pending { requests: &self.requests, index: requests.len() - 1 }
    }

    /// Waits for every request, whichever of them fail. The scope cannot leave the thread that started them.
    fn complete(&mut self) -> Result<()> {
        let requests = self.requests.take().into_iter();
        call(|rt| {
            requests.map(|mut request| rt.requests.wait_once(&mut request, None)).fold(Ok(()), Result::and)
        })
    }
}

impl Pending<'_> {
    /// Waits for this transfer alone.
    pub fn wait(self) -> Result<Status> {
        let (mut request, mut status) =
            (std::mem::take(&mut self.requests.borrow_mut()[self.index]), Status::EMPTY);
        call(|rt| rt.requests.wait_once(&mut request, Some(&mut status.0))).map(|()| status)
    }
}

impl Drop for Scope<'_, '_> {
    fn drop(&mut self) {
        if self.requests.get_mut().is_empty() {
            return;
        }
        // The program hears of the failure that led here, and of no later one.
        for &request in self.requests.get_mut().iter().filter(|request| !request.is_null()) {
            let _ = call(|rt| rt.requests.cancel(request));
        }
        let _ = self.complete();
    }
}
