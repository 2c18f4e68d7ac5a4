//! `cargo xtask sanitize`: the convertors' tests under AddressSanitizer.

use anyhow::Result;

use crate::process::Checked;
use crate::workspace::Workspace;

/// Carries out the task.
pub fn run(workspace: &Workspace) -> Result<()> {
    let mut cargo = workspace.cargo("test");
    cargo.env("RUSTC_BOOTSTRAP", "1").env("RUSTFLAGS", "-Zsanitizer=address");
    // Naming the target keeps the flag away from build scripts and macros, and the output apart.
    cargo.args(["--tests", "--package", "ferry-convertor", "--target", "host-tuple"]).check()
}
