//! A Ferry program started by MPICH's and Open MPI's launchers, on two private hosts. This needs root.

use anyhow::{Result, ensure};

use super::Context;
use crate::process::Checked;

pub fn run(context: &Context) -> Result<()> {
    let (programs, program) = (context.root.join("tests/programs"), context.folder.join("fate"));
    let mut compiler = context.tool("mpicc");
    compiler.arg("-I").arg(&programs).arg(programs.join("launch/fate.c")).arg("-o").arg(&program).check()?;

    for part in context.parts(&["mpich", "ompi"])? {
        let (peer, flags) = match part {
            "mpich" => (context.mpich()?, "-hosts node1:2,node2:2 -n"),
            _ => (context.open_mpi()?, "--allow-run-as-root --host node1:2,node2:2 -n"),
        };
        let job = |ranks: &str| {
            let mut job = context.command(context.root.join("tests/testbed/with-hosts"));
            job.args(["--hosts", "2", "timeout", "60"]).arg(peer.join("bin/mpiexec")).args(flags.split(' '));
            job.arg(ranks).arg(&program).env("FERRY_MCA_btl", "shm,tcp");
            job
        };
        let ring = job("4").read()?;
        ensure!(
            ring.contains("rank 1 of 4 on node1") && ring.contains("rank 3 of 4 on node2"),
            "it printed:\n{ring}"
        );
        // With TCP left out, only shared memory can carry this.
        let children = job("2").arg("children").env("FERRY_MCA_btl", "shm").read()?;
        ensure!(children.matches("rank 0 of 1 ").count() == 2, "the children printed:\n{children}");
        let status = job("4").args(["abort", "7"]).output()?.status;
        ensure!(status.code() == Some(7), "MPI_Abort with 7 gave {status}");
        println!("launchers: passed under {part}");
    }
    Ok(())
}
