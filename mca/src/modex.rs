//! A process's entry in the modex, the exchange of addresses at start-up: what it says of itself, as named
//! fields.

use std::collections::BTreeMap;

/// A process's addresses, by `<framework>_<name>`, and its [`MACHINE`].
pub(super) type ModexEntry = BTreeMap<String, Vec<u8>>;

/// The field that tells apart hosts which share a name.
pub(super) const MACHINE: &str = "machine";

/// Each field after its length, as four little-endian bytes.
pub(super) fn join<'a>(fields: impl IntoIterator<Item = &'a [u8]>) -> Vec<u8> {
    let mut bytes = Vec::new();
    for field in fields {
        bytes.extend((field.len() as u32).to_le_bytes());
        bytes.extend(field);
    }
    bytes
}

/// The reverse of [`join`].
pub(super) fn split(mut bytes: &[u8]) -> Option<Vec<&[u8]>> {
    let mut fields = Vec::new();
    while !bytes.is_empty() {
        let len = u32::from_le_bytes(*bytes.split_off(..4)?.first_chunk()?);
        fields.push(bytes.split_off(..len as usize)?);
    }
    Some(fields)
}

pub(super) fn encode(modex: &ModexEntry) -> Vec<u8> {
    join(modex.iter().flat_map(|(key, address)| [key.as_bytes(), address]))
}

pub(super) fn decode(bytes: &[u8]) -> Option<ModexEntry> {
    let fields = split(bytes)?;
    let (pairs, []) = fields.as_chunks() else { return None };
    pairs.iter().map(|&[key, address]| Some((str::from_utf8(key).ok()?.into(), address.into()))).collect()
}
