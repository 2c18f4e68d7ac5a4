//! What progress costs beside many objects, and what they leave behind.

use ferry_tests::{Callgrind, Program, scratch, tool};

#[test]
fn polling_costs_the_same_beside_few_and_many_objects() {
    let Some(callgrind) = Callgrind::new("poll_beside") else { return };
    let (program, folder) = (Program::new("../../bench/scale.c"), scratch());
    for case in ["freed-requests", "collectives", "communicators", "files", "windows"] {
        let [few, many] = [50, 500].map(|count| {
            let rank = [program.path().into(), case.into(), std::ffi::OsString::from(count.to_string())];
            let mpirun =
                tool("mpirun").current_dir(folder.path()).args(["-n", "1"]).args(callgrind.command());
            mpirun.args(&rank).args([":", "-n", "1"]).args(&rank).passes();
            callgrind.instructions() / count
        });
        assert!(few > 0 && many < 2 * few, "{case}: a poll takes {few} instructions, and then {many}");
    }
}

#[test]
fn watching_keeps_nothing_of_objects_that_are_freed() {
    let (program, folder) = (Program::new("check/churn.c"), scratch());
    // What the C library keeps for reuse would count as allocated.
    let job =
        || program.job(2).arg(folder.path()).arg("300").env("GLIBC_TUNABLES", "glibc.malloc.tcache_count=0");
    let page = folder.path().join("profile.html");
    job().flags(["--check"]).passes();
    job().flags(["--check", "--profile"]).flags([&page]).passes();
    assert!(std::fs::read_to_string(page).unwrap().contains("other communicators"));
}
