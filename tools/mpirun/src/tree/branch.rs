//! The parent's end of the link to one daemon, and through it to the hosts below.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::ops::Range;
use std::process::ExitStatus;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use ferry_control::VERSION;
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::{AsyncBufRead, AsyncRead, AsyncWrite, BufReader};
use tokio::net::TcpStream;
use tokio::process::Child;
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio::sync::oneshot;
use tokio::task::{JoinHandle, spawn_local};
use tokio::time::timeout;

use super::channel::{self, Closed, Secret, Side};
use super::{Contact, GREETING, Reports, Subtree, To, link};
use crate::agent::{Started, read_line};
use crate::message::{Order, Report};

/// How long an agent gets to exit once its daemon's streams are closed.
const EXIT_PATIENCE: Duration = Duration::from_secs(1);

/// How long to wait for the last words of an agent that has exited.
const LAST_WORDS_PATIENCE: Duration = Duration::from_millis(100);

const LAST_WORDS: usize = 3;

/// The most that a login script may print before the daemon starts.
const MAX_CHATTER: usize = 1 << 20;

const ENDED: &str = "its daemon has ended";

type Orders = UnboundedReceiver<(To, Order)>;

pub struct Branch {
    pub hosts: Range<u32>,
    pub orders: UnboundedSender<(To, Order)>,
    /// Dropping it closes the link, even to a daemon that has not answered yet.
    wanted: oneshot::Sender<()>,
    task: JoinHandle<()>,
}

impl Branch {
    /// Starts or calls the daemon at the top of `subtree`. If it is lost, every host there is reported lost.
    ///
    /// `via` names this host, unless it is mpirun's.
    pub fn start(subtree: Subtree, via: Option<&str>, reports: Reports) -> Self {
        let hosts = subtree.numbers();
        let (orders, mut queue) = mpsc::unbounded_channel();
        let (wanted, unwanted) = oneshot::channel();
        let via = via.map(|name| format!(" (from {name})")).unwrap_or_default();
        let task = spawn_local(async move {
            let account = Rc::default();
            let result = match &subtree.hosts[0].contact {
                Some(contact) => tokio::select! {
                    result = call(contact, &subtree, &mut queue, &reports, &account) => result,
                    _ = unwanted => Ok(()),
                },
                None => run(&subtree, &mut queue, &reports, &account, unwanted).await,
            };
            if let Err(error) = result {
                let what = if account.reached.get() { "lost" } else { "cannot start on" };
                let message = format!("{what} host {}{via}: {error:#}", subtree.hosts[0].name);
                subtree.numbers().for_each(|host| drop(reports.send((host, Report::Lost(message.clone())))));
            }
        });
        Self { hosts, orders, wanted, task }
    }

    /// Returns the task that sees the daemon off.
    pub fn hang_up(self) -> JoinHandle<()> {
        drop(self.wanted);
        self.task
    }
}

/// What is known of a daemon, for the message if it fails.
#[derive(Default)]
struct Account {
    reached: Cell<bool>,
    /// The last lines that the agent or the remote shell printed.
    last_words: RefCell<VecDeque<String>>,
}

impl Account {
    fn note(&self, line: &str) {
        let mut words = self.last_words.borrow_mut();
        // ssh's remark on a new host key explains no failure.
        if !line.trim().is_empty() && !line.starts_with("Warning: Permanently added") {
            words.push_back(line.trim().to_owned());
        }
        if words.len() > LAST_WORDS {
            words.pop_front();
        }
    }
}

/// Talks to a daemon that listens.
async fn call(
    Contact { address, secret }: &Contact,
    subtree: &Subtree,
    orders: &mut Orders,
    reports: &Reports,
    account: &Account,
) -> Result<()> {
    let connected = timeout(subtree.settings.timeout, TcpStream::connect(address)).await;
    let stream = connected.unwrap_or_else(|elapsed| Err(elapsed.into())).with_context(|| {
        format!("cannot connect to its daemon at {address} (behind a firewall, set btl_tcp_port_min_v4)")
    })?;
    stream.set_nodelay(true)?;
    let result = talk(subtree, stream.into_split(), secret, orders, reports, account).await;
    result.map_err(|error| if error.is::<Closed>() { anyhow!(ENDED) } else { error })
}

