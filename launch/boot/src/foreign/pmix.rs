//! PMIx, as offered by Open MPI's mpirun and by `srun --mpi=pmix`.
//!
//! The client library is opened at run time, and only calls and layouts that have stood since
//! PMIx 2.0 are used.

use std::ffi::{CStr, CString, c_char, c_int};
use std::ptr::{null, null_mut};

use ferry_control::params::PMIX_LIBRARY;
use ferry_core::{Error, with_signals_blocked};
use ferry_mca::Params;
use libloading::Library;

use super::{Identity, Launcher, claim};
use crate::Member;
use crate::singleton;

const RANK_WILDCARD: u32 = u32::MAX - 1;
const SCOPE_GLOBAL: u8 = 3;
const TYPE_BOOL: u16 = 1;
const TYPE_UINT32: u16 = 14;
const TYPE_BYTE_OBJECT: u16 = 27;

pub fn join(params: &Params) -> Result<Option<Box<dyn Member>>, Error> {
    let (Some(namespace), Some(rank)) = (std::env::var_os("PMIX_NAMESPACE"), std::env::var_os("PMIX_RANK"))
    else {
        return Ok(None);
    };
    if !claim::take(("pmix", namespace, rank)) {
        return singleton::alone().map(Some);
    }
    let path = params.get(&PMIX_LIBRARY)?.text;
    let mut client = Client::open(&path).map_err(|error| {
        format!(
            "the launcher speaks PMIx, but its library cannot be used: {error}; install libpmix, or name the \
             file in FERRY_MCA_boot_pmix_library"
        )
    })?;
    // This starts the library's progress thread.
    // SAFETY: `me` is a `pmix_proc_t` to fill in, and there are no directives.
    let status = with_signals_blocked(|| unsafe { (client.init)(&mut client.me, null(), 0) });
    client.check("PMIx_Init", status)?;
    let identity = Identity {
        rank: client.me.rank,
        size: client.number(RANK_WILDCARD, c"pmix.job.size")?,
        app_number: client.number(client.me.rank, c"pmix.appnum").unwrap_or(0),
    };
    super::join(Box::new(client), identity, params).map(Some)
}

/// `pmix_proc_t`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Proc {
    namespace: [u8; 256],
    rank: u32,
}

/// `pmix_value_t`.
#[repr(C)]
struct Value {
    kind: u16,
    data: Data,
}

#[repr(C)]
union Data {
    flag: bool,
    uint32: u32,
    bytes: Bytes,
    /// The largest member in C, `pmix_envar_t`.
    whole: [usize; 3],
}

/// `pmix_byte_object_t`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Bytes {
    start: *const u8,
    length: usize,
}

/// `pmix_info_t`.
#[repr(C)]
struct Info {
    key: [u8; 512],
    flags: u32,
    value: Value,
}

struct Client {
    me: Proc,
    init: unsafe extern "C" fn(*mut Proc, *const Info, usize) -> c_int,
    put: unsafe extern "C" fn(u8, *const c_char, *const Value) -> c_int,
    commit: unsafe extern "C" fn() -> c_int,
    fence: unsafe extern "C" fn(*const Proc, usize, *const Info, usize) -> c_int,
    get: unsafe extern "C" fn(*const Proc, *const c_char, *const Info, usize, *mut *mut Value) -> c_int,
    abort: unsafe extern "C" fn(c_int, *const c_char, *const Proc, usize) -> c_int,
    finalize: unsafe extern "C" fn(*const Info, usize) -> c_int,
    error_string: unsafe extern "C" fn(c_int) -> *const c_char,
}

impl Client {
    fn open(path: &str) -> Result<Self, libloading::Error> {
        // SAFETY: the user vouches for the library, which is never closed. The types are `pmix.h`'s.
        unsafe {
            let library = Box::leak(Box::new(Library::new(path)?));
            Ok(Self {
                me: Proc { namespace: [0; 256], rank: 0 },
                init: *library.get(b"PMIx_Init")?,
                put: *library.get(b"PMIx_Put")?,
                commit: *library.get(b"PMIx_Commit")?,
                fence: *library.get(b"PMIx_Fence")?,
                get: *library.get(b"PMIx_Get")?,
                abort: *library.get(b"PMIx_Abort")?,
                finalize: *library.get(b"PMIx_Finalize")?,
                error_string: *library.get(b"PMIx_Error_string")?,
            })
        }
    }

