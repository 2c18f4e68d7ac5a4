use super::{bash, fate, sh};

#[test]
fn without_a_launcher_a_program_is_a_job_of_one() {
    fate().alone().passes().stdout_has("rank 0 of 1");
    fate().alone().args(["abort", "7"]).run().exited_with(7).stdout_has("last words of 0");
}

#[test]
fn a_launcher_that_cannot_be_used_is_an_error() {
    for (variables, expected) in [
        ("SLURM_STEP_NUM_TASKS=2", "one of several (SLURM_STEP_NUM_TASKS=2)"),
        ("OMPI_COMM_WORLD_SIZE=4", "one of several (OMPI_COMM_WORLD_SIZE=4)"),
        ("PMI_FD=99 PMI_RANK=0 PMI_SIZE=2", "PMI_FD names descriptor 99"),
        ("PMI_FD=x PMI_RANK=0 PMI_SIZE=2", "PMI_FD"),
        ("PMIX_NAMESPACE=test$$ PMIX_RANK=0 FERRY_MCA_boot_pmix_library=/no/such.so", "/no/such.so"),
        ("FERRY_LAUNCHER=0.0.1+1,socket,0,0", "mpirun is from Ferry 0.0.1"),
        ("FERRY_MCA_boot=pmix", "no such launcher"),
    ] {
        bash(&format!("{variables} $FATE")).fails().stderr_has(expected);
    }
    fate().job(2).mca("boot", "^mpirun").fails().stderr_has("one of several");
}

#[test]
fn singletons_can_be_asked_for() {
    assert_eq!(fate().job(2).mca("boot", "singleton").passes().stdout.matches("rank 0 of 1").count(), 2);
}

#[test]
fn an_outer_launcher_is_hidden_from_the_ranks() {
    let job = sh("-n 2", "$FATE").env("FATE", fate().path());
    job.env("PMI_FD", "99")
        .env("PMIX_NAMESPACE", "outer")
        .env("PMIX_RANK", "0")
        .passes()
        .stdout_has("rank 1 of 2");
}
