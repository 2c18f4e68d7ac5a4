//! The two maps of pairs of ranks: how much they send, and over which transport.

use std::collections::{BTreeMap, BTreeSet};

use ferry_control::note::Traffic;

use super::units::{bytes, escaped};
use super::{Bands, Profiles};

/// The side of a map, and the room for its labels, in the picture's units.
const SIDE: f64 = 448.0;
const MARGIN: f64 = 52.0;

/// They stay apart for readers who confuse red and green.
const TRANSPORT_COLORS: [&str; 6] = ["#2b6cb0", "#e8912d", "#009e73", "#cc79a7", "#56b4e9", "#555"];

/// What the ranks of one band sent to those of another.
#[derive(Default)]
struct Cell<'a> {
    traffic: Traffic,
    transports: BTreeSet<&'a str>,
}

type Cells<'a> = BTreeMap<(u32, u32), Cell<'a>>;

pub fn render(bands: Bands, profiles: &Profiles) -> String {
    let mut cells = Cells::new();
    for (&from, profile) in profiles {
        // A process of another job has no place on the map.
        for (to, traffic, transport) in profile.links.iter().filter(|link| link.0 < bands.ranks) {
            let cell = cells.entry((bands.of(from), bands.of(*to))).or_default();
            cell.traffic += *traffic;
            cell.transports.insert(transport);
        }
    }
    format!(
        "<div class=pair><section>{}</section><section>{}</section></div>",
        heat(bands, &cells),
        transports(bands, &cells)
    )
}

fn heat(bands: Bands, cells: &Cells) -> String {
    let amounts = || cells.values().map(|cell| cell.traffic.bytes.max(1));
    let (least, most) = (amounts().min().unwrap_or(1), amounts().max().unwrap_or(1));
    let color = |amount: u64| {
        let share = if least == most {
            1.0
        } else {
            (amount.max(1) as f64 / least as f64).log(most as f64 / least as f64)
        };
        format!("hsl({:.0},90%,{:.0}%)", 48.0 - 48.0 * share, 76.0 - 46.0 * share)
    };
    let scale: BTreeSet<_> = (0..4)
        .map(|step| (least as f64 * (most as f64 / least as f64).powf(f64::from(step) / 3.0)).round() as u64)
        .collect();
    let keys: String = scale.into_iter().map(|amount| key(&color(amount), &bytes(amount))).collect();
    let map = map(bands, cells, |cell| color(cell.traffic.bytes));
    format!("<h2>Traffic between ranks</h2><p>{keys}</p>{map}")
}

fn transports(bands: Bands, cells: &Cells) -> String {
    let names: BTreeSet<_> = cells.values().map(Cell::transport).collect();
    let colors: BTreeMap<_, _> = names.into_iter().zip(TRANSPORT_COLORS.iter().cycle()).collect();
    let keys: String = colors.iter().map(|(name, color)| key(color, name)).collect();
    let map = map(bands, cells, |cell| colors[&cell.transport()].to_string());
    format!("<h2>Transport of each pair</h2><p>{keys}&nbsp;</p>{map}")
}

fn map(bands: Bands, cells: &Cells, color: impl Fn(&Cell) -> String) -> String {
    let (count, whole, middle) = (bands.count(), MARGIN + SIDE, MARGIN + SIDE / 2.0);
    let step = SIDE / f64::from(count);
    let at = |band: u32| MARGIN + step * f64::from(band);
    let mut svg = format!(
        "<svg viewBox='0 0 {whole} {whole}' role=img><rect x={MARGIN} y={MARGIN} width={SIDE} height={SIDE} fill='#f1f4f8'/>\
         <text x={middle} y=20 text-anchor=middle>to rank</text>\
         <text transform='translate(12 {middle}) rotate(-90)' text-anchor=middle>from rank</text>"
    );
    for band in (0..count).step_by(count.div_ceil(8).next_power_of_two() as usize) {
        let (rank, center, edge) = (bands.first(band), at(band) + step / 2.0, MARGIN - 6.0);
        svg += &format!(
            "<text x={center:.1} y={edge} text-anchor=middle>{rank}</text>\
             <text x={edge} y={center:.1} dy='.35em' text-anchor=end>{rank}</text>"
        );
    }
    for (&(from, to), cell) in cells {
        let (x, y, side, Traffic { messages, bytes: amount }) =
            (at(to), at(from), step - (step / 12.0).min(2.0), cell.traffic);
        let (from, to, over) = (bands.name(from), bands.name(to), escaped(&cell.transport()));
        svg += &format!(
            "<rect data-pair x={x:.1} y={y:.1} width={side:.1} height={side:.1} fill='{}'>\
             <title>{from} to {to}: {} in {messages} messages over {over}</title></rect>",
            color(cell),
            bytes(amount)
        );
    }
    svg + "</svg>"
}

fn key(color: &str, label: &str) -> String {
    format!("<span class=key style='background:{color}'></span>{}", escaped(label))
}

impl Cell<'_> {
    fn transport(&self) -> String {
        Vec::from_iter(self.transports.iter().copied()).join(" and ")
    }
}
