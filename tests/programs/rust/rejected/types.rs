//! Each marked line could make an invalid value or mixes types, and must be refused with that error.

use std::sync::Arc;

use ferry_mpi::op::{BitOr, Sum};
use ferry_mpi::{Comm, Element, Result};

#[derive(Clone, Copy, Element)] // E0277
pub struct Flagged {
    pub flag: bool,
}

#[derive(Clone, Copy, Element)]
pub enum Switch { Off, On } // only a struct can be an Element

pub fn receive(world: &Comm, mut shared: Arc<[u8]>) -> Result<()> {
    world.recv(&mut false, 1, 0)?; // E0277
    world.recv(&mut vec!['a'], 1, 0)?; // E0277
    world.recv(&mut [&0u8], 1, 0)?; // E0277
    world.recv(&mut shared, 1, 0)?; // E0277
    world.all_reduce(&1.0f64, &mut 0.0f32, Sum)?; // E0271
    world.all_reduce(&1.0f64, &mut 0.0f64, BitOr) // E0277
}
