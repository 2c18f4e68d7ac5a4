//! Checks in which every process keeps making progress.

use ferry_core::btl::Pace;

use crate::endpoint::Endpoint;
use crate::protocol::Finding;

/// Every length up to this is tried: past a page, and past any network's usual packet.
const EVERY_LENGTH: usize = 4200;

pub fn order(end: &mut Endpoint) -> Finding {
    one_way(end, &mixed(end, 10_000))
}

pub fn sizes(end: &mut Endpoint) -> Finding {
    let max = end.limits.max_frame;
    let mut lengths: Vec<usize> = (1..=EVERY_LENGTH).collect();
    lengths.extend((EVERY_LENGTH..max).step_by((max / 100) | 1));
    // A transport's own header moves its boundaries a little below the powers of two.
    let edges = (13..=max.ilog2()).map(|power| 1 << power).chain([max]);
    lengths.extend(edges.flat_map(|edge| edge - if edge <= 64 << 10 { 72 } else { 2 }..=edge + 1));
    lengths.retain(|&len| len <= max);
    // Each goes twice, so that it meets both `send` and `reserve`.
    one_way(end, &lengths.into_iter().flat_map(|len| [len; 2]).collect::<Vec<_>>())
}

pub fn interrupted(end: &mut Endpoint) -> Finding {
    end.arrivals.wants_more = false;
    one_way(end, &mixed(end, 3000))
}

pub fn together(end: &mut Endpoint) -> Finding {
    end.peers = vec![end.partner];
    all_ways(end, 3000)
}

pub fn peers(end: &mut Endpoint) -> Finding {
    all_ways(end, 500)
}

/// The lengths of mostly short frames, with a long one now and then.
pub fn mixed(end: &Endpoint, count: usize) -> Vec<usize> {
    let length = |number: usize| match number % 101 {
        99 => 1 << 20,
        49 => 256 + number * 977 % 20_000,
        _ => 8 + number * 37 % 200,
    };
    (0..count).map(|number| length(number).min(end.limits.max_frame)).collect()
}

/// Runs of frames in bursts, between runs that must go at once.
pub fn pace(number: usize) -> Pace {
    if number % 64 < 48 { Pace::Burst } else { Pace::Now }
}

pub fn send_all(end: &mut Endpoint, lengths: &[usize]) {
    if end.is_sender() {
        lengths.iter().enumerate().for_each(|(number, &len)| end.send(end.partner, len, pace(number)));
    }
}

pub fn receive_all(end: &mut Endpoint, lengths: &[usize]) {
    if end.is_receiver() {
        lengths.iter().for_each(|&len| end.receive(end.partner, len));
    }
}

fn one_way(end: &mut Endpoint, lengths: &[usize]) -> Finding {
    send_all(end, lengths);
    receive_all(end, lengths);
    end.expect_silence();
    Finding::Kept
}

/// Every process sends to each of its peers before any of them has made progress.
fn all_ways(end: &mut Endpoint, count: usize) -> Finding {
    let (peers, lengths) = (end.peers.clone(), mixed(end, count));
    end.meet_idly(0);
    let taken: Vec<bool> = peers.iter().map(|&peer| end.try_send(peer, lengths[0], Pace::Now)).collect();
    end.meet_idly(0);
    for (number, &len) in lengths.iter().enumerate() {
        for (&peer, _) in peers.iter().zip(&taken).filter(|(_, taken)| number > 0 || !**taken) {
            end.send(peer, len, pace(number));
        }
    }
    for &len in &lengths {
        peers.iter().for_each(|&peer| end.receive(peer, len));
    }
    end.expect_silence();
    Finding::Kept
}
