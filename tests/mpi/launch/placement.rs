use ferry_tests::{Outcome, Run, scratch, skip};
use rustix::thread::{CpuSet, sched_getaffinity};

use super::{bash, mpirun, one_message, sorted_lines};

/// The host of each rank, from `--report-bindings`.
fn hosts(outcome: &Outcome) -> String {
    let words = outcome.stderr.lines().map(|line| line.split(' ').collect::<Vec<_>>());
    let mut ranks: Vec<(u32, String)> =
        words.map(|words| (words[2].parse().unwrap(), words[4].into())).collect();
    ranks.sort();
    ranks.into_iter().map(|(_, host)| host).collect()
}

fn placed(arguments: &str) -> Run {
    mpirun(&format!("--launcher local --report-bindings {arguments} true"))
}

fn from_file(text: impl AsRef<[u8]>, flags: &str) -> Outcome {
    let folder = scratch();
    std::fs::write(folder.path().join("hosts"), text).unwrap();
    placed(&format!("--hostfile hosts {flags}")).current_dir(&folder).run()
}

#[test]
fn ranks_are_dealt_out_as_asked() {
    for (arguments, expected) in [
        ("--host a,b,a", "aab"),
        ("-hosts a,b,a", "aba"),
        ("--host a:0,b -n 2", "bb"),
        ("--host a,b --add-host c", "abc"),
        ("--host a,b:2,c:3 -order-nodes descending --max-vm-size 2", "cccbb"),
        ("--host a,b,c -n 1 true : --host +n2 -n 1", "ac"),
        ("--host a:2,b:2 --map-by seq -n 1 true : -n 2", "aab"),
        ("--host a:2,b:2 -n 3", "aab"),
        ("--host a:2,b -n 7", "aabaaba"),
        ("--host a:3,b:1,c:2 --map-by node", "abcaca"),
        ("--host a,a,b,b --map-by node", "abab"),
        ("-hosts a,b -ppn 2 -n 6", "aabbaa"),
        ("--host a,b,A -N 2", "aabb"),
        ("--host a:9,b:9 --map-by ppr:1:node", "ab"),
        ("--host a:2,b:2 -n 1 true : -n 2", "aab"),
        ("--host a -n 2 true : --host b -n 1", "aab"),
    ] {
        assert_eq!(hosts(&placed(arguments).passes()), expected, "{arguments}");
    }
    one_message(placed("--host a,b -n 3 --map-by :NOOVERSUBSCRIBE").run(), 1, &["do not fit in 2 slots"]);
}

#[test]
fn hosts_that_get_no_rank_are_left_alone() {
    mpirun("--launcher-exec false --host localhost:2,unused -n 2 true").passes();
}

#[test]
fn host_files_read_alike_however_they_are_typed() {
    for text in [
        "a slots=2\nb slots=1\n",
        "a:2\nb:1",
        "# nodes\ra:2\rb:1\r",
        "a\na\nb:1\n",
        "\u{feff}# nodes\r\n\r\n  a\tSLOTS = 2  # big\r\nb : 1\r\n",
        "a slots=2 max-slots=4\nb max_slots=1\n",
        "idle slots=0\na:2 ifhn=a-ib\nc\nb cpu=1 sockets=2\n^c\n",
    ] {
        assert_eq!(hosts(&from_file(text, "").exited_with(0)), "aab", "{text:?}");
    }
    assert_eq!(hosts(&from_file("a:2\nb:3\n", "--host b").exited_with(0)), "bbb");
    assert_eq!(hosts(&from_file("a:2\nb:1\nc:1\n", "--host !^a").exited_with(0)), "bc");
    assert_eq!(
        hosts(&from_file("a:2\nb:2\n", "--host +e:1 -n 1 true : --host +e -n 1").exited_with(0)),
        "ab"
    );
    assert_eq!(hosts(&from_file("a max_slots=1\nb:1\n", "-n 4").exited_with(0)), "abbb");
}

