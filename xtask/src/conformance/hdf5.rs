//! Parallel HDF5, built with Ferry's `mpicc`. Its parts are programs of HDF5's `testpar` folder.

use std::fs::{self, File};
use std::path::Path;
use std::process::Command;
use std::thread;

use anyhow::{Context as _, Result, ensure};

use super::Context;
use crate::process::Checked;

/// Each program, with what it prints when all is well.
const PROGRAMS: &[(&str, &str)] =
    &[("testphdf5", "PHDF5 tests finished with no errors"), ("t_mpi", "MPI tests finished with no errors")];

/// As in HDF5's own `make check`.
const RANKS: usize = 6;

const CONFIGURATION: &[&str] = &[
    "--enable-parallel",
    "--enable-optimization=none",
    "--disable-dependency-tracking",
    "--disable-shared",
    "--disable-hl",
    "--disable-tools",
    "CFLAGS=-O0 -w",
];

pub fn run(context: &Context) -> Result<()> {
    let source = context.debian_source("hdf5")?;
    if !source.join("src/Makefile").exists() {
        let mut configure = context.command("sh");
        configure.current_dir(&source).arg("./configure").args(CONFIGURATION);
        logged(context, "configure", configure.env("CC", context.prefix.join("bin/mpicc")))?;
    }
    for name in context.parts(&PROGRAMS.iter().map(|program| program.0).collect::<Vec<_>>())? {
        let program = source.join("testpar").join(name);
        if !program.exists() {
            make(context, &source.join("src"), "all")?;
            make(context, &source.join("test"), "libh5test.la")?;
            make(context, &source.join("testpar"), name)?;
        }
        let mut mpirun = context.mpirun(RANKS, "shm", 1800);
        // One build serves every installation, since they share the standard ABI.
        mpirun.env("LD_LIBRARY_PATH", context.prefix.join("lib")).arg(program);
        let output = logged(context, name, &mut mpirun)?;
        let succeeded = PROGRAMS.iter().any(|program| program.0 == name && output.contains(program.1));
        ensure!(succeeded, "see {name}.log in {}", context.folder.display());
        println!("hdf5: {name} passed on {RANKS} ranks");
    }
    Ok(())
}

fn make(context: &Context, folder: &Path, target: &str) -> Result<()> {
    let mut make = context.command("make");
    make.current_dir(folder).arg(format!("--jobs={}", thread::available_parallelism()?));
    logged(context, "make", make.arg(target)).map(drop)
}

/// Runs a command, and returns its output, which is also kept in `<name>.log`.
fn logged(context: &Context, name: &str, command: &mut Command) -> Result<String> {
    let path = context.folder.join(format!("{name}.log"));
    let log = File::create(&path)?;
    command
        .stdout(log.try_clone()?)
        .stderr(log)
        .check()
        .with_context(|| format!("see {}", path.display()))?;
    Ok(String::from_utf8_lossy(&fs::read(path)?).into())
}
