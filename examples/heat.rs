//! Heat spreading through a square plate whose top edge is held at 100 degrees and the others at 0.
//!
//! Each rank owns a band of rows, and swaps its outer rows with its neighbours before every Jacobi
//! step. The printed result is that of `heat.c`, bit for bit, on any number of ranks.
//!
//! Usage: heat [SIDE [STEPS]]

use std::error::Error;

use ferry_mpi::Comm;
use ferry_mpi::op::{Max, Sum};

/// Temperatures are summed as whole millionths, because a floating-point sum depends on its order.
const UNITS_PER_DEGREE: f64 = 1e6;

fn main() -> Result<(), Box<dyn Error>> {
    let world = ferry_mpi::init()?;
    let (rank, size) = (world.rank(), world.size());
    let (side, steps) = (argument(1, 256, 100_000)?, argument(2, 1000, 1_000_000_000)?);
    if size > side {
        return Err("there are more ranks than rows".into());
    }

    let (rows, width) = (side / size + usize::from(rank < side % size), side + 2);
    let mut now = vec![0.0; (rows + 2) * width];
    if rank == 0 {
        now[..width].fill(100.0);
    }
    let (mut next, mut change) = (now.clone(), 0.0);
    for _ in 0..steps {
        swap_halos(&world, &mut now, width)?;
        change = relax(&now, &mut next, width);
        std::mem::swap(&mut now, &mut next);
    }

    let own_heat: i64 = now[width..][..rows * width].iter().map(|t| (t * UNITS_PER_DEGREE) as i64).sum();
    let (mut heat, mut largest_change) = (0i64, 0.0);
    world.reduce(&own_heat, &mut heat, Sum, 0)?;
    world.reduce(&change, &mut largest_change, Max, 0)?;
    if rank == 0 {
        let mean = heat as f64 / UNITS_PER_DEGREE / side as f64 / side as f64;
        println!(
            "{side} x {side} plate after {steps} steps: mean temperature {mean:.6}, last change {largest_change:.9}"
        );
    }
    Ok(())
}

fn argument(position: usize, default: usize, most: usize) -> Result<usize, &'static str> {
    let value = std::env::args().nth(position).map_or(Some(default), |text| text.parse().ok());
    value
        .filter(|value| (1..=most).contains(value))
        .ok_or("usage: heat [SIDE (1 to 100000) [STEPS (1 to 1000000000)]]")
}

/// A band has rows of its own, and a halo row above and below them.
fn swap_halos(world: &Comm, band: &mut [f64], width: usize) -> ferry_mpi::Result<()> {
    let (above, below) =
        (world.rank().checked_sub(1), Some(world.rank() + 1).filter(|&it| it < world.size()));
    let (top_halo, rest) = band.split_at_mut(width);
    let (own, bottom_halo) = rest.split_at_mut(rest.len() - width);
    world.scope(|scope| {
        scope.recv(top_halo, above, 0)?;
        scope.recv(bottom_halo, below, 0)?;
        scope.send(&own[..width], above, 0)?;
        scope.send(&own[own.len() - width..], below, 0)?;
        Ok(())
    })
}

/// Takes one step, and returns the largest change.
fn relax(now: &[f64], next: &mut [f64], width: usize) -> f64 {
    let mut largest = 0.0;
    for row in 1..now.len() / width - 1 {
        for at in row * width + 1..(row + 1) * width - 1 {
            next[at] = (now[at - 1] + now[at + 1] + now[at - width] + now[at + width]) / 4.0;
            largest = f64::max(largest, (next[at] - now[at]).abs());
        }
    }
    largest
}
