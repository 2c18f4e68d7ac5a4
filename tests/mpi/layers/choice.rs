//! How a process comes to load a layer.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use ferry_tests::{Cluster, Job, Program, Run, have, prefix, root, scratch, tool};

use super::{Builder, MPICH, OPEN_MPI, builders};

/// A library of this name in `folder`, which stands for another MPI library and fails.
fn stand_in(folder: &Path, soname: &str) -> PathBuf {
    let library = folder.join(soname);
    let compiler = Run::new("cc").stdin("int MPI_Get_library_version(void) { return 1; }");
    compiler.args(["-xc", "-", "-shared", &format!("-Wl,-soname,{soname}"), "-o"]).arg(&library).passes();
    library
}

/// A program that says whose library it has loaded, linked with a [`stand_in`].
fn linked_with(folder: &Path, soname: &str) -> PathBuf {
    let (source, program) = (root().join("tests/programs/layers/version.c"), folder.join("program"));
    let compiler = Run::new("cc").arg(source).arg(stand_in(folder, soname)).arg("-o").arg(&program);
    compiler.arg(format!("-Wl,--enable-new-dtags,-rpath,{}", folder.display())).passes();
    program
}

fn auditor() -> PathBuf {
    prefix().join("lib/libferry_audit.so")
}

#[test]
fn every_soname_loads_ferry() {
    let table = fs::read_to_string(root().join("bindings/table/abis/sonames.txt")).unwrap();
    let sonames: Vec<_> = table.split_whitespace().filter(|word| word.starts_with("libmpi")).collect();
    assert!(sonames.len() >= 10);
    for soname in sonames {
        let folder = scratch();
        let program = linked_with(folder.path(), soname);
        Job::new(&program, 1).passes().stdout_has("Ferry");
        Job::new(&program, 1).flags(["--abi", "none"]).fails();
        // As another launcher would be told.
        Run::new(&program).env("LD_AUDIT", auditor()).passes().stdout_has("Ferry");
        Run::new(&program).env("LD_LIBRARY_PATH", prefix().join("lib")).passes().stdout_has("Ferry");
    }
}

#[test]
fn the_choice_reaches_scripts_and_other_hosts() {
    for builder in builders(&[MPICH, OPEN_MPI]) {
        let program = builder.build("launch/fate.c", &[]);
        Job::new("sh", 2).args(["-c", "cd / && $0; true"]).arg(&program).passes().stdout_has("rank 1 of 2");
        let Some(cluster) = Cluster::new(2) else { continue };
        Job::new(&program, 2).across(&cluster).passes().stdout_has("rank 1 of 2");
    }
}

#[test]
fn a_library_that_python_opens_is_replaced() {
    if !have("python3", "python3") {
        return;
    }
    let folder = scratch();
    let real = stand_in(folder.path(), "libmpi.so.40.30.4");
    symlink(&real, folder.path().join("libmpi.so")).unwrap();
    let script = "import ctypes, sys; mpi = ctypes.CDLL(sys.argv[1]); text = ctypes.create_string_buffer(8192)\n\
        assert not mpi.MPI_Get_library_version(text, ctypes.byref(ctypes.c_int()))\n\
        print(text.value.decode()[:5], hasattr(mpi, 'ompi_mpi_comm_self'))";
    let opens = |name: &Path| {
        Job::new("python3", 1).env("LD_LIBRARY_PATH", folder.path()).args(["-c", script]).arg(name)
    };
    for name in [&real, Path::new("libmpi.so"), Path::new("/nowhere/libmpi-5a1f07c3.so.40.40.7")] {
        opens(name).passes().stdout_has("Ferry True");
    }
    opens(Path::new("libmpi.so")).flags(["--abi", "mpich"]).passes().stdout_has("Ferry False");
}

#[test]
fn an_unknown_version_is_named_and_can_be_forced() {
    let folder = scratch();
    let program = linked_with(folder.path(), "libmpi.so.0");
    Job::new(&program, 2).fails().stderr_has("asks for libmpi.so.0, a version").stderr_has("--abi mpich");
    Job::new(&program, 1).flags(["--abi", "mpich"]).passes().stdout_has("Ferry");
    Job::new(&program, 1).env("FERRY_ABI", "ompi").passes().stdout_has("Ferry");
    tool("mpirun").args(["--abi", "intel", "true"]).fails().stderr_has("intel");
    Job::new("true", 1).env("FERRY_ABI", "intel").fails().stderr_has("FERRY_ABI is intel");
}

