//! Stops another MPI library, which knows nothing of this launcher, from making each rank a job of its own.
//!
//! It is done through variables that only such a library reads, so it reaches one that is linked
//! statically, opened late or run by a script, and leaves other programs alone.

use std::io;
use std::net::{self, Ipv4Addr};
use std::time::Duration;

use tokio::io::BufReader;
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio::time::timeout;

use crate::agent::read_line;
use crate::message::{Cause, JobSpec, Program, Report};
use crate::tree::Reporter;

const FOR_MPICH: &str = "it has loaded MPICH or a library derived from it, which cannot join this job. Ferry \
    cannot take the place of one that is linked statically, or with --abi none or no LD_AUDIT; link it \
    dynamically, rebuild with Ferry's compiler wrappers, or give --mca boot singleton to run each rank alone";

/// Open MPI takes this for a component that it cannot find, and prints it. A comma would end the name.
const FOR_OPEN_MPI: &str = "the program has loaded Open MPI and cannot join this job of Ferry's mpirun. \
    Ferry cannot take the place of a library that is linked statically or with --abi none or no LD_AUDIT; \
    rebuild with Ferry's compiler wrappers or give --mca boot singleton to run each rank alone";

/// After this many callers that are no ranks the port closes, so that none can guess a rank's number.
/// MPICH still fails then, though without saying why.
const MAX_STRANGERS: usize = 16;

const CALLER_PATIENCE: Duration = Duration::from_secs(5);

/// The port at which MPICH looks for its launcher. Dropping it closes the port.
pub struct Guard {
    /// The value of `PMI_PORT`.
    port: String,
    /// The `PMI_ID` of rank 0, which those of the other ranks follow.
    first_id: u32,
    _watching: JoinSet<()>,
}

impl Guard {
    /// A job of one rank needs none.
    pub fn new(spec: &JobSpec, reporter: &Reporter) -> io::Result<Option<Self>> {
        let size = spec.node_map.size();
        if size == 1 {
            return Ok(None);
        }
        // MPICH keeps it in an `int`.
        let first_id = u32::from_ne_bytes(ferry_sys::random()?) >> 2;
        let listener = net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0));
        let mut watching = JoinSet::new();
        // A host that cannot have the port can still run the job, and MPICH fails on a value like this.
        let mut port = "unavailable".to_owned();
        if let Ok(listener) = listener {
            listener.set_nonblocking(true)?;
            port = listener.local_addr()?.to_string();
            watching.spawn_local(watch(TcpListener::from_std(listener)?, first_id, size, reporter.clone()));
        }
        Ok(Some(Self { port, first_id, _watching: watching }))
    }

    /// The variables for a rank, unless the user has asked for each to run alone.
    pub fn variables(&self, spec: &JobSpec, program: &Program, rank: u32) -> Vec<(&'static str, String)> {
        let boot =
            ["FERRY_ARG_MCA_boot", "FERRY_MCA_boot"].iter().find_map(|name| spec.variable(program, name));
        if boot.is_some_and(|boot| boot.eq_ignore_ascii_case("singleton")) {
            return Vec::new();
        }
        vec![
            ("PMI_PORT", self.port.clone()),
            ("PMI_ID", (self.first_id + rank).to_string()),
            ("OMPI_MCA_hook", FOR_OPEN_MPI.to_owned()),
        ]
    }
}

/// Reports the first rank that calls. It and any others then wait for an answer until they are stopped.
async fn watch(listener: TcpListener, first_id: u32, size: u32, reporter: Reporter) {
    for _ in 0..MAX_STRANGERS {
        let Ok((caller, _)) = listener.accept().await else { return };
        let mut caller = BufReader::new(caller);
        let request =
            timeout(CALLER_PATIENCE, read_line(&mut caller)).await.ok().flatten().unwrap_or_default();
        let id = request.split_whitespace().find_map(|word| word.strip_prefix("pmiid=")?.parse::<u32>().ok());
        if let Some(rank) = id.and_then(|id| id.checked_sub(first_id)).filter(|&rank| rank < size) {
            let cause = Cause::NotStarted { status: 1, reason: FOR_MPICH.to_owned() };
            reporter.send(Report::Failed { rank, cause });
            return std::future::pending().await;
        }
    }
}
