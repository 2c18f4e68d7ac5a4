//! Compiles programs with an installation's wrappers, and runs them under its `mpirun`.
//!
//! ```text
//! let ring = Program::new("p2p/ring.c");
//! for transport in Transport::all() {
//!     ring.job(4).over(transport).arg("1000").passes();
//! }
//! ```

#![forbid(unsafe_code)]

mod callgrind;
mod cluster;
mod guest;
mod job;
mod ofi;
mod plugin;
mod program;
mod run;
mod ucx;

use std::env;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

pub use callgrind::Callgrind;
pub use cluster::Cluster;
pub use guest::Guest;
pub use job::{Job, Transport};
pub use plugin::Plugin;
pub use program::Program;
pub use run::{Outcome, Run, Running};
pub use tempfile::TempDir;

/// The folder of the installation under test.
///
/// `cargo xtask test` names it in `FERRY_TEST_PREFIX`. Under plain `cargo test`, one is made.
pub fn prefix() -> &'static Path {
    static PREFIX: LazyLock<PathBuf> = LazyLock::new(|| {
        env::var_os("FERRY_TEST_PREFIX").map(PathBuf::from).unwrap_or_else(|| {
            let prefix = target().join("install/dev");
            let mut install = Command::new(env!("CARGO"));
            install
                .current_dir(root())
                .args(["xtask", "install", "--profile", "dev", "--prefix"])
                .arg(&prefix);
            assert!(install.status().unwrap().success(), "{install:?} failed");
            prefix
        })
    });
    &PREFIX
}

/// The top of the checkout.
pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// Cargo's output folder, in which tests may keep what is slow to build.
pub fn target() -> PathBuf {
    // A test program lies in `target/PROFILE/deps`.
    env::current_exe().unwrap().ancestors().nth(3).unwrap().to_owned()
}

/// A run of one of the installation's programs, such as `mpirun` or `ferry-info`.
pub fn tool(name: &str) -> Run {
    Run::new(prefix().join("bin").join(name))
}

/// A new folder, which is removed when it is dropped.
pub fn scratch() -> TempDir {
    TempDir::with_prefix("ferry-test-").unwrap()
}

/// Says that the calling test, which should then return, cannot run here. Under `CI=true` it fails.
#[track_caller]
#[allow(clippy::explicit_write)]
pub fn skip(reason: &str) {
    assert!(env::var_os("CI").is_none_or(|value| value != "true"), "CI may skip no test: {reason}");
    let thread = std::thread::current();
    // Not `eprintln!`, whose text the test runner hides when the test passes.
    writeln!(std::io::stderr(), "SKIPPED {}: {reason}", thread.name().unwrap_or("a test")).unwrap();
}

/// Whether `program` is on the path. If not, [`skip`]s and names the system `package` that has it.
#[track_caller]
#[must_use]
pub fn have(program: &str, package: &str) -> bool {
    let path = env::var_os("PATH").unwrap_or_default();
    let found = env::split_paths(&path).any(|folder| folder.join(program).is_file());
    if !found {
        skip(&format!("{program} is missing; install {package}"));
    }
    found
}

/// Whether there is a file at `path`. If not, [`skip`]s and names the system `package` that has it.
#[track_caller]
#[must_use]
pub fn have_file(path: impl AsRef<Path>, package: &str) -> bool {
    let found = path.as_ref().exists();
    if !found {
        skip(&format!("{} is missing; install {package}", path.as_ref().display()));
    }
    found
}

/// Whether the C compiler finds a library such as `libz.so`. If not, [`skip`]s and names its `package`.
#[track_caller]
#[must_use]
pub fn have_library(name: &str, package: &str) -> bool {
    // It prints the name unchanged if it does not.
    have_file(Run::new("cc").arg(format!("-print-file-name={name}")).passes().stdout.trim_end(), package)
}

/// The folder of another MPI library, in `MPI_PEERS`. Without it, [`skip`]s and names conda-forge's `package`.
#[track_caller]
pub fn peer(name: &str, package: &str) -> Option<PathBuf> {
    let usual = || env::home_dir().unwrap_or_default().join(".cache/mpi-peers");
    let folder = env::var_os("MPI_PEERS").map_or_else(usual, PathBuf::from).join(name);
    let how = format!("it with micromamba create -c conda-forge {package} -p {}", folder.display());
    have_file(folder.join("bin/mpicc"), &how).then_some(folder)
}
