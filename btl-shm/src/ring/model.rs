//! The ring and the two handshakes of `wakeup`, under every interleaving and reordering that loom finds.
//!
//! Loom cannot see raw bytes, so each place that a frame takes has a shadow, on which it reports any
//! access that the ring's atomics leave unordered.

use std::rc::Rc;
use std::sync::Arc;

use ferry_sys::cache::Distance;
use loom::sync::atomic::{Ordering::SeqCst, fence};
use loom::thread;

use super::*;
use crate::wakeup::{Calls, Sleeper, Watch};

/// A long frame, of which the data area holds two.
const LONG: usize = 2 * LINE;

struct Lane {
    ring: Box<Ring>,
    /// The other ring of the pair.
    back: Box<Ring>,
    shadows: Vec<(usize, loom::cell::UnsafeCell<u8>)>,
    owner: Sleeper,
    sender: Sleeper,
    watch: Watch,
    calls: Calls,
}

// SAFETY: this is what the models check.
unsafe impl Sync for Lane {}

/// One process's ends of the pair.
struct Ends(Producer, Consumer);

// SAFETY: only the two share their spares.
unsafe impl Send for Ends {}

fn ring() -> Box<Ring> {
    let mut ring = Box::<Ring>::new_zeroed();
    // SAFETY: all but the atomics is valid when zeroed.
    unsafe {
        let place = ring.as_mut_ptr();
        (&raw mut (*place).consumed).write(Padded::default());
        let cells = (0..(CELLS + MAX_CELLS - 1) as usize).map(move |cell| &raw mut (*place).cells[cell]);
        for cell in cells.chain([(&raw mut (*place).spare).cast()]) {
            (&raw mut (*cell).stamp).write(AtomicU64::new(0));
        }
        ring.assume_init()
    }
}

impl Lane {
    fn new() -> Arc<Self> {
        let (ring, back) = (ring(), ring());
        let places = [&ring, &back].into_iter().flat_map(|ring| {
            let cells = ring.cells.iter().chain([&*ring.spare]).map(|cell| cell.body.get() as usize);
            cells.chain([0, LONG, BLOCKS_START].map(|offset| ring.data(offset, LONG) as usize))
        });
        let shadows = places.map(|place| (place, loom::cell::UnsafeCell::new(0))).collect();
        let (owner, sender, watch, calls) = Default::default();
        Arc::new(Self { ring, back, shadows, owner, sender, watch, calls })
    }

    fn ends(&self, is_sender: bool, blocks: usize) -> Ends {
        let (out, from) = if is_sender { (&self.ring, &self.back) } else { (&self.back, &self.ring) };
        let (spares, first) = (Rc::new(Spares::default()), Position::first);
        // SAFETY: each model makes each side's ends once, and the lane outlives them.
        unsafe {
            let producer = Producer::new(
                out,
                first(is_sender),
                spares.clone(),
                Room { circle: 2 * LONG, blocks },
                Distance::NEAR,
            );
            Ends(producer, Consumer::new(from, first(!is_sender), spares))
        }
    }

    fn shadow(&self, frame: &[u8]) -> &loom::cell::UnsafeCell<u8> {
        &self.shadows.iter().find(|(place, _)| *place == frame.as_ptr() as usize).unwrap().1
    }

    fn send(&self, Ends(producer, _): &mut Ends, len: usize, value: u8) -> bool {
        let Some(frame) = producer.reserve(len) else { return false };
        frame.fill(value);
        self.shadow(frame).with_mut(|_| ());
        producer.commit();
        true
    }

    fn receive(&self, Ends(_, consumer): &mut Ends) -> Option<u8> {
        let mut value = None;
        let read =
            |frame: &[u8]| value.replace(self.shadow(frame).with(|_| frame[frame.len() - 1])).is_some();
        if !consumer.take(read)?.is_settled {
            consumer.settle();
        }
        value
    }

