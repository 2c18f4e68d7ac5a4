//! What jobs that are spawned take from the command line, and their plans.

use std::collections::HashMap;
use std::path::Path;

use anyhow::Result;
use ferry_control::launcher_request::Spawn;
use ferry_mca::Params;
use ferry_sys::topology::Level;

use super::demands::{Asked, Demands, HostTable};
use super::environment::Environment;
use super::{Plan, StdinTarget, values};
use crate::cli::{self, Options, PlacementOptions};
use crate::hosts::{Entry, Pool};
use crate::message::Start;
use crate::output::Style;
use crate::placement::{BindTo, Machine, Objects, Policy, Turn};
use crate::tree::Settings;

/// What all of one mpirun's jobs share.
#[derive(Clone)]
pub struct Universe {
    /// Whether or not the first job uses them.
    pub hosts: Vec<Entry>,
    /// Those that hosts are named among by number.
    pool: Pool,
    /// That of every program.
    environment: Environment,
    placement: PlacementOptions,
    pub settings: Settings,
    pub check: bool,
}

/// What is known of the hosts, by name.
#[derive(Default)]
pub struct HostUsage {
    /// The hardware threads and the cores of those that have counted them.
    counts: HashMap<String, [u32; 2]>,
    /// The ranks that have not ended.
    pub ranks: HashMap<String, u32>,
}

impl Universe {
    /// `first` is the policy of the first program, of which spawned ones keep what concerns slots.
    pub(super) fn new(
        hosts: Vec<Entry>,
        pool: Pool,
        environment: Environment,
        first: &Policy,
        settings: Settings,
        check: bool,
    ) -> Self {
        let by_host = first.map_by.turn == Some(Turn::Node) && first.map_by.per_object.is_none();
        let width = first.map_by.cores.map(|cores| format!(":PE={cores}"));
        let placement = PlacementOptions {
            map_by: by_host.then(|| "node".to_owned()).into_iter().chain(width).collect(),
            use_hwthread_cpus: first.unit() == Level::Thread,
            nooversubscribe: first.map_by.oversubscribe == Some(false),
            nolocal: first.map_by.no_local,
            ..PlacementOptions::default()
        };
        Self { hosts, pool, environment, placement, settings, check }
    }

    /// The slots on all hosts.
    pub fn slots(&self, usage: &HostUsage) -> u32 {
        let unit = if self.placement.use_hwthread_cpus { Level::Thread } else { Level::Core };
        self.slots_by_host()
            .iter()
            .map(|(host, slots)| slots.unwrap_or(usage.count(host, unit)))
            .fold(0, u32::saturating_add)
    }

    /// Each mention of a host, by the name that its jobs know it by, and its slots if they were given.
    pub fn slots_by_host(&self) -> Vec<(String, Option<u32>)> {
        let mut table = HostTable::new();
        let offers: Vec<_> = self.hosts.iter().map(|entry| table.offer(entry)).collect();
        offers.iter().map(|offer| (table.names[offer.host as usize].clone(), offer.slots)).collect()
    }

    /// The plan of a job that a rank asks for.
    pub fn plan(&self, spawn: Spawn, usage: &HostUsage) -> Result<Plan> {
        let mut demands = Demands::new(Path::new(spawn.directory.as_deref().unwrap_or_default()));
        let (mut programs, mut shown) = (Vec::new(), Vec::new());
        for program in spawn.programs {
            let Options { program: options, job } = cli::parse_flags(program.flags)?;
            let (hosts, _) = demands.hosts(&options, &self.pool, &self.hosts)?;
            let mut placement = options.placement.clone().or(&self.placement);
            // The parents' shares cover all the cores already.
            if options.placement.map_by.is_empty() {
                placement.bind_to.get_or_insert(BindTo::Objects(Objects::HOST));
            }
            let asked =
                Asked { ranks: Some(program.ranks), placement: &placement, file: options.file(), threads: 1 };
            demands.add(asked, &hosts, &Params::default())?;
            programs.push(self.environment.program(program.command, &options, false)?);
            shown.extend(values::shown(&job)?);
        }
        let mut universe = self.clone();
        universe.settings.agent.use_ports(&demands.ports);
        let (hosts, demands) = demands.finish(usage);
        Ok(Plan {
            hosts,
            programs,
            demands,
            start: Start::default(),
            shown,
            launch: true,
            stdin: StdinTarget::None,
            style: Style::default(),
            timeout: spawn.timeout,
            directory: spawn.directory,
            parent: Some(spawn.id),
            profile: None,
            universe,
        })
    }
}

impl HostUsage {
    pub fn learn(&mut self, host: &str, machine: &Machine) {
        self.counts.insert(host.into(), [Level::Thread, Level::Core].map(|level| machine.count(level)));
    }

    /// The objects of `host`, taking one where they are not known.
    pub fn count(&self, host: &str, level: Level) -> u32 {
        self.counts.get(host).and_then(|counts| counts.get(level as usize)).copied().unwrap_or(1)
    }

    /// The ranks on each of `hosts`.
    pub fn load(&self, hosts: &[String]) -> Vec<u32> {
        hosts.iter().map(|host| self.ranks.get(host).copied().unwrap_or(0)).collect()
    }
}
