//! A job of one process, which no launcher started.

use std::collections::BTreeSet;

use ferry_control::params::BOOT;
use ferry_core::{Error, ProcessName};
use ferry_mca::job::{Job, JobInfo, Runs, runs};
use ferry_mca::{NodeMap, Params};
use parking_lot::Mutex;

use crate::{Member, process};

/// Variables by which launchers tell a process that it is one of several, with the least value that does.
const SIGNS_OF_A_JOB: &[(&str, u64)] = &[
    ("OMPI_COMM_WORLD_SIZE", 2),
    ("PMI_SIZE", 2),
    ("PMI_ID", 0),
    ("PMIX_RANK", 0),
    ("SLURM_STEP_NUM_TASKS", 2),
    ("MV2_COMM_WORLD_SIZE", 2),
    ("JSM_NAMESPACE_SIZE", 2),
    ("FLUX_JOB_SIZE", 2),
    ("ALPS_APP_PE", 0),
    ("PALS_RANKID", 0),
];

/// Refuses to make a process that was meant as one of many into a job of its own, unless asked to.
pub fn join(params: &Params) -> Result<Option<Box<dyn Member>>, Error> {
    let sign = SIGNS_OF_A_JOB.iter().find_map(|&(name, least)| {
        let value: u64 = std::env::var(name).ok()?.parse().ok()?;
        (value >= least).then(|| format!("{name}={value}"))
    });
    match sign {
        Some(sign) if !params.get(&BOOT)?.text.eq_ignore_ascii_case("singleton") => Err(format!(
            "this process is one of several ({sign}), but its launcher offers no interface that Ferry may \
             use; start it with Ferry's mpirun, srun --mpi=pmix or srun --mpi=pmi2, or set \
             FERRY_MCA_boot=singleton to run each process alone"
        )
        .into()),
        _ => alone().map(Some),
    }
}

/// A job of this process alone.
pub fn alone() -> Result<Box<dyn Member>, Error> {
    let name = ProcessName { job: process::random_job()?, rank: 0 };
    let node_map = NodeMap::new(vec![process::host_name()], &[0]);
    let info = JobInfo { name, app_number: None, crowded: false, node_map };
    Ok(Box::new(Singleton { info, modex: Mutex::default(), warned: Mutex::default() }))
}

struct Singleton {
    info: JobInfo,
    modex: Mutex<Option<Vec<u8>>>,
    warned: Mutex<BTreeSet<String>>,
}

impl Member for Singleton {
    fn universe(&self) -> Option<u32> {
        std::thread::available_parallelism().ok().map(|cpus| cpus.get() as u32)
    }
}

impl Job for Singleton {
    fn info(&self) -> &JobInfo {
        &self.info
    }

    fn exchange(&self, modex: &[u8], transports: &str) -> Result<Runs, Error> {
        *self.modex.lock() = Some(modex.to_vec());
        Ok(runs([transports]))
    }

    fn modex_entry(&self, rank: u32) -> Result<Vec<u8>, Error> {
        let modex = self.modex.lock().clone().filter(|_| rank == 0);
        modex.ok_or_else(|| format!("rank {rank} has published no addresses").into())
    }

    fn warn(&self, message: &str) {
        if self.warned.lock().insert(message.to_owned()) {
            process::report(&format!("warning: {message}"));
        }
    }

    fn set_active(&self, _active: bool) {}

    fn abort(&self, status: i32, cause: &str) -> ! {
        process::flush_output();
        process::report(&format!("rank 0 on {}: {cause}", process::host_name()));
        process::exit(status)
    }
}