#[test]
fn a_missing_symbol_is_named() {
    let folder = scratch();
    let (library, program) = (folder.path().join("library"), folder.path().join("program"));
    let cc = |text: &str| Run::new("cc").stdin(text).args(["-xc", "-", "-xnone", "-o"]);
    cc("void ompi_secret(void) {}").arg(&library).args(["-shared", "-Wl,-soname,libmpi.so.40"]).passes();
    cc("void ompi_secret(void); int main(void) { ompi_secret(); }").arg(&program).arg(&library).passes();
    Job::new(program, 1).run().exited_with(127).stderr_has("undefined symbol: ompi_secret");
}

#[test]
fn programs_with_sanitizers_start() {
    let Some(builder) = Builder::of(OPEN_MPI) else { return };
    // This one has far more thread-local memory than the loader leaves room for when it is audited. With glibc 2.36
    // it recurses for ever once 15 libraries have such memory, as a dynamic installation's plugins do.
    let leak = (!prefix().join("lib/ferry/mca_btl_self.so").exists()).then_some("-fsanitize=leak");
    for sanitizer in ["-fsanitize=address"].into_iter().chain(leak) {
        let program = builder.build("launch/fate.c", &[sanitizer]);
        Job::new(program, 2).passes().stdout_has("rank 1 of 2");
    }
}

#[test]
fn a_program_finds_room_for_the_thread_local_variables_of_its_libraries() {
    let folder = scratch();
    let (library, program) = (folder.path().join("library.so"), folder.path().join("program"));
    let cc = |text: &str| Run::new("cc").stdin(text).args(["-xc", "-", "-xnone", "-o"]);
    cc("__thread char work[50000] = {[49999] = 7};").arg(&library).args(["-shared", "-fPIC"]).passes();
    cc("extern __thread char work[]; int main(int n, char **words) { return work[49999] + n; }")
        .arg(&program)
        .arg(&library)
        .passes();
    Job::new(program, 1).arg("word").run().exited_with(9);
}

#[test]
fn memcheck_sees_no_error_of_the_loader() {
    if have("valgrind", "valgrind") {
        let folder = scratch();
        let job = Job::new("valgrind", 1).args(["-q", "--error-exitcode=9"]);
        job.arg(linked_with(folder.path(), "libmpi.so.40")).passes().stdout_has("Ferry");
    }
}

#[test]
fn the_auditor_links_nothing_and_watches_no_calls() {
    if have("readelf", "binutils") {
        let listing = Run::new("readelf").args(["--wide", "--dynamic", "--dyn-syms"]).arg(auditor()).passes();
        let listing = listing.stdout_has("la_objsearch").stdout;
        assert!(["NEEDED", "la_plt", "la_symbind"].iter().all(|word| !listing.contains(word)), "{listing}");
    }
}

#[test]
fn other_auditors_are_kept() {
    let job =
        || Job::new("printenv", 1).arg("LD_AUDIT").flags(["-x", "LD_AUDIT=theirs.so:/old/libferry_audit.so"]);
    assert_eq!(job().passes().stdout, format!("theirs.so:{}\n", auditor().display()));
    assert_eq!(job().flags(["--abi", "none"]).passes().stdout, "theirs.so\n");
}

#[test]
fn an_auditor_that_cannot_be_used_is_an_error_only_when_it_is_asked_for() {
    let (folder, program) = (scratch(), Program::new("launch/fate.c"));
    for (home, cause) in [("my:home", "takes no colon"), ("home", "libferry_audit.so, which is missing")] {
        let bin = folder.path().join(home).join("bin");
        fs::create_dir_all(&bin).unwrap();
        Run::new("cp").arg(prefix().join("bin/mpirun")).arg(&bin).passes();
        let mpirun = || Run::new(bin.join("mpirun")).args(["-n", "2"]);
        mpirun().args(["--abi", "mpich", "true"]).fails().stderr_has(cause);
        assert_eq!(mpirun().arg(program.path()).passes().stderr, "");
    }
}