    fn await_frame(&self, ends: &mut Ends) -> u8 {
        loop {
            match self.receive(ends) {
                Some(value) => return value,
                None => thread::yield_now(),
            }
        }
    }
}

/// Runs the two ends of a lane side by side, and then `check`s what they returned.
fn model<S: Send + 'static, R: 'static>(
    blocks: usize,
    prepare: fn(&Lane, &mut Ends),
    sender: fn(&Lane, Ends) -> S,
    receiver: fn(&Lane, Ends) -> R,
    check: fn(&Lane, S, R),
) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(3);
    builder.check(move || {
        let lane = Lane::new();
        let mut ends = lane.ends(true, blocks);
        prepare(&lane, &mut ends);
        let theirs = lane.clone();
        let sent = thread::spawn(move || sender(&theirs, ends));
        let received = receiver(&lane, lane.ends(false, blocks));
        check(&lane, sent.join().unwrap(), received);
    });
}

#[test]
fn frames_arrive_in_order_and_no_room_is_reused_early() {
    fn lap<const LEN: usize>() {
        model(
            0,
            |_, _| {},
            |lane, mut ends| {
                for value in 0..=CELLS as u8 + 1 {
                    while !lane.send(&mut ends, LEN, value) {
                        thread::yield_now();
                    }
                }
            },
            |lane, mut ends| {
                (0..=CELLS as u8 + 1).for_each(|value| assert_eq!(lane.await_frame(&mut ends), value))
            },
            |_, (), ()| {},
        );
    }
    lap::<8>();
    lap::<LONG>();
}

#[test]
fn spares_change_hands_in_an_exchange() {
    fn exchange<const LEN: usize>(lane: &Lane, mut ends: Ends) {
        for value in 0..2 {
            assert!(lane.send(&mut ends, LEN, value));
            assert_eq!(lane.await_frame(&mut ends), value);
        }
    }
    model(0, |_, _| {}, exchange::<8>, exchange::<8>, |_, (), ()| {});
    model(1, |_, _| {}, exchange::<LONG>, exchange::<LONG>, |_, (), ()| {});
}

/// What waiting out `GRACE` gives: the other side's earlier stores are seen after its later loads ran.
/// It stands on that side, since a model has no clock.
fn grace() {
    fence(SeqCst);
}

#[test]
fn a_receiver_that_lies_down_sees_the_frame_or_is_woken() {
    model(
        0,
        |_, _| {},
        |lane, mut ends| {
            assert!(lane.send(&mut ends, 8, 1));
            grace();
            lane.owner.needs_waking()
        },
        |lane, Ends(_, consumer)| {
            lane.owner.request_wakeup();
            consumer.is_ready()
        },
        |_, rang, saw| assert!(rang || saw),
    );
}

#[test]
fn a_sender_that_lies_down_sees_the_room_or_is_woken() {
    model(
        0,
        |lane, ends| while lane.send(ends, LONG, 1) {},
        |lane, Ends(producer, _)| {
            lane.sender.request_wakeup();
            !producer.is_still_full()
        },
        |lane, mut ends| {
            assert_eq!(lane.receive(&mut ends), Some(1));
            grace();
            lane.sender.needs_waking()
        },
        |_, saw, rang| assert!(rang || saw),
    );
}

#[test]
fn a_lane_under_notice_shows_its_frame_or_calls() {
    model(
        0,
        |lane, _| {
            lane.watch.demand(&lane.calls, 0);
            assert_eq!(lane.calls.take(|| 1).count(), 1);
        },
        |lane, mut ends| {
            assert!(lane.send(&mut ends, 8, 1));
            grace();
            lane.watch.demand(&lane.calls, 0);
        },
        |lane, Ends(_, consumer)| {
            lane.watch.give_notice();
            grace();
            consumer.is_ready()
        },
        |lane, (), saw| assert!(saw || (lane.calls.any() && lane.watch.is_demanded())),
    );
}
