//! Other areas' test programs, through each layer.

use ferry_tests::{Job, Program, have, root};

use super::{Builder, MPICH, OPEN_MPI, OPEN_MPI_4, builders};

/// One for each ABI. Open MPI's own header lacks most of MPI-4, which these programs use.
fn of_each_abi() -> Vec<Builder> {
    Builder::of(MPICH).into_iter().chain([Builder::ferry("ompi")]).collect()
}

/// Runs programs, each with its number of ranks.
fn passes(programs: &[(&str, usize)]) {
    for builder in of_each_abi() {
        programs.iter().for_each(|&(source, ranks)| drop(builder.job(source, ranks).passes()));
    }
}

#[test]
fn point_to_point() {
    passes(&[("p2p/matching.c", 3), ("p2p/completion.c", 2), ("p2p/cancel.c", 2)]);
    // It needs `MPI_BUFFER_AUTOMATIC`.
    builders(&[MPICH]).iter().for_each(|mpich| drop(mpich.job("p2p/modes.c", 2).passes()));
}

#[test]
fn collectives() {
    for builder in of_each_abi() {
        for (communicator, flags) in [("world", &[][..]), ("inter", &["-DLARGE"])] {
            Job::new(builder.build("coll/every.c", flags), 3).args([communicator, "0", "5"]).passes();
        }
    }
    passes(&[("coll/neighbors.c", 4), ("coll/user_ops.c", 2)]);
}

#[test]
fn fault_tolerance() {
    let tolerant = |builder: &Builder, source| builder.job(source, 4).flags(["--with-ft", "ulfm"]);
    for builder in builders(&[OPEN_MPI]).into_iter().chain([Builder::ferry("mpich")]) {
        let job = tolerant(&builder, "failures/interface.c").arg(builder.folder.path().join("file"));
        job.passes().stdout_has("done");
    }
    for mpich in builders(&[MPICH]) {
        tolerant(&mpich, "failures/survivors.c").passes().stdout_has("2 ranks");
    }
}

#[test]
fn callbacks_and_objects() {
    passes(&[
        ("comm/attributes.c", 3),
        ("comm/grequest.c", 1),
        ("startup/handlers.c", 1),
        ("comm/groups.c", 5),
    ]);
    passes(&[("rma/attributes.c", 2), ("rma/rules.c", 2), ("abi/removed.c", 1)]);
}

#[test]
fn ports_and_spawned_jobs() {
    for builder in of_each_abi() {
        builder.job("dynamic/ports.c", 2).mca("mpi_name_directory", builder.folder.path().display()).passes();
        builder.job("dynamic/spawn.c", 2).passes().stdout_has("child 1 on");
    }
}

#[test]
fn special_arguments_and_what_ferry_lacks() {
    for (peer, function, constant) in [
        (MPICH, "MPIX_Stream_free: this is an extension in MPICH's ABI", "MPIX_BFLOAT16 is an extension"),
        (
            OPEN_MPI,
            "OMPI_Affinity_str: this is an extension in Open MPI's ABI",
            "MPI_2COMPLEX is an extension",
        ),
        (OPEN_MPI_4, "OMPI_Affinity_str", "MPI_Type_size: MPI_2COMPLEX is"),
    ] {
        let Some(builder) = Builder::of(peer) else { continue };
        let program = builder.build("layers/translations.c", &[]);
        Job::new(&program, 2).passes();
        Job::new(&program, 1).arg("function").fails().stderr_has(function);
        Job::new(&program, 1).arg("constant").fails().stderr_has(constant);
    }
}

#[test]
fn the_libraries_of_the_cxx_classes_load() {
    for builder in builders(&[MPICH, OPEN_MPI_4]).iter().filter(|_| have("c++", "g++")) {
        Job::new(builder.build("abi/hello.cpp", &["-Wl,--no-as-needed"]), 2).passes().stdout_has("2 ranks");
    }
}

#[test]
fn a_profiler_sees_each_call_once() {
    for builder in builders(&[MPICH, OPEN_MPI]) {
        let profiler = builder.build("abi/profiler.c", &["-shared", "-fPIC"]);
        let heat = root().join("examples/heat.c");
        let check = |job: Job| {
            let output = job.args(["8", "5"]).passes().stdout;
            assert_eq!(output.matches("Isend 10, Waitall 5, Wait 0, Reduce 2\n").count(), 2);
        };
        check(builder.job(&heat, 2).flags(["-x", &format!("LD_PRELOAD={}", profiler.display())]));
        check(Job::new(builder.build(&heat, &[profiler.to_str().unwrap()]), 2));
    }
}

#[test]
fn programs_of_three_abis_share_a_job() {
    let [mpich, open_mpi] = &builders(&[MPICH, OPEN_MPI])[..] else { return };
    let heat = root().join("examples/heat.c");
    let standard = Program::new(&heat);
    let job = mpich.job(&heat, 1).args(["50", "300", ":", "-n", "1"]).arg(open_mpi.build(&heat, &[]));
    let job = job.args(["50", "300", ":", "-n", "1"]).arg(standard.path()).args(["50", "300"]);
    assert_eq!(job.passes().stdout, standard.job(3).args(["50", "300"]).passes().stdout);
}