/// Has the agent start a daemon, and talks to it.
async fn run(
    subtree: &Subtree,
    orders: &mut Orders,
    reports: &Reports,
    account: &Rc<Account>,
    unwanted: oneshot::Receiver<()>,
) -> Result<()> {
    let Subtree { settings, hosts, .. } = subtree;
    let Started { process: mut agent, secret, call } =
        settings.agent.agent().start(&hosts[0].name, &settings.daemon).await?;
    let streams = agent.stdout.take().zip(agent.stdin.take()).zip(agent.stderr.take());
    let ((stdout, stdin), stderr) = streams.context("the agent has no standard streams")?;

    let listening = spawn_local(listen(stderr, account.clone()));
    let talking = async {
        let Some(call) = call else {
            return talk(subtree, (stdout, stdin), &secret, orders, reports, account).await;
        };
        spawn_local(listen(stdout, account.clone()));
        let stream = tokio::select! {
            stream = timeout(settings.timeout, call) => stream.map_err(|_| late(settings.timeout))??,
            _ = agent.wait() => bail!(Closed),
        };
        stream.set_nodelay(true)?;
        talk(subtree, stream.into_split(), &secret, orders, reports, account).await
    };
    let result = tokio::select! {
        result = talking => result,
        _ = unwanted => Ok(()),
    };
    let status = reap(agent).await;
    if !result.as_ref().is_err_and(|error| error.is::<Closed>()) {
        return result;
    }
    let _ = timeout(LAST_WORDS_PATIENCE, listening).await;
    let mut words = Vec::from(account.last_words.take());
    if words.is_empty() {
        words.push(if account.reached.get() { ENDED } else { "the daemon ended at once" }.to_owned());
        words.extend(status.map(|status| format!("({status})")));
    }
    let not_found = !account.reached.get() && status.is_some_and(|status| status.code() == Some(127));
    let hint = if not_found { "; Ferry must be installed at the same path on every host" } else { "" };
    bail!("{}{hint}", words.join(" "))
}

async fn talk(
    subtree: &Subtree,
    (stdout, stdin): (impl AsyncRead + Unpin, impl AsyncWrite + Unpin),
    secret: &Secret,
    orders: &mut Orders,
    reports: &Reports,
    account: &Account,
) -> Result<()> {
    let limit = subtree.settings.timeout;
    let connect = async {
        let mut stdout = BufReader::new(stdout);
        await_greeting(&mut stdout, account).await?;
        let (receiver, mut sender) = channel::open(stdout, stdin, secret, Side::Parent).await?;
        sender.send(subtree).await?;
        anyhow::Ok((receiver, sender))
    };
    let channel = timeout(limit, connect).await.map_err(|_| late(limit))??;
    account.reached.set(true);
    account.last_words.take();
    let deliver = |report| drop(reports.send(report));
    link::run(channel, orders, deliver, (limit, link::HEARTBEATS), &Cell::new(false)).await
}

fn late(limit: Duration) -> anyhow::Error {
    anyhow!("no answer in {} s; if it is only slow, raise plm_base_timeout", limit.as_secs())
}

/// Skips whatever the login scripts print.
async fn await_greeting(stdout: &mut (impl AsyncBufRead + Unpin), account: &Account) -> Result<()> {
    let mut skipped = 0;
    while skipped < MAX_CHATTER {
        let line = read_line(stdout).await.ok_or(Closed)?;
        match line.trim_end().strip_prefix(GREETING) {
            Some(VERSION) => return Ok(()),
            Some(other) => bail!("it has Ferry {other}, but this host has {VERSION}"),
            None => account.note(&line),
        }
        skipped += line.len();
    }
    bail!("its login scripts print without end")
}

async fn listen(output: impl AsyncRead + Unpin, account: Rc<Account>) {
    let mut output = BufReader::new(output);
    while let Some(line) = read_line(&mut output).await {
        account.note(&line);
    }
}

/// The agent's status, unless it had to be killed.
async fn reap(mut agent: Child) -> Option<ExitStatus> {
    if let Ok(status) = timeout(EXIT_PATIENCE, agent.wait()).await {
        return status.ok();
    }
    let _ = kill_process_group(Pid::from_raw(agent.id()? as i32)?, Signal::KILL);
    None
}
