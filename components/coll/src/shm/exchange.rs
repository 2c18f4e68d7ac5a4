//! Every collective that only moves blocks: each rank posts a [`Stream`], and reads its blocks in the others'.

use std::future::poll_fn;
use std::ops::Range;
use std::task::{Poll, ready};

use ferry_core::coll::{Data, Kind, ReadData, ReadSpan, Span, Verdict};

use super::algorithm::Algorithm;
use super::rules;
use super::stream::{Location, Offer, Stream, is_left_to_messages, locate, piece_of};
use crate::board::{Post, Seat};
use crate::team::Team;

/// One rank's part in an exchange.
pub trait Pattern<'c>: Copy + 'c {
    /// Whether each rank either writes or reads.
    const IS_ONE_WAY: bool = false;
    /// Whether its sources are those of the topology.
    const IS_OF_NEIGHBORS: bool = false;
    /// Whether, in place, a block comes where another has yet to leave.
    const SWAPS: bool = false;

    fn offer(self, seat: Seat<'c>) -> Offer<'c>;

    /// How many blocks it reads.
    fn sources(self, seat: Seat<'c>) -> usize;

    /// The rank that one comes from, and where it goes.
    fn source(self, seat: Seat<'c>, index: usize) -> (usize, Data<'c>);

    /// Where its block to itself goes, and that block.
    fn own(self, seat: Seat<'c>) -> Option<(Data<'c>, ReadData<'c>)>;

    /// The ranks of the board.
    #[inline(always)]
    fn team(self, seat: Seat<'c>) -> Team<'c> {
        Team::local(seat.call)
    }
}

/// A call that is an exchange. Its opening is the first step.
pub struct Exchange<'c, P> {
    pattern: P,
    stage: Stage,
    stream: Stream<'c>,
    own: Own<'c>,
    /// The next block to read, and how many ranks have been heard from.
    next: usize,
    heard: usize,
    rest: Vec<Rest<'c>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Posting,
    /// A swap first finds out whether every rank's stream is whole in its first post.
    Comparing,
    /// If not, messages do it, with room for only one block.
    Declined,
    PostingAhead,
    Reading,
}

/// A block of which later posts have more.
struct Rest<'c> {
    writer: usize,
    piece: usize,
    range: Range<usize>,
    into: Data<'c>,
}

impl<'c, P: Pattern<'c>> Exchange<'c, P> {
    #[inline(always)]
    pub fn new(seat: Seat<'c>, pattern: P) -> Self {
        let mut stream = Stream::new(seat, pattern.offer(seat), P::IS_ONE_WAY);
        if P::SWAPS && seat.call.in_place() && (stream.left > stream.piece || stream.has_messages) {
            stream.leave_to_messages();
        }
        Self { pattern, stage: Stage::Posting, stream, own: Own::NONE, next: 0, heard: 0, rest: Vec::new() }
    }

    /// Reads what the `first` post of its writer has of the next block.
    #[inline(always)]
    fn read(&mut self, seat: Seat<'c>, writer: usize, into: Data<'c>, first: Post<'c>) {
        let (has_slack, piece) =
            (|| seat.call.kind() == Kind::Scatterv, piece_of(seat, first.label, P::IS_ONE_WAY));
        match locate(seat, writer, first, earlier(seat, self.pattern, self.next)) {
            Location::InStream(range)
                if range.len() == into.len() || range.len() < into.len() && has_slack() =>
            {
                take(into, &range, first.bytes, 0..piece);
                if range.end > piece && !range.is_empty() {
                    self.rest = pushed(std::mem::take(&mut self.rest), Rest { writer, piece, range, into });
                }
            }
            Location::Message if self.is_expected(seat, into) => {}
            Location::Message if has_slack() => _ = seat.call.recv(writer, into),
            Location::Message => _ = self.pattern.team(seat).recv(writer, into),
            _ => seat.call.report_mismatch(),
        }
    }

    /// Whether a block's receive is posted along with this rank's sends. Its writer must send one so long as a message, which
    /// would be copied aside if the receive waited for the posts of ranks that have no core.
    #[inline(always)]
    fn is_expected(&self, seat: Seat<'c>, into: Data<'c>) -> bool {
        P::SWAPS
            && self.stream.has_messages
            && !seat.call.in_place()
            && into.len() >= rules::least_message(seat, false)
    }

    /// Makes the posts that may be out while `step` is read.
    #[inline(always)]
    fn post_ahead(&mut self, seat: Seat<'c>, step: usize) -> Poll<()> {
        if self.stream.left != 0 {
            let state;
            (self.stream, state) = post_until(self.stream, seat, step + rules::ahead(seat));
            ready!(state);
        }
        if self.stream.left == 0 {
            seat.end_posts();
        }
        Poll::Ready(())
    }
}

impl<'c, P: Pattern<'c>> Algorithm<'c> for Exchange<'c, P> {
    #[inline(always)]
    fn open(&mut self, seat: Seat<'c>) -> Poll<()> {
        let (pattern, sources) = (self.pattern, self.pattern.sources(seat));
        if self.stage == Stage::Posting {
            if !self.stream.is_absent() {
                ready!(self.stream.poll_post(seat));
            }
            self.stage =
                if P::SWAPS && seat.call.in_place() { Stage::Comparing } else { Stage::PostingAhead };
            if self.stage == Stage::PostingAhead && self.stream.has_messages {
                if P::SWAPS {
                    let blocks = (0..sources).map(|index| pattern.source(seat, index));
                    for (writer, into) in blocks.filter(|block| self.is_expected(seat, block.1)) {
                        pattern.team(seat).recv(writer, into);
                    }
                }
                self.stream.send(seat, pattern.team(seat));
            }
        }
        while P::SWAPS && self.stage == Stage::Comparing {
            seat.end_posts();
            if ready!(seat.poll_posted(self.next, 0)).is_none_or(is_left_to_messages) {
                self.stage = Stage::Declined;
            } else if self.next + 1 == seat.size() {
                (self.stage, self.next) = (Stage::PostingAhead, 0);
            } else {
                self.next += 1;
            }
        }
        if self.stage == Stage::PostingAhead {
            ready!(self.post_ahead(seat, 0));
            (self.stage, self.own) = (Stage::Reading, Own::new(seat, pattern.own(seat)));
            if P::IS_ONE_WAY && sources != 0 && self.own.to.len() < rules::least_message(seat, true) {
                // A rank that only reads gives the writers a head start.
                self.own.copy(usize::MAX);
            } else if sources != 0 || self.stream.left == 0 {
                // One that only writes leaves a long one until it has.
                self.own.copy(self.stream.piece);
            }
            if sources > 1 {
                fetch(seat, pattern);
            }
        }
        while self.stage == Stage::Reading && self.next < sources {
            let (writer, into) = pattern.source(seat, self.next);
            if !(into.is_empty() && skips_empty_blocks(seat.call.kind()))
                && let Some(first) = ready!(seat.poll_posted(writer, 0))
            {
                self.read(seat, writer, into, first);
                self.heard += 1;
            }
            self.next += 1;
        }
        if !P::IS_OF_NEIGHBORS && self.heard + 1 == seat.size() {
            seat.all_have_begun();
        }
        Poll::Ready(())
    }

