//! The collectives, as steps on a [`Board`].
//!
//! Ranks that disagree on a length find that out in the first step and stop there, so that they stay
//! in step.

use std::ops::Range;
use std::pin::pin;
use std::task::{Context, Waker};

use ferry_core::coll::{Call, Kind, ReadSpan, Span, Start, Verdict};

use super::board::{Board, QUARTERS, SHORT};
use crate::parts::{Parts, pieces};
use crate::staging::{Landing, packed_input};
use crate::tree::Tree;

/// While all ranks' operands together are no longer than this, each rank reduces them all itself.
const REDUNDANT_BYTES: usize = 16 << 10;
/// An Alltoall that needs several steps is left to messages if its pieces would be shorter than this.
const LEAST_EXCHANGE_PIECE: usize = 4 << 10;
/// Between two ranks, a broadcast this long is left to a message, which both ends copy at once.
const LONG_BCAST: usize = 256 << 10;

#[inline]
pub fn start<'c>(board: &'c Board, call: &'c Call) -> Start<'c> {
    if board.has_short_room() {
        if call.kind() == Kind::Barrier {
            return meet(board, call, Span::EMPTY, Span::EMPTY.read_only());
        }
        if call.kind() == Kind::Allreduce
            && call.is_predefined()
            && let (Some(input), Some(out)) = (call.input().get(0).span(), call.output().get(0).span())
            && input.len() <= SHORT
        {
            return meet(board, call, out, input);
        }
    }
    schedule(board, call)
}

/// The one step of a [`barrier`] or a short [`reduce_whole`], with no schedule unless a rank is late. It
/// posts just what they do, so ranks need not agree on taking this way.
#[inline(always)]
fn meet<'c>(board: &'c Board, call: &'c Call, out: Span<'c>, input: ReadSpan<'c>) -> Start<'c> {
    let (step, len, tree) = (board.begin(), input.len(), Tree::new(call.size()));
    board.bytes(call.rank(), step, len).copy_from(input);
    board.post(step, len);
    let operand =
        move |rank| if rank == call.rank() { input } else { board.bytes(rank, step, len).read_only() };
    let sum = move || tree.evaluate(call, out, spare(call, tree, len), operand);
    if !board.all_posted_soon(step, len) {
        return call.schedule(async move {
            if !board.all_posted(call, step, len).await {
                return disagree(board, call, step);
            }
            if len != 0 {
                sum().await;
            }
            board.finish(step);
            Verdict::Done
        });
    }
    match call.size() {
        _ if len == 0 => {}
        2 => at_once(call.combine(out, operand(0), operand(1))),
        _ => at_once(sum()),
    }
    board.finish(step);
    Start::Now(Verdict::Done)
}

#[inline(never)]
fn schedule<'c>(board: &'c Board, call: &'c Call) -> Start<'c> {
    let (ranks, slot) = (board.geometry.ranks, board.geometry.slot);
    match call.kind() {
        Kind::Barrier => call.schedule(barrier(board, call)),
        Kind::Allreduce | Kind::Reduce if call.element() <= slot => {
            let len = call.input().get(0).len();
            if ranks == 2
                || len <= SHORT
                || (len.saturating_mul(ranks) <= REDUNDANT_BYTES && len <= piece_size(board))
            {
                call.schedule(reduce_whole(board, call))
            } else {
                call.schedule(reduce_in_parts(board, call))
            }
        }
        Kind::Bcast if call.rank() == call.root() => call.schedule(bcast_from(board, call)),
        Kind::Bcast => call.schedule(bcast_to(board, call)),
        Kind::Allgather => call.schedule(allgather(board, call)),
        Kind::Alltoall if slot / ranks >= LEAST_EXCHANGE_PIECE.min(call.output().get(0).len()) => {
            call.schedule(alltoall(board, call))
        }
        _ => Start::Now(Verdict::Declined),
    }
}

async fn barrier(board: &Board, call: &Call) -> Verdict {
    let step = board.begin();
    board.room(call, step, 0).await;
    board.post(step, 0);
    board.all_posted(call, step, 0).await;
    board.finish(step);
    Verdict::Done
}

