//! The examples of the `mpi` crate, built against Ferry's `mpicc`. They are the parts. This needs libclang.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use anyhow::{Context as _, Result, ensure};
use serde_json::Value;

use super::Context;
use crate::process::Checked;

const VERSION: &str = "0.8.2";

pub fn run(context: &Context) -> Result<()> {
    let source = context.folder.join("mpi");
    if !source.exists() {
        fetch(context, &source)?;
    }
    let target = context.folder.join("target");
    let mut cargo = context.command("cargo");
    cargo.current_dir(&source).args(["build", "--quiet", "--examples", "--all-features", "--target-dir"]);
    cargo.arg(&target).env("MPICC", context.prefix.join("bin/mpicc")).env("CARGO_PROFILE_DEV_DEBUG", "false");
    cargo.check()?;

    let files = fs::read_dir(source.join("examples"))?.flatten();
    let mut names: Vec<_> =
        files.filter_map(|file| Some(file.file_name().to_str()?.strip_suffix(".rs")?.to_owned())).collect();
    names.sort();
    let chosen = context.parts(&names.iter().map(String::as_str).collect::<Vec<_>>())?;
    let mut failed = Vec::new();
    for name in &chosen {
        for ranks in [2, 4] {
            let mut mpirun = context.mpirun(ranks, "shm", 60);
            // The crate drops the wrapper's rpath.
            mpirun.env("LD_LIBRARY_PATH", context.prefix.join("lib"));
            let output = mpirun.arg(target.join("debug/examples").join(name)).output()?;
            if !output.status.success() {
                println!(
                    "rsmpi: {name} failed on {ranks} ranks:\n{}",
                    String::from_utf8_lossy(&output.stderr)
                );
                failed.push(*name);
            }
        }
    }
    failed.dedup();
    println!("rsmpi: {} of {} examples passed on 2 and 4 ranks", chosen.len() - failed.len(), chosen.len());
    ensure!(failed.is_empty(), "{}", failed.join(", "));
    Ok(())
}

/// Has Cargo fetch the crate, and copies it to `source` as a workspace of its own.
fn fetch(context: &Context, source: &Path) -> Result<()> {
    let manifest = format!(
        "package = {{ name = 'fetch', edition = '2024' }}\nlib.path = 'none.rs'\nworkspace = {{}}\n\
         dependencies.mpi = '={VERSION}'\n"
    );
    fs::write(context.folder.join("Cargo.toml"), manifest)?;
    let metadata = context.command("cargo").args(["metadata", "--quiet", "--format-version", "1"]).read()?;
    let metadata: Value = serde_json::from_str(&metadata)?;
    let package = metadata["packages"].as_array().into_iter().flatten().find(|it| it["name"] == "mpi");
    let folder = package.and_then(|package| Path::new(package["manifest_path"].as_str()?).parent());
    context
        .command("cp")
        .arg("-r")
        .arg(folder.context("Cargo did not fetch the crate")?)
        .arg(source)
        .check()?;
    Ok(File::options().append(true).open(source.join("Cargo.toml"))?.write_all(b"\n[workspace]\n")?)
}
