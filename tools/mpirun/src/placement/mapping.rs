//! Which host each rank runs on.

use std::collections::VecDeque;

use anyhow::{Result, bail, ensure};
use ferry_sys::topology::Level;

use super::policy::Turn;
use super::{Demand, Offer};
use crate::plan::MAX_RANKS;

/// A host, and a number of its slots.
type Slots = (usize, u32);

/// The host of each rank of each program, in the order in which they were mapped. `count` gives a host's
/// objects of a level, and `load` has the ranks that each runs already.
pub fn assign(
    demands: &[Demand],
    count: impl Fn(usize, Level) -> u32,
    load: &[u32],
) -> Result<Vec<Vec<u32>>> {
    let mut load = load.to_vec();
    demands.iter().map(|demand| assign_one(demand, &count, &mut load)).collect()
}

fn assign_one(demand: &Demand, count: &impl Fn(usize, Level) -> u32, load: &mut [u32]) -> Result<Vec<u32>> {
    let map_by = &demand.policy.map_by;
    if demand.listed.is_some() {
        demand.offers.iter().for_each(|offer| load[offer.host as usize] += 1);
        return Ok(demand.offers.iter().map(|offer| offer.host).collect());
    }
    let mut offers = sized(demand, count, load.len());
    offers.retain(|&(host, slots)| slots > 0 && !(map_by.no_local && host == 0));
    ensure!(
        !offers.is_empty(),
        "no host has a slot{}",
        if map_by.no_local { " but mpirun's own" } else { "" }
    );
    let slots = offers.iter().fold(0u32, |sum, offer| sum.saturating_add(offer.1));
    let ranks = demand.ranks.unwrap_or(slots);
    let total = ranks.saturating_add(load.iter().sum());
    ensure!(total <= MAX_RANKS, "{total} ranks are over the limit of {MAX_RANKS}");

    let mut limit = vec![None; load.len()];
    for offer in &demand.offers {
        let limit = &mut limit[offer.host as usize];
        *limit = offer.max_slots.map(|most| most.saturating_add(limit.unwrap_or(0))).or(*limit);
    }
    let spanned = demand.policy.mapped().filter(|_| map_by.span);
    let by_host = map_by.turn == Some(Turn::Node);
    let turn = |host| match spanned {
        Some(objects) => count(host, objects.level).div_ceil(objects.run),
        None if by_host => 1,
        None => u32::MAX,
    };
    let mut mapper = Mapper { load, limit, wanted: ranks as usize, hosts: Vec::new() };
    if by_host || spanned.is_some() || map_by.oversubscribe == Some(true) {
        offers = mapper.merged(&offers);
    }
    let free = mapper.still_free(&offers);
    if free.iter().map(|&(_, slots)| u64::from(slots)).sum::<u64>() < ranks.into() {
        match map_by.oversubscribe {
            Some(false) => bail!("{ranks} ranks do not fit in {slots} slots with NOOVERSUBSCRIBE"),
            Some(true) => return mapper.oversubscribe(if by_host { &[] } else { &free }, &offers, by_host),
            None => {}
        }
    }
    mapper.place(&free, turn);
    // As MPICH does, go through the slots again.
    while mapper.hosts.len() < mapper.wanted {
        ensure!(mapper.place(&offers, turn), "{ranks} ranks do not fit in the hosts' max_slots");
    }
    Ok(mapper.hosts)
}

/// Hosts with their numbers of slots.
fn sized(demand: &Demand, count: &impl Fn(usize, Level) -> u32, hosts: usize) -> Vec<Slots> {
    let (map_by, mut seen) = (&demand.policy.map_by, vec![false; hosts]);
    let cores =
        |host| map_by.core_list.as_ref().map_or(count(host, demand.policy.unit()), |list| list.len() as u32);
    let size = |offer: &Offer| {
        let host = offer.host as usize;
        match map_by.per_object {
            Some(_) if offer.slots == Some(0) || std::mem::replace(&mut seen[host], true) => (host, 0),
            Some((each, level)) => (host, each.saturating_mul(count(host, level))),
            None => (host, offer.slots.unwrap_or((cores(host) / map_by.cores.unwrap_or(1)).max(1))),
        }
    };
    demand.offers.iter().map(size).collect()
}

struct Mapper<'a> {
    /// The ranks on each host, earlier programs' included.
    load: &'a mut [u32],
    limit: Vec<Option<u32>>,
    wanted: usize,
    hosts: Vec<u32>,
}

impl Mapper<'_> {
    /// The slots that earlier programs left.
    fn still_free(&self, offers: &[Slots]) -> Vec<Slots> {
        let mut used = self.load.to_vec();
        let subtract = |&(host, slots): &Slots| {
            let taken = slots.min(used[host]);
            used[host] -= taken;
            (host, slots - taken)
        };
        offers.iter().map(subtract).collect()
    }

    /// Goes once through the slots, taking up to `turn` from a host at a time. Says whether it placed any rank.
    fn place(&mut self, offers: &[Slots], turn: impl Fn(usize) -> u32) -> bool {
        let before = self.hosts.len();
        let mut queue = VecDeque::from_iter(offers.iter().copied());
        while self.hosts.len() < self.wanted
            && let Some((host, slots)) = queue.pop_front()
        {
            let room =
                self.limit[host].map_or(slots, |limit| slots.min(limit.saturating_sub(self.load[host])));
            let taken = room.min(turn(host)).min((self.wanted - self.hosts.len()) as u32);
            self.load[host] += taken;
            self.hosts.extend(std::iter::repeat_n(host as u32, taken as usize));
            queue.extend((taken < room).then_some((host, room - taken)));
        }
        self.hosts.len() > before
    }

    /// As Open MPI does, fills the `free` slots and spreads the other ranks evenly over the hosts.
    fn oversubscribe(mut self, free: &[Slots], offers: &[Slots], by_host: bool) -> Result<Vec<u32>> {
        self.place(free, |_| u32::MAX);
        self.place(&Vec::from_iter(offers.iter().map(|&(host, _)| (host, u32::MAX))), |_| 1);
        ensure!(self.hosts.len() == self.wanted, "{} ranks do not fit in the hosts' max_slots", self.wanted);
        if !by_host {
            let mut order = vec![0; self.load.len()];
            offers.iter().enumerate().for_each(|(index, &(host, _))| order[host] = index);
            self.hosts.sort_by_key(|&host| order[host as usize]);
        }
        Ok(self.hosts)
    }

    /// Moves all of a host's slots to its first mention.
    fn merged(&self, offers: &[Slots]) -> Vec<Slots> {
        let mut total = vec![0u32; self.load.len()];
        offers.iter().for_each(|&(host, slots)| total[host] = total[host].saturating_add(slots));
        let moved = offers.iter().map(|&(host, _)| (host, std::mem::take(&mut total[host])));
        moved.filter(|&(_, slots)| slots > 0).collect()
    }
}
