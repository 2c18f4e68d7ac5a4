use std::collections::VecDeque;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

#[derive(Clone, Debug)]
enum Step {
    /// Up to this many frames of this length.
    Send(usize, usize),
    Receive(usize),
    Idle,
}

fn step() -> impl Strategy<Value = Step> {
    let len = prop_oneof![0..=INLINE + 1, 0..=LONGEST];
    prop_oneof![
        (1..700usize, len).prop_map(|(count, len)| Step::Send(count, len)),
        (1..700usize).prop_map(Step::Receive),
        Just(Step::Idle)
    ]
}

const BUFFER: usize = 32 << 10;
const LONGEST: usize = BUFFER / 4 + LINE;

/// Each word is the stamp that its cell will be asked for on the next lap.
fn frame(number: u64, len: usize) -> Vec<u8> {
    Stamp::new(number + CELLS, len).0.to_ne_bytes().into_iter().cycle().take(len).collect()
}

fn send(ring: &Ring, producer: &mut Producer, frame: &[u8]) -> bool {
    let (header, payload) = frame.split_at(frame.len().min(24));
    producer.send_usual(ring, header, payload)
        || producer.reserve(ring, frame.len()).map(|room| room.copy_from_slice(frame)).is_some_and(|()| {
            producer.commit(ring);
            true
        })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 64, ..ProptestConfig::default() })]

    #[test]
    fn frames_arrive_whole_and_in_order(steps in prop::collection::vec(step(), 0..40), near_overflow: bool, far: bool) {
        // SAFETY: a ring is valid when zeroed.
        let ring: Box<Ring> = unsafe { Box::new_zeroed().assume_init() };
        let (mut producer, mut consumer) = (Producer::new(BUFFER, if far { Distance::FAR } else { Distance::NEAR }), Consumer::default());
        if near_overflow {
            let start = (1 << 32) - CELLS;
            (producer.next, producer.end, consumer.next) = (start, start + CELLS, start);
            ring.consumed.store(start, Release);
            (start - CELLS..start).for_each(|old| ring.cell(old).stamp.store(Stamp::new(old, 0).0, Release));
        }
        let mut in_flight = VecDeque::new();
        for step in steps {
            match step {
                Step::Send(count, len) => {
                    for _ in 0..count {
                        let frame = frame(producer.next, len);
                        if !send(&ring, &mut producer, &frame) {
                            prop_assert!(!in_flight.is_empty(), "an empty ring refused {len} bytes");
                            prop_assert!(producer.is_still_full(&ring));
                            break;
                        }
                        in_flight.push_back(frame);
                    }
                }
                Step::Idle => while producer.claim(&ring) {},
                Step::Receive(mut count) => {
                    while count > 0 && consumer.is_ready(&ring) {
                        consumer.take(&ring, |frame| {
                            assert_eq!(Some(frame), in_flight.pop_front().as_deref());
                            count -= 1;
                            count > 0
                        });
                    }
                }
            }
            prop_assert_eq!(consumer.is_ready(&ring), !in_flight.is_empty());
        }
    }
}
