//! Allgather, with blocks of any lengths.

use ferry_core::coll::Span;

use crate::parts::Parts;
use crate::rules::Allgather;
use crate::team::Team;

/// Fills in `span`, of which this rank holds the part numbered `own` and the next rank the next.
pub async fn allgather<'c>(
    team: &Team<'c>,
    forced: Option<Allgather>,
    span: Span<'c>,
    parts: &Parts,
    own: usize,
) {
    let size = team.size;
    match forced.unwrap_or_else(|| Allgather::choose(size, span.len())) {
        // log p rounds, each of which doubles the run of parts that a rank holds.
        Allgather::Bruck => {
            for distance in team.distances() {
                let count = distance.min(size - distance);
                // A run that wraps around the end of the vector goes as two messages.
                let run = |first: usize| {
                    let ranges = [first..size.min(first + count), 0..(first + count).saturating_sub(size)];
                    ranges
                        .into_iter()
                        .filter(|indices| !indices.is_empty())
                        .map(|indices| span.slice(parts.run(indices)))
                };
                for piece in run((own + distance) % size) {
                    team.recv_any(team.after(distance), piece);
                }
                for piece in run(own) {
                    team.send_any(team.before(distance), piece);
                }
                team.settle().await;
            }
        }
        // p - 1 rounds between neighbours only.
        Allgather::Ring => {
            let part = |age: usize| span.slice(parts.get((own + size - age) % size));
            for age in 0..size - 1 {
                team.recv_any(team.before(1), part(age + 1));
                team.send_any(team.after(1), part(age));
                team.settle().await;
            }
        }
    }
}
