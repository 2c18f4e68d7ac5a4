//! The libraries and headers of other libraries' ABIs, and the auditor that leads programs to them.
//!
//! A layer's first soname has every function. Its others are empty libraries that depend on it, since a wheel
//! holds no links.

use std::path::Path;
use std::process::Command;

use anyhow::Result;
use ferry_table::{Abi, Table};

use super::{Prefix, Profile, install_headers};
use crate::process::Checked;
use crate::workspace::Workspace;

/// The packages of the layers.
pub const PACKAGES: &[&str] = &["ferry-mpich", "ferry-ompi"];

/// Installs the layers from Cargo's `output` folder.
pub(super) fn install(output: &Path, prefix: &Prefix) -> Result<()> {
    let folder = tempfile::tempdir_in(output)?;
    let (stand_in, empty) = (folder.path().join("stand-in.so"), folder.path().join("empty.so"));
    for abi in Abi::FOREIGN {
        let (name, mut sonames) = (abi.name(), abi.sonames());
        let real = sonames.next().unwrap_or_default();
        prefix.copy(&format!("lib/{real}"), &output.join(format!("libferry_{name}.so")))?;
        prefix.link(&format!("lib/libmpi_{name}.so"), real)?;
        // The linker records a dependency by its soname, so it is shown one that has the path for that.
        empty_library(&stand_in, &format!("$ORIGIN/{real}")).check()?;
        for soname in sonames {
            empty_library(&empty, soname).arg("-Wl,--no-as-needed").arg(&stand_in).check()?;
            prefix.copy(&format!("lib/{soname}"), &empty)?;
        }
        install_headers(&Table::load_for(abi), &format!("include/{name}"), prefix)?;
    }
    Ok(())
}

/// It is optimised in every installation, since only that leaves it with nothing to link.
pub(super) fn install_auditor(workspace: &Workspace, prefix: &Prefix) -> Result<()> {
    let mut cargo = workspace.cargo("rustc");
    cargo.args(["--release", "--package", "ferry-audit", "--lib", "--crate-type", "cdylib", "--"]);
    cargo.args(["-Cpanic=abort", "-Clink-arg=-nostartfiles", "-Clink-arg=-Wl,-z,defs"]).check()?;
    prefix.copy("lib/libferry_audit.so", &Profile::Release.output(workspace).join("libferry_audit.so"))
}

fn empty_library(file: &Path, soname: &str) -> Command {
    let mut cc = Command::new("cc");
    cc.args(["-shared", "-nostdlib", "-Wa,--noexecstack", "-xassembler", "/dev/null", "-xnone", "-o"])
        .arg(file);
    cc.arg(format!("-Wl,-soname,{soname}"));
    cc
}
