//! Which processors each of a host's ranks runs on.

use anyhow::Result;

use crate::message::{Binding, JobSpec};
use crate::topology::{Cpus, Level};

/// The outcome for one host.
#[derive(Debug, PartialEq)]
pub struct Bindings {
    /// For each rank; `None` leaves it unbound.
    pub cpus: Vec<Option<Cpus>>,
    /// Whether binding put more ranks on some processors than there are of them.
    pub shared: bool,
}

/// Binds the given ranks of a job within this process's affinity mask.
pub fn bind(spec: &JobSpec, ranks: &[u32]) -> Result<Bindings> {
    if spec.binding.level == Some(Level::Host) {
        return Ok(Bindings { cpus: vec![None; ranks.len()], shared: false });
    }
    let allowed = Cpus::allowed()?;
    let threads = |&rank: &u32| openmp_threads(spec, rank).unwrap_or(1);
    let widths: Vec<_> =
        ranks.iter().map(|rank| spec.binding.cores.unwrap_or_else(|| threads(rank))).collect();
    Ok(choose(&spec.binding, &widths, |level| allowed.groups(level)))
}

/// `widths` has the number of cores that each rank wants.
fn choose(binding: &Binding, widths: &[u32], groups: impl Fn(Level) -> Vec<Cpus>) -> Bindings {
    let cores = groups(binding.unit);
    if binding.level.is_none() && widths.iter().map(|&width| width as usize).sum::<usize>() > cores.len() {
        return Bindings { cpus: vec![None; widths.len()], shared: false };
    }
    // Ranks spread over large objects are bound to those, unless they were given cores.
    let level = binding.level.or(binding.spread.filter(|_| binding.cores.is_none())).unwrap_or(binding.unit);
    let targets = if level > binding.unit { groups(level) } else { cores.clone() };
    let mut domains: Vec<_> = groups(binding.spread.unwrap_or(Level::Host))
        .iter()
        .map(|domain| cores.iter().filter(|core| !core.0.is_disjoint(&domain.0)).collect::<Vec<_>>())
        .map(|cores| (cores.len(), cores.into_iter().cycle()))
        .collect();

    let mut cpus = Vec::new();
    for (index, &width) in widths.iter().enumerate() {
        let domain = index / binding.run as usize % domains.len();
        let (available, next_cores) = &mut domains[domain];
        let own =
            next_cores.take((width as usize).min(*available)).flat_map(|core| &core.0).copied().collect();
        let around = targets.iter().filter(|target| !target.0.is_disjoint(&own));
        cpus.push(Some(Cpus(around.flat_map(|target| &target.0).copied().collect())));
    }
    let overfull = |set: &Cpus| cpus.iter().flatten().filter(|&other| other == set).count() > set.0.len();
    Bindings { shared: cpus.iter().flatten().any(overfull), cpus }
}

/// A rank that is going to run OpenMP threads needs a core for each.
fn openmp_threads(spec: &JobSpec, rank: u32) -> Option<u32> {
    let (program, _) = spec.programs.iter().find(|&&(_, end)| rank < end)?;
    let value = spec.variable(program, "OMP_NUM_THREADS")?;
    value.to_str()?.split(',').next()?.trim().parse().ok().filter(|&threads| threads > 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    const DEFAULT: Binding =
        Binding { unit: Level::Core, cores: None, spread: None, run: 1, level: None, report: false };

    /// On two packages of two cores, whose second threads are numbered 4 to 7.
    fn bound(binding: Binding, widths: &[u32]) -> String {
        let groups = |level| {
            let lists = match level {
                Level::Thread => "0 1 2 3 4 5 6 7",
                Level::Core => "0,4 1,5 2,6 3,7",
                Level::Host => "0-7",
                _ => "0-1,4-5 2-3,6-7",
            };
            lists.split(' ').map(|list| list.parse().unwrap()).collect()
        };
        let bindings = choose(&binding, widths, groups);
        let sets = bindings.cpus.iter().map(|cpus| cpus.as_ref().map_or("-".to_owned(), Cpus::to_string));
        sets.chain(bindings.shared.then(|| "shared".to_owned())).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn ranks_get_whole_cores_while_there_are_enough() {
        assert_eq!(bound(DEFAULT, &[1, 1, 1]), "0,4 1,5 2,6");
        assert_eq!(bound(DEFAULT, &[2, 2]), "0-1,4-5 2-3,6-7");
        assert_eq!(bound(DEFAULT, &[1; 5]), "- - - - -");
        assert_eq!(bound(DEFAULT, &[3, 3]), "- -");
    }

    #[test]
    fn binding_that_was_asked_for_wraps_around() {
        let to_core = Binding { level: Some(Level::Core), ..DEFAULT };
        assert_eq!(bound(to_core, &[1; 5]), "0,4 1,5 2,6 3,7 0,4");
        assert!(bound(to_core, &[1; 9]).ends_with("shared"));
        assert_eq!(bound(Binding { unit: Level::Thread, ..DEFAULT }, &[1; 5]), "0 1 2 3 4");
    }

    #[test]
    fn ranks_spread_over_packages() {
        let spread = Binding { spread: Some(Level::Package), ..DEFAULT };
        assert_eq!(bound(spread, &[1, 1]), "0-1,4-5 2-3,6-7");
        assert_eq!(bound(Binding { level: Some(Level::Core), ..spread }, &[1; 4]), "0,4 2,6 1,5 3,7");
        assert_eq!(bound(Binding { cores: Some(1), run: 2, ..spread }, &[1; 4]), "0,4 1,5 2,6 3,7");
        assert_eq!(bound(Binding { level: Some(Level::Package), ..DEFAULT }, &[1, 1]), "0-1,4-5 0-1,4-5");
    }
}
