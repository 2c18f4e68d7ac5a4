//! Writes the ranks' output and mpirun's own messages.

mod files;
mod lines;

use std::collections::HashMap;
use std::io::{self, IsTerminal};
use std::os::fd::BorrowedFd;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant, SystemTime};

use ferry_control::{ByteBuf, NodeMap};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;
use tokio::sync::mpsc::UnboundedSender;

use self::files::Files;
use self::lines::{Lines, Writer};
use super::Event;
use super::job::FIRST;
use crate::message::Stream;
use crate::output::{Origin, Style};

/// A thread, so that a reader who stops reading holds up nothing but the output.
pub struct Console(mpsc::Sender<Item>);

pub enum Item {
    /// A job's ranks are about to start.
    Started(u32, NodeMap),
    /// A job has no more output.
    Retired(u32),
    /// Lines that the user asked for, on standard output.
    Text(String),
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
    pub fn start(style: Style, reader: Option<u32>, events: UnboundedSender<Event>) -> io::Result<Self> {
        let (sender, items) = mpsc::channel();
        let sink = |fd: BorrowedFd<'static>| Sink {
            fd: Some(fd),
            lines: Lines::new(style.raw || fd.is_terminal(), reader.map(|rank| writer(FIRST, rank))),
        };
        let sinks = [sink(rustix::stdio::stdout()), sink(rustix::stdio::stderr())];
        let mut router =
            Router { style, sinks, files: Files::default(), jobs: HashMap::new(), began: SystemTime::now() };
        std::thread::Builder::new().spawn(move || router.run(&items, &events))?;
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

/// Sends each rank's output where it is wanted.
struct Router {
    style: Style,
    sinks: [Sink; 2],
    files: Files,
    jobs: HashMap<u32, NodeMap>,
    /// The time in the names of files.
    began: SystemTime,
}

impl Router {
    fn run(&mut self, items: &mpsc::Receiver<Item>, events: &UnboundedSender<Event>) {
        let mut due: Option<Instant> = None;
        let complain = |error| drop(events.send(Event::WriteFailed(error)));
        loop {
            let item =
                items.recv_timeout(due.map_or(Duration::MAX, |due| due.duration_since(Instant::now())));
            let answer = match &item {
                Ok(Item::Output { job, host, bytes, .. }) => {
                    Some(Event::Written { job: *job, host: *host, bytes: bytes.len() as u32 })
                }
                Ok(Item::Finish(_)) => Some(Event::Flushed),
                Err(RecvTimeoutError::Disconnected) => return,
                _ => None,
            };
            let now = Instant::now();
            item.map_or(Ok(()), |item| self.take(item, now)).unwrap_or_else(complain);
            due = self.sinks.iter_mut().filter_map(|sink| sink.lines.tick(now)).min();
            for sink in &mut self.sinks {
                let bytes = sink.lines.take();
                if let Some(Err(error)) = sink.fd.map(|fd| write_all(fd, &bytes)) {
                    sink.fd = None;
                    complain(error);
                }
            }
            if answer.is_some_and(|answer| events.send(answer).is_err()) {
                return;
            }
        }
    }

    fn take(&mut self, item: Item, now: Instant) -> io::Result<()> {
        let mut say =
            |stream: Stream, text: String| self.sinks[stream as usize].lines.add(text.as_bytes(), now);
        match item {
            Item::Started(job, node_map) => {
                let node_map = self.jobs.entry(job).or_insert(node_map);
                for (stream, pattern) in [Stream::Out, Stream::Err].into_iter().zip(&self.style.files) {
                    let Some(pattern) =
                        pattern.as_ref().filter(|_| stream == Stream::Out || !self.style.merge)
                    else {
                        continue;
                    };
                    let mut paths = (0..node_map.size())
                        .map(|rank| pattern.path(origin(job, node_map, rank, stream), self.began));
                    paths.try_for_each(|path| self.files.create(path))?;
                }
            }
            Item::Retired(job) => drop(self.jobs.remove(&job)),
            Item::Output { job, rank, stream, bytes, .. } => {
                self.write(job, rank, stream, Some(&bytes), now)?
            }
            Item::Ended { job, rank } => {
                [Stream::Out, Stream::Err]
                    .map(|stream| self.write(job, rank, stream, None, now))
                    .into_iter()
                    .collect::<io::Result<()>>()?;
            }
            Item::Text(text) => say(Stream::Out, text),
            Item::Message(text) => say(Stream::Err, format!("mpirun: {text}\n")),
            Item::Finish(text) => {
                self.sinks.iter_mut().for_each(|sink| sink.lines.close_all(now));
                text.map_or(Ok(()), |text| self.take(Item::Message(text), now))?;
                self.files.finish()?;
            }
        }
        Ok(())
    }

    /// Takes what a rank wrote, or with no bytes notes that it will write no more.
    fn write(
        &mut self,
        job: u32,
        rank: u32,
        stream: Stream,
        bytes: Option<&[u8]>,
        now: Instant,
    ) -> io::Result<()> {
        let is_wanted = self.style.ranks.as_ref().is_none_or(|ranks| ranks.contains(&rank));
        let Some(node_map) = self.jobs.get(&job).filter(|_| is_wanted) else { return Ok(()) };
        let stream = if self.style.merge { Stream::Out } else { stream };
        let (origin, writer) = (origin(job, node_map, rank, stream), writer(job, rank));
        let prefix = self
            .style
            .prefix
            .as_ref()
            .map(|prefix| prefix.fill(origin, SystemTime::now()))
            .unwrap_or_default();
        let file = self.style.files[stream as usize].as_ref();
        let lines = &mut self.sinks[stream as usize].lines;
        match bytes {
            Some(_) if file.is_some() && self.style.only_files[stream as usize] => {}
            Some(bytes) => lines.write(writer, bytes, now, &prefix),
            None => lines.close(writer, now),
        }
        // Both streams of a rank may go to one file.
        let writer = writer | (stream as Writer) << 31;
        file.map_or(Ok(()), |file| self.files.write(&file.path(origin, self.began), writer, bytes, &prefix))
    }
}

fn origin(job: u32, node_map: &NodeMap, rank: u32, stream: Stream) -> Origin<'_> {
    let host = node_map.placement(rank).host;
    Origin { job, size: node_map.size(), rank, host: (host, node_map.host_name(host)), stream }
}

fn writer(job: u32, rank: u32) -> Writer {
    Writer::from(job) << 32 | Writer::from(rank)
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
