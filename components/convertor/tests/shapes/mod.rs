//! Random nested types, with zero counts, negative strides, holes and overlaps.

use std::fmt;

use ferry_core::convertor::{Builder, Class, Element, NodeId, Repeat, TypeMap};
use proptest::collection::vec;
use proptest::prelude::*;

const MOST_BYTES: usize = 20_000;

/// Some instances of a type, in memory that is exactly large enough.
pub struct Case {
    pub map: TypeMap,
    /// Each element of the stream and its displacement, found without `map`.
    pub elements: Vec<(isize, Element)>,
    /// The displacement of each byte of the stream.
    pub bytes: Vec<isize>,
    /// The displacement of the memory's first byte.
    pub low: isize,
    /// No byte of it is zero.
    pub memory: Vec<u8>,
}

#[derive(Clone, Debug)]
enum Shape {
    Element(Element),
    Sequence(Vec<Part>),
}

/// Places are counted from where they would make the type dense, since chance would seldom do that.
#[derive(Clone, Debug)]
struct Part {
    hole: isize,
    count: usize,
    gap: isize,
    backwards: bool,
    of: Shape,
}

/// A shape that has been added to a builder.
struct Built {
    node: NodeId,
    elements: Vec<(isize, Element)>,
    extent: isize,
}

pub fn byte() -> Element {
    Element { datatype: 1, class: Class::Unsigned, parts: 1, width: 1, external_width: 1 }
}

pub fn cases() -> impl Strategy<Value = Case> {
    let count = prop_oneof![1..4usize, 4..200usize];
    (shapes(), count, spaces())
        .prop_filter_map("empty or too large", |(shape, count, gap)| Case::new(&shape, count, gap))
}

impl Case {
    fn new(shape: &Shape, count: usize, gap: isize) -> Option<Self> {
        let mut builder = Builder::default();
        let built = shape.build(&mut builder)?;
        let extent = built.extent + gap;
        let map = builder.finish(built.node, extent);
        let count = count.min(MOST_BYTES.checked_div(map.footprint().size)?);
        Self::of(map, repeat(&built.elements, 0, count, extent).collect())
    }

    /// One instance of the type that lists these bytes.
    pub fn of_bytes(bytes: Vec<isize>) -> Self {
        let mut builder = Builder::default();
        let of = builder.element(byte());
        let root = builder.sequence(bytes.iter().map(|&displacement| Repeat {
            displacement,
            count: 1,
            stride: 0,
            of,
        }));
        Self::of(builder.finish(root.unwrap(), 0), bytes.into_iter().map(|at| (at, byte())).collect())
            .unwrap()
    }

    fn of(map: TypeMap, elements: Vec<(isize, Element)>) -> Option<Self> {
        let bytes: Vec<isize> =
            elements.iter().flat_map(|&(at, element)| at..at + element.size() as isize).collect();
        let (low, high) = (*bytes.iter().min()?, *bytes.iter().max()?);
        let memory = (low..=high).map(|at| 1 + (at.wrapping_mul(at + 12_345) as u32 % 251) as u8).collect();
        Some(Self { map, elements, bytes, low, memory })
    }

    /// The byte at a displacement.
    pub fn at(&self, displacement: isize) -> u8 {
        self.memory[(displacement - self.low) as usize]
    }
}

impl fmt::Debug for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} bytes of {:?}", self.bytes.len(), self.map)
    }
}

impl Shape {
    fn build(&self, builder: &mut Builder) -> Option<Built> {
        let parts = match self {
            &Self::Element(element) => {
                let extent = element.size() as isize;
                return Some(Built { node: builder.element(element), elements: vec![(0, element)], extent });
            }
            Self::Sequence(parts) => parts,
        };
        let (mut blocks, mut elements, mut end) = (Vec::new(), Vec::new(), 0);
        for &Part { hole, count, gap, backwards, ref of } in parts {
            let inner = of.build(builder)?;
            let (displacement, pitch) = (end + hole, inner.extent + gap);
            let stride = if backwards { -pitch } else { pitch };
            if elements.len() + count * inner.elements.len() > MOST_BYTES / 4 {
                return None;
            }
            blocks.push(Repeat { displacement, count, stride, of: inner.node });
            elements.extend(repeat(&inner.elements, displacement, count, stride));
            end = displacement + count as isize * pitch;
        }
        Some(Built { node: builder.sequence(blocks).ok()?, elements, extent: end })
    }
}

fn repeat(
    elements: &[(isize, Element)],
    first: isize,
    count: usize,
    stride: isize,
) -> impl Iterator<Item = (isize, Element)> {
    (0..count as isize)
        .flat_map(move |index| elements.iter().map(move |&(at, of)| (first + index * stride + at, of)))
}

fn shapes() -> impl Strategy<Value = Shape> {
    let element = (0..5u8, 1..3u8).prop_map(|(power, parts)| {
        Shape::Element(Element { parts, width: 1 << power, external_width: 1 << power, ..byte() })
    });
    let indexed =
        (element.clone(), vec((0..3isize, 1..3usize), 5..90), 0..3isize).prop_map(|(of, blocks, odd)| {
            let Shape::Element(element) = of else { unreachable!() };
            let part = |(hole, count)| {
                let hole = hole * element.size() as isize + odd / 2;
                Part { hole, count, gap: 0, backwards: false, of: of.clone() }
            };
            Shape::Sequence(blocks.into_iter().map(part).collect())
        });
    prop_oneof![6 => element, 1 => indexed].prop_recursive(5, 24, 3, |inner| {
        let count = prop_oneof![1 => Just(0), 5 => Just(1), 5 => 2..5usize, 3 => 5..40usize];
        let part = (spaces(), count, spaces(), prop::bool::weighted(0.15), inner)
            .prop_map(|(hole, count, gap, backwards, of)| Part { hole, count, gap, backwards, of });
        prop_oneof![vec(part.clone(), 1..2), vec(part, 0..6)].prop_map(Shape::Sequence)
    })
}

fn spaces() -> impl Strategy<Value = isize> + Clone {
    prop_oneof![4 => Just(0), 4 => 1..20isize, 1 => -40..0isize, 1 => 250..300isize]
}
