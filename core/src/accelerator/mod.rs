//! Memory that the processor cannot or should not touch, such as a GPU's.
//!
//! A component says which addresses are on a device, and copies. The library does the rest, so that every other
//! component sees a buffer in device memory as one that has a [`Layout`](crate::Layout).

mod table;

use std::ffi::CStr;

#[doc(hidden)]
pub use table::{Answer, Table};

use crate::{Component, Error};

/// One vendor's devices.
///
/// It is called by one thread at a time, but by any, so a method that needs a context makes it current and then
/// puts back the thread's own. Only [`wait`](Self::wait) and [`share`](Self::share) may block. The library does
/// without any of the methods from [`pin`](Self::pin) on that fails.
pub trait Accelerator: Component + Send {
    /// The soname of the library without which a process has no device memory. Until the program has loaded it,
    /// only [`kinds`](Self::kinds) is called.
    const DRIVER: &'static CStr;

    /// The kinds of memory for `mpi_memory_alloc_kinds`, separated by commas, or none if the machine has no driver.
    fn kinds(&mut self) -> &'static CStr;

    /// The allocation that holds `address`, if that is in device memory. It is asked of every buffer, so it must
    /// be quick for the host's memory.
    fn locate(&mut self, address: usize) -> Result<Option<Allocation>, Error>;

    /// Adds a copy to a device's queue.
    ///
    /// # Safety
    /// Both ends are valid until the copy is done.
    unsafe fn copy(&mut self, device: Device, copy: &Rows) -> Result<(), Error>;

    /// Waits until the queue is empty, and forgets its marks even if that fails.
    fn wait(&mut self, device: Device) -> Result<(), Error>;

    /// Adds a mark to the queue.
    fn mark(&mut self, device: Device) -> Result<(), Error>;

    /// Whether the queue has passed its oldest mark, which is then forgotten.
    fn test(&mut self, device: Device) -> Result<bool, Error>;

    /// Makes copies to and from some of the host's memory fast and asynchronous, for every device and for good.
    ///
    /// # Safety
    /// The memory is never freed.
    unsafe fn pin(&mut self, _device: Device, _start: *mut u8, _len: usize) -> Result<(), Error> {
        Err("it pins no memory".into())
    }

    /// The key of an allocation, for each message that is sent from it. Whatever a copy in the queue would wait
    /// for, such as the program's earlier work, is over when it returns.
    fn share(&mut self, _allocation: &Allocation) -> Result<ShareKey, Error> {
        Err("it shares no memory".into())
    }

    /// The address at which a device's queue reaches the base of another process's allocation.
    fn map(&mut self, _device: Device, _key: &ShareKey) -> Result<usize, Error> {
        Err("it shares no memory".into())
    }

    /// Ends that. Its owner may have freed the allocation.
    ///
    /// # Safety
    /// The address came from [`map`](Self::map), and no copy uses it.
    unsafe fn unmap(&mut self, _device: Device, _address: usize) {}
}

/// A component's own name for a device, or for one context on it. Each has one queue of copies, which run in order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(transparent)]
pub struct Device(pub u64);

/// One allocation of device memory.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Allocation {
    /// The device whose queue copies it.
    pub device: Device,
    /// Its address.
    pub base: usize,
    /// Its length.
    pub len: usize,
    /// No other allocation that the process ever makes has this.
    pub id: u64,
}

/// Rows of bytes. Each end is in the host's memory, pinned or not, or inside one allocation or mapping.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Rows {
    /// Where the first row goes.
    pub to: usize,
    /// Where it is.
    pub from: usize,
    /// The bytes in each.
    pub width: usize,
    /// How many there are.
    pub count: usize,
    /// With more than one, the distance from each to the next where they go. It is at least the width.
    pub to_pitch: usize,
    /// The same where they are.
    pub from_pitch: usize,
}

/// What another process of the host needs in order to map an allocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct ShareKey(pub [u8; 128]);
