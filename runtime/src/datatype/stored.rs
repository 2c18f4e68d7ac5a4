//! How a datatype lies in a file whose representation gives the named types other sizes.

use std::rc::Rc;

use ferry_core::convertor::Element;

use super::{Constructor, Counts, Datatype, Datatypes, Origin, Parts};
use crate::error::Result;

impl Datatypes {
    /// The type that the calls which made `datatype` would have made, if each named type had the bytes
    /// that `size_of` gives and needed no alignment. So, as the standard says, distances that were
    /// given in elements scale, and those that were given in bytes stay.
    pub(crate) fn as_stored(
        &self,
        datatype: &Datatype,
        mut size_of: impl FnMut(Element) -> Result<usize>,
    ) -> Result<Rc<Datatype>> {
        let byte = self.get(Datatype::BYTE)?;
        datatype.fold(|original, known: &dyn Fn(&Datatype) -> Rc<Datatype>| {
            let mut parts: Parts = original.parts.iter().map(|part| known(part)).collect();
            let constructor = match &original.origin {
                Origin::Basic(element) => {
                    parts.push(byte.clone());
                    Constructor::Contiguous { count: size_of(*element)? as i64 }
                }
                Origin::Pair(_) => Constructor::Struct {
                    lengths: vec![1, 1],
                    displacements: vec![0, parts[0].size() as i64],
                },
                Origin::Marker => return Ok(Rc::new(Datatype::new(Origin::Marker, parts, original.measure))),
                Origin::Kind(_) => Constructor::Dup,
                Origin::Derived(constructor, _) => constructor.clone(),
            };
            Datatype::derived(constructor, parts, Counts::Large)
        })
    }
}
