//! One rank, from its start to its end.

use std::cell::{Cell, RefCell};
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::pin::pin;
use std::process::ExitStatus;
use std::rc::Rc;
use std::time::Duration;

use ferry_control::news::News;
use ferry_control::{ByteBuf, Reply};
use ferry_sys::topology::Cpus;
use rustix::process::{self, Pid, Signal};
use tokio::io::AsyncWriteExt;
use tokio::process::{Child, ChildStdin};
use tokio::sync::{Notify, mpsc};
use tokio::task::{JoinHandle, spawn_local};
use tokio::time::{sleep, timeout};

use super::Supervisor;
use super::output::Output;
use super::spawn::{Spawned, spawn};
use crate::message::{Cause, Phase, Report, Stream};
use crate::system::KillOnDrop;

/// How long a wrapper has to pass on the status of an MPI process that failed inside it.
const WRAPPER_PATIENCE: Duration = Duration::from_secs(1);

/// Chunks of forwarded standard input. An empty one is the last.
type Input = mpsc::UnboundedReceiver<Rc<ByteBuf>>;

/// A rank: the process group that was started for it, and the process in it that uses MPI.
#[derive(Default)]
pub struct Rank {
    pub number: u32,
    pub local: u32,
    pub app: u32,
    pub phase: Cell<Phase>,
    pub exchanges: Cell<u32>,
    pub aborted: Cell<bool>,
    /// Whether the other ranks are told that it has failed, after which no process may claim it.
    pub is_dead: Cell<bool>,
    /// The holder's number for the job.
    pub job: Cell<u64>,
    /// The holder's news, until it connects for that.
    pub unheard: Cell<Option<mpsc::UnboundedReceiver<News>>>,
    /// The process that has claimed the rank, while it is connected.
    pub holder: RefCell<Option<Holder>>,
    /// The task that serves the holder.
    pub session: Cell<Option<JoinHandle<()>>>,
    status: Cell<Option<u8>>,
    vanished: Cell<bool>,
    vanishing: Notify,
    /// The group's leader, until the group is killed.
    leader: Cell<Option<Pid>>,
    kill_guards: RefCell<Vec<KillOnDrop>>,
}

/// The supervisor's end of the connection from an MPI process. Dropping it hangs up.
pub struct Holder {
    /// Unknown if the process is in a PID namespace that this one cannot see into.
    pub pid: Option<Pid>,
    pub replies: mpsc::UnboundedSender<Reply>,
    pub news: mpsc::UnboundedSender<News>,
}

impl Rank {
    pub fn new(number: u32, local: u32, app: u32) -> Self {
        Self { number, local, app, ..Self::default() }
    }

    /// Makes `holder` the rank's MPI process, so that it too ends with the job.
    pub fn admit(&self, holder: Holder) -> io::Result<()> {
        if self.leader.get().is_none() || self.is_dead.get() {
            return Err(io::Error::other("the rank has ended"));
        }
        if let Some(pid) = holder.pid.filter(|&pid| self.is_outside_group(pid)) {
            self.kill_guards.borrow_mut().push(KillOnDrop::process(pid)?);
        }
        self.holder.replace(Some(holder));
        Ok(())
    }

    pub fn reply(&self, reply: Reply) {
        if let Some(holder) = &*self.holder.borrow() {
            // A holder that has gone is noticed by its session.
            let _ = holder.replies.send(reply);
        }
    }

    pub fn tell(&self, news: News) {
        // As in `reply`.
        self.holder.borrow().as_ref().map(|holder| holder.news.send(news));
    }

    /// Spares any wrapper, if the holder's ID is known.
    pub fn kill_holder(&self) {
        match self.holder.borrow().as_ref().map(|holder| holder.pid) {
            // A process that has just ended needs no signal.
            Some(Some(pid)) => drop(process::kill_process(pid, Signal::KILL)),
            Some(None) => self.signal(Signal::KILL),
            None => {}
        }
    }

    pub fn hang_up(&self) {
        self.holder.take();
    }

    /// Hangs up, and waits until all that the holder sent has been read.
    pub async fn end_session(&self) {
        self.hang_up();
        if let Some(session) = self.session.take() {
            let _ = session.await;
        }
    }

    /// Notes that the holder's connection has closed.
    pub fn disconnected(&self) {
        self.hang_up();
        if self.phase.get() == Phase::Active {
            self.vanished.set(true);
            self.vanishing.notify_one();
        }
    }

    pub fn signal(&self, signal: Signal) {
        // A process that has just ended needs no signal.
        if let Some(leader) = self.leader.get() {
            let _ = process::kill_process_group(leader, signal);
        }
        let holder = self.holder.borrow().as_ref().and_then(|holder| holder.pid);
        if let Some(pid) = holder.filter(|&pid| self.is_outside_group(pid)) {
            let _ = process::kill_process(pid, signal);
        }
    }

