//! Open MPI's and MPICH's flags for the environment, for output and for files of programs.

use std::fs;

use ferry_tests::{Program, Run, have, prefix, scratch};

use super::{bash, mpirun, one_message, sh, sorted_lines, write_script};

const BOTH: &str = "echo out$OMPI_COMM_WORLD_RANK; echo err$OMPI_COMM_WORLD_RANK >&2";

#[test]
fn flags_that_mean_nothing_here_are_accepted() {
    let flags = "-q --noprefix --tmpdir /no/such --pmixmca gds hash -demux poll -membind none --rtos show-progress,timeout=1:00";
    assert_eq!(sh(&format!("-n 1 {flags}"), "echo ran").passes().stdout, "ran\n");
}

#[test]
fn the_environment_is_edited() {
    let folder = scratch();
    fs::write(
        folder.path().join("tuned"),
        "-x A=tuned -mca plm_base_fanout 3\n--mca mca_base_env_list 'B=listed;C'\n",
    )
    .unwrap();
    for (flags, expected) in [
        ("--set-env A=set --unset-env B", "set none c"),
        ("--prepend-env A first --append-env B[,] last --unset-env C", "first:a b,last none"),
        ("--tune tuned", "tuned listed c"),
        ("--tune tuned -x A=flag", "flag listed c"),
        ("--launcher-exec ./login --host far", "a b c"),
        ("--launcher-exec ./login --host far -genvlist A,C", "a none c"),
        ("--launcher-exec ./login --host far -envnone -x B*", "none b none"),
    ] {
        write_script(&folder.path().join("login"), r#"shift; exec env -i "$@""#);
        let job = sh(&format!("-n 1 {flags}"), "echo ${A-none} ${B-none} ${C-none}").current_dir(&folder);
        assert_eq!(job.env("A", "a").env("B", "b").env("C", "c").passes().stdout.trim(), expected, "{flags}");
    }
    let gpus = |visible| {
        sh("-n 2 -gpus-per-proc 2", "echo $CUDA_VISIBLE_DEVICES").env("CUDA_VISIBLE_DEVICES", visible)
    };
    assert_eq!(sorted_lines(&gpus("4,5,6,7").passes()), ["4,5", "6,7"]);
    gpus("4,5,6").fails().stderr_has("too few GPUs");
    sh("-n 1 -membind interleave:0", "head -1 /proc/self/numa_maps").passes().stdout_has("interleave:0");
}

#[test]
fn output_is_marked_and_merged() {
    for (flags, expected) in [
        ("--output tag,merge", &["[1,0]<stdout>: err0", "[1,0]<stdout>: out0"][..]),
        ("--launcher local --host far -prepend-pattern %h/%r%%:", &["far/0%:out0"]),
        ("-n 3 -output-from 1 --merge-stderr-to-stdout", &["err1", "out1"]),
    ] {
        assert_eq!(sorted_lines(&sh(&format!("-n 1 {flags}"), BOTH).passes()), expected, "{flags}");
    }
    let stamped = sh("-n 1 --timestamp-output --tag-output", BOTH).passes().stdout;
    assert_eq!(stamped.split_at(25).1, "][1,0]<stdout>: out0\n");
    let folder = scratch();
    let exits = r#"cd $FOLDER; trap '' TERM; : >$OMPI_COMM_WORLD_RANK; until [ -e 0 ]; do sleep 0.01; done
        exit $OMPI_COMM_WORLD_RANK"#;
    sh("-n 2 -print-all-exitcodes", exits)
        .env("FOLDER", folder.path())
        .fails()
        .stderr_has("exit statuses: 0,1");
    let outcome = sh("-n 1 --output-proctable --report-pid -", "echo $PPID $$").passes();
    let [mpirun, parent, rank] = Vec::from_iter(outcome.stdout.split_whitespace())[..] else {
        panic!("{outcome}")
    };
    assert!(mpirun == parent && outcome.stderr.ends_with(&format!("is process {rank}\n")), "{outcome}");
}

#[test]
fn output_goes_to_files() {
    let folder = scratch();
    let read = |name: &str| fs::read_to_string(folder.path().join(name)).unwrap();
    let job = |flags: &str| sh(flags, BOTH).current_dir(&folder);
    job("-n 101 --output-filename 50%r").passes().stdout_has("out100");
    assert_eq!([read("50%r/1/rank.007/stdout"), read("50%r/1/rank.100/stderr")], ["out7\n", "err100\n"]);
    for _ in 0..2 {
        assert_eq!(job("-n 2 --output file=log:nocopy").passes().stdout, "");
        assert_eq!(read("log.1.1.err"), "err1\n");
    }
    let outcome = job("-n 2 -l -outfile-pattern new/out.%r -errfile-pattern errors").passes();
    assert_eq!(outcome.stdout + &outcome.stderr + &read("new/out.1"), "[1] out1\n");
    assert!(["[0] err0\n[1] err1\n", "[1] err1\n[0] err0\n"].contains(&&*read("errors")));
    job("-n 1 -outfile /dev/full").fails().stderr_has("cannot write the job's output: /dev/full: No space");
    job("-n 1 --output-filename errors").fails().stderr_has("errors/1/rank.0/stdout");
}

#[test]
fn every_rank_may_read_the_input_although_one_does_not() {
    let script = "[ $OMPI_COMM_WORLD_RANK = 0 ] && until [ -e 1 -a -e 2 ]; do sleep 0.05; done || { wc -c; touch $OMPI_COMM_WORLD_RANK; }";
    let folder = scratch();
    let job =
        sh("--launcher local --host a:2,b --stdin all", script).current_dir(&folder).stdin(vec![7; 3 << 20]);
    assert_eq!(job.passes().stdout, "3145728\n".repeat(2));
}

#[test]
fn ranks_start_inside_other_commands() {
    let folder = scratch();
    write_script(&folder.path().join("xterm"), r#"echo "$@""#);
    let outcome = mpirun("-n 2 --xterm 1! --path . echo plain").current_dir(&folder).passes();
    assert_eq!(sorted_lines(&outcome), ["-T Rank 1 -hold -e echo plain", "plain"]);
    mpirun("-n 1")
        .args(["--runtime-options", "exec-agent=env A=1", "printenv", "A"])
        .passes()
        .stdout_has("1");
    assert_eq!(sorted_lines(&sh("-n 2 --index-argv-by-rank", "echo $0").passes()), ["sh-0", "sh-1"]);
}

#[test]
fn programs_come_from_a_file() {
    let folder = scratch();
    let job = |text: &[u8], flags: &str| {
        fs::write(folder.path().join("apps"), text).unwrap();
        mpirun(flags).current_dir(&folder).run()
    };
    let text = b"# two\r\n-n 1 -l sh -c 'echo $A one' :\r\n\r\n  -np 2 -x A=own sh -c 'echo $A two'\r\n";
    for flags in ["-x A=all --app apps", "-genv A all -configfile apps"] {
        assert_eq!(
            sorted_lines(&job(text, flags).exited_with(0)),
            ["[0] all one", "[1] own two", "[2] own two"]
        );
    }
    for (line, problem) in [
        (&b"-n x true"[..], "invalid value 'x'"),
        (b"-n 1", "names no program"),
        (b"'", "quote"),
        (b"\xe9", "UTF-8"),
    ] {
        one_message(job(&[b"-n 1 true\n", line].concat(), "--app apps"), 1, &["apps, line 2: ", problem]);
    }
}

#[test]
fn the_map_is_shown_without_starting_anything() {
    let outcome = mpirun(
        "--launcher local --host a:1,b:2,c:5 -n 2 --bind-to none --display-allocation --do-not-launch false",
    )
    .passes();
    let expected = "Host  Slots\na     1\nb     2\nc     5\nRank  Host  CPUs  Program\n0     a     any   false\n1     b     any   false\n";
    assert_eq!(outcome.stdout, expected);
}

#[test]
fn spawn_takes_open_mpis_keys() {
    let spawn = Program::new("launch/spawn_keys.c");
    let job =
        |keys: &str| spawn.job(1).flags(["--launcher", "local", "--host", "a:3,b:3"]).args(keys.split(' '));
    for (keys, expected) in
        [("4 map_by node", "abab"), ("3 npernode 1 add-host c", "bca"), ("2 hosts c,d", "cd")]
    {
        let map = job(&format!("{keys} display_map true")).passes().stdout;
        assert_eq!(String::from_iter(map.lines().skip(1).map(|line| &line[6..7])), expected, "{keys}");
    }
    job("1 bind_to moon").fails().stderr_has("'moon' is not one of");
    job("1 ompi_preload_binary true").fails().stderr_has("mpirun copies no files");
}

#[test]
fn the_manual_and_the_completions_know_the_flags() {
    let script = r#"
        . "$SHARE/bash-completion/completions/mpiexec"
        COMP_WORDS=(mpiexec --rankf) COMP_CWORD=1
        $(complete -p mpiexec | grep -o '_[a-z]*') mpiexec --rankf mpiexec; echo "${COMPREPLY[@]}"
        grep -c rankfile "$SHARE/zsh/site-functions/_mpirun" "$SHARE/fish/vendor_completions.d/mpirun.fish" >/dev/null
    "#;
    assert_eq!(bash(script).env("SHARE", prefix().join("share")).passes().stdout, "--rankfile\n");
    if have("groff", "groff-base") {
        for (page, words) in
            [("mpiexec", "--bynode"), ("ferry-info", "--parsable"), ("ferry-btl-check", "--list")]
        {
            let page = prefix().join(format!("share/man/man1/{page}.1"));
            let outcome = Run::new("groff").args(["-man", "-Tascii", "-P-cbou", "-ww"]).arg(page).passes();
            assert_eq!(outcome.stdout_has(words).stderr, "");
        }
    }
}
