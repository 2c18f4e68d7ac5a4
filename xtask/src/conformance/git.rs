//! A Rust program and a plugin, each of whose one dependency is the git URL of this checkout's last commit.

use std::fs;
use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::Context;
use crate::process::Checked;

pub fn run(context: &Context) -> Result<()> {
    let heat =
        build(context, "heat", "examples/heat.rs", "ferry-mpi", "[[bin]]\nname = \"heat\"")?.join("heat");
    let (source, kind) = ("examples/plugins/btl-dgram/src/lib.rs", "[lib]\ncrate-type = [\"cdylib\"]");
    let output = build(context, "mca_btl_dgram", source, "ferry-core", kind)?;
    let plugins = context.folder.join("plugins");
    fs::create_dir_all(&plugins)?;
    fs::copy(output.join("libmca_btl_dgram.so"), plugins.join("mca_btl_dgram.so"))?;

    let alone = context.command(&heat).args(["32", "50"]).output()?;
    let mut mpirun = context.mpirun(3, "dgram", 60);
    let job = mpirun
        .args(["--mca", "mca_base_component_path"])
        .arg(plugins)
        .arg(heat)
        .args(["32", "50"])
        .output()?;
    ensure!(alone.status.success() && alone.stdout.starts_with(b"32 x 32 plate"), "heat alone: {alone:?}");
    ensure!(job.status.success() && job.stdout == alone.stdout, "{mpirun:?}: {job:?}");
    println!("git: heat gives one result alone and on 3 ranks over the plugin");
    Ok(())
}

/// Builds a package of one source file, and returns the folder of its output.
fn build(context: &Context, name: &str, source: &str, dependency: &str, kind: &str) -> Result<PathBuf> {
    let (package, url) = (context.folder.join(name), format!("file://{}", context.root.display()));
    fs::create_dir_all(&package)?;
    fs::copy(context.root.join(source), package.join("source.rs"))?;
    let manifest = format!(
        "[package]\nname = \"{name}\"\nedition = \"2024\"\n{kind}\npath = \"source.rs\"\n\
         [dependencies]\n{dependency} = {{ git = {url:?} }}\n[profile.dev]\ndebug = false\n[workspace]\n"
    );
    fs::write(package.join("Cargo.toml"), manifest)?;
    let cargo = |action| {
        let mut cargo = context.command(env!("CARGO"));
        cargo.current_dir(&package).env("CARGO_TARGET_DIR", context.folder.join("target")).arg(action).check()
    };
    cargo("update")?;
    cargo("build")?;
    Ok(context.folder.join("target/debug"))
}
