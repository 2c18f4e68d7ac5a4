//! A type map as bytes, for another process.
//!
//! The form is little-endian 64-bit words: the extent, and then each node. A node is its number of
//! blocks and four words for each, or zero and one word for an element.

use super::{Builder, Class, Element, NodeId, Repeat, TypeMap};
use crate::Error;

const MALFORMED: &str = "a datatype's description is malformed";

impl TypeMap {
    /// Appends the map to `out`.
    pub fn encode(&self, out: &mut Vec<u8>) {
        let mut put = |word: u64| out.extend(word.to_le_bytes());
        put(self.extent() as u64);
        for node in self.nodes.iter().filter(|node| node.footprint.size != 0) {
            put(self.blocks(node).len() as u64);
            if let Some(Element { datatype, class, parts, width, external_width }) = node.element() {
                let shape = u32::from_le_bytes([class as u8, parts, width, external_width]);
                put(u64::from(datatype) << 32 | u64::from(shape));
            }
            for block in self.blocks(node) {
                put(block.displacement as u64);
                put(block.count as u64);
                put(block.stride as u64);
                put(block.node as u64);
            }
        }
    }

    /// Reads exactly what [`encode`](Self::encode) wrote. Sizes and bounds are worked out afresh, so
    /// they are true whatever the bytes are.
    pub fn decode(bytes: &[u8]) -> Result<Self, Error> {
        let (words, []) = bytes.as_chunks() else { return Err(MALFORMED.into()) };
        let mut words = words.iter().map(|word| u64::from_le_bytes(*word));
        let extent = words.next().ok_or(MALFORMED)? as isize;
        let mut builder = Builder::default();
        let mut made: Vec<NodeId> = Vec::new();
        while let Some(block_count) = words.next() {
            let mut next = || words.next().ok_or(MALFORMED);
            made.push(if block_count == 0 {
                builder.element(element(next()?).ok_or(MALFORMED)?)
            } else {
                let blocks = (0..block_count).map(|_| {
                    let (displacement, count, stride) =
                        (next()? as isize, next()? as usize, next()? as isize);
                    let of = *made.get(next()? as usize).ok_or(MALFORMED)?;
                    Ok(Repeat { displacement, count, stride, of })
                });
                builder.sequence(blocks.collect::<Result<Vec<_>, &str>>()?)?
            });
        }
        let root = made.pop().map_or_else(|| builder.sequence([]), Ok)?;
        Ok(builder.finish(root, extent))
    }
}

fn element(word: u64) -> Option<Element> {
    let [class, parts, width, external_width] = (word as u32).to_le_bytes();
    let classes = [Class::Unsigned, Class::Signed, Class::Float, Class::X87];
    let class = classes.into_iter().find(|&known| known as u8 == class)?;
    Some(Element { datatype: (word >> 32) as u32, class, parts, width, external_width })
}
