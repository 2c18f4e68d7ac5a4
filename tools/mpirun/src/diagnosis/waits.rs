//! Reports of what ranks are waiting for.

use std::collections::{BTreeMap, BTreeSet};

use ferry_control::note::{Awaited, Need, Waiting};

use super::places::{Place, Places};
use super::text;

type Waits = BTreeMap<u32, Waiting>;

/// A report has at most this many lines of waits, and names this many ranks of a cycle.
const MAX_LINES: usize = 32;

pub fn deadlock(places: &mut Places, waits: &Waits, knot: &BTreeSet<u32>) -> String {
    let remedy = "Check that each receive has a send with its rank, tag and communicator, and that every rank makes \
                  each collective call. Ranks that exchange data need MPI_Sendrecv, or MPI_Irecv before they wait.";
    let (heading, lines) = cycle(places, waits, knot);
    text::paragraph(&format!("error: deadlock{heading}"), lines.into_iter().chain([remedy.into()]))
}

/// The report of ranks that are stalled only while sends are held, and the places of those sends.
pub fn buffering(places: &mut Places, waits: &Waits, knot: &BTreeSet<u32>) -> (BTreeSet<Place>, String) {
    let remedy = "MPI_Send may wait for its receive, and does with longer messages. Use MPI_Sendrecv, or post the \
                  receive first with MPI_Irecv.";
    let held =
        knot.iter().flat_map(|rank| awaited(&waits[rank])).filter(|it| matches!(it.need, Need::Held(_)));
    let sends = held.map(|it| places.find(it.call.rank, it.call.site)).collect();
    let (heading, lines) = cycle(places, waits, knot);
    let heading = format!("error: the program works only because small sends are buffered{heading}");
    (sends, text::paragraph(&heading, lines.into_iter().chain([remedy.into()])))
}

/// What each of `size` ranks was doing, if any was waiting.
pub fn overview(places: &mut Places, waits: &Waits, size: u32) -> Option<String> {
    let mut lines = describe(places, waits, waits.keys().copied());
    if waits.len() < size as usize {
        let others = text::ranks((0..size).filter(|rank| !waits.contains_key(rank)));
        lines.push(format!("{others}: not waiting in an MPI call"));
    }
    (!waits.is_empty()).then(|| text::paragraph("what each rank was waiting for:", lines))
}

/// Who waits for whom, as the end of a heading, and the lines of those ranks and then of the others.
fn cycle(places: &mut Places, waits: &Waits, knot: &BTreeSet<u32>) -> (String, Vec<String>) {
    let next = |rank: &u32| {
        awaited(&waits[rank]).find_map(|it| {
            if let Need::Rank(other) | Need::Held(other) = it.need { Some(other) } else { None }
        })
    };
    let start = knot.iter().copied().find(|rank| next(rank).is_some());
    let mut passed = BTreeSet::new();
    let mut path: Vec<u32> =
        std::iter::successors(start, next).take_while(|&rank| passed.insert(rank)).collect();
    let closing = path.last().and_then(next);
    // Ranks that only lead into a cycle are not its cause.
    path.drain(..path.iter().position(|&rank| Some(rank) == closing).unwrap_or(0));

    let mut steps: Vec<_> = path.iter().take(MAX_LINES).map(|rank| format!("rank {rank}")).collect();
    steps.extend((path.len() > MAX_LINES).then(|| "...".into()));
    steps.extend(closing.map(|rank| format!("rank {rank}")));
    let heading = if steps.is_empty() { String::new() } else { format!(": {}", steps.join(" -> ")) };
    let on_path: BTreeSet<_> = path.iter().copied().collect();
    (heading, describe(places, waits, path.into_iter().chain(knot.difference(&on_path).copied())))
}

/// A line for each different wait among `ranks`, in their order.
fn describe(places: &mut Places, waits: &Waits, ranks: impl Iterator<Item = u32>) -> Vec<String> {
    let mut kinds = BTreeMap::<String, (usize, BTreeSet<u32>)>::new();
    for (order, rank) in ranks.enumerate() {
        for (site, all) in &waits[&rank].threads {
            let place = places.find(rank, Some(*site));
            let one = |Awaited { call, .. }: &Awaited| match places.find(rank, call.site) {
                start if start.is_known() && start != place => format!("{} ({start})", call.text),
                _ => call.text.clone(),
            };
            let all = all.iter().map(one).collect::<Vec<_>>().join(", or ");
            kinds
                .entry(format!("{place}: waiting for {all}"))
                .or_insert((order, BTreeSet::new()))
                .1
                .insert(rank);
        }
    }
    let mut kinds: Vec<_> = kinds.into_iter().collect();
    kinds.sort_by_key(|(_, (order, _))| *order);
    let rest: BTreeSet<_> =
        kinds.drain(MAX_LINES.min(kinds.len())..).flat_map(|(_, (_, ranks))| ranks).collect();
    let lines = kinds.into_iter().map(|(wait, (_, ranks))| format!("{}, {wait}", text::ranks(ranks)));
    lines.chain((!rest.is_empty()).then(|| format!("{}: waiting too", text::ranks(rest)))).collect()
}

fn awaited(waiting: &Waiting) -> impl Iterator<Item = &Awaited> {
    waiting.threads.iter().flat_map(|(_, all)| all)
}
