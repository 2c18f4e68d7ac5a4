//! The example plugins, and the choice among components.

use std::iter::once;

use ferry_tests::{Plugin, Program, Run, have, prefix, tool};

use super::{c_transport, flawed, ring, ring_with, rust_transport};

#[test]
fn a_transport_wins_or_loses_by_priority() {
    for (plugin, name) in [(rust_transport(), "dgram"), (c_transport(), "cdgram")] {
        let job = || ring(3).mca("mca_base_component_path", plugin.folder()).mca("btl_base_verbose", 1);
        let (priority, chosen) = (format!("btl_{name}_priority"), format!("btl {name}: chosen for rank 1"));
        for loser in [job(), job().mca(&priority, 999).mca("btl", format!("^{name}"))] {
            let outcome = loser.passes().stderr_has("btl shm: chosen for rank 1");
            assert!(!outcome.stderr.contains(&chosen), "{outcome}");
        }
        for winner in [job().mca(&priority, 999), job().mca("btl", name)] {
            let outcome = winner.passes().stdout_has("the ring is whole").stderr_has(&chosen);
            assert!(!outcome.stderr.contains("btl shm: chosen"), "{outcome}");
        }
    }
}

#[test]
fn a_messaging_layer_wins_or_loses_by_priority() {
    let (layer, transport) = (Plugin::from_rust("examples/plugins/pml-simple", "pml_simple"), c_transport());
    let path = format!("{}:{}", layer.folder(), transport.folder());
    let job = |ranks| ring(ranks).mca("mca_base_component_path", &path).mca("pml_base_verbose", 1);
    let outcome = job(2).passes().stderr_has(": chosen: priority");
    assert!(!outcome.stderr.contains("pml simple"), "{outcome}");
    for (ranks, btl) in [(1, "self"), (3, "shm"), (3, "cdgram")] {
        let job = job(ranks).mca("pml_simple_priority", 999).mca("btl", btl);
        job.passes().stdout_has("the ring is whole").stderr_has("pml simple: chosen");
    }

    let program = Program::new("plugins/ring.c");
    let mixed =
        tool("mpirun").args(["--mca", "mca_base_component_path", &path, "-n", "1"]).arg(program.path());
    let mixed = mixed.args([":", "-n", "1", "env", "FERRY_MCA_pml=simple"]).arg(program.path());
    mixed.fails().stderr_has("give all ranks the same --mca pml");
}

#[test]
fn a_transport_that_is_unusable_gives_way_unless_it_was_asked_for() {
    for (flaw, reason) in [("declines", "the moon is down"), ("cannot-start", "no cable")] {
        let plugin = flawed(flaw);
        assert_eq!(ring_with(&plugin).passes().stderr, "");
        ring_with(&plugin)
            .mca("btl_base_verbose", 1)
            .passes()
            .stderr_has(&format!("btl flawed: not used: {reason}"));
        let refusal = format!("btl flawed was asked for, but cannot be used: {reason}");
        ring_with(&plugin).mca("btl", "flawed,shm").fails().stderr_has(&refusal);
    }
}

#[test]
fn windows_and_collectives_share_memory_if_a_transport_of_any_name_does() {
    for (flaw, btl, shares) in
        [("shares-memory", "flawed", true), ("none", "^shm", false), ("none", "sm", true)]
    {
        let plugin = flawed(flaw);
        let job = Program::new("rma/attributes.c").job(2).mca("mca_base_component_path", plugin.folder());
        let outcome = job.mca("btl", btl).mca("osc_base_verbose", 1).mca("coll_base_verbose", 1).passes();
        for line in ["osc shm: serves a window", "coll shm: serves a communicator"] {
            assert_eq!(outcome.stderr.contains(line), shares, "{line}, over {btl}: {outcome}");
        }
    }
}

#[test]
fn a_plugin_answers_to_its_alias() {
    let plugin = flawed("none");
    let job =
        ring_with(&plugin).mca("btl", "faulty").mca("btl_faulty_priority", 7).mca("btl_base_verbose", 1);
    let outcome = job.passes().stderr_has("btl flawed: chosen for rank 1").stderr_has("priority 7 is");
    assert!(!outcome.stderr.contains("unknown"), "{outcome}");
}

#[test]
fn the_first_folder_of_the_path_wins_and_cargos_file_name_will_do() {
    let (first, second) = (flawed("none"), flawed("crashes"));
    let renamed = format!("{}/libmca_btl_flawed.so", first.folder());
    std::fs::rename(first.file(), &renamed).unwrap();
    let path = format!("{}:{}", first.folder(), second.folder());
    let outcome = tool("ferry-info").args(["--parsable", "--mca", "mca_base_component_path", &path]).passes();
    outcome.stdout_has(&format!("mca:btl:flawed:file:{renamed}\n"));
}

#[test]
fn the_installation_holds_the_examples_and_a_header_for_c_and_cxx() {
    let kit = prefix().join("share/ferry/examples/plugins");
    assert!(
        kit.join("btl-dgram/../../../core/Cargo.toml").exists() && kit.join("btl-cdgram/cdgram.c").exists()
    );
    for (compiler, language) in once(("cc", "-xc")).chain(have("c++", "g++").then_some(("c++", "-xc++"))) {
        let run =
            Run::new(compiler).args(["-Wall", "-Wextra", "-Werror", "-fsyntax-only", language, "-", "-I"]);
        run.arg(prefix().join("include")).stdin("#include <ferry/plugin.h>\n").passes();
    }
}

#[test]
fn a_transport_that_cannot_survive_a_death_ends_the_job() {
    let plugin = c_transport();
    let job = ferry_tests::Program::new("failures/survivors.c").job(4).flags(["--with-ft", "ulfm"]);
    let job = job.mca("mca_base_component_path", plugin.folder()).mca("btl", "cdgram");
    job.fails().stderr_has("cannot survive");
}
