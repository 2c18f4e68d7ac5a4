//! Runs every protocol through stalls, short credit and failed fetches, and checks every byte.

mod network;

use std::ffi::c_void;

use ferry_core::btl::Limits;
use ferry_core::pml::{Envelope, Operation, SendMode, State};
use ferry_core::{Buffer, Layout, PeerId};
use ferry_mca::pml::Pml;
use network::EAGER_LIMIT;

const UNTOUCHED: u8 = 0xEE;

/// Every other byte.
const SPACED: &Layout = {
    unsafe extern "C" fn pack(_: *const c_void, base: *const u8, offset: usize, out: *mut u8, len: usize) {
        // SAFETY: `Side` makes a spaced buffer twice as long as its stream; so below.
        (0..len).for_each(|i| unsafe { *out.add(i) = *base.add(2 * (offset + i)) });
    }
    unsafe extern "C" fn unpack(
        _: *const c_void,
        base: *mut u8,
        offset: usize,
        bytes: *const u8,
        len: usize,
    ) {
        // SAFETY: see above.
        (0..len).for_each(|i| unsafe { *base.add(2 * (offset + i)) = *bytes.add(i) });
    }
    &Layout { plan: std::ptr::null(), pack, unpack }
};

/// A send or a receive, with its memory.
struct Side {
    operation: Box<Operation>,
    memory: Vec<u8>,
    step: usize,
}

impl Side {
    fn new(envelope: Envelope, stream: &[u8], mode: SendMode) -> Self {
        let step = fastrand::usize(1..=2);
        let mut memory = vec![UNTOUCHED; stream.len() * step + 1];
        memory.iter_mut().step_by(step).zip(stream).for_each(|(place, byte)| *place = *byte);
        let layout = if step == 2 { SPACED } else { std::ptr::null() };
        let buffer = Buffer { base: memory.as_mut_ptr(), len: stream.len(), layout };
        Self { operation: Box::new(Operation::new(envelope, buffer, mode)), memory, step }
    }

    fn send(ranks: &mut [Pml], (from, to): (usize, usize), message: &[u8], mode: SendMode) -> Self {
        let side = Self::new(
            Envelope { context: 7, source: from as i32, tag: 5, peer: PeerId(to as u32) },
            message,
            mode,
        );
        // SAFETY: each test keeps its sides until they are complete; so below.
        ranks[from].send(unsafe { side.operation.start() });
        side
    }

    fn receive(ranks: &mut [Pml], (from, to): (usize, usize), room: usize) -> Self {
        let tag = if fastrand::bool() { 5 } else { Envelope::ANY_TAG };
        let pattern = Envelope { context: 7, source: from as i32, tag, peer: PeerId(from as u32) };
        let side = Self::new(pattern, &vec![UNTOUCHED; room], SendMode::Blocking);
        // SAFETY: see above.
        let transfer = unsafe { side.operation.start() };
        match ranks[to].probe(&pattern, false).filter(|_| fastrand::bool()) {
            Some(_) => {
                let claim = ranks[to].probe(&pattern, true).unwrap().claim;
                ranks[to].recv_claimed(claim, transfer);
            }
            None => ranks[to].recv(transfer),
        }
        side
    }

    fn check_received(&self, message: &[u8]) {
        let room = self.operation.buffer().len;
        assert_eq!(self.operation.state(), if message.len() > room { State::Truncated } else { State::Done });
        assert_eq!(self.operation.outcome().len, message.len());
        let mut expected = vec![UNTOUCHED; self.memory.len()];
        expected
            .iter_mut()
            .step_by(self.step)
            .zip(message)
            .take(room)
            .for_each(|(place, byte)| *place = *byte);
        assert!(self.memory == expected);
    }
}

fn random_message() -> Vec<u8> {
    let near = fastrand::choice([2, 225, 232, 240, EAGER_LIMIT, 3 * EAGER_LIMIT]).unwrap();
    (0..fastrand::usize(near - 2..near + 3)).map(|_| fastrand::u8(..)).collect()
}

fn random_mode() -> SendMode {
    fastrand::choice([SendMode::Blocking, SendMode::Nonblocking, SendMode::Synchronous]).unwrap()
}

fn run(ranks: &mut [Pml], steps: usize) {
    for _ in 0..steps {
        ranks[fastrand::usize(..ranks.len())].progress();
    }
}

fn complete<'a>(ranks: &mut [Pml], sides: impl IntoIterator<Item = &'a Side>) {
    for side in sides {
        let completed = (0..100_000).any(|_| {
            run(ranks, 1);
            !side.operation.is_pending()
        });
        assert!(completed, "{:?} is stuck", side.operation);
    }
}

