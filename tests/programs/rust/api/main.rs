//! Uses the whole of `ferry-mpi` on any number of ranks. Usage: api [ENDING]

mod collectives;
mod failures;
mod files;
mod messages;
mod objects;
mod tasks;

use ferry_mpi::{Comm, ErrorClass, Result};

fn main() -> Result<()> {
    let ending = std::env::args().nth(1).unwrap_or_default();
    if ending == "one-thread" {
        return tasks::one_thread(&ferry_mpi::init_single_threaded()?);
    }
    let world = ferry_mpi::init()?;
    assert_eq!(class(ferry_mpi::init()), ErrorClass::Other);
    match ending.as_str() {
        "" => {}
        "failure" => return failures::run(&world),
        // The other ranks wait for one that never comes.
        _ if world.rank() != 0 => return world.recv(&mut 0, 0, 0).map(drop),
        "error" => return world.send(&0, 99, 0),
        "waker" => return tasks::panicking_waker(&world),
        _ => world.scope(|scope| scope.send(&[0u8; 1 << 20], 1, 1).map(|_| panic!("on purpose")))?,
    }
    for part in [messages::run, collectives::run, objects::run, files::run, tasks::run] {
        part(&world.duplicate()?)?;
    }
    println!("done");
    Ok(())
}

/// The ranks before and after this one, around a ring.
fn ring(comm: &Comm) -> (usize, usize) {
    ((comm.rank() + comm.size() - 1) % comm.size(), (comm.rank() + 1) % comm.size())
}

#[track_caller]
fn class<T>(result: Result<T>) -> ErrorClass {
    result.err().expect("the call should fail").class()
}
