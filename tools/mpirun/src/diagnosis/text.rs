//! Small pieces of the reports' wording.

/// A list of ranks is cut after this many runs.
const MAX_RUNS: usize = 12;

/// Such as "rank 3" or "ranks 0-2, 5". The ranks come in order.
pub fn ranks(ranks: impl IntoIterator<Item = u32>) -> String {
    let ranks: Vec<u32> = ranks.into_iter().collect();
    let runs: Vec<_> = ranks.chunk_by(|one, next| one + 1 == *next).collect();
    let show = |run: &&[u32]| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    };
    let shown: Vec<_> = runs.iter().take(MAX_RUNS).map(show).collect();
    let rest: usize = runs.iter().skip(MAX_RUNS).map(|run| run.len()).sum();
    let more = if rest == 0 { String::new() } else { format!(" and {rest} more") };
    format!("rank{} {}{more}", if ranks.len() == 1 { "" } else { "s" }, shown.join(", "))
}

/// A heading with lines below it. A user's names cannot start a line, or command the terminal.
pub fn paragraph(heading: &str, lines: impl IntoIterator<Item = String>) -> String {
    let mut text = heading.to_owned();
    for line in lines {
        text.push_str("\n  ");
        line.chars()
            .for_each(|c| if c.is_control() { text.extend(c.escape_default()) } else { text.push(c) });
    }
    text
}
