//! Gather and Scatter, which mirror each other.

use std::ops::Range;

use ferry_core::coll::{Call, Kind, Span};

use super::binomial::Binomial;
use crate::rules::Rooted;
use crate::team::Team;

pub async fn gather(team: &Team<'_>, forced: Option<Rooted>) {
    let call = team.call;
    let block = if team.rank == call.root() { call.output().get(0).len() } else { call.input().get(0).len() };
    match forced.unwrap_or_else(|| Rooted::choose(team.size, block)) {
        Rooted::Binomial if block != 0 => binomial_gather(team, block).await,
        _ => linear_gather(team).await,
    }
}

pub async fn scatter(team: &Team<'_>, forced: Option<Rooted>) {
    let call = team.call;
    let block = if team.rank == call.root() { call.input().get(0).len() } else { call.output().get(0).len() };
    match forced.unwrap_or_else(|| Rooted::choose(team.size, block)) {
        Rooted::Binomial if block != 0 => binomial_scatter(team, block).await,
        _ => linear_scatter(team).await,
    }
}

/// Each rank of `team` sends straight to the root, which may be outside it.
pub async fn linear_gather(team: &Team<'_>) {
    let call = team.call;
    if call.rank() == call.root() {
        for (rank, block) in call.output().iter().enumerate().filter(|&(rank, _)| rank != team.rank) {
            team.recv_any(rank, block);
        }
        if let Some(own) = call.input().iter().next() {
            team.copy(call.output().get(team.rank), own);
        }
    } else if !call.input().get(0).is_empty() {
        Team::members(call).send(call.root(), call.input().get(0));
    }
    team.settle().await;
}

/// The root, which may be outside `team`, sends straight to each of its ranks.
pub async fn linear_scatter(team: &Team<'_>) {
    let call = team.call;
    // Many programs give Scatterv the size of their buffer, and other libraries let them. The rest stays as it was.
    let has_slack = call.kind() == Kind::Scatterv;
    if call.rank() == call.root() {
        for (rank, block) in call.input().iter().enumerate().filter(|&(rank, _)| rank != team.rank) {
            team.send_any(rank, block);
        }
        if let Some(own) = call.output().iter().next() {
            let block = call.input().get(team.rank);
            if has_slack { call.copy(own, block) } else { team.copy(own, block) }
        }
    } else if let Some(own) = Some(call.output().get(0)).filter(|own| !own.is_empty()) {
        _ = if has_slack { call.recv(call.root(), own) } else { call.recv_exact(call.root(), own) };
    }
    team.settle().await;
}

/// Each rank passes its subtree's blocks up: log p messages at the root.
async fn binomial_gather(team: &Team<'_>, block: usize) {
    let (call, tree) = (team.call, Binomial::new(team, team.call.root()));
    let held = Held::new(call, &tree, block);
    for (child, subtree) in tree.children() {
        team.recv(child, held.blocks(subtree));
    }
    team.copy(held.block(tree.subtree().start), call.input().get(0));
    team.settle().await;
    if let Some(parent) = tree.parent() {
        team.send(parent, held.span);
        return team.settle().await;
    }
    for position in tree.subtree() {
        team.copy(call.output().get(tree.rank(position)), held.block(position));
    }
}

/// Each rank is passed its subtree's blocks: log p messages from the root.
async fn binomial_scatter(team: &Team<'_>, block: usize) {
    let (call, tree) = (team.call, Binomial::new(team, team.call.root()));
    let held = Held::new(call, &tree, block);
    if let Some(parent) = tree.parent() {
        team.recv(parent, held.span);
        team.settle().await;
    } else {
        for position in tree.subtree() {
            team.copy(held.block(position), call.input().get(tree.rank(position)));
        }
    }
    for (child, subtree) in tree.children() {
        team.send(child, held.blocks(subtree));
    }
    // A root's own block is in its send buffer, which may be read-only.
    if !call.in_place() {
        team.copy(call.output().get(0), held.block(tree.subtree().start));
    }
    team.settle().await;
}

/// The blocks of one rank's subtree.
struct Held<'c> {
    span: Span<'c>,
    first: usize,
    block: usize,
}

impl<'c> Held<'c> {
    fn new(call: &'c Call, tree: &Binomial, block: usize) -> Self {
        Self { span: call.scratch(tree.subtree().len() * block), first: tree.subtree().start, block }
    }

    fn block(&self, position: usize) -> Span<'c> {
        self.blocks(position..position + 1)
    }

    fn blocks(&self, positions: Range<usize>) -> Span<'c> {
        self.span
            .slice((positions.start - self.first) * self.block..(positions.end - self.first) * self.block)
    }
}
