//! The tables of time in each MPI function, and at each call site.

use std::collections::BTreeMap;
use std::time::Duration;

use ferry_control::note::Calls;

use super::Profiles;
use super::tables::bar;
use super::units::{escaped, percent, time};
use crate::diagnosis::places::Places;

/// Those with the most time are shown.
const MAX_ROWS: usize = 50;

/// The calls of all ranks, and the most time that one rank spent in them.
#[derive(Default)]
struct Total {
    calls: Calls,
    slowest: (Duration, u32),
}

type Totals = BTreeMap<String, Total>;

pub fn render(profiles: &Profiles, places: &mut Places) -> String {
    let (mut functions, mut sites) = (Totals::new(), Totals::new());
    for (&rank, profile) in profiles {
        let (mut own_functions, mut own_sites) = (BTreeMap::new(), BTreeMap::new());
        for &(site, calls) in &profile.sites {
            let place = places.find(rank, Some(site));
            // The progress thread is in no call of the program's.
            if let Some(function) = place.call() {
                *own_functions.entry(function.to_owned()).or_default() += calls;
                *own_sites.entry(place.to_string()).or_default() += calls;
            }
        }
        add(&mut functions, rank, own_functions);
        add(&mut sites, rank, own_sites);
    }
    let sampled = functions.values().any(|total| total.calls.is_estimate);
    let note = if sampled {
        "<p>A figure after ≈ comes in part from a sample of the short calls.</p>"
    } else {
        ""
    };
    [table("MPI functions", "Function", functions), table("Call sites", "Call", sites), note.into()].concat()
}

fn add(totals: &mut Totals, rank: u32, own: BTreeMap<String, Calls>) {
    for (name, calls) in own {
        let total = totals.entry(name).or_default();
        total.calls += calls;
        total.slowest = total.slowest.max((calls.time, rank));
    }
}

fn table(title: &str, subject: &str, totals: Totals) -> String {
    let whole: f64 = totals.values().map(|total| total.calls.time.as_secs_f64()).sum();
    let mut totals = Vec::from_iter(totals);
    totals.sort_by_key(|(_, total)| std::cmp::Reverse(total.calls.time));
    let row = |(name, Total { calls, slowest }): &(String, Total)| {
        let (about, part) = (if calls.is_estimate { "≈" } else { "" }, calls.time.as_secs_f64());
        format!(
            "<tr><td class=name>{}<td>{about}{}<td>{about}{}<td>{} on rank {}<td>{:.0}%<td class=third><div class=bar>{}</div>",
            escaped(name),
            calls.count,
            time(calls.time),
            time(slowest.0),
            slowest.1,
            percent(part, whole),
            bar("waiting", part, whole)
        )
    };
    let rows: String = totals.iter().take(MAX_ROWS).map(row).collect();
    format!(
        "<h2>{title}</h2><table><tr><th class=name>{subject}<th>Calls<th>Time, all ranks<th>Most on one rank<th>Share<th>{rows}</table>"
    )
}
