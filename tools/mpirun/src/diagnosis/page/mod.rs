//! The page of `--profile`. It has no script and loads nothing.

mod calls;
mod maps;
mod tables;
mod units;

use std::collections::BTreeMap;

use ferry_control::note::{Profile, Traffic};

use self::units::{bytes, escaped, percent, time};
use super::places::Places;

type Profiles = BTreeMap<u32, Profile>;

/// A larger job's ranks are shown in groups, so that the page stays small and its cells visible.
const MAX_BANDS: u32 = 128;

/// The job's ranks, in runs of one width.
#[derive(Clone, Copy)]
struct Bands {
    ranks: u32,
    width: u32,
}

/// `hosts` has each rank's.
pub fn render(command: &str, hosts: &[&str], profiles: &Profiles, places: &mut Places) -> String {
    let ranks = hosts.len() as u32;
    let (bands, command) = (Bands { ranks, width: ranks.div_ceil(MAX_BANDS) }, escaped(command));
    format!(
        "<!doctype html><html lang=en><meta charset=utf-8>\
         <meta http-equiv=Content-Security-Policy content=\"default-src 'none'; style-src 'unsafe-inline'\">\
         <meta name=viewport content='width=device-width'><title>Profile of {command}</title><style>{}</style>\n\
         <h1>{command}</h1><p>{}</p>\n{}\n\
         <p>Point at a cell for its figures. Collective and one-sided calls are counted only where they send messages, \
         and not where they use shared memory directly.</p>\n\
         <div class=pair><section>{}</section><section>{}</section></div>\n{}\n{}\n</html>\n",
        include_str!("style.css"),
        summary(bands, profiles),
        maps::render(bands, profiles),
        tables::sizes(profiles),
        tables::communicators(profiles),
        calls::render(profiles, places),
        tables::times(bands, hosts, profiles),
    )
}

fn summary(bands: Bands, profiles: &Profiles) -> String {
    let mut sent = Traffic::default();
    profiles.values().flat_map(|profile| &profile.sizes).for_each(|&traffic| sent += traffic);
    let seconds =
        |part: fn(&Profile) -> std::time::Duration| profiles.values().map(|it| part(it).as_secs_f64()).sum();
    let mut text = format!(
        "{} rank{} ran for {}, spent {:.0}% of that in MPI, and sent {} in {} messages.",
        bands.ranks,
        if bands.ranks == 1 { "" } else { "s" },
        time(profiles.values().map(|profile| profile.elapsed).max().unwrap_or_default()),
        percent(seconds(|it| it.in_calls), seconds(|it| it.elapsed)),
        bytes(sent.bytes),
        sent.messages
    );
    if profiles.len() < bands.ranks as usize {
        text += &format!(" Only the {} that finished MPI_Finalize are counted.", profiles.len());
    }
    if bands.width > 1 {
        text += &format!(
            " Ranks are shown {} at a time, with their summed traffic and their mean times.",
            bands.width
        );
    }
    text
}

impl Bands {
    fn count(self) -> u32 {
        self.ranks.div_ceil(self.width)
    }

    fn of(self, rank: u32) -> u32 {
        rank / self.width
    }

    fn first(self, band: u32) -> u32 {
        (band * self.width).min(self.ranks)
    }

    fn name(self, band: u32) -> String {
        let (first, last) = (self.first(band), self.first(band + 1) - 1);
        if first == last { first.to_string() } else { format!("{first}-{last}") }
    }
}
