//! Safe, typed MPI. The library is linked into the program, which runs under `mpirun` or alone.
//!
//! ```
//! use ferry_mpi::op::Sum;
//!
//! let world = ferry_mpi::init()?;
//! let (next, previous) = ((world.rank() + 1) % world.size(), (world.rank() + world.size() - 1) % world.size());
//!
//! let request = world.irecv(vec![0.0; 3], previous, 7)?;
//! world.send(&[1.0, 2.0, 3.0], next, 7)?;
//! let (numbers, _status) = request.wait()?;
//!
//! let mut total = 0.0;
//! world.all_reduce(&numbers[2], &mut total, Sum)?;
//! assert_eq!(total, 3.0 * world.size() as f64);
//! # Ok::<(), ferry_mpi::Error>(())
//! ```
//!
//! A buffer in flight is out of the program's reach. A [`Request`] owns its buffer, so leaking one only
//! leaks memory. A [`Scope`] or an [`Epoch`] borrows buffers, and completes every transfer before it ends.

#![warn(missing_docs)]

mod attribute;
mod buffer;
mod collective;
mod comm;
mod element;
mod error;
mod failures;
mod file;
mod library;
pub mod op;
mod p2p;
mod partitioned;
mod reactor;
mod request;
mod scope;
mod strided;
mod topology;
mod window;

pub use attribute::Key;
pub use buffer::{Buffer, BufferMut, Contiguous};
pub use comm::Comm;
pub use element::Element;
pub use error::{Error, Result};
pub use failures::{Shrinking, tolerates_failures};
pub use ferry_mpi_derive::Element;
pub use ferry_runtime::environment::{processor_name, wtime};
pub use ferry_runtime::{ANY_TAG, ErrorClass};
pub use file::{Access, File};
pub use library::{abort, init, init_single_threaded};
pub use p2p::{ANY_SOURCE, Peer, Status};
pub use partitioned::{Arrivals, Partition, PartitionedRecv, PartitionedSend};
pub use request::Request;
pub use scope::{Pending, Scope};
pub use strided::Strided;
pub use topology::{Grid, balanced_extents};
pub use window::{Epoch, Lock, Window};

/// What the derive macro's code uses.
#[doc(hidden)]
pub mod derived {
    pub use crate::element::{Datatype, Field, structure};
}
