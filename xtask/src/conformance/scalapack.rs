//! Debian's ScaLAPACK test programs for MPICH, run unchanged on 4 ranks. The parts are the programs.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;

use anyhow::{Result, ensure};

use super::Context;
use crate::process::Checked;

/// They are unpacked, not installed.
const PACKAGES: &[&str] =
    &["scalapack-mpi-test", "scalapack-test-common", "libscalapack-mpich2.2", "libblas3", "liblapack3"];

pub fn run(context: &Context) -> Result<()> {
    let lib = context
        .debian_binaries("root", PACKAGES)?
        .join(format!("usr/lib/{}-linux-gnu", std::env::consts::ARCH));
    let library_path = std::env::join_paths([&lib, &lib.join("blas"), &lib.join("lapack")])?;
    let tests = lib.join("scalapack/mpich-tests");
    let mut programs = [programs_in(&tests)?, programs_in(&tests.join("PBLAS"))?].concat();
    programs.sort();
    let names: Vec<_> = programs.iter().map(|(name, _)| name.as_str()).collect();
    let chosen = context.parts(&names)?;
    let correction = build_correction(context)?;

    let mut failed = Vec::new();
    for (name, folder) in programs.iter().filter(|(name, _)| chosen.contains(&name.as_str())) {
        let mut mpirun = context.mpirun(4, "shm", 900);
        mpirun.arg(folder.join(name)).current_dir(folder.join(if is_blacs(name) { "BLACS" } else { "" }));
        let output = mpirun.env("LD_PRELOAD", &correction).env("LD_LIBRARY_PATH", &library_path).output()?;
        let report = String::from_utf8_lossy(&output.stdout);
        fs::write(context.folder.join(format!("{name}.log")), [&output.stdout[..], &output.stderr].concat())?;
        let passed = is_right(name, output.status, &report);
        println!("scalapack: {name} {}", if passed { "passed" } else { "FAILED" });
        failed.extend((!passed).then_some(name.as_str()));
    }
    ensure!(failed.is_empty(), "{}; the logs are in {}", failed.join(", "), context.folder.display());
    Ok(())
}

/// Builds the library that corrects a fault of ScaLAPACK's own. Its source says which.
fn build_correction(context: &Context) -> Result<PathBuf> {
    let source = context.root.join("tests/conformance/scalapack_estimate.c");
    let library = context.folder.join("estimate.so");
    context.command("cc").args(["-shared", "-fPIC", "-o"]).arg(&library).arg(source).check()?;
    Ok(library)
}

/// The programs exit with 0 whatever they find, so this reads their reports.
fn is_right(name: &str, status: ExitStatus, report: &str) -> bool {
    if is_blacs(name) {
        // Its last test is of `BLACS_ABORT`, so it never prints its summary.
        let is_clean = |line: &str| !line.contains("FAILED") || line.trim_end().ends_with(" 0 FAILED.");
        return report.contains("test is for BLACS_ABORT")
            && report.lines().all(is_clean)
            && !status.success();
    }
    let tells_of_failure = |line: &str| match *line.split_whitespace().collect::<Vec<_>>() {
        ["SUBROUTINE", ..] => false,
        ["|", _, _, _, failures, _] | [failures, "tests", "completed", "and", "failed" | "failed.", ..] => {
            failures != "0"
        }
        _ => line.contains("FAIL") || line.contains("has failed") || line.contains("failed, INFO"),
    };
    status.success() && report.to_lowercase().contains("passed") && !report.lines().any(tells_of_failure)
}

fn is_blacs(name: &str) -> bool {
    name.ends_with("btest")
}

/// The names of the test programs in a folder, each with the folder.
fn programs_in(folder: &Path) -> Result<Vec<(String, PathBuf)>> {
    let names = fs::read_dir(folder)?.flatten().filter_map(|entry| entry.file_name().into_string().ok());
    let tests = names.filter(|name| name.starts_with('x') || name.ends_with("tst"));
    Ok(tests.map(|name| (name, folder.to_owned())).collect())
}
