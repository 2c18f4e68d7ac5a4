//! The library, and its list of the providers that suit Ferry.

use std::ffi::c_int;
use std::net::IpAddr;
use std::ptr::{self, NonNull};

use libfabric_sys::*;

use super::{Fault, string};

/// The newest interface that this crate was written for: 1.18, from which `efa` uses its device's RDMA.
const API_VERSION: u32 = 1 << 16 | 18;

/// The opened library.
#[derive(Clone, Copy)]
pub struct Fabric(pub(super) Library);

/// One provider on one of its domains, and what it requires.
pub struct Info {
    pub(super) fabric: Fabric,
    raw: NonNull<fi_info>,
}

// SAFETY: it is plain memory that nothing else refers to.
unsafe impl Send for Info {}
// SAFETY: it is not changed through a shared reference.
unsafe impl Sync for Info {}

impl Fabric {
    pub fn open(path: &str) -> Result<Self, String> {
        // SAFETY: the user chose the library.
        ferry_sys::keeping_signal_handlers(|| unsafe { Library::open(path) }).map(Self)
    }

    /// The library's major and minor version.
    pub fn version(self) -> (u32, u32) {
        // SAFETY: it takes nothing.
        let version = unsafe { (self.0.version)() };
        (version >> 16, version & 0xffff)
    }

    /// Everything that offers reliable datagrams and RMA, in libfabric's order of preference.
    pub fn providers(self, has_remote_peers: bool, with_atomics: bool) -> Result<Vec<Info>, Fault> {
        // SAFETY: null asks for a blank.
        let hints = unsafe { self.duplicate(ptr::null()) };
        let mut list = ptr::null_mut();
        // SAFETY: a blank has all of its attributes, and the list is copied before it is freed.
        unsafe {
            let wanted = &mut *hints.raw.as_ptr();
            wanted.caps = u64::from(
                FI_MSG | FI_SEND | FI_RECV | FI_RMA | FI_READ | FI_REMOTE_READ | FI_WRITE | FI_REMOTE_WRITE,
            ) | if with_atomics { FI_ATOMIC.into() } else { 0 }
                | if has_remote_peers { FI_REMOTE_COMM } else { 0 };
            wanted.mode = FI_CONTEXT | FI_CONTEXT2;
            (*wanted.ep_attr).type_ = FI_EP_RDM;
            (*wanted.tx_attr).msg_order = FI_ORDER_SAS.into();
            (*wanted.rx_attr).msg_order = FI_ORDER_SAS.into();
            let domain = &mut *wanted.domain_attr;
            domain.threading = FI_THREAD_DOMAIN;
            domain.resource_mgmt = FI_RM_ENABLED;
            domain.mr_mode =
                (FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_ENDPOINT) as c_int;

            let version = API_VERSION.min((self.0.version)());
            match self.check(
                "fi_getinfo",
                (self.0.getinfo)(version, ptr::null(), ptr::null(), 0, wanted, &mut list),
            ) {
                Err(fault) if fault.code == FI_ENODATA => return Ok(Vec::new()),
                result => result?,
            }
            let entries = std::iter::successors(list.as_ref(), |entry| entry.next.as_ref());
            let infos = entries.map(|entry| self.duplicate(entry)).collect();
            (self.0.freeinfo)(list);
            Ok(infos)
        }
    }

    /// Turns the result of the call `name` into a fault, if it is negative.
    pub(super) fn check(self, name: &str, result: c_int) -> Result<(), Fault> {
        if result >= 0 { Ok(()) } else { Err(self.fault(name, result.unsigned_abs())) }
    }

    #[cold]
    pub(super) fn fault(self, name: &str, code: u32) -> Fault {
        // SAFETY: it returns a static string for any number.
        Fault { code, text: format!("{name}: {}", unsafe { string((self.0.strerror)(code as c_int)) }) }
    }

    /// # Safety
    /// `info` is null or came from this library.
    unsafe fn duplicate(self, info: *const fi_info) -> Info {
        // SAFETY: the caller's promise.
        Info { fabric: self, raw: NonNull::new(unsafe { (self.0.dupinfo)(info) }).expect("out of memory") }
    }
}

macro_rules! attribute {
    ($self:ident.$group:ident.$field:ident) => {
        // SAFETY: an `fi_info` that libfabric made has all of its attributes.
        unsafe { (*$self.raw.as_ref().$group).$field }
    };
}

impl Info {
    /// Such as `cxi` or `verbs;ofi_rxm`.
    pub fn provider(&self) -> String {
        let name = attribute!(self.fabric_attr.prov_name);
        // SAFETY: the string is part of the `fi_info`.
        unsafe { string(name) }
    }

    /// A device's or an interface's name.
    pub fn domain(&self) -> String {
        let name = attribute!(self.domain_attr.name);
        // SAFETY: the string is part of the `fi_info`.
        unsafe { string(name) }
    }

    /// The name of the fabric that the domain is on.
    pub fn fabric_name(&self) -> String {
        let name = attribute!(self.fabric_attr.name);
        // SAFETY: the string is part of the `fi_info`.
        unsafe { string(name) }
    }

    /// The domain's own address, if the provider connects by IP.
    pub fn ip_address(&self) -> Option<IpAddr> {
        // SAFETY: the address has its length, and each of these kinds starts with its family.
        unsafe {
            let &fi_info { src_addr, src_addrlen, .. } = self.raw.as_ref();
            let family = || c_int::from(src_addr.cast::<libc::sa_family_t>().read_unaligned());
            if src_addrlen == size_of::<libc::sockaddr_in>() && family() == libc::AF_INET {
                Some(
                    src_addr
                        .cast::<libc::sockaddr_in>()
                        .read_unaligned()
                        .sin_addr
                        .s_addr
                        .to_ne_bytes()
                        .into(),
                )
            } else if src_addrlen == size_of::<libc::sockaddr_in6>() && family() == libc::AF_INET6 {
                Some(src_addr.cast::<libc::sockaddr_in6>().read_unaligned().sin6_addr.s6_addr.into())
            } else {
                None
            }
        }
    }

    pub(super) fn has_atomics(&self) -> bool {
        // SAFETY: the `fi_info` is valid.
        unsafe { self.raw.as_ref() }.caps & u64::from(FI_ATOMIC) != 0
    }

    /// The most bytes that one operation moves.
    pub fn max_message(&self) -> usize {
        attribute!(self.ep_attr.max_msg_size)
    }

    /// How many receives may be posted.
    pub fn max_receives(&self) -> usize {
        attribute!(self.rx_attr.size)
    }

    /// Whether a send may have two parts, in memory that is not registered.
    pub fn gathers_any_memory(&self) -> bool {
        attribute!(self.tx_attr.iov_limit) >= 2 && !self.requires(FI_MR_LOCAL)
    }

    /// Whether the provider requires what an `FI_MR_...` bit stands for.
    pub(super) fn requires(&self, mr_mode: u32) -> bool {
        attribute!(self.domain_attr.mr_mode) as u32 & mr_mode != 0
    }

    pub(super) fn key_size(&self) -> usize {
        attribute!(self.domain_attr.mr_key_size)
    }

    pub(super) fn av_type(&self) -> fi_av_type {
        attribute!(self.domain_attr.av_type)
    }

    pub(super) fn as_ptr(&self) -> *mut fi_info {
        self.raw.as_ptr()
    }
}

impl Drop for Info {
    fn drop(&mut self) {
        // SAFETY: it came from `fi_dupinfo`, and is freed once.
        unsafe { (self.fabric.0.freeinfo)(self.raw.as_ptr()) }
    }
}
