//! Which CPUs each of a host's ranks runs on.

use std::collections::HashMap;

use anyhow::{Context, Result};
use ferry_sys::topology::{Cpus, Level};

use super::machine::{CpuSpec, Machine, Span};
use super::policy::{BindTo, Objects, Policy, RankBy};
use crate::message::Bindings;

/// One host, while its ranks are being placed.
pub struct Host<'a> {
    machine: &'a Machine,
    /// How many ranks have taken each CPU, by the kernel's number.
    users: HashMap<u32, u32>,
    /// The ranks of this job so far.
    ranks: usize,
}

/// Where on its host a rank was mapped.
#[derive(Clone)]
pub struct Location {
    /// Which of the objects that it was mapped by, and which of those that it is to be ranked by.
    pub mapped: usize,
    pub ranked: usize,
    pub wish: Wish,
}

/// The CPUs that a rank is to have.
#[derive(Clone)]
pub enum Wish {
    /// Any that mpirun may use.
    Unbound,
    /// Nothing was asked for, and it wants at least this many objects of this level.
    Share(u32, Level),
    /// These, unless ranks would then share cores.
    IfRoom(Cpus),
    Exactly(Cpus),
}

impl<'a> Host<'a> {
    /// The `load` ranks of other jobs are taken to have the first cores.
    pub fn new(machine: &'a Machine, load: u32) -> Self {
        let cores = machine.objects(Objects::each(Level::Core));
        let taken = machine.numbers(cores.into_iter().take(load as usize));
        Self { machine, users: taken.iter().map(|cpu| (cpu, 1)).collect(), ranks: 0 }
    }

    /// Places a rank on the CPUs that a rank file names.
    pub fn pin(&mut self, spec: &CpuSpec, policy: &Policy) -> Result<Location> {
        let cpus = self.machine.find(spec, policy.unit())?;
        self.occupy(&cpus);
        self.ranks += 1;
        Ok(Location { mapped: 0, ranked: 0, wish: Wish::Exactly(cpus) })
    }

    /// Places `count` ranks of one program, each of which is going to run `threads` threads.
    pub fn place(&mut self, count: usize, policy: &Policy, threads: u32) -> Result<Vec<Location>> {
        let (map_by, unit) = (&policy.map_by, policy.unit());
        let listed = map_by.core_list.as_ref().map(|list| self.machine.find(&CpuSpec::cores(list), unit));
        let listed = listed.transpose().context("--cpu-set")?;
        let local_ranks = self.ranks..self.ranks + count;
        self.ranks += count;

        let unbound = listed.clone().map_or(Wish::Unbound, Wish::Exactly);
        let ordered = map_by.ordered || policy.bind_to == Some(BindTo::CoreList { ordered: true });
        let anywhere = |wish| Location { mapped: 0, ranked: 0, wish };
        let spec = |rank: usize| match (&policy.bind_to, &map_by.core_list) {
            (_, Some(list)) if ordered => {
                let width = (map_by.cores.unwrap_or(1) as usize).min(list.len());
                let own = list.iter().cycle().skip(rank * width % list.len()).take(width);
                Some(CpuSpec::cores(&Vec::from_iter(own.copied())))
            }
            (Some(BindTo::Listed(sets)), _) => sets.get(rank).cloned(),
            (Some(BindTo::RoundRobin), _) => {
                let cpus = Cpus::from_iter(self.machine.cpus().iter().copied());
                Some(CpuSpec::Physical(Vec::from_iter(cpus.iter().nth(rank % cpus.len())), Level::Thread))
            }
            _ => None,
        };
        let asked = match &policy.bind_to {
            Some(BindTo::Objects(objects)) if !ordered => Some(*objects),
            None if !ordered => None,
            _ => {
                let wish = |rank| {
                    spec(rank)
                        .map_or(Ok(unbound.clone()), |spec| self.machine.find(&spec, unit).map(Wish::Exactly))
                };
                return local_ranks.map(|rank| wish(rank).map(anywhere)).collect();
            }
        };
        let implied = if map_by.cores.is_some() { Some(Objects::each(unit)) } else { policy.mapped() };
        let Some(target) = asked.or(implied) else {
            let wish = listed.map_or(Wish::Share(threads, unit), Wish::Exactly);
            return Ok(vec![anywhere(wish); count]);
        };

        let part = listed.as_ref().map_or_else(|| self.machine.clone(), |cpus| self.machine.only(cpus));
        let width = map_by.cores.unwrap_or(if asked.is_some() { 1 } else { threads });
        let targets = part.objects(target);
        let locate = |(mapped, cores): (usize, Vec<Span>)| {
            let ranked = match policy.rank_by {
                Some(RankBy::Object { level: Some(level), .. }) => part.object_at(level, cores[0].start),
                _ => mapped,
            };
            let overlaps =
                |target: &&Span| cores.iter().any(|core| core.start < target.end && target.start < core.end);
            let cpus = part.numbers(targets.iter().filter(overlaps).cloned());
            let wish = match asked {
                Some(Objects { level: Level::Host, .. }) => unbound.clone(),
                None if listed.is_none() => Wish::IfRoom(cpus),
                _ => Wish::Exactly(cpus),
            };
            Location { mapped, ranked, wish }
        };
        Ok(self.take_cores(&part, count, policy, width as usize).into_iter().map(locate).collect())
    }

