//! Start-up, shutdown, inquiries and error handlers.

use ferry_tests::{Program, Transport, root};

#[test]
fn inquiries_at_every_thread_level() {
    for level in ["0", "1", "2", "3"] {
        Program::new("startup/inquiries.c")
            .job(3)
            .arg(level)
            .passes()
            .stdout_has("rank 2 of 3")
            .stdout_has("Ferry");
    }
}

#[test]
fn a_program_runs_without_mpirun() {
    Program::new("startup/inquiries.c").alone().passes().stdout_has("rank 0 of 1");
}

#[test]
fn signals_are_left_to_the_programs_own_threads() {
    let program = Program::new("startup/signals.c");
    for transport in [Transport::SHM, Transport::TCP, Transport::QUIC] {
        program.job(2).over(transport).passes();
    }
    program.alone().passes();
}

#[test]
fn errors_reach_the_right_handler() {
    Program::new("startup/handlers.c").job(1).passes();
    Program::new("startup/handlers.c").job(1).mca("mpi_compat_mpi3", true).arg("mpi3").passes();
}

#[test]
fn a_fatal_error_names_the_call_and_the_cause() {
    let misuse = Program::new("startup/misuse.c");
    for case in ["fatal", "errors-abort"] {
        for outcome in [misuse.job(2).arg(case).fails(), misuse.alone().arg(case).fails()] {
            outcome.stderr_has("MPI_Send").stderr_has("no rank 99").stderr_has("MPI_ERR_RANK");
        }
    }
}

#[test]
fn calls_at_the_wrong_time_say_so() {
    for (case, call, cause) in [
        ("early", "MPI_Comm_rank", "MPI_Init has not been called"),
        ("late", "MPI_Send", "MPI_Finalize has been called"),
        ("finalize-twice", "MPI_Finalize:", "MPI_Finalize has been called"),
        ("init-again", "MPI_Init:", "only once"),
    ] {
        Program::new("startup/misuse.c").job(1).arg(case).fails().stderr_has(call).stderr_has(cause);
    }
}

#[test]
fn abort_keeps_its_code_and_buffered_output() {
    let misuse = Program::new("startup/misuse.c");
    misuse.job(2).arg("abort").run().exited_with(7).stdout_has("last words");
    misuse.alone().arg("abort").run().exited_with(7).stdout_has("last words");
}

#[test]
fn heat_gives_one_result_on_any_number_of_ranks() {
    let heat = Program::new(root().join("examples/heat.c"));
    // After two steps the top row is 31.25, 37.5, 31.25 and the next is 6.25 throughout.
    heat.job(3).args(["3", "2"]).passes().stdout_has("mean temperature 13.194444, last change 12.5");
    let alone = heat.alone().args(["61", "200"]).passes().stdout;
    for transport in Transport::all() {
        for ranks in [2, 4, 7] {
            assert_eq!(heat.job(ranks).over(transport).args(["61", "200"]).passes().stdout, alone);
        }
    }
}
