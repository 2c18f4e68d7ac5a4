//! Visiting a type's stream from any offset, in memory that follows only its depth.

use super::{Block, Element, Node, TypeMap};

/// Evenly spaced elements that follow one another in a stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    /// What each is.
    pub element: Element,
    /// Where the first is.
    pub displacement: isize,
    /// How many there are.
    pub count: usize,
    /// The distance from each to the next.
    pub stride: isize,
}

/// Bytes that follow one another both in a stream and in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Run {
    /// Where the first is.
    pub displacement: isize,
    /// How many there are.
    pub len: usize,
}

/// Evenly spaced runs of one length.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stripe {
    /// Where the first is.
    pub displacement: isize,
    /// The bytes of each.
    pub len: usize,
    /// How many there are.
    pub count: usize,
    /// The distance from each to the next.
    pub stride: isize,
}

impl TypeMap {
    /// The stream's elements from the one that holds byte `offset`, and how far into that element
    /// the byte is. The caller decides where the stream ends.
    pub fn elements(&self, offset: usize) -> (impl Iterator<Item = Span> + '_, usize) {
        let (walk, skip) = Walk::new(self, offset, |node| node.element().is_some());
        let spans = walk.filter_map(|(node, Block { displacement, count, stride, .. })| {
            Some(Span { element: node.element()?, displacement, count, stride })
        });
        (spans, skip)
    }

    /// The `len` bytes of the stream from `offset` on, in runs that are as long as they can be.
    pub fn runs(&self, offset: usize, len: usize) -> impl Iterator<Item = Run> + '_ {
        let runs_of = |Stripe { displacement, len, count, stride }| {
            (0..count as isize).map(move |index| Run {
                displacement: displacement.wrapping_add(stride.wrapping_mul(index)),
                len,
            })
        };
        let mut pieces = self.stripes(offset, len).flat_map(runs_of).peekable();
        std::iter::from_fn(move || {
            let mut run = pieces.next()?;
            while let Some(next) =
                pieces.next_if(|next| next.displacement == run.displacement.wrapping_add_unsigned(run.len))
            {
                run.len += next.len;
            }
            Some(run)
        })
    }

    /// The same bytes as stripes, of which a regular type has far fewer. Neighbours are not joined.
    pub fn stripes(&self, offset: usize, len: usize) -> impl Iterator<Item = Stripe> + '_ {
        let (walk, mut skip) = Walk::new(self, offset, |node| node.footprint.contiguous);
        let mut whole_stripes = walk.map(|(node, block)| {
            let size = node.footprint.size;
            let (count, len) =
                if block.stride == size as isize { (1, size * block.count) } else { (block.count, size) };
            Stripe { displacement: block.place(node.footprint.low, 0), len, count, stride: block.stride }
        });
        let (mut left, mut rest) = (len, None);
        std::iter::from_fn(move || {
            if left == 0 {
                return None;
            }
            let whole = rest.take().or_else(|| whole_stripes.next())?;
            let part = if skip != 0 || left < whole.len {
                let displacement = whole.displacement.wrapping_add_unsigned(skip);
                Stripe {
                    displacement,
                    len: left.min(whole.len - std::mem::take(&mut skip)),
                    count: 1,
                    ..whole
                }
            } else {
                Stripe { count: whole.count.min(left / whole.len), ..whole }
            };
            left -= part.len * part.count;
            let displacement =
                whole.displacement.wrapping_add(whole.stride.wrapping_mul(part.count as isize));
            rest = (part.count < whole.count).then(|| Stripe {
                displacement,
                count: whole.count - part.count,
                ..whole
            });
            Some(part)
        })
    }
}

impl Block {
    /// Where copy number `index` is, in a node that is itself at `origin`.
    fn place(&self, origin: isize, index: usize) -> isize {
        origin.wrapping_add(self.displacement).wrapping_add(self.stride.wrapping_mul(index as isize))
    }
}

/// Yields each block of leaves, with its displacement counted from the start of the buffer.
struct Walk<'a> {
    map: &'a TypeMap,
    is_leaf: fn(&Node) -> bool,
    path: Vec<Level<'a>>,
}

/// What is left of a node that the walk is inside.
struct Level<'a> {
    blocks: &'a [Block],
    /// How many copies of the first block are behind.
    done: usize,
    origin: isize,
}

impl<'a> Walk<'a> {
    /// Starts at the leaf that holds byte `offset`, and says how far into the leaf that is.
    fn new(map: &'a TypeMap, mut offset: usize, is_leaf: fn(&Node) -> bool) -> (Self, usize) {
        let mut walk = Self { map, is_leaf, path: Vec::new() };
        if offset >= map.footprint().size * map.stream.count {
            return (walk, 0);
        }
        let (mut blocks, mut origin) = (std::slice::from_ref(&map.stream), 0);
        loop {
            blocks = &blocks[blocks.partition_point(|block| block.start <= offset) - 1..];
            let node = &map.nodes[blocks[0].node];
            let index = (offset - blocks[0].start) / node.footprint.size;
            offset = (offset - blocks[0].start) % node.footprint.size;
            if is_leaf(node) {
                walk.path.push(Level { blocks, done: index, origin });
                return (walk, offset);
            }
            walk.path.push(Level { blocks, done: index + 1, origin });
            (blocks, origin) = (map.blocks(node), blocks[0].place(origin, index));
        }
    }
}

impl<'a> Iterator for Walk<'a> {
    type Item = (&'a Node, Block);

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let level = self.path.last_mut()?;
            let Some((block, later)) = level.blocks.split_first() else {
                self.path.pop();
                continue;
            };
            let node = &self.map.nodes[block.node];
            let (displacement, count) = (block.place(level.origin, level.done), block.count - level.done);
            if count == 0 {
                (level.blocks, level.done) = (later, 0);
            } else if (self.is_leaf)(node) {
                (level.blocks, level.done) = (later, 0);
                return Some((node, Block { displacement, count, ..*block }));
            } else {
                level.done += 1;
                self.path.push(Level { blocks: self.map.blocks(node), done: 0, origin: displacement });
            }
        }
    }
}
