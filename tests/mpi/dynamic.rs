//! Jobs that spawn or connect to each other.

use std::fs;
use std::time::{Duration, Instant};

use ferry_tests::{Cluster, Job, Outcome, Plugin, Program, Transport, have, scratch};

fn spawner() -> Program {
    Program::new("dynamic/spawn.c")
}

#[test]
fn spawned_jobs_are_peers_over_every_transport() {
    for transport in Transport::all().into_iter().chain(Transport::ofi().into_iter().take(1)) {
        spawner().job(2).over(transport).passes().stdout_has("child 1 on");
    }
}

#[test]
fn a_process_without_mpirun_spawns() {
    spawner().alone().passes().stdout_has("child 1 on");
    Program::new("dynamic/ports.c").alone().passes();
}

#[test]
fn the_example_plugins_reach_spawned_jobs() {
    let plugins = [
        ("btl", "cdgram", Plugin::from_c("examples/plugins/btl-cdgram/cdgram.c", "btl_cdgram", &[])),
        ("btl", "dgram", Plugin::from_rust("examples/plugins/btl-dgram", "btl_dgram")),
        ("pml", "simple", Plugin::from_rust("examples/plugins/pml-simple", "pml_simple")),
    ];
    for (framework, name, plugin) in plugins {
        spawner().job(2).mca("mca_base_component_path", plugin.folder()).mca(framework, name).passes();
    }
}

#[test]
fn output_is_tagged_with_its_job() {
    spawner().job(1).flags(["--tag-output"]).passes().stdout_has("[2,1]<stdout>: child 1 on");
}

#[test]
fn ports_names_and_sockets_connect_groups() {
    let program = Program::new("dynamic/ports.c");
    program.job(3).passes();
    let names = scratch();
    program.job(2).over(Transport::TCP).mca("mpi_name_directory", names.path().display()).passes();
    assert_eq!(fs::read_dir(names.path()).unwrap().count(), 0, "a name outlived its job");
}

#[test]
fn a_failed_spawn_is_an_error_for_its_parent() {
    let program = Program::new("dynamic/failures.c");
    assert_eq!(program.job(2).passes().stderr, "");
    assert_eq!(program.alone().passes().stderr, "");
    let fatal = program.job(2).arg("fatal").run().exited_with(53);
    fatal.stderr_has("cannot find the program /no/such/program (MPI_ERR_SPAWN)");
}

#[test]
fn a_death_ends_parents_and_children() {
    let program = Program::new("dynamic/failures.c");
    for (mode, message) in [("child-dies", "spawned rank 0 on"), ("parent-dies", "")] {
        all_end(program.job(1).arg(mode).run().exited_with(7).stderr_has(message));
        all_end(program.alone().arg(mode).run().exited_with(7).stderr_has(message));
    }
}

/// Waits for the end of each process that has printed its ID.
fn all_end(outcome: Outcome) {
    let deadline = Instant::now() + Duration::from_secs(30);
    let pids: Vec<_> = outcome.stdout.lines().filter_map(|line| line.strip_prefix("pid ")).collect();
    assert!(!pids.is_empty(), "{outcome}");
    for pid in pids {
        while fs::read(format!("/proc/{pid}/cmdline")).is_ok_and(|command| !command.is_empty()) {
            assert!(Instant::now() < deadline, "process {pid} is left\n{outcome}");
            std::thread::sleep(Duration::from_millis(10));
        }
    }
}

#[test]
fn children_that_have_gone_hold_nothing_in_their_parent() {
    for transport in [Transport::SHM, Transport::TCP, Transport::QUIC] {
        Program::new("dynamic/many.c").job(1).over(transport).arg("6").passes();
    }
}

#[test]
fn separate_jobs_find_each_other_by_name() {
    let (program, names) = (Program::new("dynamic/service.c"), scratch());
    let named = |job: Job| job.mca("mpi_name_directory", names.path().display());
    let server = named(program.job(2)).args(["server", "4"]).spawn();
    named(program.job(2)).arg("client").passes();
    program.alone().env("FERRY_MCA_mpi_name_directory", names.path()).arg("client").passes();
    let twice = ["-c", "\"$0\" client && \"$0\" client", program.path().to_str().unwrap()];
    named(Job::new("sh", 1)).args(twice).passes();
    server.wait().exited_with(0);

    let server = named(program.job(2)).args(["server", "1"]).spawn();
    named(program.job(1)).args(["client", "dies"]).run().exited_with(7);
    server.wait().failed().stderr_has("that it is connected to has died");
}

#[test]
fn the_death_of_a_joined_job_is_noticed() {
    let program = Program::new("dynamic/joined.c");
    for dying in ["listens", "calls"] {
        let folder = scratch();
        let side = |role| program.job(1).args([role, dying]).arg(folder.path().join("socket")).spawn();
        let (dies, lives) = (side(dying), side(if dying == "calls" { "listens" } else { "calls" }));
        dies.wait().exited_with(7);
        lives.wait().failed().stderr_has("that it is connected to has died");
    }
}

