//! What a program can ask about its surroundings at any time.

use std::ffi::{CStr, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::time::{ClockId, Timespec, clock_getres, clock_gettime};

/// `MPI_Get_library_version`.
pub const LIBRARY_VERSION: &str = concat!("Ferry ", env!("CARGO_PKG_VERSION"), " (MPI 5.0)");

/// `MPI_Wtime`.
pub fn wtime() -> f64 {
    seconds(clock_gettime(ClockId::Monotonic))
}

/// `MPI_Wtick`.
pub fn wtick() -> f64 {
    seconds(clock_getres(ClockId::Monotonic))
}

/// `MPI_Get_processor_name`.
pub fn processor_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into()
}

/// For a runtime that is linked into a program, and so lies in no installation: takes plugins and
/// settings from the one that mpirun names, or else from `/usr/local`.
pub fn adopt_launchers_installation() {
    ADOPTED
        .get_or_init(|| std::env::var_os(ferry_boot::PREFIX_VARIABLE).unwrap_or("/usr/local".into()).into());
}

static ADOPTED: std::sync::OnceLock<PathBuf> = std::sync::OnceLock::new();

/// The installation: the folder above the one that holds this library.
pub(crate) fn prefix() -> PathBuf {
    if let Some(prefix) = ADOPTED.get() {
        return prefix.clone();
    }
    let mut found = std::mem::MaybeUninit::<libc::Dl_info>::zeroed();
    // SAFETY: `dladdr` fills in `found`, whose file name is null or a C string that stays.
    let file = unsafe {
        libc::dladdr(prefix as *const _, found.as_mut_ptr());
        found.assume_init().dli_fname.as_ref().map_or(c"", |name| CStr::from_ptr(name))
    };
    let file = Path::new(OsStr::from_bytes(file.to_bytes())).canonicalize().unwrap_or_default();
    file.ancestors().nth(2).unwrap_or(Path::new("/")).into()
}

fn seconds(time: Timespec) -> f64 {
    time.tv_sec as f64 + time.tv_nsec as f64 * 1e-9
}
