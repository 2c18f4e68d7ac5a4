//! Barrier.

use ferry_core::coll::Span;

use super::binomial::Binomial;
use crate::rules::Barrier;
use crate::team::Team;

pub async fn barrier(team: &Team<'_>, forced: Option<Barrier>) {
    match forced.unwrap_or_else(|| Barrier::choose(team.size)) {
        // log p rounds, in each of which every rank sends one message.
        Barrier::Dissemination => {
            for distance in team.distances() {
                team.send(team.after(distance), Span::EMPTY);
                team.recv(team.before(distance), Span::EMPTY);
                team.settle().await;
            }
        }
        // Twice the rounds, but only 2 p messages in all.
        Barrier::Binomial => {
            arrive(team).await;
            release(team).await;
        }
    }
}

/// Returns at rank 0 once every rank has called it.
pub async fn arrive(team: &Team<'_>) {
    let tree = Binomial::new(team, 0);
    for (child, _) in tree.children() {
        team.recv(child, Span::EMPTY);
    }
    team.settle().await;
    if let Some(parent) = tree.parent() {
        team.send(parent, Span::EMPTY);
        team.settle().await;
    }
}

/// Returns once rank 0 has called it.
pub async fn release(team: &Team<'_>) {
    super::bcast::binomial(team, Span::EMPTY.into(), 0).await;
}
