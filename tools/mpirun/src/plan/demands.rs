//! Turns programs' flags for hosts and placement into what [`placement`](crate::placement) takes.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use ferry_control::params::{BIND_TO, MAP_BY, OVERSUBSCRIBE, PHYSICAL_RANKFILE, RANK_BY};
use ferry_core::Param;
use ferry_mca::Params;
use ferry_sys::machine;
use ferry_sys::topology::Level;

use super::HostUsage;
use crate::cli::{JobOptions, PlacementOptions, ProgramOptions};
use crate::hosts::{self, Entry, Pool};
use crate::placement::listed::{self, Listing};
use crate::placement::{Demand, MapBy, Offer, Policy, Turn, mapping};

/// The demands of one job's programs, in the making.
pub struct Demands {
    /// Where relative paths start.
    directory: PathBuf,
    table: HostTable,
    /// The hosts that programs have named.
    used: HashSet<String>,
    /// How many lines of each file, or places of each rank map, earlier programs have taken.
    taken: HashMap<PathBuf, usize>,
    /// For the hosts that ssh reaches on another port.
    pub ports: HashMap<String, u16>,
    demands: Vec<Demand>,
}

/// Numbers the hosts, with one number for all the names of this one.
pub struct HostTable {
    pub names: Vec<String>,
    numbers: HashMap<String, u32>,
}

impl Demands {
    pub fn new(directory: &Path) -> Self {
        let (used, taken, ports, demands) = Default::default();
        Self { directory: directory.into(), table: HostTable::new(), used, taken, ports, demands }
    }

    /// The hosts that a program's flags name, if they name any, and those that they were chosen from.
    pub fn hosts(
        &mut self,
        options: &ProgramOptions,
        base: &Pool,
        usual: &[Entry],
    ) -> Result<(Vec<Entry>, Pool)> {
        let read = |file: &PathBuf| hosts::read_file(&self.directory.join(file), base);
        // A sequential file may have cores on its lines, and is read when the ranks are listed.
        let is_sequence =
            options.placement.map_by.iter().any(|policy| policy.to_ascii_lowercase().starts_with("seq"));
        let mut file = options.file().filter(|_| !is_sequence).map(read).transpose()?;
        if options.mpich_hostfile.is_some() && options.ranks.is_some() {
            file.iter_mut().flatten().for_each(|entry| entry.slots = entry.slots.or(Some(1)));
        }
        let pool = file.clone().map_or_else(|| base.clone(), Pool::new);
        let mut list = |lists: &[String], is_choice| {
            let entries = (!lists.is_empty())
                .then(|| hosts::parse_list(&lists.join(","), &pool, is_choice, &mut self.used));
            entries.transpose().context("--host").map(Option::unwrap_or_default)
        };
        let mut entries =
            [merged(list(&options.host, file.is_some())?), list(&options.hosts, file.is_some())?].concat();
        let added = [
            list(&options.add_host, false)?,
            options.add_hostfile.as_ref().map(read).transpose()?.unwrap_or_default(),
        ];
        if entries.is_empty() {
            entries = file.unwrap_or_else(|| usual.to_vec());
        }
        entries.extend(added.concat());
        let pool = if pool.entries().is_empty() { Pool::new(entries.clone()) } else { pool };
        Ok((entries, pool))
    }

    /// Adds a program that runs on `entries`. `file` is its host file.
    pub fn add(&mut self, program: Asked, entries: &[Entry], params: &Params) -> Result<()> {
        let Asked { ranks, placement, file, threads } = program;
        let policy = policy(placement, params)?;
        let mut demand = Demand { ranks, offers: Vec::new(), listed: None, policy, threads };
        let mut entries = entries.to_vec();
        self.ports.extend(entries.iter().filter_map(|entry| Some((entry.key(), entry.port?))));
        if let Some(listing) = self.listing(&demand, placement, file, &entries, params)? {
            let pins;
            (entries, pins) = listing.into_iter().unzip();
            demand.listed = Some(pins);
        }
        demand.offers = entries.iter().map(|entry| self.table.offer(entry)).collect();
        self.demands.push(demand);
        Ok(())
    }

