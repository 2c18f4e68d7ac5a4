//! The `ferry-mpi` crate.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Once;
use std::time::Duration;

use ferry_tests::{Job, Program, Run, Transport, root, scratch, target};

#[test]
fn the_whole_api_works_on_every_transport_and_alone() {
    for transport in Transport::all() {
        let folder = scratch();
        Job::new(example("api"), 3)
            .over(transport)
            .flags(["--wdir"])
            .flags([folder.path()])
            .passes()
            .stdout_has("done");
    }
    let folder = scratch();
    Run::new(example("api")).current_dir(folder.path()).passes().stdout_has("done");
}

#[test]
fn other_threads_are_refused_after_a_single_threaded_start() {
    Job::new(example("api"), 2).arg("one-thread").passes();
}

#[test]
fn an_error_or_a_panic_on_one_rank_ends_the_job() {
    Job::new(example("api"), 2).arg("error").run().exited_with(1).stderr_has("there is no rank 99");
    for ending in ["panic", "waker"] {
        Job::new(example("api"), 2).arg(ending).run().exited_with(101).stderr_has("on purpose");
    }
}

#[test]
fn ranks_outlive_a_failure() {
    let job = Job::new(example("api"), 3).flags(["--with-ft", "ulfm"]).arg("failure");
    assert_eq!(job.passes().stdout, "2 ranks\n".repeat(4));
}

#[test]
fn heat_gives_the_result_of_c() {
    let expected = Program::new("../../examples/heat.c").job(2).args(["64", "200"]).passes().stdout;
    assert!(expected.contains("mean temperature"));
    for ranks in [1, 3] {
        assert_eq!(Job::new(example("heat"), ranks).args(["64", "200"]).passes().stdout, expected);
    }
}

/// The lines that end in a comment are refused with what it says, and no others are.
#[test]
fn misuse_does_not_compile() {
    for name in ["borrows.rs", "types.rs"] {
        let (source, out) = (root().join("tests/programs/rust/rejected").join(name), scratch());
        let rustc = Run::new("rustc").args(["--edition=2024", "--crate-type=lib", "--emit=metadata"]);
        let rustc = rustc.arg("--error-format=short").arg("--out-dir").arg(out.path()).arg(&source);
        let rustc = rustc.arg(format!("--extern=ferry_mpi={}", built().join("libferry_mpi.rlib").display()));
        let errors = rustc.arg("-L").arg(built().join("deps")).fails().stderr;

        let text = std::fs::read_to_string(&source).unwrap();
        let marks = (1..).zip(text.lines()).filter_map(|(at, line)| Some((at, line.split_once(" // ")?.1)));
        let refusals: Vec<(usize, &str)> = errors
            .lines()
            .filter_map(|line| line.split_once(&format!("{name}:"))?.1.split_once(':'))
            .filter(|(_, message)| message.contains(" error"))
            .map(|(at, message)| (at.parse().unwrap(), message))
            .collect();
        for (at, mark) in marks.clone() {
            let refused = refusals.iter().any(|&(line, message)| line == at && message.contains(mark));
            assert!(refused, "expected {mark} on line {at}\n{errors}");
        }
        let marked: BTreeSet<_> = marks.map(|(at, _)| at).collect();
        assert!(refusals.iter().all(|(at, _)| marked.contains(at)), "an unmarked line is refused\n{errors}");
    }
}

pub fn example(name: &str) -> PathBuf {
    built().join("examples").join(name)
}

/// The folder of the crate and its examples.
fn built() -> PathBuf {
    static BUILD: Once = Once::new();
    BUILD.call_once(|| {
        let cargo = Run::new(env!("CARGO")).args(["build", "--package", "ferry-mpi", "--lib", "--examples"]);
        cargo.current_dir(root()).timeout(Duration::from_secs(900)).passes();
    });
    target().join("debug")
}
