//! New code, built with Ferry's wrappers, that calls a library which was built for another MPI library.

use ferry_tests::{Job, have};

use super::{Builder, MPICH, OPEN_MPI};

#[test]
fn the_wrappers_build_for_its_abi() {
    for peer in [MPICH, OPEN_MPI] {
        let Some(own) = Builder::of(peer).filter(|_| have("c++", "g++")) else { continue };
        // Its function's symbol has the names of MPI's types in it.
        let library = own.build("layers/prebuilt.cpp", &["-shared", "-fPIC", "-DLIBRARY"]);
        let ferry = Builder::ferry(peer.2);
        Job::new(ferry.build("layers/prebuilt.cpp", &[library.to_str().unwrap()]), 2).passes();
    }
}

#[test]
fn a_handle_of_another_abi_is_named() {
    for (peer, of_peer) in [
        (MPICH, "0x44000000, which is a handle of MPICH's ABI"),
        (OPEN_MPI, "ompi_mpi_comm_world, which is a handle of Open MPI's ABI"),
    ] {
        let (Some(own), ferry) = (Builder::of(peer), Builder::ferry("standard")) else { continue };
        // The program's own library gets every call, and the other's handles.
        for (of_library, of_program, cause) in
            [(&own, &ferry, of_peer), (&ferry, &own, "0x101, which is a handle of the standard ABI")]
        {
            let library = of_library.build("layers/mismatch.c", &["-shared", "-fPIC", "-DLIBRARY"]);
            let kept = library.with_extension("so");
            std::fs::rename(library, &kept).unwrap();
            let program = of_program.build("layers/mismatch.c", &[kept.to_str().unwrap()]);
            Job::new(program, 1).fails().stderr_has(cause).stderr_has("--abi");
        }
    }
}
