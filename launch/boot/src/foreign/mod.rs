//! A rank that another project's launcher started, and that has only its key-value store.

pub mod backtrace;
mod claim;
mod discovery;
mod liveness;
pub mod pmi1;
pub mod pmix;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use ferry_control::frame;
use ferry_core::{Error, ProcessName};
use ferry_mca::Params;
use ferry_mca::job::{Job, JobInfo, Runs, runs};
use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;

use self::discovery::Discovery;
use crate::{Member, process};

/// What PMI-1 and PMIx have in common.
trait Launcher: Send + Sync {
    /// Publishes a value of this rank's, for others to read after the next fence.
    fn put(&self, key: &str, value: &[u8]) -> Result<(), Error>;
    /// Waits for every rank.
    fn fence(&self) -> Result<(), Error>;
    fn get(&self, rank: u32, key: &str) -> Result<Vec<u8>, Error>;
    /// Asks for the job to be ended.
    fn abort(&self, status: u8);
    /// Says that this rank has ended well. Nothing can follow.
    fn finalize(&self);
}

/// What a launcher says of this process.
struct Identity {
    rank: u32,
    size: u32,
    app_number: u32,
}

struct Link {
    launcher: Box<dyn Launcher>,
    active: AtomicBool,
    /// A child made by `fork` shares the link, but must not speak for the rank.
    pid: u32,
}

/// A program may open another session at any time, so the launcher hears of the end only at exit.
static LINK: OnceLock<Arc<Link>> = OnceLock::new();

struct ForeignRank {
    link: Arc<Link>,
    identity: Identity,
    info: JobInfo,
    /// Locked during an exchange, since a peer that is done first may call and its modex entry be asked for.
    exchanges: Mutex<u32>,
}

fn join(launcher: Box<dyn Launcher>, identity: Identity, params: &Params) -> Result<Box<dyn Member>, Error> {
    process::flush_output_by_line();
    // Other launchers end the job themselves when a rank dies, even inside a step of Slurm's.
    let under_srun =
        identity.size > 1 && number("SLURM_STEP_NUM_TASKS").is_ok_and(|tasks: u32| tasks == identity.size);
    let discover = || Discovery::take(&*launcher, &identity);
    let Discovery { job, node_map, crowded } =
        if under_srun { liveness::within_limit(&*launcher, params, discover)? } else { discover()? };
    let link = Arc::new(Link { launcher, active: AtomicBool::new(false), pid: std::process::id() });
    if LINK.set(link.clone()).is_ok() {
        process::at_exit(leave);
    }
    let crowded = crowded[node_map.placement(identity.rank).host as usize];
    let name = ProcessName { job, rank: identity.rank };
    let info = JobInfo { name, app_number: Some(identity.app_number), crowded, node_map };
    let rank = ForeignRank { link, identity, info, exchanges: Mutex::new(0) };
    if under_srun
        && let Some(problem) =
            liveness::join(&*rank.link.launcher, rank.identity.rank, &rank.info.node_map, params)?
    {
        rank.warn(&format!(
            "cannot watch a neighbouring rank, so its death might not end the job: {problem}"
        ));
    }
    Ok(Box::new(rank))
}

/// Has rank 0 read every rank's `value` and tell the others what it makes of them, so that the work grows
/// with the job's size rather than with its square. All that was put before can then be read too.
fn gather<T: Serialize + DeserializeOwned>(
    launcher: &dyn Launcher,
    identity: &Identity,
    [key, summary_key]: [&str; 2],
    value: &[u8],
    summarise: impl FnOnce(Vec<Vec<u8>>) -> Result<T, Error>,
) -> Result<T, Error> {
    launcher.put(key, value)?;
    launcher.fence()?;
    if identity.rank == 0 {
        let values = (0..identity.size).map(|rank| launcher.get(rank, key)).collect::<Result<_, _>>();
        // The others must hear of a failure too, or they would wait for ever.
        let summary = values.and_then(summarise).map_err(|error| error.to_string());
        launcher.put(summary_key, &frame::encode(&summary)?)?;
    }
    launcher.fence()?;
    Ok(frame::read::<Result<T, String>>(&launcher.get(0, summary_key)?[..])??)
}

impl Member for ForeignRank {}

impl Job for ForeignRank {
    fn info(&self) -> &JobInfo {
        &self.info
    }

    fn exchange(&self, modex: &[u8], transports: &str) -> Result<Runs, Error> {
        let (launcher, mut exchanges) = (&*self.link.launcher, self.exchanges.lock());
        let number = *exchanges + 1;
        launcher.put(&format!("modex{number}"), modex)?;
        let keys = [&*format!("btl{number}"), &*format!("btls{number}")];
        let runs = gather(launcher, &self.identity, keys, transports.as_bytes(), |lists| {
            Ok(runs(lists.iter().map(|list| String::from_utf8_lossy(list))))
        })?;
        *exchanges = number;
        Ok(runs)
    }

    fn modex_entry(&self, rank: u32) -> Result<Vec<u8>, Error> {
        // A launcher may wait for ever for a key that nobody will publish.
        match *self.exchanges.lock() {
            number @ 1.. if rank < self.size() => self.link.launcher.get(rank, &format!("modex{number}")),
            _ => Err(format!("rank {rank} has published no addresses").into()),
        }
    }

    fn warn(&self, message: &str) {
        // Nothing gathers the ranks' warnings here, so once on each host is the best that can be done.
        if claim::take((self.name().job, message)) {
            process::report(&format!("warning: {message}"));
        }
    }

    fn set_active(&self, active: bool) {
        self.link.active.store(active, Relaxed);
        liveness::set_active(active);
    }

    fn abort(&self, status: i32, cause: &str) -> ! {
        process::flush_output();
        process::report(&format!("rank {} on {}: {cause}", self.identity.rank, process::host_name()));
        if self.link.pid == std::process::id() {
            self.link.launcher.abort(ferry_control::exit_status(status));
        }
        process::exit(status)
    }
}

/// A rank that exits with MPI in use does not finalize, so that the launcher sees a failure.
extern "C" fn leave() {
    if let Some(link) = LINK.get().filter(|link| link.pid == std::process::id() && !link.active.load(Relaxed))
    {
        link.launcher.finalize();
    }
}

/// The number in a launcher's variable.
fn number<T: std::str::FromStr>(name: &str) -> Result<T, Error> {
    let text = std::env::var(name).unwrap_or_default();
    text.parse().map_err(|_| format!("the launcher set {name} to \"{text}\", which is not a number").into())
}
