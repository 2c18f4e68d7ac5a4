//! Programs that keep another MPI library, which would make each rank a job of its own.

use std::path::{Path, PathBuf};

use ferry_tests::{Job, Run, peer, root, scratch};

use super::{mpirun, one_message, sh};

fn build(library: &Path, folder: &Path) -> PathBuf {
    let (programs, program) = (root().join("tests/programs"), folder.join("fate"));
    let mpicc = Run::new(library.join("bin/mpicc")).env("MPICH_CC", "cc").env("OMPI_CC", "cc");
    let mpicc = mpicc.arg(format!("-Wl,-rpath,{}", library.join("lib").display()));
    mpicc.arg("-I").arg(&programs).arg(programs.join("launch/fate.c")).arg("-o").arg(&program).passes();
    program
}

/// The library must use no network but the loopback interface.
fn alone(program: &Path, ranks: usize) -> Job {
    let job = Job::new(program, ranks)
        .flags(["--abi", "none"])
        .env("UCX_NET_DEVICES", "lo")
        .env("FI_PROVIDER", "tcp");
    job.env("FI_TCP_IFACE", "lo").env("OMPI_MCA_btl_tcp_if_include", "lo")
}

fn it_may_run_alone(program: &Path) {
    alone(program, 1).passes().stdout_has("rank 0 of 1");
    let outcome = alone(program, 2).mca("boot", "singleton").passes();
    assert_eq!(outcome.stdout.matches("rank 0 of 1").count(), 2, "{outcome}");
}

#[test]
fn mpich_is_refused() {
    let (Some(mpich), folder) = (peer("mpich", "mpich"), scratch()) else { return };
    let program = build(&mpich, folder.path());
    for job in [
        mpirun("--abi none -n 2").arg(&program),
        mpirun("--abi none --launcher local --host a,b").arg(&program),
        sh("-n 2", "LD_AUDIT= $PROGRAM; true").env("PROGRAM", &program),
    ] {
        let outcome = job.run().exited_with(1).stderr_has("has loaded MPICH").stderr_has("linked statically");
        assert_eq!(outcome.stdout, "");
    }
    let second = mpirun("--abi none -n 1 sleep 100 : -n 1").arg(&program);
    one_message(second.run(), 1, &["rank 1 on ", "has loaded MPICH"]);
    it_may_run_alone(&program);
}

#[test]
fn open_mpi_is_refused() {
    let (Some(open_mpi), folder) = (peer("ompi", "openmpi"), scratch()) else { return };
    let program = build(&open_mpi, folder.path());
    let outcome = alone(&program, 2).fails().stderr_has("rebuild with Ferry's compiler wrappers");
    assert_eq!(outcome.stdout, "");
    it_may_run_alone(&program);
}

#[test]
fn a_caller_that_is_no_rank_does_not_end_the_job() {
    let call = "echo cmd=initack pmiid=$((PMI_ID + 2)) >/dev/tcp/${PMI_PORT/://}; sleep 0.3";
    assert_eq!(mpirun("-n 2 bash -ec").arg(call).passes().stderr, "");
}
