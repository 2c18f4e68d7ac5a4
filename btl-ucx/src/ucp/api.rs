//! The part of `ucp/api/ucp.h` that Ferry uses. A struct says by its mask which fields are set, so each is declared
//! only as far as it is needed. A test checks them against the header.
#![allow(non_camel_case_types)]

use std::ffi::{c_char, c_int, c_uint, c_void};

use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};

use super::Gather;

pub type Handle = *mut c_void;
pub type ucs_status_t = i8;

macro_rules! declare {
    ($(const $constant:ident: $kind:ty = $value:expr;)* $(struct $name:ident { $($field:ident: $type:ty,)* })*) => {
        $(pub const $constant: $kind = $value;)*
        $(#[repr(C)] pub struct $name { $(pub $field: $type,)* })*

        #[cfg(test)]
        fn facts() -> Vec<String> {
            let constants = [$(format!("{} == {}", stringify!($constant), $constant)),*];
            let fields = [$($(format!(
                "offsetof({0}, {1}) == {2} && sizeof((({0} *)0)->{1}) == {3}",
                stringify!($name), stringify!($field), std::mem::offset_of!($name, $field), size_of::<$type>()
            ),)*)*];
            constants.into_iter().chain(fields).collect()
        }
    };
}

declare! {
    const UCS_OK: ucs_status_t = 0;
    const UCS_INPROGRESS: ucs_status_t = 1;
    const UCS_ERR_LAST: ucs_status_t = -100;
    const UCS_THREAD_MODE_SERIALIZED: c_int = 1;
    const UCP_PARAM_FIELD_FEATURES: u64 = 1;
    const UCP_PARAM_FIELD_ESTIMATED_NUM_EPS: u64 = 1 << 6;
    const UCP_PARAM_FIELD_ESTIMATED_NUM_PPN: u64 = 1 << 7;
    const UCP_FEATURE_RMA: u64 = 1 << 1;
    const UCP_FEATURE_AMO32: u64 = 1 << 2;
    const UCP_FEATURE_AMO64: u64 = 1 << 3;
    const UCP_FEATURE_WAKEUP: u64 = 1 << 4;
    const UCP_FEATURE_AM: u64 = 1 << 6;
    const UCP_WORKER_PARAM_FIELD_THREAD_MODE: u64 = 1;
    const UCP_WORKER_ATTR_FIELD_MAX_AM_HEADER: u64 = 1 << 3;
    const UCP_EP_PARAM_FIELD_REMOTE_ADDRESS: u64 = 1;
    const UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE: u64 = 1 << 1;
    const UCP_EP_PARAM_FIELD_ERR_HANDLER: u64 = 1 << 2;
    const UCP_ERR_HANDLING_MODE_PEER: c_int = 1;
    const UCP_EP_CLOSE_FLAG_FORCE: u32 = 1;
    const UCP_MEM_MAP_PARAM_FIELD_ADDRESS: u64 = 1;
    const UCP_MEM_MAP_PARAM_FIELD_LENGTH: u64 = 1 << 1;
    const UCP_AM_HANDLER_PARAM_FIELD_ID: u64 = 1;
    const UCP_AM_HANDLER_PARAM_FIELD_FLAGS: u64 = 1 << 1;
    const UCP_AM_HANDLER_PARAM_FIELD_CB: u64 = 1 << 2;
    const UCP_AM_HANDLER_PARAM_FIELD_ARG: u64 = 1 << 3;
    const UCP_AM_FLAG_WHOLE_MSG: u32 = 1;
    const UCP_AM_SEND_FLAG_EAGER: u32 = 1 << 1;
    const UCP_AM_SEND_FLAG_RNDV: u32 = 1 << 2;
    const UCP_AM_RECV_ATTR_FLAG_RNDV: u64 = 1 << 17;
    const UCP_OP_ATTR_FIELD_CALLBACK: u32 = 1 << 1;
    const UCP_OP_ATTR_FIELD_USER_DATA: u32 = 1 << 2;
    const UCP_OP_ATTR_FIELD_DATATYPE: u32 = 1 << 3;
    const UCP_OP_ATTR_FIELD_FLAGS: u32 = 1 << 4;
    const UCP_OP_ATTR_FIELD_REPLY_BUFFER: u32 = 1 << 5;
    const UCP_OP_ATTR_FLAG_FORCE_IMM_CMPL: u32 = 1 << 18;
    const UCP_ATOMIC_OP_ADD: c_int = 0;
    const UCP_ATOMIC_OP_SWAP: c_int = 1;
    const UCP_ATOMIC_OP_CSWAP: c_int = 2;
    const UCP_DATATYPE_SHIFT: u32 = 3;

    struct ucp_params_t {
        field_mask: u64,
        features: u64,
        request_size: usize,
        request_init: Handle,
        request_cleanup: Handle,
        tag_sender_mask: u64,
        mt_workers_shared: c_int,
        estimated_num_eps: usize,
        estimated_num_ppn: usize,
    }
    struct ucp_worker_params_t {
        field_mask: u64,
        thread_mode: c_int,
    }
    struct ucp_worker_attr_t {
        field_mask: u64,
        thread_mode: c_int,
        address_flags: u32,
        address: Handle,
        address_length: usize,
        max_am_header: usize,
    }
    struct ucp_err_handler_t {
        cb: unsafe extern "C" fn(Handle, Handle, ucs_status_t),
        arg: Handle,
    }
    struct ucp_ep_params_t {
        field_mask: u64,
        address: *const u8,
        err_mode: c_int,
        err_handler: ucp_err_handler_t,
    }
    struct ucp_mem_map_params_t {
        field_mask: u64,
        address: *mut u8,
        length: usize,
    }
    struct ucp_am_recv_param_t {
        recv_attr: u64,
    }
    struct ucp_am_handler_param_t {
        field_mask: u64,
        id: c_uint,
        flags: u32,
        cb: unsafe extern "C" fn(Handle, *const u8, usize, Handle, usize, &ucp_am_recv_param_t) -> ucs_status_t,
        arg: Handle,
    }
    struct ucp_generic_dt_ops_t {
        start_pack: extern "C" fn(Handle, Handle, usize) -> Handle,
        start_unpack: Option<extern "C" fn()>,
        packed_size: extern "C" fn(&Gather) -> usize,
        pack: unsafe extern "C" fn(&Gather, usize, *mut u8, usize) -> usize,
        unpack: Option<extern "C" fn()>,
        finish: extern "C" fn(Handle),
    }
    struct ucp_request_param_t {
        op_attr_mask: u32,
        flags: u32,
        request: Handle,
        cb: *const c_void,
        datatype: u64,
        user_data: Handle,
        reply_buffer: Handle,
    }
}

/// A struct with zeros after it, since UCX may read a field that it then ignores.
#[repr(C)]
pub struct Padded<T>(pub T, [u64; 24]);

impl<T> Padded<T> {
    pub fn new(value: T) -> Self {
        Self(value, [0; 24])
    }
}

/// One that is made for each message, whose last field in any release so far is within the padding.
#[repr(C)]
pub struct RequestParam(pub ucp_request_param_t, pub [u64; 6]);

macro_rules! functions {
    ($($name:ident($($argument:ty),*) $(-> $result:ty)?;)*) => {
        /// The library's functions. It is never unloaded.
        pub struct Api { $(pub $name: unsafe extern "C" fn($($argument),*) $(-> $result)?,)* }

        impl Api {
            /// Opens the library at `path`, or of that name in the linker's folders.
            pub fn open(path: &str) -> Result<&'static Self, String> {
                // SAFETY: the user chose the library, and these are its functions' types in every release that has them.
                unsafe {
                    let library = ferry_sys::keeping_signal_handlers(|| Library::open(Some(path), RTLD_NOW | RTLD_LOCAL));
                    let library = std::mem::ManuallyDrop::new(library.map_err(|error| error.to_string())?);
                    let lacks = |name| format!("it is not UCX {}.{} or later: it lacks {name}", OLDEST.0, OLDEST.1);
                    Ok(Box::leak(Box::new(Self {
                        $($name: *library.get(stringify!($name).as_bytes()).map_err(|_| lacks(stringify!($name)))?,)*
                    })))
                }
            }
        }
    };
}

