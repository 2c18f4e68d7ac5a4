//! Fortran programs, built with the other libraries' own headers and modules, and with Ferry's for their ABIs.

use std::path::PathBuf;

use ferry_tests::{Job, have};

use super::{Builder, MPICH, MPICH_4, OPEN_MPI, OPEN_MPI_4, Peer, builders};

fn with_gfortran(peers: &[Peer], abis: &[&str]) -> Vec<Builder> {
    let all = builders(peers).into_iter().chain(abis.iter().map(|abi| Builder::ferry(abi)));
    all.filter(|_| have("gfortran", "gfortran")).collect()
}

fn build(builder: &Builder, source: &str, flag: &str) -> PathBuf {
    builder.build(source, &[flag, "-ffree-line-length-none", "-frecursive", "-w"])
}

#[test]
fn mpif_h() {
    for builder in with_gfortran(&[MPICH, OPEN_MPI, OPEN_MPI_4], &["standard", "mpich", "ompi"]) {
        let program = build(&builder, "layers/legacy.f90", "-fallow-argument-mismatch");
        Job::new(program, 2).arg(builder.folder.path().join("file")).passes();
    }
}

#[test]
fn both_modules() {
    for builder in with_gfortran(&[MPICH_4, OPEN_MPI, OPEN_MPI_4], &[]) {
        for module in ["-UF08", "-DF08"] {
            let outcome = Job::new(build(&builder, "layers/modules.F90", module), 2).passes();
            assert_eq!(outcome.stderr, "");
        }
    }
}

#[test]
fn fault_tolerance() {
    for builder in with_gfortran(&[], &["ompi"]) {
        let job = Job::new(build(&builder, "failures/shrink.F90", "-DF08"), 3).flags(["--with-ft", "ulfm"]);
        job.passes().stdout_has("2 ranks");
    }
}

#[test]
fn array_sections_go_to_mpi_f08_as_they_are() {
    for builder in with_gfortran(&[MPICH_4], &["ompi"]) {
        Job::new(build(&builder, "layers/strided.f90", "-O2"), 2).passes();
    }
}

#[test]
fn ferrys_modules_for_mpichs_abi_convert_every_kind_of_argument() {
    for builder in with_gfortran(&[], &["mpich"]) {
        for module in ["-UF08", "-DF08"] {
            Job::new(build(&builder, "fortran/arguments.F90", module), 2).passes();
        }
    }
}

#[test]
fn an_extension_is_named() {
    for builder in with_gfortran(&[MPICH], &[]) {
        let source = builder.folder.path().join("stream.f90");
        std::fs::write(&source, "call MPI_Init(i)\ncall MPIX_Stream_free(j, i)\nend\n").unwrap();
        builder.job(source, 1).fails().stderr_has("MPIX_Stream_free is an extension in MPICH's ABI");
    }
}