#[test]
fn jobs_join_behind_a_firewall_with_a_warning() {
    let Some(cluster) = Cluster::new(2).filter(|_| have("nft", "nftables")) else { return };
    let script = r#"
        for host in node1 node2; do
            ip netns exec $host nft 'table inet wall { chain input { type filter hook input priority 0; tcp dport != 22 tcp flags == syn reject; }; }'
        done
        ssh node2 FERRY_MCA_btl=quic "$JOINED" listens neither /run/socket &
        FERRY_MCA_btl=quic "$JOINED" calls neither /run/socket
        wait $!
    "#;
    let run = cluster.script(script).env("JOINED", Program::new("dynamic/joined.c").path());
    run.passes().stderr_has("MPI_Comm_join cannot make a connection").stderr_has("cannot be reached");
}

#[test]
fn a_firewall_between_connected_jobs_ends_them() {
    let Some(cluster) = Cluster::new(2).filter(|_| have("nft", "nftables")) else { return };
    let script = r#"
        export WALL="nft 'table inet wall { chain output { type filter hook output priority 0;
            tcp dport 6000 reject with tcp reset; }; }'"
        export FERRY_MCA_btl=tcp FERRY_MCA_btl_tcp_timeout=2 FERRY_MCA_btl_tcp_port_min_v4=6000
        ip netns exec node2 "$JOINED" listens neither /run/socket "$WALL" &
        ! "$JOINED" calls neither /run/socket "$WALL" && ! wait $!
    "#;
    let run = cluster.script(script).env("JOINED", Program::new("dynamic/joined.c").path());
    run.passes().stderr_has("port 6000 (Connection refused");
}

#[test]
fn a_process_that_was_given_up_while_disconnected_is_refused() {
    let Some(cluster) = Cluster::new(2).filter(|_| have("nft", "nftables")) else { return };
    let script = r#"
        export OUTAGE="nft 'table inet wall { chain output { type filter hook output priority 0;
            meta l4proto tcp reject with tcp reset; }; }' && sleep 5 && nft delete table inet wall"
        export FERRY_MCA_btl=tcp FERRY_MCA_btl_tcp_timeout=2
        ip netns exec node2 "$JOINED" listens neither /run/socket "$OUTAGE" apart &
        ! "$JOINED" calls neither /run/socket "$OUTAGE" apart && ! wait $!
    "#;
    let run = cluster.script(script).env("JOINED", Program::new("dynamic/joined.c").path());
    run.passes().stderr_has("was lost after it had disconnected");
}

#[test]
fn a_server_outlives_a_client_that_dies_once_it_has_disconnected() {
    let program = Program::new("dynamic/service.c");
    let built_in = [Transport::SHM, Transport::TCP, Transport::QUIC];
    for transport in built_in.into_iter().chain(Transport::ucx()).chain(Transport::ofi()) {
        let names = scratch();
        let job = || {
            let job = program.job(1).over(transport).mca("mpi_name_directory", names.path().display());
            job.mca("btl_tcp_timeout", 2).mca("btl_quic_idle_timeout", 2)
        };
        let server = job().args(["server", "2"]).spawn();
        job().args(["client", "dies-later"]).run().exited_with(7);
        if [Transport::TCP, Transport::QUIC].contains(&transport) {
            std::thread::sleep(Duration::from_secs(3));
        }
        job().arg("client").passes();
        server.wait().exited_with(0);
    }
}

#[test]
fn jobs_spawn_and_connect_across_hosts() {
    let Some(cluster) = Cluster::new(3) else { return };
    let script = r#"
        echo "free slots"; mpirun --host $HOSTS -n 1 "$SPAWN" | sort
        echo "named hosts"; mpirun --host node1,node2 --mca btl shm,quic "$SPAWN" node3,node2 | sort
        echo "no mpirun"; "$SPAWN" node2,node1 | sort
        mpirun --host node2,node3 "$SERVICE" server 1 &
        mpirun --host node1,node2 "$SERVICE" client
        wait $!
    "#;
    let names = scratch();
    let run = cluster
        .script(script)
        .env("SPAWN", spawner().path())
        .env("FERRY_MCA_mpi_name_directory", names.path());
    let outcome = run.env("SERVICE", Program::new("dynamic/service.c").path()).passes();
    assert!(!outcome.stderr.contains("warning"), "{outcome}");
    outcome
        .stdout_has("free slots\nchild 0 on node2\nchild 1 on node3\n")
        .stdout_has("named hosts\nchild 0 on node3\nchild 1 on node")
        .stdout_has("no mpirun\nchild 0 on node2\nchild 1 on node");
}
