//! The two maps of pairs of ranks: how much they send, and over which transport.

use std::collections::{BTreeMap, BTreeSet};

use ferry_control::note::Traffic;

use super::units::{bytes, escaped};
use super::{Bands, Profiles};

/// The side of a map, and the room for its labels, in the picture's units.
const SIDE: f64 = 448.0;
const MARGIN: f64 = 52.0;

/// With more rows than this, a cell has no room for its figure.
const MAX_LABELLED: u32 = 7;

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
    let most = cells.values().map(|cell| cell.traffic.bytes).max().unwrap_or(0).max(1);
    // On a logarithmic scale, a few short messages would leave all the heavy pairs looking alike.
    let share = |amount: u64| (amount as f64 / most as f64).sqrt();
    let color =
        |amount| format!("hsl({:.0},90%,{:.0}%)", 54.0 - 64.0 * share(amount), 84.0 - 60.0 * share(amount));
    let scale = BTreeSet::from([64, 8, 3, 1].map(|divisor| most / divisor));
    let keys: String = scale.into_iter().map(|amount| key(&color(amount), &bytes(amount))).collect();
    let figure = |cell: &Cell| {
        let class = if share(cell.traffic.bytes) > 0.6 { "figure light" } else { "figure" };
        (bands.count() <= MAX_LABELLED).then(|| (class, bytes(cell.traffic.bytes)))
    };
    let map = map(bands, cells, |cell| color(cell.traffic.bytes), figure);
    format!("<h2>Traffic between ranks</h2><p>{keys}</p>{map}")
}

fn transports(bands: Bands, cells: &Cells) -> String {
    let names: BTreeSet<_> = cells.values().map(Cell::transport).collect();
    let colors: BTreeMap<_, _> = names.into_iter().zip(TRANSPORT_COLORS.iter().cycle()).collect();
    let keys: String = colors.iter().map(|(name, color)| key(color, name)).collect();
    let map = map(bands, cells, |cell| colors[&cell.transport()].to_string(), |_| None);
    format!("<h2>Transport of each pair</h2><p>{keys}&nbsp;</p>{map}")
}

/// `figure` gives the class and the text of what is written in a cell.
fn map(
    bands: Bands,
    cells: &Cells,
    color: impl Fn(&Cell) -> String,
    figure: impl Fn(&Cell) -> Option<(&'static str, String)>,
) -> String {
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
        if let Some((class, text)) = figure(cell) {
            let (x, y) = (x + side / 2.0, y + side / 2.0);
            svg += &format!("<text class='{class}' x={x:.1} y={y:.1} dy='.35em'>{text}</text>");
        }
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
