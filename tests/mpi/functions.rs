//! Every function of the standard is called by a test program.

use ferry_tests::{Program, Transport};

#[test]
fn large_count_forms_of_packing_and_one_sided_calls() {
    for transport in [Transport::SHM, Transport::TCP] {
        Program::new("abi/large_forms.c").job(2).over(transport).passes();
    }
}

#[test]
fn buffers_of_processes_communicators_and_sessions_are_flushed_and_detached() {
    Program::new("p2p/buffers.c").job(2).passes();
}
