//! The Fortran part of an installation, once for each size of default integer.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use ferry_table::{Table, fortran};

use super::Prefix;

/// The packages of the libraries.
pub const PACKAGES: &[&str] = &["ferry-fortran4", "ferry-fortran8"];

/// The size of an integer, with its library, its folder and its name in pkg-config.
const SIZES: [(usize, &str, &str, &str); 2] =
    [(4, "ferry_fortran", "", "mpi-fort"), (8, "ferry_fortran_i8", "/integer8", "mpi-fort-i8")];

/// How `mpifort` exits when there is no compiler.
const NO_COMPILER: i32 = 127;

/// Installs the libraries from Cargo's `output`, and compiles the modules if there is a compiler.
pub fn install(output: &Path, prefix: &Prefix) -> Result<()> {
    for (integer, library, folder, package) in SIZES {
        prefix.copy(&format!("lib/lib{library}.so.1"), &output.join(format!("lib{library}.so")))?;
        prefix.link(&format!("lib/lib{library}.so"), &format!("lib{library}.so.1"))?;
        let pkg_config = include_str!("../../../etc/mpi-fort.pc.in")
            .replace("@VERSION@", env!("CARGO_PKG_VERSION"))
            .replace("@INTEGER@", &integer.to_string())
            .replace("@FOLDER@", folder)
            .replace("@LIBRARY@", library);
        prefix.write(&format!("lib/pkgconfig/{package}.pc"), pkg_config.as_bytes(), 0o644)?;
    }
    install_sources(&Table::load(), 8, "include/integer8", prefix)?;
    // Without a compiler it says what to install, and the rest of Ferry is complete.
    let status = Command::new(prefix.0.join("bin/mpifort")).arg("--build-modules").status();
    let status = status.context("cannot start mpifort")?;
    ensure!(status.success() || status.code() == Some(NO_COMPILER), "the Fortran modules were not compiled");
    Ok(())
}

/// Installs `mpif.h` and the source of the modules, for default integers of `integer` bytes.
pub fn install_sources(table: &Table, integer: usize, folder: &str, prefix: &Prefix) -> Result<()> {
    prefix.write(&format!("{folder}/mpif.h"), fortran::header(table, integer).as_bytes(), 0o644)?;
    prefix.write(&format!("{folder}/mpif-ext.h"), b"! mpif.h has the extensions.\n", 0o644)?;
    prefix.write(&format!("{folder}/mpi_modules.f90"), fortran::modules(table, integer).as_bytes(), 0o644)
}
