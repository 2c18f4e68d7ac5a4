//! What Ferry needs of the operating system, written once. It knows nothing of MPI or of components.

mod biased_lock;
pub mod cache;
pub mod net;
pub mod segment;
mod thread;
pub mod topology;

pub use biased_lock::BiasedLock;
pub use thread::{spawn_thread, with_signals_blocked};
