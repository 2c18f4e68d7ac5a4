//! Partitioned transfers: one message, filled or read a part at a time, in any number of rounds.

use std::mem::ManuallyDrop;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicBool, Ordering};

use ferry_runtime::{Data, Runtime};

use crate::buffer::View;
use crate::error::{bail, narrow};
use crate::library::call;
use crate::p2p::address;
use crate::request::RequestHandle;
use crate::{Comm, Element, Peer, Result};

/// The sending side of a partitioned transfer.
pub struct PartitionedSend<T>(Side<T>);

/// The receiving side of a partitioned transfer.
pub struct PartitionedRecv<T>(Side<T>);

/// One part of a send's buffer, which any thread may fill.
pub struct Partition<'round, T> {
    /// Not a reference, since the library reads it before `ready` has returned.
    values: *mut [T],
    index: usize,
    request: RequestHandle,
    sent: &'round AtomicBool,
}

// SAFETY: it is a mutable borrow of its values.
unsafe impl<T: Send> Send for Partition<'_, T> {}

/// A receive's buffer during a round. Only the partitions that have arrived can be seen.
pub struct Arrivals<'round, T>(&'round Side<T>);

struct Side<T> {
    request: RequestHandle,
    /// It is reached only through `start`, and is leaked if a round never ended.
    buffer: ManuallyDrop<Vec<T>>,
    start: *mut T,
    partitions: usize,
    in_round: bool,
}

// SAFETY: `start` points into the vector that it owns; so below.
unsafe impl<T: Send> Send for Side<T> {}
// SAFETY: see above.
unsafe impl<T: Sync> Sync for Side<T> {}

impl Comm {
    /// Pairs `buffer`, cut into equal `partitions`, with a [`partitioned_recv`](Self::partitioned_recv).
    pub fn partitioned_send<T: Element>(
        &self,
        buffer: Vec<T>,
        partitions: usize,
        to: impl Into<Peer>,
        tag: i32,
    ) -> Result<PartitionedSend<T>> {
        let to = address(to, tag);
        // SAFETY: the program cannot reach a partition from when it is ready until the round is over.
        let side = Side::new(buffer, partitions, |rt, one| unsafe {
            rt.comms.get(self.handle)?.psend_init(one, narrow(partitions), to)
        });
        side.map(PartitionedSend)
    }

    /// The other side of a [`partitioned_send`](Self::partitioned_send). It may be cut differently.
    pub fn partitioned_recv<T: Element>(
        &self,
        buffer: Vec<T>,
        partitions: usize,
        from: impl Into<Peer>,
        tag: i32,
    ) -> Result<PartitionedRecv<T>> {
        let from = address(from, tag);
        // SAFETY: during a round, the program can reach only the partitions that have arrived.
        let side = Side::new(buffer, partitions, |rt, one| unsafe {
            rt.comms.get(self.handle)?.precv_init(one, narrow(partitions), from)
        });
        side.map(PartitionedRecv)
    }
}

impl<T> PartitionedSend<T> {
    /// Sends the buffer once. Partitions that `fill` does not mark ready are sent when it returns.
    pub fn round(&mut self, fill: impl FnOnce(Vec<Partition<'_, T>>)) -> Result<()> {
        self.0.begin()?;
        let (side, request) = (&self.0, self.0.request);
        let sent: Vec<_> = (0..side.partitions).map(|_| AtomicBool::new(false)).collect();
        let lend = |(index, sent)| Partition { values: side.part(index), index, request, sent };
        fill(sent.iter().enumerate().map(lend).collect());
        let rest = (0..side.partitions).filter(|&index| !sent[index].load(Ordering::Relaxed));
        call(|rt| rt.requests.pready(request, rest.map(narrow)))?;
        self.0.end()
    }
}

impl<T> Partition<'_, T> {
    /// Its position in the buffer.
    pub fn index(&self) -> usize {
        self.index
    }

    /// Sends it now.
    pub fn ready(self) -> Result<()> {
        call(|rt| rt.requests.pready(self.request, std::iter::once(narrow(self.index))))?;
        self.sent.store(true, Ordering::Relaxed);
        Ok(())
    }
}

impl<T> Deref for Partition<'_, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: partitions do not overlap, and none is in flight until it is given up.
        unsafe { &*self.values }
    }
}

impl<T> DerefMut for Partition<'_, T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as in `deref`.
        unsafe { &mut *self.values }
    }
}

impl<T> PartitionedRecv<T> {
    /// Receives the buffer once. `read` may use partitions as they arrive, and then the whole is returned.
    pub fn round(&mut self, read: impl FnOnce(&Arrivals<'_, T>) -> Result<()>) -> Result<&[T]> {
        self.0.begin()?;
        let outcome = read(&Arrivals(&self.0));
        outcome.and(self.0.end())?;
        // SAFETY: the round is over, and the next cannot begin while this is borrowed.
        Ok(unsafe { std::slice::from_raw_parts(self.0.start, self.0.buffer.len()) })
    }
}

impl<T> Arrivals<'_, T> {
    /// The partition `index`, if it has arrived.
    pub fn get(&self, index: usize) -> Result<Option<&[T]>> {
        let arrived = call(|rt| rt.requests.parrived(self.0.request, narrow(index)))?;
        // SAFETY: the runtime has checked the index, and will not write there again in this round.
        Ok(arrived.then(|| unsafe { &*self.0.part(index) }))
    }

    /// Waits for the partition `index`.
    pub fn wait(&self, index: usize) -> Result<&[T]> {
        loop {
            if let Some(partition) = self.get(index)? {
                return Ok(partition);
            }
            call(|rt| {
                rt.engine.wait_until(|| rt.requests.parrived(self.0.request, narrow(index)).unwrap_or(true));
                Ok(())
            })?;
        }
    }
}

impl<T> Side<T> {
    fn new(
        mut buffer: Vec<T>,
        partitions: usize,
        pair: impl FnOnce(&Runtime, Data) -> ferry_runtime::Result<RequestHandle>,
    ) -> Result<Self>
    where
        T: Element,
    {
        if partitions == 0 || !buffer.len().is_multiple_of(partitions) {
            bail!(Count, "a buffer of {} is not {partitions} equal partitions", buffer.len());
        }
        let start = buffer.as_mut_ptr();
        let first = View::of(start, buffer.len() / partitions)?.data;
        let request = call(|rt| pair(rt, first))?;
        Ok(Self { request, buffer: ManuallyDrop::new(buffer), start, partitions, in_round: false })
    }

    fn begin(&mut self) -> Result<()> {
        if self.in_round {
            bail!(Request, "an earlier round of the transfer was cut short by a panic");
        }
        call(|rt| rt.requests.start(&[self.request]))?;
        self.in_round = true;
        Ok(())
    }

    /// A wait that fails has ended the round too.
    fn end(&mut self) -> Result<()> {
        call(|rt| {
            self.in_round = false;
            rt.requests.wait(&mut self.request, None)
        })
    }

    fn part(&self, index: usize) -> *mut [T] {
        let len = self.buffer.len() / self.partitions;
        std::ptr::slice_from_raw_parts_mut(self.start.wrapping_add(index * len), len)
    }
}

impl<T> Drop for Side<T> {
    fn drop(&mut self) {
        // On a thread that may not call, the request is leaked, and is never started again.
        let _ = call(|rt| rt.requests.free(&mut self.request));
        if !self.in_round {
            // SAFETY: nothing uses it after this.
            unsafe { ManuallyDrop::drop(&mut self.buffer) }
        }
    }
}
