//! Groups, communicators, topologies, attributes, sessions and partitioned transfers.

use ferry_tests::{Cluster, Plugin, Program, Transport};

#[test]
fn groups() {
    Program::new("comm/groups.c").job(5).passes();
}

#[test]
fn constructors() {
    let program = Program::new("comm/constructors.c");
    for ranks in [1, 2, 3, 8, 13] {
        program.job(ranks).passes();
    }
}

#[test]
fn splitting_by_host() {
    let Some(cluster) = Cluster::new(2) else { return };
    Program::new("comm/hosts.c").job(5).across(&cluster).passes();
}

#[test]
fn intercommunicators() {
    let program = Program::new("comm/intercomm.c");
    for ranks in [2, 3, 7] {
        program.job(ranks).passes();
    }
}

#[test]
fn a_hundred_thousand_live_communicators() {
    Program::new("comm/many.c").job(2).passes();
}

#[test]
fn threads_make_communicators_and_run_collectives_at_once() {
    Program::new("comm/threads.c").job(3).passes();
}

#[test]
fn topologies() {
    Program::new("comm/topologies.c").job(7).passes();
}

#[test]
fn attributes() {
    Program::new("comm/attributes.c").job(3).passes();
}

#[test]
fn each_value_of_an_attribute_is_deleted_once() {
    Program::new("comm/racing_attributes.c").job(1).passes();
}

#[test]
fn attributes_in_a_backend_from_a_plugin() {
    let plugin = Plugin::from_c("examples/plugins/attr-list/list.c", "attr_list", &[]);
    let job = Program::new("comm/attributes.c").job(2).mca("mca_base_component_path", plugin.folder());
    let outcome = job.mca("attr", "list").mca("attr_base_verbose", 1).passes().stderr_has("stored ");
    assert!(!outcome.stderr.contains("stored 0 values"), "{outcome}");
}

#[test]
fn info_objects_and_added_errors() {
    let job = || Program::new("comm/info.c").job(2).args(["one", "two"]);
    job().passes();
    job().env("RAISE", "1").fails().stderr_has("the mesh is torn");
}

#[test]
fn generalised_requests() {
    Program::new("comm/grequest.c").job(1).passes();
}

#[test]
fn sessions_start_again_and_again() {
    let program = Program::new("comm/sessions.c");
    for order in ["alone", "around", "after", "outliving"] {
        program.alone().arg(order).passes();
        for transport in Transport::all() {
            program.job(3).over(transport).arg(order).passes();
        }
    }
}

#[test]
fn a_session_may_start_on_another_thread_during_a_call() {
    Program::new("comm/any_thread.c").job(2).passes();
}

#[test]
fn starting_a_session_is_local_and_its_constructors_use_the_given_handler() {
    for transport in Transport::all() {
        let folder = ferry_tests::scratch();
        Program::new("comm/lone_session.c").job(2).over(transport).arg(folder.path()).passes();
    }
}

#[test]
fn a_session_left_open_or_a_failed_exit_ends_the_job() {
    let program = Program::new("comm/sessions.c");
    program.job(2).arg("unfinished").fails();
    program.job(2).arg("failing").run().exited_with(3);
}

#[test]
fn partitioned_transfers() {
    for program in ["comm/partitioned.c", "comm/partitions.c"].map(Program::new) {
        for transport in Transport::all() {
            program.job(2).over(transport).passes();
        }
    }
}

#[test]
fn partitioned_transfers_on_another_messaging_layer() {
    let layer = Plugin::from_rust("examples/plugins/pml-simple", "pml_simple");
    let job = Program::new("comm/partitions.c").job(2).mca("mca_base_component_path", layer.folder());
    job.mca("pml", "simple").passes();
}
