//! The order in which the processes of a program get their ranks.

use std::collections::HashMap;

use super::binding::Location;
use super::policy::{Policy, RankBy};

/// Sorts processes, each with its host, from the order in which they were mapped into that of their ranks.
pub fn sort(processes: Vec<(u32, Location)>, policy: &Policy) -> Vec<(u32, Location)> {
    let spanning = policy.map_by.span.then_some(RankBy::Object { level: None, span: true });
    let Some(order) = policy.rank_by.or(spanning) else { return fill_in_place(processes) };
    let (mut hosts, mut on_host, mut on_object) = (HashMap::new(), HashMap::new(), HashMap::new());
    let mut keyed = Vec::new();
    for (host, location) in processes {
        let seen = hosts.len();
        let place = *hosts.entry(host).or_insert(seen);
        let (nth, turn) = (count(&mut on_host, host), count(&mut on_object, (host, location.ranked)));
        let key = match order {
            RankBy::Slot => [place, nth, 0],
            RankBy::Node => [nth, place, 0],
            RankBy::Fill => [place, location.mapped, nth],
            RankBy::Object { span: false, .. } => [place, turn, location.ranked],
            RankBy::Object { span: true, .. } => [turn, place, location.ranked],
        };
        keyed.push((key, (host, location)));
    }
    keyed.sort_by_key(|&(key, _)| key);
    keyed.into_iter().map(|(_, process)| process).collect()
}

/// Keeps the order of the hosts, and gives neighbouring ranks of each to the same object.
fn fill_in_place(processes: Vec<(u32, Location)>) -> Vec<(u32, Location)> {
    let hosts: Vec<_> = processes.iter().map(|&(host, _)| host).collect();
    let mut locations = HashMap::<u32, Vec<Location>>::new();
    processes.into_iter().for_each(|(host, location)| locations.entry(host).or_default().push(location));
    for locations in locations.values_mut() {
        locations.sort_by_key(|location| location.mapped);
        locations.reverse();
    }
    hosts.into_iter().filter_map(|host| Some((host, locations.get_mut(&host)?.pop()?))).collect()
}

/// How often `key` has been counted before.
fn count<K: Eq + std::hash::Hash>(counts: &mut HashMap<K, usize>, key: K) -> usize {
    let count = counts.entry(key).or_default();
    *count += 1;
    *count - 1
}
