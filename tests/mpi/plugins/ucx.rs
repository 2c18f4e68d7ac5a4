//! The transport over UCX. `FERRY_TEST_UCX=1` runs the other areas' tests over it too.

use ferry_tests::{Cluster, Job, Plugin, Program, Transport, scratch};

use super::ring;

/// A job that is told where UCX is, and nothing more.
fn with_library(job: Job) -> Option<Job> {
    let job = job.mca("btl_ucx_library", Transport::ucx_prefix()?.join("lib/libucp.so.0").display());
    Some(job.env("UCX_TLS", "sm,self").mca("btl_base_verbose", 1))
}

#[test]
fn keeps_the_contract() {
    let checks: Vec<_> = Transport::ucx().into_iter().map(|transport| transport.contract().spawn()).collect();
    for check in checks {
        check.wait().exited_with(0).stdout_has("ok       bulk-wake").stdout_has("ok       rdma-wake");
    }
}

#[test]
fn carries_messages_of_every_kind_and_takes_no_signals() {
    for transport in Transport::ucx() {
        for program in ["p2p/modes.c", "p2p/cancel.c", "p2p/errors.c", "startup/signals.c"] {
            let outcome = Program::new(program).job(2).over(transport).passes();
            assert!(!outcome.stdout.contains("UCX") && outcome.stderr.is_empty(), "{outcome}");
        }
    }
}

#[test]
fn a_send_that_has_returned_needs_no_further_call() {
    for transport in Transport::ucx() {
        let folder = scratch();
        Program::new("p2p/left_behind.c").job(2).over(transport).arg(folder.path().join("flag")).passes();
    }
}

#[test]
fn open_mpis_setting_selects_it() {
    let Some(job) = with_library(ring(2)) else { return };
    let outcome = job
        .mca("pml", "ucx")
        .mca("btl", "^vader,tcp,openib")
        .passes()
        .stderr_has("btl ucx: chosen for rank 1");
    assert!(!outcome.stderr.contains("ignoring pml"), "{outcome}");
    let outcome = ring(2).mca("pml", "ucx").mca("btl_ucx_library", "/no/libucp.so").passes();
    outcome.stderr_has("uses another transport: cannot open /no/libucp.so");
}

#[test]
fn it_is_not_opened_unasked_without_an_adapter() {
    let trap = Plugin::from_c("tests/programs/plugins/foreign.c", "trap", &["-DSYMBOL=ucp_get_version"]);
    let job = || ring(2).mca("btl_ucx_library", trap.file()).mca("btl_base_verbose", 1);
    job().passes().stderr_has("btl shm: chosen");
    if !std::path::Path::new("/sys/class/infiniband").exists() {
        let outcome = job().mca("btl", "^shm").mca("btl_tcp_if_include", "lo").passes();
        outcome.stderr_has("btl ucx: not used: this host has no RDMA adapter").stderr_has("btl tcp: chosen");
    }
    job().mca("btl", "ucx").fails().stderr_has("signal 6");
}

#[test]
fn a_missing_or_old_library_is_named() {
    let asked = |library: &str| ring(2).mca("btl", "ucx").mca("btl_ucx_library", library).fails();
    asked("/no/libucp.so").stderr_has("or name it in btl_ucx_library");
    asked("libc.so.6").stderr_has("it is not UCX 1.12 or later: it lacks ucp_get_version");
    let Some(folder) = Transport::ucx_prefix().map(|prefix| prefix.join("lib").display().to_string()) else {
        return;
    };
    let linking = format!("-Wl,--no-as-needed,-rpath,{folder},{folder}/libucp.so.0");
    let old = Plugin::from_c("tests/programs/rdma/old_ucx.c", "old_ucx", &[&linking]);
    asked(old.file()).stderr_has("it is UCX 1.9, and not 1.12 or later");
}

#[test]
fn reaches_other_hosts_and_other_jobs() {
    let Some((cluster, prefix)) = Cluster::new(2).zip(Transport::ucx_prefix()) else { return };
    let library = prefix.join("lib/libucp.so.0");
    let script = format!(
        "mpirun -n 1 --host node1 --oversubscribe --mca btl ucx --mca btl_ucx_library {library:?} $SPAWN node2"
    );
    cluster
        .script(&script)
        .env("SPAWN", Program::new("dynamic/spawn.c").path())
        .passes()
        .stdout_has("child 1 on node2");
}
