//! The Fortran bindings and `mpifort`.

use std::fs;

use ferry_tests::{Program, Run, have, prefix, root, scratch, tool};

const WIDE: &str = "-fdefault-integer-8";

/// Each module with each size of integer.
const DIALECTS: [&[&str]; 4] = [&[], &["-DF08"], &[WIDE], &["-DF08", WIDE]];

const FOLDERS: [&str; 4] = ["include", "include/integer8", "include/mpich", "include/ompi"];

fn have_fortran() -> bool {
    have("gfortran", "gfortran")
}

fn program(name: &str, flags: &[&str]) -> Program {
    // The checking macros make long lines, and large arrays are local.
    let common = ["-ffree-line-length-none", "-frecursive"];
    Program::with_flags(format!("fortran/{name}"), &[&common, flags].concat())
}

#[test]
fn rows_go_through_nonblocking_calls() {
    if have_fortran() {
        for flags in &DIALECTS[..2] {
            program("array_sections.F90", &[flags, &["-O3", "-w"][..]].concat()).job(2).passes();
        }
    }
}

#[test]
fn sections_work_in_every_kind_of_call() {
    if have_fortran() {
        for flags in [DIALECTS[0], DIALECTS[3]] {
            program("sections.F90", flags).job(3).passes();
        }
    }
}

#[test]
fn every_kind_of_argument_converts() {
    if have_fortran() {
        for flags in DIALECTS {
            program("arguments.F90", &[flags, &["-O0"]].concat()).job(2).passes();
        }
    }
}

#[test]
fn window_attributes_are_values() {
    if have_fortran() {
        for flags in [&[][..], &[WIDE]] {
            program("window_attributes.f90", flags).job(2).passes();
        }
    }
}

#[test]
fn c_and_fortran_share_attributes_and_profilers() {
    if have_fortran() {
        let half = Program::with_flags("fortran/mixed.c", &["-shared", "-fPIC"]);
        for size in ["-fno-default-integer-8", WIDE] {
            // Without interfaces, gfortran warns that one procedure is given buffers of several types.
            let flags = [half.path().to_str().unwrap(), size, "-fallow-argument-mismatch", "-w"];
            program("mixed.f", &flags).job(2).passes();
        }
    }
}

#[test]
fn a_profiler_replaces_a_specific_name() {
    if have_fortran() {
        for flags in &DIALECTS[..2] {
            program("profiled.F90", flags).job(1).passes();
        }
    }
}

#[test]
fn files_and_new_processes_take_their_arguments() {
    if have_fortran() {
        for flags in [DIALECTS[1], DIALECTS[2]] {
            let folder = scratch();
            program("outside.F90", flags).job(1).arg(folder.path().join("file")).passes();
        }
    }
}

#[test]
fn an_overrun_is_explained_and_can_be_allowed() {
    if have_fortran() {
        let overrun = program("overrun.f90", &[]);
        let cause = "MPI_Sendrecv: the count and datatype reach bytes 0 to 32 of an array that holds 16";
        overrun.job(1).fails().stderr_has(cause);
        overrun.job(1).mca("mpi_fortran_check_counts", false).passes().stdout_has("36");
    }
}

#[test]
fn a_receive_may_name_more_room_than_it_has() {
    if have_fortran() {
        for flags in [DIALECTS[0], DIALECTS[3]] {
            program("room.F90", flags).job(1).passes();
        }
    }
}

#[test]
fn numbers_of_another_size_are_refused() {
    if have_fortran() {
        for flags in &DIALECTS[..2] {
            let promoted =
                program("promoted.F90", &[flags, &["-fdefault-real-8", "-fdefault-double-8"][..]].concat());
            let cause = "the buffer holds numbers of 8 bytes, but the datatype is for numbers of 4";
            promoted.job(2).passes();
            promoted.job(2).arg("halves").fails().stderr_has(cause);
            promoted.job(2).arg("halves").mca("mpi_fortran_check_types", false).passes();
        }
    }
}

#[test]
fn heat_gives_the_result_of_c() {
    if have_fortran() {
        let run =
            |name, ranks| Program::new(root().join(name)).job(ranks).args(["50", "300"]).passes().stdout;
        let wanted = run("examples/heat.c", 2);
        assert!(wanted.contains("mean temperature"));
        assert_eq!([run("examples/heat.f90", 1), run("examples/heat.f90", 4)], [&*wanted; 2]);
    }
}

