//! Checks of offers and fetches.

use std::collections::HashMap;

use ferry_core::PeerId;
use ferry_core::btl::{Region, Ticket};

use crate::endpoint::Endpoint;
use crate::pattern::{difference, noise};
use crate::protocol::Finding;

/// A transport whose `min_bulk` is above this is taken to make no offers.
const LARGEST_MIN_BULK: usize = 64 << 20;
/// The bytes on each side of a target that must not change. It is odd, so targets are not aligned.
const GUARD: usize = 4099;
const UNTOUCHED: u8 = 0xa5;

/// One offer.
#[derive(Clone, Copy)]
struct Block {
    len: usize,
    /// How much of it is fetched, if any.
    wanted: Option<usize>,
}

/// Blocks that are all under way at once.
struct Batch {
    blocks: Vec<Block>,
    both_ways: bool,
}

pub fn whole(end: &mut Endpoint) -> Finding {
    run(end, |least| {
        let lengths = [least, least + 1, 2 * least + 4097, least + (1 << 20), least + (9 << 20) + 5];
        let mut batches: Vec<Batch> = lengths.map(|len| Batch::one(len, Some(len))).into();
        let many = (0..80.min(LARGEST_MIN_BULK / least)).map(|index| least + index * 531);
        let blocks: Vec<Block> = many.map(|len| Block { len, wanted: Some(len) }).collect();
        batches.extend([false, true].map(|both_ways| Batch { blocks: blocks.clone(), both_ways }));
        batches
    })
}

pub fn short(end: &mut Endpoint) -> Finding {
    run(end, |least| {
        let shortened = |len: usize| [1, len / 3, len - 1].map(|wanted| Batch::one(len, Some(wanted)));
        [least + 2, least + (2 << 20)].into_iter().flat_map(shortened).collect()
    })
}

pub fn unfetched(end: &mut Endpoint) -> Finding {
    run(end, |len| {
        let blocks = (0..10).map(|index| Block { len, wanted: (index == 5).then_some(len) });
        let mut batches = vec![Batch::one(len, None)];
        let rounds = (LARGEST_MIN_BULK / (10 * len)).clamp(1, 30);
        batches.extend((0..rounds).map(|_| Batch { blocks: blocks.clone().collect(), both_ways: false }));
        batches
    })
}

pub fn asleep(end: &mut Endpoint) -> Finding {
    end.sleepy = true;
    whole(end)
}

impl Batch {
    fn one(len: usize, wanted: Option<usize>) -> Self {
        Self { blocks: vec![Block { len, wanted }], both_ways: false }
    }
}

/// Runs the batches that `plan` makes from the shortest length worth offering.
fn run(end: &mut Endpoint, plan: impl FnOnce(usize) -> Vec<Batch>) -> Finding {
    let least = end.limits.min_bulk.max(1);
    if least > LARGEST_MIN_BULK {
        return Finding::Skipped("the transport makes no offers".into());
    }
    let (mut fetched, mut first_token) = (0, 1 << 40);
    for Batch { blocks, both_ways } in plan(least) {
        let offers = (end.is_sender() || both_ways).then(|| offer(end, &blocks, first_token));
        if end.is_receiver() || both_ways {
            fetched += fetch(end, &blocks, first_token);
            end.send_note(b"over");
        }
        if let Some(offers) = offers {
            let peer = end.partner;
            end.next_frame(peer, format_args!("word that {peer} has fetched"));
            for (_source, ticket) in offers {
                // SAFETY: each offer is released once.
                end.call("release", |transport| unsafe { transport.release(peer, &ticket) });
            }
        }
        first_token += blocks.len() as u64;
    }
    end.expect_silence();
    if end.is_receiver() && fetched == 0 {
        return Finding::Skipped("every offer or fetch was declined, so the data would go in frames".into());
    }
    Finding::Kept
}

/// Offers the blocks and sends their tickets. Returns the memory and ticket of each offer that was made.
fn offer(end: &mut Endpoint, blocks: &[Block], first_token: u64) -> Vec<(Vec<u8>, Ticket)> {
    let (peer, mut offers) = (end.partner, Vec::new());
    for (token, block) in (first_token..).zip(blocks) {
        let mut source = content(end.me, token, block.len);
        let region = Region { start: source.as_mut_ptr(), len: source.len() };
        // SAFETY: the caller keeps `source` until it has released the ticket.
        let Some(ticket) = end.call("offer", |transport| unsafe { transport.offer(peer, region) }) else {
            end.send_note(b"declined");
            continue;
        };
        end.send_note(ticket.0.map(u64::to_le_bytes).as_flattened());
        offers.push((source, ticket));
    }
    offers
}

/// Fetches and checks the blocks that the partner offers. Returns how many came whole.
fn fetch(end: &mut Endpoint, blocks: &[Block], first_token: u64) -> usize {
    let (peer, mut targets) = (end.partner, HashMap::new());
    for (token, block) in (first_token..).zip(blocks) {
        let note = end.next_frame(peer, format_args!("a ticket from {peer}"));
        let (Some(len), Ok(words)) = (block.wanted, <[[u8; 8]; 4]>::try_from(note.as_chunks().0)) else {
            continue;
        };
        let mut target = vec![UNTOUCHED; len + 2 * GUARD];
        let region = Region { start: target[GUARD..].as_mut_ptr(), len };
        let ticket = Ticket(words.map(u64::from_le_bytes));
        // SAFETY: `target` is kept until its token is reported.
        if end.call("fetch", |transport| unsafe { transport.fetch(peer, &ticket, region, token) }) {
            targets.insert(token, (target, block.len));
        }
    }
    let mut count = 0;
    while !targets.is_empty() {
        let awaited = format!("fetched() to be called for {} fetches", targets.len());
        let (token, whole) = end.wait(awaited, |end| end.arrivals.fetched.pop_front());
        let Some((target, offered)) = targets.remove(&token) else {
            end.fail(format!("token {token} was reported to fetched(), but no such fetch was under way"))
        };
        let len = target.len() - 2 * GUARD;
        let which = format!("a fetch of {len} bytes from an offer of {offered}");
        if target[..GUARD].iter().chain(&target[GUARD + len..]).any(|&byte| byte != UNTOUCHED) {
            end.fail(format!("{which} wrote outside its target"));
        }
        let (got, expected) = (&target[GUARD..][..len], content(peer, token, len));
        if whole && got != expected {
            end.fail(format!("{which} was reported whole, but {}", difference(got, &expected)));
        }
        count += usize::from(whole);
    }
    count
}

fn content(owner: PeerId, token: u64, len: usize) -> Vec<u8> {
    noise(token * 4 + u64::from(owner.0), len)
}
