//! Checks of registered memory, and of the operations that reach it.

use std::cell::Cell;
use std::ffi::c_void;

use ferry_core::PeerId;
use ferry_core::btl::{Abilities, Completion, Limits, LocalId, Operation, Posted, Region, RemoteId, Verb};

use crate::endpoint::Endpoint;
use crate::pattern::{difference, noise};
use crate::protocol::Finding;

/// Of the memory that each process registers.
const LEN: usize = 3 << 20;
/// The bytes on each side of a get's local memory that must not change. It is odd, so that memory is not aligned.
const GUARD: usize = 67;
const UNTOUCHED: u8 = 0xa5;
/// How many times each process adds to a word that all add to.
const ROUNDS: u64 = 200;

/// This process's registered memory, and its ways to the partner's and to that.
struct Exposed {
    /// The transport may write it at any time.
    start: *mut u8,
    _words: Vec<u64>,
    id: LocalId,
    remotes: [(PeerId, RemoteId); 2],
}

/// An operation with its local memory, and how often it has been reported to have succeeded and to have failed.
struct Request {
    verb: Verb,
    target: (PeerId, RemoteId),
    offset: usize,
    bytes: Vec<u8>,
    operands: [u64; 2],
    reports: Box<Cell<[u32; 2]>>,
}

pub fn put_and_get(end: &mut Endpoint) -> Finding {
    run(end, Abilities::PUT_GET, "the transport registers no memory", |end, exposed| {
        for target in exposed.remotes {
            move_blocks(end, exposed, target, &mut |end| end.meet());
        }
    })
}

pub fn asleep(end: &mut Endpoint) -> Finding {
    end.sleepy = true;
    run(end, Abilities::PUT_GET, "the transport registers no memory", |end, exposed| {
        // Each waits for a frame from the other, and so sleeps while it is only a target.
        move_blocks(end, exposed, exposed.remotes[0], &mut |end| {
            end.send_note(b"over");
            end.next_frame(end.partner, "word that the partner's operations are over");
        })
    })
}

pub fn unattended(end: &mut Endpoint) -> Finding {
    run(end, Abilities::OFFLOADED, "no adapter serves its memory", |end, exposed| {
        if end.is_sender() {
            let (target, written) = (exposed.remotes[0], noise(7, 100_000));
            carry_out(end, vec![Request::new(Verb::Put, target, 5, &written)]);
            let read = carry_out(end, vec![Request::new(Verb::Get, target, 5, &vec![0; written.len()])]);
            read.iter().for_each(|read| compare(end, "a get after a put", read.local(), &written));
        }
        end.meet_idly(0);
    })
}

pub fn atomics(end: &mut Endpoint) -> Finding {
    run(end, Abilities::ATOMICS_32 | Abilities::ATOMICS_64, "the transport has no atomics", |end, exposed| {
        let abilities = end.call("abilities", |transport| transport.rdma().abilities());
        for len in [4, 8].into_iter().filter(|&len| abilities.has_atomics(len)) {
            exposed.fill(&[0; 64]);
            end.meet();
            let mask = u64::MAX >> (64 - 8 * len);
            let atomic = |end: &mut Endpoint, verb, target, offset, operands: [u64; 2]| {
                let request = Request {
                    operands: operands.map(|it| it & mask),
                    ..Request::new(verb, target, offset, &[0; 8][..len])
                };
                word(carry_out(end, vec![request])[0].local())
            };
            let (big, steps) = (
                0xfedc_ba98_f654_3210_u64,
                [Verb::Swap, Verb::Add, Verb::CompareSwap, Verb::CompareSwap, Verb::Add],
            );
            let operands = [[big, 0], [big, 0], [5, big], [7, big.wrapping_mul(2)], [0, 0]];
            let before = [0, big, big.wrapping_mul(2), big.wrapping_mul(2), 7];
            for ((verb, operands), expected) in
                steps.into_iter().zip(operands).zip(before.map(|it| it & mask))
            {
                let got = atomic(end, verb, exposed.remotes[0], 16 + len, operands);
                if got != expected {
                    end.fail(format!(
                        "{verb:?} on {len} bytes found {got:#x}, where {expected:#x} had been left"
                    ));
                }
            }
            let first = exposed.remotes[usize::from(end.is_sender())];
            (0..ROUNDS).for_each(|_| _ = atomic(end, Verb::Add, first, 0, [1, 0]));
            end.meet();
            let (memory, adders) = (exposed.read(64), if end.partner == end.me { 1 } else { 2 });
            if end.is_sender() && word(&memory[..len]) != adders * ROUNDS {
                end.fail(format!(
                    "{} additions of 1 to {len} bytes gave {}",
                    adders * ROUNDS,
                    word(&memory[..len])
                ));
            } else if memory[len..16 + len].iter().chain(&memory[16 + 2 * len..]).any(|&byte| byte != 0) {
                end.fail(format!("an atomic on {len} bytes changed others"));
            }
            end.meet();
        }
    })
}

