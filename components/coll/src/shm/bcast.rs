//! Broadcast.

use std::future::poll_fn;
use std::task::{Poll, ready};

use ferry_core::coll::{Data, Verdict};

use super::algorithm::Algorithm;
use super::rules;
use crate::algorithms::bcast::binomial;
use crate::board::{Readers, Seat};
use crate::parts::pieces;
use crate::team::Team;

/// The label of a root's second post if its data is on a device, and so goes in messages instead.
const BY_MESSAGES: u64 = u64::MAX;

/// The root posts its data piece by piece. On each other NUMA node, one rank posts all but the first again for the rest,
/// so that the data crosses to that node once.
pub struct Bcast<'c> {
    data: Data<'c>,
    root: usize,
    /// Once the first piece has gone or come: the root's length, and that of a piece.
    lengths: Option<(usize, usize)>,
}

impl<'c> Bcast<'c> {
    #[inline(always)]
    pub fn new(data: Data<'c>, root: usize) -> Self {
        Self { data, root, lengths: None }
    }
}

impl<'c> Algorithm<'c> for Bcast<'c> {
    #[inline(always)]
    fn open(&mut self, seat: Seat<'c>) -> Poll<()> {
        let (data, mut len) = (self.data, self.data.len());
        if self.lengths.is_some() {
            return Poll::Ready(());
        }
        let size = rules::one_way_piece(seat, len);
        if seat.rank() == self.root {
            ready!(
                seat.poll_post(0, len.min(size), len as u64, Readers::All, |room| seat.fill(room, data, 0))
            );
            self.lengths = Some((len, size));
            return Poll::Ready(());
        }
        if seat.board.levels.node.is_empty() {
            seat.end_posts();
        }
        match ready!(seat.poll_posted(self.root, 0)) {
            Some(first) if first.label == len as u64 => data.unpack(0, first.bytes.slice(0..len.min(size))),
            first => {
                seat.call.report_mismatch();
                // It may still have to pass the pieces on.
                len = first.map_or(0, |first| first.label as usize);
            }
        }
        self.lengths = Some((len, rules::one_way_piece(seat, len)));
        Poll::Ready(())
    }

    #[inline(always)]
    fn has_rest(&self) -> bool {
        self.lengths.is_some_and(|(len, size)| len > size)
    }

    async fn rest(self, seat: &Seat<'c>) -> Verdict {
        let (data, root, (len, size)) = (self.data, self.root, self.lengths.unwrap_or_default());
        let (node, me, label) = (&seat.board.levels.node, seat.rank(), len as u64);
        // Only a board that has the whole communicator knows its ranks' numbers there.
        if len >= rules::LEAST_FROM_DEVICE && seat.size() == seat.call.size() {
            seat.finish(0);
            let by_messages = if me != root {
                poll_fn(|_| seat.poll_posted(root, 1)).await.is_some_and(|post| post.label == BY_MESSAGES)
            } else if seat.is_on_device(data) {
                seat.post(1, 0, BY_MESSAGES, Readers::All, |_| {}).await;
                true
            } else {
                false
            };
            if by_messages {
                seat.end_posts();
                // The box keeps it out of every other call's schedule.
                Box::pin(binomial(&Team::local(seat.call), data, root)).await;
                return Verdict::Done;
            }
        }
        let relay = node.first().copied().filter(|_| node.binary_search(&root).is_err());
        let (source, delay) = relay.filter(|&relay| relay != me).map_or((root, 0), |relay| (relay, 1));
        for (step, piece) in pieces(len, size).enumerate().skip(1) {
            seat.finish(step + delay - 1);
            if me == root {
                seat.post(step, piece.len(), label, Readers::All, |room| seat.fill(room, data, piece.start))
                    .await;
                continue;
            }
            let Some(bytes) = seat.agreed(source, step + delay, label).await else { break };
            let bytes = bytes.slice(0..piece.len());
            if relay == Some(me) {
                seat.post(step + 1, piece.len(), label, Readers::All, |room| seat.fill(room, bytes, 0)).await;
            }
            if len == data.len() {
                data.unpack(piece.start, bytes);
            }
        }
        Verdict::Done
    }
}
