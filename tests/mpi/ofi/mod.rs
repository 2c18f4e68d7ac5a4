//! The transport over libfabric. `FERRY_TEST_OFI=1` runs the other areas' tests over it too.

mod faults;
pub mod verbs;

use ferry_tests::{Cluster, Job, Plugin, Program, Run, Transport, prefix, root, skip, tool};

use crate::plugins::ring;
use crate::shm::have_namespaces;

const LOOPBACK: [&str; 6] = ["--mca", "btl_ofi_provider_include", "tcp", "--mca", "btl_ofi_domain", "lo"];

pub fn over_loopback(job: Job) -> Job {
    job.mca("btl", "ofi").flags(LOOPBACK)
}

/// A libfabric that is as demanding as the hardware providers.
pub fn strict() -> Plugin {
    let script = format!("-Wl,--version-script={}/tests/programs/ofi/strict.map", root().display());
    Plugin::from_c("tests/programs/ofi/strict.c", "strict", &[&script])
}

#[test]
fn each_provider_keeps_the_contract_and_carries_a_job() {
    let checks: Vec<_> = Transport::ofi().into_iter().map(|transport| transport.contract().spawn()).collect();
    for check in checks {
        check.wait().exited_with(0).stdout_has("ok       rdma-wake").stdout_has(" 0 failed");
    }
    for transport in Transport::ofi() {
        let outcome =
            ring(3).over(transport).mca("btl_base_verbose", 1).passes().stderr_has("btl ofi: chosen");
        assert!(!outcome.stderr.contains("cannot") && !outcome.stderr.contains("goodbye"), "{outcome}");
    }
}

#[test]
fn the_most_receives_leave_room_for_sends() {
    if Transport::have_libfabric() {
        over_loopback(ring(2)).mca("btl_ofi_receives", 1024).passes();
    }
}

#[test]
fn the_file_that_a_killed_process_of_the_same_id_left_does_not_matter() {
    if have_namespaces() && Transport::have_libfabric() {
        let private = r#"mount -t tmpfs tmpfs /dev/shm && exec "$@""#;
        let leave = r#"truncate -s 16M /dev/shm/$$:0:0 && exec "$0""#;
        let job =
            Run::new("unshare").args(["-Urm", "sh", "-c", private, "sh"]).arg(prefix().join("bin/mpirun"));
        let job = job.args(["-n", "2", "--mca", "btl", "ofi", "--mca", "btl_ofi_provider_include", "shm"]);
        job.args(["sh", "-c", leave]).arg(Program::new("plugins/ring.c").path()).passes();
    }
}

#[test]
fn meets_the_demands_of_hardware_providers() {
    if Transport::have_libfabric() {
        let library = strict();
        let check =
            tool("ferry-btl-check").args(["ofi", "--mca", "btl_ofi_library", library.file()]).args(LOOPBACK);
        check
            .args(["--only", "order,peers,wake-room,bulk-wake,bulk-short,rdma,shutdown"])
            .passes()
            .stdout_has("7 passed");
    }
}

#[test]
fn a_failed_read_falls_back_to_messages_and_a_failed_send_ends_the_job() {
    if Transport::have_libfabric() {
        let library = strict();
        let job = |kind: &str| {
            over_loopback(ring(2))
                .mca("btl_ofi_library", library.file())
                .mca("btl_base_verbose", 1)
                .mca("btl_ofi_eager_limit", "32k")
                .env("STRICT_FAIL", kind)
        };
        job("read").passes().stderr_has("bytes: the operation failed: Input/output error");
        job("reg").passes().stderr_has("bytes: fi_mr_reg: Cannot allocate memory");
        job("send").fails().stderr_has("btl ofi: cannot send to rank").stderr_has("Input/output error");
    }
}

#[test]
fn libfabric_is_not_opened_unless_it_is_needed() {
    let trap = Plugin::from_c("tests/programs/plugins/foreign.c", "trap", &["-DSYMBOL=fi_version"]);
    let job = || ring(2).mca("btl_ofi_library", trap.file()).mca("btl_base_verbose", 1);
    job().passes().stderr_has("btl shm: chosen");
    job().mca("btl", "shm,ofi").passes().stderr_has("btl shm: chosen");
    job().mca("btl", "ofi").fails().stderr_has("signal 6");
}

