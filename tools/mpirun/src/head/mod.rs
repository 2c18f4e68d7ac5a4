//! The part of mpirun that decides: where ranks go, when the job is over, and what the user is told.

mod console;
mod display;
mod failure;
mod input;
mod job;
mod launch;
mod progress;
mod reports;
mod requests;
mod singleton_parent;
mod survival;
mod watching;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io;
use std::rc::Rc;
use std::time::Duration;

use anyhow::Result;
use ferry_control::launcher_request::{Answer, LauncherRequest};
use ferry_sys::machine;
use libc::{SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGSTOP, SIGTERM, SIGTSTP, SIGUSR1, SIGUSR2};
use rustix::process::{Signal, getpid, kill_process};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio::sync::{Mutex, oneshot};
use tokio::task::{JoinSet, spawn_local};

use self::console::{Console, Item};
use self::failure::Failure;
use self::job::{FIRST, Job};
use self::progress::Progress;
use self::requests::{Registry, Requester};
use self::survival::Survival;
use crate::agent::slurm::Steps;
use crate::message::{Order, Report};
use crate::plan::{HostUsage, Plan, StdinTarget, Universe};
use crate::system;
use crate::tree::{Contact, To};

/// How long past their grace killed ranks may take to go, and unread output to be read.
const LAST_WAIT: Duration = Duration::from_secs(1);

/// How long the other hosts get to hear that the job is suspended.
const SUSPEND_DELAY: Duration = Duration::from_millis(100);

/// Runs the job and those that it spawns, and returns mpirun's exit status.
pub async fn run(plan: Plan) -> Result<u8> {
    let (mut head, events) = Head::new(&plan)?;
    head.launch(FIRST, plan);
    Ok(head.run(events).await)
}

/// The same for a process that has no mpirun, which takes the place of the job in `plan`.
pub async fn serve(plan: Plan) -> Result<u8> {
    let (mut head, events) = Head::new(&plan)?;
    singleton_parent::serve(head.events.clone()).await?;
    head.has_singleton_parent = true;
    Ok(head.run(events).await)
}

/// What happens to the head.
enum Event {
    Report {
        job: u32,
        host: u32,
        report: Report,
    },
    /// The daemons that start before this job's tree have done so.
    Launched(u32, Result<HashMap<String, Contact>>),
    /// A line from the scheduler.
    Notice(String),
    /// The singleton parent's launcher request.
    LauncherRequest(LauncherRequest, oneshot::Sender<Answer>),
    SingletonParentLeft {
        finalized: bool,
    },
    Signal(i32),
    /// A chunk of standard input; an empty one is the last.
    Input(io::Result<Vec<u8>>),
    Written {
        job: u32,
        host: u32,
        bytes: u32,
    },
    WriteFailed(io::Error),
    Flushed,
    TimeUp(Duration),
    /// It is time to look at this job for a deadlock.
    Examine(u32),
    SpawnTimeUp {
        job: u32,
        limit: Duration,
    },
    /// It is time to tell of the ranks that have begun to shut down.
    Finishing,
    /// It is time to stop the ranks, since one has failed.
    Stop,
    /// The ranks have been suspended, so mpirun can follow.
    Suspend,
    /// It is no use waiting any longer.
    GiveUp,
}

struct Head {
    /// Those that are not over, by number.
    jobs: BTreeMap<u32, Job>,
    last_job: u32,
    /// The tasks that see off the daemons of the jobs that are.
    closing: JoinSet<()>,
    steps: Rc<Mutex<Steps>>,
    /// The tasks that start Slurm's steps, or wait their turn.
    launching: JoinSet<()>,
    /// Whether the process that started this mpirun may still bring launcher requests.
    has_singleton_parent: bool,
    registry: Registry,
    survival: Survival,
    universe: Universe,
    universe_size: Option<u32>,
    usage: HostUsage,
    console: Console,
    warnings: HashSet<String>,
    /// How many `--check` has found in the jobs that are over.
    mistakes: usize,
    failure: Option<Failure>,
    /// The lines that follow the news of the failure.
    backtrace: Option<String>,
    stopping: bool,
    events: UnboundedSender<Event>,
}

impl Head {
    fn new(plan: &Plan) -> Result<(Self, UnboundedReceiver<Event>)> {
        let (sender, events) = mpsc::unbounded_channel();
        catch_signals(&sender)?;
        let reader = match plan.stdin {
            StdinTarget::None => None,
            StdinTarget::Rank(rank) => Some(rank),
            StdinTarget::All => Some(0),
        };
        let head = Self {
            jobs: BTreeMap::new(),
            last_job: FIRST,
            steps: Rc::default(),
            launching: JoinSet::new(),
            closing: JoinSet::new(),
            has_singleton_parent: false,
            registry: Registry::default(),
            survival: Survival::default(),
            universe: plan.universe.clone(),
            universe_size: None,
            usage: HostUsage::default(),
            console: Console::start(plan.style.clone(), reader, sender.clone())?,
            warnings: HashSet::new(),
            mistakes: 0,
            failure: None,
            backtrace: None,
            stopping: false,
            events: sender,
        };
        if let Some(limit) = plan.timeout {
            head.after(limit, Event::TimeUp(limit));
        }
        Ok((head, events))
    }

    async fn run(mut self, mut events: UnboundedReceiver<Event>) -> u8 {
        while (!self.jobs.is_empty() || (self.has_singleton_parent && self.failure.is_none()))
            && let Some(event) = events.recv().await
        {
            self.on_event(event);
        }
        self.count_mistakes();
        self.count_deaths();
        self.finish(&mut events).await
    }