/// Runs `check` while each process has registered some memory and imported its partner's key and its own.
fn run(
    end: &mut Endpoint,
    needed: Abilities,
    otherwise: &str,
    check: impl FnOnce(&mut Endpoint, &Exposed),
) -> Finding {
    if !end.call("abilities", |transport| transport.rdma().abilities()).has(needed) {
        return Finding::Skipped(otherwise.into());
    }
    let mut words = vec![0u64; LEN / 8];
    let start = words.as_mut_ptr().cast();
    // SAFETY: the memory is kept until it is deregistered, which is after all operations are over.
    unsafe {
        let made =
            end.call("register_memory", |transport| transport.rdma().register(Region { start, len: LEN }));
        let (id, key) = made.unwrap_or_else(|| end.fail(format!("{LEN} bytes could not be registered")));
        // A key may be longer than a frame, or empty.
        key.chunks(Limits::MIN_FRAME - 1)
            .chain([&[][..]])
            .for_each(|piece| end.send_note(&[&[0], piece].concat()));
        let next_piece = || {
            Some(end.next_frame(end.partner, "the partner's key").split_off(1)).filter(|it| !it.is_empty())
        };
        let theirs: Vec<u8> = std::iter::from_fn(next_piece).flatten().collect();
        let remotes = [(end.partner, &theirs), (end.me, &key)].map(|(peer, key)| {
            (peer, end.call("import_key", |transport| transport.rdma().import(peer, key)))
        });
        let exposed = Exposed { start, _words: words, id, remotes };
        end.meet();
        end.meet_idly(0);
        check(end, &exposed);
        end.meet();
        end.call("deregister_memory", |transport| transport.rdma().deregister(exposed.id));
        end.meet();
        remotes
            .into_iter()
            .for_each(|(_, id)| end.call("forget_key", |transport| transport.rdma().forget(id)));
    }
    end.expect_silence();
    Finding::Kept
}

/// Puts blocks of many lengths side by side at `target`, all at once, and gets them back. Every process does the same.
fn move_blocks(
    end: &mut Endpoint,
    exposed: &Exposed,
    target: (PeerId, RemoteId),
    meet: &mut dyn FnMut(&mut Endpoint),
) {
    let lengths = [1, 7, 8, Posted::ALWAYS, 4095, 4097, 70_001, (2 << 20) + 3]
        .into_iter()
        .chain((1..300).map(|it| it * 5));
    let place =
        |end: &mut usize, len| Some(std::mem::replace(end, *end + len + 3)).map(|start| start..start + len);
    let blocks: Vec<_> = lengths.scan(1, place).collect();
    let (mine, mut expected) = (noise(end.me.0.into(), LEN), vec![!UNTOUCHED; LEN]);
    let origins = noise(if target.0 == end.me { end.me } else { end.partner }.0.into(), LEN);
    exposed.fill(&expected);
    meet(end);

    let puts = blocks.iter().map(|block| Request::new(Verb::Put, target, block.start, &mine[block.clone()]));
    if carry_out(end, puts.collect()).len() < blocks.len() {
        end.fail("a put of ordinary memory was declined, although more than that had been registered");
    }
    meet(end);
    blocks.iter().for_each(|block| expected[block.clone()].copy_from_slice(&origins[block.clone()]));
    compare(end, "the memory after puts that were reported", &exposed.read(LEN), &expected);

    let gets = blocks.iter().map(|block| Request::new(Verb::Get, target, block.start, &vec![0; block.len()]));
    for get in carry_out(end, gets.collect()) {
        compare(end, "a get that was reported", get.local(), &mine[get.offset..][..get.local().len()]);
    }
    meet(end);
}

