//! Programs built by MPICH's own wrappers, with an rpath that names MPICH, run on Ferry.

use std::fs;
use std::path::{Path, PathBuf};

use ferry_tests::{Job, Program, Run, TempDir, have, peer, prefix, root, scratch, tool};

/// conda-forge's MPICH, and a folder for what it builds.
struct Mpich {
    prefix: PathBuf,
    folder: TempDir,
}

impl Mpich {
    fn find() -> Option<Self> {
        Some(Self { prefix: peer("mpich", "mpich")?, folder: scratch() })
    }

    fn build(&self, source: impl AsRef<Path>, flags: &[&str]) -> PathBuf {
        let programs = root().join("tests/programs");
        let source = programs.join(source);
        let program = self.folder.path().join(source.file_stem().unwrap());
        let wrapper = match source.extension().and_then(|suffix| suffix.to_str()) {
            Some("c") => "mpicc",
            Some("cpp") => "mpicxx",
            _ => "mpifort",
        };
        let compiler = Run::new(self.prefix.join("bin").join(wrapper)).current_dir(self.folder.path());
        let compiler = compiler.env("MPICH_CC", "cc").env("MPICH_CXX", "c++").env("MPICH_FC", "gfortran");
        let compiler = compiler.args(["-pthread", "-Wl,--disable-new-dtags,-z,now", "-I"]).arg(programs);
        let compiler = compiler.arg(format!("-Wl,-rpath,{}", self.prefix.join("lib").display()));
        compiler.arg(source).arg("-o").arg(&program).args(flags).arg("-lm").passes();
        program
    }

    fn job(&self, source: impl AsRef<Path>, ranks: usize) -> Job {
        on_ferry(self.build(source, &[]), ranks)
    }
}

fn on_ferry(program: PathBuf, ranks: usize) -> Job {
    Job::new(program, ranks).flags(["--abi", "mpich"])
}

/// Runs other areas' test programs, each with its number of ranks.
fn passes(programs: &[(&str, usize)]) {
    let Some(mpich) = Mpich::find() else { return };
    for &(source, ranks) in programs {
        mpich.job(source, ranks).passes();
    }
}

#[test]
fn the_constants_are_those_of_its_header() {
    let Some(mpich) = Mpich::find() else { return };
    let table = fs::read_to_string(root().join("bindings/mpich/constants.txt")).unwrap();
    let words = table.lines().filter(|line| !line.starts_with('#')).flat_map(str::split_whitespace);
    let facts = words.filter_map(|word| word.split_once('=')).map(|(name, value)| {
        format!("_Static_assert((int)(long)(MPI_{name}) == (int){value}, \"{name}\");\n")
    });
    let source: String = ["#include <mpi.h>\n".into()].into_iter().chain(facts).collect();
    assert!(source.lines().count() > 300);
    let compiler = Run::new("cc").args(["-fsyntax-only", "-xc", "-", "-I"]);
    compiler.arg(mpich.prefix.join("include")).stdin(source).passes();
}

#[test]
fn every_public_name_of_its_library_links() {
    let Some(mpich) = Mpich::find().filter(|_| have("nm", "binutils")) else { return };
    let names = |prefix: &Path, library: &str| {
        let nm = Run::new("nm").args(["--dynamic", "--defined-only", "--just-symbols"]);
        nm.arg(prefix.join("lib").join(library)).passes().stdout
    };
    let (ours, theirs) = (names(prefix(), "libmpi.so.12"), names(&mpich.prefix, "libmpi.so.12"));
    let ours: std::collections::HashSet<_> = ours.lines().collect();
    let is_public = |name: &&str| ["MPI_", "PMPI_", "MPIX_", "PMPIX_"].iter().any(|it| name.starts_with(it));
    let missing: Vec<_> = theirs.lines().filter(is_public).filter(|name| !ours.contains(name)).collect();
    assert_eq!(missing, [""; 0]);
}

#[test]
fn the_flag_overrides_the_rpath() {
    let Some(mpich) = Mpich::find() else { return };
    mpich.job("mpich/version.c", 2).passes().stdout_has("Ferry");
    if have("c++", "g++") {
        on_ferry(mpich.build("abi/hello.cpp", &["-Wl,--no-as-needed"]), 2).passes().stdout_has("2 ranks");
    }
    tool("mpirun").args(["--abi", "intel", "true"]).fails().stderr_has("intel");
}

