//! The twin of `latency.c`: half a round trip of 8 bytes between two ranks, in nanoseconds.
//!
//! Usage: latency [stream] [threads]. Like `latency.c`, it uses one thread, unless it is told to allow any.

use ferry_mpi::op::Max;
use ferry_mpi::{Comm, Result, wtime};

const BATCHES: usize = 7;
const WINDOW: usize = 64;
const BATCH_SECONDS: f64 = 0.03;

fn main() -> Result<()> {
    let [is_stream, threads] = ["stream", "threads"].map(|flag| std::env::args().any(|word| word == flag));
    let world = if threads { ferry_mpi::init() } else { ferry_mpi::init_single_threaded() }?;
    assert_eq!(world.size(), 2, "latency needs two ranks");
    let mut steps = 1;
    while batch(&world, is_stream, steps)? < BATCH_SECONDS {
        steps *= 2;
    }
    let mut seconds = (0..BATCHES).map(|_| batch(&world, is_stream, steps)).collect::<Result<Vec<_>>>()?;
    seconds.sort_by(f64::total_cmp);
    if world.rank() == 0 {
        let (name, messages) = if is_stream { ("stream", WINDOW) } else { ("latency", 2) };
        println!("{name}-8B {:.1}", seconds[BATCHES / 2] / steps as f64 / messages as f64 * 1e9);
    }
    Ok(())
}

fn stream(world: &Comm, step: &u64, received: &mut [u64; WINDOW]) -> Result<()> {
    let is_sender = world.rank() == 0;
    world.scope(|scope| {
        received.iter_mut().try_for_each(|place| {
            if is_sender { scope.send(step, 1, 0) } else { scope.recv(place, 0, 0) }.map(drop)
        })
    })
}

fn batch(world: &Comm, is_stream: bool, steps: u64) -> Result<f64> {
    world.barrier()?;
    let (rank, start, mut received) = (world.rank(), wtime(), [0; WINDOW]);
    for step in 1..=steps {
        if is_stream {
            stream(world, &step, &mut received)?;
        } else if rank == 0 {
            world.send(&step, 1, 0)?;
        }
        if !is_stream || rank == 0 {
            world.recv(&mut received[0], 1 - rank, 0)?;
        }
        if rank == 1 {
            world.send(&received[0], 0, 0)?;
        }
    }
    let mut seconds = wtime() - start;
    assert_eq!(steps, received[0], "wrong data");
    world.all_reduce_in_place(&mut seconds, Max)?;
    Ok(seconds)
}
