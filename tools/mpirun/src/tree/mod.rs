//! Carries orders from the head to the hosts, and their reports back.
//!
//! The head's host is the root. Each node starts a daemon on a few hosts, and leaves the rest to
//! those. Hosts are numbered so that every subtree is a range.

mod branch;
pub mod callback;
mod channel;
pub mod daemon;
pub mod envelope;
mod link;

use std::net::SocketAddr;
use std::ops::Range;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc::UnboundedSender;

use self::branch::Branch;
pub use self::channel::Secret;
use crate::agent::{self, Daemon};
use crate::message::{Order, Report};
use crate::placement::Machine;
use crate::supervisor::Supervisor;
use crate::system;

/// Starts the line in which a daemon gives its version. No version may change this.
const GREETING: &str = "ferry daemon ";

/// The way towards the head, for a report and the host that it is from.
type Reports = UnboundedSender<(u32, Report)>;

/// A host and those that it is to reach.
#[derive(Clone, Serialize, Deserialize)]
pub struct Subtree {
    /// The number of the host at the top.
    pub first: u32,
    /// That host and the next ones.
    pub hosts: Vec<Host>,
    pub settings: Settings,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Host {
    pub name: String,
    /// Without one, the agent starts the host's daemon.
    pub contact: Option<Contact>,
}

/// The way to a daemon that is already running.
#[derive(Clone, Serialize, Deserialize)]
pub struct Contact {
    pub address: SocketAddr,
    pub secret: Secret,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Settings {
    pub agent: agent::Choice,
    pub daemon: Daemon,
    /// The most branches that a node has.
    pub fanout: usize,
    /// How long a host may take to answer.
    pub timeout: Duration,
    /// How long a rank has between being told to end and being killed.
    pub grace: Duration,
    /// As in [`ferry_control::Welcome`].
    pub tolerance: Option<u64>,
}

impl Subtree {
    fn numbers(&self) -> Range<u32> {
        self.first..self.first + self.hosts.len() as u32
    }

    /// Divides the hosts below the top evenly.
    fn branches(&self) -> impl Iterator<Item = Self> {
        let below = self.hosts.len() - 1;
        let count = below.min(self.settings.fanout);
        let start = move |branch: usize| 1 + branch * below / count;
        (0..count).map(move |branch| Self {
            first: self.first + start(branch) as u32,
            hosts: self.hosts[start(branch)..start(branch + 1)].to_vec(),
            settings: self.settings.clone(),
        })
    }
}

/// The hosts that an order is for.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum To {
    All,
    Host(u32),
}

/// Sends one host's reports towards the head.
#[derive(Clone)]
pub struct Reporter {
    host: u32,
    reports: Reports,
}

impl Reporter {
    pub fn host(&self) -> u32 {
        self.host
    }

    pub fn send(&self, report: Report) {
        // Once nobody listens, this process is about to end.
        let _ = self.reports.send((self.host, report));
    }
}

/// This host's place in the tree.
pub struct Node {
    name: String,
    reporter: Reporter,
    /// Whether a daemon runs this host's ranks, although this process is on the host.
    delegated: bool,
    supervisor: Option<Rc<Supervisor>>,
    branches: Vec<Branch>,
}

impl Node {
    /// A node that has no branches yet.
    pub fn new(host: u32, name: String, reports: Reports) -> Self {
        system::raise_file_limit();
        let reporter = Reporter { host, reports };
        Self { name, reporter, delegated: false, supervisor: None, branches: Vec::new() }
    }

    /// Begins to reach the daemons of `subtree`, whose top is this host. Orders wait until they are there.
    pub fn branch_out(&mut self, subtree: &Subtree) {
        let (Subtree { first, hosts, settings }, reports) = (subtree, &self.reporter.reports);
        self.delegated = hosts[0].contact.is_some();
        let own = self.delegated.then(|| Subtree {
            first: 0,
            hosts: hosts[..1].to_vec(),
            settings: settings.clone(),
        });
        let via = (*first != 0).then_some(self.name.as_str());
        let start = |branch| Branch::start(branch, via, reports.clone());
        self.branches = own.into_iter().chain(subtree.branches()).map(start).collect();
    }

    pub fn is_delegated(&self) -> bool {
        self.delegated
    }

    pub fn send(&mut self, to: To, order: Order) {
        let wanted = |hosts: &Range<u32>| !matches!(to, To::Host(host) if !hosts.contains(&host));
        for branch in self.branches.iter().filter(|branch| wanted(&branch.hosts)) {
            // A branch that has ended has reported its hosts lost.
            let _ = branch.orders.send((to, order.clone()));
        }
        if !self.delegated
            && wanted(&(self.reporter.host..self.reporter.host + 1))
            && let Err(error) = self.obey(order)
        {
            self.reporter.send(Report::Lost(format!("cannot start on host {}: {error:#}", self.name)));
        }
    }

    /// Kills any ranks that are left, hangs up on the daemons below, and waits for them to go.
    pub async fn close(self) {
        self.supervisor.inspect(|supervisor| supervisor.kill());
        let tasks: Vec<_> = self.branches.into_iter().map(Branch::hang_up).collect();
        for task in tasks {
            let _ = task.await;
        }
    }

    fn obey(&mut self, order: Order) -> Result<()> {
        match (order, &self.supervisor) {
            (Order::Survey(small_caches), _) => {
                let machine = Machine::read(small_caches).context("cannot read the affinity mask")?;
                self.reporter.send(Report::Machine(machine.into()));
            }
            (Order::Start(spec), _) => {
                self.supervisor = Some(Supervisor::start(*spec, self.reporter.clone())?)
            }
            (order, Some(supervisor)) => supervisor.obey(order),
            (_, None) => {}
        }
        Ok(())
    }
}
