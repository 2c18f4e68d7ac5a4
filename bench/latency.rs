//! The twin of `latency.c`: half a round trip of 8 bytes between two ranks, in nanoseconds.
//!
//! Usage: latency [threads]. Like `latency.c`, it uses one thread, unless it is told to allow any.

use ferry_mpi::op::Max;
use ferry_mpi::{Comm, Result, wtime};

const BATCHES: usize = 7;
const BATCH_SECONDS: f64 = 0.03;

fn main() -> Result<()> {
    let threads = std::env::args().nth(1).is_some_and(|word| word == "threads");
    let world = if threads { ferry_mpi::init() } else { ferry_mpi::init_single_threaded() }?;
    assert_eq!(world.size(), 2, "latency needs two ranks");
    let mut steps = 1;
    while batch(&world, steps)? < BATCH_SECONDS {
        steps *= 2;
    }
    let mut seconds = (0..BATCHES).map(|_| batch(&world, steps)).collect::<Result<Vec<_>>>()?;
    seconds.sort_by(f64::total_cmp);
    if world.rank() == 0 {
        println!("latency-8B {:.1}", seconds[BATCHES / 2] / steps as f64 / 2.0 * 1e9);
    }
    Ok(())
}

fn batch(world: &Comm, steps: u64) -> Result<f64> {
    world.barrier()?;
    let (start, mut received) = (wtime(), 0u64);
    for step in 1..=steps {
        if world.rank() == 0 {
            world.send(&step, 1, 0)?;
        }
        world.recv(&mut received, 1 - world.rank(), 0)?;
        if world.rank() == 1 {
            world.send(&received, 0, 0)?;
        }
    }
    let mut seconds = wtime() - start;
    assert_eq!(steps, received, "wrong data");
    world.all_reduce_in_place(&mut seconds, Max)?;
    Ok(seconds)
}
