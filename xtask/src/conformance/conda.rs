//! conda-forge's builds of h5py and PETSc for MPICH, run unchanged. They are the parts.

use anyhow::{Result, ensure};

use super::Context;
use crate::process::Checked;

const PACKAGES: &[&str] =
    &["python=3.12", "mpich", "h5py=3.16=mpi_mpich*", "petsc=3.25=real*", "petsc4py", "pytest", "pytest-mpi"];

pub fn run(context: &Context) -> Result<()> {
    let environment = context.folder.join("env");
    if !environment.join("bin/python").exists() {
        let mut micromamba = context.command("micromamba");
        micromamba
            .args(["create", "-qy", "-c", "conda-forge", "-p"])
            .arg(&environment)
            .args(PACKAGES)
            .check()?;
    }
    let python = |ranks, transport| {
        let mut mpirun = context.mpirun(ranks, transport, 600);
        mpirun.arg(environment.join("bin/python")).env("OMP_NUM_THREADS", "1");
        mpirun
    };
    for part in context.parts(&["h5py", "petsc"])? {
        let script = context.root.join(format!("tests/programs/packaged/use_{part}.py"));
        for (ranks, transport) in [(4, "shm"), (3, "tcp")] {
            let output = python(ranks, transport).arg(&script).read()?;
            ensure!(output.starts_with("Ferry"), "{part} did not run on Ferry:\n{output}");
            print!("conda: {ranks} ranks over {transport}: {output}");
        }
        if part == "h5py" {
            let own_tests =
                ["-m", "pytest", "-q", "--with-mpi", "-m", "mpi", "--pyargs", "h5py.tests.test_file"];
            python(2, "shm").args(own_tests).args(["-p", "no:cacheprovider"]).check()?;
        }
    }
    Ok(())
}
