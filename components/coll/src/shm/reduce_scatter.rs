//! Reduce_scatter: in each step, every rank posts the next piece of each other rank's block, and combines its own.

use ferry_core::coll::{Blocks, Span};

use super::rules::{self, SEGMENT};
use crate::board::{Readers, Seat};
use crate::parts::pieces;
use crate::tree::{Tree, evaluate};

/// An element of every block must fit in one post. `out` may be the start of the input.
pub async fn reduce_scatter<'c>(seat: &Seat<'c>, out: Span<'c>, input: Blocks<'c, false>) {
    let (call, me, ranks) = (seat.call, seat.rank(), seat.size());
    let (tree, own) = (Tree::new(ranks), input.get(me));
    // Ranks must agree on every length, and not only on the total.
    let (label, longest) = input.iter().fold((0_u64, 0), |(label, longest), block| {
        (
            (label.rotate_left(17) ^ block.len() as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15),
            block.len().max(longest),
        )
    });
    let (most, segment) = (rules::reduction_piece(*seat, 0, false), rules::whole_elements(*seat, SEGMENT));
    let (mut done, mut step, mut copy, mut spare) = (0, 0, None, None);
    loop {
        let size = if (longest - done) * ranks <= most {
            longest - done
        } else {
            let unfinished = input.iter().filter(|block| block.len() > done).count();
            rules::whole_elements(*seat, most / unfinished.min(ranks - 1))
        };
        let piece = move |rank: usize| input.get(rank).len().saturating_sub(done).min(size);
        let others = move || (0..ranks).filter(move |&rank| rank != me);
        let fill = |room: Span<'c>| {
            others().filter(|&rank| piece(rank) != 0).fold(0, |start, rank| {
                seat.fill(room.slice(start..start + piece(rank)), input.get(rank), done);
                start + piece(rank)
            });
        };
        seat.post(step, others().map(piece).sum(), label, Readers::All, fill).await;
        let is_last = done + size >= longest;
        if is_last {
            seat.end_posts();
        }
        let len = piece(me);
        if len != 0 || step == 0 {
            // A rank's post lacks its own piece.
            let before: usize = (0..me).map(piece).sum();
            let offset = move |writer: usize| before - if writer < me { piece(writer) } else { 0 };
            if ranks > 2 {
                seat.fetch(others(), step, |writer, _| offset(writer)..offset(writer) + len);
            }
            for writer in others() {
                let Some(_) = seat.agreed(writer, step, label).await else { return };
            }
            let mine = match own.span() {
                Some(span) if !call.in_place() => span.slice(done..done + len),
                _ => {
                    let room = copy.get_or_insert_with(|| call.scratch(own.len().min(most))).slice(0..len);
                    own.pack(done, room);
                    room.read_only()
                }
            };
            let operand = move |rank| {
                if rank == me { mine } else { seat.bytes(rank, step).slice(offset(rank)..offset(rank) + len) }
            };
            let out = out.slice(done..done + len);
            if ranks == 2 {
                call.combine(out, operand(0), operand(1)).await;
            } else {
                let spare = *spare.get_or_insert_with(|| tree.spare(call, ranks, own.len().min(segment)));
                for range in pieces(len, segment) {
                    let term = |rank| (operand(rank).slice(range.clone()), tree.joins(rank));
                    evaluate(call, out.slice(range.clone()), spare, ranks, term).await;
                }
            }
        }
        if is_last {
            return seat.all_have_begun();
        }
        seat.finish(step);
        (done, step) = (done + size, step + 1);
    }
}
