//! libfabric's `verbs` and UCX's `rc`, on the emulated guest's adapter.

use ferry_tests::{Program, Transport};

use super::optimised;
use crate::ofi::verbs::{has, in_guest};

/// The words that start a job, or `ferry-btl-check`, over each of the two. Neither is asked for by name.
struct Ways {
    verbs: String,
    ucx: String,
}

impl Ways {
    fn new() -> Option<Self> {
        let library = Transport::ucx_prefix()?.join("lib/libucp.so.0");
        let job = "$JOB $VERBOSE --mca osc_base_verbose 1";
        Some(Self {
            verbs: job.into(),
            ucx: format!("UCX_TLS=rc,self {job} --mca btl_ucx_library {library:?}"),
        })
    }
}

fn run(way: &str, ranks: usize, program: Program, arguments: &str) -> String {
    format!("{way} -n {ranks} {:?} {arguments}", program.path())
}

fn remapped(way: &str, sends: &str) -> String {
    run(way, 2, Program::with_flags("rdma/remapped.c", &["-rdynamic"]), sends)
}

const REGISTERED_ONCE: [&str; 2] = ["rank 0 registered it 1 times", "rank 1 registered it 1 times"];

#[test]
fn windows_need_no_help_and_buffers_are_registered_once() {
    let Some(Ways { verbs, ucx }) = Ways::new() else { return };
    let stopped = |way| run(way, 2, Program::new("rdma/stopped_target.c"), "");
    let steps = [stopped(&verbs), stopped(&ucx), remapped(&verbs, "20")];
    let Some([over_verbs, over_ucx, cached]) = in_guest(steps.each_ref().map(String::as_str)) else { return };
    has(&over_verbs, 0, &["using the provider verbs;ofi_rxm on rxe0", "osc adapter: serves a window"]);
    has(&over_ucx, 0, &["rc_verbs/rxe0", "btl ucx: chosen", "osc adapter: serves a window"]);
    has(&cached, 0, &REGISTERED_ONCE);
}

#[test]
#[ignore = "part of `cargo xtask conformance rdma`"]
fn memory_is_registered_once_and_never_stale() {
    let Some(Ways { verbs, ucx }) = Ways::new() else { return };
    let ways = [verbs.clone(), format!("{verbs} $LIBFABRIC_2"), ucx];
    for output in
        in_guest(ways.map(|way| remapped(&way, "1000")).each_ref().map(String::as_str)).into_iter().flatten()
    {
        has(&output, 0, &REGISTERED_ONCE);
    }
}

#[test]
#[ignore = "part of `cargo xtask conformance rdma`"]
fn two_adapters_both_carry_traffic() {
    let Some(Ways { verbs, ucx }) = Ways::new() else { return };
    let sent = "$(cat /sys/class/infiniband/$it/ports/1/hw_counters/sent_pkts)";
    let counted = |way: &str| {
        let report = format!("((packets = {sent} - before_$it, packets > 1000)) && echo $it is busy");
        let job = run(way, 2, Program::new("ofi/faults.c"), "long_messages");
        format!(
            "{{ for it in rxe0 rxe1; do declare before_$it={sent}; done; {job} && for it in rxe0 rxe1; do {report}; done; }}"
        )
    };
    let Some([_, outputs @ ..]) = in_guest(["add_adapter", &counted(&verbs), &counted(&ucx)]) else { return };
    outputs.iter().for_each(|output| has(output, 0, &["rxe0 is busy", "rxe1 is busy"]));
}

#[test]
#[ignore = "part of `cargo xtask conformance rdma`"]
fn too_little_locked_memory_is_named() {
    let Some(Ways { verbs, ucx }) = Ways::new() else { return };
    let limited = |mebibytes, way: &str, program| {
        format!("locking $(({mebibytes} << 20)) env {}", run(way, 2, Program::new(program), ""))
    };
    let steps = [
        limited(8, &format!("{ucx} --mca btl ucx"), "plugins/ring.c"),
        limited(8, &ucx, "plugins/ring.c"),
        limited(100, &verbs, "rdma/large.c"),
        limited(100, &ucx, "rdma/large.c"),
    ];
    let Some([asked, unasked, large @ ..]) = in_guest(steps.each_ref().map(String::as_str)) else { return };
    has(&asked, 1, &["btl ucx was asked for", "locked memory is limited to 8192 KiB"]);
    has(&unasked, 0, &["the ring is whole", "locked memory is limited to 8192 KiB"]);
    for output in large {
        has(
            &output,
            0,
            &["cannot register 134217728 bytes", "locked memory is limited to 102400 KiB", "osc p2p: serves"],
        );
    }
}

fn keeps_the_contract(command: &str) {
    for [output] in in_guest([&format!("{command} --timeout 200")]).into_iter() {
        has(&output, 0, &["ok       rdma-alone", " 0 failed"]);
    }
}

fn passes_point_to_point(way: &str) {
    let p2p = |name, ranks, arguments| run(way, ranks, Program::new(format!("p2p/{name}.c")), arguments);
    let steps = [
        p2p("modes", 2, ""),
        p2p("sizes", 2, ""),
        p2p("matching", 3, ""),
        p2p("completion", 2, ""),
        p2p("cancel", 2, ""),
        p2p("errors", 2, ""),
        p2p("threads", 2, ""),
        p2p("load", 2, "parting"),
    ];
    in_guest(steps.each_ref().map(String::as_str))
        .iter()
        .flatten()
        .for_each(|output| has(output, 0, &[": chosen"]));
}

fn passes_collectives_and_windows(way: &str) {
    let steps = [
        run(way, 3, Program::new("coll/every.c"), "world 0 1 9000"),
        run(way, 2, optimised("rma/access.c"), ""),
        run(way, 2, optimised("rma/contended.c"), ""),
        run(way, 2, Program::new("rma/active.c"), ""),
        run(way, 2, Program::new("rma/busy_target.c"), ""),
        run(way, 3, Program::new("rdma/mixed.c"), "9"),
    ];
    let Some([collectives, windows @ ..]) = in_guest(steps.each_ref().map(String::as_str)) else { return };
    has(&collectives, 0, &[": chosen"]);
    windows.iter().for_each(|output| has(output, 0, &["osc adapter: serves a window"]));
}

macro_rules! slow_tests {
    ($($name:ident: |$ways:ident| $body:expr;)*) => {$(
        #[test]
        #[ignore = "part of `cargo xtask conformance rdma`"]
        fn $name() {
            Ways::new().inspect(|$ways| $body);
        }
    )*};
}

slow_tests! {
    verbs_keeps_the_contract: |_ways| keeps_the_contract("ferry-btl-check ofi --mca btl_ofi_provider_include verbs");
    verbs_point_to_point: |ways| passes_point_to_point(&ways.verbs);
    verbs_collectives_and_windows: |ways| passes_collectives_and_windows(&ways.verbs);
    ucx_keeps_the_contract: |ways| keeps_the_contract(&ways.ucx.replace(&ways.verbs, "ferry-btl-check ucx"));
    ucx_point_to_point: |ways| passes_point_to_point(&ways.ucx);
    ucx_collectives_and_windows: |ways| passes_collectives_and_windows(&ways.ucx);
}