    #[inline(always)]
    fn has_rest(&self) -> bool {
        self.stream.left != 0
            || !self.rest.is_empty()
            || !self.own.to.is_empty()
            || self.stage == Stage::Declined
    }

    async fn rest(mut self, seat: &Seat<'c>) -> Verdict {
        if self.stage == Stage::Declined {
            return Verdict::Declined;
        }
        let mut step = 0;
        while self.stream.left != 0 || !self.rest.is_empty() {
            seat.finish(step);
            step += 1;
            poll_fn(|_| self.post_ahead(*seat, step)).await;
            if let Some(block) = self.rest.first() {
                self.own.copy(block.piece);
            }
            for block in self.rest.iter().filter(|block| block.range.start < (step + 1) * block.piece) {
                if let Some(post) = poll_fn(|_| seat.poll_posted(block.writer, step)).await {
                    take(block.into, &block.range, post.bytes, step * block.piece..(step + 1) * block.piece);
                }
            }
            self.rest.retain(|block| block.range.end > (step + 1) * block.piece);
        }
        self.own.copy(usize::MAX);
        Verdict::Done
    }
}

// What short calls seldom need takes its arguments by value, so that the exchange can stay in registers.

#[inline(never)]
fn pushed<T>(mut list: Vec<T>, item: T) -> Vec<T> {
    list.push(item);
    list
}

#[inline(never)]
fn post_until<'c>(mut stream: Stream<'c>, seat: Seat<'c>, step: usize) -> (Stream<'c>, Poll<()>) {
    while stream.left != 0 && stream.posts <= step {
        if stream.poll_post(seat).is_pending() {
            return (stream, Poll::Pending);
        }
    }
    (stream, Poll::Ready(()))
}

