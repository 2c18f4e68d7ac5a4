//! Ferry's own test programs with their buffers in device memory. Its parts are `mock`, the test component;
//! `stand-in`, the cuda component on the stand-in driver; and `hardware`, which is left out where there is no GPU.

use std::path::Path;

use anyhow::Result;

use super::Context;
use crate::process::Checked;

pub fn run(context: &Context) -> Result<()> {
    let script = |name: &str| {
        let mut script = context.command(context.root.join("tests/gpu").join(name));
        script.args([context.prefix, &context.folder]);
        script
    };
    script("build").check()?;
    for part in context.parts(&["mock", "stand-in", "hardware"])? {
        if part != "hardware" {
            script("run").arg(part).check()?;
        } else if context.parts.is_empty() && !Path::new("/dev/nvidiactl").exists() {
            println!("gpu: skipped the part hardware, since this machine has no GPU of NVIDIA's");
        } else {
            script("hardware").arg(context.open_mpi()?).check()?;
        }
    }
    Ok(())
}
