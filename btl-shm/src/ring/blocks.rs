//! Which of a pair's spare blocks this process may write, and which it should take next.
//!
//! The frames of one message should lie end to end, in rising order, so that the processors' prefetching runs on from
//! one into the next. Between distant cores of a Zen 5, each gap of a kilobyte or more costs about 270 ns.

use ferry_core::btl::Limits;

use super::{BLOCKS_START, DATA_LEN, Place};
use crate::cpu::LINE;

/// A block holds one [step](Limits::SHARED_STEP) of a message, with its header, at any skew.
pub const BLOCK: usize = Limits::SHARED_STEP + 2 * LINE;
/// The room that stays empty after a frame that is not whole steps. Prefetching runs on about that far, and would take the lines of
/// a frame that is going the other way. An exchange of 24,000 bytes took 30% longer without it.
const GUARD: usize = 8 << 10;
/// How many a ring has.
const COUNT: usize = (DATA_LEN - BLOCKS_START) / BLOCK;
/// The number of the first block of the ring on which this process receives.
const INCOMING: u32 = 64;
const _: () = assert!(COUNT < INCOMING as usize, "no frame may run from one ring into the other");

#[derive(Clone, Copy, Default)]
pub struct Blocks {
    /// A bit for each.
    owned: u128,
    /// Where the next frame is best put: after the last that was sent, or where the latest run of those received began.
    next: u32,
    /// Where that run ends, until a frame is sent.
    run_end: Option<u32>,
}

impl Blocks {
    /// The blocks of the ring on which this process sends start with it.
    pub fn add_outgoing(&mut self, count: usize) {
        self.owned |= mask(0, count.min(COUNT) as u32);
    }

    /// Takes room for `len` bytes, and returns its offset as a [`Place`] on the outgoing ring has it.
    #[inline(always)]
    pub fn take(&mut self, len: usize) -> Option<u32> {
        let count = blocks_for(len);
        let starts = (1..count).fold(self.owned, |starts, _| starts & starts >> 1);
        let first = if starts >> self.next & 1 != 0 { self.next } else { starts.trailing_zeros() };
        if first == u128::BITS {
            return None;
        }
        *self = Self { owned: self.owned ^ mask(first, count), next: first + count, run_end: None };
        let ring = if first < INCOMING { 0 } else { Place::IN_OTHER_RING };
        Some((BLOCKS_START + (first % INCOMING) as usize * BLOCK) as u32 | ring)
    }

    /// Takes over the blocks of a frame that has come on the incoming ring, and lies within its ring.
    #[inline(always)]
    pub fn give(&mut self, Place { offset, len }: Place) {
        let start = (offset & !Place::IN_OTHER_RING) as usize - BLOCKS_START;
        let ring = if offset & Place::IN_OTHER_RING == 0 { INCOMING } else { 0 };
        let (first, count) = (ring + (start / BLOCK) as u32, blocks_for(start % BLOCK + len as usize));
        self.owned |= mask(first, count);
        if self.run_end.replace(first + count) != Some(first) {
            self.next = first;
        }
    }
}

#[inline(always)]
fn blocks_for(len: usize) -> u32 {
    let count = len.div_ceil(BLOCK);
    (count + usize::from(len < count * Limits::SHARED_STEP && len + GUARD > count * BLOCK)) as u32
}

#[inline(always)]
fn mask(first: u32, count: u32) -> u128 {
    u128::from((1u64 << count) - 1) << first
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Sends frames of these lengths, and returns the numbers of their first blocks within a ring.
    fn send(from: &mut Blocks, to: &mut Blocks, lengths: &[usize]) -> Vec<usize> {
        let mut send = |len: usize| {
            let offset = from.take(len)?;
            to.give(Place { offset, len: len as u32 });
            Some(((offset & !Place::IN_OTHER_RING) as usize - BLOCKS_START) / BLOCK)
        };
        lengths.iter().map_while(|&len| send(len)).collect()
    }

    #[test]
    fn an_answer_takes_the_same_blocks_in_the_same_order() {
        let [mut a, mut b] = [Blocks::default(); 2];
        a.add_outgoing(usize::MAX);
        for _ in 0..3 {
            assert_eq!(send(&mut a, &mut b, &[BLOCK, BLOCK + 1, 1]), [0, 1, 3]);
            assert_eq!(send(&mut b, &mut a, &[BLOCK, 1, 2 * BLOCK, 1]), [0, 1, 2]);
        }
    }

    #[test]
    fn only_whole_steps_end_close_to_the_next_frame() {
        let [mut a, mut b] = [Blocks::default(); 2];
        a.add_outgoing(usize::MAX);
        let lengths = [BLOCK - GUARD, Limits::SHARED_STEP, Limits::SHARED_STEP - 1, 1];
        assert_eq!(send(&mut a, &mut b, &lengths), [0, 1, 2, 4]);
        assert_eq!(b.owned, mask(INCOMING, 5));
    }

    #[test]
    fn no_frame_runs_from_one_ring_into_the_other() {
        let [mut a, mut b] = [Blocks::default(); 2];
        a.add_outgoing(usize::MAX);
        b.add_outgoing(usize::MAX);
        assert_eq!(send(&mut a, &mut b, &[1; 2 * COUNT]).len(), COUNT);
        assert_eq!(b.take(COUNT * BLOCK + 1), None);
        assert_eq!(send(&mut b, &mut a, &[COUNT * BLOCK; 3]), [0, 0]);
    }
}
