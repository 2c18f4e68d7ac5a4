//! The component for one host, and its algorithms, which run on a [board](crate::board). Each serves
//! every form of call.

pub mod algorithm;
pub mod bcast;
pub mod exchange;
mod patterns;
pub mod reduce;
mod reduce_scatter;
mod rules;
mod scan;
pub mod short;
pub mod stream;

use std::ffi::CStr;
use std::sync::Arc;

use ferry_core::coll::{Call, Coll, Kind, Members, Module, Span, Start, Verdict};
use ferry_core::{Component, Error, Host, Param, PeerId, Sleep};

use self::algorithm::{Algorithm, Long, answer};
use self::bcast::Bcast;
use self::exchange::{Exchange, Pattern};
use self::reduce::reduce;
use self::reduce_scatter::reduce_scatter;
use self::scan::scan;
use self::short::Short;
use crate::board::{Lanes, MAX_RANKS, PARAMS, Resources, Seat};
use crate::staging::{Landing, packed_input};

/// The `shm` component.
pub struct Shm(Arc<Resources>);

impl Component for Shm {
    const NAME: &'static CStr = c"shm";
    const ABOUT: &'static CStr = c"Every collective in shared memory, for the ranks of one host";
    const PRIORITY: i32 = 50;
    const ALIASES: &'static CStr = c"sm";
    const PARAMS: &'static [Param] = PARAMS;

    fn open(host: Host) -> Result<Self, Error> {
        Ok(Self(Resources::new(host, 1)))
    }
}

impl Coll for Shm {
    type Module = Local;

    fn attach(&mut self, members: &Members<'_>) -> Option<Local> {
        let suits = !members.is_inter() && may_share(self.0.host, members, members.peers.iter().copied());
        suits.then(|| Local(Lanes::new(&self.0, members)))
    }
}

/// Whether some `peers` among a communicator's members, this process one of them, may have a board.
pub fn may_share(
    host: Host,
    members: &Members<'_>,
    mut peers: impl ExactSizeIterator<Item = PeerId>,
) -> bool {
    // Another job's parameters may differ, and then its ranks would not make the same choices.
    let home = |peer| Some(host.peer(peer)).map(|info| (info.placement.host, info.name.job));
    let own = home(members.peers[members.rank]);
    members.may_share_memory && (2..=MAX_RANKS).contains(&peers.len()) && peers.all(|peer| home(peer) == own)
}

/// A communicator on one host.
pub struct Local(Lanes<1>);

impl Module for Local {
    /// A call that is dropped never moves its mark on, so no other rank takes its posts for lost and reads on.
    const SURVIVES: bool = true;

    #[inline(always)]
    fn start<'c>(&'c self, call: &'c Call) -> Start<'c> {
        match call.kind() {
            Kind::Barrier => self.answer(call, |_| Short::barrier(None)),
            Kind::Bcast => self.answer(call, |_| Bcast::new(call.output().get(0), call.root())),
            Kind::Gather | Kind::Gatherv if is_root(call) => self.exchange(call, patterns::GatherRoot),
            Kind::Gather | Kind::Gatherv => self.exchange(call, patterns::GatherLeaf),
            Kind::Scatter | Kind::Scatterv if is_root(call) => self.exchange(call, patterns::ScatterRoot),
            Kind::Scatter | Kind::Scatterv => self.exchange(call, patterns::ScatterLeaf),
            Kind::Allgather | Kind::Allgatherv => self.exchange(call, patterns::Allgather),
            Kind::Alltoall | Kind::Alltoallv => self.exchange(call, patterns::Alltoall),
            Kind::Neighbor => self.exchange(call, patterns::Neighbor),
            Kind::Reduce | Kind::Allreduce if Short::suits(call) => self.answer(
                call,
                #[inline(always)]
                |_| Short::new(Landing::new(call), packed_input(call), root(call)),
            ),
            Kind::Reduce | Kind::Allreduce => self
                .combine(call, 1, async |seat, out| reduce(seat, out, packed_input(call), root(call)).await),
            Kind::Scan | Kind::Exscan => self.combine(call, 1, async |seat, out| {
                scan(seat, out, packed_input(call), call.kind() == Kind::Scan).await
            }),
            Kind::ReduceScatter => self
                .combine(call, call.size(), async |seat, out| reduce_scatter(seat, out, call.input()).await),
        }
    }

    fn arm(&self, call: &Call, sleep: &mut Sleep) -> bool {
        self.0.arm(call, sleep)
    }
}

impl Local {
    /// Each algorithm has a function of its own, so that a call pays only for the registers and the stack of that one.
    #[inline(never)]
    fn answer<'c, A: Algorithm<'c>>(
        &'c self,
        call: &'c Call,
        make: impl FnOnce(Seat<'c>) -> A + 'c,
    ) -> Start<'c> {
        answer(call, self.0.ticket(call, 0), make)
    }

    #[inline(always)]
    fn exchange<'c>(&'c self, call: &'c Call, pattern: impl Pattern<'c>) -> Start<'c> {
        self.answer(
            call,
            #[inline(always)]
            move |seat| Exchange::new(seat, pattern),
        )
    }

    /// Answers with a `reduction` that posts so many `elements` at once.
    #[inline(always)]
    fn combine<'c>(
        &'c self,
        call: &'c Call,
        elements: usize,
        reduction: impl AsyncFnOnce(&Seat<'c>, Span<'c>) + 'c,
    ) -> Start<'c> {
        self.answer(call, move |_| {
            Long(async move |seat: &Seat<'c>| {
                if !fits(seat, elements) {
                    return Verdict::Declined;
                }
                let out = Landing::new(call);
                reduction(seat, out.span).await;
                out.deliver();
                Verdict::Done
            })
        })
    }
}

/// Whether a post has room for so many `elements` of a reduction.
#[inline(always)]
pub fn fits(seat: &Seat<'_>, elements: usize) -> bool {
    seat.call.element().saturating_mul(elements) <= seat.board.geometry.slot
}

#[inline(always)]
fn is_root(call: &Call) -> bool {
    call.rank() == call.root()
}

#[inline(always)]
fn root(call: &Call) -> Option<usize> {
    (call.kind() == Kind::Reduce).then(|| call.root())
}
