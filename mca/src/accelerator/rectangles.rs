//! Cutting part of a datatype's stream into few two-dimensional copies.

use std::ops::Range;

use ferry_core::convertor::{Block, TypeMap};

/// Evenly spaced places, both in memory and in the stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Axis {
    pub count: usize,
    pub pitch: isize,
    pub stream_pitch: usize,
}

/// Rows of `width` bytes. The first is at a displacement in memory, and at an offset in the stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Rectangle {
    pub displacement: isize,
    pub offset: usize,
    pub width: usize,
    pub rows: Axis,
}

/// Copies of a node along an axis. Only a single one may reach outside the range.
#[derive(Clone, Copy)]
struct Part {
    node: usize,
    /// How many copies of a contiguous node lie end to end at each place.
    run: usize,
    origin: isize,
    offset: usize,
    rows: Axis,
}

struct Walk<'a> {
    map: &'a TypeMap,
    range: Range<usize>,
    /// The next is last.
    parts: Vec<Part>,
}

impl Axis {
    pub const ONE: Self = Self { count: 1, pitch: 0, stream_pitch: 0 };

    fn place(self, index: usize, origin: isize, offset: usize) -> (isize, usize) {
        (origin.wrapping_add(self.pitch.wrapping_mul(index as isize)), offset + self.stream_pitch * index)
    }
}

impl Rectangle {
    pub fn row(self, index: usize) -> Self {
        let (displacement, offset) = self.rows.place(index, self.displacement, self.offset);
        Self { displacement, offset, rows: Axis::ONE, ..self }
    }

    /// Both, if `next` is a row that goes on where this ends.
    fn joined(self, next: &Self) -> Option<Self> {
        let (Axis { count, .. }, distance) = (self.rows, next.displacement.wrapping_sub(self.displacement));
        if next.rows.count != 1 {
            return None;
        } else if count > 1 {
            let rows = Axis { count: count + 1, ..self.rows };
            return (self.row(count) == *next).then_some(Self { rows, ..self });
        } else if next.offset != self.offset + self.width {
            return None;
        } else if distance == self.width as isize {
            return Some(Self { width: self.width + next.width, ..self });
        }
        let rows = Axis { count: 2, pitch: distance, stream_pitch: self.width };
        (next.width == self.width && distance > self.width as isize).then_some(Self { rows, ..self })
    }
}

/// Rectangles that hold each byte of `range` once, which is not empty. With no map, the stream is one block.
pub(super) fn rectangles(map: Option<&TypeMap>, range: Range<usize>) -> impl Iterator<Item = Rectangle> {
    let (offset, width) = (range.start, range.len());
    let block = Rectangle { displacement: offset as isize, offset, width, rows: Axis::ONE };
    let mut pieces = map.map(|map| Walk::new(map, range)).into_iter().flatten().peekable();
    let joined = std::iter::from_fn(move || {
        let mut rectangle = pieces.next()?;
        while let Some(both) = pieces.peek().and_then(|next| rectangle.joined(next)) {
            rectangle = both;
            pieces.next();
        }
        Some(rectangle)
    });
    map.is_none().then_some(block).into_iter().chain(joined)
}

impl<'a> Walk<'a> {
    fn new(map: &'a TypeMap, range: Range<usize>) -> Self {
        let (count, node) = (range.end.div_ceil(map.footprint().size), map.nodes().len() - 1);
        let mut walk = Self { map, range, parts: Vec::new() };
        walk.add(&Block { displacement: 0, count, stride: map.extent(), node, start: 0 }, 0, 0, Axis::ONE);
        walk.parts.reverse();
        walk
    }

    /// Adds the parts of a block, in a node that is itself repeated along `outer`.
    fn add(&mut self, block: &Block, origin: isize, offset: usize, outer: Axis) {
        let footprint = self.map.nodes()[block.node].footprint;
        let (origin, offset) = (origin.wrapping_add(block.displacement), offset + block.start);
        let inner = Axis { count: block.count, pitch: block.stride, stream_pitch: footprint.size };
        let part = |(origin, offset), rows| Part { node: block.node, run: 1, origin, offset, rows };
        if block.count == 1 || footprint.contiguous && block.stride == footprint.size as isize {
            self.parts.push(Part { run: block.count, ..part((origin, offset), outer) });
        } else if outer.count > 1 {
            // A copy has one axis besides its rows, so the shorter one is spelled out.
            let (few, many) = if inner.count < outer.count { (inner, outer) } else { (outer, inner) };
            self.parts.extend((0..few.count).map(|index| part(few.place(index, origin, offset), many)));
        } else {
            let (start, end) = (self.range.start.saturating_sub(offset), self.range.end - offset);
            let (first, past) = (start / footprint.size, end.div_ceil(footprint.size).min(block.count));
            let first_whole = start.div_ceil(footprint.size);
            let past_whole = (end / footprint.size).clamp(first_whole, past);
            for copies in [first..first_whole, first_whole..past_whole, past_whole..past] {
                let rows = if copies.len() == 1 { Axis::ONE } else { Axis { count: copies.len(), ..inner } };
                self.parts
                    .extend((rows.count != 0).then(|| part(inner.place(copies.start, origin, offset), rows)));
            }
        }
    }
}

