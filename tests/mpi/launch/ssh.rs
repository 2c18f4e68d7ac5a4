use ferry_tests::{Cluster, Outcome, scratch};

use super::{fate, mpirun, one_message, sorted_lines, write_script};

/// Starts a job that hangs under shell wrappers, as `$job`, and waits until its ranks are there.
/// `gone` waits until nothing of it is left.
const HANGING_JOB: &str = r#"
    gone() { while ps -eo comm= | grep -Ex 'fate|mpirun|ssh|sleep' >/dev/null; do sleep 0.05; done; }
    hang() {
        : >/run/out
        mpirun --host $HOSTS "$@" sh -c 'sleep 100 & $FATE hang; true' >>/run/out & job=$!
        until [ $(wc -l </run/out) = 3 ]; do sleep 0.05; done
    }
    daemon() { for pid in $(ip netns pids $1); do [ "$(cat /proc/$pid/comm)" != mpirun ] || echo $pid; done; }
"#;

fn on_hosts(hosts: usize, script: &str) -> Option<Outcome> {
    Some(Cluster::new(hosts)?.script(script).env("FATE", fate().path()).run())
}

#[test]
fn a_job_spans_three_hosts() {
    let Some(cluster) = Cluster::new(3) else { return };
    let outcome = fate().job(4).across(&cluster).passes();
    let expected = ["0 of 4 on node1", "1 of 4 on node2", "2 of 4 on node3", "3 of 4 on node1"];
    assert_eq!(sorted_lines(&outcome), expected.map(|line| format!("rank {line}")));
    one_message(fate().job(3).across(&cluster).args(["abort", "7"]).run(), 7, &["rank 2 on node3 aborted"]);
}

#[test]
fn thirty_two_hosts_start_as_a_tree() {
    let Some(outcome) = on_hosts(32, "mpirun --host $HOSTS --mca plm_base_fanout 4 $FATE") else { return };
    let outcome = outcome.exited_with(0);
    assert!((0..32).all(|rank| outcome.stdout.contains(&format!("rank {rank} of 32 on node{}\n", rank + 1))));
}

#[test]
fn words_arrive_exactly_from_an_awkward_installation_and_no_secret_shows() {
    let script = r#"
        mkdir -p "/run/it's \$here/bin" "/run/a b"; cp "$(command -v mpirun)" "/run/it's \$here/bin"; cd "/run/a b"
        echo 'echo Welcome; printf more; echo noise >&2' >/run/testbed/home/.bashrc
        export V=$'a \'b\' "c" $d\n`e`'
        "/run/it's \$here/bin/mpirun" --host node2 sh -c 'printf "%s|" "$1" "$V" "$PWD"; ps axww >/run/ps' sh "$V"
        ! grep -E '[0-9a-f]{32}' /run/ps
    "#;
    let Some(outcome) = on_hosts(2, script) else { return };
    let words = "a 'b' \"c\" $d\n`e`";
    assert_eq!(outcome.exited_with(0).stdout, format!("{words}|{words}|/run/a b|"));
}

#[test]
fn trouble_on_one_host_is_one_message_that_names_it() {
    let script = r#"
        try() { status=0; mpirun "$@" 2>&1 || status=$?; echo "-> $status"; }
        try --host node1,node2,nowhere true
        try --host node1,nobody-at-all@node2 true
        try --host node2 --prefix /no/such true
        try --host node1 -n 1 true : --host node2 -n 2 /no/such
        ip -n node3 link set eth0 down
        try --host node1,node3 --mca plm_base_timeout 1 true
    "#;
    let Some(outcome) = on_hosts(3, script) else { return };
    let expected = [
        ("cannot start on host nowhere: ", "Could not resolve", 1),
        ("cannot start on host nobody-at-all@node2: ", "Permission denied", 1),
        ("cannot start on host node2: ", "the same path on every host", 1),
        ("on node2 did not start: ", "cannot find the program /no/such", 127),
        ("cannot start on host node3: ", "no answer in 1 s", 1),
    ];
    let lines: Vec<_> = outcome.stdout.lines().collect();
    assert_eq!(lines.len(), 2 * expected.len(), "{outcome}");
    for (pair, (host, cause, status)) in lines.chunks(2).zip(expected) {
        assert!(
            pair[0].contains(host) && pair[0].contains(cause) && pair[1] == format!("-> {status}"),
            "{outcome}"
        );
    }
}

#[test]
fn a_daemon_of_another_version_or_with_another_secret_is_refused() {
    let folder = scratch();
    let agent = folder.path().join("agent");
    for (body, expected) in [
        ("echo ferry daemon 9.9+1; cat >/dev/null", "it has Ferry 9.9+1"),
        (r#"shift; head -c 64 >/dev/null; FERRY_DAEMON_SECRET=$(printf %064d 0) exec "$@""#, "secret"),
    ] {
        write_script(&agent, body);
        let job = mpirun("--host elsewhere --launcher-exec").arg(&agent).arg("true");
        one_message(job.run(), 1, &["cannot start on host elsewhere", expected]);
    }
}

#[test]
fn control_traffic_is_not_in_clear() {
    let folder = scratch();
    write_script(&folder.path().join("agent"), r#"shift; tee down | "$@" | tee up"#);
    let job = mpirun("--host elsewhere --launcher-exec ./agent echo confidential").current_dir(&folder);
    job.passes().stdout_has("confidential");
    for file in ["down", "up"] {
        let traffic = String::from_utf8_lossy(&std::fs::read(folder.path().join(file)).unwrap()).into_owned();
        assert!(traffic.len() > 100 && !traffic.contains("confidential"));
    }
}

#[test]
fn nothing_is_left_when_mpirun_or_a_daemon_is_killed() {
    let script = "hang; kill -9 $job; gone
        hang --mca plm_base_fanout 1; kill -9 $(daemon node2); wait $job || echo status $?; gone";
    let Some(outcome) = on_hosts(3, &[HANGING_JOB, script].concat()) else { return };
    outcome.exited_with(0).stdout_has("status 1").stderr_has("mpirun: lost host node2");
}

#[test]
fn a_silent_host_ends_the_job_by_name_and_cleans_up_after_itself() {
    let script =
        "hang --mca plm_base_timeout 3; ip -n node3 link set eth0 down; wait $job || echo status $?; gone";
    let Some(outcome) = on_hosts(3, &[HANGING_JOB, script].concat()) else { return };
    one_message(outcome, 0, &["lost host node3: it has been silent for 3 s"]).stdout_has("status 1");
}

#[test]
fn a_rank_that_only_computes_is_not_taken_for_dead() {
    let Some(cluster) = Cluster::new(2) else { return };
    fate().job(2).across(&cluster).mca("plm_base_timeout", 3).args(["compute", "5"]).passes();
}