#[test]
fn point_to_point() {
    passes(&[("p2p/modes.c", 2), ("p2p/matching.c", 3), ("p2p/completion.c", 2), ("p2p/cancel.c", 2)]);
}

#[test]
fn collectives() {
    let Some(mpich) = Mpich::find() else { return };
    for (communicator, flags) in [("world", &[][..]), ("inter", &["-DLARGE"])] {
        on_ferry(mpich.build("coll/every.c", flags), 3).args([communicator, "0", "5"]).passes();
    }
    passes(&[("coll/neighbors.c", 4), ("coll/user_ops.c", 2)]);
}

#[test]
fn callbacks_and_objects() {
    passes(&[
        ("comm/attributes.c", 3),
        ("comm/grequest.c", 1),
        ("startup/handlers.c", 1),
        ("comm/groups.c", 5),
    ]);
    passes(&[("rma/attributes.c", 2), ("rma/rules.c", 2)]);
}

#[test]
fn ports_and_spawned_jobs() {
    let Some(mpich) = Mpich::find() else { return };
    mpich.job("dynamic/ports.c", 2).mca("mpi_name_directory", mpich.folder.path().display()).passes();
    mpich.job("dynamic/spawn.c", 2).passes().stdout_has("child 1 on");
}

#[test]
fn special_arguments_and_extensions() {
    let Some(mpich) = Mpich::find() else { return };
    let program = mpich.build("mpich/translations.c", &[]);
    on_ferry(program.clone(), 2).passes();
    on_ferry(program, 1)
        .arg("extension")
        .fails()
        .stderr_has("MPIX_Comm_revoke: this is an extension of MPICH");
}

#[test]
fn fortran() {
    let Some(mpich) = Mpich::find().filter(|_| have("gfortran", "gfortran")) else { return };
    let program = mpich.build("mpich/legacy.f90", &["-fallow-argument-mismatch"]);
    on_ferry(program, 2).arg(mpich.folder.path().join("file")).passes();
}

#[test]
fn a_profiler_sees_each_call_once() {
    let Some(mpich) = Mpich::find() else { return };
    let profiler = mpich.build("abi/profiler.c", &["-shared", "-fPIC"]);
    let heat = root().join("examples/heat.c");
    let check = |job: Job| {
        let output = job.args(["8", "5"]).passes().stdout;
        assert_eq!(output.matches("Isend 10, Waitall 5, Wait 0, Reduce 2\n").count(), 2);
    };
    check(mpich.job(&heat, 2).flags(["-x", &format!("LD_PRELOAD={}", profiler.display())]));
    check(on_ferry(mpich.build(&heat, &[profiler.to_str().unwrap()]), 2));
}

#[test]
fn programs_of_both_abis_share_a_job() {
    let Some(mpich) = Mpich::find() else { return };
    let standard = Program::new("p2p/matching.c");
    mpich.job("p2p/matching.c", 1).args([":", "-n", "1"]).arg(standard.path()).passes();
}

#[test]
fn every_soname_loads_ferry() {
    let folder = scratch();
    let (library, program) = (folder.path().join("library.so"), folder.path().join("program"));
    for soname in ["libmpi.so.12", "libmpifort.so.12", "libmpich.so.12", "libmpichfort.so.12"] {
        let stand_in = Run::new("cc").stdin("int MPI_Get_library_version(void) { return 1; }");
        stand_in.args(["-xc", "-", "-shared", &format!("-Wl,-soname,{soname}"), "-o"]).arg(&library).passes();
        let source = root().join("tests/programs/mpich/version.c");
        Run::new("cc").arg(source).arg(&library).arg("-o").arg(&program).passes();
        Run::new(&program).env("LD_LIBRARY_PATH", prefix().join("lib")).passes().stdout_has("Ferry");
        on_ferry(program.clone(), 1).passes().stdout_has("Ferry");
    }
}

#[test]
fn a_path_that_cannot_be_preloaded_is_refused() {
    let folder = scratch();
    for (home, cause) in [("my home", "splits paths at spaces"), ("home", "libmpi.so.12, which is missing")] {
        let bin = folder.path().join(home).join("bin");
        fs::create_dir_all(&bin).unwrap();
        Run::new("cp").arg(prefix().join("bin/mpirun")).arg(&bin).passes();
        Run::new(bin.join("mpirun")).args(["-n", "1", "--abi", "mpich", "true"]).fails().stderr_has(cause);
    }
}
