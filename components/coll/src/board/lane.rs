//! A *lane* is a series of calls that all ranks make in the same order: a communicator's blocking calls, its
//! nonblocking ones, or the starts of one persistent call. Most have few calls, so a lane gets its board only once it
//! has had some.

use std::cell::{Cell, OnceCell};
use std::future::poll_fn;
use std::sync::Arc;
use std::task::Poll;

use ferry_core::Sleep;
use ferry_core::coll::{Call, Form, Members};

use super::setup::Member;
use super::turns::{Turn, Turns};
use super::{Board, Resources, Seat, setup};
use crate::algorithms::barrier::barrier;
use crate::team::Team;

/// A board counts its calls from 0 again after between one and two times this many, so that they fit in a stamp.
const CALLS_PER_RESET: u64 = if cfg!(feature = "simulated") { 40 } else { 1 << 29 };

/// The `N` lanes that a communicator has for each form of call.
pub struct Lanes<const N: usize> {
    member: Member,
    blocking: [Lane; N],
    nonblocking: [Lane; N],
}

pub struct Lane {
    board: OnceCell<Box<Board>>,
    turns: Turns,
    /// The next call that sets up the board or resets it.
    next_upkeep: Cell<u64>,
}

/// One call's place in a lane, for which it must take its [seat](Self::seat).
#[derive(Clone, Copy)]
pub struct Ticket<'c> {
    member: &'c Member,
    lane: &'c Lane,
    turn: Turn<'c>,
    has_upkeep: bool,
}

impl<const N: usize> Lanes<N> {
    pub fn new(resources: &Arc<Resources>, members: &Members<'_>) -> Self {
        let member = Member { resources: resources.clone(), process: members.peers[members.rank] };
        Self { blocking: Lane::new(resources.warm_up), nonblocking: Lane::new(resources.warm_up), member }
    }

    /// The next place in one of the lanes of `call`.
    #[inline(always)]
    pub fn ticket<'c>(&'c self, call: &'c Call, index: usize) -> Ticket<'c> {
        let lane = &self.of(call)[index];
        let turn = lane.turns.join();
        let has_upkeep = turn.number == lane.next_upkeep.get();
        if has_upkeep {
            // What stands in the way of a board may pass, as when other communicators are freed.
            lane.next_upkeep.set(turn.number + (15 * (turn.number + 1)).min(CALLS_PER_RESET));
        }
        Ticket { member: &self.member, lane, turn, has_upkeep }
    }

    /// As [`Module::arm`](ferry_core::coll::Module::arm).
    pub fn arm(&self, call: &Call, sleep: &mut Sleep) -> bool {
        self.of(call).iter().filter_map(|lane| lane.board.get()).all(|board| board.arm(sleep))
    }

    #[inline(always)]
    fn of<'c>(&'c self, call: &'c Call) -> &'c [Lane; N] {
        match call.form() {
            Form::Blocking => &self.blocking,
            Form::Nonblocking => &self.nonblocking,
            Form::Persistent => self.of_request(call),
        }
    }

    #[inline(never)]
    fn of_request<'c>(&self, call: &'c Call) -> &'c [Lane; N] {
        // A request that is started twice is there to be started often.
        call.kept(|| Lane::new(self.member.resources.warm_up.min(1)))
    }
}

impl Lane {
    fn new<const N: usize>(warm_up: u64) -> [Self; N] {
        std::array::from_fn(|_| Self {
            board: OnceCell::new(),
            turns: Turns::default(),
            next_upkeep: Cell::new(warm_up),
        })
    }
}

impl<'c> Ticket<'c> {
    /// The [seat](Self::seat), unless there is upkeep or an earlier call to wait for.
    #[inline(always)]
    pub fn seat_at_once(self, call: &'c Call) -> Poll<Option<Seat<'c>>> {
        if self.has_upkeep { Poll::Pending } else { self.try_seat(call) }
    }

    /// Sets up the board or resets it, if that falls to this call. It is the call's first use of `team`.
    pub async fn prepare(self, team: &Team<'c>) {
        if self.has_upkeep {
            // It is large and rare.
            Box::pin(self.upkeep(team)).await;
        }
    }

    /// Waits for the turn of a call that is prepared, and gives it a seat if the lane has a board.
    pub fn seat(self, call: &'c Call) -> impl Future<Output = Option<Seat<'c>>> {
        poll_fn(move |_| {
            let seat = self.try_seat(call);
            if seat.is_pending() {
                self.turn.park(call);
            }
            seat
        })
    }

    #[inline(always)]
    fn try_seat(self, call: &'c Call) -> Poll<Option<Seat<'c>>> {
        match self.lane.board.get() {
            Some(board) if self.turn.may_post() => Poll::Ready(Some(Seat::new(board, call, self.turn))),
            None if self.turn.may_read() => {
                self.turn.end();
                Poll::Ready(None)
            }
            _ => Poll::Pending,
        }
    }

    async fn upkeep(self, team: &Team<'c>) {
        poll_fn(|_| self.turn.poll_read(team.call)).await;
        match self.lane.board.get() {
            None => {
                if let Some(board) = setup::share(self.member, team).await {
                    self.lane.board.get_or_init(|| Box::new(board));
                }
            }
            Some(board) if board.calls.get() >= CALLS_PER_RESET => {
                barrier(team, None).await;
                board.reset();
                barrier(team, None).await;
            }
            Some(_) => {}
        }
    }
}
