//! The ring and the two handshakes of `wakeup`, under every interleaving and reordering that loom finds.
//!
//! Loom cannot see raw bytes, so each place that a frame takes has a shadow, on which it reports any
//! access that the ring's atomics leave unordered.

use std::sync::Arc;

use loom::sync::atomic::{Ordering::SeqCst, fence};
use loom::thread;

use super::*;
use crate::wakeup::{Calls, Sleeper, Watch};

/// A long frame, of which the data area holds two.
const LONG: usize = LINE;

struct Lane {
    ring: Box<Ring>,
    shadows: Vec<(usize, loom::cell::UnsafeCell<u8>)>,
    owner: Sleeper,
    sender: Sleeper,
    watch: Watch,
    calls: Calls,
}

// SAFETY: this is what the models check.
unsafe impl Sync for Lane {}

impl Lane {
    fn new() -> Arc<Self> {
        let mut ring = Box::<Ring>::new_zeroed();
        // SAFETY: all but the atomics is valid when zeroed.
        let ring = unsafe {
            let place = ring.as_mut_ptr();
            (&raw mut (*place).consumed).write(Padded::default());
            (0..CELLS as usize)
                .for_each(|cell| (&raw mut (*place).cells[cell].stamp).write(AtomicU64::new(0)));
            ring.assume_init()
        };
        let cells = ring.cells.iter().map(|cell| cell.body.get() as usize);
        let places = cells.chain([0, LONG].map(|offset| ring.data(offset, LONG) as usize));
        let shadows = places.map(|place| (place, loom::cell::UnsafeCell::new(0))).collect();
        let (owner, sender, watch, calls) = Default::default();
        Arc::new(Self { ring, shadows, owner, sender, watch, calls })
    }

    fn shadow(&self, frame: &[u8]) -> &loom::cell::UnsafeCell<u8> {
        &self.shadows.iter().find(|(place, _)| *place == frame.as_ptr() as usize).unwrap().1
    }

    fn send(&self, producer: &mut Producer, len: usize, value: u8) -> bool {
        let Some(frame) = producer.reserve(&self.ring, len) else { return false };
        frame.fill(value);
        self.shadow(frame).with_mut(|_| ());
        producer.commit(&self.ring);
        true
    }

    fn receive(&self, consumer: &mut Consumer) -> Option<u8> {
        let mut value = None;
        consumer.take(&self.ring, |frame| {
            value = Some(self.shadow(frame).with(|_| frame[frame.len() - 1]));
            false
        });
        value
    }
}

fn producer() -> Producer {
    Producer::new(2 * LONG, Distance::NEAR)
}

/// Runs the two ends of a lane side by side, and then `check`s what they returned.
fn model<S: Send + 'static, R: 'static>(
    prepare: fn(&Lane, &mut Producer),
    sender: fn(&Lane, Producer) -> S,
    receiver: fn(&Lane) -> R,
    check: fn(&Lane, S, R),
) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(4);
    builder.check(move || {
        let (lane, mut producer) = (Lane::new(), producer());
        prepare(&lane, &mut producer);
        let theirs = lane.clone();
        let sent = thread::spawn(move || sender(&theirs, producer));
        let received = receiver(&lane);
        check(&lane, sent.join().unwrap(), received);
    });
}

#[test]
fn frames_arrive_in_order_and_no_room_is_reused_early() {
    fn lap<const LEN: usize>() {
        model(
            |_, _| {},
            |lane, mut producer| {
                for value in 0..=CELLS as u8 {
                    while !lane.send(&mut producer, LEN, value) {
                        thread::yield_now();
                    }
                }
            },
            |lane| {
                let mut consumer = Consumer::default();
                for expected in 0..=CELLS as u8 {
                    while !consumer.is_ready(&lane.ring) {
                        thread::yield_now();
                    }
                    assert_eq!(lane.receive(&mut consumer), Some(expected));
                }
            },
            |_, (), ()| {},
        );
    }
    lap::<8>();
    lap::<LONG>();
}

/// What waiting out `GRACE` gives: the other side's earlier stores are seen after its later loads ran.
/// It stands on that side, since a model has no clock.
fn grace() {
    fence(SeqCst);
}

#[test]
fn a_receiver_that_lies_down_sees_the_frame_or_is_woken() {
    model(
        |_, _| {},
        |lane, mut producer| {
            assert!(lane.send(&mut producer, 8, 1));
            grace();
            lane.owner.needs_waking()
        },
        |lane| {
            lane.owner.request_wakeup();
            Consumer::default().is_ready(&lane.ring)
        },
        |_, rang, saw| assert!(rang || saw),
    );
}

#[test]
fn a_sender_that_lies_down_sees_the_room_or_is_woken() {
    model(
        |lane, producer| while lane.send(producer, LONG, 1) {},
        |lane, producer| {
            lane.sender.request_wakeup();
            !producer.is_still_full(&lane.ring)
        },
        |lane| {
            assert_eq!(lane.receive(&mut Consumer::default()), Some(1));
            grace();
            lane.sender.needs_waking()
        },
        |_, saw, rang| assert!(rang || saw),
    );
}

#[test]
fn a_lane_under_notice_shows_its_frame_or_calls() {
    model(
        |lane, _| {
            lane.watch.demand(&lane.calls, 0);
            assert_eq!(lane.calls.take(|| 1).count(), 1);
        },
        |lane, mut producer| {
            assert!(lane.send(&mut producer, 8, 1));
            grace();
            lane.watch.demand(&lane.calls, 0);
        },
        |lane| {
            lane.watch.give_notice();
            grace();
            Consumer::default().is_ready(&lane.ring)
        },
        |lane, (), saw| assert!(saw || (lane.calls.any() && lane.watch.is_demanded())),
    );
}
