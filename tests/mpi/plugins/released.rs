//! Plugins that were built for ABI version 1 keep working.
//!
//! `tests/programs/plugins/abi-1` holds that version's headers, and must never change.

use ferry_tests::{Job, Plugin, Program, root, scratch};

use super::ring;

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
