//! Ferry's wheel and the stock binary wheel of mpi4py, in a new environment outside the checkout.
//!
//! A part is one of mpi4py's test modules, or `ring` for no more than its ring test.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};

use super::Context;
use super::mpi4py::VERSION;
use crate::dist;
use crate::process::Checked;

/// The tests that fail through Open MPI's layer, as the names that `main.py -x` takes. The docs say why.
const OPEN_MPI_EXCEPTIONS: &[&str] = &["testRevoke", "testContiguousBigMPI", "testGetFortranInfo"];

pub fn run(context: &Context) -> Result<()> {
    let home = tempfile::tempdir()?;
    let venv = home.path();
    let wheel = dist::wheel(context.root, context.prefix, &context.folder)?;
    install_mpi4py(context, venv)?;
    pip(context, venv, "install").arg(wheel).check()?;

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

    // The wheel was built for a header without `MPI_LOGICAL1` and seven more types, and `testGetFortranInfo`
    // wants the library to lack them too. It fails in the same way on MPICH 5.0.2.
    let options = ["--quiet", "-e", "test_mpiabi"];
    python("2").arg(tests(context, venv)?).args(options).args(context.parts).check()
}

/// The stock wheel's build for Open MPI, in an environment with no MPI library, under the installation's `mpirun`.
/// A part may also be a number of ranks.
pub fn run_for_open_mpi(context: &Context) -> Result<()> {
    let venv = &context.folder.join("venv");
    install_mpi4py(context, venv)?;
    let python = |ranks| {
        let mut mpirun = context.mpirun(ranks, "shm", 3600);
        mpirun.arg(venv.join("bin/python")).env("MPI4PY_MPIABI", "openmpi").env("OPENBLAS_NUM_THREADS", "1");
        mpirun
    };
    let script = "from mpi4py import MPI; print(MPI.Get_library_version(), MPI.__file__)";
    let version = python(1).args(["-c", script]).read()?;
    ensure!(
        version.starts_with("Ferry") && version.contains("MPI.openmpi"),
        "mpi4py is another build, or loaded another library: {version}"
    );
    let (ranks, modules): (Vec<_>, Vec<_>) =
        context.parts.iter().partition(|part| part.parse::<usize>().is_ok());
    let ranks: Vec<_> = ranks.iter().filter_map(|ranks| ranks.parse().ok()).collect();
    for ranks in if ranks.is_empty() { vec![1, 2, 3] } else { ranks } {
        println!("mpi4py-ompi: {ranks} ranks");
        let exceptions = OPEN_MPI_EXCEPTIONS.iter().flat_map(|name| ["-x", name]);
        python(ranks).arg(tests(context, venv)?).arg("--quiet").args(exceptions).args(&modules).check()?;
    }
    Ok(())
}

fn install_mpi4py(context: &Context, venv: &Path) -> Result<()> {
    context.command("python3").args(["-m", "venv"]).arg(venv).check()?;
    let packages = ["numpy", &format!("mpi4py=={VERSION}")];
    pip(context, venv, "install").args(["--no-compile", "--only-binary", ":all:"]).args(packages).check()
}

/// The program that runs mpi4py's tests, which are only in its source.
fn tests(context: &Context, venv: &Path) -> Result<PathBuf> {
    let source = context.folder.join(format!("mpi4py-{VERSION}"));
    if !source.exists() {
        let options = ["--no-deps", "--no-binary", "mpi4py", &format!("mpi4py=={VERSION}")];
        pip(context, venv, "download").args(options).check()?;
        context.command("tar").args(["-xf", &format!("mpi4py-{VERSION}.tar.gz")]).check()?;
    }
    Ok(source.join("test/main.py"))
}

fn pip(context: &Context, venv: &Path, action: &str) -> Command {
    let mut pip = context.command(venv.join("bin/pip"));
    pip.args([action, "--quiet", "--disable-pip-version-check"]);
    pip
}

/// Links through the linker script that stands for a link in the wheel.
fn compiles_a_program(context: &Context, venv: &Path) -> Result<()> {
    let mut mpicc = context.command(venv.join("bin/mpicc"));
    mpicc.arg(context.root.join("examples/heat.c")).args(["-o", "heat"]).check()?;
    let output = context.command(venv.join("bin/mpiexec")).args(["-n", "2", "./heat", "3", "2"]).read()?;
    ensure!(output.contains("13.194444"), "the heat example printed:\n{output}");
    Ok(())
}
