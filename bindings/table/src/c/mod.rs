//! The generators of the C binding.

mod glue;
mod header;

pub use glue::Glue;
pub use header::header;
