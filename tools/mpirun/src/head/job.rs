//! One job, from the survey of its hosts to the end of its last rank.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, IsTerminal};

use anyhow::{Result, ensure};
use ferry_control::NodeMap;
use ferry_sys::topology::Level;
use tokio::sync::mpsc::{self, UnboundedSender};
use tokio::task::spawn_local;

use super::Event;
use super::console::{Console, Item};
use super::display;
use super::failure::Failure;
use super::input::Input;
use super::progress::Progress;
use crate::diagnosis::Diagnosis;
use crate::message::{Cause, JobSpec, Order, Stdin};
use crate::placement::{self, Machine};
use crate::plan::{HostUsage, Plan, StdinTarget};
use crate::tree::{Contact, Host, Node, Subtree, To};

/// The number of the command line's job. Those that are spawned follow.
pub const FIRST: u32 = 1;

pub struct Job {
    pub number: u32,
    /// Its name among processes, once it has started.
    pub id: u64,
    pub plan: Plan,
    pub tree: Node,
    pub stage: Stage,
    pub diagnosis: Diagnosis,
    /// The reader of standard input, and the hosts that it goes to.
    pub input: Option<(Input, To)>,
    /// The exit status of each rank that has one, if they are to be shown.
    pub statuses: BTreeMap<u32, u8>,
}

pub enum Stage {
    /// The hosts are describing their CPUs. These have done so.
    Surveying(BTreeMap<u32, Machine>),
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
        let stage = Stage::Surveying(BTreeMap::new());
        Self {
            number,
            id: 0,
            diagnosis: Diagnosis::new(plan.watch()),
            plan,
            tree,
            stage,
            input: None,
            statuses: BTreeMap::new(),
        }
    }

    /// Begins to reach the hosts, given the way to those whose daemons are already running.
    pub fn survey(&mut self, contacts: &HashMap<String, Contact>) {
        let host = |name: &String| Host { name: name.clone(), contact: contacts.get(name).cloned() };
        let hosts = self.plan.hosts.iter().map(host).collect();
        self.tree.branch_out(&Subtree { first: 0, hosts, settings: self.plan.universe.settings.clone() });
        let mut levels = self.plan.demands.iter().flat_map(|demand| {
            demand
                .policy
                .levels()
                .chain(demand.offers.iter().filter_map(|offer| offer.bind_to.as_ref()?.level()))
        });
        self.tree.send(
            To::All,
            Order::Survey(levels.any(|level| [Level::L1Cache, Level::L2Cache].contains(&level))),
        );
    }

    /// Takes one host's answer, and returns them all if it was the last.
    pub fn surveyed(&mut self, host: u32, machine: Machine) -> Option<Vec<Machine>> {
        let Stage::Surveying(machines) = &mut self.stage else { return None };
        machines.insert(host, machine);
        (machines.len() == self.plan.hosts.len()).then(|| std::mem::take(machines).into_values().collect())
    }

    /// Places the ranks and has the hosts start them. The first to start settles the `universe`'s size.
    pub fn start(
        &mut self,
        machines: &[Machine],
        usage: &HostUsage,
        universe: &mut Option<u32>,
        events: &UnboundedSender<Event>,
        console: &Console,
    ) -> Result<()> {
        let (plan, settings) = (&self.plan, &self.plan.universe.settings);
        let load = usage.load(&plan.hosts);
        let placement = placement::place(&plan.demands, machines, &plan.hosts, &load)?;
        display::placement(plan, machines, &placement, usage).into_iter().for_each(|item| console.send(item));
        if !plan.launch {
            self.stage = Stage::Abandoned;
            return Ok(());
        }
        let node_map = NodeMap::new(plan.hosts.clone(), &placement.hosts);
        let progress = Progress::new(&node_map);
        let stdin = match plan.stdin {
            StdinTarget::None => Stdin::Nobody,
            StdinTarget::All => {
                self.input = Some((Input::start(events.clone())?, To::All));
                Stdin::Everyone
            }
            StdinTarget::Rank(rank) => {
                ensure!(
                    rank < node_map.size(),
                    "--stdin names rank {rank}, but the last is {}",
                    node_map.size() - 1
                );
                // A rank is not in the terminal's foreground group, so it could not read from one.
                if progress.host(rank) == 0 && !self.tree.is_delegated() && !io::stdin().is_terminal() {
                    Stdin::Inherited(rank)
                } else {
                    self.input = Some((Input::start(events.clone())?, To::Host(progress.host(rank))));
                    Stdin::Forwarded(rank)
                }
            }
        };
        console.send(Item::Started(self.number, node_map.clone()));
        self.id = u64::from_ne_bytes(ferry_sys::random()?);
        let spec = JobSpec {
            id: self.id,
            universe: node_map
                .size()
                .max(*universe.get_or_insert_with(|| node_map.size().max(plan.universe.slots(usage)))),
            node_map,
            programs: plan.programs.iter().cloned().zip(placement.ends).collect(),
            directory: plan.directory.clone(),
            environment: if plan.hosts.len() > 1 || self.tree.is_delegated() {
                settings.agent.agent().environment()
            } else {
                Vec::new()
            },
            bindings: distinct(placement.bindings),
            start: plan.start.clone(),
            stdin,
            terminal: io::stdout().is_terminal(),
            grace: settings.grace,
            load,
            parent: plan.parent,
            watch: plan.watch(),
            tolerance: settings.tolerance,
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

/// Each item once, and the place among those of each that was given. Most hosts of a large job are alike.
fn distinct<T: Clone + Eq + std::hash::Hash>(items: Vec<T>) -> (Vec<T>, Vec<u32>) {
    let (mut kinds, mut numbers) = (Vec::new(), HashMap::new());
    let number = |item| {
        *numbers.entry(item).or_insert_with_key(|item: &T| {
            kinds.push(item.clone());
            kinds.len() as u32 - 1
        })
    };
    let places = items.into_iter().map(number).collect();
    (kinds, places)
}
