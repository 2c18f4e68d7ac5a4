//! Finding the ranks that can never go on.
//!
//! A rank is taken to be able to go on unless it keeps saying that it cannot. So one that computes, is
//! suspended or has a message on its way releases all who wait for it, and all who wait for those.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use ferry_control::note::{Need, Open, Stall, Waiting};

/// Markers sent in a spell's first beat are known to have been looked for by its second.
const BEATS: u32 = 2;

/// A wait whose traffic has no markers must last for longer than a sound network is ever silent.
const BEATS_IF_UNKNOWN: u32 = 15;

/// What to assume of a send that `--check` holds back.
#[derive(Clone, Copy, PartialEq)]
pub enum Held {
    Completes,
    Waits,
}

/// Ranks for which nothing is on its way, each with the needs of which any one would release it.
pub type Stalled = BTreeMap<u32, Vec<Need>>;

/// Each rank's spell and its beats at the last examination.
#[derive(Default)]
pub struct Detector(HashMap<u32, (u32, u32)>);

impl Detector {
    pub fn stalled(&mut self, waits: &BTreeMap<u32, Waiting>) -> Stalled {
        let stalls: HashMap<u32, &Stall> =
            waits.iter().filter_map(|(&rank, waiting)| Some((rank, waiting.stall.as_ref()?))).collect();
        let earlier = std::mem::replace(
            &mut self.0,
            stalls.iter().map(|(&rank, it)| (rank, (it.spell, it.beats))).collect(),
        );
        let served = being_served(&stalls);
        let stalled = |(&rank, stall): (&u32, &&Stall)| {
            let needs: Vec<_> =
                waits[&rank].threads.iter().flat_map(|(_, all)| all).map(|it| it.need).collect();
            let least = if needs.contains(&Need::Unknown) { BEATS_IF_UNKNOWN } else { BEATS };
            let persists =
                earlier.get(&rank).is_some_and(|&(spell, beats)| spell == stall.spell && beats < stall.beats);
            (persists && stall.beats >= least && !served.contains(&rank)).then_some((rank, needs))
        };
        stalls.iter().filter_map(stalled).collect()
    }
}

/// Those of `stalled` whom no rank that can go on will release.
pub fn knot(stalled: &Stalled, size: u32, held: Held) -> BTreeSet<u32> {
    let mut knot: BTreeSet<u32> = stalled.keys().copied().collect();
    let (mut waiting_for, mut waiting_for_any, mut free) =
        (HashMap::<u32, Vec<u32>>::new(), Vec::new(), Vec::new());
    for (&rank, needs) in stalled {
        for &need in needs {
            match need {
                Need::Nobody => free.push(rank),
                Need::Held(_) if held == Held::Completes => free.push(rank),
                Need::Rank(other) | Need::Held(other) if !knot.contains(&other) => free.push(rank),
                Need::Rank(other) | Need::Held(other) => waiting_for.entry(other).or_default().push(rank),
                Need::Anyone | Need::Unknown | Need::Finalize => waiting_for_any.push(rank),
            }
        }
    }
    if knot.len() < size as usize || !free.is_empty() {
        free.extend(waiting_for_any);
    }
    while let Some(rank) = free.pop() {
        knot.remove(&rank);
        free.extend(waiting_for.remove(&rank).unwrap_or_default());
    }
    let all_finalizing = knot.iter().all(|rank| stalled[rank] == [Need::Finalize]);
    if all_finalizing { BTreeSet::new() } else { knot }
}

