//! The CPUs that mpirun may use on one host, and the ways in which users name them.

use std::collections::HashMap;
use std::io;
use std::ops::Range;
use std::str::FromStr;

use anyhow::{Context, Result, ensure};
use ferry_sys::topology::{Cpus, Level, logical_order};
use serde::{Deserialize, Serialize};

use super::policy::{Objects, level_name, numbers};

/// Places in [`Machine::cpus`].
pub type Span = Range<usize>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Machine {
    /// The kernel's numbers, in an order that keeps each object together. Never empty.
    cpus: Vec<u32>,
    /// For each level, where each of its objects ends.
    ends: [Vec<u32>; Level::ALL.len()],
}

/// CPUs as a user names them.
#[derive(Clone, Debug, PartialEq)]
pub enum CpuSpec {
    /// Cores by their logical numbers, within a package if one is given. `None` means all.
    Logical(Vec<(Option<u32>, Option<Vec<u32>>)>),
    /// The objects of this level that have the CPUs of these numbers of the kernel's.
    Physical(Vec<u32>, Level),
}

impl Machine {
    /// The CPUs of this process. The small caches take many files to read, so unless they are wanted
    /// each core is taken to have its own.
    pub fn read(small_caches: bool) -> io::Result<Self> {
        let binding = Cpus::binding()?;
        let cores = Level::Core.divide(&binding);
        Ok(Self::new(&Level::ALL.map(|level| match level {
            Level::L1Cache | Level::L2Cache if small_caches => level.divide(&binding),
            Level::Core | Level::L1Cache | Level::L2Cache => cores.clone(),
            Level::Host => vec![binding.clone()],
            _ => level.divide(&binding),
        })))
    }

    /// Takes the objects of each level.
    pub fn new(levels: &[Vec<Cpus>; Level::ALL.len()]) -> Self {
        let cpus = logical_order(levels.iter().flatten());
        let ends = levels.each_ref().map(|objects| {
            let owners = objects.iter().flat_map(|object| object.iter().map(|cpu| (cpu, object.first())));
            let owners: HashMap<_, _> = owners.collect();
            ends_of(&cpus, |cpu| owners[cpu])
        });
        Self { cpus, ends }
    }

    pub fn count(&self, level: Level) -> u32 {
        self.ends[level as usize].len() as u32
    }

    pub fn objects(&self, Objects { level, run }: Objects) -> Vec<Span> {
        let ends = self.ends[level as usize].chunks(run as usize).map(|run| run[run.len() - 1] as usize);
        ends.scan(0, |start, end| Some(std::mem::replace(start, end)..end)).collect()
    }

    /// Which object of `level` has the CPU at `place`.
    pub fn object_at(&self, level: Level, place: usize) -> usize {
        self.ends[level as usize].partition_point(|&end| end as usize <= place)
    }

    pub fn cpus(&self) -> &[u32] {
        &self.cpus
    }

    /// The kernel's numbers for the CPUs of these spans.
    pub fn numbers(&self, spans: impl IntoIterator<Item = Span>) -> Cpus {
        spans.into_iter().flat_map(|span| &self.cpus[span]).copied().collect()
    }

    /// The part that has these CPUs, of which there is at least one.
    pub fn only(&self, kept: &Cpus) -> Self {
        let places: Vec<_> = (0..self.cpus.len()).filter(|&place| kept.contains(self.cpus[place])).collect();
        Self {
            cpus: places.iter().map(|&place| self.cpus[place]).collect(),
            ends: Level::ALL.map(|level| ends_of(&places, |&place| self.object_at(level, place))),
        }
    }

    /// The CPUs that `spec` names, where cores are objects of level `unit`.
    pub fn find(&self, spec: &CpuSpec, unit: Level) -> Result<Cpus> {
        let mut spans = Vec::new();
        match spec {
            CpuSpec::Logical(parts) => {
                for (package, cores) in parts {
                    let packages = self.objects(Objects::each(Level::Package));
                    let within =
                        package.map(|package| nth(&packages, package, Level::Package)).transpose()?;
                    let mut units = self.objects(Objects::each(unit));
                    units.retain(|unit| within.as_ref().is_none_or(|within| within.contains(&unit.start)));
                    match cores {
                        None => spans.extend(units),
                        Some(cores) => cores
                            .iter()
                            .try_for_each(|&core| nth(&units, core, unit).map(|it| spans.push(it)))?,
                    }
                }
            }
            CpuSpec::Physical(cpus, level) => {
                let objects = self.objects(Objects::each(*level));
                for cpu in cpus {
                    let place = self.cpus.iter().position(|own| own == cpu).with_context(|| {
                        format!("CPU {cpu} is not among {}", Cpus::from_iter(self.cpus.iter().copied()))
                    })?;
                    spans.push(objects[self.object_at(*level, place)].clone());
                }
            }
        }
        Ok(self.numbers(spans))
    }
}

impl CpuSpec {
    pub fn cores(numbers: &[u32]) -> Self {
        Self::Logical(vec![(None, Some(numbers.into()))])
    }
}

/// Reads a rank file's `0-3`, `1:0,2`, `1:*` or `0:1;1:2`.
impl FromStr for CpuSpec {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut parts = Vec::new();
        for part in text.split(';') {
            let (packages, cores) =
                part.split_once(':').map_or((None, part), |(one, other)| (Some(one), other));
            let cores = cores.trim().trim_start_matches(['C', 'c']);
            let cores = (cores != "*").then(|| numbers(cores)).transpose()?;
            match packages
                .map(|list| numbers(list.trim().trim_start_matches(['S', 's', 'P', 'p'])))
                .transpose()?
            {
                None => parts.push((None, cores)),
                Some(packages) => {
                    ensure!(
                        packages.len() == 1 || cores.is_none(),
                        "'{part}' names cores of several packages"
                    );
                    parts.extend(packages.into_iter().map(|package| (Some(package), cores.clone())));
                }
            }
        }
        Ok(Self::Logical(parts))
    }
}

fn nth(objects: &[Span], number: u32, level: Level) -> Result<Span> {
    let missing = || format!("there is no {} {number}; the last is {}", level_name(level), objects.len() - 1);
    objects.get(number as usize).cloned().with_context(missing)
}

fn ends_of<T, K: PartialEq>(items: &[T], owner: impl Fn(&T) -> K) -> Vec<u32> {
    let runs = items.chunk_by(|a, b| owner(a) == owner(b));
    runs.scan(0, |end, run| {
        *end += run.len() as u32;
        Some(*end)
    })
    .collect()
}
