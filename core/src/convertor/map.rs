//! A flat description of a datatype.

use super::{Footprint, Overflow};

/// A datatype's elements and their displacements, in memory that follows the calls that made it and
/// not the number of elements.
///
/// It is a list of nodes, each an element or a sequence of blocks that repeat earlier nodes. One pass
/// from first to last therefore sees every part before its whole, at any depth and with no
/// recursion. The last node is the type itself. Only that one can be empty, and no block is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TypeMap {
    pub(super) nodes: Vec<Node>,
    pub(super) blocks: Vec<Block>,
    /// The last node, repeated at the type's extent as often as a stream can hold it.
    pub(super) stream: Block,
}

/// An element, or a sequence of blocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Node {
    /// The size and bounds of its data.
    pub footprint: Footprint,
    first_block: usize,
    block_count: usize,
    element: Element,
}

/// Evenly spaced copies of an earlier node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Block {
    /// Where the first copy is.
    pub displacement: isize,
    /// How many there are.
    pub count: usize,
    /// The distance from each to the next.
    pub stride: isize,
    /// The index of the node that is repeated.
    pub node: usize,
    /// How many bytes of the enclosing node's stream come before this block.
    pub start: usize,
}

/// A value of a predefined type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Element {
    /// The type's handle in MPI's standard ABI.
    pub datatype: u32,
    /// How each part is encoded in memory.
    pub class: Class,
    /// Two for a complex number, and otherwise one.
    pub parts: u8,
    /// The bytes of each part in memory.
    pub width: u8,
    /// The bytes of each part in external32.
    pub external_width: u8,
}

/// An encoding of numbers, in the host's byte order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Class {
    /// An unsigned integer, a character, a truth value or a plain byte.
    Unsigned,
    /// An integer in two's complement.
    Signed,
    /// An IEEE 754 binary floating-point number.
    Float,
    /// The x87's 80-bit floating-point number, and then padding.
    X87,
}

/// Builds a [`TypeMap`] from its parts upwards.
#[derive(Default)]
pub struct Builder {
    nodes: Vec<Node>,
    blocks: Vec<Block>,
}

/// A node of a [`Builder`], or no data at all.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NodeId(Option<usize>);

/// `count` copies of a part, the first at `displacement` and the others `stride` apart.
#[derive(Clone, Copy, Debug)]
pub struct Repeat<T> {
    /// Where the first copy is.
    pub displacement: isize,
    /// How many there are.
    pub count: usize,
    /// The distance from each to the next.
    pub stride: isize,
    /// What is repeated.
    pub of: T,
}

impl TypeMap {
    /// Every node, parts before wholes.
    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    /// The blocks of one of this map's nodes, in the stream's order.
    pub fn blocks(&self, node: &Node) -> &[Block] {
        &self.blocks[node.first_block..][..node.block_count]
    }

    /// The size and true bounds of one instance of the type.
    pub fn footprint(&self) -> Footprint {
        self.nodes[self.stream.node].footprint
    }

    /// The distance from one instance to the next.
    pub fn extent(&self) -> isize {
        self.stream.stride
    }

    /// The same displacements with other elements at them, such as those of another representation.
    pub fn with_elements(&self, mut change: impl FnMut(Element) -> Element) -> Result<Self, Overflow> {
        let mut builder = Builder::default();
        let mut made: Vec<NodeId> = Vec::with_capacity(self.nodes.len());
        for node in &self.nodes {
            made.push(match node.element() {
                Some(element) => builder.element(change(element)),
                None => builder.sequence(self.blocks(node).iter().map(|block| Repeat {
                    displacement: block.displacement,
                    count: block.count,
                    stride: block.stride,
                    of: made[block.node],
                }))?,
            });
        }
        Ok(builder.finish(made[self.stream.node], self.extent()))
    }

    /// The map whose last node is the type. There is at least one.
    pub(super) fn from_parts(nodes: Vec<Node>, blocks: Vec<Block>, extent: isize) -> Self {
        let node = nodes.len() - 1;
        let count = (isize::MAX as usize).checked_div(nodes[node].footprint.size).unwrap_or(0);
        Self { nodes, blocks, stream: Block { displacement: 0, count, stride: extent, node, start: 0 } }
    }
}

impl Node {
    /// The element, if this node is one.
    pub fn element(&self) -> Option<Element> {
        (self.element.size() != 0).then_some(self.element)
    }
}

impl Element {
    const NONE: Self = Self { datatype: 0, class: Class::Unsigned, parts: 0, width: 0, external_width: 0 };

    /// Its bytes in memory.
    pub const fn size(self) -> u16 {
        self.parts as u16 * self.width as u16
    }
}

impl Builder {
    /// Adds an element at displacement zero.
    pub fn element(&mut self, element: Element) -> NodeId {
        let footprint = Footprint::bytes(element.size());
        self.add(Node { footprint, first_block: 0, block_count: 0, element })
    }

    /// Adds a sequence of nodes that this builder has returned.
    pub fn sequence(&mut self, parts: impl IntoIterator<Item = Repeat<NodeId>>) -> Result<NodeId, Overflow> {
        let (parts, first_block) = (parts.into_iter(), self.blocks.len());
        self.blocks.reserve(parts.size_hint().1.unwrap_or(0));
        let mut footprint = Footprint::EMPTY;
        for Repeat { displacement, count, stride, of } in parts {
            if let (Some(node), 1..) = (of.0, count) {
                self.blocks.push(Block { displacement, count, stride, node, start: footprint.size });
                let part = self.nodes[node].footprint.repeated(displacement, count, stride)?;
                footprint = footprint.followed_by(part)?;
            }
        }
        let block_count = self.blocks.len() - first_block;
        Ok(self.add(Node { footprint, first_block, block_count, element: Element::NONE }))
    }

    /// The type that is `root`, with instances `extent` apart.
    pub fn finish(mut self, root: NodeId, extent: isize) -> TypeMap {
        self.nodes.truncate(root.0.map_or(0, |root| root + 1));
        if self.nodes.is_empty() {
            let (footprint, element) = (Footprint::EMPTY, Element::NONE);
            self.nodes.push(Node { footprint, first_block: 0, block_count: 0, element });
        }
        TypeMap::from_parts(self.nodes, self.blocks, extent)
    }

    fn add(&mut self, node: Node) -> NodeId {
        NodeId((node.footprint.size != 0).then(|| {
            self.nodes.push(node);
            self.nodes.len() - 1
        }))
    }
}
