//! The level within a host: on boards where its ranks have them, and otherwise over messages.

use std::future::poll_fn;
use std::pin::pin;

use ferry_core::coll::{Call, Data, Kind, ReadData, ReadSpan, Span, Verdict};

use crate::algorithms::barrier;
use crate::algorithms::bcast::bcast;
use crate::algorithms::reduce::reduce;
use crate::board::{Lanes, Seat, Ticket};
use crate::shm;
use crate::shm::algorithm::{Long, run};
use crate::shm::bcast::Bcast;
use crate::shm::exchange::{Exchange, Pattern};
use crate::shm::short::Short;
use crate::shm::stream::Offer;
use crate::staging::Landing;
use crate::team::Team;

/// One lane leads to the leader and one away from it, so a call need not wait for those before it to cross the network.
pub const LANES: usize = 2;

/// One call's part on this host. It goes up to the leader unless it is a Bcast, and down unless it is a Reduce.
pub struct Local<'c> {
    team: Team<'c>,
    leader: usize,
    up: Option<Ticket<'c>>,
    down: Option<Ticket<'c>>,
}

impl<'c> Local<'c> {
    pub async fn new(team: Team<'c>, leader: usize, lanes: Option<&'c Lanes<LANES>>) -> Self {
        let ticket = |lane, skipped| {
            lanes.filter(|_| team.call.kind() != skipped).map(|it| it.ticket(team.call, lane))
        };
        let (up, down) = (ticket(0, Kind::Bcast), ticket(1, Kind::Reduce));
        for ticket in up.iter().chain(&down) {
            ticket.prepare(&team).await;
        }
        Self { team, leader, up, down }
    }

    /// Returns at the leader once every rank has called it.
    pub async fn arrive(&self) {
        match self.seat(self.up).await {
            Some(seat) => _ = run(seat, Short::barrier(Some(self.leader))).await,
            None => over_messages(self.team.call, barrier::arrive(&self.team)).await,
        }
    }

    /// Returns once the leader has called it.
    pub async fn release(&self) {
        match self.seat(self.down).await {
            Some(seat) => _ = run(seat, Bcast::new(Span::EMPTY.into(), self.leader)).await,
            None => over_messages(self.team.call, barrier::release(&self.team)).await,
        }
    }

    /// `out` matters only at the leader.
    pub async fn reduce(&self, out: Span<'c>, input: ReadSpan<'c>) {
        let (call, root) = (self.team.call, Some(self.leader));
        let long = async move |seat: &Seat<'c>| {
            if !shm::fits(seat, 1) {
                return Verdict::Declined;
            }
            shm::reduce::reduce(seat, out, input, root).await;
            Verdict::Done
        };
        let verdict = match self.seat(self.up).await {
            Some(seat) if Short::suits(call) => run(seat, Short::new(Landing::at(out), input, root)).await,
            Some(seat) => run(seat, Long(long)).await,
            None => Verdict::Declined,
        };
        if verdict == Verdict::Declined {
            over_messages(call, reduce(&self.team, None, out, input, self.leader)).await;
        }
    }

    /// Gives the leader, which is rank 0, each rank's input in its `block`.
    pub async fn gather(&self, block: &'c dyn Fn(usize) -> Span<'c>) {
        let (team, own) = (self.team, self.team.call.input().get(0));
        if let Some(seat) = self.seat(self.up).await {
            run(seat, Exchange::new(seat, Gather { team, block })).await;
        } else if team.rank == 0 {
            (1..team.size).for_each(|mate| team.recv_any(mate, block(mate)));
            team.copy(block(0), own);
        } else {
            team.send_any(0, own);
        }
        over_messages(team.call, team.settle()).await;
    }

    pub async fn bcast(&self, data: Data<'c>) {
        let (call, is_leader) = (self.team.call, self.team.rank == self.leader);
        match self.seat(self.down).await {
            // A leader that may hold garbage posts nothing, which fails the others' calls too.
            Some(seat) if is_leader && call.has_mismatch() => poll_fn(|_| seat.poll_leave()).await,
            Some(seat) => _ = run(seat, Bcast::new(data, self.leader)).await,
            None => over_messages(call, bcast(&self.team, None, data, self.leader)).await,
        }
    }

    async fn seat(&self, ticket: Option<Ticket<'c>>) -> Option<Seat<'c>> {
        ticket?.seat(self.team.call).await
    }
}

/// Runs an `algorithm` that waits only for transfers, and so costs nothing until one completes.
pub async fn over_messages(call: &Call, algorithm: impl Future<Output = ()>) {
    let mut algorithm = pin!(algorithm);
    poll_fn(|context| {
        let state = algorithm.as_mut().poll(context);
        if state.is_pending() {
            call.park();
        }
        state
    })
    .await;
}

#[derive(Clone, Copy)]
struct Gather<'c> {
    team: Team<'c>,
    block: &'c dyn Fn(usize) -> Span<'c>,
}

impl<'c> Pattern<'c> for Gather<'c> {
    const IS_ONE_WAY: bool = true;

    fn offer(self, seat: Seat<'c>) -> Offer<'c> {
        if seat.rank() == 0 { Offer::Nothing } else { Offer::To(0, seat.call.input().get(0)) }
    }

    fn sources(self, seat: Seat<'c>) -> usize {
        if seat.rank() == 0 { seat.size() - 1 } else { 0 }
    }

    fn source(self, _: Seat<'c>, index: usize) -> (usize, Data<'c>) {
        (index + 1, (self.block)(index + 1).into())
    }

    fn own(self, seat: Seat<'c>) -> Option<(Data<'c>, ReadData<'c>)> {
        (seat.rank() == 0).then(|| ((self.block)(0).into(), seat.call.input().get(0)))
    }

    fn team(self, _: Seat<'c>) -> Team<'c> {
        self.team
    }
}
