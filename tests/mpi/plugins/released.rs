//! Plugins that were built for ABI version 1 keep working.
//!
//! `tests/programs/plugins/abi-1` holds that version's headers, and must never change. The tables of `btl`,
//! `pml` and `io` have gained optional slots since, which these plugins lack.

use ferry_tests::{Job, Plugin, Program, root, scratch};

use super::{flawed, ring, ring_with};

/// Runs `job` with a plugin that is built against the old headers.
fn with_old_plugin(source: &str, key: &str, job: Job) -> ferry_tests::Outcome {
    let headers = format!("-I{}", root().join("tests/programs/plugins/abi-1").display());
    let plugin = Plugin::from_c(source, key, &[&headers, "-O1"]);
    job.mca("mca_base_component_path", plugin.folder()).passes()
}

#[test]
fn a_transport() {
    with_old_plugin("examples/plugins/btl-cdgram/cdgram.c", "btl_cdgram", ring(3).mca("btl", "cdgram"))
        .stdout_has("the ring is whole");
}

#[test]
fn a_plugin_with_fields_and_slots_that_this_library_lacks() {
    ring_with(&flawed("from-the-future")).mca("btl", "flawed").passes().stdout_has("the ring is whole");
}

/// It calls no waker, so the library has to poll the nonblocking and persistent collectives of `every`.
#[test]
fn a_messaging_layer() {
    let programs = ["p2p/modes.c", "p2p/matching.c", "rma/access.c"].map(|name| Program::new(name).job(2));
    for job in programs.into_iter().chain([crate::collectives::every(3, "world").arg("9000")]) {
        let job = job.mca("pml", "plain").mca("pml_base_verbose", 1);
        with_old_plugin("tests/programs/plugins/pml.c", "pml_plain", job).stderr_has("pml plain: chosen");
    }
}

/// Its operations are shorter than the library's, and have junk where the mask now is.
#[test]
fn a_component_for_windows() {
    let job = Program::with_flags("rma/access.c", &["-O2"]).job(3).mca("osc_base_verbose", 1);
    let outcome = with_old_plugin("tests/programs/plugins/osc.c", "osc_orders", job);
    assert!(!outcome.stderr_has("osc orders: serves a window").stderr.contains("osc p2p: serves"));
}

#[test]
fn a_convertor() {
    let job = Program::new("datatype/random.c").job(2).arg("20").mca("convertor", "bytewise");
    with_old_plugin("tests/programs/datatype/bytewise.c", "convertor_bytewise", job);
}

#[test]
fn an_attribute_backend() {
    let job = Program::new("comm/attributes.c").job(2).mca("attr", "list");
    with_old_plugin("examples/plugins/attr-list/list.c", "attr_list", job);
}

#[test]
fn a_component_for_collectives() {
    with_old_plugin("tests/programs/coll/plugin.c", "coll_relay", crate::collectives::every(3, "world"))
        .stdout_has("the plugin made 54 calls");
}

#[test]
fn a_file_system() {
    let folder = scratch();
    with_old_plugin(
        "tests/programs/io/plugin.c",
        "io_lossy",
        Program::new("io/lossy.c").job(2).arg(folder.path()),
    );
}
