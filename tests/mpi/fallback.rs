//! Jobs in which not every rank has the same transports.

use ferry_tests::{Cluster, Outcome, Program, Run, tool};

use crate::plugins::{flawed, ring};

/// A ring with a rank for each list of settings, each `NAME=VALUE`.
fn unlike(ranks: &[&[&str]]) -> Run {
    let mut run = tool("mpirun").args(["--mca", "btl_base_verbose", "1"]);
    for (rank, settings) in ranks.iter().enumerate() {
        let settings = ["btl_tcp_if_include=lo", "btl_quic_if_include=lo"].iter().chain(*settings);
        run = run.args((rank > 0).then_some(":")).args(["-n", "1", "env"]);
        run = run.args(settings.map(|setting| format!("FERRY_MCA_{setting}")));
        run = run.arg(Program::new("plugins/ring.c").path());
    }
    run
}

fn warnings(outcome: &Outcome) -> Vec<&str> {
    outcome.stderr.lines().filter(|line| line.contains("warning")).collect()
}

/// The transports that `rank` chose for `peer`.
fn chosen(outcome: &Outcome, rank: u32, peer: u32) -> Vec<&str> {
    let lines = outcome.stderr.lines().filter(|line| line.starts_with(&format!("ferry: rank {rank} ")));
    let starts = lines.filter_map(|line| line.split_once(&format!(": chosen for rank {peer} ")));
    starts.filter_map(|(start, _)| start.rsplit(' ').next()).collect()
}

#[test]
fn a_transport_that_starts_on_only_some_ranks_gives_way_with_one_warning() {
    let plugin = flawed("starts-on-rank-0");
    let outcome = ring(4).mca("mca_base_component_path", plugin.folder()).passes();
    let outcome = outcome.stderr_has("btl flawed cannot be used by rank 1 on ");
    let outcome = outcome.stderr_has(", nor by 2 more (no cable)");
    assert_eq!(outcome.stderr.lines().count(), 1, "{outcome}");
}

#[test]
fn only_the_pairs_that_need_it_fall_back() {
    let outcome = unlike(&[&[], &[], &["btl=^shm"]]).passes();
    assert_eq!([chosen(&outcome, 0, 1), chosen(&outcome, 1, 2)], [["shm"], ["tcp"]], "{outcome}");
    assert!(
        matches!(warnings(&outcome)[..], [only] if only.contains("btl shm cannot be used by rank 2")),
        "{outcome}"
    );
}

#[test]
fn the_next_transport_may_fail_too() {
    let outcome = unlike(&[&["btl_tcp_if_include=absent0"], &["btl=^shm"]]).passes();
    assert_eq!([chosen(&outcome, 0, 1), chosen(&outcome, 1, 0)], [["quic"], ["quic"]], "{outcome}");
    outcome.stderr_has("btl tcp cannot be used by rank 0").stderr_has("\"absent0\" leaves no interface");
}

#[test]
fn differences_that_do_not_matter_pass_in_silence() {
    for other in ["btl=^quic", "btl_tcp_priority=90"] {
        let outcome = unlike(&[&[], &[other]]).passes();
        assert!(warnings(&outcome).is_empty() && chosen(&outcome, 0, 1) == ["shm"], "{outcome}");
    }
}

#[test]
fn ranks_with_nothing_in_common_are_told_why() {
    let outcome = unlike(&[&["btl=shm"], &["btl=tcp"]]).fails();
    outcome.stderr_has("no selected transport reaches rank").stderr_has("cannot be used there");
}

#[test]
fn quic_never_gives_way_to_clear_text() {
    let first = "btl_quic_priority=90";
    let broken = &[first, "btl_quic_if_include=absent0"][..];
    for ranks in [[&[first], broken], [broken, broken], [&[first], &["btl=^quic"]]] {
        let outcome = unlike(&ranks).fails().stderr_has("tcp would send in clear what quic encrypts");
        assert!(
            !outcome.stderr.contains("tcp: chosen") && !outcome.stderr.contains("shm: chosen"),
            "{outcome}"
        );
    }
}

#[test]
fn a_spawned_job_may_lack_its_parents_transport() {
    // The plugin starts in the parent and in the first of the two children.
    let plugin = flawed("starts-on-rank-0");
    let job = Program::new("dynamic/spawn.c").job(1).mca("mca_base_component_path", plugin.folder());
    job.passes().stdout_has("child 1 on").stderr_has("(no cable)");
}

#[test]
fn hosts_may_differ_under_any_launcher() {
    let Some(cluster) = Cluster::with_slurm(3) else { return };
    let script = r#"
        rank='[ $(hostname) = node1 ] || export FERRY_MCA_btl_tcp_if_include=absent0; exec "$RING"'
        export FERRY_MCA_btl=^ofi
        mpirun --host node1:2,node2:2,node3:2 --bind-to none sh -c "$rank"
        for mpi in pmi2 pmix; do srun -N3 --ntasks-per-node=2 --mpi=$mpi sh -c "$rank"; done
    "#;
    let outcome = cluster.script(script).env("RING", Program::new("plugins/ring.c").path()).passes();
    let expected = "btl tcp cannot be used by rank 2 on node2, nor by 3 more";
    let warnings = warnings(&outcome);
    assert!(warnings.len() == 3 && warnings.iter().all(|line| line.contains(expected)), "{outcome}");
}
