//! The part of mpirun that decides: where ranks go, when the job is over, and what the user is told.

mod console;
mod failure;
mod input;
mod lines;
mod progress;

use std::collections::HashSet;
use std::io::{self, IsTerminal};
use std::time::Duration;

use anyhow::{Result, ensure};
use ferry_control::Layout;
use libc::{SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGSTOP, SIGTERM, SIGTSTP, SIGUSR1, SIGUSR2};
use rustix::process::{Signal, getpid, kill_process};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio::task::spawn_local;

use self::console::{Console, Item};
use self::failure::Failure;
use self::input::Input;
use self::progress::Progress;
use crate::message::{Cause, JobSpec, Order, Report, Stdin};
use crate::plan::Plan;
use crate::tree::{Node, Subtree, To};
use crate::{mapping, system};

/// How long past their grace killed ranks may take to go, and unread output to be read.
const LAST_WAIT: Duration = Duration::from_secs(1);

/// How long the other hosts get to hear that the job is suspended.
const SUSPEND_DELAY: Duration = Duration::from_millis(100);

/// Runs the job, and returns mpirun's exit status.
pub async fn run(plan: Plan) -> Result<u8> {
    let (sender, mut events) = mpsc::unbounded_channel();
    catch_signals(&sender)?;
    let (reporter, mut reports) = mpsc::unbounded_channel();
    let mut head = Head {
        tree: Node::new(
            Subtree { first: 0, names: plan.hosts.clone(), settings: plan.settings.clone() },
            reporter,
        ),
        console: Console::start(plan.tag, plan.stdin, sender.clone())?,
        stage: Stage::Surveying { objects: vec![0; plan.hosts.len()], awaited: plan.hosts.len() },
        input: None,
        warnings: HashSet::new(),
        failure: None,
        stopping: false,
        events: sender,
        plan,
    };
    if let Some(limit) = head.plan.timeout {
        head.after(limit, Event::TimeUp(limit));
    }
    head.tree.send(To::All, Order::Survey(head.plan.map_by.counted()));
    while !matches!(head.stage, Stage::Over) {
        tokio::select! {
            Some((host, report)) = reports.recv() => head.on_report(host, report),
            Some(event) = events.recv() => head.on_event(event),
        }
    }
    Ok(head.finish(&mut events).await)
}

/// What happens to the head, apart from the hosts' reports.
enum Event {
    Signal(i32),
    /// A chunk of standard input; an empty one is the last.
    Input(io::Result<Vec<u8>>),
    Written {
        host: u32,
        bytes: u32,
    },
    WriteFailed(io::Error),
    Flushed,
    TimeUp(Duration),
    /// It is time to stop the ranks of a job that has failed.
    Stop,
    /// The ranks have been suspended, so mpirun can follow.
    Suspend,
    /// It is no use waiting any longer.
    GiveUp,
}

enum Stage {
    /// The hosts are counting their cores.
    Surveying {
        objects: Vec<u32>,
        awaited: usize,
    },
    Running(Progress),
    Over,
}

struct Head {
    plan: Plan,
    tree: Node,
    console: Console,
    stage: Stage,
    /// The reader of standard input, and the host that it goes to.
    input: Option<(Input, u32)>,
    warnings: HashSet<String>,
    failure: Option<Failure>,
    stopping: bool,
    events: UnboundedSender<Event>,
}

