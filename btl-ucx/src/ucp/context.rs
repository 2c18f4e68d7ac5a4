//! The library with its devices, and the memory that is registered with them.

use std::ptr::null_mut;
use std::sync::Arc;

use ferry_core::Error;
use ferry_core::btl::Region;

use super::api::*;
use super::{Fault, printed};

pub struct Context {
    pub(super) api: &'static Api,
    pub(super) handle: Handle,
    pub version: (u32, u32),
}

// SAFETY: the transport's lock lets one thread at a time use it and all that is made from it.
unsafe impl Send for Context {}
// SAFETY: as for `Send`.
unsafe impl Sync for Context {}

/// Registered memory.
pub struct Mapping {
    context: Arc<Context>,
    handle: Handle,
}

// SAFETY: as for its context.
unsafe impl Send for Mapping {}

impl Context {
    /// Opens the library at `path` for a job of so many ranks, in all and on this host. `explain` words a failure to load it.
    pub fn open(
        path: &str,
        [ranks, local_ranks]: [usize; 2],
        explain: impl Fn(String) -> String,
    ) -> Result<Arc<Self>, Error> {
        let (api, mut version, mut handle) = (Api::open(path).map_err(&explain)?, (0, 0), null_mut());
        // SAFETY: it only fills in the numbers.
        unsafe { (api.ucp_get_version)(&mut version.0, &mut version.1, &mut 0) };
        if version < OLDEST {
            let ((major, minor), (least_major, least_minor)) = (version, OLDEST);
            return Err(explain(format!(
                "it is UCX {major}.{minor}, and not {least_major}.{least_minor} or later"
            ))
            .into());
        }
        let wishes = ucp_params_t {
            field_mask: UCP_PARAM_FIELD_FEATURES
                | UCP_PARAM_FIELD_ESTIMATED_NUM_EPS
                | UCP_PARAM_FIELD_ESTIMATED_NUM_PPN,
            features: UCP_FEATURE_AM
                | UCP_FEATURE_RMA
                | UCP_FEATURE_AMO32
                | UCP_FEATURE_AMO64
                | UCP_FEATURE_WAKEUP,
            estimated_num_eps: ranks,
            estimated_num_ppn: local_ranks,
            // SAFETY: the other fields are integers and pointers.
            ..unsafe { std::mem::zeroed() }
        };
        // SAFETY: with no configuration, UCX reads its own variables and files.
        let status = unsafe {
            (api.ucp_init_version)(OLDEST.0, OLDEST.1, &Padded::new(wishes), null_mut(), &mut handle)
        };
        api.check("ucp_init", status)?;
        Ok(Arc::new(Self { api, handle, version }))
    }

    /// The transports and devices that it may use, such as `rc_mlx5/mlx5_0:1`. UCX has no other way to ask before there is a peer.
    pub fn resources(&self) -> Vec<String> {
        // SAFETY: the context is open.
        let text = unsafe { printed(self.api.ucp_context_print_info, self.handle) };
        text.lines()
            .filter(|line| line.contains(" resource "))
            .filter_map(|line| line.rsplit(' ').next())
            .map(Into::into)
            .collect()
    }

    /// Has UCX's cache register `memory` afresh when it is next used.
    pub fn invalidate(&self, Region { start, len }: Region) {
        // SAFETY: this only tells UCX's caches, which keep a registration for as long as it is in use.
        unsafe { (self.api.ucm_vm_munmap)(start, len) }
    }

    /// # Safety
    /// `memory` stays readable and writable until the result is dropped.
    pub unsafe fn map(self: &Arc<Self>, Region { start, len }: Region) -> Result<Mapping, Fault> {
        let field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS | UCP_MEM_MAP_PARAM_FIELD_LENGTH;
        let (wishes, mut handle) =
            (Padded::new(ucp_mem_map_params_t { field_mask, address: start, length: len }), null_mut());
        // SAFETY: the caller's promise.
        let status = unsafe { (self.api.ucp_mem_map)(self.handle, &wishes, &mut handle) };
        self.api.check("ucp_mem_map", status)?;
        Ok(Mapping { context: self.clone(), handle })
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: whatever is made from it keeps it.
        unsafe { (self.api.ucp_cleanup)(self.handle) }
    }
}

impl Mapping {
    /// What a peer needs to reach it.
    pub fn key(&self) -> Result<Vec<u8>, Fault> {
        let (Context { api, handle, .. }, mut start, mut len) = (&*self.context, null_mut(), 0);
        // SAFETY: the memory is mapped, and the bytes are copied before they are released.
        unsafe {
            api.check("ucp_rkey_pack", (api.ucp_rkey_pack)(*handle, self.handle, &mut start, &mut len))?;
            let key = std::slice::from_raw_parts(start, len).to_vec();
            (api.ucp_rkey_buffer_release)(start);
            Ok(key)
        }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // Nothing more can be done for memory that will not be unmapped.
        // SAFETY: it is mapped, and is unmapped once.
        unsafe { (self.context.api.ucp_mem_unmap)(self.context.handle, self.handle) };
    }
}
