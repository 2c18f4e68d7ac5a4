//! Two sessions on simulated links that trickle, stall and break, and the decoders on junk.

#![allow(unsafe_code)]

use std::collections::VecDeque;
use std::io::{self, Read};

use ferry_core::ProcessName;
use ferry_core::btl::Region;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use zerocopy::IntoBytes;

use super::handshake::{Answerer, Caller, Claim};
use super::record::{MAX_CHUNK, Record, Span};
use super::*;
use crate::memory::{Source, Target};

const LANES: usize = 3;

#[derive(Default)]
struct Side {
    session: Session,
    pool: Pool,
    sent: Vec<Vec<u8>>,
    got: Got,
    /// By lane, the bytes on their way here.
    wires: [VecDeque<u8>; LANES],
}

#[derive(Default)]
struct Got {
    frames: Vec<Vec<u8>>,
    tokens: Vec<u64>,
}

#[derive(Default)]
struct Pair {
    sides: [Side; 2],
    is_up: [bool; LANES],
    /// By token, what was offered and where it goes.
    blocks: Vec<(Vec<u8>, Vec<u8>)>,
}

#[derive(Clone, Debug)]
enum Step {
    Push(usize),
    PushThrough(usize, usize),
    PushDraft(usize),
    Fetch(usize),
    Write(usize, usize),
    Read(usize, usize),
    Acknowledge,
    Cut(usize),
    Link(usize),
}

impl Sink for Got {
    fn frame(&mut self, frame: &[u8]) {
        self.frames.push(frame.into());
    }

    fn fetched(&mut self, token: u64) {
        self.tokens.push(token);
    }
}

impl Side {
    fn read(&mut self, lane: usize, most: usize) -> Result<bool, Fault> {
        let wire = &mut self.wires[lane];
        self.session.read(lane, &mut self.pool, &mut self.got, |slices| {
            let bytes = wire.make_contiguous();
            let len = (&bytes[..most.min(bytes.len())]).read_vectored(slices)?;
            wire.drain(..len);
            if len == 0 { Err(io::ErrorKind::WouldBlock.into()) } else { Ok(len) }
        })
    }
}

