//! Scan and Exscan.

use ferry_core::coll::{ReadSpan, Span};

use crate::parts::segments;
use crate::rules::{SEGMENT, Scan};
use crate::team::Team;

/// Sets `out`, which may be the input, to the reduction of the ranks before this one and, if `is_inclusive`, of this one.
pub async fn scan<'c>(
    team: &Team<'c>,
    forced: Option<Scan>,
    out: Span<'c>,
    input: ReadSpan<'c>,
    is_inclusive: bool,
) {
    let (call, len) = (team.call, input.len());
    // What comes first lands in the result, unless that holds the input.
    let first = if team.rank > 0 && out.read_only() == input { call.scratch(len) } else { out };
    // The reduction of a run of ranks that ends at this one. The last rank of an Exscan has no use for it.
    let through = match is_inclusive {
        true => Some(out),
        false => (team.rank > 0 && team.rank + 1 < team.size).then(|| call.scratch(len)),
    };
    let mut value = input;
    match forced.unwrap_or_else(|| Scan::choose(team.size, len)) {
        // log p rounds of n bytes, each of which doubles the run.
        Scan::Doubling => {
            let mut spare = None;
            for distance in team.distances() {
                if team.rank + distance < team.size {
                    team.send(team.rank + distance, value);
                }
                if team.rank < distance {
                    continue;
                }
                let earlier =
                    if distance == 1 { first } else { *spare.get_or_insert_with(|| call.scratch(len)) };
                team.recv(team.rank - distance, earlier);
                team.settle().await;
                if let Some(through) = through {
                    call.combine(through, earlier, value).await;
                    value = through.read_only();
                }
                match is_inclusive {
                    true => {}
                    false if distance == 1 => out.copy_from(earlier),
                    false => call.combine(out, earlier, out).await,
                }
            }
        }
        // A pipeline through all ranks in turn: n bytes from each.
        Scan::Chain => {
            let segments = || segments(len, SEGMENT.next_multiple_of(call.element()));
            let receive = |range| (team.rank > 0).then(|| team.recv(team.rank - 1, first.slice(range)));
            for (arrival, range) in Vec::from_iter(segments().map(receive)).into_iter().zip(segments()) {
                let mut value = input.slice(range.clone());
                if let Some(arrival) = arrival {
                    call.until(arrival).await;
                    let earlier = first.slice(range.clone());
                    if let Some(through) = through.map(|through| through.slice(range.clone())) {
                        call.combine(through, earlier, value).await;
                        value = through.read_only();
                    }
                    if !is_inclusive {
                        out.slice(range).copy_from(earlier);
                    }
                }
                if team.rank + 1 < team.size {
                    team.send(team.rank + 1, value);
                }
            }
        }
    }
    if is_inclusive && team.rank == 0 {
        out.copy_from(input);
    }
    team.settle().await;
}
