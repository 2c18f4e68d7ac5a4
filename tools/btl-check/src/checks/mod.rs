//! The rules of the framework, each with the code that tries to make a transport break it.

mod bulk;
mod frames;
mod idle;
mod rdma;

use crate::endpoint::Endpoint;
use crate::protocol::Finding;

pub struct Check {
    pub name: &'static str,
    pub rule: &'static str,
    /// How many processes take part, unless the transport reaches only its own.
    pub ranks: u32,
    /// Each process's part.
    pub run: fn(&mut Endpoint) -> Finding,
}

/// The check without which no other can pass.
pub const START: &str = "start";

pub const CHECKS: &[Check] = &[
    pair(START, |_| Finding::Kept, "a transport starts, gives its limits, and shuts down unused"),
    pair("order", frames::order, "frames arrive whole, once and in order, from send and from commit"),
    pair("sizes", frames::sizes, "a frame may have any length from 1 to max_frame"),
    pair(
        "interrupted",
        frames::interrupted,
        "when deliver returns false, that frame is still consumed, and the rest come then or later",
    ),
    pair("together", frames::together, "both sides may send first, at once, and without pause"),
    Check { ranks: 4, ..pair("peers", frames::peers, "each pair of processes has its own lane") },
    pair("late", idle::late, "a first frame waits for a receiver that is not yet making progress"),
    pair(
        "pressure",
        idle::pressure,
        "with no room, a frame is refused as Busy and has no effect; room comes back",
    ),
    pair(
        "done",
        idle::done,
        "a frame that is Done, or Queued and then flushed, arrives with no more calls by its sender",
    ),
    pair(
        "rest",
        idle::rest,
        "with nothing to do, progress returns false, arm returns true, and the sleep lasts",
    ),
    pair("wake-frame", idle::wake_for_frame, "the sleep that arm prepared ends when a frame arrives"),
    pair(
        "wake-room",
        idle::wake_for_room,
        "the sleep that arm prepared ends when a refused or queued frame can move",
    ),
    pair("bulk", bulk::whole, "a fetch copies exactly the offered bytes, and then reports its token once"),
    pair(
        "bulk-short",
        bulk::short,
        "a fetch may take only the start of an offer, and writes nothing past its target",
    ),
    pair("bulk-unfetched", bulk::unfetched, "an offer may be released without being fetched"),
    pair(
        "bulk-wake",
        bulk::asleep,
        "the sleep that arm prepared ends when a fetch needs progress, on either side",
    ),
    pair(
        "rdma",
        rdma::put_and_get,
        "a put or a get moves exactly its bytes, at a peer or at home, and then is reported once",
    ),
    pair(
        "rdma-atomics",
        rdma::atomics,
        "an atomic changes only its word, gives its old value, and loses nothing to another",
    ),
    pair(
        "rdma-wake",
        rdma::asleep,
        "the sleep that arm prepared ends when an operation needs progress, on either side",
    ),
    pair(
        "rdma-alone",
        rdma::unattended,
        "where they are offloaded, puts and gets need no call at their target",
    ),
    pair(
        "shutdown",
        idle::shutdown,
        "once finish is true, the process may exit and nothing that it sent is lost",
    ),
];

const fn pair(name: &'static str, run: fn(&mut Endpoint) -> Finding, rule: &'static str) -> Check {
    Check { name, rule, ranks: 2, run }
}
