//! Shows the components and parameters of the installation that it is part of.

#![forbid(unsafe_code)]

mod parsable;
mod readable;
mod report;

use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{CommandFactory, Parser};
use ferry_mca::{Catalog, Params};

use crate::report::{Report, Scope};

/// Shows Ferry's components and their priorities, its parameters, and why a plugin was rejected.
#[derive(Parser)]
#[command(version)]
struct Options {
    /// Show the parameters of a component, as in `--param btl tcp`. Either word may be `all`
    #[arg(long, alias = "params", num_args = 1..=2, value_names = ["FRAMEWORK", "COMPONENT"])]
    param: Option<Vec<String>>,
    /// Show every parameter
    #[arg(short, long, conflicts_with = "param")]
    all: bool,
    /// Write one fact to a line, in fields that colons separate
    #[arg(long, alias = "parseable")]
    parsable: bool,
    /// Set a parameter, as for mpirun
    #[arg(long, num_args = 2, value_names = ["NAME", "VALUE"], allow_hyphen_values = true)]
    mca: Vec<String>,
    /// Read parameters from a file, as for mpirun
    #[arg(long, value_name = "FILE")]
    tune: Vec<PathBuf>,
    /// Open MPI's way to ask for more parameters. Ferry hides none.
    #[arg(long, hide = true)]
    level: Option<String>,
}

fn main() -> ExitCode {
    if let Some(status) = ferry_manual::answer(&["ferry-info"], || (Options::command(), Vec::new())) {
        return status;
    }
    run(Options::parse()).unwrap_or_else(|error| {
        eprintln!("ferry-info: {error:#}");
        ExitCode::FAILURE
    })
}

fn run(options: Options) -> Result<ExitCode> {
    let program = std::env::current_exe()?;
    let prefix = program.ancestors().nth(2).context("this program is not in an installation")?;
    let settings: Vec<_> =
        options.mca.as_chunks().0.iter().map(|[name, text]| (name.clone(), text.clone())).collect();
    let catalog = Catalog::new(Params::load_with(prefix, &settings, &options.tune)?, prefix)?;
    let scope = match options.param.as_deref() {
        Some([framework, component @ ..]) => {
            Scope::parameters(framework, component.first().map_or("all", |it| it))
        }
        _ if options.all => Scope::parameters("all", "all"),
        _ => Scope::SUMMARY,
    };
    let general = ferry_runtime::general_params();
    let report = Report::new(&catalog, prefix, &general, &scope)?;

    let write = if options.parsable { parsable::write } else { readable::write };
    match write(&mut io::stdout().lock(), &report) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => {}
        result => result?,
    }
    catalog.unknown_settings(&general).iter().for_each(|warning| eprintln!("ferry-info: warning: {warning}"));
    report.errors.iter().for_each(|error| eprintln!("ferry-info: {error}"));
    Ok(if report.errors.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
