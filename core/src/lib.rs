//! The frameworks of the Ferry MPI library, and the boundary that components are written against.

pub mod job;

/// Why a component or a launcher could not do what was asked, in words for the user.
pub type Error = Box<dyn std::error::Error + Send + Sync>;
