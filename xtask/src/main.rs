//! `cargo xtask`: builds, installs, runs and tests Ferry from a checkout.

#![forbid(unsafe_code)]

mod conformance;
mod cross;
mod dist;
mod install;
mod process;
mod run;
mod sanitize;
mod soak;
mod test;
mod workspace;

use std::process::ExitCode;

use clap::Parser;

use crate::workspace::Workspace;

/// Builds, installs, runs and tests Ferry from a checkout.
#[derive(Parser)]
#[command(name = "cargo xtask", bin_name = "cargo xtask")]
enum Task {
    /// Build Ferry, compile any source file among the arguments, and pass them all to mpirun
    Run(run::Run),
    /// Run the tests
    Test(test::Test),
    /// Build Ferry and install it in a folder, which can be moved afterwards
    Install(install::Install),
    /// Make a wheel and an archive in target/dist, each with a whole installation
    Dist(dist::Dist),
    /// Fetch other projects' test suites and run them on Ferry
    Conformance(conformance::Conformance),
    /// Run the convertor and attribute tests on aarch64 and s390x, under qemu
    Cross(cross::Cross),
    /// Run the convertors' tests under AddressSanitizer
    Sanitize,
    /// Run a long random mix of calls on private hosts, with lost packets, cuts and pauses
    Soak(soak::Soak),
}

fn main() -> ExitCode {
    let task = Task::parse();
    let result = Workspace::load().and_then(|workspace| match task {
        Task::Run(task) => task.run(&workspace),
        Task::Test(task) => task.run(&workspace),
        Task::Install(task) => task.run(&workspace),
        Task::Dist(task) => task.run(&workspace),
        Task::Conformance(task) => task.run(&workspace),
        Task::Cross(task) => task.run(&workspace),
        Task::Soak(task) => task.run(&workspace),
        Task::Sanitize => sanitize::run(&workspace),
    });
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("xtask: {error:#}");
            ExitCode::FAILURE
        }
    }
}
