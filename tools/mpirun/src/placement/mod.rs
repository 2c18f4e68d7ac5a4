//! Where ranks run: each is mapped to a host and an object there, given its rank, and bound to CPUs.
//!
//! Where a placement is asked for, it is the one that Open MPI 5 gives.

mod binding;
pub mod listed;
mod machine;
pub mod mapping;
mod policy;
mod ranking;

use std::collections::{BTreeMap, HashMap};

use anyhow::{Context, Result};

use self::binding::{Host, Location};
pub use self::machine::Machine;
pub use self::policy::{BindTo, MapBy, Objects, Policy, RankBy, Turn, level_name, numbers};
use crate::message::Bindings;

/// Slots that a program may use.
#[derive(Clone, Debug, PartialEq)]
pub struct Offer {
    pub host: u32,
    /// `None` means one for each core.
    pub slots: Option<u32>,
    pub max_slots: Option<u32>,
    /// What the host file has in place of `--bind-to`.
    pub bind_to: Option<BindTo>,
}

/// What one program needs.
#[derive(Clone, Debug)]
pub struct Demand {
    /// `None` means one in each slot.
    pub ranks: Option<u32>,
    pub offers: Vec<Offer>,
    /// Set if there is an offer for each rank in turn. It has the CPUs of those that were given some.
    pub listed: Option<Vec<Option<listed::Pin>>>,
    pub policy: Policy,
    /// How many threads each rank is known to run.
    pub threads: u32,
}

/// Where all of a job's ranks run.
pub struct Placement {
    /// Of each rank.
    pub hosts: Vec<u32>,
    /// The rank after the last of each program.
    pub ends: Vec<u32>,
    /// For each host.
    pub bindings: Vec<Bindings>,
}

/// Places ranks on hosts that have these `names`, and already run `load` ranks.
pub fn place(demands: &[Demand], machines: &[Machine], names: &[String], load: &[u32]) -> Result<Placement> {
    let mapped = mapping::assign(demands, |host, level| machines[host].count(level), load)?;
    let mut hosts: Vec<_> =
        machines.iter().zip(load).map(|(machine, &load)| Host::new(machine, load)).collect();
    let (mut ranks, mut ends, mut wishes) = (Vec::new(), Vec::new(), vec![Vec::new(); hosts.len()]);
    for (demand, mapped) in demands.iter().zip(mapped) {
        for (host, location) in ranking::sort(locate(demand, &mapped, &mut hosts, names)?, &demand.policy) {
            ranks.push(host);
            wishes[host as usize].push(location.wish);
        }
        ends.push(ranks.len() as u32);
    }
    let bindings = hosts.iter().zip(wishes).map(|(host, wishes)| host.bind(wishes)).collect();
    Ok(Placement { hosts: ranks, ends, bindings })
}

/// Finds a location for each of a program's processes on the host that it was `mapped` to.
fn locate(
    demand: &Demand,
    mapped: &[u32],
    hosts: &mut [Host],
    names: &[String],
) -> Result<Vec<(u32, Location)>> {
    let on = |host: u32| format!("on host {}", names[host as usize]);
    let (mut locations, mut unpinned) = (vec![None; mapped.len()], BTreeMap::<u32, Vec<usize>>::new());
    for (index, &host) in mapped.iter().enumerate() {
        match demand.listed.as_ref().and_then(|pins| pins[index].as_ref()) {
            None => unpinned.entry(host).or_default().push(index),
            Some(pin) => {
                let location = hosts[host as usize].pin(&pin.cpus, &demand.policy);
                locations[index] = Some(location.with_context(|| format!("{}: {}", pin.origin, on(host)))?);
            }
        }
    }
    let own_bindings: HashMap<_, _> =
        demand.offers.iter().filter_map(|offer| Some((offer.host, offer.bind_to.as_ref()?))).collect();
    for (host, indices) in unpinned {
        let own =
            own_bindings.get(&host).map(|&to| Policy { bind_to: Some(to.clone()), ..demand.policy.clone() });
        let policy = own.as_ref().unwrap_or(&demand.policy);
        let found =
            hosts[host as usize].place(indices.len(), policy, demand.threads).with_context(|| on(host))?;
        indices.into_iter().zip(found).for_each(|(index, location)| locations[index] = Some(location));
    }
    Ok(mapped.iter().copied().zip(locations.into_iter().flatten()).collect())
}
