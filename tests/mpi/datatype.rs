//! Datatypes, packing and the convertors.

use std::time::Duration;

use ferry_tests::{Plugin, Program, Transport};

#[test]
fn known_values() {
    Program::new("datatype/known.c").job(1).passes();
}

#[test]
fn external32() {
    let program = Program::new("datatype/external32.c");
    program.job(1).passes();
    // Choosing the convertor of messages does not take this one away.
    program.job(1).mca("convertor", "reference").passes();
}

#[test]
fn decoding() {
    Program::new("datatype/decode.c").job(1).passes();
}

#[test]
fn bad_input() {
    Program::new("datatype/bad_input.c").job(1).passes();
}

#[test]
fn deep_nesting() {
    let program = Program::new("datatype/deep.c");
    for convertor in ["compiled", "reference"] {
        program.job(1).mca("convertor", convertor).passes();
    }
}

#[test]
fn random_types_follow_their_type_maps() {
    let program = Program::new("datatype/random.c");
    program.job(1).arg("3000").passes();
    program.job(1).mca("convertor", "reference").arg("300").passes();
    for transport in Transport::all() {
        program.job(2).over(transport).arg("300").passes();
    }
}

#[test]
fn messages_need_a_native_convertor() {
    let job = Program::new("datatype/known.c").job(1).mca("convertor", "external32");
    job.fails().stderr_has("no selected convertor can pack messages");
}

#[test]
fn the_example_convertor_loads_and_packs() {
    let plugin = Plugin::from_rust("examples/plugins/convertor-runs", "convertor_runs");
    let job = || {
        let job = Program::new("datatype/random.c").job(2).arg("100");
        job.mca("mca_base_component_path", plugin.folder()).mca("convertor", "runs")
    };
    job().mca("convertor_base_verbose", 1).passes().stderr_has("listed 2 runs of 6 bytes");
    job().mca("convertor_runs_limit", 2).fails().stderr_has("more runs than convertor_runs_limit allows");
}

#[test]
fn a_convertor_in_c_loads_and_packs() {
    let plugin = Plugin::from_c("tests/programs/datatype/bytewise.c", "convertor_bytewise", &["-O1"]);
    let job = Program::new("datatype/random.c").job(2).arg("100");
    job.mca("mca_base_component_path", plugin.folder()).mca("convertor", "bytewise").passes();
}

/// One test, so that only one job at a time holds 4 GiB.
#[test]
fn above_four_gibibytes() {
    let limit = Duration::from_secs(300);
    Program::new("datatype/large_datatype.c").job(1).timeout(limit).passes();
    for transport in [Transport::SHM, Transport::TCP] {
        Program::new("datatype/huge.c").job(2).over(transport).timeout(limit).passes();
    }
}
