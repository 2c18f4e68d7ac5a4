//! One-sided communication.

use ferry_tests::{Program, Transport};

#[test]
fn every_operation_epoch_and_flavour() {
    let program = Program::with_flags("rma/access.c", &["-O2"]);
    program.job(1).passes();
    program.job(3).passes();
    for transport in Transport::all() {
        program.job(2).over(transport).passes();
    }
}

#[test]
fn rules_and_bad_input() {
    Program::new("rma/rules.c").job(2).passes();
}

#[test]
fn predefined_attributes() {
    Program::new("rma/attributes.c").job(2).passes();
}

#[test]
fn a_progress_thread_serves_a_computing_target() {
    for transport in Transport::all() {
        Program::new("rma/passive.c").job(2).over(transport).mca("mpi_progress_thread", true).passes();
    }
}
