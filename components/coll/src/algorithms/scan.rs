//! Scan and Exscan.

use ferry_core::coll::{ReadSpan, Span};

use crate::parts::segments;
use crate::rules::{SEGMENT, Scan};
use crate::team::Team;

/// Sets `through` to the reduction of the ranks up to this one, and `before`, if there is one, to that
/// of the ranks before it. Either may be the input.
pub async fn scan<'c>(
    team: &Team<'c>,
    forced: Option<Scan>,
    through: Span<'c>,
    before: Option<Span<'c>>,
    input: ReadSpan<'c>,
) {
    let (call, len) = (team.call, input.len());
    through.copy_from(input);
    match forced.unwrap_or_else(|| Scan::choose(team.size, len)) {
        // log p rounds of n bytes, each of which doubles the run of ranks that `through` covers.
        Scan::Doubling => {
            let earlier = call.scratch(len);
            for distance in team.distances() {
                if team.rank + distance < team.size {
                    team.send(team.rank + distance, through);
                }
                if team.rank < distance {
                    continue;
                }
                team.recv(team.rank - distance, earlier);
                team.settle().await;
                call.combine(through, earlier, through).await;
                match before {
                    Some(before) if distance == 1 => before.copy_from(earlier),
                    Some(before) => call.combine(before, earlier, before).await,
                    None => {}
                }
            }
        }
        // A pipeline through all ranks in turn: n bytes from each.
        Scan::Chain => {
            let segment = SEGMENT.next_multiple_of(call.element());
            let spare = call.scratch(segment.min(len));
            for range in segments(len, segment) {
                let through = through.slice(range.clone());
                if team.rank > 0 {
                    let earlier = before.map_or(spare.slice(0..range.len()), |before| before.slice(range));
                    call.until(team.recv(team.rank - 1, earlier)).await;
                    call.combine(through, earlier, through).await;
                }
                if team.rank + 1 < team.size {
                    team.send(team.rank + 1, through);
                }
            }
        }
    }
    team.settle().await;
}
