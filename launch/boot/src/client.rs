//! Having mpirun spawn jobs and keep names. A process that has no mpirun starts one of its own.

use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;

use ferry_control::launcher_request::{LauncherRequest, SERVE_FLAG};
use ferry_control::{ContactInfo, Purpose, frame};
use ferry_core::Error;
use ferry_core::spawn_thread;

use crate::{Member, mpirun, process};

/// The way to the mpirun that runs this process's launcher requests.
pub struct LauncherClient {
    contact: ContactInfo,
    own: Option<OwnMpirun>,
}

/// An mpirun that this process started. Each ends the other when it fails.
struct OwnMpirun {
    link: UnixStream,
    dismissed: Arc<AtomicBool>,
    watcher: JoinHandle<()>,
}

impl LauncherClient {
    /// Finds the mpirun of `member`, or starts that of the installation at `prefix`.
    pub fn open(member: &dyn Member, prefix: &Path) -> Result<Self, Error> {
        if let Some(contact) = member.contact() {
            return Ok(Self { contact: contact.clone(), own: None });
        }
        let program = prefix.join("bin/mpirun");
        Self::start(&program).map_err(|error| format!("cannot start {}: {error}", program.display()).into())
    }

    /// A call that runs `request` and blocks until it is answered, which any thread may make.
    pub fn prepare(&self, request: LauncherRequest) -> impl FnOnce() -> Result<Vec<u8>, String> + use<> {
        let contact = self.contact.clone();
        move || {
            let answer = mpirun::call(&contact, Purpose::LauncherRequest).and_then(|stream| {
                process::send_all(&stream, &frame::encode(&request)?)?;
                frame::read(&stream)
            });
            answer.unwrap_or_else(|error| Err(format!("lost contact with mpirun: {error}")))
        }
    }

    /// If the mpirun is this process's own, waits for it and for the jobs that it runs.
    pub fn close(self) {
        if let Some(OwnMpirun { link, dismissed, watcher }) = self.own {
            dismissed.store(true, Ordering::Release);
            // If it has gone, the watcher has its status.
            let _ = process::send_all(&link, &[0]);
            let _ = watcher.join();
        }
    }

    fn start(program: &Path) -> Result<Self, Error> {
        let (link, theirs) = UnixStream::pair()?;
        // In a group of its own, it leaves the terminal's signals to this process.
        let mut child =
            Command::new(program).arg(SERVE_FLAG).stdin(OwnedFd::from(theirs)).process_group(0).spawn()?;
        let contact = match frame::read::<String>(&link) {
            Ok(contact) => contact.parse()?,
            Err(_) => return Err(format!("it ended at once ({})", child.wait()?).into()),
        };
        let dismissed = Arc::new(AtomicBool::new(false));
        let may_end = dismissed.clone();
        let watch = move || {
            // There is no status if the program reaps its children itself.
            let status = child.wait().map_or(0, |status| status.code().unwrap_or(1));
            if status != 0 || !may_end.load(Ordering::Acquire) {
                process::flush_output();
                process::exit(status.max(1));
            }
        };
        let watcher = spawn_thread("ferry-mpirun", watch)?;
        Ok(Self { contact, own: Some(OwnMpirun { link, dismissed, watcher }) })
    }
}
