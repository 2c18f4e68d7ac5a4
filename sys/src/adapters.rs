//! The host's RDMA adapters, and what a process must arrange before it opens one.

use std::path::Path;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::topology::Cpus;

/// Where the kernel lists the adapters that libibverbs drives.
pub const VERBS: &str = "/sys/class/infiniband";
/// The same for Slingshot.
pub const CXI: &str = "/sys/class/cxi";
/// The same for Aries.
pub const GNI: &str = "/sys/class/gni";

/// One of them.
#[derive(Clone, Debug)]
pub struct Adapter {
    /// Such as `mlx5_0`.
    pub name: String,
    /// Whether it is on the NUMA node of some CPU that this process may use, or the kernel does not say.
    pub is_near: bool,
}

/// Those of one class. Finding them takes microseconds, and asking a network's library up to a second.
pub fn list(class: impl AsRef<Path>) -> Vec<Adapter> {
    let adapter = |entry: std::fs::DirEntry| {
        let list = std::fs::read_to_string(entry.path().join("device/local_cpulist")).ok();
        let both = list.and_then(|list| list.parse::<Cpus>().ok()).zip(Cpus::binding().ok());
        let is_near = both.is_none_or(|(local, binding)| binding.iter().any(|cpu| local.contains(cpu)));
        Adapter { name: entry.file_name().to_string_lossy().into(), is_near }
    };
    class.as_ref().read_dir().into_iter().flatten().flatten().map(adapter).collect()
}

/// Raises the soft limit on locked memory to the hard one, since an adapter's queues and buffers count against it.
pub fn allow_locked_memory() {
    let maximum = getrlimit(Resource::Memlock).maximum;
    // What this leaves too low is reported when it is reached.
    let _ = setrlimit(Resource::Memlock, Rlimit { current: maximum, maximum });
}

/// The limit on locked memory, in bytes.
pub fn locked_memory() -> Option<usize> {
    getrlimit(Resource::Memlock).current?.try_into().ok()
}

/// What that can be raised to.
pub fn most_locked_memory() -> Option<usize> {
    getrlimit(Resource::Memlock).maximum?.try_into().ok()
}

/// Words to add to a failure of an adapter, if that limit may be its cause.
pub fn locked_memory_note() -> String {
    locked_memory().map_or_else(String::new, |bytes| {
        format!("; locked memory is limited to {} KiB, so try raising `ulimit -l`", bytes >> 10)
    })
}
