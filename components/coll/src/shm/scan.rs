//! Scan and Exscan. Each algorithm groups its operands as its namesake over messages does, so the bits are the same.

use ferry_core::coll::{ReadSpan, Span};

use super::rules;
use crate::board::{Readers, Seat};
use crate::parts::pieces;
use crate::rules::Scan;
use crate::tree::evaluate;

/// Sets `out`, which may be the input, to the reduction of the ranks before this one and, if `is_inclusive`, of this one.
pub async fn scan<'c>(seat: &Seat<'c>, out: Span<'c>, input: ReadSpan<'c>, is_inclusive: bool) {
    let (call, me, ranks, total) = (seat.call, seat.rank(), seat.size(), input.len());
    let (size, label) = (rules::whole_elements(*seat, rules::one_way_piece(*seat, total)), total as u64);
    let is_chain = ranks == 2 || Scan::choose(ranks, total) == Scan::Chain;
    let radix = rules::scan_radix(*seat, total);
    let room = |count: usize| call.scratch(count * size.min(total));
    let subtotal = if is_inclusive { Span::EMPTY } else { room(1) };
    // A run of operands, and the stack on which it is combined.
    let spare = if is_chain { Span::EMPTY } else { room(radix.ilog2() as usize) };
    let mut first_step = 0;
    for piece in pieces(total, size) {
        let (len, is_last) = (piece.len(), piece.end == total);
        let result = if me == 0 && !is_inclusive { Span::EMPTY } else { out.slice(piece.clone()) };
        let (through, before) =
            if is_inclusive { (result, None) } else { (subtotal.slice(0..len), Some(result)) };
        let mut value = input.slice(piece);
        let join = async |value: &mut ReadSpan<'c>, earlier: ReadSpan<'c>, is_first: bool| {
            call.combine(through, earlier, *value).await;
            *value = through.read_only();
            match before {
                Some(before) if is_first => before.copy_from(earlier),
                Some(before) => call.combine(before, earlier, before).await,
                None => {}
            }
        };
        if is_chain {
            // A rank's steps are one later than those of the rank before it.
            let step = first_step + me;
            if me > 0 {
                let Some(earlier) = seat.agreed(me - 1, step - 1, label).await else { return };
                join(&mut value, earlier.slice(0..len), true).await;
            }
            if me + 1 < ranks {
                seat.post(step, len, label, Readers::one(me + 1), |room| seat.fill(room, value, 0)).await;
            }
            seat.finish(step.saturating_sub(1));
            first_step += 1;
        } else {
            // One step does the work of several rounds of doubling, from the posts of the ranks a `stride` apart.
            for stride in std::iter::successors(Some(1), |stride| Some(stride * radix))
                .take_while(|&stride| stride < ranks)
            {
                let (step, count) = (first_step, (me / stride).min(radix - 1));
                if me + stride < ranks {
                    let readers =
                        Readers::spaced(me + stride, stride, ((ranks - 1 - me) / stride).min(radix - 1));
                    seat.post(step, len, label, readers, |room| seat.fill(room, value, 0)).await;
                }
                if is_last && stride * radix >= ranks {
                    seat.end_posts();
                }
                let writers = (1..count + 1).map(|back| me - back * stride);
                seat.fetch(writers.clone(), step, |_, _| 0..len);
                for writer in writers {
                    let Some(_) = seat.agreed(writer, step, label).await else { return };
                }
                for nearest in crate::team::powers_below(count + 1) {
                    let terms = nearest.min(count + 1 - nearest);
                    let term = |index: usize| {
                        let back = terms - 1 - index;
                        (
                            seat.bytes(me - (nearest + back) * stride, step).slice(0..len),
                            back.trailing_zeros() as usize,
                        )
                    };
                    let mut earlier = term(0).0;
                    if terms > 1 {
                        evaluate(call, spare.slice(0..len), spare.slice(len..spare.len()), terms, term).await;
                        earlier = spare.slice(0..len).read_only();
                    }
                    join(&mut value, earlier, stride == 1 && nearest == 1).await;
                }
                seat.finish(step);
                first_step += 1;
            }
        }
        if is_inclusive {
            result.copy_from(value);
        }
    }
}
