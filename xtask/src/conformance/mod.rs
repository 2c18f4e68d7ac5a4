//! `cargo xtask conformance`: other projects' suites, fetched and built under `target/conformance/`.

mod binaries;
mod conda;
mod context;
mod git;
mod gpu;
mod hdf5;
mod hpcc;
mod launchers;
mod mpi4py;
mod mpich;
mod mpich_abi;
mod netpipe;
mod prebuilt;
mod rdma;
mod rsmpi;
mod scalapack;
mod wheel;

use anyhow::{Result, ensure};
use clap::Args;
use clap::builder::PossibleValuesParser;

use self::context::Context;
use crate::test::Subject;
use crate::workspace::Workspace;

type Suite = fn(&Context) -> Result<()>;

const SUITES: &[(&str, Suite)] = &[
    ("mpich-abi", mpich_abi::run), // one line for each suite
    ("mpich", mpich::run),
    ("git", git::run),
    ("launchers", launchers::run),
    ("gpu", gpu::run),
    ("hdf5", hdf5::run),
    ("hpcc", hpcc::run),
    ("mpi4py", mpi4py::run),
    ("netpipe", netpipe::run),
    ("wheel", wheel::run),
    ("mpi4py-ompi", wheel::run_for_open_mpi),
    ("conda", conda::run),
    ("binaries", binaries::run),
    ("prebuilt", prebuilt::run),
    ("scalapack", scalapack::run),
    ("rdma", rdma::run),
    ("rsmpi", rsmpi::run),
];

/// The arguments of `cargo xtask conformance`.
#[derive(Args)]
pub struct Conformance {
    /// The suite to run [default: all]
    #[arg(value_parser = PossibleValuesParser::new(SUITES.iter().map(|(name, _)| name)))]
    suite: Option<String>,
    #[command(flatten)]
    options: Options,
    #[command(flatten)]
    subject: Subject,
}

/// How much of a suite to run.
#[derive(Args)]
pub struct Options {
    /// The parts to run, for a suite that has parts
    #[arg(value_name = "PART")]
    parts: Vec<String>,
    /// In MPICH's suite, take only the first test of each program
    #[arg(long)]
    quick: bool,
    /// In MPICH's suite, do not rerun the tests that passed last time
    #[arg(long)]
    failed: bool,
    /// In MPICH's suite, give no test more time than this
    #[arg(long, value_name = "SECONDS")]
    timeout: Option<u32>,
}

impl Conformance {
    /// Carries out the task.
    pub fn run(self, workspace: &Workspace) -> Result<()> {
        let prefix = self.subject.prefix(workspace)?;
        let mut failed = Vec::new();
        for (name, suite) in
            SUITES.iter().filter(|(name, _)| self.suite.as_ref().is_none_or(|only| only == name))
        {
            match suite(&Context::new(workspace, &prefix, name, &self.options)?) {
                Ok(()) => println!("{name}: passed"),
                Err(error) => {
                    println!("{name}: FAILED: {error:#}");
                    failed.push(*name);
                }
            }
        }
        ensure!(failed.is_empty(), "failed: {}", failed.join(", "));
        Ok(())
    }
}