/// The oldest release whose active messages have all that is needed.
pub const OLDEST: (u32, u32) = (1, 12);

functions! {
    ucp_get_version(&mut c_uint, &mut c_uint, &mut c_uint);
    ucm_vm_munmap(*mut u8, usize);
    ucs_status_string(c_int) -> *const c_char;
    ucp_init_version(c_uint, c_uint, &Padded<ucp_params_t>, Handle, &mut Handle) -> ucs_status_t;
    ucp_cleanup(Handle);
    ucp_context_print_info(Handle, *mut libc::FILE);
    ucp_worker_create(Handle, &Padded<ucp_worker_params_t>, &mut Handle) -> ucs_status_t;
    ucp_worker_destroy(Handle);
    ucp_worker_query(Handle, &mut Padded<ucp_worker_attr_t>) -> ucs_status_t;
    ucp_worker_print_info(Handle, *mut libc::FILE);
    ucp_worker_get_address(Handle, &mut *mut u8, &mut usize) -> ucs_status_t;
    ucp_worker_release_address(Handle, *mut u8);
    ucp_worker_set_am_recv_handler(Handle, &Padded<ucp_am_handler_param_t>) -> ucs_status_t;
    ucp_worker_progress(Handle) -> c_uint;
    ucp_worker_get_efd(Handle, &mut c_int) -> ucs_status_t;
    ucp_worker_arm(Handle) -> ucs_status_t;
    ucp_ep_create(Handle, &Padded<ucp_ep_params_t>, &mut Handle) -> ucs_status_t;
    ucp_ep_close_nbx(Handle, &RequestParam) -> Handle;
    ucp_ep_flush_nbx(Handle, &RequestParam) -> Handle;
    ucp_am_send_nbx(Handle, c_uint, *const u8, usize, *const u8, usize, &RequestParam) -> Handle;
    ucp_am_recv_data_nbx(Handle, Handle, *mut u8, usize, &RequestParam) -> Handle;
    ucp_am_data_release(Handle, Handle);
    ucp_dt_create_generic(&ucp_generic_dt_ops_t, Handle, &mut u64) -> ucs_status_t;
    ucp_dt_destroy(u64);
    ucp_request_free(Handle);
    ucp_mem_map(Handle, &Padded<ucp_mem_map_params_t>, &mut Handle) -> ucs_status_t;
    ucp_mem_unmap(Handle, Handle) -> ucs_status_t;
    ucp_rkey_pack(Handle, Handle, &mut *mut u8, &mut usize) -> ucs_status_t;
    ucp_rkey_buffer_release(*mut u8);
    ucp_ep_rkey_unpack(Handle, *const u8, &mut Handle) -> ucs_status_t;
    ucp_rkey_destroy(Handle);
    ucp_put_nbx(Handle, *const u8, usize, u64, Handle, &RequestParam) -> Handle;
    ucp_get_nbx(Handle, *mut u8, usize, u64, Handle, &RequestParam) -> Handle;
    ucp_atomic_op_nbx(Handle, c_int, *const u8, usize, u64, Handle, &RequestParam) -> Handle;
}

#[test]
fn the_header_agrees() {
    let Some(prefix) = ferry_tests::Transport::ucx_prefix() else { return };
    let more = [
        "sizeof(ucs_status_t) == 1".into(),
        format!("sizeof(ucp_request_param_t) <= {}", size_of::<RequestParam>()),
    ];
    let asserts =
        facts().into_iter().chain(more).map(|fact| format!("_Static_assert({fact}, \"as in Rust\");\n"));
    let source: String = ["#include <ucp/api/ucp.h>\n".into()].into_iter().chain(asserts).collect();
    let compiler = ferry_tests::Run::new("cc").args(["-fsyntax-only", "-xc", "-", "-I"]);
    compiler.arg(prefix.join("include")).stdin(source).passes();
}
