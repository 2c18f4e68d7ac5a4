//! The channel over which two jobs that connect first meet. They swap their transports' addresses on
//! it, and those hold keys, so it is encrypted. Every call here blocks.

#![forbid(unsafe_code)]

mod channel;
mod liveness;
mod port;
mod socket;

pub use channel::Channel;
pub use liveness::LivenessMonitor;
pub use port::{Port, connect};

/// The kernel never cuts short a request as small as a key.
fn random<const N: usize>() -> std::io::Result<[u8; N]> {
    let mut bytes = [0; N];
    rustix::rand::getrandom(&mut bytes, rustix::rand::GetRandomFlags::empty())?;
    Ok(bytes)
}
