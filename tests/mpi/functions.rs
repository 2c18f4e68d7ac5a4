//! Every function of the standard is called by a test program.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use ferry_tests::{Program, Transport, prefix, root, tool};

#[test]
fn each_of_the_664_functions_is_called() {
    let header = fs::read_to_string(prefix().join("include/mpi.h")).unwrap();
    let prototypes = header.lines().filter(|line| line.ends_with(");") && !line.starts_with("typedef"));
    let declared =
        prototypes.filter_map(|line| line.split([' ', '(']).nth(1)).filter(|name| name.starts_with("MPI_"));
    let declared: BTreeSet<_> = declared.collect();
    assert!(declared.len() >= 664);

    let tests: String =
        files(&root().join("tests/mpi")).iter().map(|file| fs::read_to_string(file).unwrap()).collect();
    let (programs, mut called) = (root().join("tests/programs"), BTreeSet::new());
    for source in files(&programs).iter().filter(|file| file.extension().is_some_and(|suffix| suffix == "c"))
    {
        let name = source.strip_prefix(&programs).unwrap().display();
        let is_run = tests.contains(&format!("\"{}\"", source.file_stem().unwrap().display()))
            || tests.contains(&format!("\"{name}\""));
        if is_run && fs::read_to_string(source).unwrap().contains(" main(") {
            called.extend(calls(source, &[]));
        }
        if tests.contains(&format!("\"{name}\", &[\"-DLARGE\"]")) {
            called.extend(calls(source, &["-DLARGE"]));
        }
    }
    let uncalled: Vec<_> = declared.into_iter().filter(|&name| !called.contains(name)).collect();
    assert!(uncalled.is_empty(), "no test program calls {uncalled:?}");
}

#[test]
fn large_count_forms_of_packing_and_one_sided_calls() {
    for transport in [Transport::SHM, Transport::TCP] {
        Program::new("abi/large_forms.c").job(2).over(transport).passes();
    }
}

#[test]
fn buffers_of_processes_communicators_and_sessions_are_flushed_and_detached() {
    Program::new("p2p/buffers.c").job(2).passes();
}

/// The names in a program's own code once its macros are expanded, which leaves out its comments.
/// One that is written for another header has none.
fn calls(source: &Path, flags: &[&str]) -> Vec<String> {
    let text = tool("mpicc")
        .args(["-E", "-I"])
        .arg(root().join("tests/programs"))
        .args(flags)
        .arg(source)
        .run()
        .stdout;
    let mut is_own = false;
    let own = text.lines().filter(|line| {
        if line.starts_with("# ") {
            is_own = line.contains("tests/programs/");
        }
        is_own
    });
    let names = own.flat_map(|line| line.split(|c: char| !c.is_ascii_alphanumeric() && c != '_'));
    names.filter(|name| name.starts_with("MPI_")).map(String::from).collect()
}

fn files(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| files(&entry.unwrap().path())).collect(),
        Err(_) => vec![path.into()],
    }
}