#[test]
fn messages_arrive_whole_and_in_order() {
    for seed in 0..60 {
        fastrand::seed(seed);
        let ranks = &mut network::start(3, [0, 1500, 8000, 1 << 20][seed as usize % 4]);
        let plan: Vec<_> =
            (0..150).map(|_| ((fastrand::usize(..3), fastrand::usize(..3)), random_message())).collect();
        let (mut sends, mut receives) = (Vec::new(), Vec::new());
        while sends.len() + receives.len() < 2 * plan.len() {
            match (plan.get(sends.len()), plan.get(receives.len())) {
                (Some((pair, message)), _) if fastrand::bool() => {
                    sends.push(Side::send(ranks, *pair, message, random_mode()))
                }
                (_, Some((pair, message))) => {
                    let room = if fastrand::u8(..5) == 0 {
                        fastrand::usize(..=message.len())
                    } else {
                        message.len() + 3
                    };
                    receives.push(Side::receive(ranks, *pair, room));
                }
                _ => {}
            }
            run(ranks, fastrand::usize(..8));
        }
        complete(ranks, sends.iter().chain(&receives));
        receives.iter().zip(&plan).for_each(|(receive, (_, message))| receive.check_received(message));
        assert_eq!(network::open_offers(), 0);
    }
}

#[test]
fn a_send_is_cancelled_or_received_but_never_both() {
    for seed in 0..200 {
        fastrand::seed(seed);
        let ranks = &mut network::start(2, 4000);
        let messages: Vec<_> = (0..12).map(|_| random_message()).collect();
        let receives: Vec<_> = (0..3).map(|_| Side::receive(ranks, (0, 1), 4000)).collect();
        let sends: Vec<_> =
            messages.iter().map(|message| Side::send(ranks, (0, 1), message, random_mode())).collect();
        for send in sends.iter().rev() {
            ranks[0].cancel(&send.operation);
            run(ranks, fastrand::usize(..4));
        }
        complete(ranks, &sends);
        let kept = sends.iter().zip(&messages).filter(|(send, _)| send.operation.state() == State::Done);
        let mut receives = receives.into_iter();
        for (_, message) in kept {
            let receive = receives.next().unwrap_or_else(|| Side::receive(ranks, (0, 1), 4000));
            complete(ranks, [&receive]);
            receive.check_received(message);
        }
        let spare = receives.next().unwrap_or_else(|| Side::receive(ranks, (0, 1), 4000));
        run(ranks, 200);
        ranks[1].cancel(&spare.operation);
        assert_eq!(spare.operation.state(), State::Cancelled);
        assert_eq!(network::open_offers(), 0);
    }
}

#[test]
fn credit_bounds_unexpected_data_and_comes_back() {
    fastrand::seed(1);
    let ranks = &mut network::start(2, 5000);
    for _ in 0..5 {
        let sends: Vec<_> =
            (0..20).map(|_| Side::send(ranks, (0, 1), &[1; 500], SendMode::Blocking)).collect();
        run(ranks, 2000);
        let buffered = sends.iter().filter(|send| !send.operation.is_pending()).count();
        assert!((5..=10).contains(&buffered), "{buffered} were buffered");
        let receives: Vec<_> = (0..20).map(|_| Side::receive(ranks, (0, 1), 500)).collect();
        complete(ranks, sends.iter().chain(&receives));
    }
}

#[test]
fn a_backlog_drains_without_an_answer_to_each_message() {
    for len in [8, 64] {
        fastrand::seed(1);
        let (ranks, message) = (&mut network::start(2, 20_000), vec![1; len]);
        let sends: Vec<_> =
            (0..1000).map(|_| Side::send(ranks, (0, 1), &message, SendMode::Nonblocking)).collect();
        run(ranks, 5000);
        for _ in &sends {
            let receive = Side::receive(ranks, (0, 1), len);
            run(ranks, 10);
            complete(ranks, [&receive]);
            receive.check_received(&message);
        }
        complete(ranks, &sends);
        assert!(network::frames_from(1) < 100, "{} answers", network::frames_from(1));
    }
}

#[test]
fn a_synchronous_send_waits_for_its_receive() {
    fastrand::seed(1);
    let ranks = &mut network::start(2, 1 << 20);
    for len in [0, 8, 500, 5000] {
        let send = Side::send(ranks, (0, 1), &vec![1; len], SendMode::Synchronous);
        run(ranks, 500);
        assert!(send.operation.is_pending());
        let receive = Side::receive(ranks, (0, 1), len);
        complete(ranks, [&send, &receive]);
    }
}

#[test]
fn a_late_cancel_never_reaches_the_next_synchronous_send() {
    for seed in 0..100 {
        fastrand::seed(seed);
        let ranks = &mut network::start(2, 1 << 20);
        for number in 0..40 {
            let raced = Side::send(ranks, (0, 1), &[number], SendMode::Synchronous);
            let first = Side::receive(ranks, (0, 1), 1);
            run(ranks, fastrand::usize(..4));
            ranks[0].cancel(&raced.operation);
            complete(ranks, [&raced]);
            let next = Side::send(ranks, (0, 1), &[number + 100], SendMode::Synchronous);
            run(ranks, fastrand::usize(..20));
            let last = if raced.operation.state() == State::Cancelled {
                first
            } else {
                complete(ranks, [&first]);
                first.check_received(&[number]);
                Side::receive(ranks, (0, 1), 1)
            };
            complete(ranks, [&next, &last]);
            assert_eq!(next.operation.state(), State::Done);
            last.check_received(&[number + 100]);
        }
    }
}