    /// The hosts' names, and the demands. Hosts are left out that would get no rank even if every host that
    /// has not counted its cores had only one.
    pub fn finish(self, usage: &HostUsage) -> (Vec<String>, Vec<Demand>) {
        let (names, mut demands) = (self.table.names, self.demands);
        let count = |host: usize, level| usage.count(&names[host], level);
        let Ok(placed) = mapping::assign(&demands, count, &usage.load(&names)) else {
            return (names, demands);
        };
        let used: BTreeSet<u32> = placed.into_iter().flatten().chain([0]).collect();
        let numbers: HashMap<u32, u32> = used.iter().copied().zip(0..).collect();
        for demand in &mut demands {
            demand
                .offers
                .retain_mut(|offer| numbers.get(&offer.host).map(|&number| offer.host = number).is_some());
        }
        (used.iter().map(|&host| names[host as usize].clone()).collect(), demands)
    }

    /// The program's part of the list that places every rank, if there is one.
    fn listing(
        &mut self,
        demand: &Demand,
        placement: &PlacementOptions,
        hostfile: Option<&PathBuf>,
        entries: &[Entry],
        params: &Params,
    ) -> Result<Option<Listing>> {
        /// Takes the file, and how many ranks earlier programs have taken from it.
        type Reader<'a> = &'a dyn Fn(&Path, usize) -> Result<Listing>;
        let (map_by, pool) = (&demand.policy.map_by, || Pool::new(entries.to_vec()));
        let (source, read): (_, Reader) = match (map_by.turn, &placement.rankmap) {
            (_, Some(map)) => (Path::new("-rankmap"), &|_, taken| {
                let ranks = demand.ranks.map(|ranks| ranks + taken as u32);
                listed::rank_map(map, &pool(), ranks).context("-rankmap")
            }),
            (Some(Turn::Rankfile), _) => {
                (map_by.file.as_deref().context("write --map-by rankfile:FILE=PATH")?, &|file, _| {
                    listed::read_rankfile(file, &pool(), params.get(&PHYSICAL_RANKFILE)?.number != 0)
                })
            }
            (Some(Turn::Seq), _) => match map_by.file.as_ref().or(hostfile) {
                Some(file) => (file, &|file, _| listed::read_sequence(file, &pool())),
                None => (Path::new("the list of hosts"), &|_, _| {
                    let each = |entry: &Entry| {
                        std::iter::repeat_n((entry.clone(), None), entry.slots.unwrap_or(1) as usize)
                    };
                    Ok(entries.iter().flat_map(each).collect())
                }),
            },
            _ => return Ok(None),
        };
        let taken = self.taken.entry(source.into()).or_default();
        let all = read(&self.directory.join(source), *taken)?;
        let end = demand.ranks.map_or(all.len(), |ranks| *taken + ranks as usize);
        ensure!(end <= all.len(), "{} places {} ranks, but {end} are needed", source.display(), all.len());
        Ok(Some(all[std::mem::replace(taken, end)..end].to_vec()))
    }
}

/// What one program's flags ask for.
pub struct Asked<'a> {
    pub ranks: Option<u32>,
    pub placement: &'a PlacementOptions,
    pub file: Option<&'a PathBuf>,
    pub threads: u32,
}

impl HostTable {
    pub fn new() -> Self {
        Self { names: vec![machine::host_name()], numbers: HashMap::new() }
    }

    pub fn offer(&mut self, entry: &Entry) -> Offer {
        let host = *self.numbers.entry(entry.key()).or_insert_with_key(|key| {
            if hosts::is_local(key, &self.names[0]) {
                return 0;
            }
            self.names.push(entry.name.clone());
            self.names.len() as u32 - 1
        });
        Offer { host, slots: entry.slots, max_slots: entry.max_slots, bind_to: entry.bind_to.clone() }
    }
}

impl ProgramOptions {
    pub fn file(&self) -> Option<&PathBuf> {
        self.hostfile.as_ref().or(self.mpich_hostfile.as_ref())
    }
}