#[test]
fn a_bad_host_file_line_is_reported_with_its_number() {
    for (line, problem) in [
        ("b slots=many", "'many'"),
        ("b slot=2", "unknown setting 'slot'"),
        ("b 4", "unexpected '4'"),
        ("b:2 slots=2", "given twice"),
        ("b slots=3 max_slots=2", "more than max_slots"),
        ("b;reboot", "not a host name"),
    ] {
        one_message(from_file(format!("a\n\n{line}\n"), ""), 1, &["hosts, line 3: ", problem]);
    }
    one_message(from_file(b"a\r\n# caf\xe9\r\n", ""), 1, &["hosts, line 2: ", "not valid UTF-8"]);
    one_message(from_file("# nothing\n", ""), 1, &["names no host"]);
    one_message(from_file("a max_slots=2\n", "-n 3"), 1, &["max_slots"]);
    one_message(from_file("a\n", "--host b"), 1, &["b, which is not in the host file"]);
    one_message(placed("--hostfile /dev/zero").run(), 1, &["larger than"]);
}

#[test]
fn a_host_file_gives_ssh_a_port() {
    let folder = scratch();
    std::fs::write(folder.path().join("hosts"), "far port=2222 user=ann\n").unwrap();
    let job = mpirun("--launcher-exec echo --hostfile hosts true").current_dir(&folder);
    one_message(job.run(), 1, &["-p 2222 ann@far "]);
}

#[test]
fn a_rank_file_reads_as_typed_and_a_bad_line_has_its_number() {
    let folder = scratch();
    let job = |text: &[u8], flags: &str| {
        std::fs::write(folder.path().join("ranks"), text).unwrap();
        placed(&format!("--rankfile ranks {flags}")).current_dir(&folder).run()
    };
    let typed = "\u{feff}# ranks\r\n RANK 1 = a\tSlot = 0  # why\r\n\r\nrank 0=b slot=0:*\r\nrank 2=b";
    assert_eq!(hosts(&job(typed.as_bytes(), "").exited_with(0)), "bab");
    for (line, problem) in [
        (&b"rank one=a slot=0"[..], "'one' is not a rank"),
        (b"rank 0=a slot=0", "rank 0 has a line already"),
        (b"rank 1=a slot=0-", "not a list of numbers"),
        (b"rank 1=a cores=0", "unexpected 'cores=0'"),
        (b"rank 1=a slot=9999", "on host a: there is no core 9999"),
        (b"rank 1=a slot=99:0", "there is no package 99"),
        (b"rank 1=+n7 slot=0", "no host number 7"),
        (b"a slots=2", "write rank N=HOST"),
        (b"rank 1=\xff slot=0", "not valid UTF-8"),
    ] {
        one_message(job(&[b"rank 0=a slot=0\n\n", line].concat(), ""), 1, &["ranks, line 3: ", problem]);
    }
    one_message(job(b"rank 0=a\nrank 2=a\n", ""), 1, &["no line for rank 1"]);
    one_message(job(b"rank 0=a\n", "-n 2"), 1, &["places 1 ranks, but 2 are needed"]);
}

#[test]
fn ranks_are_bound_while_there_are_enough_processors() {
    let mask = sched_getaffinity(None).unwrap();
    let [first, second, ..] = (0..CpuSet::MAX_CPU).filter(|&cpu| mask.is_set(cpu)).collect::<Vec<_>>()[..]
    else {
        return skip("binding needs two processors");
    };
    let (a, b) = (&first.to_string(), &second.to_string());
    let both = &format!("{a}{}{b}", if first + 1 == second { '-' } else { ',' });
    for (flags, expected) in [
        ("-n 2", vec![a, b]),
        ("-n 1", vec![both]),
        ("-n 3", vec![both, both, both]),
        ("-n 2 --bind-to none", vec![both, both]),
        ("-n 3 --bind-to hwthread", vec![a, a, b]),
        ("-n 1 --map-by slot:PE=2", vec![both]),
        ("-n 1 -x OMP_NUM_THREADS=2", vec![both]),
    ] {
        let show =
            "awk '/Cpus_allowed_list/ { print ENVIRON[\"OMPI_COMM_WORLD_RANK\"], $2 }' /proc/self/status";
        let script =
            format!("unset OMP_NUM_THREADS; taskset -c {a},{b} mpirun --use-hwthread-cpus {flags} {show}");
        let expected: Vec<_> =
            expected.iter().enumerate().map(|(rank, cpus)| format!("{rank} {cpus}")).collect();
        assert_eq!(sorted_lines(&bash(&script).passes()), expected, "{flags}");
    }
}