    /// Settles the CPUs of all the host's ranks.
    pub fn bind(&self, wishes: Vec<Wish>) -> Bindings {
        let overloaded = self.users.values().any(|&users| users > 1);
        let mut shares = self.shares(&wishes).into_iter();
        let settle = |wish| match wish {
            Wish::Share(..) => shares.next(),
            Wish::IfRoom(cpus) if !overloaded => Some(cpus),
            Wish::Exactly(cpus) => Some(cpus),
            Wish::Unbound | Wish::IfRoom(_) => None,
        };
        let sets: Vec<_> = wishes.into_iter().map(settle).collect();
        let mut holders = HashMap::<&Cpus, usize>::new();
        sets.iter().flatten().for_each(|cpus| *holders.entry(cpus).or_default() += 1);
        Bindings {
            shared: holders.iter().any(|(cpus, &ranks)| ranks > cpus.len()),
            cpus: sets.iter().map(|cpus| cpus.as_ref().map(|cpus| cpus.iter().collect())).collect(),
        }
    }

    /// Divides all the free cores among the ranks that asked for nothing, unless there are too few.
    ///
    /// Every job cuts at the same fractions, rounded down. So whenever jobs fit a host together, each of their
    /// ranks can have a core of its own within its share, and the kernel's scheduler is left to find it.
    fn shares(&self, wishes: &[Wish]) -> Vec<Cpus> {
        let wants = wishes.iter().filter_map(|wish| {
            if let Wish::Share(n, unit) = *wish { Some((n as usize, unit)) } else { None }
        });
        let Some(unit) = wants.clone().map(|(_, unit)| unit).min() else { return Vec::new() };
        let mut cores = self.machine.objects(Objects::each(unit));
        cores.retain(|core| self.usage(self.machine, core) == 0);
        let total: usize = wants.clone().map(|(width, _)| width).sum();
        if total > cores.len() {
            return Vec::new();
        }
        let mut before = 0;
        let share = |(width, _)| {
            let start = before * cores.len() / total;
            before += width;
            self.machine.numbers(cores[start..before * cores.len() / total].iter().cloned())
        };
        wants.map(share).collect()
    }

    /// Gives each rank an object of those that it is mapped by, and `width` cores there.
    fn take_cores(
        &mut self,
        part: &Machine,
        count: usize,
        policy: &Policy,
        width: usize,
    ) -> Vec<(usize, Vec<Span>)> {
        let units = part.objects(Objects::each(policy.unit()));
        let within = |object: Span| {
            let first = units.partition_point(|unit| unit.end <= object.start);
            &units[first..units.partition_point(|unit| unit.start < object.end)]
        };
        let mut objects: Vec<_> =
            part.objects(policy.mapped().unwrap_or(Objects::HOST)).into_iter().map(within).collect();
        if objects.iter().all(|units| units.len() < width) {
            objects = vec![&units];
        }
        let per_object = policy.map_by.per_object.filter(|&(_, level)| level != Level::Host);
        let (mut taken, mut next) = (Vec::new(), 0);
        for rank in 0..count {
            let has_room = |&object: &usize| {
                objects[object].iter().filter(|core| self.usage(part, core) == 0).count() >= width
            };
            let object = match per_object {
                Some((each, _)) => (self.ranks - count + rank) / each as usize % objects.len(),
                None => (next..objects.len()).chain(0..next).find(has_room).unwrap_or(next),
            };
            next = (object + 1) % objects.len();
            let cores = self.least_used(part, objects[object], width);
            self.occupy(&part.numbers(cores.iter().cloned()));
            taken.push((object, cores));
        }
        taken
    }

    /// The first `width` free cores in a row within one package, or else the least used.
    fn least_used(&self, part: &Machine, cores: &[Span], width: usize) -> Vec<Span> {
        let package = |core: &Span| part.object_at(Level::Package, core.start);
        let fits = |row: &&[Span]| {
            row.iter().all(|core| self.usage(part, core) == 0) && package(&row[0]) == package(&row[width - 1])
        };
        cores.windows(width).find(fits).map(Vec::from).unwrap_or_else(|| {
            let mut cores = cores.to_vec();
            cores.sort_by_cached_key(|core| self.usage(part, core));
            cores.truncate(width);
            cores
        })
    }

    fn usage(&self, part: &Machine, core: &Span) -> u32 {
        part.cpus()[core.clone()].iter().filter_map(|cpu| self.users.get(cpu).copied()).max().unwrap_or(0)
    }

    fn occupy(&mut self, cpus: &Cpus) {
        cpus.iter().for_each(|cpu| *self.users.entry(cpu).or_default() += 1);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The cores of each rank of a job that asks for nothing.
    fn shares(cores: u32, ranks: usize) -> Vec<Vec<u32>> {
        let each = Vec::from_iter((0..cores).map(|cpu| Cpus::from_iter([cpu])));
        let machine = Machine::new(&Level::ALL.map(|_| each.clone()));
        let bindings = Host::new(&machine, 0).bind(vec![Wish::Share(1, Level::Core); ranks]);
        bindings.cpus.into_iter().flatten().collect()
    }

    #[test]
    fn shares_cover_the_host_without_overlap() {
        for (cores, ranks) in (1..=24).flat_map(|cores| (1..=cores).map(move |ranks| (cores, ranks))) {
            assert_eq!(shares(cores, ranks as usize).concat(), Vec::from_iter(0..cores));
        }
        assert!(shares(4, 5).is_empty());
    }

    #[test]
    fn any_three_jobs_that_fit_together_can_have_a_core_for_each_rank() {
        for cores in 1..=16 {
            for (one, two) in (0..=cores).flat_map(|one| (0..=cores - one).map(move |two| (one, two))) {
                let mut ranks =
                    [one, two, cores - one - two].map(|ranks| shares(cores, ranks as usize)).concat();
                ranks.sort_by_key(|share| share.last().copied());
                let mut free = Vec::from_iter(0..cores);
                for share in ranks {
                    let found = free.iter().position(|core| share.contains(core));
                    free.remove(found.unwrap_or_else(|| panic!("jobs of {one} and {two} on {cores} cores")));
                }
            }
        }
    }
}
