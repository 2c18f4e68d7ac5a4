//! Convertors turn a datatype into functions that pack and unpack any part of its stream.
//!
//! The library describes a committed type as a [`TypeMap`], and the selected convertor compiles that
//! into a [`Plan`]. Transports see only the resulting [`Layout`](crate::Layout).

mod footprint;
mod grid;
mod map;
mod table;
mod walk;
mod wire;

use std::ffi::CStr;

pub use footprint::{Footprint, Overflow};
pub use grid::{Axis, Grid, List};
pub use map::{Block, Builder, Class, Element, Node, NodeId, Repeat, TypeMap};
#[doc(hidden)]
pub use table::{RawMap, RawPlan, Table};
pub use walk::{Run, Span, Stripe};

use crate::{Component, Error};

/// The representation of messages and of `MPI_Pack`: each element's bytes as they are in memory.
pub const NATIVE: &CStr = c"native";

/// A compiler of datatypes.
///
/// The selected native convertor with the highest priority serves all messages. A convertor for
/// another representation has that representation's name, and is opened when a call asks for it.
pub trait Convertor: Component + Send {
    /// What a type is compiled into.
    type Plan: Plan;

    /// How its streams hold each element.
    const REPRESENTATION: &'static CStr = NATIVE;

    /// Compiles a type, which holds at least one byte.
    fn compile(&mut self, map: TypeMap) -> Result<Self::Plan, Error>;

    /// Compiles a type that is a grid, whose instances are `extent` apart. The library tries this first on a
    /// native convertor, since a grid costs far less to describe than a map. `None` asks for the map.
    fn compile_grid(&mut self, grid: &Grid, extent: isize) -> Option<Self::Plan> {
        let _ = (grid, extent);
        None
    }
}

/// One compiled type. Its stream is the type repeated at its extent, and a call may start and end
/// at any byte of that. Several threads may use a plan at once.
pub trait Plan: Send + Sync + 'static {
    /// The length of the stream of one instance of the type.
    fn size(&self) -> usize;

    /// Copies the stream from `offset` on into `out`.
    ///
    /// # Safety
    /// The elements in that range, at their displacements from `base`, are readable and apart from
    /// `out`. `base` itself may be any address, even null.
    unsafe fn pack(&self, base: *const u8, offset: usize, out: &mut [u8]);

    /// Copies `bytes` into the stream from `offset` on. A representation other than the native one
    /// is given whole elements only.
    ///
    /// # Safety
    /// As for [`pack`](Self::pack), and the elements are writable.
    unsafe fn unpack(&self, base: *mut u8, offset: usize, bytes: &[u8]);

    /// Whether the representation can hold every value in the first `len` bytes of the stream.
    ///
    /// # Safety
    /// As for [`pack`](Self::pack).
    unsafe fn fits(&self, base: *const u8, len: usize) -> bool {
        let _ = (base, len);
        true
    }
}