#[test]
fn long_messages_that_are_probed_for_and_borrowed_arrive_whole() {
    network::LIMITS.set(Limits { max_frame: 40_000, eager_limit: 100_000, min_bulk: 200_000 });
    fastrand::seed(1);
    let ranks = &mut network::start(2, 1 << 20);
    let (pattern, mut announced) = (Envelope { context: 7, source: 0, tag: 5, peer: PeerId(0) }, 0);
    for round in 0..400 {
        let len = fastrand::choice([9, 12 << 10, 20_000, 70_000, 120_000]).unwrap() + fastrand::usize(..2);
        let message: Vec<_> = (0..len).map(|index| (index * 7 + round) as u8).collect();
        let before = if round == 0 { 0 } else { network::frames_from(0) };
        let mut send = Side::send(ranks, (0, 1), &message, random_mode());
        let mut step = |ranks: &mut [Pml]| {
            run(ranks, 1);
            if !send.operation.is_pending() {
                send.memory.fill(0);
            }
        };
        while ranks[1].probe(&pattern, false).is_none() {
            step(ranks);
        }
        let receive = Side::receive(ranks, (0, 1), len - fastrand::usize(..2));
        (0..100_000).take_while(|_| receive.operation.is_pending()).for_each(|_| step(ranks));
        receive.check_received(&message);
        complete(ranks, [&send]);
        announced += usize::from(len / 2 == 10_000 && network::frames_from(0) == before + 2);
    }
    assert!(announced > 40, "{announced} of about 80 had a frame before their data");
}

/// Some messages, their sends, and the receives of the first few.
type Direction = (Vec<Vec<u8>>, Vec<Side>, Vec<Side>);

/// Starts sends and receives both ways between ranks 0 and 1, and leaves them at any stage.
fn traffic(ranks: &mut [Pml]) -> [Direction; 2] {
    [(0, 1), (1, 0)].map(|pair| {
        let messages: Vec<_> = (0..8).map(|_| random_message()).collect();
        let (mut sends, mut receives) = (Vec::new(), Vec::new());
        for message in &messages {
            sends.push(Side::send(ranks, pair, message, random_mode()));
            receives.extend(fastrand::bool().then(|| Side::receive(ranks, pair, 4000)));
            run(ranks, fastrand::usize(..12));
        }
        (messages, sends, receives)
    })
}

#[test]
fn a_death_ends_every_operation_and_no_message_takes_the_place_of_another() {
    let mut failures = 0;
    for seed in 0..400 {
        fastrand::seed(seed);
        let ranks = &mut network::start(2, [0, 4000, 1 << 20][seed as usize % 3]);
        let [(_, mut sends, _dead), (messages, _also_dead, mut receives)] = traffic(ranks);
        let survivor = &mut ranks[..1];
        survivor[0].abandon(PeerId(1));
        while receives.len() <= messages.len() {
            run(survivor, fastrand::usize(..3));
            receives.push(Side::receive(survivor, (1, 0), 4000));
        }
        sends.push(Side::send(survivor, (0, 1), &[1], SendMode::Blocking));
        complete(survivor, sends.iter().chain(&receives));
        for (receive, message) in
            receives.iter().zip(&messages).filter(|it| it.0.operation.state() != State::Failed)
        {
            receive.check_received(message);
        }
        assert!(
            [&sends, &receives].iter().all(|sides| sides.last().unwrap().operation.state() == State::Failed)
        );
        failures += receives.iter().filter(|receive| receive.operation.state() == State::Failed).count();
    }
    assert!((800..3000).contains(&failures), "{failures} of 3600 receives failed");
}

#[test]
fn a_closed_context_ends_every_operation_and_keeps_no_credit() {
    for seed in 0..400 {
        fastrand::seed(seed);
        let ranks = &mut network::start(2, 4000);
        let directions = traffic(ranks);
        for rank in 0..2 {
            ranks[rank].close(7);
            run(ranks, fastrand::usize(..20));
        }
        for (messages, sends, receives) in &directions {
            complete(ranks, sends.iter().chain(receives));
            assert!(sends.iter().all(|send| matches!(send.operation.state(), State::Done | State::Failed)));
            let taken = receives.iter().zip(messages).filter(|it| it.0.operation.state() != State::Failed);
            taken.for_each(|(receive, message)| receive.check_received(message));
        }
        run(ranks, 500);
        assert_eq!(network::open_offers(), 0);
        // A receiver keeps back up to a quarter of the credit.
        let elsewhere = Envelope { context: 8, source: 0, tag: 0, peer: PeerId(1) };
        let sends = [(); 3].map(|()| Side::new(elsewhere, &[1; 800], SendMode::Blocking));
        // SAFETY: they are kept until they are complete.
        sends.iter().for_each(|send| ranks[0].send(unsafe { send.operation.start() }));
        complete(ranks, &sends);
    }
}