impl Pair {
    fn take(&mut self, who: usize, step: Step) {
        let [near, far] = self.sides.get_disjoint_mut([who, 1 - who]).unwrap();
        let mut carry = |lane: usize, slices: &[io::IoSlice<'_>], most: usize| {
            let mut room = most;
            for slice in slices {
                far.wires[lane].extend(&slice[..room.min(slice.len())]);
                room = room.saturating_sub(slice.len());
            }
            Ok(most - room)
        };
        match step {
            Step::Push(len) | Step::PushThrough(len, _) | Step::PushDraft(len) if near.session.has_room() => {
                let frame = pattern(len, near.sent.len());
                let (front, back) = frame.split_at(len / 3);
                match step {
                    Step::Push(_) => near.session.push(front, back, &mut near.pool),
                    Step::PushThrough(_, most) => {
                        let write = |slices: &[io::IoSlice<'_>]| carry(MAIN_LANE, slices, most);
                        near.session.push_through(front, back, &mut near.pool, write).unwrap();
                    }
                    _ => {
                        let mut draft = Block::default();
                        draft.draft(len).copy_from_slice(&frame);
                        near.session.push_draft(&mut draft, &mut near.pool);
                    }
                }
                near.sent.push(frame);
            }
            Step::Fetch(len) => {
                let (mut from, mut to) = (pattern(len, self.blocks.len()), vec![0; len]);
                let [source, target] =
                    [&mut from, &mut to].map(|bytes| Region { start: bytes.as_mut_ptr(), len });
                // SAFETY: the pair keeps both vectors, and looks at them only when the fetch has ended.
                let (source, target) = unsafe { (Source::new(source), Target::new(target)) };
                near.session.fetch(far.session.offer(source), target, self.blocks.len() as u64);
                self.blocks.push((from, to));
            }
            Step::Write(lane, most) if near.session.has_output(lane) => {
                near.session.write(lane, &mut near.pool, |slices| carry(lane, slices, most)).unwrap();
            }
            Step::Read(lane, most) if !near.wires[lane].is_empty() => _ = near.read(lane, most).unwrap(),
            Step::Acknowledge => near.session.acknowledge(),
            Step::Cut(lane) | Step::Link(lane) if self.is_up[lane] || matches!(step, Step::Link(_)) => {
                self.is_up[lane] = matches!(step, Step::Link(_));
                for side in [near, far] {
                    side.wires[lane].clear();
                    if self.is_up[lane] { side.session.link_up(lane) } else { side.session.link_down(lane) }
                }
            }
            _ => {}
        }
    }

    fn linked(lanes: usize) -> Self {
        let mut pair = Self::default();
        (0..lanes).for_each(|lane| pair.take(0, Step::Link(lane)));
        pair.settle();
        pair
    }

    /// Moves bytes until there are none. Returns how many each lane carried.
    fn settle(&mut self) -> [usize; LANES] {
        let mut carried = [0; LANES];
        let is_busy = |side: &Side| {
            (0..LANES).any(|lane| side.session.has_output(lane) || !side.wires[lane].is_empty())
        };
        while self.sides.iter().any(is_busy) {
            for (who, lane) in (0..2).flat_map(|who| (0..LANES).map(move |lane| (who, lane))) {
                let before = self.sides[1 - who].wires[lane].len();
                self.take(who, Step::Write(lane, MAX_FRAME));
                carried[lane] += self.sides[1 - who].wires[lane].len() - before;
                self.take(1 - who, Step::Read(lane, usize::MAX));
            }
        }
        carried
    }

    fn assert_all_arrived(&self) {
        let [one, other] = &self.sides;
        assert!(one.sent == other.got.frames && other.sent == one.got.frames);
        let mut tokens = [&one.got.tokens[..], &other.got.tokens].concat();
        tokens.sort_unstable();
        assert!(tokens.into_iter().eq(0..self.blocks.len() as u64));
        assert!(self.blocks.iter().all(|(from, to)| from == to));
    }
}

fn pattern(len: usize, seed: usize) -> Vec<u8> {
    let mut bytes = (0..251).map(|i| (i + 7 * seed) as u8).collect::<Vec<_>>().repeat(len / 251 + 1);
    bytes.truncate(len);
    bytes
}

fn steps() -> impl Strategy<Value = Step> {
    let frame = || prop_oneof![0..100_usize, 0..=MAX_FRAME, Just(MAX_FRAME)];
    let amount = || prop_oneof![1..40_usize, 1..5000_usize, 1..400_000_usize];
    let lane = || prop_oneof![Just(MAIN_LANE), 0..LANES];
    prop_oneof![
        4 => frame().prop_map(Step::Push),
        3 => (frame(), amount()).prop_map(|(len, most)| Step::PushThrough(len, most)),
        3 => frame().prop_map(Step::PushDraft),
        1 => prop_oneof![6 => amount(), 1 => MAX_CHUNK..2 * MAX_CHUNK].prop_map(Step::Fetch),
        20 => (lane(), amount()).prop_map(|(lane, most)| Step::Write(lane, most)),
        20 => (lane(), amount()).prop_map(|(lane, most)| Step::Read(lane, most)),
        2 => Just(Step::Acknowledge),
        1 => lane().prop_map(Step::Cut),
        2 => lane().prop_map(Step::Link),
    ]
}

/// Records with small numbers, which a session may well act on, or any bytes.
fn junk() -> impl Strategy<Value = Vec<u8>> {
    let record = (0..8_u64, 0..40_u64, 0..40_u64).prop_map(|(kind, len, value)| {
        [kind | (len / 20 * len) << 32, value / 20 * value].map(u64::to_le_bytes).concat()
    });
    vec(prop_oneof![4 => record, 1 => vec(any::<u8>(), 0..40)], 0..8).prop_map(|parts| parts.concat())
}

fn records() -> impl Strategy<Value = Record> {
    prop_oneof![
        (0..=MAX_FRAME, any::<u64>()).prop_map(|(len, received)| Record::Frame { len, received }),
        any::<u64>().prop_map(|received| Record::Ack { received }),
        any::<u64>().prop_map(|position| Record::Resume { position }),
        any::<[u64; 3]>().prop_map(|[offer, offset, len]| Record::Pull(Span { offer, offset, len })),
        (1..=MAX_CHUNK).prop_map(|len| Record::Chunk { len }),
        Just(Record::Bye),
    ]
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn everything_arrives_once_and_in_order(steps in vec((0..2_usize, steps()), 0..300)) {
        let mut pair = Pair::default();
        steps.into_iter().for_each(|(who, step)| pair.take(who, step));
        if !pair.is_up[MAIN_LANE] {
            pair.take(0, Step::Link(MAIN_LANE));
        }
        pair.settle();
        pair.assert_all_arrived();
        pair.sides[0].session.say_bye();
        pair.settle();
        prop_assert!(pair.sides.iter().all(|side| side.session.is_delivered()));
    }

    #[test]
    fn a_record_reads_back_and_only_when_whole(record in records()) {
        let bytes = &record.encode()[..record.encoded_len()];
        prop_assert_eq!(Record::decode(bytes), Ok(Some(record)));
        prop_assert!((0..bytes.len()).all(|len| Record::decode(&bytes[..len]) == Ok(None)));
    }

    #[test]
    fn junk_is_refused_or_stays_in_bounds(junk in junk(), most in 1..100_usize) {
        let mut pair = Pair::linked(1);
        pair.take(0, Step::Fetch(30));
        let side = &mut pair.sides[0];
        side.wires[MAIN_LANE].extend(&junk);
        while side.read(MAIN_LANE, most).is_ok() {}
        prop_assert!(side.got.frames.iter().map(Vec::len).sum::<usize>() <= junk.len());
    }

    #[test]
    fn no_bit_of_a_handshake_can_change(message in 0..3_usize, bit in 0..384_usize) {
        let flip = |which: usize, bytes: &mut [u8]| bytes[bit / 8] ^= u8::from(which == message) << (bit % 8);
        prop_assert_eq!(handshake([1; 32], flip), None);
    }
}

const CLAIM: Claim = Claim { lane: 2, epoch: 9 };
const CALLER: ProcessName = ProcessName { job: 5, rank: 0 };
const ANSWERER: ProcessName = ProcessName { job: 6, rank: 3 };

fn handshake(callers_key: [u8; 32], tamper: impl Fn(usize, &mut [u8])) -> Option<Claim> {
    let (caller, mut hello) = Caller::new(callers_key, CALLER, ANSWERER, [2; 16]);
    tamper(0, hello.as_mut_bytes());
    let (answerer, mut challenge) = Answerer::new([1; 32], ANSWERER, hello, [3; 16])?;
    tamper(1, challenge.as_mut_bytes());
    let mut proof = caller.prove(&challenge, CLAIM)?;
    tamper(2, proof.as_mut_bytes());
    answerer.verify(&proof)
}

#[test]
fn a_handshake_needs_the_key_and_cannot_be_replayed() {
    assert_eq!(handshake([1; 32], |_, _| {}), Some(CLAIM));
    assert_eq!(handshake([9; 32], |_, _| {}), None);

    let (caller, hello) = Caller::new([1; 32], CALLER, ANSWERER, [2; 16]);
    let (_, challenge) = Answerer::new([1; 32], ANSWERER, hello, [3; 16]).unwrap();
    let (later_answerer, _) = Answerer::new([1; 32], ANSWERER, hello, [4; 16]).unwrap();
    assert_eq!(later_answerer.verify(&caller.prove(&challenge, CLAIM).unwrap()), None);
    assert!(Caller::new([1; 32], CALLER, ANSWERER, [5; 16]).0.prove(&challenge, CLAIM).is_none());
}

#[test]
fn a_record_that_breaks_the_rules_is_named() {
    let pull = |offset, len| Record::Pull(Span { offer: 1, offset, len });
    for (record, violation) in [
        (
            Record::Frame { len: MAX_FRAME + 1, received: 0 },
            Violation::Malformed { kind: 1, len: MAX_FRAME + 1 },
        ),
        (Record::Chunk { len: MAX_CHUNK + 1 }, Violation::Malformed { kind: 5, len: MAX_CHUNK + 1 }),
        (Record::Chunk { len: 1 }, Violation::Chunk),
        (Record::Ack { received: 1 }, Violation::Ack),
        (Record::Resume { position: 16 }, Violation::Sequence),
        (pull(1, 100), Violation::Pull),
        (pull(u64::MAX, 2), Violation::Pull),
        (pull(0, 0), Violation::Pull),
    ] {
        let mut pair = Pair::linked(1);
        pair.take(1, Step::Fetch(100));
        pair.sides[0].wires[MAIN_LANE].extend(&record.encode()[..record.encoded_len()]);
        let result = pair.sides[0].read(MAIN_LANE, 100);
        assert!(
            matches!(&result, Err(Fault::Violation(found)) if *found == violation),
            "{record:?}: {result:?}"
        );
    }
}

#[test]
fn a_full_journal_empties_without_a_frame_in_return() {
    let mut pair = Pair::linked(1);
    while pair.sides[0].session.has_room() {
        pair.take(0, Step::PushDraft(journal::MIN_ADOPTED));
    }
    pair.settle();
    assert!(pair.sides[0].session.has_room());
    pair.assert_all_arrived();
}

#[test]
fn bulk_data_is_shared_among_the_lanes() {
    let mut pair = Pair::linked(LANES);
    pair.take(0, Step::Fetch(LANES << 22));
    assert!(pair.settle().iter().all(|&carried| carried > 3 << 20));
    pair.assert_all_arrived();
}

#[test]
fn a_released_offer_is_never_read() {
    let mut pair = Pair::linked(1);
    pair.take(1, Step::Fetch(100));
    pair.take(1, Step::Write(MAIN_LANE, 100));
    pair.take(0, Step::Read(MAIN_LANE, 100));
    let Side { session, pool, .. } = &mut pair.sides[0];
    session.release(1);
    assert!(session.write(MAIN_LANE, pool, |_| unreachable!()).is_err());
}

#[test]
fn a_peer_that_has_said_goodbye_is_acknowledged_after_its_frames_were_shed() {
    let mut pair = Pair::linked(1);
    pair.sides[1].session.say_bye();
    pair.settle();
    pair.take(0, Step::Push(100));
    pair.take(1, Step::Push(100));
    pair.take(0, Step::Cut(MAIN_LANE));
    let Side { session, pool, .. } = &mut pair.sides[0];
    session.shed(pool);
    pair.take(0, Step::Link(MAIN_LANE));
    pair.settle();
    assert!(pair.sides[1].session.is_delivered() && pair.sides[1].got.frames.is_empty());
}

#[test]
fn frames_that_the_peer_may_have_already_are_not_lasting() {
    let mut pair = Pair::linked(1);
    pair.take(0, Step::Push(1000));
    assert!(pair.sides[0].session.is_lasting(MAIN_LANE));
    pair.settle();
    pair.take(0, Step::Link(MAIN_LANE));
    pair.take(0, Step::Write(MAIN_LANE, 900));
    assert!(!pair.sides[0].session.is_lasting(MAIN_LANE));
    pair.settle();
    assert!(pair.sides[0].session.is_lasting(MAIN_LANE));
}

#[test]
fn the_journal_is_needed_while_a_peer_that_has_said_goodbye_may_read_from_it() {
    let mut pair = Pair::linked(1);
    pair.sides[1].session.say_bye();
    pair.settle();
    pair.take(0, Step::Push(100));
    assert!(!pair.sides[0].session.is_delivered());
    pair.take(0, Step::Cut(MAIN_LANE));
    assert!(pair.sides[0].session.is_delivered());
}

#[test]
fn after_the_goodbye_frames_are_dropped_and_nonsense_only_ends_the_link() {
    let mut pair = Pair::linked(1);
    pair.sides[1].session.say_bye();
    pair.take(0, Step::Push(100));
    pair.settle();
    pair.sides[1].wires[MAIN_LANE].extend([0xff; 32]);
    assert!(matches!(pair.sides[1].read(MAIN_LANE, 100), Err(Fault::Io(_))));
    assert!(pair.sides[1].got.frames.is_empty());
}
