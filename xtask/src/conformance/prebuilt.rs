//! New code with Debian's prebuilt libraries: HDF5 for each ABI, and MPICH's own as a static one.

use std::env;

use anyhow::{Result, ensure};

use super::Context;
use super::binaries::use_debian_root;
use crate::process::Checked;

pub fn run(context: &Context) -> Result<()> {
    for part in context.parts(&["ompi", "mpich", "static"])? {
        match part {
            "ompi" => hdf5(context, part, "openmpi")?,
            "mpich" => hdf5(context, part, part)?,
            _ => static_mpich(context)?,
        }
        println!("prebuilt: {part} passed");
    }
    Ok(())
}

/// `flavour` is Debian's name for the ABI.
fn hdf5(context: &Context, abi: &str, flavour: &str) -> Result<()> {
    let root = context.debian_binaries(flavour, &[&format!("libhdf5-{flavour}-dev")])?;
    let lib = root.join(format!("usr/lib/{}-linux-gnu", env::consts::ARCH));
    let run = |abi: &str| {
        let (mut mpicc, mut mpirun) = (context.tool("mpicc"), context.mpirun(3, "shm", 60));
        use_debian_root(&mut mpicc, &root)?;
        use_debian_root(&mut mpirun, &root)?;
        mpicc.args(["--abi", abi, "-o", "program"]).arg(context.root.join("tests/conformance/use_hdf5.c"));
        mpicc.arg("-I").arg(root.join("usr/include/hdf5").join(flavour));
        mpicc.arg("-L").arg(&lib).arg(format!("-lhdf5_{flavour}")).check()?;
        anyhow::Ok(mpirun.arg("./program").output()?)
    };
    let (right, wrong) = (run(abi)?, run("standard")?);
    ensure!(right.status.success() && right.stdout == b"0 1 4\n", "with --abi {abi}: {right:?}");
    let is_named = String::from_utf8_lossy(&wrong.stderr).contains("which is a handle of");
    ensure!(!wrong.status.success() && is_named, "without --abi: {wrong:?}");
    Ok(())
}

fn static_mpich(context: &Context) -> Result<()> {
    let root = context.debian_binaries("static", &["libmpich-dev"])?;
    let triple = format!("{}-linux-gnu", env::consts::ARCH);
    let lib = root.join("usr/lib").join(&triple);
    let (mut cc, mut mpirun) = (context.command("cc"), context.mpirun(2, "shm", 60));
    use_debian_root(&mut cc, &root)?;
    use_debian_root(&mut mpirun, &root)?;
    cc.arg(context.root.join("examples/heat.c")).args(["-w", "-o", "program", "-I"]);
    cc.arg(root.join("usr/include").join(triple).join("mpich"))
        .arg(lib.join("libmpich.a"))
        .arg("-L")
        .arg(lib);
    cc.args(["-l:libhwloc.so.15", "-l:libucp.so.0", "-l:libucs.so.0", "-lm"]).check()?;
    let outcome = mpirun.arg("./program").env("UCX_NET_DEVICES", "lo").output()?;
    let is_named = String::from_utf8_lossy(&outcome.stderr).contains("linked statically");
    ensure!(
        !outcome.status.success() && outcome.stdout.is_empty() && is_named,
        "it was not refused: {outcome:?}"
    );
    Ok(())
}