async fn bcast_from(board: &Board, call: &Call) -> Verdict {
    let data = call.input().get(0);
    if is_left_to_a_message(call, data.len()) {
        // The other rank goes by this length, in case its own differs.
        let step = board.begin();
        board.room(call, step, 0).await;
        board.post(step, data.len());
        board.finish(step);
        return Verdict::Declined;
    }
    for piece in steps(data.len(), piece_size(board)) {
        let step = board.begin();
        board.fill(board.room(call, step, piece.len()).await, data, piece.start);
        board.post(step, data.len());
        board.finish(step);
    }
    Verdict::Done
}

async fn bcast_to(board: &Board, call: &Call) -> Verdict {
    let (data, root, first) = (call.output().get(0), call.root(), board.begin());
    let total = board.posted(call, root, first).await;
    if is_left_to_a_message(call, total) {
        board.finish(first);
        return Verdict::Declined;
    }
    if total != data.len() {
        call.report_mismatch();
    }
    for piece in steps(total, piece_size(board)) {
        let step = if piece.start == 0 { first } else { board.begin() };
        board.posted(call, root, step).await;
        if piece.start < data.len() {
            let fitting = piece.end.min(data.len()) - piece.start;
            data.unpack(piece.start, board.bytes(root, step, piece.len()).slice(0..fitting));
        }
        board.finish(step);
    }
    Verdict::Done
}

fn is_left_to_a_message(call: &Call, len: usize) -> bool {
    len >= LONG_BCAST && call.size() == 2
}

async fn allgather(board: &Board, call: &Call) -> Verdict {
    let (own, out) = (call.input().get(0), call.output());
    let fits = own.len() == out.get(0).len();
    for piece in steps(own.len(), piece_size(board)) {
        let step = board.begin();
        board.fill(board.room(call, step, piece.len()).await, own, piece.start);
        board.post(step, own.len());
        if piece.start == 0 {
            call.copy(out.get(call.rank()), own);
        }
        if !board.all_posted(call, step, own.len()).await {
            return disagree(board, call, step);
        }
        for rank in board.others().filter(|_| fits) {
            out.get(rank).unpack(piece.start, board.bytes(rank, step, piece.len()));
        }
        board.finish(step);
    }
    if !fits {
        call.report_mismatch();
    }
    Verdict::Done
}

async fn alltoall(board: &Board, call: &Call) -> Verdict {
    let (input, out, me) = (call.input(), call.output(), call.rank());
    let (len, ranks) = (input.get(0).len(), call.size());
    let fits = len == out.get(0).len();
    for piece in steps(len, board.geometry.slot / ranks) {
        let (step, place) = (board.begin(), |rank: usize| rank * piece.len()..(rank + 1) * piece.len());
        let room = board.room(call, step, ranks * piece.len()).await;
        for rank in board.others() {
            board.fill(room.slice(place(rank)), input.get(rank), piece.start);
        }
        board.post(step, len);
        if piece.start == 0 {
            call.copy(out.get(me), input.get(me));
        }
        if !board.all_posted(call, step, len).await {
            return disagree(board, call, step);
        }
        for rank in board.others().filter(|_| fits) {
            out.get(rank).unpack(piece.start, board.bytes(rank, step, room.len()).slice(place(me)));
        }
        board.finish(step);
    }
    if !fits {
        call.report_mismatch();
    }
    Verdict::Done
}

