//! One job, from the survey of its hosts to the end of its last rank.

use std::collections::HashMap;
use std::io::{self, IsTerminal};

use anyhow::{Result, ensure};
use ferry_control::NodeMap;
use tokio::sync::mpsc::{self, UnboundedSender};
use tokio::task::spawn_local;

use super::Event;
use super::failure::Failure;
use super::input::Input;
use super::progress::Progress;
use crate::diagnosis::Diagnosis;
use crate::mapping;
use crate::message::{Cause, JobSpec, Order, Stdin};
use crate::plan::{HostUsage, Plan};
use crate::tree::{Contact, Host, Node, Subtree, To};

/// The number of the command line's job. Those that are spawned follow.
pub const FIRST: u32 = 1;

pub struct Job {
    number: u32,
    pub plan: Plan,
    pub tree: Node,
    pub stage: Stage,
    pub diagnosis: Diagnosis,
    /// The reader of standard input, and the host that it goes to.
    pub input: Option<(Input, u32)>,
}

pub enum Stage {
    /// The hosts are counting their cores.
    Surveying {
        objects: Vec<u32>,
        awaited: usize,
    },
    Running(Progress),
    /// It was given up before any rank started.
    Abandoned,
}

impl Job {
    /// A job whose hosts' reports will become `events`.
    pub fn new(number: u32, plan: Plan, events: UnboundedSender<Event>) -> Self {
        let (reporter, mut reports) = mpsc::unbounded_channel();
        spawn_local(async move {
            while let Some((host, report)) = reports.recv().await
                && events.send(Event::Report { job: number, host, report }).is_ok()
            {}
        });
        let tree = Node::new(0, plan.hosts[0].clone(), reporter);
        let stage = Stage::Surveying { objects: vec![0; plan.hosts.len()], awaited: plan.hosts.len() };
        Self { number, diagnosis: Diagnosis::new(plan.watch()), plan, tree, stage, input: None }
    }

    /// Begins to reach the hosts, given the way to those whose daemons are already running.
    pub fn survey(&mut self, contacts: &HashMap<String, Contact>) {
        let host = |name: &String| Host { name: name.clone(), contact: contacts.get(name).cloned() };
        let hosts = self.plan.hosts.iter().map(host).collect();
        self.tree.branch_out(&Subtree { first: 0, hosts, settings: self.plan.universe.settings.clone() });
        self.tree.send(To::All, Order::Survey(self.plan.map_by.counted()));
    }

    /// Takes one host's count, and returns them all if it was the last.
    pub fn counted(&mut self, host: u32, count: u32) -> Option<Vec<u32>> {
        let Stage::Surveying { objects, awaited } = &mut self.stage else { return None };
        objects[host as usize] = count;
        *awaited -= 1;
        (*awaited == 0).then(|| std::mem::take(objects))
    }

    /// Places the ranks and has the hosts start them. The first to start settles the `universe`'s size.
    pub fn start(
        &mut self,
        objects: &[u32],
        usage: &HostUsage,
        universe: &mut Option<u32>,
        events: &UnboundedSender<Event>,
    ) -> Result<()> {
        let (plan, settings) = (&self.plan, &self.plan.universe.settings);
        let load = usage.load(&plan.hosts);
        let placed = mapping::assign(&plan.demands, &plan.map_by, objects, &load)?;
        let ends = placed.iter().scan(0, |end, hosts| {
            *end += hosts.len() as u32;
            Some(*end)
        });
        let node_map = NodeMap::new(plan.hosts.clone(), &placed.concat());
        let progress = Progress::new(&node_map);
        let stdin = match plan.stdin {
            None => Stdin::Nobody,
            Some(rank) => {
                ensure!(
                    rank < node_map.size(),
                    "--stdin names rank {rank}, but the last is {}",
                    node_map.size() - 1
                );
                // A rank is not in the terminal's foreground group, so it could not read from one.
                if progress.host(rank) == 0 && !self.tree.is_delegated() && !io::stdin().is_terminal() {
                    Stdin::Inherited(rank)
                } else {
                    self.input = Some((Input::start(events.clone())?, progress.host(rank)));
                    Stdin::Forwarded(rank)
                }
            }
        };
        let spec = JobSpec {
            id: u64::from_ne_bytes(ferry_sys::random()?),
            universe: node_map
                .size()
                .max(*universe.get_or_insert_with(|| node_map.size().max(plan.universe.slots(usage)))),
            node_map,
            programs: plan.programs.iter().cloned().zip(ends).collect(),
            directory: plan.directory.clone(),
            environment: if plan.hosts.len() > 1 || self.tree.is_delegated() {
                settings.agent.agent().environment()
            } else {
                Vec::new()
            },
            binding: plan.binding,
            stdin,
            terminal: io::stdout().is_terminal(),
            grace: settings.grace,
            load,
            parent: plan.parent,
            watch: plan.watch(),
        };
        self.tree.send(To::All, Order::Start(Box::new(spec)));
        self.stage = Stage::Running(progress);
        Ok(())
    }

    pub fn progress(&self) -> Option<&Progress> {
        if let Stage::Running(progress) = &self.stage { Some(progress) } else { None }
    }

    /// Makes sure that no rank starts, if none has.
    pub fn abandon(&mut self) {
        if self.progress().is_none() {
            self.stage = Stage::Abandoned;
        }
    }

    pub fn is_over(&self) -> bool {
        matches!(self.stage, Stage::Abandoned) || self.progress().is_some_and(Progress::all_ended)
    }

    /// The failure of a rank on `host`.
    pub fn failure(&self, rank: u32, host: u32, cause: Cause) -> Failure {
        Failure::Rank { job: self.number, rank, host: self.plan.hosts[host as usize].clone(), cause }
    }
}