#[test]
fn the_libraries_have_what_the_modules_declare() {
    if !have("nm", "binutils") {
        return;
    }
    for (folder, library) in
        [("include", "libferry_fortran.so.1"), ("include/integer8", "libferry_fortran_i8.so.1")]
    {
        let listing = Run::new("nm").args(["--dynamic", "--defined-only", "--just-symbols"]);
        let symbols = listing.arg(prefix().join("lib").join(library)).passes().stdout;
        let symbols: std::collections::HashSet<_> = symbols.lines().collect();
        let source = fs::read_to_string(prefix().join(folder).join("mpi_modules.f90")).unwrap();
        let bodies = source.split("subroutine MPI_").skip(1);
        let mut count = 0;
        for body in
            bodies.map(|body| body.split_once("import").unwrap().0).filter(|body| !body.contains("_function"))
        {
            let names = match body.split('"').nth(1) {
                Some(label) => [label.into(), format!("P{label}")],
                None => ["mpi", "pmpi"]
                    .map(|start| format!("{start}_{}_", body.split('(').next().unwrap().to_lowercase())),
            };
            assert!(names.iter().all(|name| symbols.contains(name.as_str())), "{library} lacks {names:?}");
            count += 1;
        }
        assert!(count > 800, "{count}");
    }
}

#[test]
fn mpif_h_suits_both_forms_and_old_standards() {
    if have_fortran() {
        for form in ["-ffixed-form", "-ffree-form"] {
            let strict =
                [form, "-std=f95", "-pedantic", "-Wall", "-Werror", "-fsyntax-only", "-x", "f95", "-"];
            tool("mpif77")
                .args(strict)
                .stdin("      implicit none\n      include 'mpif.h'\n      end\n")
                .passes();
        }
    }
}

#[test]
fn mpifort_picks_the_size_of_integer() {
    let answer = |arguments: &[&str]| {
        let outcome = tool("mpif90").env("FERRY_FC", "fc").args(arguments).passes();
        outcome.stdout.trim_end().replace(prefix().to_str().unwrap(), "DIR")
    };
    let link = "-LDIR/lib -Wl,-rpath,DIR/lib";
    assert_eq!(answer(&["-show"]), format!("fc -IDIR/include {link} -lferry_fortran -lmpi_abi"));
    assert_eq!(answer(&["-showme:compile", WIDE]), "-IDIR/include/integer8 -IDIR/include");
    assert_eq!(answer(&["-showme:link", WIDE]), format!("{link} -lferry_fortran_i8 -lmpi_abi"));
    assert_eq!(answer(&["-showme:libs", WIDE, "-fno-default-integer-8"]), "ferry_fortran mpi_abi");
}

#[test]
fn integers_of_4_bytes_beside_a_default_of_8_are_explained_and_can_be_allowed() {
    if have_fortran() {
        let advice = "--mpi-integer=4";
        let source = root().join("tests/programs/fortran/narrow.F90");
        tool("mpifort").args([WIDE, "-DMODULE", "-fsyntax-only"]).arg(&source).fails().stderr_has(advice);
        tool("mpifort").args([WIDE, "--abi", "ompi"]).arg(&source).fails().stderr_has(advice);
        program("narrow.F90", &[WIDE])
            .job(2)
            .fails()
            .stderr_has("is an integer of 4 bytes")
            .stderr_has(advice);
        for binding in ["-DMODULE", "-UMODULE"] {
            program("narrow.F90", &[WIDE, advice, binding]).job(2).passes().stdout_has("2 1 8");
        }
    }
}

#[test]
fn without_a_compiler_mpifort_says_what_to_install() {
    let folder = scratch();
    let home = folder.path();
    for part in FOLDERS.iter().chain(&["bin"]) {
        fs::create_dir_all(home.join(part)).unwrap();
    }
    fs::copy(prefix().join("bin/mpifort"), home.join("bin/mpifort")).unwrap();
    let mpifort = || Run::new(home.join("bin/mpifort")).current_dir(home);
    mpifort().env("PATH", home).arg("x.f90").fails().stderr_has("apt install gfortran");
    mpifort().env("PATH", home).arg("--build-modules").run().exited_with(127);
    if have_fortran() {
        for include in FOLDERS {
            fs::write(home.join(include).join("mpi_modules.f90"), "module mpi_f08\nend\n").unwrap();
        }
        fs::write(home.join("x.f90"), "use mpi_f08\nend\n").unwrap();
        mpifort().args(["-c", "x.f90"]).fails().stderr_has("mpifort --build-modules");
        mpifort().arg("--build-modules").passes();
        mpifort().args(["-c", "x.f90"]).passes();
    }
}

#[test]
fn pkg_config_gives_working_flags() {
    if !have_fortran() || !have("pkg-config", "pkgconf") {
        return;
    }
    let query = Run::new("pkg-config").env("PKG_CONFIG_PATH", prefix().join("lib/pkgconfig"));
    let flags = query.args(["--cflags", "--libs", "mpi-fort"]).passes().stdout;
    let folder = scratch();
    let compiler = Run::new("gfortran").current_dir(folder.path()).arg(root().join("examples/heat.f90"));
    assert_eq!(compiler.args(flags.split_whitespace()).passes().stderr, "");
    Run::new(folder.path().join("a.out")).args(["3", "2"]).passes().stdout_has("13.194444");
}
