//! An emulated machine, made by `tests/testbed/with-kernel`.

use std::env;
use std::path::PathBuf;
use std::time::Duration;

use crate::{Run, have, prefix, root, skip};

/// Emulation is slow, and other tests share the processor meanwhile.
const LIMIT: Duration = Duration::from_secs(400);

/// A kernel with an RDMA adapter, `rxe0`, and one NFS export mounted at both `/nfs/a` and `/nfs/b`.
/// It lasts for one command, which sees the host's files but cannot change them.
pub struct Guest(PathBuf);

impl Guest {
    /// Where the guest's packages have not been fetched, this [`skip`]s the test.
    #[track_caller]
    pub fn new() -> Option<Self> {
        let cache = env::home_dir().unwrap_or_default().join(".cache/ferry/guest");
        if !cache.join("ready").exists() || !rustix::process::geteuid().is_root() {
            skip("the emulated guest needs root, and its packages; run tests/testbed/with-kernel once");
            return None;
        }
        have("rdma", "iproute2").then_some(Self(cache))
    }

    /// A bash script, which stops at its first failing command. The installation is first on its path.
    /// All that it prints is on standard output.
    pub fn script(&self, script: &str) -> Run {
        let path = format!("{}:{}", prefix().join("bin").display(), env::var("PATH").unwrap());
        Run::new(root().join("tests/testbed/with-kernel"))
            .arg(format!("set -euo pipefail\n{script}"))
            .env("PATH", path)
            .env("CACHE", &self.0)
            .env("LIMIT", LIMIT.as_secs().to_string())
            .timeout(LIMIT + Duration::from_secs(10))
    }
}
