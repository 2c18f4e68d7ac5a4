//! `cargo xtask dist`: a wheel and an archive, each with a whole installation.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use clap::Args;

use crate::install::{Build, Profile};
use crate::process::Checked;
use crate::workspace::Workspace;

/// The arguments of `cargo xtask dist`.
#[derive(Args)]
pub struct Dist {
    /// Pack the installation in this folder instead of making one
    #[arg(long, value_name = "DIR")]
    prefix: Option<PathBuf>,
}

impl Dist {
    /// Carries out the task.
    pub fn run(self, workspace: &Workspace) -> Result<()> {
        let output = workspace.target.join("dist");
        let name = format!("ferry-{}-{}-{}", env!("CARGO_PKG_VERSION"), env::consts::OS, env::consts::ARCH);
        let tree = output.join(&name);
        if tree.exists() {
            fs::remove_dir_all(&tree)?;
        }
        fs::create_dir_all(&output)?;
        match self.prefix {
            Some(prefix) => {
                ensure!(prefix.join("bin/mpirun").exists(), "{} holds no installation", prefix.display());
                Command::new("cp").arg("-a").arg(prefix.canonicalize()?).arg(&tree).check()?;
            }
            None => Build { profile: Profile::Release, dynamic: false }.install(workspace, &tree)?,
        }
        let archive = format!("{name}.tar.gz");
        Command::new("tar")
            .current_dir(&output)
            .args(["--owner=0", "--group=0", "-czf", &archive, &name])
            .check()?;
        let wheel = wheel(&workspace.root, &tree, &output)?;
        println!("{}\n{}", output.join(archive).display(), wheel.display());
        Ok(fs::remove_dir_all(tree)?)
    }
}

/// Packs the installation in `prefix` as a wheel in `folder`, by way of `pyproject.toml`.
pub fn wheel(root: &Path, prefix: &Path, folder: &Path) -> Result<PathBuf> {
    let mut pip = Command::new("python3");
    pip.args(["-m", "pip", "wheel", "--quiet", "--disable-pip-version-check", "--no-deps", "--wheel-dir"]);
    pip.arg(folder).arg(root).env("FERRY_WHEEL_PREFIX", prefix).check()?;
    let start = concat!("ferry_mpi-", env!("CARGO_PKG_VERSION"), "-");
    let mut files = fs::read_dir(folder)?.flatten();
    Ok(files
        .find(|file| file.file_name().to_string_lossy().starts_with(start))
        .context("pip made no wheel")?
        .path())
}
