//! A process's entry in the modex, the exchange of addresses at start-up: what it says of itself, as named
//! fields.

use std::collections::BTreeMap;

use serde::Serialize;
use serde::de::DeserializeOwned;

/// A process's addresses, by `<framework>_<name>`, and its [`MACHINE`].
pub(super) type ModexEntry = BTreeMap<String, Vec<u8>>;

/// The field that tells apart hosts which share a name.
pub(super) const MACHINE: &str = "machine";

/// The bytes of an entry, or of a [`Profile`](crate::remote::Profile).
pub(crate) fn encode(value: &impl Serialize) -> Vec<u8> {
    postcard::to_allocvec(value).expect("it is all numbers, texts and bytes")
}

pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Option<T> {
    postcard::from_bytes(bytes).ok()
}
