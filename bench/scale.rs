//! The case of `scale.c` that only Rust has: tasks that each await a request.
//!
//! Usage: scale COUNT. Rank 0 prints the seconds that it took, and its peak memory in KiB.

use std::sync::Arc;

use ferry_mpi::{Result, wtime};

fn main() -> Result<()> {
    let count: i32 = std::env::args().nth(1).and_then(|it| it.parse().ok()).expect("usage: scale COUNT");
    let world = Arc::new(ferry_mpi::init()?);
    let executor = tokio::runtime::Builder::new_current_thread().build().expect("an executor");
    let start = wtime();
    executor.block_on(async {
        // Each task answers its message, so they complete one at a time while all the rest wait.
        if world.rank() == 1 {
            world.barrier()?;
            return (0..count)
                .try_for_each(|tag| world.send(&tag, 0, tag).and(world.recv(&mut 0, 0, tag).map(drop)));
        }
        let answer = |tag| {
            let (world, receive) = (world.clone(), world.irecv(0, 1, tag));
            tokio::spawn(async move { world.send(&receive?.await?.0, 1, tag) })
        };
        let tasks: Vec<_> = (0..count).map(answer).collect();
        world.barrier()?;
        for task in tasks {
            task.await.expect("no task panics")?;
        }
        let status = std::fs::read_to_string("/proc/self/status").expect("the process's status");
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next());
        println!("{:.4} {}", wtime() - start, peak.expect("a peak"));
        Ok(())
    })
}
