//! Joins a process to its job, under whichever launcher started it.

mod mpirun;
mod process;
mod roster;
mod singleton;

use ferry_core::Error;
use ferry_core::job::Job;

/// Joins the job that this process was started in, or makes it a job of one if it has no launcher.
///
/// Call it once in a process.
pub fn join() -> Result<Box<dyn Job>, Error> {
    match mpirun::join()? {
        Some(job) => {
            process::flush_output_by_line();
            Ok(job)
        }
        None => singleton::join(),
    }
}
