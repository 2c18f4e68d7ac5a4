//! The libraries of MPICH's ABI.
//!
//! `libmpi.so.12` has every function. Its other names are empty libraries that depend on it: a loaded
//! library answers only to its soname, so links would not do for `mpirun --abi mpich`, which preloads them.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;

use super::Prefix;
use crate::process::Checked;

/// Each empty library's folder and soname, and where it finds `libmpi.so.12`.
///
/// Preloading the last instead of the real one leaves the program's own libraries first in the search
/// for symbols, so that a profiler among them still sees each call.
const OTHER_NAMES: &[(&str, &str, &str)] = &[
    ("lib", "libmpifort.so.12", "$ORIGIN/libmpi.so.12"),
    ("lib", "libmpich.so.12", "$ORIGIN/libmpi.so.12"),
    ("lib", "libmpichfort.so.12", "$ORIGIN/libmpi.so.12"),
    ("lib/ferry", "libmpi.so.12", "$ORIGIN/../libmpi.so.12"),
];

/// Installs the layer from Cargo's `output` folder.
pub(super) fn install(output: &Path, prefix: &Prefix) -> Result<()> {
    prefix.copy("lib/libmpi.so.12", &output.join("libferry_mpich.so"))?;
    let folder = output.join(format!("mpich-names.{}", std::process::id()));
    fs::create_dir_all(&folder)?;
    let (stand_in, empty) = (folder.join("stand-in.so"), folder.join("empty.so"));
    for (place, soname, real) in OTHER_NAMES {
        // The linker records a dependency by its soname, so it is shown one that has the path for that.
        empty_library(&stand_in, real).check()?;
        empty_library(&empty, soname).arg("-Wl,--no-as-needed").arg(&stand_in).check()?;
        prefix.copy(&format!("{place}/{soname}"), &empty)?;
    }
    Ok(fs::remove_dir_all(folder)?)
}

fn empty_library(file: &Path, soname: &str) -> Command {
    let mut cc = Command::new("cc");
    cc.args(["-shared", "-nostdlib", "-Wa,--noexecstack", "-xassembler", "/dev/null", "-xnone", "-o"])
        .arg(file);
    cc.arg(format!("-Wl,-soname,{soname}"));
    cc
}
