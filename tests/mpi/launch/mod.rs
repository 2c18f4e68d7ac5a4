//! mpirun, and starting under other launchers.

mod boot;
mod command_line;
mod debugging;
mod endings;
mod failures;
mod foreign;
mod other_flags;
mod peers;
mod placement;
mod pmix;
mod schedulers;
mod slurm;
mod ssh;
mod streams;
mod topology;

use std::path::Path;

use ferry_tests::{Outcome, Program, Run, prefix, tool};

fn fate() -> Program {
    Program::new("launch/fate.c")
}

/// mpirun with these arguments, which spaces separate.
fn mpirun(arguments: &str) -> Run {
    tool("mpirun").args(arguments.split_whitespace())
}

/// A job whose ranks run a shell script.
fn sh(flags: &str, script: &str) -> Run {
    mpirun(flags).args(["sh", "-c", script])
}

/// A bash script that has mpirun on its path and `$FATE` set.
fn bash(script: &str) -> Run {
    let path = format!("{}:{}", prefix().join("bin").display(), std::env::var("PATH").unwrap());
    Run::new("bash").args(["-eu", "-c", script]).env("PATH", path).env("FATE", fate().path())
}

fn sorted_lines(outcome: &Outcome) -> Vec<&str> {
    let mut lines: Vec<_> = outcome.stdout.lines().collect();
    lines.sort_unstable();
    lines
}

/// Asserts that mpirun failed with this status and said one line, apart from a backtrace, which has all of `parts`.
#[track_caller]
fn one_message(outcome: Outcome, status: i32, parts: &[&str]) -> Outcome {
    assert_eq!(outcome.stderr.lines().filter(|line| !line.starts_with("  ")).count(), 1, "{outcome}");
    parts.iter().fold(outcome.exited_with(status), |outcome, part| outcome.stderr_has(part))
}

fn write_script(path: &Path, body: &str) {
    // Were this process to write it, another test's child could hold it open and make it busy.
    let write = r#"printf '#!/bin/sh\n%s\n' "$2" >"$1"; chmod +x "$1""#;
    Run::new("sh").args(["-ec", write, "sh"]).arg(path).arg(body).passes();
}
