use ferry_tests::{Cluster, Program};

#[test]
fn the_librarys_thread_takes_none_of_the_programs_signals() {
    let Some(cluster) = Cluster::with_slurm(1) else { return };
    cluster
        .script("srun -n2 --mpi=pmix $SIGNALS")
        .env("SIGNALS", Program::new("startup/signals.c").path())
        .passes();
}
