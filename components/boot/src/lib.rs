//! Joins a process to its job, under whichever launcher started it.

mod foreign;
mod mpirun;
mod process;
mod roster;
mod singleton;

use ferry_control::params;
use ferry_core::job::Job;
use ferry_core::mca::Params;
use ferry_core::{Error, Param};

/// The parameters of the boot components and of mpirun.
pub const PARAMS: &[Param] = params::ALL;

/// Returns `None` if its kind of launcher did not start this process.
type Component = fn(&Params) -> Result<Option<Box<dyn Job>>, Error>;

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
/// Call it once in a process.
pub fn join() -> Result<Box<dyn Job>, Error> {
    join_with(&Params::load("/nonexistent".as_ref()).unwrap_or_default())
}

/// As [`join`].
pub fn join_with(params: &Params) -> Result<Box<dyn Job>, Error> {
    for component in params::select(params, &params::BOOT, COMPONENTS)? {
        if let Some(job) = component(params)? {
            return Ok(job);
        }
    }
    let list = params.get(&params::BOOT)?.text;
    Err(format!("boot is \"{list}\", but no such launcher started this process").into())
}
