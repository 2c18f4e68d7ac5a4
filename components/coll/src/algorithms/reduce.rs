//! Reduce, Allreduce and Reduce_scatter. All evaluate the [`Tree`], and `out` may be the input.

use ferry_core::coll::{ReadSpan, Span};

use super::allgather::allgather;
use super::alltoall::WINDOW;
use super::halving::Shares;
use crate::parts::Parts;
use crate::rules::{Allreduce, Reduce, ReduceScatter};
use crate::team::Team;
use crate::tree::{Tree, evaluate};

/// `out` matters only at the root.
pub async fn reduce<'c>(
    team: &Team<'c>,
    forced: Option<Reduce>,
    out: Span<'c>,
    input: ReadSpan<'c>,
    root: usize,
) {
    let len = input.len();
    match forced.unwrap_or_else(|| Reduce::choose(team.size, len)) {
        Reduce::Binomial => binomial(team, out, input, root).await,
        Reduce::Halving => {
            let work = if team.rank == root { out } else { team.call.scratch(len) };
            let shares = Shares::reduce(team, input, work, team.call.element()).await;
            shares.deliver(out, |rank| if rank == root { 0..len } else { 0..0 }).await;
        }
    }
}

pub async fn allreduce<'c>(team: &Team<'c>, forced: Option<Allreduce>, out: Span<'c>, input: ReadSpan<'c>) {
    match forced.unwrap_or_else(|| Allreduce::choose(team.size, input.len())) {
        Allreduce::Doubling => doubling(team, out, input).await,
        Allreduce::Halving => Shares::reduce(team, input, out, team.call.element()).await.spread().await,
        Allreduce::Direct => {
            let parts = Parts::even(input.len(), team.call.element(), team.size);
            direct(team, out.slice(parts.get(team.rank)), input, &parts).await;
            allgather(team, None, out, &parts, team.rank).await;
        }
    }
}

/// `out` is for this rank's part.
pub async fn reduce_scatter<'c>(
    team: &Team<'c>,
    forced: Option<ReduceScatter>,
    out: Span<'c>,
    input: ReadSpan<'c>,
    parts: &Parts,
) {
    let longest = || (0..team.size).map(|rank| parts.get(rank).len()).max().unwrap_or(0);
    match forced.unwrap_or_else(|| ReduceScatter::choose(team.size, input.len(), longest())) {
        ReduceScatter::Direct => direct(team, out, input, parts).await,
        ReduceScatter::Halving => {
            // Cuts between equal parts give messages that do not depend on their length, and fewer of them.
            let unit = parts.common_length().unwrap_or(0).max(team.call.element());
            let shares = Shares::reduce(team, input, team.call.scratch(input.len()), unit).await;
            shares.deliver(out, |rank| parts.get(rank)).await;
        }
    }
}

/// log p rounds of n bytes. A subtree's value is held by the root if that is in it, or else by its first rank.
async fn binomial<'c>(team: &Team<'c>, out: Span<'c>, input: ReadSpan<'c>, root: usize) {
    let tree = Tree::new(team.size);
    let holder = |leaf: usize, width: usize| {
        let first = leaf & !(width - 1);
        if tree.leaf(root) & !(width - 1) == first { root } else { tree.rank(first) }
    };
    let leaf = tree.leaf(team.rank);
    let first = tree.twin(team.rank).map(|twin| (twin, holder(leaf, 1)));
    let rest = tree.levels().map(|level| (holder(leaf ^ level, level), holder(leaf, 2 * level)));
    let (mut mine, mut work, mut spare) = (input, (team.rank == root).then_some(out), None);
    let scratch = || team.call.scratch(input.len());
    for (partner, next_holder) in first.into_iter().chain(rest) {
        if next_holder != team.rank {
            team.send(partner, mine);
            return team.settle().await;
        }
        let work = *work.get_or_insert_with(scratch);
        let theirs = if mine == work.read_only() { *spare.get_or_insert_with(scratch) } else { work };
        team.recv(partner, theirs);
        team.settle().await;
        team.combine_with(partner, work, mine, theirs).await;
        mine = work.read_only();
    }
    out.copy_from(mine);
}

/// Recursive doubling: log p rounds of n bytes, in which both partners do the same sum.
async fn doubling<'c>(team: &Team<'c>, out: Span<'c>, input: ReadSpan<'c>) {
    let tree = Tree::new(team.size);
    let (leaf, twin) = (tree.leaf(team.rank), tree.twin(team.rank));
    if let Some(twin) = twin.filter(|&twin| twin < team.rank) {
        team.send(twin, input);
        team.settle().await;
        team.recv(twin, out);
        return team.settle().await;
    }
    let (mut mine, theirs) = (input, team.call.scratch(input.len()));
    for partner in twin.into_iter().chain(tree.levels().map(|level| tree.rank(leaf ^ level))) {
        if Some(partner) != twin {
            team.send(partner, mine);
        }
        team.recv(partner, theirs);
        team.settle().await;
        team.combine_with(partner, out, mine, theirs).await;
        mine = out.read_only();
    }
    out.copy_from(mine);
    if let Some(twin) = twin {
        team.send(twin, out);
        team.settle().await;
    }
}

/// Each part's operands go straight to its owner: p - 1 messages and n bytes at any p.
async fn direct<'c>(team: &Team<'c>, out: Span<'c>, input: ReadSpan<'c>, parts: &Parts) {
    let (call, tree, len) = (team.call, Tree::new(team.size), out.len());
    let operands = call.scratch(len * team.size);
    let operand = |rank: usize| operands.slice(rank * len..(rank + 1) * len);
    // Copied because in place, `out` may overlap it in part.
    operand(team.rank).copy_from(input.slice(parts.get(team.rank)));
    for distance in 1..team.size {
        team.recv_any(team.before(distance), operand(team.before(distance)));
        team.send_any(team.after(distance), input.slice(parts.get(team.after(distance))));
        if distance.is_multiple_of(WINDOW) {
            team.settle().await;
        }
    }
    team.settle().await;
    let term = |rank| (operand(rank).read_only(), tree.joins(rank));
    evaluate(call, out, tree.spare(call, team.size, len), team.size, term).await;
}
