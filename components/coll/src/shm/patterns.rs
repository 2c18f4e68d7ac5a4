//! Who gives what to whom in each collective that is an [exchange](super::exchange).
//!
//! A root and its leaves have a pattern each, so that neither's code has the other's state.

use ferry_core::coll::{Data, ReadData};

use super::exchange::Pattern;
use super::stream::{Offer, around};
use crate::board::Seat;

#[derive(Clone, Copy)]
pub struct GatherRoot;
#[derive(Clone, Copy)]
pub struct GatherLeaf;
#[derive(Clone, Copy)]
pub struct ScatterRoot;
#[derive(Clone, Copy)]
pub struct ScatterLeaf;
#[derive(Clone, Copy)]
pub struct Allgather;
#[derive(Clone, Copy)]
pub struct Alltoall;
#[derive(Clone, Copy)]
pub struct Neighbor;

/// Writes a pattern's four answers, each as an expression of the call and this process's rank.
macro_rules! answers {
    ($seat:ident, $call:ident, $rank:ident, $index:ident;
     offer: $offer:expr, sources: $sources:expr, source: $source:expr, own: $own:expr) => {
        answers!(@one $seat, $call, $rank, offer() -> Offer<'c> = $offer);
        answers!(@one $seat, $call, $rank, sources() -> usize = $sources);
        answers!(@one $seat, $call, $rank, source($index) -> (usize, Data<'c>) = $source);
        answers!(@one $seat, $call, $rank, own() -> Option<(Data<'c>, ReadData<'c>)> = $own);
    };
    (@one $seat:ident, $call:ident, $rank:ident, $name:ident($($index:ident)?) -> $type:ty = $body:expr) => {
        #[inline(always)]
        #[allow(unused_variables)]
        fn $name(self, $seat: Seat<'c> $(, $index: usize)?) -> $type {
            let ($call, $rank) = ($seat.call, $seat.rank());
            $body
        }
    };
}

impl<'c> Pattern<'c> for GatherRoot {
    const IS_ONE_WAY: bool = true;
    answers! { seat, call, rank, index;
        offer: Offer::Nothing,
        sources: seat.size() - 1,
        source: from_other(seat, index),
        own: Some((call.output().get(rank), call.input().get(0)))
    }
}

impl<'c> Pattern<'c> for GatherLeaf {
    const IS_ONE_WAY: bool = true;
    answers! { seat, call, rank, index;
        offer: Offer::To(call.root(), call.input().get(0)),
        sources: 0,
        source: unreachable!("it has no sources"),
        own: None
    }
}

impl<'c> Pattern<'c> for ScatterRoot {
    const IS_ONE_WAY: bool = true;
    answers! { seat, call, rank, index;
        offer: Offer::ToEach(call.input()),
        sources: 0,
        source: unreachable!("it has no sources"),
        own: Some((call.output().get(0), call.input().get(rank)))
    }
}

impl<'c> Pattern<'c> for ScatterLeaf {
    const IS_ONE_WAY: bool = true;
    answers! { seat, call, rank, index;
        offer: Offer::Nothing,
        sources: 1,
        source: (call.root(), call.output().get(0)),
        own: None
    }
}

impl<'c> Pattern<'c> for Allgather {
    answers! { seat, call, rank, index;
        offer: Offer::ToAll(call.input().get(0)),
        sources: seat.size() - 1,
        source: from_other(seat, index),
        own: Some((call.output().get(rank), call.input().get(0)))
    }
}

impl<'c> Pattern<'c> for Alltoall {
    const SWAPS: bool = true;
    answers! { seat, call, rank, index;
        offer: Offer::ToEach(call.input()),
        sources: seat.size() - 1,
        source: from_other(seat, index),
        own: Some((call.output().get(rank), call.input().get(rank)))
    }
}

impl<'c> Pattern<'c> for Neighbor {
    const IS_OF_NEIGHBORS: bool = true;
    answers! { seat, call, rank, index;
        offer: Offer::ToNeighbors(call.input()),
        sources: call.output().count(),
        source: (call.output().neighbors()[index] as usize, call.output().get(index)),
        own: None
    }
}

/// The other ranks' blocks, from the rank before this one on, whose stream has this rank's first.
#[inline(always)]
fn from_other<'c>(seat: Seat<'c>, index: usize) -> (usize, Data<'c>) {
    let rank = around(seat, seat.rank() + seat.size() - 1 - index);
    (rank, seat.call.output().get(rank))
}
