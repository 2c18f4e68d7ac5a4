//! Reads mpirun's standard input for a rank that cannot be given the descriptor.

use std::io::{self, IsTerminal};
use std::sync::mpsc;
use std::time::Duration;

use rustix::buffer::spare_capacity;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;
use tokio::sync::mpsc::UnboundedSender;

use super::Event;
use crate::system;

const CHUNK: usize = 64 << 10;

/// The chunks that may be on their way to the rank.
const WINDOW: usize = 4;

/// How often a job in the background looks whether it has been given the terminal.
const BACKGROUND_PAUSE: Duration = Duration::from_millis(250);

/// A thread, because a descriptor that is shared with the shell must not be made non-blocking.
pub struct Input {
    credit: mpsc::Sender<()>,
    /// The most chunks that any rank has taken. One that does not read must not hold up those that do.
    taken: u64,
}

impl Input {
    pub fn start(events: UnboundedSender<Event>) -> io::Result<Self> {
        let (credit, credits) = mpsc::channel();
        std::thread::Builder::new().spawn(move || {
            system::block_terminal_stop();
            for () in std::iter::repeat_n((), WINDOW).chain(credits) {
                let chunk = read_chunk();
                let last = !chunk.as_ref().is_ok_and(|chunk| !chunk.is_empty());
                if events.send(Event::Input(chunk)).is_err() || last {
                    break;
                }
            }
        })?;
        Ok(Self { credit, taken: 0 })
    }

    /// Notes that a rank has now taken this many chunks.
    pub fn taken(&mut self, chunks: u64) {
        if chunks > self.taken {
            self.taken = chunks;
            // The thread ends with the input.
            let _ = self.credit.send(());
        }
    }
}

fn read_chunk() -> io::Result<Vec<u8>> {
    let stdin = io::stdin();
    let mut chunk = Vec::with_capacity(CHUNK);
    loop {
        match rustix::io::read(&stdin, spare_capacity(&mut chunk)) {
            // `nohup` leaves a descriptor that is open only for writing.
            Ok(_) | Err(Errno::BADF) => return Ok(chunk),
            Err(Errno::INTR) => {}
            Err(Errno::AGAIN) => drop(poll(&mut [PollFd::new(&stdin, PollFlags::IN)], None)),
            Err(Errno::IO) if stdin.is_terminal() => std::thread::sleep(BACKGROUND_PAUSE),
            Err(error) => return Err(error.into()),
        }
    }
}
