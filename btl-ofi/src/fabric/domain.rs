//! A provider's domain, and the memory that is registered with it.

use std::ffi::{c_int, c_void};
use std::ptr::null_mut;
use std::sync::Arc;

use ferry_core::btl::Region;
use libfabric_sys::*;

use super::{Fault, Info, Object, Remote, call};

/// The fields close in this order.
pub(super) struct Domain {
    pub domain: Object<fid_domain>,
    pub fabric: Object<fid_fabric>,
    pub info: Info,
}

/// Registered memory. Dropping it ends the registration.
pub struct Registration {
    region: Object<fid_mr>,
    /// What peers take from an address in this process to name the same byte.
    origin: usize,
    _domain: Arc<Domain>,
}

/// What memory is registered for.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Packets,
    /// Both ends of short puts and gets, and atomics' operands and results.
    Staging,
    Put,
    Get,
    Offer,
    Window,
}

impl Purpose {
    pub(super) fn access(self) -> u32 {
        match self {
            Self::Packets => FI_SEND | FI_RECV,
            Self::Staging => FI_READ | FI_WRITE,
            Self::Put => FI_WRITE,
            Self::Get => FI_READ,
            Self::Offer => FI_REMOTE_READ,
            Self::Window => FI_REMOTE_READ | FI_REMOTE_WRITE,
        }
    }
}

impl Domain {
    pub fn open(info: Info) -> Result<Arc<Self>, Fault> {
        let library = info.fabric;
        // SAFETY: `info` came from `fi_getinfo`, and outlives what is opened from it.
        unsafe {
            let attributes = (*info.as_ptr()).fabric_attr;
            let fabric =
                Object::open(library, "fi_fabric", |new| (library.0.fabric)(attributes, new, null_mut()))?;
            let domain = Object::open(
                library,
                "fi_domain",
                |new| call!(fabric.as_ptr() => ops.domain(info.as_ptr(), new, null_mut())),
            )?;
            Ok(Arc::new(Self { domain, fabric, info }))
        }
    }

    /// Registers `memory` under `key`, unless the provider chooses keys itself.
    ///
    /// # Safety
    /// `memory` allows `access` for as long as the registration is used.
    pub unsafe fn register(
        self: &Arc<Self>,
        memory: Region,
        access: u32,
        key: u64,
        endpoint: &Object<fid_ep>,
    ) -> Result<Registration, Fault> {
        let library = self.info.fabric;
        let key = key & u64::MAX >> (64 - 8 * self.info.key_size().clamp(1, 8));
        // SAFETY: the objects are open, and the caller vouches for the memory.
        unsafe {
            let region = Object::open(library, "fi_mr_reg", |new| {
                let (start, len) = (memory.start.cast(), memory.len);
                call!(self.domain.as_ptr() => mr.reg(start, len, access.into(), 0, key, 0, new, null_mut()))
            })?;
            if self.info.requires(FI_MR_ENDPOINT) {
                library.check("fi_mr_bind", call!(region.fid() => ops.bind(endpoint.fid(), 0)))?;
                library.check(
                    "fi_mr_enable",
                    call!(region.fid() => ops.control(FI_ENABLE as c_int, null_mut())),
                )?;
            }
            let origin = if self.info.requires(FI_MR_VIRT_ADDR) { 0 } else { memory.start.addr() };
            Ok(Registration { region, origin, _domain: self.clone() })
        }
    }
}

impl Registration {
    /// What a peer needs to access the memory from `start` on.
    pub fn remote(&self, start: *mut u8) -> Remote {
        // SAFETY: the region is open.
        Remote { address: (start.addr() - self.origin) as u64, key: unsafe { (*self.region.as_ptr()).key } }
    }

    /// What a local operation on the memory is given.
    pub(super) fn descriptor(registration: Option<&Self>) -> *mut c_void {
        // SAFETY: the region is open.
        registration.map_or(null_mut(), |it| unsafe { (*it.region.as_ptr()).mem_desc })
    }
}
