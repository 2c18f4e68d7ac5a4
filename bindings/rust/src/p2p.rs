//! Sends and receives.

use ferry_runtime::{Address, Data, Handle, Mode, PROC_NULL};

use crate::buffer::View;
use crate::error::{bail, narrow};
use crate::library::{call, may_call};
use crate::{Buffer, BufferMut, Comm, Element, Request, Result};

/// The other end of a message: a rank, [`ANY_SOURCE`], or an `Option` whose `None` is nobody. A transfer
/// with nobody completes at once, which suits the edges of a grid.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Peer(i32);

/// Receives from whichever rank sends.
pub const ANY_SOURCE: Peer = Peer(ferry_runtime::ANY_SOURCE);

/// What a receive or a probe found.
#[derive(Clone, Copy, Debug)]
pub struct Status(pub(crate) ferry_runtime::Status);

impl Comm {
    /// Sends `data`, and returns once it may be used again.
    #[inline]
    pub fn send(&self, data: &(impl Buffer + ?Sized), to: impl Into<Peer>, tag: i32) -> Result<()> {
        self.send_view(Mode::Standard, data.view()?, address(to, tag))
    }

    /// Sends `data`, and returns once its receive has begun.
    pub fn ssend(&self, data: &(impl Buffer + ?Sized), to: impl Into<Peer>, tag: i32) -> Result<()> {
        self.send_view(Mode::Synchronous, data.view()?, address(to, tag))
    }

    /// Receives a message, which may be shorter than `buffer`.
    #[inline]
    pub fn recv(
        &self,
        buffer: &mut (impl BufferMut + ?Sized),
        from: impl Into<Peer>,
        tag: i32,
    ) -> Result<Status> {
        let (data, from, mut status) = (buffer.view_mut()?.data, address(from, tag), Status::EMPTY);
        // SAFETY: the buffer is borrowed until the receive is complete.
        call(|rt| unsafe { rt.comms.recv(data, from, self.handle, Some(&mut status.0)) })?;
        Ok(status)
    }

    /// Receives a message of any length. One that is not a whole number of `T`s is an error, and is lost.
    pub fn recv_vec<T: Element>(&self, from: impl Into<Peer>, tag: i32) -> Result<(Vec<T>, Status)> {
        let (from, mut status) = (address(from, tag), Status::EMPTY);
        let mut message =
            call(|rt| rt.messages.probe(&rt.comms.get(self.handle)?, from, true, Some(&mut status.0)))?
                .unwrap_or_default();
        // SAFETY: any bytes are a valid element.
        let mut values = vec![unsafe { std::mem::zeroed::<T>() }; status.count::<T>().unwrap_or(0)];
        let data = values.view_mut()?.data;
        // SAFETY: the vector outlives the receive.
        let received = call(|rt| unsafe { rt.messages.recv(data, &mut message, None) });
        if status.count::<T>().is_none() {
            bail!(
                Type,
                "a message of {} bytes is not made of {}",
                status.0.bytes(),
                std::any::type_name::<T>()
            );
        }
        received.map(|()| (values, status))
    }

    /// Sends and receives at once, so that ranks that exchange data cannot deadlock.
    pub fn sendrecv(
        &self,
        data: &(impl Buffer + ?Sized),
        to: impl Into<Peer>,
        buffer: &mut (impl BufferMut + ?Sized),
        from: impl Into<Peer>,
        tag: i32,
    ) -> Result<Status> {
        self.exchange(data.view()?, address(to, tag), Some(buffer.view_mut()?), address(from, tag))
    }

    /// Sends what `buffer` holds, and receives in its place.
    pub fn sendrecv_replace(
        &self,
        buffer: &mut (impl BufferMut + ?Sized),
        to: impl Into<Peer>,
        from: impl Into<Peer>,
        tag: i32,
    ) -> Result<Status> {
        self.exchange(buffer.view_mut()?, address(to, tag), None, address(from, tag))
    }

