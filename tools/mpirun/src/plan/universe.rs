//! What jobs that are spawned take from the command line, and their plans.

use std::collections::HashMap;
use std::path::Path;

use anyhow::Result;
use ferry_control::launcher_request::Spawn;

use super::{HostTable, Plan, Tag, entries, exports, without_idle_hosts};
use crate::hosts::Entry;
use crate::mapping::{Demand, MapBy};
use crate::message::{Binding, Program, Variable};
use crate::topology::Level;
use crate::tree::Settings;

/// What all of one mpirun's jobs share.
#[derive(Clone)]
pub struct Universe {
    /// Whether or not the first job uses them.
    pub hosts: Vec<Entry>,
    /// Those that are set for every program.
    pub variables: Vec<Variable>,
    pub map_by: MapBy,
    pub settings: Settings,
    pub check: bool,
}

/// What is known of the hosts, by name.
#[derive(Default)]
pub struct HostUsage {
    /// For those that have counted them.
    pub cores: HashMap<String, u32>,
    /// The ranks that have not ended.
    pub ranks: HashMap<String, u32>,
}

impl Universe {
    /// The slots on all hosts.
    pub fn slots(&self, usage: &HostUsage) -> u32 {
        let mut table = HostTable::new();
        let offers: Vec<_> = self.hosts.iter().map(|entry| table.offer(entry)).collect();
        let cores = usage.cores(&table.names);
        offers
            .iter()
            .map(|offer| offer.slots.unwrap_or(cores[offer.host as usize]))
            .fold(0, u32::saturating_add)
    }

    /// The plan of a job that a rank asks for.
    pub fn plan(&self, spawn: Spawn, usage: &HostUsage) -> Result<Plan> {
        let map_by = if self.map_by.per_object.is_some() { MapBy::default() } else { self.map_by };
        let origin = Path::new(spawn.directory.as_deref().unwrap_or_default());
        let (mut table, mut demands, mut programs) = (HostTable::new(), Vec::new(), Vec::new());
        for program in spawn.programs {
            let hostfile = program.hostfile.map(|file| origin.join(file));
            let own = entries(program.hosts.as_slice(), hostfile.as_deref())?;
            let offers = own.as_ref().unwrap_or(&self.hosts).iter().map(|entry| table.offer(entry)).collect();
            demands.push(Demand { ranks: Some(program.ranks), offers });
            programs.push(Program {
                command: program.command,
                directory: program.directory,
                search_path: program.search_path,
                variables: [self.variables.clone(), exports(&program.exports)?].concat(),
            });
        }
        // Bound from the first core on, they would share the cores of their parents.
        let level = Some(Level::Host);
        Ok(Plan {
            hosts: without_idle_hosts(table.names, &mut demands, &map_by, usage),
            programs,
            demands,
            map_by,
            binding: Binding { unit: map_by.unit(), cores: None, spread: None, run: 1, level, report: false },
            stdin: None,
            tag: Tag::None,
            timeout: spawn.timeout,
            directory: spawn.directory,
            parent: Some(spawn.id),
            profile: None,
            universe: self.clone(),
        })
    }
}

impl HostUsage {
    /// The cores of each of `hosts`, taking one where they are not known.
    pub fn cores(&self, hosts: &[String]) -> Vec<u32> {
        hosts.iter().map(|host| self.cores.get(host).copied().unwrap_or(1)).collect()
    }

    /// The ranks on each of `hosts`.
    pub fn load(&self, hosts: &[String]) -> Vec<u32> {
        hosts.iter().map(|host| self.ranks.get(host).copied().unwrap_or(0)).collect()
    }
}
