//! Text and numbers as the page shows them.

use std::time::Duration;

/// `text` as it is, whether in an element or in an attribute.
pub fn escaped(text: &str) -> String {
    let mut html = String::new();
    for c in text.chars() {
        match c {
            '&' | '<' | '>' | '"' | '\'' => html += &format!("&#{};", u32::from(c)),
            _ if c.is_control() => html.extend(c.escape_default()),
            _ => html.push(c),
        }
    }
    html
}

pub fn bytes(count: u64) -> String {
    let step = count.max(1).ilog2() / 10;
    let (unit, value) = (
        ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"][step as usize],
        count as f64 / (1u64 << (10 * step)) as f64,
    );
    if value.fract() == 0.0 { format!("{value} {unit}") } else { format!("{value:.1} {unit}") }
}

pub fn time(duration: Duration) -> String {
    format!("{duration:.1?}")
}

/// What share of `whole` is `part`, in hundredths.
pub fn percent(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { 100.0 * part / whole } else { 0.0 }
}
