//! The kinds of value that the ABIs number differently.

use crate::{Table, list};

/// Each is a heading in an ABI's constants, and most are kinds of parameter. Fortran's handles come first, in the
/// order of its `Class`.
pub const HANDLES: &[&str] = &[
    "comm",
    "datatype",
    "errhandler",
    "file",
    "group",
    "info",
    "message",
    "op",
    "request",
    "session",
    "win",
];

/// Those that take a whole word.
pub const WORDS: &[&str] = &["buffer", "weight", "pvar", "displacement"];

/// Those that take an `int`.
#[rustfmt::skip]
pub const NUMBERS: &[&str] = &[
    "rank", "tag", "error", "keyval", "thread_level", "comparison", "topology", "split_type", "combiner",
    "typeclass", "order", "distribution", "darg", "lock_type", "win_flavor", "win_model", "assert", "amode",
    "whence", "verbosity", "bind", "scope", "pvar_class", "source_order", "cb_safety",
];

pub fn all() -> impl Iterator<Item = &'static str> {
    [HANDLES, WORDS, NUMBERS].concat().into_iter()
}

/// The variant of `Group` for a kind.
pub fn path(kind: &str) -> String {
    format!("Group::{}", variant(kind))
}

fn variant(kind: &str) -> String {
    kind.split('_').map(|word| word[..1].to_uppercase() + &word[1..]).collect()
}

/// The sizes of strings, in the order of `Values::rooms`.
pub fn rooms(standard: &Table) -> impl Iterator<Item = &'static str> {
    standard.constants.iter().filter(|constant| constant.group == "string_size").map(|constant| constant.name)
}

/// The enumeration `Group`.
pub fn groups() -> String {
    let any = |kinds: &[&str]| kinds.iter().map(|kind| path(kind)).collect::<Vec<_>>().join(" | ");
    format!(
        "/// A kind of value that the ABIs number differently.\n\
         #[derive(Clone, Copy, PartialEq, Eq, Hash)]\n#[allow(clippy::enum_variant_names)]\n\
         pub enum Group {{ {} }}\nimpl Group {{\n\
         /// Whether its values are handles.\n#[inline(always)]\npub fn is_handle(self) -> bool {{ matches!(self, {}) }}\n\
         /// Whether they take a whole word in every ABI.\n#[inline(always)]\n\
         pub fn is_word(self) -> bool {{ matches!(self, Group::File | {}) }}\n}}\n",
        list(all().map(variant)),
        any(HANDLES),
        any(WORDS),
    )
}
