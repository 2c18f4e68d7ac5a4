//! The generators of the C binding.

mod call;
mod entries;
mod glue;
mod header;

pub use entries::{callback_types, entry_points, rust_constants};
pub use glue::Glue;
pub use header::{extensions_header, header};
