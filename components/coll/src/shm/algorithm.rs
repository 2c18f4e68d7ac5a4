//! What the algorithms on a board have in common.
//!
//! A short call is over in less time than a future takes to set up. So an algorithm opens with plain code, which is
//! tried at once, and only what is then left becomes a future.

use std::future::poll_fn;
use std::task::Poll;

use ferry_core::coll::{Call, Start, Verdict};

use crate::board::{Seat, Ticket};
use crate::team::Team;

pub trait Algorithm<'c>: Sized + 'c {
    /// Takes the opening as far as it can go. It is called again while it is pending, and may be once it is ready.
    fn open(&mut self, seat: Seat<'c>) -> Poll<()>;

    /// Whether there is more after the opening.
    #[inline(always)]
    fn has_rest(&self) -> bool {
        false
    }

    async fn rest(self, _seat: &Seat<'c>) -> Verdict {
        Verdict::Done
    }
}

/// An algorithm that has no opening.
pub struct Long<F>(pub F);

impl<'c, F: AsyncFnOnce(&Seat<'c>) -> Verdict + 'c> Algorithm<'c> for Long<F> {
    #[inline(always)]
    fn open(&mut self, _: Seat<'c>) -> Poll<()> {
        Poll::Ready(())
    }

    #[inline(always)]
    fn has_rest(&self) -> bool {
        true
    }

    fn rest(self, seat: &Seat<'c>) -> impl Future<Output = Verdict> {
        self.0(seat)
    }
}

/// Answers a call of a whole communicator with the algorithm that `make` gives.
#[inline(always)]
pub fn answer<'c, A: Algorithm<'c>>(
    call: &'c Call,
    ticket: Ticket<'c>,
    make: impl FnOnce(Seat<'c>) -> A + 'c,
) -> Start<'c> {
    match ticket.seat_at_once(call) {
        Poll::Ready(Some(seat)) => {
            let mut algorithm = make(seat);
            if algorithm.open(seat).is_ready() && !algorithm.has_rest() && seat.poll_leave().is_ready() {
                return Start::Now(Verdict::Done);
            }
            call.schedule(run(seat, algorithm))
        }
        Poll::Ready(None) => Start::Now(Verdict::Declined),
        Poll::Pending => call.schedule(async move {
            ticket.prepare(&Team::local(call)).await;
            let Some(seat) = ticket.seat(call).await else { return Verdict::Declined };
            run(seat, make(seat)).await
        }),
    }
}

/// Runs an algorithm to its end, and leaves the board.
#[inline(always)]
#[allow(clippy::manual_async_fn, reason = "an async fn would keep its arguments twice")]
pub fn run<'c>(seat: Seat<'c>, mut algorithm: impl Algorithm<'c>) -> impl Future<Output = Verdict> {
    async move {
        poll_fn(|_| algorithm.open(seat)).await;
        let verdict = if algorithm.has_rest() { algorithm.rest(&seat).await } else { Verdict::Done };
        poll_fn(|_| seat.poll_leave()).await;
        verdict
    }
}