impl Iterator for Walk<'_> {
    type Item = Rectangle;

    fn next(&mut self) -> Option<Rectangle> {
        loop {
            let Part { node, run, origin, offset, rows } = self.parts.pop()?;
            let node = &self.map.nodes()[node];
            let (start, end) = (self.range.start.saturating_sub(offset), self.range.end - offset);
            if node.footprint.contiguous {
                let displacement = origin.wrapping_add(node.footprint.low).wrapping_add_unsigned(start);
                let width = end.min(node.footprint.size * run) - start;
                return Some(Rectangle { displacement, offset: offset + start, width, rows });
            }
            let (blocks, before) = (self.map.blocks(node), self.parts.len());
            let blocks = &blocks[blocks.partition_point(|block| block.start <= start) - 1..];
            for block in blocks.iter().take_while(|block| block.start < end) {
                self.add(block, origin, offset, rows);
            }
            self.parts[before..].reverse();
        }
    }
}

#[cfg(test)]
mod tests {
    use ferry_core::convertor::{Builder, Class, Element, Repeat};
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// For each level from the inside out, its blocks' displacements, counts and strides.
    fn nested(levels: &[Vec<(isize, usize, isize)>], extent: isize) -> TypeMap {
        let mut builder = Builder::default();
        let element = Element { datatype: 1, class: Class::Unsigned, parts: 1, width: 4, external_width: 4 };
        let mut of = builder.element(element);
        for blocks in levels {
            let blocks = blocks.iter().map(|&(displacement, count, stride)| Repeat {
                displacement,
                count,
                stride,
                of,
            });
            of = builder.sequence(blocks).unwrap();
        }
        builder.finish(of, extent)
    }

    #[test]
    fn regular_types_take_few_copies() {
        let count = |map: TypeMap, len| rectangles(Some(&map), 0..len).count();
        assert_eq!(count(nested(&[vec![(0, 1000, 16)]], 16000), 4000), 1, "a vector");
        assert_eq!(count(nested(&[vec![(0, 1, 0), (8, 2, 4)]], 24), 12_000), 2, "an array of structs");
        assert_eq!(count(nested(&[vec![(0, 3, 16)], vec![(0, 1000, 64)]], 64000), 12_000), 3, "a subarray");
        let listed = (0..1000).map(|index| (index * 12, 1, 0)).collect();
        assert_eq!(count(nested(&[listed], 12000), 4000), 1, "an even list");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 2000, ..ProptestConfig::default() })]

        #[test]
        fn they_hold_the_bytes_of_the_runs(
            levels in prop::collection::vec(prop::collection::vec((-3isize..9, 1usize..5, -2isize..9), 1..4), 0..4),
            extent in -3isize..20,
            start in 0usize..300,
            len in 1usize..900,
        ) {
            let scale = |blocks: &Vec<_>| blocks.iter().map(|&(at, count, step)| (4 * at, count, 4 * step)).collect();
            let map = nested(&levels.iter().map(scale).collect::<Vec<_>>(), 4 * extent);
            let mut found = vec![None; len];
            for rectangle in rectangles(Some(&map), start..start + len) {
                for row in (0..rectangle.rows.count).map(|index| rectangle.row(index)) {
                    for byte in 0..row.width {
                        prop_assert!(found[row.offset + byte - start].replace(row.displacement + byte as isize).is_none());
                    }
                }
            }
            let runs = map.runs(start, len);
            let expected = runs.flat_map(|run| (0..run.len as isize).map(move |byte| Some(run.displacement + byte)));
            prop_assert_eq!(found, expected.collect::<Vec<_>>());
        }
    }
}