impl Head {
    fn on_report(&mut self, host: u32, report: Report) {
        match (report, &mut self.stage) {
            (Report::Objects(count), Stage::Surveying { objects, awaited }) => {
                objects[host as usize] = count;
                *awaited -= 1;
                if *awaited == 0 {
                    let objects = std::mem::take(objects);
                    self.start(&objects)
                        .unwrap_or_else(|error| self.fail(Failure::Other(format!("{error:#}"))));
                }
            }
            (Report::Exchanging(number), Stage::Running(progress)) => progress.exchanging(number),
            (Report::Cards(cards), _) => self.tree.send(To::All, Order::Cards(cards)),
            (Report::Output { rank, stream, bytes }, _) => {
                self.console.send(Item::Output { host, rank, stream, bytes });
            }
            (Report::InputTaken, _) => self.input.iter().for_each(|(input, _)| input.taken()),
            (Report::Notice(text), _) => self.console.send(Item::Message(text)),
            (Report::Warning(text), _) => {
                if self.warnings.insert(text.clone()) {
                    self.console.send(Item::Message(format!("warning: {text}")));
                }
            }
            (Report::Failed { rank, cause }, Stage::Running(progress)) => {
                progress.failed(rank);
                self.fail(Failure::Rank { rank, host: self.plan.hosts[host as usize].clone(), cause });
            }
            (Report::Ended { rank, exchanges }, Stage::Running(progress)) => {
                progress.ended(rank, exchanges);
                self.console.send(Item::Ended(rank));
            }
            (Report::Lost(message), stage) => {
                // A host whose ranks have all ended is not missed.
                let missed = match stage {
                    Stage::Running(progress) => progress.lost(host),
                    _ => true,
                };
                if missed {
                    self.fail(Failure::Other(message));
                }
            }
            (
                Report::Objects(_) | Report::Exchanging(_) | Report::Failed { .. } | Report::Ended { .. },
                _,
            ) => {}
        }
        self.review();
    }

    fn on_event(&mut self, event: Event) {
        match event {
            Event::Signal(signal @ (SIGUSR1 | SIGUSR2 | SIGCONT)) => {
                self.tree.send(To::All, Order::Signal(signal))
            }
            Event::Signal(SIGTSTP) => {
                self.tree.send(To::All, Order::Signal(SIGSTOP));
                self.after(SUSPEND_DELAY, Event::Suspend);
            }
            Event::Suspend => drop(kill_process(getpid(), Signal::STOP)),
            // Only a person presses Ctrl-C twice; `timeout` sends its one signal twice.
            Event::Signal(SIGINT) if self.stopping => self.tree.send(To::All, Order::Stop(libc::SIGKILL)),
            Event::Signal(signal) => {
                self.fail(Failure::Interrupted(signal));
                self.stop();
            }
            Event::Input(Ok(bytes)) => {
                if let Some((_, host)) = self.input {
                    self.tree.send(To::Host(host), Order::Input(bytes.into()));
                }
            }
            Event::Input(Err(error)) => {
                self.fail(Failure::Other(format!("cannot read standard input: {error}")))
            }
            Event::Written { host, bytes } => self.tree.send(To::Host(host), Order::OutputTaken(bytes)),
            Event::WriteFailed(error) => self.fail(write_failure(&error)),
            Event::TimeUp(limit) => self.fail(Failure::TimedOut(limit)),
            Event::Stop => self.stop(),
            Event::GiveUp => self.stage = Stage::Over,
            Event::Flushed => {}
        }
    }

    /// Places the ranks and has the hosts start them.
    fn start(&mut self, objects: &[u32]) -> Result<()> {
        let plan = &self.plan;
        let placed = mapping::assign(&plan.demands, &plan.map_by, objects)?;
        let ends = placed.iter().scan(0, |end, hosts| {
            *end += hosts.len() as u32;
            Some(*end)
        });
        let layout = Layout::new(plan.hosts.clone(), &placed.concat());
        let progress = Progress::new(&layout);
        let stdin = match plan.stdin {
            None => Stdin::Nobody,
            Some(rank) => {
                ensure!(
                    rank < layout.size(),
                    "--stdin names rank {rank}, but the last is {}",
                    layout.size() - 1
                );
                // A rank is not in the terminal's foreground group, so it could not read from one.
                if progress.host(rank) == 0 && !io::stdin().is_terminal() {
                    Stdin::Inherited(rank)
                } else {
                    self.input = Some((Input::start(self.events.clone())?, progress.host(rank)));
                    Stdin::Forwarded(rank)
                }
            }
        };
        let spec = JobSpec {
            id: u64::from_ne_bytes(system::random()?),
            layout,
            programs: plan.programs.iter().cloned().zip(ends).collect(),
            directory: system::working_directory(),
            environment: if plan.hosts.len() > 1 {
                plan.settings.agent.agent().environment()
            } else {
                Vec::new()
            },
            binding: plan.binding,
            stdin,
            terminal: io::stdout().is_terminal(),
            grace: plan.settings.grace,
        };
        self.tree.send(To::All, Order::Start(Box::new(spec)));
        self.stage = Stage::Running(progress);
        Ok(())
    }