#[test]
fn what_is_missing_is_an_error_only_if_ofi_was_asked_for() {
    let unasked = || {
        ring(2).mca("btl", "^shm").mca("btl_tcp_if_include", "lo").mca("btl_ofi_library", "/no/libfabric.so")
    };
    let outcome = unasked().passes();
    assert!(outcome.stderr.lines().all(|line| line.contains("has the adapter")), "{outcome}");
    let outcome = unasked().flags(LOOPBACK).mca("btl_base_verbose", 1).passes();
    outcome.stderr_has("btl ofi: not used: cannot open /no/libfabric.so").stderr_has("btl tcp: chosen");

    let asked = || over_loopback(ring(2));
    asked().mca("btl_ofi_library", "/no/libfabric.so").fails().stderr_has("or name it in btl_ofi_library");
    asked().mca("btl_ofi_library", "libc.so.6").fails().stderr_has("it is not libfabric 1.9 or later");
    if Transport::have_libfabric() {
        let outcome = asked().mca("btl_ofi_provider_include", "pigeon").fails();
        outcome.stderr_has("no provider named pigeon on the domain lo").stderr_has("shm on shm");
        asked().mca("btl_ofi_provider_exclude", "tcp").fails().stderr_has("named tcp other than tcp");
    }
}

#[test]
fn ranks_that_disagree_are_told_how() {
    if Transport::have_libfabric() {
        let program = Program::new("plugins/ring.c");
        let job =
            tool("mpirun").args(["--mca", "btl", "ofi"]).args(LOOPBACK).args(["-n", "1"]).arg(program.path());
        let job = job.args([":", "-n", "1", "env", "FERRY_MCA_btl_ofi_packet_size=2k"]).arg(program.path());
        job.fails().stderr_has("btl ofi: cannot reach rank").stderr_has("with packets of 2048 bytes");
    }
}

#[test]
fn between_hosts_it_is_used_when_asked_for_and_not_otherwise() {
    let Some(cluster) = Cluster::new(2).filter(|_| Transport::have_libfabric()) else { return };
    let job =
        || ring(4).mca("btl_base_verbose", 1).mca("btl_ofi_provider_exclude", "cxi,efa,opx,psm2,psm3,verbs");
    job().across(&cluster).passes().stderr_has("btl tcp: chosen for rank 1 on node2");
    let outcome =
        job().mca("btl", "shm,ofi").across(&cluster).passes().stderr_has("btl shm: chosen for rank 2");
    outcome.stderr_has("btl ofi: chosen for rank 1 on node2").stderr_has("using the provider tcp");
    let check =
        cluster.script("ferry-btl-check ofi --launch 'ssh node1' --launch 'ssh node2' --only peers,bulk");
    check.passes().stdout_has("on 2 hosts").stdout_has("2 passed");
}

#[test]
fn long_messages_are_spread_over_the_domains_that_are_named() {
    let Some(cluster) = Cluster::new(1).filter(|_| Transport::have_libfabric()) else { return };
    let job = faults::case("long_messages").mca("btl", "ofi").mca("btl_ofi_provider_include", "tcp");
    let outcome = job.mca("btl_ofi_domain", "eth0, lo").mca("btl_base_verbose", 1).across(&cluster).passes();
    assert!(!outcome.stderr.contains("no longer used"), "{outcome}");
    outcome.stderr_has("long messages use tcp;ofi_rxm on lo");
}

#[test]
fn a_job_on_one_host_meets_those_on_others() {
    let Some(cluster) = Cluster::new(2).filter(|_| Transport::have_libfabric()) else { return };
    let spawner = |flags: &str| {
        let script = format!("mpirun -n 1 --host node1 --oversubscribe --mca btl ofi {flags} $SPAWN node2");
        cluster.script(&script).env("SPAWN", Program::new("dynamic/spawn.c").path())
    };
    spawner("").passes().stdout_has("child 1 on node2");
    spawner("--mca btl_ofi_domain lo").fails().stderr_has("on lo reaches only this host");
}

#[test]
fn psm3_over_ethernet_works_but_only_when_it_is_named() {
    let folder = root().join("target/psm3/lib");
    if !folder.exists() {
        return skip("psm3 is missing; run `micromamba create -p $PWD/target/psm3 -c conda-forge impi_rt`");
    }
    let Some(cluster) = Cluster::new(2) else { return };
    let over = |job: Job| {
        let job = job.mca("btl", "ofi").mca("btl_ofi_library", folder.join("libfabric.so.1").display());
        job.env("FI_PROVIDER_PATH", &folder).mca("btl_base_verbose", 1).across(&cluster)
    };
    over(ring(2)).passes().stderr_has("using the provider tcp on eth0");
    for job in [ring(2), faults::case("asleep"), Program::new("startup/signals.c").job(2)] {
        over(job)
            .mca("btl_ofi_provider_include", "psm3")
            .passes()
            .stderr_has("using the provider psm3 on eth0");
    }
}

#[test]
fn a_providers_threads_take_none_of_the_programs_signals() {
    if Transport::have_libfabric() {
        let job = over_loopback(Program::new("startup/signals.c").job(2));
        job.env("FI_OFI_RXM_DATA_AUTO_PROGRESS", "1").passes();
    }
}
