//! What Ferry needs of the operating system, written once. It knows nothing of MPI or of components.

pub mod adapters;
pub mod arena;
mod biased_lock;
mod biased_mutex;
pub mod cache;
pub mod crash;
pub mod doorbell;
pub mod environment;
pub mod loaded;
pub mod machine;
pub mod mappings;
pub mod net;
mod poll;
pub mod remote;
pub mod segment;
mod signals;
pub mod sparse;
pub mod stack;
mod thread;
pub mod topology;
pub mod unmapping;
pub mod valgrind;
mod watched;

pub use biased_lock::BiasedLock;
pub use poll::{EventFd, Ready};
pub use signals::keeping_signal_handlers;
pub use thread::{Helper, spawn_thread, with_signals_blocked};
pub use watched::{WATCH_DELAY, Watched};

/// Bytes that cannot be guessed. The kernel never cuts short a request as small as a key.
pub fn random<const N: usize>() -> std::io::Result<[u8; N]> {
    let mut bytes = [0; N];
    rustix::rand::getrandom(&mut bytes, rustix::rand::GetRandomFlags::empty())?;
    Ok(bytes)
}
