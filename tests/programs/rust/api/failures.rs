//! The last of three ranks dies, and the others go on.

use ferry_mpi::op::Sum;
use ferry_mpi::{Comm, ErrorClass, Result};

use crate::class;

pub fn run(world: &Comm) -> Result<()> {
    assert!(ferry_mpi::tolerates_failures()?);
    if world.rank() == 2 {
        std::process::abort();
    }
    assert_eq!(class(world.recv(&mut 0, 2, 0)), ErrorClass::ProcFailed);
    assert_eq!(class(world.agree(&mut 1)), ErrorClass::ProcFailed);
    assert_eq!((world.failed()?, world.acknowledge(9)?), (vec![2], 1));
    assert_eq!(world.iagree(5 + world.rank() as i32)?.wait()?.0, 4);
    world.revoke()?;
    assert!(world.is_revoked()?);
    assert_eq!(class(world.barrier()), ErrorClass::Revoked);
    for fewer in [world.shrink()?, world.ishrink()?.wait()?] {
        let mut count = 0;
        fewer.all_reduce(&1, &mut count, Sum)?;
        println!("{count} ranks");
    }
    Ok(())
}
