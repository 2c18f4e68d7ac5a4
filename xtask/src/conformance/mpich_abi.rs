//! Programs built by MPICH's `mpicc_abi`, run unchanged on Ferry.

use anyhow::{Result, ensure};

use super::Context;
use crate::process::Checked;

/// The first prints the library's version, which shows whose library these programs load.
const PROGRAMS: &[&str] = &[
    "tests/programs/startup/inquiries.c",
    "tests/programs/p2p/modes.c",
    "tests/programs/p2p/completion.c",
    "tests/programs/p2p/matching.c",
    "examples/heat.c",
];

pub fn run(context: &Context) -> Result<()> {
    let mpicc = context.mpich()?.join("bin/mpicc_abi");
    let program = context.folder.join("program");
    for source in PROGRAMS {
        let mut compiler = context.command(&mpicc);
        compiler.env("MPICH_CC", "gcc").args(["-w", "-I"]).arg(context.root.join("tests/programs"));
        compiler.arg(context.root.join(source)).arg("-o").arg(&program).arg("-lm").check()?;
        for transport in context.parts(&["shm", "tcp"])? {
            let output = context.mpirun(2, transport, 120).arg(&program).read()?;
            ensure!(
                *source != PROGRAMS[0] || output.contains("Ferry"),
                "the program did not run on Ferry:\n{output}"
            );
            println!("mpich-abi: {source} passed over {transport}");
        }
    }
    Ok(())
}