    /// Starts a send. The request holds `data`, and gives it back. Dropping the request lets it go on.
    pub fn isend<B: Buffer + Send + 'static>(
        &self,
        data: B,
        to: impl Into<Peer>,
        tag: i32,
    ) -> Result<Request<B>> {
        let to = address(to, tag);
        Request::start(data, false, |data| {
            let data = data.view()?.data;
            // SAFETY: the request keeps the buffer to itself until it is complete.
            unsafe { self.start_send(data, to) }
        })
    }

    /// Starts a receive. The request holds `buffer`, and gives it back. Dropping the request cancels it.
    pub fn irecv<B: BufferMut + Send + 'static>(
        &self,
        buffer: B,
        from: impl Into<Peer>,
        tag: i32,
    ) -> Result<Request<B>> {
        let from = address(from, tag);
        Request::start(buffer, true, |buffer| {
            let data = buffer.view_mut()?.data;
            // SAFETY: as in `isend`.
            call(|rt| unsafe { rt.comms.irecv(data, from, self.handle) })
        })
    }

    /// Waits for a message, and leaves it to be received.
    pub fn probe(&self, from: impl Into<Peer>, tag: i32) -> Result<Status> {
        let (from, mut status) = (address(from, tag), Status::EMPTY);
        call(|rt| rt.comms.get(self.handle)?.probe(from, true, Some(&mut status.0)))?;
        Ok(status)
    }

    /// As [`probe`](Self::probe), without waiting.
    pub fn try_probe(&self, from: impl Into<Peer>, tag: i32) -> Result<Option<Status>> {
        let (from, mut status) = (address(from, tag), Status::EMPTY);
        Ok(call(|rt| rt.comms.get(self.handle)?.probe(from, false, Some(&mut status.0)))?.then_some(status))
    }

    #[inline(always)]
    fn send_view(&self, mode: Mode, view: View, to: Address) -> Result<()> {
        // SAFETY: each caller borrows the buffer until the send is complete.
        unsafe {
            if mode == Mode::Standard && self.send_at_once(view.data, to) {
                return Ok(());
            }
            call(|rt| rt.comms.get(self.handle)?.send(mode, view.data, to))
        }
    }

    /// # Safety
    /// The buffer stays valid and unchanged until the request is complete.
    #[inline(always)]
    pub(crate) unsafe fn start_send(
        &self,
        data: Data,
        to: Address,
    ) -> Result<Handle<ferry_runtime::Request>> {
        // SAFETY: the caller's promise.
        unsafe {
            if self.send_at_once(data, to) {
                return Ok(ferry_runtime::Request::FINISHED);
            }
            call(|rt| rt.comms.get(self.handle)?.isend(Mode::Standard, data, to))
        }
    }

    #[inline(always)]
    unsafe fn send_at_once(&self, data: Data, to: Address) -> bool {
        // SAFETY: the caller's promise, which is that the buffer is valid.
        may_call() && unsafe { ferry_runtime::send_at_once(data, to, self.handle) }
    }

    fn exchange(&self, data: View, to: Address, into: Option<View>, from: Address) -> Result<Status> {
        let (into, mut status) = (into.map(|view| view.data), Status::EMPTY);
        // SAFETY: each caller borrows the buffers until both transfers are complete.
        call(|rt| unsafe {
            match into {
                Some(into) => {
                    rt.comms.sendrecv((data.data, to), (into, from), self.handle, Some(&mut status.0))
                }
                None => {
                    rt.comms.get(self.handle)?.sendrecv((data.data, to), (None, from), Some(&mut status.0))
                }
            }
        })?;
        Ok(status)
    }
}

impl Status {
    pub(crate) const EMPTY: Self = Self(ferry_runtime::Status::EMPTY);

    /// The sender, unless the receive was from nobody.
    pub fn source(&self) -> Option<usize> {
        self.0.source.try_into().ok()
    }

    /// The message's tag.
    pub fn tag(&self) -> i32 {
        self.0.tag
    }

    /// How many `T`s the message holds, if that is a whole number.
    pub fn count<T: Element>(&self) -> Option<usize> {
        let bytes = self.0.bytes() as usize;
        bytes.is_multiple_of(T::PACKED).then(|| bytes / T::PACKED.max(1))
    }
}

impl From<usize> for Peer {
    #[inline]
    fn from(rank: usize) -> Self {
        Self(narrow(rank))
    }
}

impl From<Option<usize>> for Peer {
    #[inline]
    fn from(rank: Option<usize>) -> Self {
        Self(rank.map_or(PROC_NULL, narrow))
    }
}

#[inline(always)]
pub(crate) fn address(peer: impl Into<Peer>, tag: i32) -> Address {
    Address { rank: peer.into().0, tag }
}
