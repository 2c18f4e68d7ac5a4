//! The flags, as clap reads them and as `--help` shows them.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{ArgAction, Args, Parser};

use crate::abi::Abi;
use crate::mapping::{BindTo, MapBy};
use crate::plan::{MAX_RANKS, StdinTarget};

/// Starts the ranks of an MPI job, on this host or on many.
#[derive(Debug, Parser)]
#[command(
    name = "mpirun (Ferry)",
    bin_name = "mpirun",
    version,
    no_binary_name = true,
    args_override_self = true,
    disable_help_flag = true,
    disable_version_flag = true,
    override_usage = "mpirun [OPTIONS] PROGRAM [ARGS]... [: [OPTIONS] PROGRAM [ARGS]...]...",
    after_help = "Long flags may be written with one dash, as in -np 4."
)]
pub struct Options {
    #[command(flatten)]
    pub program: ProgramOptions,
    #[command(flatten)]
    pub job: JobOptions,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "For one program")]
pub struct ProgramOptions {
    /// How many ranks to start [default: one in each slot]
    #[arg(short = 'n', short_alias = 'c', long = "np", alias = "n", value_name = "N", value_parser = ranks())]
    pub ranks: Option<u32>,

    /// The hosts to run on, as NAME or NAME:SLOTS
    #[arg(short = 'H', long, alias = "hosts", value_name = "HOST,...")]
    pub host: Vec<String>,

    /// A file of hosts, in Open MPI's or MPICH's form
    #[arg(short = 'f', long, aliases = ["machinefile", "default-hostfile"], value_name = "FILE")]
    pub hostfile: Option<PathBuf>,

    /// The working directory
    #[arg(long, alias = "wd", value_name = "DIR")]
    pub wdir: Option<PathBuf>,

    /// Where to look for the program before PATH
    #[arg(long, value_name = "DIR:...")]
    pub path: Option<OsString>,

    /// Sets or passes on a variable; before the first program, it applies to all
    #[arg(short = 'x', value_name = "NAME[=VALUE]")]
    pub export: Vec<OsString>,

    /// Sets a variable for this program alone
    #[arg(long, num_args = 2, value_names = ["NAME", "VALUE"], allow_hyphen_values = true)]
    pub env: Vec<OsString>,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "For the whole job")]
pub struct JobOptions {
    /// Sets a parameter; ferry-info --all lists them
    #[arg(long, alias = "gmca", num_args = 2, value_names = ["NAME", "VALUE"], allow_hyphen_values = true)]
    pub mca: Vec<String>,

    /// Reads parameters from files; the first to set a parameter wins
    #[arg(long, value_name = "FILE,...", value_delimiter = ',')]
    pub tune: Vec<PathBuf>,

    /// Sets a variable for every program
    #[arg(long, num_args = 2, value_names = ["NAME", "VALUE"], allow_hyphen_values = true)]
    pub genv: Vec<OsString>,

    /// How programs that were built for other MPI libraries come to run on Ferry [default: auto]
    #[arg(long, value_name = "ABI")]
    pub abi: Option<Abi>,

    /// How many ranks to start on each host
    #[arg(short = 'N', long = "npernode", alias = "ppn", value_name = "N", value_parser = ranks())]
    pub per_host: Option<u32>,

    /// How to deal out ranks: slot, node, hwthread, core, l3cache, numa, package or ppr:N:OBJECT,
    /// with :PE=N for N cores each
    #[arg(long, value_name = "POLICY")]
    pub map_by: Option<MapBy>,

    /// What to bind each rank to: none, hwthread, core, l3cache, numa or package
    /// [default: core, if there are enough]
    #[arg(long, value_name = "OBJECT")]
    pub bind_to: Option<BindTo>,

    /// Counts hardware threads as cores
    #[arg(long)]
    pub use_hwthread_cpus: bool,

    /// Shows each rank's host and processors
    #[arg(long)]
    pub report_bindings: bool,

    #[arg(long, help = "Starts each line of output with [1,RANK]<STREAM>:")]
    pub tag_output: bool,

    #[arg(short = 'l', long, help = "Starts each line of output with [RANK]")]
    pub prepend_rank: bool,

    /// Which rank reads standard input, or none
    #[arg(long, value_name = "RANK", default_value = "0")]
    pub stdin: StdinTarget,

    /// Ends the job after this long [default: MPIEXEC_TIMEOUT, or never]
    #[arg(long, value_name = "SECONDS")]
    pub timeout: Option<u32>,

    /// Reports misuse of MPI and deadlocks, and then fails
    #[arg(long)]
    pub check: bool,

    /// Writes a page that shows the job's traffic and where its time went
    #[arg(long, value_name = "FILE.html")]
    pub profile: Option<PathBuf>,

    /// Where Ferry is installed on the other hosts [default: where it is here]
    #[arg(long, value_name = "DIR")]
    pub prefix: Option<PathBuf>,

    /// How to reach other hosts: ssh, slurm or local; the same as --mca plm
    #[arg(long, alias = "bootstrap", value_name = "AGENT")]
    pub launcher: Option<String>,

    /// The command to use for ssh; the same as --mca plm_ssh_agent
    #[arg(long, alias = "bootstrap-exec", value_name = "COMMAND")]
    pub launcher_exec: Option<String>,

    /// Other launchers need these flags for what this one does anyway.
    #[arg(long, hide = true, aliases = ["allow-run-as-root", "genvall", "envall"])]
    oversubscribe: bool,

    /// Shows this help
    #[arg(short, long, action = ArgAction::Help)]
    help: (),

    /// Shows the version
    #[arg(short = 'V', long, action = ArgAction::Version)]
    version: (),
}

fn ranks() -> impl clap::builder::TypedValueParser<Value = u32> {
    clap::value_parser!(u32).range(1..=i64::from(MAX_RANKS))
}
