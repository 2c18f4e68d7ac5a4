//! Where the bytes of a view's stream lie in the file.

use std::ops::Range;

use ferry_core::convertor::{Block, Footprint, Node, Stripe, TypeMap};

use crate::error::{Result, bail};

/// A filetype, repeated from a displacement on. Each copy is a tile.
pub(super) struct Tiling {
    displacement: i64,
    map: TypeMap,
    shape: Shape,
}

/// What a node's runs of bytes are like.
#[derive(Clone, Copy)]
struct Shape {
    order: RunOrder,
    /// Where the last one starts.
    last: isize,
    /// How many there are, at most.
    runs: usize,
}

/// How runs follow one another, from the worst case to the best.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum RunOrder {
    /// One starts before the one before it does.
    Backwards,
    /// One starts before the one before it ends.
    Overlapping,
    Ascending,
}

impl RunOrder {
    /// That of a run at `start`, after one that lies `before`.
    fn of(before: Range<isize>, start: isize) -> Self {
        match start {
            _ if start < before.start => Self::Backwards,
            _ if start < before.end => Self::Overlapping,
            _ => Self::Ascending,
        }
    }
}

impl Shape {
    /// The shape of `node`, given those of the nodes before it.
    fn of(map: &TypeMap, node: &Node, known: &[Self]) -> Self {
        let one_run = Self { order: RunOrder::Ascending, last: node.footprint.low, runs: 1 };
        if node.footprint.contiguous {
            return one_run;
        }
        let (mut shape, mut end) = (Self { last: isize::MIN, runs: 0, ..one_run }, isize::MIN);
        for &Block { displacement, count, stride, node, .. } in map.blocks(node) {
            let (Footprint { low, high, .. }, part) = (map.nodes()[node].footprint, known[node]);
            let final_copy = displacement.wrapping_add(stride * (count - 1) as isize);
            shape.order = shape.order.min(part.order).min(RunOrder::of(shape.last..end, displacement + low));
            if count > 1 {
                shape.order = shape.order.min(RunOrder::of(part.last - low..high - low, stride));
            }
            let joined = part.runs == 1 && stride == high - low;
            shape.last = if joined { displacement } else { final_copy }.wrapping_add(part.last);
            shape.runs += if joined { 1 } else { part.runs * count };
            end = final_copy.wrapping_add(high);
        }
        shape
    }
}

impl Tiling {
    pub fn new(displacement: i64, map: TypeMap) -> Self {
        let mut shapes: Vec<Shape> = Vec::with_capacity(map.nodes().len());
        for node in map.nodes() {
            shapes.push(Shape::of(&map, node, &shapes));
        }
        Self { displacement, shape: shapes[shapes.len() - 1], map }
    }

    pub fn displacement(&self) -> i64 {
        self.displacement
    }

    /// The length of one tile's stream.
    pub fn size(&self) -> usize {
        self.map.footprint().size
    }

    /// How the runs of one tile follow one another.
    pub fn order(&self) -> RunOrder {
        self.shape.order
    }

    /// The `len` bytes of the stream from `start` on, if a file can hold them. Every range that the
    /// other methods take is one of these, or part of one, and is not empty.
    pub fn range(&self, start: u64, len: usize) -> Result<Range<usize>> {
        if len == 0 {
            return Ok(0..0);
        }
        if self.size() == 0 {
            bail!(Type, "the view's filetype is empty, so it has no room for {len} bytes");
        }
        if let Some(end) = (start as usize).checked_add(len).filter(|&end| end <= self.longest_stream())
            && let (low, high) = self.bounds_of_tiles(&(start as usize..end))
            && low >= 0
            && high <= i64::MAX.into()
        {
            return Ok(start as usize..end);
        }
        bail!(Arg, "{len} bytes from byte {start} of the view on lie outside any possible file")
    }

    /// Whether each byte of `range` lies after the one before.
    pub fn ascends(&self, range: &Range<usize>) -> bool {
        let Footprint { low, high, size, .. } = self.map.footprint();
        self.order() == RunOrder::Ascending
            && (self.map.extent() >= high - low || range.start / size == (range.end - 1) / size)
    }

