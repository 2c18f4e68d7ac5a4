//! The tables of time, of message sizes and of communicators.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use ferry_control::note::{Profile, Traffic};

use super::units::{bytes, escaped, percent, time};
use super::{Bands, Profiles};

/// The busiest are shown.
const MAX_COMMUNICATORS: usize = 50;

pub fn times(bands: Bands, hosts: &[&str], profiles: &Profiles) -> String {
    let longest = profiles.values().map(|profile| profile.elapsed).max().unwrap_or_default().as_secs_f64();
    let row = |band| {
        let ranks = bands.first(band)..bands.first(band + 1);
        let members: Vec<_> = profiles.range(ranks.clone()).map(|(_, profile)| profile).collect();
        let mean = |part: fn(&Profile) -> Duration| {
            members.iter().map(|it| part(it)).sum::<Duration>().checked_div(members.len() as u32)
        };
        let (elapsed, waiting) = (mean(|it| it.elapsed)?, mean(|it| it.in_calls)?);
        let computing = elapsed.saturating_sub(waiting);
        let on: BTreeSet<_> = ranks.map(|rank| hosts[rank as usize]).collect();
        let on = if on.len() == 1 { escaped(on.first()?) } else { format!("{} hosts", on.len()) };
        let bar = [("computing", computing), ("waiting", waiting)]
            .map(|(class, it)| bar(class, it.as_secs_f64(), longest));
        Some(format!(
            "<tr><td>{}<td class=name>{on}<td>{}<td>{}<td>{:.0}%<td class=wide><div class=bar>{}</div>",
            bands.name(band),
            time(computing),
            time(waiting),
            percent(waiting.as_secs_f64(), elapsed.as_secs_f64()),
            bar.concat()
        ))
    };
    format!(
        "<h2>Time</h2><p><span class='key computing'></span>Computing, outside MPI\
         <span class='key waiting'></span>Waiting and communicating, inside MPI calls</p>\
         <table><tr><th>Rank<th class=name>Host<th>Computing<th>Waiting<th>Share<th>{}</table>",
        (0..bands.count()).filter_map(row).collect::<String>()
    )
}

pub fn sizes(profiles: &Profiles) -> String {
    let mut totals = BTreeMap::<usize, Traffic>::new();
    for (bits, traffic) in profiles.values().flat_map(|profile| profile.sizes.iter().enumerate()) {
        *totals.entry(bits).or_default() += *traffic;
    }
    let most = totals.values().map(|traffic| traffic.messages).max().unwrap_or(0);
    let row = |(&bits, &Traffic { messages, bytes: amount }): (&usize, &Traffic)| {
        let range = if bits == 0 {
            "empty".into()
        } else {
            format!("{} to under {}", bytes(1 << (bits - 1)), bytes(1 << bits))
        };
        let bar = bar("computing", messages as f64, most as f64);
        format!("<tr><td>{range}<td>{messages}<td>{}<td class=wide><div class=bar>{bar}</div>", bytes(amount))
    };
    let rows: String = totals.iter().filter(|(_, traffic)| traffic.messages != 0).map(row).collect();
    format!("<h2>Message sizes</h2><table><tr><th>Size<th>Messages<th>Data<th>{rows}</table>")
}

pub fn communicators(profiles: &Profiles) -> String {
    let mut totals = BTreeMap::<&str, (Traffic, u64)>::new();
    for (name, traffic, collectives) in profiles.values().flat_map(|profile| &profile.communicators) {
        let total = totals.entry(name).or_default();
        total.0 += *traffic;
        total.1 += collectives;
    }
    let mut totals = Vec::from_iter(totals);
    totals.sort_by_key(|&(_, (traffic, collectives))| std::cmp::Reverse((traffic.bytes, collectives)));
    let row = |(name, (traffic, collectives)): &(&str, (Traffic, u64))| {
        format!(
            "<tr><td class=name>{}<td>{}<td>{}<td>{collectives}",
            escaped(name),
            traffic.messages,
            bytes(traffic.bytes)
        )
    };
    let rows: String = totals.iter().take(MAX_COMMUNICATORS).map(row).collect();
    format!(
        "<h2>Communicators</h2><table><tr><th class=name>Name<th>Messages<th>Data<th>Collective calls{rows}</table>"
    )
}

pub fn bar(class: &str, part: f64, whole: f64) -> String {
    format!("<span class={class} style='width:{:.1}%'></span>", percent(part, whole))
}