    fn number(&self, rank: u32, key: &CStr) -> Result<u32, Error> {
        let data = self.fetch(rank, key, TYPE_UINT32)?;
        // SAFETY: `fetch` checked the type.
        Ok(unsafe { data.uint32 })
    }

    /// The caller owns whatever the data points to.
    fn fetch(&self, rank: u32, key: &CStr, kind: u16) -> Result<Data, Error> {
        let mut found = null_mut();
        // SAFETY: the arguments outlive the call, and there are no directives.
        let status = unsafe { (self.get)(&Proc { rank, ..self.me }, key.as_ptr(), null(), 0, &mut found) };
        self.check(&format!("PMIx_Get of {key:?}"), status)?;
        // SAFETY: on success the library gives the caller a value from `malloc`.
        let value = unsafe {
            let value = found.read();
            libc::free(found.cast());
            value
        };
        if value.kind != kind {
            return Err(format!("PMIx gave {key:?} the type {}, not {kind}", value.kind).into());
        }
        Ok(value.data)
    }

    fn check(&self, call: &str, status: c_int) -> Result<(), Error> {
        if status == 0 {
            return Ok(());
        }
        // SAFETY: the library has a constant string for any status.
        let text = unsafe { CStr::from_ptr((self.error_string)(status)) };
        Err(format!("{call} failed with {}", text.to_string_lossy()).into())
    }
}

impl Launcher for Client {
    fn put(&self, key: &str, value: &[u8]) -> Result<(), Error> {
        let key = CString::new(format!("ferry.{key}"))?;
        let bytes = Bytes { start: value.as_ptr(), length: value.len() };
        let value = Value { kind: TYPE_BYTE_OBJECT, data: Data { bytes } };
        // SAFETY: the library copies the key and the value before it returns.
        self.check("PMIx_Put", unsafe { (self.put)(SCOPE_GLOBAL, key.as_ptr(), &value) })?;
        // SAFETY: the library is initialised.
        self.check("PMIx_Commit", unsafe { (self.commit)() })
    }

    fn fence(&self) -> Result<(), Error> {
        const COLLECT: &[u8] = b"pmix.collect";
        let mut info =
            Info { key: [0; 512], flags: 0, value: Value { kind: TYPE_BOOL, data: Data { whole: [0; 3] } } };
        info.key[..COLLECT.len()].copy_from_slice(COLLECT);
        info.value.data.flag = true;
        // SAFETY: the arguments are arrays of one element, which outlive the call.
        self.check("PMIx_Fence", unsafe {
            (self.fence)(&Proc { rank: RANK_WILDCARD, ..self.me }, 1, &info, 1)
        })
    }

    fn get(&self, rank: u32, key: &str) -> Result<Vec<u8>, Error> {
        let data = self.fetch(rank, &CString::new(format!("ferry.{key}"))?, TYPE_BYTE_OBJECT)?;
        // SAFETY: `fetch` checked the type, and the bytes are from `malloc` and ours, or null.
        unsafe {
            let Bytes { start, length } = data.bytes;
            let bytes =
                if start.is_null() { Vec::new() } else { std::slice::from_raw_parts(start, length).to_vec() };
            libc::free(start.cast_mut().cast());
            Ok(bytes)
        }
    }

    fn abort(&self, status: u8) {
        // SAFETY: the message is a C string, and no processes means the whole job.
        unsafe { (self.abort)(status.into(), c"the job was aborted".as_ptr(), null(), 0) };
    }

    fn finalize(&self) {
        // SAFETY: the library is initialised, and there are no directives.
        unsafe { (self.finalize)(null(), 0) };
    }
}