    pub fn kill(&self) {
        self.signal(Signal::KILL);
        self.leader.take();
        self.kill_guards.take();
    }

    /// Wrappers such as `timeout` and `setsid` give their child a group of its own.
    fn is_outside_group(&self, pid: Pid) -> bool {
        process::getpgid(Some(pid)).is_ok_and(|group| Some(group) != self.leader.get())
    }

    fn verdict(&self, status: ExitStatus) -> Option<Cause> {
        let phase = if self.vanished.get() { Phase::Active } else { self.phase.get() };
        match (status.signal(), status.code().unwrap_or_default() as u8) {
            _ if self.aborted.get() => None,
            (Some(signal), _) => Some(Cause::Killed { signal }),
            (None, 0) if phase != Phase::Active => None,
            (None, status) => Some(Cause::Exited { status, phase }),
        }
    }
}

/// Starts the rank, and reports on it until it has ended.
pub async fn run(supervisor: Rc<Supervisor>, rank: Rc<Rank>, cpus: Option<Cpus>, input: Option<Input>) {
    if !supervisor.stopping.get() {
        let outcome = match spawn(&supervisor, &rank, cpus.as_ref()) {
            Ok(spawned) => watch(&supervisor, &rank, spawned, input)
                .await
                .map_err(|error| Cause::NotStarted { status: 1, reason: error.to_string() }),
            Err(cause) => Err(cause),
        };
        if let Err(cause) = outcome {
            rank.kill();
            supervisor.report(Report::Failed { rank: rank.number, cause });
        }
    }
    supervisor.report(Report::Ended {
        rank: rank.number,
        exchanges: rank.exchanges.get(),
        status: rank.status.get(),
    });
}

async fn watch(
    supervisor: &Rc<Supervisor>,
    rank: &Rank,
    spawned: Spawned,
    input: Option<Input>,
) -> io::Result<()> {
    let Spawned { mut child, stdout, stderr } = spawned;
    let leader = child.id().and_then(|id| Pid::from_raw(id as i32)).expect("the child has not been awaited");
    rank.leader.set(Some(leader));
    rank.kill_guards.borrow_mut().push(KillOnDrop::group(leader)?);
    if supervisor.spec.start.show_pids {
        let host = supervisor.spec.node_map.host_name(supervisor.reporter.host());
        supervisor.report(Report::Notice(format!(
            "rank {} on {host} is process {}",
            rank.number,
            leader.as_raw_pid()
        )));
    }
    if let Some((stdin, input)) = child.stdin.take().zip(input) {
        spawn_local(feed(supervisor.clone(), stdin, input));
    }
    let stdout = Output::new(supervisor, rank.number, Stream::Out, stdout)?;
    let stderr = Output::new(supervisor, rank.number, Stream::Err, stderr)?;

    let forward = || async { tokio::join!(stdout.forward(), stderr.forward()) };
    let mut ended = pin!(wait(supervisor, rank, child));
    tokio::select! {
        result = &mut ended => {
            result?;
            // What the rank left behind may still be writing: a `tee`, or a program saving its state.
            let _ = timeout(supervisor.spec.grace, forward()).await;
        }
        _ = forward() => ended.await?,
    }
    rank.kill();
    stdout.finish();
    stderr.finish();
    Ok(())
}

/// Waits for the process that was started, and reports if the rank has failed.
async fn wait(supervisor: &Supervisor, rank: &Rank, mut child: Child) -> io::Result<()> {
    let fail = |cause| {
        let has_finalized = rank.phase.get() == Phase::Finalized && !rank.vanished.get();
        if !has_finalized && !matches!(cause, Cause::Exited { phase: Phase::Unused, .. }) {
            supervisor.report_death(rank);
        }
        supervisor.report(Report::Failed { rank: rank.number, cause })
    };
    let outlived = async {
        rank.vanishing.notified().await;
        sleep(WRAPPER_PATIENCE).await;
    };
    let status = tokio::select! {
        status = child.wait() => status?,
        () = outlived => {
            fail(Cause::Vanished);
            child.wait().await?
        }
    };
    rank.status.set(status.code().or(status.signal().map(|signal| 128 + signal)).map(|status| status as u8));
    rank.end_session().await;
    rank.verdict(status).into_iter().for_each(fail);
    Ok(())
}

/// Writes forwarded standard input to the rank.
async fn feed(supervisor: Rc<Supervisor>, mut stdin: ChildStdin, mut input: Input) {
    let mut taken = 0;
    while let Some(bytes) = input.recv().await {
        if bytes.is_empty() || stdin.write_all(&bytes).await.is_err() {
            return;
        }
        taken += 1;
        supervisor.report(Report::InputTaken(taken));
    }
}
