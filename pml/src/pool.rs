//! Room for the data of unexpected messages, which is kept for the next ones.
//!
//! The allocator would give long blocks back to the kernel, and fault their pages in again each time.

/// The most data that a message's record holds in itself.
pub const INLINE: usize = 32;

/// The most idle room that is kept, which is what one sender's credit can fill.
const MOST_IDLE: usize = 8 << 20;
/// Blocks come in this many lengths between two powers of two.
const STEPS_LOG2: u32 = 2;

/// As much of a message as has come.
pub enum Bytes {
    Inline(u8, [u8; INLINE]),
    Block(Vec<u8>),
}

/// Idle blocks, by the class of their length.
#[derive(Default)]
pub struct Pool {
    classes: Vec<Vec<Vec<u8>>>,
    idle: usize,
}

impl Pool {
    /// A copy of `bytes` with room for `len` in all, unless there is no memory.
    #[inline(always)]
    pub fn copy(&mut self, bytes: &[u8], len: usize) -> Option<Bytes> {
        if len > INLINE || bytes.len() < len {
            return self.block(bytes, len).map(Bytes::Block);
        }
        let mut inline = [0; INLINE];
        ferry_core::copy_slice(bytes, &mut inline[..len]);
        Some(Bytes::Inline(len as u8, inline))
    }

    #[inline(always)]
    pub fn release(&mut self, bytes: Bytes) {
        if let Bytes::Block(block) = bytes {
            self.keep(block);
        }
    }

    fn block(&mut self, bytes: &[u8], len: usize) -> Option<Vec<u8>> {
        let (class, room) = class_of(len);
        let mut block = self.classes.get_mut(class).and_then(Vec::pop).unwrap_or_default();
        self.idle -= block.capacity();
        block.try_reserve_exact(room).ok()?;
        block.extend_from_slice(bytes);
        Some(block)
    }

    fn keep(&mut self, mut block: Vec<u8>) {
        if self.idle + block.capacity() > MOST_IDLE {
            // What is idle may be of lengths that the program no longer sends.
            (self.classes, self.idle) = (Vec::new(), 0);
            return;
        }
        let class = class_of(block.capacity()).0;
        self.classes.resize_with(self.classes.len().max(class + 1), Vec::new);
        self.idle += block.capacity();
        block.clear();
        self.classes[class].push(block);
    }
}

impl Bytes {
    #[inline(always)]
    pub fn as_slice(&self) -> &[u8] {
        match self {
            Self::Inline(len, bytes) => &bytes[..*len as usize],
            Self::Block(block) => block,
        }
    }

    /// Adds to a message that was not whole, and returns the new length.
    pub fn extend(&mut self, more: &[u8]) -> usize {
        if let Self::Block(block) = self {
            block.extend_from_slice(more);
        }
        self.as_slice().len()
    }
}

/// The class of the blocks that hold `len` bytes, and their length.
fn class_of(len: usize) -> (usize, usize) {
    let last = len.max(INLINE + 1) - 1;
    let shift = last.ilog2() - STEPS_LOG2;
    (((shift as usize) << STEPS_LOG2) + (last >> shift), ((last >> shift) + 1) << shift)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_block_returns_to_its_class_and_wastes_at_most_a_quarter() {
        for len in INLINE + 1..100_000 {
            let (class, room) = class_of(len);
            assert!(len <= room && room <= len + len / 4);
            assert_eq!(class_of(room), (class, room));
        }
    }
}
