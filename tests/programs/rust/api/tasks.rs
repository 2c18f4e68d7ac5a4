//! Requests as futures, under tokio.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Wake, Waker};
use std::time::Duration;

use ferry_mpi::op::Sum;
use ferry_mpi::{Comm, ErrorClass, Result};
use tokio::runtime::Builder;

use crate::{class, ring};

pub fn run(comm: &Comm) -> Result<()> {
    let (comm, (previous, next)) = (Arc::new(comm.duplicate()?), ring(comm));
    Builder::new_multi_thread().worker_threads(2).enable_time().build().unwrap().block_on(async {
        let spawn = |tag| {
            let comm = comm.clone();
            tokio::spawn(async move { comm.irecv(vec![0; 1 << 14], previous, tag)?.await })
        };
        let receives: Vec<_> = (0..20).map(spawn).collect();
        // By the end of this, every task and the library's own thread are asleep.
        assert!(tokio::time::timeout(Duration::from_millis(30), comm.irecv(0, previous, 99)?).await.is_err());
        for tag in (0..20).rev() {
            comm.isend(vec![tag; 1 << 14], next, tag)?.await?;
        }
        for (tag, receive) in (0..).zip(receives) {
            assert_eq!(receive.await.unwrap()?.0, vec![tag; 1 << 14]);
        }
        assert_eq!(comm.iall_reduce(1usize, 0usize, Sum)?.await?.0.1, comm.size());
        Ok(())
    })
}

pub fn one_thread(world: &Comm) -> Result<()> {
    let (previous, next) = ring(world);
    let stray = world.irecv(0, previous, 1)?;
    std::thread::scope(|threads| {
        threads.spawn(|| {
            assert_eq!([class(world.send(&0, next, 0)), class(stray.wait())], [ErrorClass::Other; 2])
        });
    });
    world.send(&1, next, 1)?;
    Builder::new_current_thread().build().unwrap().block_on(async {
        let receive = tokio::spawn(world.irecv(0, previous, 0)?);
        world.isend(world.rank(), next, 0)?.await?;
        assert_eq!(previous, receive.await.unwrap()?.0);
        Ok(())
    })
}

/// The library's own thread calls the waker, and must end the job.
pub fn panicking_waker(world: &Comm) -> Result<()> {
    struct Faulty;

    impl Wake for Faulty {
        fn wake(self: Arc<Self>) {
            panic!("on purpose");
        }
    }

    let (mut receive, waker) = (world.irecv(0u8, world.rank(), 0)?, Waker::from(Arc::new(Faulty)));
    assert!(Pin::new(&mut receive).poll(&mut Context::from_waker(&waker)).is_pending());
    world.send(&1u8, world.rank(), 0)?;
    loop {
        std::thread::park();
    }
}
