//! Ferry's wheel and the stock binary wheel of mpi4py, in a new environment outside the checkout.
//!
//! A part is one of mpi4py's test modules, or `ring` for no more than its ring test.

use std::path::Path;

use anyhow::{Result, ensure};

use super::Context;
use super::mpi4py::VERSION;
use crate::dist;
use crate::process::Checked;

pub fn run(context: &Context) -> Result<()> {
    let home = tempfile::tempdir()?;
    let venv = home.path();
    context.command("python3").args(["-m", "venv"]).arg(venv).check()?;
    let mpi4py = format!("mpi4py=={VERSION}");
    let pip = |action: &str| {
        let mut pip = context.command(venv.join("bin/pip"));
        pip.args([action, "--quiet", "--disable-pip-version-check"]);
        pip
    };
    let wheel = dist::wheel(context.root, context.prefix, &context.folder)?;
    pip("install").args(["--no-compile", "--only-binary", ":all:", "numpy", &mpi4py]).arg(wheel).check()?;

    let python = |ranks: &str| {
        let mut mpirun = context.command(venv.join("bin/mpirun"));
        mpirun.args(["-n", ranks, "--timeout", "3600"]).arg(venv.join("bin/python"));
        mpirun.env("OPENBLAS_NUM_THREADS", "1");
        mpirun
    };
    let version = python("1").args(["-m", "mpi4py", "--mpi-lib-version"]).read()?;
    ensure!(version.starts_with("Ferry"), "mpi4py loaded another library: {version}");
    print!("wheel: {}", python("4").args(["-m", "mpi4py.bench", "ringtest"]).read()?);
    compiles_a_program(context, venv)?;
    if context.parts == ["ring"] {
        return Ok(());
    }

    let source = context.folder.join(format!("mpi4py-{VERSION}"));
    if !source.exists() {
        pip("download").args(["--no-deps", "--no-binary", "mpi4py", &mpi4py]).check()?;
        context.command("tar").args(["-xf", &format!("mpi4py-{VERSION}.tar.gz")]).check()?;
    }
    // The wheel was built for a header without `MPI_LOGICAL1` and seven more types, and `testGetFortranInfo`
    // wants the library to lack them too. It fails in the same way on MPICH 5.0.2.
    let options = ["--quiet", "-e", "test_mpiabi"];
    python("2").arg(source.join("test/main.py")).args(options).args(context.parts).check()
}

/// Links through the linker script that stands for a link in the wheel.
fn compiles_a_program(context: &Context, venv: &Path) -> Result<()> {
    let mut mpicc = context.command(venv.join("bin/mpicc"));
    mpicc.arg(context.root.join("examples/heat.c")).args(["-o", "heat"]).check()?;
    let output = context.command(venv.join("bin/mpiexec")).args(["-n", "2", "./heat", "3", "2"]).read()?;
    ensure!(output.contains("13.194444"), "the heat example printed:\n{output}");
    Ok(())
}