#[inline(never)]
fn fetch<'c, P: Pattern<'c>>(seat: Seat<'c>, pattern: P) {
    let skips = skips_empty_blocks(seat.call.kind());
    let sources = (0..pattern.sources(seat)).map(move |index| pattern.source(seat, index));
    let writers = sources.filter(move |(_, into)| !(skips && into.is_empty())).map(|(writer, _)| writer);
    seat.fetch(writers, 0, |writer, first| {
        match locate(seat, writer, first, P::IS_OF_NEIGHBORS.then_some(|| 0)) {
            Location::InStream(range) => {
                range.start..range.end.min(piece_of(seat, first.label, P::IS_ONE_WAY))
            }
            _ => 0..0,
        }
    });
}

/// For a neighbour's block, counts the earlier ones from the same rank.
#[inline(always)]
fn earlier<'c, P: Pattern<'c>>(seat: Seat<'c>, pattern: P, index: usize) -> Option<impl FnOnce() -> usize> {
    let writer = move |index| pattern.source(seat, index).0;
    P::IS_OF_NEIGHBORS.then_some(move || (0..index).filter(|&other| writer(other) == writer(index)).count())
}

/// Where blocks vary, many may be empty, and their ranks are not waited for.
#[inline(always)]
fn skips_empty_blocks(kind: Kind) -> bool {
    matches!(kind, Kind::Gatherv | Kind::Scatterv | Kind::Allgatherv | Kind::Alltoallv)
}

/// Copies what a `post`, which has these `bytes` of its stream, holds of the block at `range`.
#[inline(always)]
fn take(into: Data<'_>, range: &Range<usize>, post: ReadSpan<'_>, bytes: Range<usize>) {
    let (start, end) = (range.start.max(bytes.start), range.end.min(bytes.end));
    if start < end {
        into.unpack(start - range.start, post.slice(start - bytes.start..end - bytes.start));
    }
}

/// What is left to copy of a rank's block to itself. It goes piece by piece, while the others' are on their way.
struct Own<'c> {
    to: Span<'c>,
    from: ReadSpan<'c>,
}

impl<'c> Own<'c> {
    const NONE: Self = Self { to: Span::EMPTY, from: Span::EMPTY.read_only() };

    #[inline(always)]
    fn new(seat: Seat<'c>, blocks: Option<(Data<'c>, ReadData<'c>)>) -> Self {
        let mut own = Self::NONE;
        let Some((to, from)) = blocks else { return own };
        match (to.span(), from.span()) {
            (Some(to), Some(from)) if to.len() == from.len() => own = Self { to, from },
            _ if seat.call.kind() == Kind::Scatterv => seat.call.copy(to, from),
            _ => Team::local(seat.call).copy(to, from),
        }
        own
    }

    #[inline(always)]
    fn copy(&mut self, most: usize) {
        let (len, all) = (most.min(self.to.len()), self.to.len());
        if len != 0 {
            self.to.slice(0..len).copy_from(self.from.slice(0..len));
            (self.to, self.from) = (self.to.slice(len..all), self.from.slice(len..all));
        }
    }
}