/// The ranks that a marker has yet to reach, or that have a transfer whose other half has begun.
fn being_served(stalls: &HashMap<u32, &Stall>) -> HashSet<u32> {
    let each = || stalls.iter().map(|(&rank, &stall)| (rank, stall));
    let seen: HashSet<_> = each()
        .flat_map(|(to, stall)| stall.markers_seen.iter().map(move |&(from, count)| (from, to, count)))
        .collect();
    let open: HashSet<_> =
        each().flat_map(|(rank, stall)| stall.open.iter().map(move |&it| (rank, it))).collect();
    let mut served = HashSet::new();
    for (from, stall) in each() {
        served.extend(
            stall
                .markers_sent
                .iter()
                .filter(|&&(to, count)| !seen.contains(&(from, to, count)))
                .map(|&(to, _)| to),
        );
        for &send in stall.open.iter().filter(|it| it.sends) {
            let patterns = [(Some(from), send.tag), (Some(from), None), (None, send.tag), (None, None)];
            let receives = patterns.map(|(peer, tag)| Open { sends: false, peer, tag, ..send });
            if let Some(to) =
                send.peer.filter(|&to| receives.iter().any(|&receive| open.contains(&(to, receive))))
            {
                served.extend([from, to]);
            }
        }
    }
    served
}

#[cfg(test)]
mod tests {
    use ferry_control::note::{Awaited, Call};

    use super::*;

    /// Whether two ranks that wait for each other, and beat `step` times between examinations, are deadlocked.
    fn deadlocked(step: u32, change: impl Fn(&mut Stall, &mut Stall)) -> bool {
        let mut detector = Detector::default();
        let knots = [0, step].map(|more| {
            let new = || Stall {
                spell: 1,
                beats: 5 + more,
                markers_sent: vec![],
                markers_seen: vec![],
                open: vec![],
            };
            let (mut first, mut second) = (new(), new());
            change(&mut first, &mut second);
            let waiting = |(rank, stall): (u32, _)| {
                let awaited = Awaited {
                    call: Call { rank, site: None, text: String::new() },
                    need: Need::Rank(1 - rank),
                };
                (rank, Waiting { threads: vec![(0, vec![awaited])], stall: Some(stall) })
            };
            knot(&detector.stalled(&[(0, first), (1, second)].map(waiting).into()), 3, Held::Completes)
        });
        assert!(knots[0].is_empty(), "one look is never enough");
        !knots[1].is_empty()
    }

    #[test]
    fn a_slow_network_or_a_silent_rank_is_no_deadlock() {
        assert!(deadlocked(1, |_, _| {}));
        assert!(!deadlocked(0, |_, _| {}));
        assert!(!deadlocked(1, |first, second| (first.markers_sent, second.markers_seen) =
            (vec![(1, 2)], vec![(0, 1)])));
        assert!(deadlocked(1, |first, second| (first.markers_sent, second.markers_seen) =
            (vec![(1, 2)], vec![(0, 2)])));
        let send = Open { sends: true, context: 4, peer: Some(1), tag: Some(7) };
        for (tag, expected) in [(Some(7), false), (None, false), (Some(8), true)] {
            let receive = Open { sends: false, peer: None, tag, ..send };
            assert_eq!(
                deadlocked(1, |first, second| (first.open, second.open) = (vec![send], vec![receive])),
                expected
            );
        }
    }

    #[test]
    fn a_rank_that_runs_releases_those_who_could_hear_from_it() {
        let knot_of = |needs: &[&[Need]], size, held| {
            Vec::from_iter(knot(&(0..).zip(needs.iter().map(|it| it.to_vec())).collect(), size, held))
        };
        let (chain, wildcard) = (
            [&[Need::Rank(1)][..], &[Need::Rank(0), Need::Rank(2)]],
            [&[Need::Rank(1)][..], &[Need::Anyone]],
        );
        assert_eq!(knot_of(&chain, 3, Held::Waits), []);
        assert_eq!(knot_of(&wildcard, 3, Held::Waits), []);
        assert_eq!(knot_of(&wildcard, 2, Held::Waits), [0, 1]);
        assert_eq!(knot_of(&[&[Need::Held(1)], &[Need::Finalize]], 2, Held::Completes), []);
        assert_eq!(knot_of(&[&[Need::Held(1)], &[Need::Finalize]], 2, Held::Waits), [0, 1]);
        assert_eq!(knot_of(&[&[Need::Finalize], &[Need::Finalize]], 2, Held::Waits), []);
    }
}
