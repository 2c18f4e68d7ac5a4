//! Putting one incoming stream's bytes in order, and keeping those that cannot be used yet.
//!
//! quinn would do both, but it ends a connection that has more than 1,024 unread chunks in a stream,
//! as one soon has behind a lost packet or a computing rank. So every chunk is taken from it at once.

use std::collections::BTreeMap;

use crate::records::Malformed;

#[derive(Default)]
pub struct Assembly {
    /// The offset of the first byte that has not been passed on.
    next: u64,
    /// By offset. Chunks that arrive in order make one run, however short they are.
    runs: BTreeMap<u64, Vec<u8>>,
    held: usize,
}

impl Assembly {
    /// How many bytes are kept here.
    pub fn held(&self) -> usize {
        self.held
    }

    /// Keeps a chunk, which overlaps no other.
    pub fn hold(&mut self, offset: u64, chunk: &[u8]) {
        self.held += chunk.len();
        match self.runs.range_mut(..offset).next_back() {
            Some((start, run)) if start + run.len() as u64 == offset => run.extend_from_slice(chunk),
            _ => drop(self.runs.insert(offset, chunk.into())),
        }
    }

    /// Passes a chunk straight to `take` if it comes next, and otherwise keeps it.
    pub fn pass(
        &mut self,
        offset: u64,
        chunk: &[u8],
        take: &mut impl FnMut(&[u8]) -> Result<(), Malformed>,
    ) -> Result<(), Malformed> {
        if offset != self.next {
            self.hold(offset, chunk);
            return Ok(());
        }
        self.next += chunk.len() as u64;
        take(chunk)?;
        self.release(take)
    }

    /// Passes on what is kept, up to the first gap.
    pub fn release(
        &mut self,
        take: &mut impl FnMut(&[u8]) -> Result<(), Malformed>,
    ) -> Result<(), Malformed> {
        while let Some(run) = self.runs.first_entry().filter(|run| *run.key() == self.next) {
            let run = run.remove();
            self.next += run.len() as u64;
            self.held -= run.len();
            take(&run)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn chunks_come_out_in_order_however_they_go_in() {
        fastrand::seed(1);
        let stream = Vec::from_iter(std::iter::repeat_with(|| fastrand::u8(..)).take(3000));
        for size in 1..40 {
            let mut chunks: Vec<_> = (0..).step_by(size).zip(stream.chunks(size)).collect();
            fastrand::shuffle(&mut chunks[size..]);
            let (mut assembly, mut taken) = (Assembly::default(), Vec::new());
            let mut take = |bytes: &[u8]| {
                taken.extend_from_slice(bytes);
                Ok(())
            };
            for (offset, chunk) in chunks {
                if fastrand::bool() {
                    assembly.hold(offset, chunk);
                } else {
                    assembly.pass(offset, chunk, &mut take).unwrap();
                }
            }
            assembly.release(&mut take).unwrap();
            assert!(taken == stream && assembly.held() == 0);
        }
    }

    #[test]
    fn short_chunks_behind_a_gap_make_one_run() {
        let mut assembly = Assembly::default();
        (1..10_000).for_each(|offset| assembly.hold(offset, &[7]));
        assert_eq!((assembly.runs.len(), assembly.held()), (1, 9999));
    }
}
