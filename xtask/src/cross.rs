//! `cargo xtask cross`: the tests that depend on byte order and number formats, on other processors.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use clap::{Args, ValueEnum};

use crate::process::Checked;
use crate::workspace::Workspace;

/// The packages whose tests are run.
const PACKAGES: [&str; 2] = ["ferry-attr", "ferry-convertor"];

/// The arguments of `cargo xtask cross`.
#[derive(Args)]
pub struct Cross {
    /// Where to run the tests
    #[arg(value_enum, default_values = ["aarch64", "s390x"])]
    architectures: Vec<Architecture>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Architecture {
    Aarch64,
    /// Big-endian
    S390x,
}

impl Cross {
    /// Carries out the task.
    pub fn run(self, workspace: &Workspace) -> Result<()> {
        self.architectures.into_iter().try_for_each(|architecture| architecture.test(workspace))
    }
}

impl Architecture {
    fn test(self, workspace: &Workspace) -> Result<()> {
        let (name, debian) = match self {
            Self::Aarch64 => ("aarch64", "arm64"),
            Self::S390x => ("s390x", "s390x"),
        };
        let (target, linker, qemu) =
            (format!("{name}-unknown-linux-gnu"), format!("{name}-linux-gnu-gcc"), format!("qemu-{name}"));
        for program in [&linker, &qemu] {
            Command::new(program).arg("--version").read().with_context(|| {
                format!("install gcc-{name}-linux-gnu, libc6-dev-{debian}-cross and qemu-user")
            })?;
        }
        let mut cargo = workspace.cargo("test");
        cargo
            .args(["--tests", "--target", &target])
            .args(PACKAGES.iter().flat_map(|name| ["--package", name]));
        cargo.args(["--config", &format!("target.{target}.linker = '{linker}'")]);
        cargo.args(["--config", &format!("target.{target}.runner = '{qemu} -L /usr/{name}-linux-gnu'")]);

        let rustlib = Path::new(rustc(&["--print", "sysroot"])?.trim()).join("lib/rustlib");
        if !rustlib.join(&target).exists() {
            cargo.env("RUSTC_BOOTSTRAP", "1").arg("-Zbuild-std");
            if !rustlib.join("src").exists() {
                cargo.env("__CARGO_TESTS_ONLY_SRC_ROOT", fetch_standard_library(workspace)?);
            }
        }
        cargo.check()
    }
}

/// The source of this compiler's standard library, from conda-forge.
fn fetch_standard_library(workspace: &Workspace) -> Result<PathBuf> {
    let version = rustc(&["--version"])?;
    let version = version.split(' ').nth(1).context("rustc gave no version")?;
    let prefix = workspace.target.join(format!("rust-src-{version}"));
    let library = prefix.join("lib/rustlib/src/rust/library");
    if !library.exists() {
        let mut create = Command::new("micromamba");
        create.args(["create", "--yes", "--quiet", "--no-deps", "--channel", "conda-forge", "--prefix"]);
        create.arg(&prefix).arg(format!("rust-src={version}")).check().context(
            "Rust's standard library is needed for the target: use `rustup target add`, or install micromamba",
        )?;
    }
    Ok(library)
}

fn rustc(arguments: &[&str]) -> Result<String> {
    Command::new("rustc").args(arguments).read()
}
