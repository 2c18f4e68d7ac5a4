//! `cargo xtask test`.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;

use crate::install::{Build, Profile};
use crate::process::Checked;
use crate::workspace::Workspace;

/// The arguments of `cargo xtask test`.
#[derive(Args)]
pub struct Test {
    /// Run only the MPI tests whose names contain one of these, and build no unit tests
    #[arg(value_name = "FILTER")]
    filters: Vec<String>,
    /// Run all the MPI tests, and build no unit tests
    #[arg(long)]
    mpi_only: bool,
    #[command(flatten)]
    subject: Subject,
    /// Arguments for the test runner, such as --nocapture
    #[arg(last = true)]
    runner: Vec<String>,
}

/// Which installation to test.
#[derive(Args)]
pub struct Subject {
    /// Test an installation in which every component is a .so file
    #[arg(long)]
    dynamic: bool,
    /// The Cargo profile of the installation
    #[arg(long, value_enum, default_value_t = Profile::Dev)]
    profile: Profile,
    /// Test the installation in this folder instead of making one
    #[arg(long, value_name = "DIR", conflicts_with_all = ["dynamic", "profile"])]
    prefix: Option<PathBuf>,
}

impl Test {
    /// Carries out the task.
    pub fn run(self, workspace: &Workspace) -> Result<()> {
        let prefix = self.subject.prefix(workspace)?;
        let test = |selection: &[&str]| {
            let mut cargo = workspace.cargo("test");
            cargo.env("FERRY_TEST_PREFIX", &prefix).args(selection);
            cargo.arg("--").args(&self.filters).args(&self.runner).check()
        };
        let mpi = test(&["--package", "ferry-tests"]);
        if self.filters.is_empty() && !self.mpi_only {
            test(&["--workspace", "--exclude", "ferry-tests", "--no-fail-fast"])?;
        }
        mpi
    }
}

impl Subject {
    /// The folder of the installation, which is made first if none was given.
    pub fn prefix(&self, workspace: &Workspace) -> Result<PathBuf> {
        let Some(prefix) = &self.prefix else {
            return Build { profile: self.profile, dynamic: self.dynamic }.stage(workspace);
        };
        let found = prefix.join("bin/mpirun").metadata().and_then(|_| prefix.canonicalize());
        found.with_context(|| format!("{} holds no installation", prefix.display()))
    }
}