    /// A part of the file that holds all of `range`: the smallest, if that ascends.
    pub fn span(&self, range: &Range<usize>) -> Range<u64> {
        if self.ascends(range) {
            return self.locate(range.start)..self.locate(range.end - 1) + 1;
        }
        let (low, high) = self.bounds_of_tiles(range);
        low as u64..high as u64
    }

    /// About how many separate runs `range` has.
    pub fn run_count(&self, range: &Range<usize>) -> u64 {
        if self.is_seamless() {
            return 1;
        }
        (range.len() as u128 * self.shape.runs as u128).div_ceil(self.size() as u128) as u64
    }

    /// The offset of a byte of the stream.
    pub fn locate(&self, position: usize) -> u64 {
        self.runs(position..position + 1).next().expect("the position is in a checked range").0
    }

    /// Where an ascending `range` first reaches `offset`, or else its end.
    pub fn split(&self, range: &Range<usize>, offset: u64) -> usize {
        if range.is_empty() {
            return range.end;
        }
        // Each step goes down into the last copy, of the last block, that starts at or before the offset.
        let (nodes, tile) = (self.map.nodes(), range.start / self.size());
        let (mut rest, mut position) = (
            offset as i128 - self.displacement as i128 - tile as i128 * self.map.extent() as i128,
            tile * self.size(),
        );
        let count = (range.end - 1) / self.size() - tile + 1;
        let mut block =
            Block { displacement: 0, count, stride: self.map.extent(), node: nodes.len() - 1, start: 0 };
        loop {
            let node = &nodes[block.node];
            let Footprint { size, low, contiguous, .. } = node.footprint;
            let beyond = (rest - block.displacement as i128 - low as i128).max(0);
            let copy = if block.stride > 0 {
                (beyond / block.stride as i128).min(block.count as i128 - 1)
            } else {
                0
            };
            rest -= block.displacement as i128 + copy * block.stride as i128;
            position += block.start + copy as usize * size;
            if contiguous {
                return (position + (rest - low as i128).clamp(0, size as i128) as usize)
                    .clamp(range.start, range.end);
            }
            let blocks = self.map.blocks(node);
            let has_begun =
                |block: &Block| block.displacement as i128 + nodes[block.node].footprint.low as i128 <= rest;
            block = blocks[blocks.partition_point(has_begun).max(1) - 1];
        }
    }

    /// How much of the stream comes before a file of `size` bytes ends.
    pub fn visible_before(&self, size: u64) -> usize {
        if self.size() == 0 {
            return 0;
        }
        // The file ends within the first tile that it does not hold whole.
        let room = i128::from(size) - i128::from(self.displacement) - self.map.footprint().high as i128;
        let whole = if room < 0 || self.map.extent() <= 0 { 0 } else { room / self.map.extent() as i128 + 1 };
        let start = (whole as usize).saturating_mul(self.size()).min(self.longest_stream());
        self.range(start as u64, self.size()).map_or(start, |tile| self.split(&tile, size))
    }

    /// The offset and the length of each run of `range`.
    pub fn runs(&self, range: Range<usize>) -> impl Iterator<Item = (u64, usize)> {
        let runs = self.map.runs(range.start, range.len());
        runs.map(|run| (self.displacement.wrapping_add(run.displacement as i64) as u64, run.len))
    }

    /// The stripes of `range`, with displacements that count from the offset `origin`.
    pub fn stripes(&self, range: Range<usize>, origin: u64) -> impl Iterator<Item = Stripe> {
        let shift = (self.displacement - origin as i64) as isize;
        let stripes = self.map.stripes(range.start, range.len());
        stripes.map(move |stripe| Stripe { displacement: stripe.displacement.wrapping_add(shift), ..stripe })
    }

    /// Whether the whole stream is one run.
    fn is_seamless(&self) -> bool {
        self.map.footprint().contiguous && self.map.extent() == self.size() as isize
    }

    fn longest_stream(&self) -> usize {
        isize::MAX as usize / self.size() * self.size()
    }

    fn bounds_of_tiles(&self, range: &Range<usize>) -> (i128, i128) {
        let Footprint { low, high, size, .. } = self.map.footprint();
        let origin = |position: usize| {
            self.displacement as i128 + (position / size) as i128 * self.map.extent() as i128
        };
        let (first, last) = (origin(range.start), origin(range.end - 1));
        (first.min(last) + low as i128, first.max(last) + high as i128)
    }
}