    fn on_event(&mut self, event: Event) {
        match event {
            Event::Report { job, host, report } => self.on_report(job, host, report),
            Event::Launched(job, contacts) => self.launched(job, contacts),
            Event::Notice(text) => self.console.send(Item::Message(text)),
            Event::LauncherRequest(request, requester) => {
                self.run_request(request, Requester::SingletonParent(requester))
            }
            Event::SingletonParentLeft { finalized: true } => self.has_singleton_parent = false,
            Event::SingletonParentLeft { finalized: false } => self.fail(Failure::SingletonParentDied),
            Event::Signal(signal @ (SIGUSR1 | SIGUSR2 | SIGCONT)) => self.order_all(&Order::Signal(signal)),
            Event::Signal(SIGTSTP) => {
                self.order_all(&Order::Signal(SIGSTOP));
                self.after(SUSPEND_DELAY, Event::Suspend);
            }
            Event::Suspend => drop(kill_process(getpid(), Signal::STOP)),
            // Only a person presses Ctrl-C twice; `timeout` sends its one signal twice.
            Event::Signal(SIGINT) if self.stopping => self.order_all(&Order::Stop(libc::SIGKILL)),
            Event::Signal(signal) => {
                self.fail(Failure::Interrupted(signal));
                self.stop();
            }
            Event::Input(Ok(bytes)) => {
                if let Some(&(_, to)) = self.jobs.get(&FIRST).and_then(|job| job.input.as_ref()) {
                    self.order(FIRST, to, Order::Input(bytes.into()));
                }
            }
            Event::Input(Err(error)) => {
                self.fail(Failure::Other(format!("cannot read standard input: {error}")))
            }
            Event::Written { job, host, bytes } => self.order(job, To::Host(host), Order::OutputTaken(bytes)),
            Event::WriteFailed(error) => self.fail(write_failure(&error)),
            Event::TimeUp(limit) => self.fail(Failure::TimedOut(limit)),
            Event::SpawnTimeUp { job, limit } => {
                self.fail_spawn(job, || format!("they did not all call MPI_Init within {limit:?}"));
                self.retire_if_over(job);
            }
            Event::Examine(job) => self.examine(job),
            Event::Finishing => self.announce_finishing(),
            Event::Stop => self.stop(),
            Event::GiveUp => self.retire_all(|_| true),
            Event::Flushed => {}
        }
    }

    /// Sends an order to hosts of a job, unless it is over.
    fn order(&mut self, job: u32, to: To, order: Order) {
        if let Some(job) = self.jobs.get_mut(&job) {
            job.tree.send(to, order);
        }
    }

    fn order_all(&mut self, order: &Order) {
        self.jobs.values_mut().for_each(|job| job.tree.send(To::All, order.clone()));
    }

    /// Brings the count of each host's ranks up to date.
    fn count_ranks(&mut self) {
        let ranks = &mut self.usage.ranks;
        *ranks = [(machine::host_name(), self.has_singleton_parent.into())].into();
        for job in self.jobs.values() {
            for host in job.progress().into_iter().flat_map(Progress::occupied) {
                *ranks.entry(job.plan.hosts[host as usize].clone()).or_default() += 1;
            }
        }
    }

    fn retire_if_over(&mut self, number: u32) {
        if self.jobs.get(&number).is_some_and(Job::is_over) {
            self.retire(number);
        }
    }

    fn retire_all(&mut self, is_due: impl Fn(&Job) -> bool) {
        let due: Vec<u32> =
            self.jobs.iter().filter(|(_, job)| is_due(job)).map(|(&number, _)| number).collect();
        due.into_iter().for_each(|number| self.retire(number));
    }

    fn retire(&mut self, number: u32) {
        let Some(mut job) = self.jobs.remove(&number) else { return };
        self.conclude(&mut job);
        self.console.send(Item::Retired(number));
        display::exit_codes(&job).into_iter().for_each(|text| self.console.send(Item::Message(text)));
        let Job { tree, plan, .. } = job;
        while self.closing.try_join_next().is_some() {}
        self.closing.spawn_local(tree.close());
        plan.parent.into_iter().for_each(|pending| self.report_failed_spawn(pending));
    }

    /// Ends every job. Only the first failure is shown, since the rest tend to follow from it.
    fn fail(&mut self, failure: Failure) {
        match &self.failure {
            None => self.after(failure.delay(), Event::Stop),
            Some(first) if !self.stopping && failure.explains(first) => {}
            Some(_) => return,
        }
        self.failure = Some(failure);
        self.retire_all(|job| job.progress().is_none());
    }

    fn stop(&mut self) {
        if let Some(signal) = self.failure.as_ref().filter(|_| !self.stopping).map(Failure::signal) {
            self.stopping = true;
            self.order_all(&Order::Stop(signal));
            self.after(self.universe.settings.grace + LAST_WAIT, Event::GiveUp);
        }
    }

    /// Waits for the output to be written, and returns the exit status.
    async fn finish(mut self, events: &mut UnboundedReceiver<Event>) -> u8 {
        let news = self.failure.as_ref().and_then(Failure::message);
        self.console
            .send(Item::Finish(news.map(|news| news + self.backtrace.as_deref().unwrap_or_default())));
        while self.closing.join_next().await.is_some() {}
        self.launching.shutdown().await;
        self.steps.lock().await.close().await;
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
