//! Writes the ranks' output and mpirun's own messages.

use std::io::{self, IsTerminal};
use std::os::fd::BorrowedFd;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use ferry_control::ByteBuf;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;
use tokio::sync::mpsc::UnboundedSender;

use super::Event;
use super::job::FIRST;
use super::lines::{Lines, Writer};
use crate::message::Stream;
use crate::plan::Tag;

/// A thread, so that a reader who stops reading holds up nothing but the output.
pub struct Console(mpsc::Sender<Item>);

pub enum Item {
    /// Answered with [`Event::Written`].
    Output { job: u32, host: u32, rank: u32, stream: Stream, bytes: ByteBuf },
    /// The rank will write no more.
    Ended { job: u32, rank: u32 },
    /// A message of mpirun's.
    Message(String),
    /// The last message, if there is one. Answered with [`Event::Flushed`].
    Finish(Option<String>),
}

impl Console {
    /// `reader` is the rank of the first job that reads standard input.
    pub fn start(tag: Tag, reader: Option<u32>, events: UnboundedSender<Event>) -> io::Result<Self> {
        let (sender, items) = mpsc::channel();
        let sink = move |fd: BorrowedFd<'static>, name| {
            let prefix: Option<Box<dyn Fn(Writer) -> String + Send>> = match tag {
                Tag::None => None,
                Tag::Rank => Some(Box::new(|writer| match parts(writer) {
                    (FIRST, rank) => format!("[{rank}] "),
                    (job, rank) => format!("[{job},{rank}] "),
                })),
                Tag::RankAndStream => Some(Box::new(move |writer| {
                    let (job, rank) = parts(writer);
                    format!("[{job},{rank}]<{name}>: ")
                })),
            };
            Sink {
                fd: Some(fd),
                lines: Lines::new(prefix, fd.is_terminal(), reader.map(|rank| writer(FIRST, rank))),
            }
        };
        let sinks = [sink(rustix::stdio::stdout(), "stdout"), sink(rustix::stdio::stderr(), "stderr")];
        std::thread::Builder::new().spawn(move || run(&items, sinks, &events))?;
        Ok(Self(sender))
    }

    pub fn send(&self, item: Item) {
        // The thread lasts as long as this handle.
        let _ = self.0.send(item);
    }
}

struct Sink {
    /// `None` once a write has failed.
    fd: Option<BorrowedFd<'static>>,
    lines: Lines,
}

fn run(items: &mpsc::Receiver<Item>, mut sinks: [Sink; 2], events: &UnboundedSender<Event>) {
    let mut due: Option<Instant> = None;
    loop {
        let item = items.recv_timeout(due.map_or(Duration::MAX, |due| due.duration_since(Instant::now())));
        let now = Instant::now();
        let say = |sinks: &mut [Sink; 2], text| {
            sinks[Stream::Err as usize].lines.add(format!("mpirun: {text}\n").as_bytes(), now);
        };
        let mut answer = None;
        match item {
            Ok(Item::Output { job, host, rank, stream, bytes }) => {
                sinks[stream as usize].lines.write(writer(job, rank), &bytes, now);
                answer = Some(Event::Written { job, host, bytes: bytes.len() as u32 });
            }
            Ok(Item::Ended { job, rank }) => {
                sinks.iter_mut().for_each(|sink| sink.lines.close(writer(job, rank), now))
            }
            Ok(Item::Message(text)) => say(&mut sinks, text),
            Ok(Item::Finish(text)) => {
                sinks.iter_mut().for_each(|sink| sink.lines.close_all(now));
                text.into_iter().for_each(|text| say(&mut sinks, text));
                answer = Some(Event::Flushed);
            }
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return,
        }
        due = sinks.iter_mut().filter_map(|sink| sink.lines.tick(now)).min();
        for sink in &mut sinks {
            let bytes = sink.lines.take();
            if let Some(Err(error)) = sink.fd.map(|fd| write_all(fd, &bytes)) {
                sink.fd = None;
                let _ = events.send(Event::WriteFailed(error));
            }
        }
        if answer.is_some_and(|answer| events.send(answer).is_err()) {
            return;
        }
    }
}

fn writer(job: u32, rank: u32) -> Writer {
    Writer::from(job) << 32 | Writer::from(rank)
}

fn parts(writer: Writer) -> (u32, u32) {
    ((writer >> 32) as u32, writer as u32)
}

/// Whoever shares the descriptor may have made it non-blocking.
fn write_all(fd: BorrowedFd<'_>, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        match rustix::io::write(fd, bytes) {
            Ok(written) => bytes = &bytes[written..],
            Err(Errno::INTR) => {}
            Err(Errno::AGAIN) => drop(poll(&mut [PollFd::new(&fd, PollFlags::OUT)], None)),
            Err(error) => return Err(error.into()),
        }
    }
    Ok(())
}
