//! Type signatures, as hashes that take time in the description of a type and not in its length.

use ferry_core::convertor::{Element, TypeMap};

use crate::datatype::{Datatype, Datatypes};
use crate::handle::Handle;

/// The sequence of elements in some data. Elements that are stored alike count as the same.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Signature {
    pub len: u64,
    /// Zero for plain bytes and packed data, which match anything.
    hash: u64,
    /// The handle of the one predefined type that it is made of, or zero.
    named: u64,
}

/// A sequence as a polynomial, with the power of the base by which it shifts what comes before it.
#[derive(Clone, Copy)]
struct Digest {
    value: u64,
    shift: u64,
}

const PRIME: u64 = (1 << 61) - 1;
const BASE: u64 = 0x1b87_3593_cc9e_2d51;

impl Signature {
    /// That of the first `len` bytes of an array of `datatype`.
    pub fn of(datatype: &Datatype, len: usize) -> Self {
        let named = datatype.uniform();
        let is_typed = len != 0
            && datatype.size() != 0
            && named != Some(Datatype::BYTE)
            && named != Some(Datatype::PACKED);
        let hash = datatype.type_map().ok().filter(|_| is_typed).map_or(0, |map| prefix(map, len).value + 1);
        Self { len: len as u64, hash, named: named.map_or(0, |named| named.raw().into()) }
    }

    pub fn matches(self, other: Self) -> bool {
        self.len == other.len && (self.hash == other.hash || self.hash == 0 || other.hash == 0)
    }

    /// Such as " of 4 x MPI_INT".
    pub fn describe(self, types: &Datatypes) -> String {
        match types
            .get(Handle::from_raw(self.named as usize))
            .map(|named| (named.size() as u64, named.name()))
        {
            _ if self.len == 0 => " of nothing".into(),
            Ok((size, name)) => format!(" of {} x {}", self.len / size, String::from_utf8_lossy(&name)),
            Err(_) => format!(" of {} bytes of mixed types", self.len),
        }
    }

    pub fn to_words(self) -> [i64; 3] {
        [self.len, self.hash, self.named].map(|word| word as i64)
    }

    pub fn from_words(words: [i64; 3]) -> Self {
        let [len, hash, named] = words.map(|word| word as u64);
        Self { len, hash, named }
    }
}

fn prefix(map: &TypeMap, len: usize) -> Digest {
    let (nodes, mut digests) = (map.nodes(), Vec::<Digest>::with_capacity(map.nodes().len()));
    for node in nodes {
        let blocks = map.blocks(node).iter().map(|block| digests[block.node].times(block.count));
        digests.push(node.element().map_or_else(|| blocks.fold(Digest::EMPTY, Digest::then), Digest::of));
    }
    // Take the whole copies of a node that fit, and then go down into the one that is cut.
    let (mut digest, mut index, mut left) = (Digest::EMPTY, nodes.len() - 1, len);
    loop {
        let size = nodes[index].footprint.size;
        (digest, left) = (digest.then(digests[index].times(left / size)), left % size);
        if left == 0 {
            return digest;
        }
        let blocks = map.blocks(&nodes[index]);
        let Some((cut, whole)) = blocks[..blocks.partition_point(|block| block.start <= left)].split_last()
        else {
            // The data ends inside an element.
            return digest.then(Digest { value: left as u64, shift: BASE });
        };
        digest =
            whole.iter().fold(digest, |digest, block| digest.then(digests[block.node].times(block.count)));
        (index, left) = (cut.node, left - cut.start);
    }
}

impl Digest {
    const EMPTY: Self = Self { value: 0, shift: 1 };

    fn of(Element { class, parts, width, .. }: Element) -> Self {
        Self { value: u32::from_le_bytes([width, parts, class as u8, 0]).into(), shift: BASE }
    }

    fn then(self, next: Self) -> Self {
        let reduce = |wide: u128| ((wide as u64 & PRIME) + (wide >> 61) as u64) % PRIME;
        let value = reduce(u128::from(self.value) * u128::from(next.shift) + u128::from(next.value));
        Self { value, shift: reduce(u128::from(self.shift) * u128::from(next.shift)) }
    }

    fn times(self, count: usize) -> Self {
        (0..usize::BITS - count.leading_zeros()).rev().fold(Self::EMPTY, |half, bit| {
            let doubled = half.then(half);
            if count >> bit & 1 == 1 { doubled.then(self) } else { doubled }
        })
    }
}