    /// Draws conclusions from the state of the ranks.
    fn review(&mut self) {
        let Stage::Running(progress) = &self.stage else { return };
        let (any_running, all_ended) = (progress.any_running(), progress.all_ended());
        if let Some(rank) = progress.absent().filter(|_| self.failure.is_none()) {
            let host = self.plan.hosts[progress.host(rank) as usize].clone();
            self.fail(Failure::Rank { rank, host, cause: Cause::Absent });
        }
        if all_ended {
            self.stage = Stage::Over;
        } else if !any_running && self.failure.is_some() {
            self.stop();
        }
    }

    /// Ends the job. Only the first failure is shown, since the rest tend to follow from it.
    fn fail(&mut self, failure: Failure) {
        match &self.failure {
            None => self.after(failure.delay(), Event::Stop),
            Some(first) if !self.stopping && failure.explains(first) => {}
            Some(_) => return,
        }
        self.failure = Some(failure);
        if !matches!(self.stage, Stage::Running(_)) {
            self.stage = Stage::Over;
        }
    }

    fn stop(&mut self) {
        if let Some(failure) = self.failure.as_ref().filter(|_| !self.stopping) {
            self.stopping = true;
            self.tree.send(To::All, Order::Stop(failure.signal()));
            self.after(self.plan.settings.grace + LAST_WAIT, Event::GiveUp);
        }
    }

    /// Waits for the output to be written, and returns the exit status.
    async fn finish(mut self, events: &mut UnboundedReceiver<Event>) -> u8 {
        self.console.send(Item::Finish(self.failure.as_ref().and_then(Failure::message)));
        self.tree.close().await;
        // A slow reader is waited for, unless the user has asked for the job to end.
        let mut hurried = matches!(self.failure, Some(Failure::Interrupted(_) | Failure::TimedOut(_)));
        let mut flushes = 1;
        while flushes > 0 {
            let event = tokio::select! {
                Some(event) = events.recv() => event,
                () = tokio::time::sleep(LAST_WAIT), if hurried => break,
            };
            let late = match event {
                Event::Flushed => {
                    flushes -= 1;
                    continue;
                }
                Event::WriteFailed(error) => write_failure(&error),
                Event::TimeUp(limit) => Failure::TimedOut(limit),
                Event::Signal(signal @ (SIGHUP | SIGINT | SIGQUIT | SIGTERM)) => Failure::Interrupted(signal),
                _ => continue,
            };
            hurried = true;
            if self.failure.is_none() {
                self.console.send(Item::Finish(late.message()));
                flushes += 1;
                self.failure = Some(late);
            }
        }
        self.failure.map_or(0, |failure| failure.status())
    }

    fn after(&self, delay: Duration, event: Event) {
        let events = self.events.clone();
        spawn_local(async move {
            tokio::time::sleep(delay).await;
            let _ = events.send(event);
        });
    }
}

fn write_failure(error: &io::Error) -> Failure {
    match error.kind() {
        io::ErrorKind::BrokenPipe => Failure::OutputClosed,
        _ => Failure::Other(format!("cannot write the job's output: {error}")),
    }
}

fn catch_signals(events: &UnboundedSender<Event>) -> io::Result<()> {
    for number in [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGTSTP, SIGCONT] {
        if number == SIGHUP && system::is_ignored(number) {
            continue;
        }
        let (mut arrivals, events) = (signal(SignalKind::from_raw(number))?, events.clone());
        spawn_local(async move {
            while arrivals.recv().await.is_some() && events.send(Event::Signal(number)).is_ok() {}
        });
    }
    Ok(())
}