impl PlacementOptions {
    /// Takes from `other` whatever this does not say.
    pub fn or(self, other: &Self) -> Self {
        let other = other.clone();
        let has_mapping = !self.map_by.is_empty() || self.rankfile.is_some() || self.rankmap.is_some();
        let (map_by, rankfile, rankmap) = if has_mapping {
            (self.map_by, self.rankfile, self.rankmap)
        } else {
            (other.map_by, other.rankfile, other.rankmap)
        };
        let (npernode, ppn) = if self.npernode.or(self.ppn).is_some() {
            (self.npernode, self.ppn)
        } else {
            (other.npernode, other.ppn)
        };
        Self {
            map_by,
            rankfile,
            rankmap,
            npernode,
            ppn,
            rank_by: self.rank_by.or(other.rank_by),
            bind_to: self.bind_to.or(other.bind_to),
            cpu_set: self.cpu_set.or(other.cpu_set),
            use_hwthread_cpus: self.use_hwthread_cpus || other.use_hwthread_cpus,
            oversubscribe: self.oversubscribe || other.oversubscribe,
            nooversubscribe: self.nooversubscribe || other.nooversubscribe,
            nolocal: self.nolocal || other.nolocal,
        }
    }
}

/// Applies `--order-nodes` and `--max-vm-size`.
pub fn arrange(entries: &mut Vec<Entry>, job: &JobOptions) {
    if let Some(order) = &job.order_nodes {
        let sign = if order.starts_with('d') { -1 } else { 1 };
        entries.sort_by_key(|entry| sign * i64::from(entry.slots.unwrap_or(u32::MAX)));
    }
    if let Some(most) = job.max_vm_size {
        let mut kept = HashSet::new();
        entries.retain(|entry| {
            kept.contains(&entry.key()) || (kept.len() < most as usize && kept.insert(entry.key()))
        });
    }
}

/// Moves a host's slots to its first mention.
fn merged(entries: Vec<Entry>) -> Vec<Entry> {
    let (mut merged, mut places) = (Vec::<Entry>::new(), HashMap::new());
    for entry in entries {
        let place = *places.entry(entry.key()).or_insert(merged.len());
        match merged.get_mut(place) {
            Some(Entry { slots: Some(slots), max_slots: None, .. }) if entry.slots.is_some() => {
                *slots = slots.saturating_add(entry.slots.unwrap_or_default());
            }
            _ => merged.push(entry),
        }
    }
    merged
}

pub fn policy(options: &PlacementOptions, params: &Params) -> Result<Policy> {
    let mut map_by = MapBy::default();
    if options.map_by.iter().all(|text| text.starts_with(':')) && options.npernode.or(options.ppn).is_none() {
        parameter(params, &MAP_BY, |text| map_by.apply(text))?;
    }
    options.map_by.iter().try_for_each(|text| map_by.apply(text))?;
    if let Some(ranks) = options.npernode.or(options.ppn) {
        ensure!(map_by.per_object.is_none(), "-N and --map-by ppr both say how many ranks a host gets");
        map_by.per_object = Some((ranks, Level::Host));
        map_by.turn = map_by.turn.or(options.npernode.map(|_| Turn::Slot));
    }
    if let Some(file) = &options.rankfile {
        (map_by.turn, map_by.file) = (Some(Turn::Rankfile), Some(file.clone()));
    }
    map_by.core_list = options.cpu_set.clone().map(|list| list.0).or(map_by.core_list);
    map_by.threads_are_cores |= options.use_hwthread_cpus;
    map_by.no_local |= options.nolocal;
    let allowed = options.oversubscribe || params.get(&OVERSUBSCRIBE)?.number != 0;
    map_by.oversubscribe =
        options.nooversubscribe.then_some(false).or(map_by.oversubscribe).or(allowed.then_some(true));
    Ok(Policy {
        map_by,
        rank_by: options
            .rank_by
            .map_or_else(|| parameter(params, &RANK_BY, str::parse), |order| Ok(Some(order)))?,
        bind_to: options
            .bind_to
            .clone()
            .map_or_else(|| parameter(params, &BIND_TO, str::parse), |to| Ok(Some(to)))?,
    })
}

/// Reads a parameter that is the default for a flag. One that only Open MPI can read must not end the job.
fn parameter<T>(params: &Params, param: &Param, read: impl FnOnce(&str) -> Result<T>) -> Result<Option<T>> {
    let value = params.get(param)?;
    match (!value.text.is_empty()).then(|| read(&value.text)).transpose() {
        Err(error) if value.source.is_open_mpis() => {
            eprintln!("mpirun: warning: ignoring {}: {error:#}", value.source);
            Ok(None)
        }
        result => result.with_context(|| format!("{} = \"{}\" ({})", param.name(), value.text, value.source)),
    }
}
