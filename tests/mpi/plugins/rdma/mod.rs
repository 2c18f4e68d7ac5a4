//! Windows that a transport serves with its puts, gets and atomics.

mod guest;

use ferry_tests::{Cluster, Job, Plugin, Program, Transport};

/// Has the component serve windows whether or not there is an adapter.
fn asked(job: Job) -> Job {
    job.mca("osc", "shm,adapter,p2p").mca("osc_base_verbose", 1)
}

#[track_caller]
fn is_served(job: Job) {
    job.passes().stderr_has("osc adapter: serves a window");
}

/// The C example, whose puts and gets need nothing of their target.
fn over_example(plugin: &Plugin, job: Job) -> Job {
    job.mca("mca_base_component_path", plugin.folder()).mca("btl", "cwindow").mca("osc_base_verbose", 1)
}

fn optimised(name: &str) -> Program {
    Program::with_flags(name, &["-O2"])
}

#[test]
fn the_example_serves_windows_unasked_and_with_no_help_from_their_targets() {
    let plugin = super::c_window_transport();
    for (program, ranks) in [(Program::new("rdma/stopped_target.c"), 2), (optimised("rma/access.c"), 3)] {
        is_served(over_example(&plugin, program.job(ranks)));
    }
}

#[test]
fn locks_are_fair() {
    let plugin = super::c_window_transport();
    is_served(over_example(&plugin, Program::new("rma/fairness.c").job(6)));
}

#[test]
fn atomics_and_messages_lose_nothing_to_each_other() {
    let with_atomics = Transport::ofi().into_iter().skip(1).step_by(2);
    for transport in with_atomics.chain(Transport::ucx().into_iter().take(1)) {
        is_served(asked(Program::new("rdma/mixed.c").job(3).arg("18").over(transport)));
    }
}

#[test]
fn every_operation_epoch_and_flavour() {
    for transport in Transport::ofi_tcp().into_iter().take(1).chain(Transport::ucx().into_iter().take(1)) {
        is_served(asked(optimised("rma/access.c").job(2).over(transport)));
    }
}

#[test]
fn without_an_adapter_messages_serve_unless_it_is_asked_for() {
    for transport in Transport::ofi_tcp().into_iter().take(1) {
        let outcome =
            Program::new("rma/attributes.c").job(2).over(transport).mca("osc_base_verbose", 1).passes();
        outcome
            .stderr_has("btl ofi has no adapter that serves windows")
            .stderr_has("osc p2p: serves a window");
    }
}

#[test]
fn a_refused_registration_leaves_a_window_to_messages_and_a_failed_put_ends_the_job() {
    if Transport::have_libfabric() {
        let library = crate::ofi::strict();
        let job = |failure| {
            let job = crate::ofi::over_loopback(asked(Program::new("rma/attributes.c").job(2)));
            job.mca("btl_ofi_library", library.file()).env("STRICT_FAIL", failure)
        };
        let outcome = job("window").passes().stderr_has("osc p2p: serves a window");
        outcome
            .stderr_has("warning: btl ofi: cannot register ")
            .stderr_has("fi_mr_reg: Cannot allocate memory");
        let job = crate::ofi::over_loopback(asked(optimised("rma/access.c").job(2)));
        let outcome = job.mca("btl_ofi_library", library.file()).env("STRICT_FAIL", "write").fails();
        outcome.stderr_has("cannot reach the window of rank ").stderr_has("Input/output error");
    }
}

#[test]
#[ignore = "part of `cargo xtask conformance rdma`"]
fn host_every_window_program_over_every_software_transport() {
    for transport in Transport::ofi().into_iter().chain(Transport::ucx()) {
        for job in [
            optimised("rma/access.c").job(3),
            optimised("rma/contended.c").job(3),
            Program::new("rma/active.c").job(3),
            Program::new("rma/concurrent.c").job(2),
            Program::new("rma/busy_target.c").job(2),
            Program::new("rma/fairness.c").job(6),
            Program::new("rdma/mixed.c").job(4).arg("100"),
        ] {
            is_served(asked(job.over(transport)));
        }
    }
}

#[test]
fn ranks_of_one_host_reach_each_other_through_the_transport_between_hosts() {
    let Some((cluster, ucx)) = Cluster::new(2).zip(Transport::ucx_prefix()) else { return };
    for transports in ["shm,ofi", "shm,ucx"].into_iter().filter(|_| Transport::have_libfabric()) {
        let job = Program::new("rdma/mixed.c").job(4).arg("4").across(&cluster).mca("btl", transports);
        let job =
            job.mca("btl_ucx_library", ucx.join("lib/libucp.so.0").display()).mca("btl_base_verbose", 1);
        let outcome =
            asked(job).passes().stderr_has("osc adapter: serves a window").stderr_has("btl shm: chosen");
        assert!(!outcome.stderr.contains("goodbye") && !outcome.stdout.contains("UCX"), "{outcome}");
    }
}
