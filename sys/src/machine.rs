//! What tells this host from others.

/// The kernel's name for this host, which need not resolve.
pub fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

/// Equal for the processes of one kernel that can reach each other's abstract Unix sockets.
pub fn network_namespace() -> u64 {
    rustix::fs::stat("/proc/self/ns/net").map_or(0, |file| file.st_ino)
}

/// Equal for processes that share both a kernel and a network namespace.
pub fn identity() -> Vec<u8> {
    let boot = std::fs::read("/proc/sys/kernel/random/boot_id").unwrap_or_default();
    [&boot[..], &network_namespace().to_le_bytes()].concat()
}