/// One step for each piece: every rank that wants the result reads all the operands.
async fn reduce_whole(board: &Board, call: &Call) -> Verdict {
    let (input, out, tree) = (packed_input(call), Landing::new(call), Tree::new(call.size()));
    let (len, wanted) = (input.len(), call.output().count() != 0);
    let size =
        if len <= piece_size(board) { len } else { piece_size(board).next_multiple_of(call.element()) };
    let size = if size <= board.geometry.slot { size } else { size - call.element() };
    let spare = spare(call, tree, size);
    for piece in steps(len, size) {
        let (step, mine) = (board.begin(), input.slice(piece.clone()));
        let room = board.room(call, step, mine.len()).await;
        if !wanted || call.kind() == Kind::Allreduce {
            board.fill(room, mine, 0);
        }
        board.post(step, len);
        let must_check = piece.start == 0 && len > size;
        if (wanted || must_check) && !board.all_posted(call, step, len).await {
            return disagree(board, call, step);
        }
        if wanted {
            let operand = |rank| {
                if rank == call.rank() { mine } else { board.bytes(rank, step, mine.len()).read_only() }
            };
            tree.evaluate(call, out.span.slice(piece), spare, operand).await;
        }
        board.finish(step);
    }
    out.deliver();
    Verdict::Done
}

/// Two steps for each piece: each rank reduces one part of it, and then the parts are collected.
async fn reduce_in_parts(board: &Board, call: &Call) -> Verdict {
    let (input, out, tree) = (packed_input(call), Landing::new(call), Tree::new(call.size()));
    let (len, me, element) = (input.len(), call.rank(), call.element());
    let size = len.min(board.geometry.slot / element * element);
    let spare = call.scratch(Parts::even(size, element, call.size()).get(0).len() * tree.spares());
    for piece in pieces(len, size) {
        let (mine, parts) = (input.slice(piece.clone()), Parts::even(piece.len(), element, call.size()));
        let (operands, part) = (board.begin(), parts.get(me));
        let room = board.room(call, operands, mine.len()).await;
        for range in [0..part.start, part.end..mine.len()] {
            board.fill(room.slice(range.clone()), mine, range.start);
        }
        board.post(operands, len);
        if !board.all_posted(call, operands, len).await {
            return disagree(board, call, operands);
        }

        let results = board.begin();
        let room = board.room(call, results, part.len()).await;
        let result =
            if call.output().count() != 0 { out.span.slice(piece.clone()).slice(part.clone()) } else { room };
        let operand =
            |rank| if rank == me { mine } else { board.bytes(rank, operands, mine.len()).read_only() };
        tree.evaluate(call, result, spare, |rank| operand(rank).slice(part.clone())).await;
        if result != room {
            board.fill(room, result, 0);
        }
        board.post(results, len);
        board.finish(operands);
        if call.output().count() != 0 {
            let out = out.span.slice(piece);
            for rank in board.others() {
                board.posted(call, rank, results).await;
                out.slice(parts.get(rank)).copy_from(board.bytes(rank, results, parts.get(rank).len()));
            }
        }
        board.finish(results);
    }
    out.deliver();
    Verdict::Done
}

/// The spare memory for evaluating `tree` on operands of `len` bytes.
#[inline]
fn spare(call: &Call, tree: Tree, len: usize) -> Span<'_> {
    if tree.spares() == 0 { Span::EMPTY } else { call.scratch(len * tree.spares()) }
}

/// Carries out a reduction with a predefined operation.
#[inline(always)]
fn at_once(reduction: impl Future<Output = ()>) {
    let state = pin!(reduction).poll(&mut Context::from_waker(Waker::noop()));
    assert!(state.is_ready(), "a predefined operation never waits");
}

#[cold]
fn disagree(board: &Board, call: &Call, step: u64) -> Verdict {
    board.finish(step);
    call.report_mismatch();
    Verdict::Done
}

/// Ranks that take turns on the cores post as much as they can, since each step costs a turn. Others
/// post less, so that their readers can start early.
#[inline]
fn piece_size(board: &Board) -> usize {
    if board.geometry.crowded { board.geometry.slot } else { board.geometry.slot / QUARTERS }
}

/// As [`pieces`], but an empty call takes a step too, in which its length is compared.
#[inline]
fn steps(len: usize, piece: usize) -> impl Iterator<Item = Range<usize>> {
    let first = 0..len.min(piece);
    std::iter::successors(Some(first), move |last| {
        (last.end < len).then(|| last.end..len.min(last.end + piece))
    })
}
