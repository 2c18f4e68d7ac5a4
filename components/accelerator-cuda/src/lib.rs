//! NVIDIA's GPUs, through the driver API of CUDA 12 or later.
//!
//! It never initialises the driver. It copies in the context that a buffer belongs to, or else in its device's primary one.

mod driver;
mod library;
mod queue;

use std::collections::{BTreeMap, HashMap};
use std::ffi::CStr;
use std::ptr::null_mut;

use cudarc::driver::sys::{self, CUcontext, CUipcMemHandle};
use ferry_core::accelerator::{Accelerator, Allocation, Device, Rows, ShareKey};
use ferry_core::{Component, Error, Host};

use crate::driver::{Pointer, call, id_of};
use crate::library::{LIBRARY, SONAME, invoke};
use crate::queue::{Entered, Queue};

/// The allocations that are remembered are all forgotten when there are this many, since most have been freed.
const MOST_KEYS: usize = 4096;

#[derive(Default)]
struct Cuda {
    /// Whether the machine has a driver that is new enough, once that has been asked.
    is_usable: Option<bool>,
    /// A device is the number of a context.
    queues: BTreeMap<Device, Queue>,
    /// The primary contexts that have been retained, by ordinal.
    primaries: BTreeMap<i32, CUcontext>,
    /// By allocation. Managed memory and that of pools has none.
    keys: HashMap<u64, Result<ShareKey, String>>,
}

// SAFETY: any thread may use the driver's handles.
unsafe impl Send for Cuda {}

ferry_core::component!(accelerator, Cuda);

impl Component for Cuda {
    const NAME: &'static CStr = c"cuda";
    const ABOUT: &'static CStr = c"Device and managed memory of NVIDIA's GPUs";
    const PRIORITY: i32 = 50;

    fn open(_: Host) -> Result<Self, Error> {
        Ok(Self::default())
    }
}

impl Accelerator for Cuda {
    const DRIVER: &'static CStr = SONAME;

    fn kinds(&mut self) -> &'static CStr {
        if self.is_usable() { c"cuda,cuda:device,cuda:managed,cuda:host" } else { c"" }
    }

    fn locate(&mut self, address: usize) -> Result<Option<Allocation>, Error> {
        let Some(Pointer { context, ordinal, base, len, id }) = Pointer::find(address)? else {
            return Ok(None);
        };
        if !self.is_usable() {
            return Err("the driver is older than CUDA 12".into());
        }
        let context = if context.is_null() { self.primary(ordinal)? } else { context };
        // SAFETY: the driver has just given the handle.
        let device = Device(unsafe { id_of(context) }?);
        self.queues.entry(device).or_insert_with(|| Queue::new(context));
        Ok(Some(Allocation { device, base: base as usize, len, id }))
    }

    unsafe fn copy(&mut self, device: Device, rows: &Rows) -> Result<(), Error> {
        // SAFETY: the caller's promise.
        unsafe { self.enter(device)?.copy(rows) }
    }

    fn wait(&mut self, device: Device) -> Result<(), Error> {
        self.queues.get_mut(&device).map(Queue::forget_marks);
        self.enter(device)?.wait()
    }

    fn mark(&mut self, device: Device) -> Result<(), Error> {
        self.enter(device)?.mark()
    }

    fn test(&mut self, device: Device) -> Result<bool, Error> {
        self.enter(device)?.test()
    }

    unsafe fn pin(&mut self, device: Device, start: *mut u8, len: usize) -> Result<(), Error> {
        let _queue = self.enter(device)?;
        // SAFETY: the caller's promise. If the context goes, the memory stays, and is merely no longer pinned.
        unsafe { call!(cuMemHostRegister_v2(start.cast(), len, sys::CU_MEMHOSTREGISTER_PORTABLE)) }
    }

    fn share(&mut self, allocation: &Allocation) -> Result<ShareKey, Error> {
        if !self.keys.contains_key(&allocation.id) {
            let key = export(&self.enter(allocation.device)?, allocation).map_err(|error| error.to_string());
            if self.keys.len() == MOST_KEYS {
                self.keys.clear();
            }
            self.keys.insert(allocation.id, key);
        }
        let key = self.keys[&allocation.id].clone()?;
        self.enter(allocation.device)?.await_default_stream().map(|()| key)
    }

    fn map(&mut self, device: Device, key: &ShareKey) -> Result<usize, Error> {
        let (_queue, mut address) = (self.enter(device)?, 0);
        let handle = CUipcMemHandle { reserved: std::array::from_fn(|index| key.0[index] as _) };
        let flags = sys::CUipcMem_flags::CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS as u32;
        // SAFETY: the driver checks the handle.
        unsafe { call!(cuIpcOpenMemHandle_v2(&mut address, handle, flags)) }.map(|()| address as usize)
    }

    unsafe fn unmap(&mut self, device: Device, address: usize) {
        // The mapping has gone with its context, if the program has destroyed that.
        let is_there =
            self.locate(address).is_ok_and(|found| found.is_some_and(|found| found.device == device));
        if is_there && let Ok(_queue) = self.enter(device) {
            // SAFETY: the caller's promise. Nothing more can be done about a failure.
            unsafe { invoke!(cuIpcCloseMemHandle(address as u64)) };
        }
    }
}

impl Cuda {
    fn is_usable(&mut self) -> bool {
        *self.is_usable.get_or_insert_with(|| {
            let mut version = 0;
            // SAFETY: the version needs no initialised driver.
            unsafe {
                LIBRARY.is_some() && call!(cuDriverGetVersion(&mut version)).is_ok() && version >= 12000
            }
        })
    }

    fn enter(&mut self, device: Device) -> Result<Entered<'_>, Error> {
        let queue = self.queues.get_mut(&device).ok_or("there is no such context")?;
        // SAFETY: the library names a device only while the program has lent it a buffer there.
        unsafe { queue.enter() }
    }

    /// A context that `cudaDeviceReset` has destroyed is made again by retaining it again.
    fn primary(&mut self, ordinal: i32) -> Result<CUcontext, Error> {
        // SAFETY: the handle of a primary context stays valid.
        if let Some(&known) = self.primaries.get(&ordinal).filter(|&&known| unsafe { id_of(known) }.is_ok()) {
            return Ok(known);
        }
        let (mut device, mut context) = (0, null_mut());
        // SAFETY: both write only their first argument.
        unsafe {
            call!(cuDeviceGet(&mut device, ordinal))?;
            call!(cuDevicePrimaryCtxRetain(&mut context, device))?;
        }
        self.primaries.insert(ordinal, context);
        Ok(context)
    }
}

fn export(_: &Entered, allocation: &Allocation) -> Result<ShareKey, Error> {
    let mut handle = CUipcMemHandle { reserved: [0; _] };
    // SAFETY: it writes only the handle.
    unsafe { call!(cuIpcGetMemHandle(&mut handle, allocation.base as u64)) }?;
    Ok(ShareKey(std::array::from_fn(|index| {
        handle.reserved.get(index).map_or(0, |byte| byte.to_ne_bytes()[0])
    })))
}
