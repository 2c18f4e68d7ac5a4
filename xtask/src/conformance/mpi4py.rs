//! mpi4py's own tests, on an mpi4py built with Ferry's `mpicc`.
//!
//! A part is a job, such as `shm:3`, or a test module, such as `test_p2p_buf`.

use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};

use super::Context;
use crate::process::Checked;

pub const VERSION: &str = "4.1.2";

/// The jobs that run when none is named, each as a transport and a number of ranks.
const JOBS: &[&str] = &["shm:1", "shm:2", "shm:3", "tcp:2", "quic:2", "ofi:2"];

pub fn run(context: &Context) -> Result<()> {
    let python = context.folder.join("venv/bin/python");
    let source = context.folder.join(format!("mpi4py-{VERSION}"));
    if !source.exists() {
        build(context, &python)?;
    }
    let (jobs, modules): (Vec<&str>, Vec<&str>) =
        context.parts.iter().map(String::as_str).partition(|part| part.contains(':'));
    let mut failed = Vec::new();
    for job in if jobs.is_empty() { JOBS } else { &jobs } {
        let (transport, ranks) = job.split_once(':').unwrap_or_default();
        println!("mpi4py: {ranks} ranks over {transport}");
        let mut mpirun = context.mpirun(ranks.parse()?, transport, 3600);
        // One build serves every installation, since they share the standard ABI.
        mpirun.env("LD_LIBRARY_PATH", context.prefix.join("lib")).env("OPENBLAS_NUM_THREADS", "1");
        mpirun.env("FI_PROVIDER", "tcp").env("FI_TCP_IFACE", "lo");
        mpirun.arg(&python).arg(source.join("test/main.py")).arg("--quiet").args(&modules);
        if !mpirun.status()?.success() {
            failed.push(*job);
        }
    }
    ensure!(failed.is_empty(), "in {}", failed.join(", "));
    Ok(())
}

/// Builds mpi4py into a virtual environment, and then unpacks its source, which holds the tests.
fn build(context: &Context, python: &Path) -> Result<()> {
    context.command("python3").args(["-m", "venv", "venv"]).check()?;
    let pip = |action: &str| {
        let mut pip = context.command(python);
        pip.args(["-m", "pip", action, "--quiet", "--disable-pip-version-check", "--no-binary", "mpi4py"]);
        pip.env("MPI4PY_BUILD_MPICC", context.prefix.join("bin/mpicc")).env("CFLAGS", "-O0 -g0");
        pip
    };
    pip("download").args(["--no-deps", &format!("mpi4py=={VERSION}")]).check()?;
    let archive = context.folder.join(format!("mpi4py-{VERSION}.tar.gz"));
    pip("install").arg("--no-cache-dir").arg(&archive).args(["numpy", "setuptools"]).check()?;
    context.command("tar").arg("-xf").arg(&archive).check()?;
    Ok(fs::remove_file(archive)?)
}
