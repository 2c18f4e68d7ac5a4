//! Build tools find Ferry for C, C++ and Fortran, given only its `bin` folder on the path.

use std::env;
use std::path::{Path, PathBuf};

use ferry_tests::{Job, Run, have, have_file, prefix, root, scratch};

fn have_all(program: &str, package: &str) -> bool {
    have(program, package) && have("c++", "g++") && have("gfortran", "gfortran")
}

fn project() -> PathBuf {
    root().join("tests/programs/project")
}

fn command(program: &str, folder: &Path) -> Run {
    let path = env::var_os("PATH").unwrap();
    let path = env::join_paths([prefix().join("bin")].into_iter().chain(env::split_paths(&path))).unwrap();
    Run::new(program).env("PATH", path).current_dir(folder)
}

fn the_programs_run(folder: &Path) {
    for program in ["from_c", "from_cxx", "from_fortran"] {
        Job::new(folder.join(program), 2).passes().stdout_has("2 ranks");
    }
}

#[test]
fn cmake() {
    if !(have_all("cmake", "cmake") && have("ninja", "ninja-build")) {
        return;
    }
    let folder = scratch();
    let configured = command("cmake", folder.path()).arg("-GNinja").arg(project()).passes();
    configured.stdout_has(&format!("launcher: {}", prefix().join("bin/mpiexec").display()));
    command("ninja", folder.path()).passes();
    the_programs_run(folder.path());
}

#[test]
fn meson() {
    if !(have_all("meson", "meson") && have("ninja", "ninja-build")) {
        return;
    }
    let folder = scratch();
    command("meson", folder.path()).args(["setup", "."]).arg(project()).passes();
    command("ninja", folder.path()).passes();
    the_programs_run(folder.path());
}

#[test]
fn autoconf() {
    if !(have_all("autoconf", "autoconf") && have("aclocal", "automake")) {
        return;
    }
    let macros = Run::new("aclocal").arg("--print-ac-dir").passes().stdout;
    if !have_file(Path::new(macros.trim_end()).join("ax_prog_cc_mpi.m4"), "autoconf-archive") {
        return;
    }
    let folder = scratch();
    let copy = folder.path().join("project");
    Run::new("cp").arg("-r").arg(project()).arg(project().with_file_name("abi")).arg(folder.path()).passes();
    command("sh", &copy).args(["-c", "aclocal && autoconf && ./configure && sh compile"]).passes();
    the_programs_run(&copy);
}
