//! The shared-memory transport.

use std::process::Command;

use ferry_tests::{Job, Outcome, Program, Transport, skip};

/// What two ranks of `denied.c` send in long messages.
const LONG_BYTES: u64 = (8 << 20) + 1 + 2 * (3 * ((2 << 20) + 3) + 40 * 300_000);

fn rings(case: &str, ranks: usize) -> Job {
    Program::new("shm/rings.c").job(ranks).over(Transport::SHM).arg(case)
}

/// A job that sleeps as soon as it has nothing to do.
fn drowsy(job: Job) -> Job {
    job.mca("mpi_spin_us", 0).mca("mpi_sleep_after_us", 0)
}

fn denied(how: &str) -> Job {
    wrapped(&[], "shm/denied.c", 2).arg(how)
}

/// A job whose ranks each run under the command `wrapper`, and use single copy for every long message.
fn wrapped(wrapper: &[&str], program: &str, ranks: usize) -> Job {
    let job = Job::new("env", ranks).args(wrapper).arg(Program::new(program).path());
    job.over(Transport::SHM)
        .mca("btl_shm_eager_limit", "128k")
        .mca("btl_shm_single_copy_min", "64k")
        .env("FERRY_MCA_btl_shm_bypass_cache", "never")
}

/// How many bytes the kernel copied for a job of `denied.c`, which must pass in silence.
fn copied(job: Job) -> u64 {
    let outcome = job.passes();
    assert_eq!(outcome.stderr, "");
    total(&outcome)
}

fn total(outcome: &Outcome) -> u64 {
    outcome.stdout.lines().map(|line| line.parse::<u64>().unwrap()).sum()
}

pub fn have_namespaces() -> bool {
    let made = Command::new("unshare").args(["-Urmpfn", "--mount-proc", "true"]).output();
    let allowed = made.is_ok_and(|output| output.status.success());
    if !allowed {
        skip("unshare cannot make user namespaces here");
    }
    allowed
}

#[test]
fn carries_every_length() {
    rings("lengths", 2).passes();
    rings("lengths", 2).mca("btl_shm_single_copy_min", 1).mca("btl_shm_eager_limit", 0).passes();
    rings("lengths", 2).mca("btl_shm_single_copy", false).mca("btl_shm_buffer_size", "4k").passes();
}

#[test]
fn full_rings_wrap_around_and_wake_their_sender() {
    rings("full", 2).passes();
    drowsy(rings("full", 2)).mca("btl_shm_buffer_size", "5000").passes();
}

#[test]
fn frames_that_bypass_the_caches_are_whole() {
    denied("allowed").mca("btl_shm_single_copy", false).mca("btl_shm_bypass_cache", "always").passes();
    rings("lengths", 2).mca("btl_shm_bypass_cache", "always").passes();
}

#[test]
fn sleepers_are_woken() {
    drowsy(rings("relay", 2)).passes();
    drowsy(rings("relay", 5)).passes();
}

#[test]
fn cold_lanes_are_heard_again() {
    rings("cold", 8).passes();
}

#[test]
fn many_peers_take_no_descriptors() {
    drowsy(rings("everyone", 70)).passes();
}

#[test]
fn children_disturb_no_transfer() {
    rings("children", 2).mca("btl_shm_single_copy_min", "64k").passes();
}

#[test]
fn long_messages_are_copied_once_even_by_short_reads() {
    for how in ["allowed", "short", "writes"] {
        // The excess is each side's check of the other's identity.
        assert!((LONG_BYTES..LONG_BYTES + 100).contains(&copied(denied(how))), "{how}");
    }
    assert!(copied(drowsy(denied("allowed")).mca("btl_shm_single_copy_chunk", "4k")) >= LONG_BYTES);
}

#[test]
fn denial_of_single_copy_loses_nothing_and_says_nothing() {
    assert_eq!(copied(denied("start")), 0);
    assert!((1..LONG_BYTES).contains(&copied(denied("midway"))));
}

#[test]
fn single_copy_can_be_turned_off() {
    assert_eq!(copied(denied("allowed").mca("btl_shm_single_copy", false)), 0);
    assert_eq!(copied(denied("allowed").mca("btl_vader_single_copy_mechanism", "none")), 0);
}

#[test]
fn ranks_that_cannot_be_dumped_hand_over_their_inboxes() {
    copied(denied("hidden"));
}

#[test]
fn ranks_in_their_own_pid_namespaces_trust_no_pid() {
    if have_namespaces() {
        let apart = |program, ranks| wrapped(&["unshare", "-Urpf", "--mount-proc"], program, ranks);
        let outcome = apart("shm/denied.c", 3).arg("allowed").mca("btl_base_verbose", 2).passes();
        assert!(total(&outcome.stderr_has("for its inbox")) < 1000);
        drowsy(apart("shm/rings.c", 16).arg("everyone")).passes();
    }
}

#[test]
fn a_tiny_dev_shm_does_not_matter() {
    if have_namespaces() {
        let shrink = r#"mount -t tmpfs -o size=4k tmpfs /dev/shm && exec "$@""#;
        wrapped(&["unshare", "-Urm", "sh", "-c", shrink, "sh"], "shm/rings.c", 2).arg("lengths").passes();
    }
}

#[test]
fn a_limit_on_file_sizes_is_kept_or_named() {
    let limited = |limit, ranks| wrapped(&["prlimit", limit], "shm/rings.c", ranks).arg("everyone");
    limited("--fsize=12000000", 4).passes();
    limited("--fsize=1500000", 4).fails().stderr_has("ulimit -f");
    limited("--fsize=1000", 2).fails().stderr_has("ulimit -f");
}

#[test]
fn a_bad_buffer_size_is_named() {
    rings("lengths", 2).mca("btl_sm_buffer_size", 100).fails().stderr_has("btl_shm_buffer_size");
}

#[test]
fn a_buffer_with_a_hole_ends_the_job() {
    holes_are_named(Transport::SHM);
}

pub fn holes_are_named(transport: Transport) {
    for (case, buffer, fault, call) in [
        ("send", "send", "readable", "MPI_Send"),
        ("computing", "send", "readable", "MPI_Test"),
        ("receive", "receive", "writable", "MPI_Recv"),
        ("read-only", "receive", "writable", "MPI_Recv"),
    ] {
        let outcome = Program::new("p2p/unmapped.c").job(2).over(transport).arg(case).fails();
        outcome
            .stderr_has(&format!("the {buffer} buffer of 16777216 bytes at 0x"))
            .stderr_has(&format!("is not {fault} from byte 12582912"))
            .stderr_has(&format!("(in {call})"));
    }
}
