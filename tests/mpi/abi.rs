//! The header, the library's symbols, and the installation as a whole.

use std::collections::BTreeSet;
use std::fs;

use ferry_tests::{Program, Run, have, prefix, root, scratch, tool};

#[test]
fn the_header_suits_every_dialect() {
    if !have("c++", "g++") {
        return;
    }
    for (language, standard) in [("c", "c89"), ("c", "c99"), ("c", "c2x"), ("c++", "c++98"), ("c++", "c++20")]
    {
        let strict = ["-pedantic", "-Wall", "-Wextra", "-Werror", "-fsyntax-only", "-x", language, "-"];
        for abi in ["--abi=standard", "--abi=mpich", "--abi=ompi"] {
            let mpicc = tool("mpicc").args([abi, &format!("-std={standard}")]);
            let long_long = (abi != "--abi=standard").then_some("-Wno-long-long");
            mpicc.args(long_long).args(strict).stdin("#include <mpi-ext.h>\n").passes();
        }
    }
    Program::new("abi/hello.cpp").job(2).passes().stdout_has("2 ranks");
}

#[test]
fn the_library_exports_what_the_header_declares() {
    if !have("nm", "binutils") {
        return;
    }
    let header = fs::read_to_string(prefix().join("include/mpi.h")).unwrap();
    let prototypes = header.lines().filter(|line| line.ends_with(");") && !line.starts_with("typedef"));
    let declared: BTreeSet<_> = prototypes.filter_map(|line| line.split([' ', '(']).nth(1)).collect();
    assert!(declared.len() >= 2 * 664);

    let library = prefix().join("lib/libmpi_abi.so.1");
    let symbols =
        Run::new("nm").args(["--dynamic", "--defined-only", "--just-symbols"]).arg(&library).passes().stdout;
    let exported: BTreeSet<_> = symbols.lines().filter(|name| !name.starts_with("ferry_")).collect();
    assert_eq!(declared.symmetric_difference(&exported).collect::<Vec<_>>(), [""; 0].each_ref());

    let linking = Run::new("readelf").args(["--wide", "--dynamic", "--relocs"]).arg(&library).passes();
    let linking = linking.stdout_has("soname: [libmpi_abi.so.1]").stdout;
    assert!(!linking.contains("MPI_"), "the library calls itself through the dynamic linker");
}

#[test]
fn handles_and_statuses_convert() {
    Program::new("abi/conversions.c").job(1).passes();
}

#[test]
fn what_was_removed_still_works() {
    Program::new("abi/removed.c").job(1).passes();
}

#[test]
fn the_library_describes_its_abi() {
    Program::new("abi/properties.c").job(1).passes();
}

#[test]
fn a_profiler_sees_each_call_once() {
    let profiler = Program::with_flags("abi/profiler.c", &["-shared", "-fPIC"]);
    let preload = format!("LD_PRELOAD={}", profiler.path().display());
    let job = Program::new(root().join("examples/heat.c")).job(2).flags(["-x", &preload]).args(["8", "5"]);
    assert_eq!(job.passes().stdout.matches("Isend 10, Waitall 5, Wait 0, Reduce 2\n").count(), 2);
}

#[test]
fn a_moved_installation_uses_its_own_files() {
    let folder = scratch();
    let (moved, program) = (folder.path().join("new home, it's"), folder.path().join("program"));
    Run::new("cp").arg("-a").arg(prefix()).arg(&moved).passes();
    let compiler = Run::new(moved.join("bin/mpicc")).arg("-I").arg(root().join("tests/programs"));
    compiler.arg(root().join("tests/programs/p2p/matching.c")).arg("-o").arg(&program).passes();
    let job = || Run::new(moved.join("bin/mpiexec")).args(["-n", "2"]).arg(&program);
    job().passes();
    fs::write(moved.join("etc/mca-params.conf"), "btl = nonesuch\n").unwrap();
    job().fails().stderr_has("nonesuch");
    Run::new(&program).fails().stderr_has("nonesuch");
}

#[test]
fn pkg_config_gives_working_flags() {
    if !have("pkg-config", "pkgconf") {
        return;
    }
    let query = Run::new("pkg-config").env("PKG_CONFIG_PATH", prefix().join("lib/pkgconfig"));
    let flags = query.args(["--cflags", "--libs", "mpi"]).passes().stdout;
    let folder = scratch();
    let program = folder.path().join("heat");
    Run::new("cc")
        .arg(root().join("examples/heat.c"))
        .args(flags.split_whitespace())
        .arg("-o")
        .arg(&program)
        .passes();
    Run::new(program).args(["3", "2"]).passes().stdout_has("13.194444");
}
