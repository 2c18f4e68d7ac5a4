//! Ferry's datatype convertors.
//!
//! `compiled` packs messages, `reference` is the plain walk that it is tested against, and
//! `external32` is the standard's portable representation.

mod compiled;
mod external32;
mod reference;

pub use compiled::Program;
pub use external32::Portable;
pub use reference::Walker;
