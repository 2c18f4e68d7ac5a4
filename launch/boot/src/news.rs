//! Listening to mpirun's news of failures.

use std::io::BufReader;
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::thread::JoinHandle;

use ferry_control::news::News;
use ferry_control::{ContactInfo, Purpose, frame};
use ferry_core::{Error, spawn_thread};

use crate::mpirun;

/// The thread that waits for news. Dropping this ends it.
pub struct Listener {
    stream: UnixStream,
    thread: Option<JoinHandle<()>>,
}

impl Listener {
    /// Calls `hear` on that thread with each piece of news since this process joined its job.
    pub fn start(contact: &ContactInfo, mut hear: impl FnMut(News) + Send + 'static) -> Result<Self, Error> {
        let stream =
            mpirun::call(contact, Purpose::News).map_err(|error| format!("cannot reach mpirun: {error}"))?;
        let mut reader = BufReader::new(stream.try_clone()?);
        // If mpirun is gone, the kernel is already ending this process.
        let listen = move || std::iter::from_fn(|| frame::read(&mut reader).ok()).for_each(&mut hear);
        Ok(Self { stream, thread: Some(spawn_thread("ferry-news", listen)?) })
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        // It fails only if the connection has ended already.
        let _ = self.stream.shutdown(Shutdown::Both);
        self.thread.take().map(JoinHandle::join);
    }
}