/// Posts the requests and waits for them. Returns those that were not declined.
fn carry_out(end: &mut Endpoint, mut requests: Vec<Request>) -> Vec<Request> {
    requests.retain_mut(|request| {
        let (operation, len) = (request.operation(), request.local().len());
        // SAFETY: the request is kept until it is reported.
        let post =
            |end: &mut Endpoint| end.call("post", |transport| unsafe { transport.rdma().post(&operation) });
        let posted =
            end.wait("room to post an operation", |end| Some(post(end)).filter(|&it| it != Posted::Busy));
        match posted {
            Posted::Declined if len <= Posted::ALWAYS => {
                end.fail(format!("{:?} of {len} bytes was declined", request.verb))
            }
            _ if request.reports.get() != [0; 2] => end.fail("an operation was reported outside progress()"),
            Posted::Done => request.reports.set([1, 0]),
            _ => {}
        }
        posted != Posted::Declined
    });
    for request in &requests {
        let which = format!("{:?} of {} bytes", request.verb, request.local().len());
        end.wait(format_args!("the report of {which}"), |_| (request.reports.get() != [0; 2]).then_some(()));
    }
    for Request { verb, bytes, reports, .. } in &requests {
        if reports.get() != [1, 0] {
            end.fail(format!("{verb:?} was reported as failed, or more than once"));
        } else if bytes[..GUARD].iter().chain(&bytes[bytes.len() - GUARD..]).any(|&byte| byte != UNTOUCHED) {
            end.fail(format!("{verb:?} wrote outside its local memory"));
        }
    }
    requests
}

fn compare(end: &Endpoint, what: &str, got: &[u8], expected: &[u8]) {
    if got != expected {
        end.fail(format!("in {what}, {}", difference(got, expected)));
    }
}

fn word(bytes: &[u8]) -> u64 {
    match bytes.try_into() {
        Ok(four) => u32::from_ne_bytes(four).into(),
        Err(_) => u64::from_ne_bytes(bytes.as_chunks().0[0]),
    }
}

impl Exposed {
    fn fill(&self, bytes: &[u8]) {
        // SAFETY: no check passes more than there is, or does so while operations are under way.
        unsafe { self.start.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) }
    }

    fn read(&self, len: usize) -> Vec<u8> {
        // SAFETY: as in `fill`.
        unsafe { std::slice::from_raw_parts(self.start, len) }.to_vec()
    }
}

impl Request {
    fn new(verb: Verb, target: (PeerId, RemoteId), offset: usize, local: &[u8]) -> Self {
        let bytes = [&[UNTOUCHED; GUARD], local, &[UNTOUCHED; GUARD]].concat();
        Self { verb, target, offset, bytes, operands: [0; 2], reports: Box::default() }
    }

    fn local(&self) -> &[u8] {
        &self.bytes[GUARD..self.bytes.len() - GUARD]
    }

    fn operation(&mut self) -> Operation {
        unsafe extern "C" fn report(reports: *mut c_void, succeeded: bool) {
            // SAFETY: the context is the request's counts.
            let reports = unsafe { &*reports.cast::<Cell<[u32; 2]>>() };
            reports.update(|[good, bad]| [good + u32::from(succeeded), bad + u32::from(!succeeded)]);
        }
        let local = Region { len: self.local().len(), start: self.bytes[GUARD..].as_mut_ptr() };
        let completion = Completion { call: report, context: self.reports.as_ptr().cast() };
        let mut operation =
            Operation::new(self.verb, self.target.0, self.target.1, self.offset, local, completion);
        [operation.operand, operation.expected] = self.operands;
        operation
    }
}
