//! The processes that one algorithm runs among.
//!
//! Every message must have the length that its receiver expects. A rank that finds one that does not keeps to its
//! schedule, but sends only empty messages, so that each rank that depends on it fails too.

use ferry_core::coll::{Call, Data, Kind, ReadData, ReadSpan, Span, TransferId};

/// Some members of a call's communicator, ranked from 0.
#[derive(Clone, Copy)]
pub struct Team<'c> {
    pub call: &'c Call,
    /// This process's rank.
    pub rank: usize,
    pub size: usize,
    members: Members<'c>,
}

#[derive(Clone, Copy)]
enum Members<'c> {
    From(usize),
    Listed(&'c [u32]),
}

impl<'c> Team<'c> {
    /// This process's group.
    pub fn local(call: &'c Call) -> Self {
        Self { call, rank: call.rank(), size: call.size(), members: Members::From(0) }
    }

    /// The remote group, which this process is no part of.
    pub fn remote(call: &'c Call) -> Self {
        Self { call, rank: usize::MAX, size: call.remote_size(), members: Members::From(call.size()) }
    }

    /// Every member of both groups, as the call numbers them.
    pub fn members(call: &'c Call) -> Self {
        Self { size: call.size() + call.remote_size(), ..Self::local(call) }
    }

    /// The listed ranks, of which this process is at `rank`.
    pub fn listed(call: &'c Call, members: &'c [u32], rank: usize) -> Self {
        Self { call, rank, size: members.len(), members: Members::Listed(members) }
    }

    pub fn send(&self, to: usize, data: impl Into<ReadData<'c>>) -> TransferId {
        self.call
            .send(self.member(to), if self.call.has_mismatch() { Span::EMPTY.into() } else { data.into() })
    }

    pub fn recv(&self, from: usize, data: impl Into<Data<'c>>) -> TransferId {
        self.call.recv_exact(self.member(from), data)
    }

    /// Sends unless there is nothing to send. The receiver must know the length too.
    pub fn send_any(&self, to: usize, data: impl Into<ReadData<'c>>) {
        let data = data.into();
        if self.must_move(data) {
            self.send(to, data);
        }
    }

    /// The counterpart of [`send_any`](Self::send_any).
    pub fn recv_any(&self, from: usize, data: impl Into<Data<'c>>) {
        let data = data.into();
        if self.must_move(data) {
            self.recv(from, data);
        }
    }

    /// Whether `data` needs a message. A reduction of nothing still sends its own, since others may have more.
    pub fn must_move<const W: bool>(&self, data: Data<'c, W>) -> bool {
        let is_reduction =
            || matches!(self.call.kind(), Kind::Reduce | Kind::Allreduce | Kind::ReduceScatter);
        !data.is_empty() || is_reduction() && self.call.input().total() == 0
    }

    /// Copies between two of this rank's blocks, which must be equally long.
    pub fn copy(&self, to: impl Into<Data<'c>>, from: impl Into<ReadData<'c>>) {
        let (to, from) = (to.into(), from.into());
        if from.len() < to.len() {
            self.call.report_mismatch();
        }
        self.call.copy(to, from);
    }

    /// Waits for every transfer that has been started.
    pub fn settle(&self) -> impl Future<Output = ()> + use<'c> {
        self.call.settle()
    }

    /// Combines this rank's operand with that of `other`, the lower rank's on the left.
    pub fn combine_with(
        &self,
        other: usize,
        out: Span<'c>,
        mine: ReadSpan<'c>,
        theirs: Span<'c>,
    ) -> impl Future<Output = ()> + use<'c> {
        let (left, right) =
            if self.rank < other { (mine, theirs.read_only()) } else { (theirs.read_only(), mine) };
        self.call.combine(out, left, right)
    }

    /// The rank `distance` places after this one, around the ring.
    pub fn after(&self, distance: usize) -> usize {
        (self.rank + distance) % self.size
    }

    /// The rank `distance` places before this one, where `distance` is at most the size.
    pub fn before(&self, distance: usize) -> usize {
        self.after(self.size - distance)
    }

    /// 1, 2, 4 and so on, below the size.
    pub fn distances(&self) -> impl DoubleEndedIterator<Item = usize> + use<> {
        powers_below(self.size)
    }

    fn member(&self, rank: usize) -> usize {
        match self.members {
            Members::From(first) => first + rank,
            Members::Listed(members) => members[rank] as usize,
        }
    }
}

/// 1, 2, 4 and so on, below `limit`.
pub fn powers_below(limit: usize) -> impl DoubleEndedIterator<Item = usize> {
    (0..limit.next_power_of_two().ilog2()).map(|power| 1 << power)
}
