//! All-to-all exchanges, and those between a topology's neighbours.

use crate::rules::Alltoall;
use crate::team::Team;

/// How many peers the linear algorithm talks to at once. It bounds the messages in flight.
pub const WINDOW: usize = 32;

/// For blocks of one length.
pub async fn alltoall(team: &Team<'_>, forced: Option<Alltoall>) {
    let block = team.call.output().get(0).len();
    match forced.unwrap_or_else(|| Alltoall::choose(team.size, block)) {
        Alltoall::Bruck if block != 0 => bruck(team, block).await,
        algorithm => alltoallv(team, Some(algorithm)).await,
    }
}

/// For blocks of any lengths, which rules out Bruck's algorithm.
pub async fn alltoallv(team: &Team<'_>, forced: Option<Alltoall>) {
    match forced {
        _ if team.call.in_place() => swap(team).await,
        Some(Alltoall::Pairwise) => exchange(team, 1).await,
        _ => exchange(team, WINDOW).await,
    }
}

/// Each block goes straight to its rank in `team`, which may be the remote group.
pub async fn exchange(team: &Team<'_>, window: usize) {
    let call = team.call;
    // Both groups count the same rounds, so that the two ends of a block reach it in the same window.
    let rounds = team.size.max(call.size());
    for first in (0..rounds).step_by(window) {
        let window = first..rounds.min(first + window);
        let others = |rank: &usize| *rank < team.size && *rank != team.rank;
        for from in window.clone().map(|round| (call.rank() + rounds - round) % rounds).filter(others) {
            team.recv_any(from, call.output().get(from));
        }
        for to in window.map(|round| (call.rank() + round) % rounds).filter(others) {
            team.send_any(to, call.input().get(to));
        }
        if first == 0 && call.remote_size() == 0 {
            team.copy(call.output().get(team.rank), call.input().get(team.rank));
        }
        team.settle().await;
    }
}

/// The exchange between a topology's neighbours.
pub async fn neighbors(team: &Team<'_>) {
    let call = team.call;
    for (block, &from) in call.output().iter().zip(call.output().neighbors()) {
        team.recv(from as usize, block);
    }
    for (block, &to) in call.input().iter().zip(call.input().neighbors()) {
        team.send(to as usize, block);
    }
    call.settle().await;
}

/// In place: ranks meet in pairs, and need room for only one block.
async fn swap(team: &Team<'_>) {
    let (call, blocks) = (team.call, team.call.output());
    let room = call.scratch(blocks.iter().map(|block| block.len()).max().unwrap_or(0));
    for round in 0..team.size {
        let partner = (round + team.size - team.rank) % team.size;
        if partner != team.rank {
            let block = blocks.get(partner);
            let outgoing = room.slice(0..block.len());
            block.pack(0, outgoing);
            team.recv_any(partner, block);
            team.send_any(partner, outgoing);
            team.settle().await;
        }
    }
}

/// log p rounds of n / 2 bytes: a block makes one hop for each bit of the distance to its rank.
async fn bruck(team: &Team<'_>, block: usize) {
    let (call, size) = (team.call, team.size);
    let [held, outgoing, incoming] = [size, size / 2, size / 2].map(|blocks| call.scratch(blocks * block));
    let at = |index: usize| index * block..(index + 1) * block;
    for distance in 0..size {
        team.copy(held.slice(at(distance)), call.input().get(team.after(distance)));
    }
    for hop in team.distances() {
        let moving = || (0..size).filter(move |distance| distance & hop != 0).enumerate();
        for (index, distance) in moving() {
            outgoing.slice(at(index)).copy_from(held.slice(at(distance)));
        }
        let len = moving().count() * block;
        team.recv(team.before(hop), incoming.slice(0..len));
        team.send(team.after(hop), outgoing.slice(0..len));
        team.settle().await;
        for (index, distance) in moving() {
            held.slice(at(distance)).copy_from(incoming.slice(at(index)));
        }
    }
    for distance in 0..size {
        team.copy(call.output().get(team.before(distance)), held.slice(at(distance)));
    }
}
