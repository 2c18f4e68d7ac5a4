//! A process's link to the checker, which also stands in for a launcher.

use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;

use anyhow::{Result, bail};
use ferry_control::frame;
use ferry_core::{Error, ProcessName};
use ferry_mca::NodeMap;
use ferry_mca::job::{self, Job, JobInfo};
use parking_lot::Mutex;

use crate::protocol::{self, Order, Report, Setup};

/// A call that lasts this long, when time is already up, is taken to block.
const BLOCKED: Duration = Duration::from_millis(300);

pub struct Link {
    pub setup: Setup,
    /// What to say if time runs out.
    pub activity: Mutex<Activity>,
    output: Mutex<File>,
    shared: Mutex<Receiver<Vec<Vec<u8>>>>,
    /// Locked during the exchange, since a quicker peer may already be calling a transport's own thread.
    modex_entries: Mutex<Option<Vec<Vec<u8>>>>,
    info: JobInfo,
}

/// What the main thread is doing.
#[derive(Clone, Default)]
pub struct Activity {
    /// What it awaits from the transport.
    pub awaited: Option<String>,
    /// Whether it sleeps as `arm` allowed.
    pub asleep: bool,
    /// The slot that it is inside, and how many calls it has made.
    pub call: (Option<&'static str>, u64),
}

impl Link {
    /// Takes over the standard input and output, and reads this process's part.
    pub fn open() -> Result<Arc<Self>> {
        let output = File::from(io::stdout().as_fd().try_clone_to_owned()?);
        // What the transport prints must not be taken for a report.
        rustix::stdio::dup2_stdout(io::stderr())?;
        let Order::Begin(setup) = frame::read(io::stdin())? else { bail!("the first order is not to begin") };
        let (sender, shared) = mpsc::channel();
        let host_names = (0..setup.hosts.len()).map(|host| format!("host{host}")).collect();
        let (name, node_map) =
            (ProcessName { job: setup.job, rank: setup.rank }, NodeMap::new(host_names, &setup.hosts));
        let neighbours = node_map.placement(setup.rank).local_size as usize;
        let crowded = std::thread::available_parallelism().is_ok_and(|cores| neighbours > cores.get());
        let link = Arc::new(Self {
            info: JobInfo { name, app_number: Some(0), crowded, node_map },
            setup,
            activity: Mutex::default(),
            output: output.into(),
            shared: shared.into(),
            modex_entries: Mutex::default(),
        });
        let listener = link.clone();
        std::thread::spawn(move || listener.listen(&sender));
        Ok(link)
    }

    pub fn report(&self, report: &Report) {
        // If the checker is gone, the end of the input ends this process.
        let _ = protocol::write(&*self.output.lock(), report);
    }

    /// Reports a broken rule, and waits to be ended, so that no peer reports this process's exit first.
    pub fn fail(&self, fault: impl ToString) -> ! {
        self.report(&Report::Failed(fault.to_string()));
        loop {
            std::thread::park();
        }
    }

    /// Gives `bytes` to every rank, and returns what each gave. Meanwhile it calls `idle`, which
    /// returns how long it may be left alone.
    pub fn share(&self, bytes: &[u8], mut idle: impl FnMut() -> Duration) -> Vec<Vec<u8>> {
        self.report(&Report::Share(bytes.into()));
        loop {
            let patience = idle();
            if let Ok(shared) = self.shared.lock().recv_timeout(patience) {
                return shared;
            }
        }
    }

    /// Runs a call to the transport's `slot`, noting that it is under way.
    pub fn call<R>(&self, slot: &'static str, call: impl FnOnce() -> R) -> R {
        self.activity.lock().call.0 = Some(slot);
        let result = call();
        let mut activity = self.activity.lock();
        activity.call = (None, activity.call.1 + 1);
        result
    }

    fn listen(&self, shared: &Sender<Vec<Vec<u8>>>) -> ! {
        loop {
            match frame::read(io::stdin()) {
                Ok(Order::Shared(all)) => drop(shared.send(all)),
                Ok(Order::Explain) => self.report(&Report::Stuck(self.explain())),
                Ok(Order::Begin(_)) | Err(_) => std::process::exit(1),
            }
        }
    }

    fn explain(&self) -> Option<String> {
        let before = self.activity.lock().call;
        std::thread::sleep(BLOCKED);
        let Activity { awaited, asleep, call } = self.activity.lock().clone();
        match call {
            (Some(slot), _) if call == before => {
                Some(format!("{slot}() has not returned, but no call may block"))
            }
            _ if asleep && call == before => {
                Some(format!("the sleep that arm() prepared has not ended; it awaits {}", awaited?))
            }
            _ => Some(format!("it still awaits {}", awaited?)),
        }
    }
}

impl Job for Link {
    fn info(&self) -> &JobInfo {
        &self.info
    }

    fn exchange(&self, modex: &[u8], transports: &str) -> Result<job::Runs, Error> {
        let mut modex_entries = self.modex_entries.lock();
        if modex_entries.replace(self.share(modex, || Duration::MAX)).is_some() {
            return Err("addresses were exchanged twice".into());
        }
        Ok(job::runs([transports]))
    }

    fn modex_entry(&self, rank: u32) -> Result<Vec<u8>, Error> {
        let modex_entries = self.modex_entries.lock();
        let modex_entries =
            modex_entries.as_ref().ok_or("addresses are exchanged only after start() has returned")?;
        Ok(modex_entries.get(rank as usize).ok_or("there is no such rank")?.clone())
    }

    fn warn(&self, message: &str) {
        eprintln!("ferry-btl-check: rank {}: warning: {message}", self.setup.rank);
    }

    fn set_active(&self, _active: bool) {}

    fn abort(&self, _status: i32, cause: &str) -> ! {
        self.fail(cause)
    }
}
