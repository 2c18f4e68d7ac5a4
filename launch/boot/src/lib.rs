//! Joins a process to its job, under whichever launcher started it.

mod client;
mod foreign;
mod mpirun;
mod news;
mod process;
mod singleton;

use std::path::Path;

pub use client::LauncherClient;
pub use ferry_control::PREFIX_VARIABLE;
use ferry_control::news::Revocation;
use ferry_control::note::{Note, Watch};
use ferry_control::{ContactInfo, params};
use ferry_core::{Error, Param};
use ferry_mca::Params;
use ferry_mca::job::Job;
pub use news::Listener;

/// The parameters of the boot components and of mpirun.
pub const PARAMS: &[Param] = params::ALL;

/// A process's link to its launcher, with what dynamic processes need of it.
pub trait Member: Job {
    /// The way to the mpirun that started this process, if one did.
    fn contact(&self) -> Option<&ContactInfo> {
        None
    }

    /// If this job was spawned, the ID of that spawn.
    fn parent(&self) -> Option<u64> {
        None
    }

    /// What mpirun has asked its ranks to look out for.
    fn watch(&self) -> Watch {
        Watch::default()
    }

    /// Tells mpirun something of the program. Only a process that has contact information is heard.
    fn note(&self, _note: Note) {}

    /// How many processes could usefully run, if that is known.
    fn universe(&self) -> Option<u32> {
        None
    }

    /// If the job tolerates failures, a number that it shares with those whose failures it [hears of](Listener).
    fn tolerance(&self) -> Option<u64> {
        None
    }

    /// In such a job, has the launcher tell of a revocation.
    fn revoke(&self, _revocation: Revocation) {}

    /// In such a job, says that this process has begun to shut down.
    fn finishing(&self) {}
}

/// Returns `None` if its kind of launcher did not start this process.
type Component = fn(&Params) -> Result<Option<Box<dyn Member>>, Error>;

/// mpirun hides other launchers' variables from its ranks, so any that are set are from a launcher
/// inside it, and come first.
const COMPONENTS: &[(&[&str], Component)] = &[
    (&["pmi1", "pmi", "pmi2"], foreign::pmi1::join),
    (&["pmix"], foreign::pmix::join),
    (&["mpirun"], mpirun::join),
    (&["singleton"], singleton::join),
];

/// Joins the job that this process was started in, or makes it a job of one if it has no launcher.
///
/// Call it once in a process. `prefix` is the installation, whose parameter file may choose the way.
pub fn join(prefix: &Path) -> Result<Box<dyn Member>, Error> {
    // Bad settings are reported through the job, so that they are shown once rather than by every rank.
    // For a bad file the caller does that, when it reads the parameters itself.
    let params = Params::load(prefix).unwrap_or_default();
    match params.select(&params::BOOT, COMPONENTS) {
        Ok(admitted) => join_first(admitted, &params).inspect(|job| {
            if job.contact().is_none() {
                foreign::backtrace::on_crash(prefix, job.info().name.job, job.info().name.rank);
            }
        }),
        Err(error) => {
            let all = COMPONENTS.iter().map(|(_, component)| component).collect();
            join_first(all, &params)?.abort(1, &error.to_string())
        }
    }
}

fn join_first(components: Vec<&Component>, params: &Params) -> Result<Box<dyn Member>, Error> {
    for component in components {
        if let Some(job) = component(params)? {
            return Ok(job);
        }
    }
    let list = params.get(&params::BOOT)?.text;
    Err(format!("boot is \"{list}\", but no such launcher started this process").into())
}
