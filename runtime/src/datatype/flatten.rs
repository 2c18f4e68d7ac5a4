//! From a type and the types that it was made from, to a flat map.

use std::ptr;
use std::rc::Rc;

use ferry_core::convertor::{Builder, NodeId, Overflow, Repeat, TypeMap};
use hashbrown::HashMap;
use smallvec::SmallVec;

use super::constructor::Assembler;
use super::{Datatype, Origin};
use crate::error::Result;

/// Most types are made of no more distinct ones than this.
const FEW: usize = 7;

impl Datatype {
    /// A map of the type, which is not kept.
    pub(crate) fn flatten(&self) -> Result<TypeMap, Overflow> {
        let mut builder = Builder::default();
        let root = self.fold(|datatype, known| match &datatype.origin {
            Origin::Basic(element) => Ok(builder.element(*element)),
            Origin::Pair(second) => builder.sequence(pair(&datatype.parts, *second, known)),
            Origin::Marker => builder.sequence([]),
            Origin::Kind(_) => Ok(known(&datatype.parts[0])),
            Origin::Derived(constructor, _) => constructor.assemble(&mut builder, &datatype.parts, known),
        })?;
        Ok(builder.finish(root, self.extent()))
    }

    /// Makes something of each distinct type once, from what was made of its parts, with no recursion.
    pub(super) fn fold<T: Clone, E>(
        &self,
        mut make: impl FnMut(&Self, &dyn Fn(&Self) -> T) -> Result<T, E>,
    ) -> Result<T, E> {
        let mut made: HashMap<*const Self, T> = HashMap::with_capacity(FEW);
        let mut path: SmallVec<[_; FEW]> = [(self, self.parts.iter())].into_iter().collect();
        while let Some((datatype, parts)) = path.last_mut() {
            if let Some(part) = parts.find(|part| !made.contains_key(&Rc::as_ptr(part))) {
                path.push((part, part.parts.iter()));
                continue;
            }
            let result = make(datatype, &|part| made[&ptr::from_ref(part)].clone())?;
            made.insert(*datatype, result);
            path.pop();
        }
        Ok(made[&ptr::from_ref(self)].clone())
    }
}

impl Assembler for Builder {
    type Part = NodeId;

    fn sequence(&mut self, parts: impl IntoIterator<Item = Repeat<NodeId>>) -> Result<NodeId, Overflow> {
        Builder::sequence(self, parts)
    }

    /// A map has no bounds. They are in the strides of the blocks that repeat this node.
    fn resized(&mut self, part: NodeId, _: isize, _: isize) -> Result<NodeId, Overflow> {
        Ok(part)
    }
}

/// The blocks of a value and its index.
pub(super) fn pair<T>(
    parts: &[Rc<Datatype>],
    second: isize,
    known: impl Fn(&Datatype) -> T,
) -> [Repeat<T>; 2] {
    [(0, &parts[0]), (second, &parts[1])].map(|(displacement, part)| Repeat {
        displacement,
        count: 1,
        stride: 0,
        of: known(part),
    })
}
