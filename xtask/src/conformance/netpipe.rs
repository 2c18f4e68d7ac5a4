//! NetPIPE's integrity mode, which checks every byte of messages of many sizes. Its parts are transports.

use anyhow::{Result, ensure};

use super::Context;
use crate::process::Checked;

/// Plain, with receives posted early, with synchronous sends, and from any source.
const MODES: &[&[&str]] = &[&[], &["-a"], &["-S"], &["-z"]];

pub fn run(context: &Context) -> Result<()> {
    let source = context.debian_source("netpipe")?.join("src");
    let program = context.folder.join("NPmpi");
    let mut mpicc = context.tool("mpicc");
    mpicc
        .args(["-O2", "-w", "-DMPI", "-o"])
        .arg(&program)
        .args([source.join("netpipe.c"), source.join("mpi.c")])
        .check()?;
    for transport in context.parts(&["shm", "tcp"])? {
        for mode in MODES {
            let mut mpirun = context.mpirun(2, transport, 300);
            let output =
                mpirun.arg(&program).args(["-i", "-n", "5", "-u", "8388608"]).args(*mode).output()?;
            let report = String::from_utf8_lossy(&output.stderr);
            let sizes = report.matches("Integrity check passed").count();
            ensure!(
                output.status.success() && sizes > 0 && !report.contains("failed"),
                "{mpirun:?}\n{report}"
            );
            println!("netpipe: {sizes} sizes intact over {transport} {}", mode.join(" "));
        }
    }
    Ok(())
}
