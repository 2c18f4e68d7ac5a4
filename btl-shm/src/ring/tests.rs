use std::collections::VecDeque;
use std::rc::Rc;

use ferry_sys::cache::Distance;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

#[derive(Clone, Debug)]
enum Step {
    /// Up to this many frames of this length.
    Send(usize, usize),
    Receive(usize),
    /// This many frames of this length each way in turn, which passes the spares back and forth.
    Rally(usize, usize),
    Idle,
}

fn step() -> impl Strategy<Value = (bool, Step)> {
    let len = || prop_oneof![0..=ONE_CELL + 1, 0..=INLINE + 1, 0..=8usize << 10, 0..=LONGEST];
    let step = prop_oneof![
        (1..700usize, len()).prop_map(|(count, len)| Step::Send(count, len)),
        (1..700usize).prop_map(Step::Receive),
        (1..700usize, len()).prop_map(|(count, len)| Step::Rally(count, len)),
        Just(Step::Idle)
    ];
    (any::<bool>(), step)
}

const BUFFER: usize = 192 << 10;
const LONGEST: usize = BUFFER / 4 + LINE;

/// One ring of a pair, with what it should hold.
struct Direction {
    producer: Producer,
    consumer: Consumer,
    next: Position,
    in_flight: VecDeque<Vec<u8>>,
}

fn pair(distance: Distance) -> [Direction; 2] {
    let spares = [(); 2].map(|()| Rc::new(Spares::default()));
    [0, 1].map(|from| {
        // SAFETY: a ring is valid when zeroed, and both ends' spares keep it.
        unsafe {
            let (ring, next) = (Rc::<Ring>::new_zeroed().assume_init(), Position::first(from == 0));
            spares.iter().for_each(|spares| spares.keep(ring.clone()));
            let producer = Producer::new(
                &ring,
                next,
                spares[from].clone(),
                Room { blocks: 5, ..Room::new(BUFFER) },
                distance,
            );
            let consumer = Consumer::new(&ring, next, spares[1 - from].clone());
            Direction { producer, consumer, next, in_flight: VecDeque::new() }
        }
    })
}

impl Direction {
    fn send(&mut self, len: usize) -> bool {
        // Each word is a stamp that its cell will be asked for on the next lap.
        let stamp = |word: u64| self.next.after(CELLS + word / 8).0.to_le_bytes();
        let frame: Vec<u8> = (1..).flat_map(stamp).take(len).collect();
        let (producer, (header, payload)) = (&mut self.producer, frame.split_at(len.min(16)));
        let words = || [0, 1].map(|word| u64::from_le_bytes(header.as_chunks().0[word]));
        let is_sent = match self.in_flight.len() % 3 {
            0 => len >= 16 && producer.try_send(words(), payload).is_some() || producer.send(header, payload),
            1 => producer.send(header, payload),
            _ => producer
                .reserve(len)
                .map(|room| room.copy_from_slice(&frame))
                .map(|()| producer.commit())
                .is_some(),
        };
        if is_sent {
            self.next = self.next.after(if len <= INLINE { cells_for(len) } else { 1 });
            self.in_flight.push_back(frame);
        } else {
            assert!(!self.in_flight.is_empty(), "an empty ring refused {len} bytes");
            assert!(producer.is_still_full());
        }
        is_sent
    }

    fn receive(&mut self) -> bool {
        let check = |frame: &[u8]| Some(frame) == self.in_flight.pop_front().as_deref();
        let Some(taken) = self.consumer.take(check) else { return false };
        assert!(taken.wants_more, "a wrong frame");
        if !taken.is_settled {
            self.consumer.settle();
        }
        true
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 64, ..ProptestConfig::default() })]

    #[test]
    fn frames_arrive_whole_and_in_order(steps in prop::collection::vec(step(), 0..40), far: bool) {
        let mut pair = pair(if far { Distance::FAR } else { Distance::NEAR });
        for (back, step) in steps {
            let way = &mut pair[usize::from(back)];
            match step {
                Step::Send(count, len) => _ = (0..count).all(|_| way.send(len)),
                Step::Receive(count) => _ = (0..count).all(|_| way.receive()),
                Step::Rally(count, len) => (0..count).for_each(|turn| _ = pair[turn % 2].send(len) | pair[turn % 2].receive()),
                Step::Idle => while way.producer.claim() {},
            }
            for way in &pair {
                prop_assert_eq!(way.consumer.is_ready(), !way.in_flight.is_empty());
            }
        }
    }
}
