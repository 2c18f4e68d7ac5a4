use ferry_tests::{have, scratch};

use super::{bash, one_message, sh, sorted_lines};

const PLACES: [&str; 2] = ["-n 4", "--launcher local --host a:2,b:2"];

#[test]
fn lines_stay_whole() {
    let script = r#"r=$OMPI_COMM_WORLD_RANK; printf $r; sleep 0.3; echo $r
        for i in 1 2 3; do head -c 200000 /dev/zero | tr '\0' $r; echo; done; yes $r$r$r | head -n 20000"#;
    for place in PLACES {
        let outcome = sh(place, script).passes();
        assert_eq!(outcome.stdout.lines().count(), 4 * 20004);
        for line in outcome.stdout.lines().map(str::as_bytes) {
            assert!([2, 3, 200000].contains(&line.len()) && line.iter().all(|&byte| byte == line[0]));
        }
    }
}

#[test]
fn tags_name_the_rank_and_the_stream() {
    let outcome =
        sh("-n 2 --tag-output", "echo a; printf b; echo c >&2").passes().stderr_has("[1,1]<stderr>: c\n");
    assert_eq!(
        sorted_lines(&outcome),
        ["[1,0]<stdout>: a", "[1,0]<stdout>: b", "[1,1]<stdout>: a", "[1,1]<stdout>: b"]
    );
    assert_eq!(sorted_lines(&sh("-n 2 -l", "echo a").passes()), ["[0] a", "[1] a"]);
}

#[test]
fn binary_input_reaches_a_slow_rank_and_comes_back_unchanged() {
    for place in PLACES {
        let script = format!(
            "head -c 10M /dev/urandom >data; cat data | mpirun {place} sh -c 'sleep 0.3; cat' | (sleep 0.6; cmp - data)"
        );
        let folder = scratch();
        bash(&script).current_dir(&folder).passes();
    }
}

#[test]
fn only_the_chosen_rank_reads_input() {
    let script = "echo $OMPI_COMM_WORLD_RANK:$(cat)";
    for place in PLACES {
        for (flag, expected) in
            [("", "0:in 1: 2: 3:"), ("--stdin 2", "0: 1: 2:in 3:"), ("--stdin none", "0: 1: 2: 3:")]
        {
            assert_eq!(
                sorted_lines(&sh(&format!("{place} {flag}"), script).stdin("in").passes()).join(" "),
                expected
            );
        }
        bash(&format!("yes | mpirun {place} true")).passes();
    }
}

#[test]
fn a_prompt_is_shown_before_its_line_ends() {
    sh("-n 2", "[ $OMPI_COMM_WORLD_RANK = 1 ] || printf 'how many? '; sleep 100")
        .spawn()
        .wait_for_stdout(|text| text == "how many? ");
}

#[test]
fn on_a_terminal_the_ranks_have_one_too_and_read_from_it() {
    if have("script", "bsdutils") {
        let script =
            r#"echo typed | script -qec 'mpirun -n 1 sh -c "test -t 1 && read x && echo got \$x"' /dev/null"#;
        bash(script).passes().stdout_has("got typed");
    }
}

#[test]
fn python_keeps_its_last_lines_when_it_is_killed() {
    if have("python3", "python3") {
        let job = r#"mpirun -n 1 python3 -c 'import os; print("last words"); os.kill(os.getpid(), 9)'"#;
        bash(&format!("unset PYTHONUNBUFFERED; {job}")).run().exited_with(137).stdout_has("last words");
        assert_eq!(bash(job).env("PYTHONUNBUFFERED", "").run().exited_with(137).stdout, "");
    }
}

#[test]
fn output_that_cannot_be_written_ends_the_job() {
    let outcome = bash("mpirun -n 2 yes | head -n 1; echo ${PIPESTATUS[0]}").passes();
    assert_eq!((outcome.stdout.as_str(), outcome.stderr.as_str()), ("y\n141\n", ""));
    one_message(bash("mpirun -n 2 echo a >/dev/full").run(), 1, &["No space left on device"]);
}

#[test]
fn a_reader_that_has_stopped_does_not_hold_up_the_time_limit() {
    let script = "mkfifo out; exec 3<>out; mpirun -n 2 --timeout 1 yes >out";
    let folder = scratch();
    bash(script).current_dir(&folder).run().exited_with(110);
}
