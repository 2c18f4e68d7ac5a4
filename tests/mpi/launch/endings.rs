use std::time::{Duration, Instant};

use ferry_tests::{Program, Running, scratch};
use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use super::{bash, fate, mpirun, one_message, sh, sorted_lines};

/// Flags that run two ranks under mpirun itself, and under daemons two levels deep.
const PLACES: [&str; 2] = ["-n 2", "--launcher local --host a,b --mca plm_base_fanout 1"];

#[test]
fn a_failing_rank_ends_the_job_with_its_status_and_loses_no_output() {
    let fate = fate();
    for (arguments, status, cause) in [
        (["abort", "7"], 7, "aborted the job"),
        (["abort", "256"], 1, "aborted the job"),
        (["exit", "3"], 3, "exited with status 3 without calling MPI_Finalize"),
        (["exit", "0"], 1, "exited with status 0 without calling MPI_Finalize"),
        (["crash", "0"], 139, "was killed by signal 11 (Segmentation fault)"),
    ] {
        let outcome = one_message(fate.job(3).args(arguments).run(), status, &["rank 2 on ", cause]);
        assert_eq!(sorted_lines(&outcome), ["last words of 0", "last words of 1", "last words of 2"]);
    }
}

#[test]
fn the_status_is_the_same_every_time() {
    let fate = fate();
    for _ in 0..200 {
        fate.job(2).args(["all-exit", "3"]).run().exited_with(3);
    }
}

#[test]
fn a_failure_after_finalize_lets_the_others_finish() {
    one_message(fate().job(2).args(["late", "4"]).run(), 4, &["rank 1 on "]).stdout_has("results");
}

#[test]
fn a_rank_that_never_joins_is_an_error() {
    for place in PLACES {
        let job = sh(place, "[ $OMPI_COMM_WORLD_RANK = 1 ] || exec $FATE").env("FATE", fate().path());
        one_message(job.run(), 1, &["rank 1 on ", "without calling MPI_Init"]);
    }
}

#[test]
fn a_wrapper_cannot_hide_a_failure() {
    for after in ["true", "sleep 100"] {
        let job = sh("-n 2", &format!("$FATE exit 3; {after}")).env("FATE", fate().path());
        one_message(job.run(), 1, &["rank 1 on ", "without calling MPI_Finalize"]);
    }
}

#[test]
fn a_wrapper_may_close_descriptors_and_run_two_programs() {
    let script = "for fd in 3 4 5 6 7 8 9; do eval \"exec $fd>&-\"; done; $FATE && setsid -w $FATE";
    assert_eq!(sh("-n 3", script).env("FATE", fate().path()).passes().stdout.matches(" of 3 ").count(), 6);
}

#[test]
fn the_children_of_a_rank_are_not_ranks_and_inherit_nothing() {
    let inherited = bash("echo descriptors $(ls /proc/self/fd)").passes().stdout;
    let outcome = fate().job(2).arg("children").passes();
    assert_eq!(outcome.stdout.matches("rank 0 of 1 ").count(), 2, "{outcome}");
    assert_eq!(outcome.stdout.matches(&inherited).count(), 2, "{outcome}");
}

#[test]
fn the_time_limit_ends_ranks_that_ignore_signals() {
    let stubborn = "trap '' TERM; sleep 100";
    one_message(
        sh("-n 2 --timeout 1 --mca plm_base_kill_grace 0", stubborn).run(),
        110,
        &["time limit of 1 s"],
    );
    sh("-n 1", "sleep 100").env("MPIEXEC_TIMEOUT", "1").run().exited_with(110);
}

#[test]
fn signals_reach_the_ranks() {
    let script =
        "trap 'echo usr1' USR1; trap 'echo saved; exit' TERM; echo ready; while :; do sleep 1 & wait; done";
    for place in PLACES {
        let mut job = sh(place, script).spawn();
        job.wait_for_stdout(|text| text.matches("ready").count() == 2);
        job.signal(Signal::USR1);
        job.wait_for_stdout(|text| text.matches("usr1").count() == 2);
        job.signal(Signal::TERM);
        let outcome = job.wait().exited_with(143).stderr_has("ended the job on signal 15");
        assert_eq!(outcome.stdout.matches("saved").count(), 2);
    }
}

#[test]
fn a_suspended_job_outlasts_the_limit_on_silence() {
    let mut job =
        sh(&format!("{} --mca plm_base_timeout 2", PLACES[1]), "echo pid $$; exec sleep 100").spawn();
    let ranks = pids(&mut job, 2);
    job.signal(Signal::TSTP);
    eventually(|| ranks.iter().chain([&job.pid()]).all(|&pid| state(pid) == Some('T')));
    std::thread::sleep(Duration::from_secs(3));
    job.signal(Signal::CONT);
    eventually(|| ranks.iter().all(|&pid| state(pid) == Some('S')));
    job.signal(Signal::INT);
    job.wait().exited_with(130);
}

#[test]
fn nothing_is_left_whoever_is_killed() {
    // `timeout` moves the MPI process to another group, and the `sleep` knows nothing of MPI.
    let script = "echo pid $$; sleep 100 & echo pid $!; timeout 100 $FATE hang; exit 1";
    let victims: [fn(&Running, &[Pid]); 3] = [
        |job, _| job.signal(Signal::KILL),
        |job, _| kill_process_group(job.pid(), Signal::KILL).unwrap(),
        |_, pids| kill_process(pids[5], Signal::KILL).unwrap(),
    ];
    for kill in victims {
        let folder = scratch();
        let mut job = sh("-n 2", script).env("FATE", fate().path()).env("TMPDIR", folder.path()).spawn();
        let pids = pids(&mut job, 6);
        kill(&job, &pids);
        job.wait().failed();
        eventually(|| pids.iter().all(|&pid| matches!(state(pid), None | Some('Z'))));
        assert_eq!(folder.path().read_dir().unwrap().count(), 0);
    }
}

#[test]
fn a_rank_takes_its_background_processes_with_it() {
    let mut job = sh("-n 1", "sleep 100 >/dev/null 2>&1 & echo pid $!").spawn();
    let pids = pids(&mut job, 1);
    job.wait().exited_with(0);
    eventually(|| matches!(state(pids[0]), None | Some('Z')));
}

#[test]
fn strangers_on_the_socket_do_not_disturb_the_job() {
    let stranger = Program::new("launch/stranger.c");
    mpirun("-n 2").arg(stranger.path()).arg(fate().path()).passes().stdout_has("rank 1 of 2");
}

fn pids(job: &mut Running, count: usize) -> Vec<Pid> {
    let text = job.wait_for_stdout(|text| text.lines().count() == count);
    text.lines().map(|line| Pid::from_raw(line["pid ".len()..].parse().unwrap()).unwrap()).collect()
}

fn state(pid: Pid) -> Option<char> {
    std::fs::read_to_string(format!("/proc/{}/stat", pid.as_raw_pid()))
        .ok()?
        .rsplit_once(") ")?
        .1
        .chars()
        .next()
}

#[track_caller]
fn eventually(holds: impl Fn() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < Duration::from_secs(10), "it never came to hold");
        std::thread::sleep(Duration::from_millis(10));
    }
}
