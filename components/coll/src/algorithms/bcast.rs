//! Broadcast.

use ferry_core::coll::{Data, Span};

use super::allgather::allgather;
use super::binomial::Binomial;
use crate::parts::{Parts, segments};
use crate::rules::{Bcast, SEGMENT};
use crate::team::Team;

pub async fn bcast<'c>(team: &Team<'c>, forced: Option<Bcast>, data: Data<'c>, root: usize) {
    if !team.must_move(data) || team.size == 1 {
        return;
    }
    let algorithm = forced.unwrap_or_else(|| Bcast::choose(team.size, data.len()));
    if algorithm == Bcast::Binomial {
        return binomial(team, data, root).await;
    }
    let span = data.span().unwrap_or_else(|| team.call.scratch(data.len()));
    if team.rank == root {
        data.pack(0, span);
    }
    match algorithm {
        Bcast::Chain => chain(team, span, root).await,
        _ => scatter_allgather(team, span, root).await,
    }
    if team.rank != root {
        data.unpack(0, span);
    }
}

/// log p rounds of n bytes.
pub async fn binomial<'c>(team: &Team<'c>, data: Data<'c>, root: usize) {
    let tree = Binomial::new(team, root);
    if let Some(parent) = tree.parent() {
        team.recv(parent, data);
        team.settle().await;
    }
    for (child, _) in tree.children() {
        team.send(child, data);
    }
    team.settle().await;
}

/// The root deals the vector out, and the ranks share their parts: at most 2 n bytes from any rank.
async fn scatter_allgather<'c>(team: &Team<'c>, span: Span<'c>, root: usize) {
    let (tree, parts) = (Binomial::new(team, root), Parts::even(span.len(), 1, team.size));
    if let Some(parent) = tree.parent() {
        team.recv_any(parent, span.slice(parts.run(tree.subtree())));
        team.settle().await;
    }
    for (child, subtree) in tree.children() {
        team.send_any(child, span.slice(parts.run(subtree)));
    }
    team.settle().await;
    // The root is sent parts like any other rank, but its buffer may be read-only.
    let span = if team.rank == root {
        let copy = team.call.scratch(span.len());
        copy.slice(parts.get(0)).copy_from(span.slice(parts.get(0)));
        copy
    } else {
        span
    };
    allgather(team, None, span, &parts, tree.subtree().start).await;
}

/// A pipeline through all ranks in turn: n bytes from each, after p steps to fill it.
async fn chain<'c>(team: &Team<'c>, span: Span<'c>, root: usize) {
    let segments = || segments(span.len(), SEGMENT).map(|range| span.slice(range));
    let arrivals: Vec<_> =
        segments().filter(|_| team.rank != root).map(|segment| team.recv(team.before(1), segment)).collect();
    if team.after(1) != root {
        for (index, segment) in segments().enumerate() {
            if let Some(&arrival) = arrivals.get(index) {
                team.call.until(arrival).await;
            }
            team.send(team.after(1), segment);
        }
    }
    team.settle().await;
}
