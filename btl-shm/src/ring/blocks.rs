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
const _: () = assert!(COUNT < u64::BITS as usize, "the block after a ring's last must have a bit");
/// A longer message has few gaps for its length in any case.
const LONGEST_SPELL: u8 = COUNT as u8 / 2;

#[derive(Clone, Copy, Default)]
pub struct Blocks {
    /// A bit for each block of the outgoing ring, and of the incoming one.
    owned: [u64; 2],
    /// Where the next frame is best put: after the last that was sent, or where the latest run of those received began.
    next: Block,
    /// Where that run ends, until a frame is sent.
    run_end: Option<Block>,
    /// How many were taken for the latest frames between which nothing came.
    spell: u8,
}

#[derive(Clone, Copy, Default, PartialEq)]
struct Block {
    is_incoming: bool,
    index: u8,
}

impl Blocks {
    /// A frame of up to this length takes one block at any skew.
    pub const ALWAYS_ONE: usize = BLOCK - GUARD - LINE;

    /// The blocks of the ring on which this process sends start with it.
    pub fn add_outgoing(&mut self, count: usize) {
        self.owned[0] |= Block::default().mask(count.min(COUNT) as u8);
    }

    /// Takes room for `len` bytes, and returns its offset as a [`Place`] on the outgoing ring has it.
    #[inline(always)]
    pub fn take(&mut self, len: usize) -> Option<u32> {
        if self.owned == [0; 2] {
            return None;
        }
        let count = blocks_for(len);
        // An answer goes where there is room for one as long as the last. A message that has outgrown its run would
        // otherwise go back and forth in two parts for ever.
        let expected = if self.run_end.take().is_some() { std::mem::take(&mut self.spell) } else { 0 };
        let first = if expected > count {
            self.find(expected).or_else(|| self.find(count))
        } else {
            self.find(count)
        }?;
        *self.ring_of(first) ^= first.mask(count);
        (self.next, self.spell) = (first.after(count), LONGEST_SPELL.min(self.spell + count));
        let ring = if first.is_incoming { Place::IN_OTHER_RING } else { 0 };
        Some((BLOCKS_START + usize::from(first.index) * BLOCK) as u32 | ring)
    }

    /// Takes over the blocks of a frame that has come on the incoming ring, and lies within its ring.
    #[inline(always)]
    pub fn give(&mut self, Place { offset, len }: Place) {
        let start = (offset & !Place::IN_OTHER_RING) as usize - BLOCKS_START;
        let first = Block { is_incoming: offset & Place::IN_OTHER_RING == 0, index: (start / BLOCK) as u8 };
        let count = blocks_for(start % BLOCK + len as usize);
        *self.ring_of(first) |= first.mask(count);
        if self.run_end.replace(first.after(count)) != Some(first) {
            self.next = first;
        }
    }

    /// The first of `count` in a row.
    #[inline(always)]
    fn find(&mut self, count: u8) -> Option<Block> {
        let next = self.next;
        let is_free = next.index + count <= COUNT as u8 && next.mask(count) & !*self.ring_of(next) == 0;
        if is_free { Some(next) } else { self.lowest(count) }
    }

    /// Taking the lowest keeps the pages that are touched few.
    fn lowest(&self, count: u8) -> Option<Block> {
        [false, true].into_iter().zip(self.owned).find_map(|(is_incoming, owned)| {
            let starts = (1..count).fold(owned, |starts, _| starts & starts >> 1);
            (starts != 0).then(|| Block { is_incoming, index: starts.trailing_zeros() as u8 })
        })
    }

    #[inline(always)]
    fn ring_of(&mut self, block: Block) -> &mut u64 {
        &mut self.owned[usize::from(block.is_incoming)]
    }
}

impl Block {
    #[inline(always)]
    fn after(self, count: u8) -> Self {
        Self { index: self.index + count, ..self }
    }

    /// The bits of `count` blocks from this one on.
    #[inline(always)]
    fn mask(self, count: u8) -> u64 {
        ((1 << count) - 1) << self.index
    }
}

/// How many a frame of `len` bytes takes. No frame is longer than a ring's data area.
#[inline(always)]
fn blocks_for(len: usize) -> u8 {
    if len + GUARD <= BLOCK {
        return 1;
    }
    let count = len.div_ceil(BLOCK);
    (count + usize::from(len < count * Limits::SHARED_STEP && len + GUARD > count * BLOCK)) as u8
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
    fn an_exchange_that_grows_soon_lies_end_to_end_again() {
        let [mut a, mut b] = [Blocks::default(); 2];
        a.add_outgoing(usize::MAX);
        b.add_outgoing(usize::MAX);
        for frames in [2, 3, 7, 4, 9] {
            let mut offsets = [(); 2].map(|()| Vec::new());
            for _ in 0..3 {
                offsets = [&mut a, &mut b].map(|it| (0..frames).map_while(|_| it.take(BLOCK)).collect());
                for (to, offsets) in [&mut b, &mut a].into_iter().zip(&offsets) {
                    offsets.iter().for_each(|&offset| to.give(Place { offset, len: BLOCK as u32 }));
                }
            }
            for offsets in offsets {
                assert_eq!(
                    offsets,
                    (0..frames).map(|index| offsets[0] + index * BLOCK as u32).collect::<Vec<_>>()
                );
            }
        }
    }

    #[test]
    fn only_whole_steps_end_close_to_the_next_frame() {
        let [mut a, mut b] = [Blocks::default(); 2];
        a.add_outgoing(usize::MAX);
        let lengths = [BLOCK - GUARD, Limits::SHARED_STEP, Limits::SHARED_STEP - 1, 1];
        assert_eq!(send(&mut a, &mut b, &lengths), [0, 1, 2, 4]);
        assert_eq!(b.owned, [0, 0b11111]);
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
