//! MPICH's test suite, `test/mpi` in Debian's source package.
//!
//! A part is a folder (`rma`, `errors/io`, `f08`), a program (`rma/reqops`), or the start of a test's
//! name (`"rma/reqops 4"`).

mod exceptions;
mod list;
mod tree;

use std::collections::{BTreeMap, HashSet};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Instant;

use anyhow::{Result, ensure};

use self::exceptions::Exceptions;
use self::list::Test;
use self::tree::{Language, Tree};
use super::Context;

/// How many lines of a failure's output are shown. Its log has them all.
const LINES_SHOWN: usize = 6;

#[derive(Default)]
struct Counts {
    passed: usize,
    excepted: usize,
    failed: usize,
}

pub fn run(context: &Context) -> Result<()> {
    let (options, exceptions) = (context.options, Exceptions::read(context)?);
    let mut counts = BTreeMap::<String, Counts>::new();
    for language in [Language::C, Language::Fortran] {
        let parts: Vec<_> = context.parts.iter().filter(|part| Language::of(part) == language).collect();
        if parts.is_empty() && !context.parts.is_empty() {
            continue;
        }
        let tree = Tree::configured(context, language)?;
        let mut due = Vec::new();
        for test in select(context, &tree, &parts)? {
            let count = counts.entry(test.top_folder().into()).or_default();
            let is_named = parts.iter().any(|part| part.starts_with(&test.program) && test.is_in(part));
            if !is_named && exceptions.covers(&test) {
                count.excepted += 1;
            } else if options.failed && record(context, &test, "passed").exists() {
                count.passed += 1;
            } else {
                due.push(test);
            }
        }
        for folder in due.chunk_by(|one, next| one.folder() == next.folder()) {
            let build_log = tree.build(folder)?;
            for test in folder {
                let count = counts.entry(test.top_folder().into()).or_default();
                if attempt(context, &tree, test, &build_log)? { count.passed += 1 } else { count.failed += 1 }
            }
        }
    }
    for (folder, Counts { passed, excepted, failed }) in &counts {
        println!("mpich: {folder}: {passed} passed, {excepted} excepted, {failed} failed");
    }
    let failed: usize = counts.values().map(|count| count.failed).sum();
    ensure!(
        failed == 0,
        "{failed} tests failed; their logs are in {}",
        context.folder.join("logs").display()
    );
    Ok(())
}

/// The tests of `parts`, or with none, all of the tree's.
fn select(context: &Context, tree: &Tree, parts: &[&String]) -> Result<Vec<Test>> {
    let mut tests = tree.tests()?;
    for part in parts {
        ensure!(tests.iter().any(|test| test.is_in(part)), "the suite has no folder or test {part}");
    }
    let mut seen = HashSet::new();
    tests.retain(|test| {
        (parts.is_empty() || parts.iter().any(|part| test.is_in(part)))
            && seen.insert(if context.options.quick { test.program.clone() } else { test.name.clone() })
    });
    Ok(tests)
}

/// Runs a test, records the result, and says whether it passed.
fn attempt(context: &Context, tree: &Tree, test: &Test, build_log: &Path) -> Result<bool> {
    let (log, passed) = (record(context, test, "log"), record(context, test, "passed"));
    fs::create_dir_all(context.folder.join("logs").join(test.folder()))?;
    if passed.exists() {
        fs::remove_file(&passed)?;
    }
    if !tree.has(test) {
        println!("FAILED {}: it does not build; see {}", test.name, build_log.display());
        return Ok(false);
    }
    let seconds = test.seconds.min(context.options.timeout.unwrap_or(u32::MAX));
    let mut mpirun = tree.command("mpirun", test.folder())?;
    mpirun.args(["-n", &test.ranks, "--timeout", &seconds.to_string()]);
    // The suite expects errors that belong to no object where MPI-3.1 raised them.
    mpirun.args(["--mca", "mpi_compat_mpi3", "true"]);
    // A program spawns nothing unless the universe is larger than its own job, and its children think likewise.
    mpirun.args(["--mca", "mpi_universe_size", "16"]);
    if let Some((_, seconds)) = test.variables.iter().find(|(name, _)| name.ends_with("COMM_CONNECT_TIMEOUT"))
    {
        mpirun.args(["--mca", "mpi_connect_timeout", seconds]);
    }
    mpirun.arg(format!("./{}", test.file())).args(&test.arguments).envs(test.variables.iter().cloned());
    let (file, start) = (File::create(&log)?, Instant::now());
    let status = mpirun.stdin(Stdio::null()).stdout(file.try_clone()?).stderr(file).status()?;
    let output = String::from_utf8_lossy(&fs::read(&log)?).into_owned();
    let (has_passed, seconds) = (test.accepts(status, &output), start.elapsed().as_secs_f32());
    if has_passed {
        fs::rename(log, passed)?;
        println!("ok     {} ({seconds:.1} s)", test.name);
    } else {
        println!("FAILED {} ({seconds:.1} s, {status})", test.name);
        output.lines().take(LINES_SHOWN).for_each(|line| println!("    {line}"));
    }
    Ok(has_passed)
}

/// The file that holds a test's last output.
fn record(context: &Context, test: &Test, suffix: &str) -> PathBuf {
    let rest = test.name[test.program.len()..].replace([' ', '/'], "_");
    context.folder.join("logs").join(format!("{}{rest}.{suffix}", test.program))
}
