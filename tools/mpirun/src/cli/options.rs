//! The flags, as clap reads them and as `--help` shows them.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{ArgAction, Args, Parser, ValueHint};

use crate::abi::Abi;
use crate::message::MemoryPolicy;
use crate::placement::{BindTo, MapBy, RankBy};
use crate::plan::{MAX_RANKS, Numbers, StdinTarget};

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
    after_help = "Long flags may be written with one dash, as in -np 4. Most other flags of Open MPI's and \
        MPICH's launchers work too, and 'man mpirun' lists them."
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
    #[arg(short = 'H', long, value_name = "HOST,...", value_hint = ValueHint::Hostname)]
    pub host: Vec<String>,

    /// The same, where a host that is named twice has two turns, as in MPICH
    #[arg(long, alias = "hostlist", value_name = "HOST,...", value_hint = ValueHint::Hostname)]
    pub hosts: Vec<String>,

    /// A file of hosts, in Open MPI's or MPICH's form
    #[arg(long, aliases = ["machinefile", "machine", "machines", "machinelist"], value_name = "FILE")]
    pub hostfile: Option<PathBuf>,

    /// The same, where a bare name has one slot if -n is given, as in MPICH
    #[arg(short = 'f', value_name = "FILE")]
    pub mpich_hostfile: Option<PathBuf>,

    /// More hosts, beside those that the job has anyway
    #[arg(long, value_name = "HOST,...", value_hint = ValueHint::Hostname)]
    pub add_host: Vec<String>,

    /// The same from a file
    #[arg(long, value_name = "FILE")]
    pub add_hostfile: Option<PathBuf>,

    /// The working directory
    #[arg(long, alias = "wd", value_name = "DIR", value_hint = ValueHint::DirPath)]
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

    /// Removes a variable; before the first program, it applies to all
    #[arg(long, value_name = "NAME")]
    pub unset_env: Vec<OsString>,

    #[arg(long, num_args = 2, value_names = ["NAME", "VALUE"], allow_hyphen_values = true)]
    #[arg(
        help = "Adds to the start of a variable, with a colon between, or with C if NAME is written as NAME[C]"
    )]
    pub prepend_env: Vec<OsString>,

    /// The same at its end
    #[arg(long, num_args = 2, value_names = ["NAME", "VALUE"], allow_hyphen_values = true)]
    pub append_env: Vec<OsString>,

    /// Takes only these of mpirun's variables to other hosts, for this program
    #[arg(long, value_name = "NAME,...")]
    pub envlist: Option<String>,

    #[command(flatten)]
    pub placement: PlacementOptions,
}

#[derive(Clone, Debug, Default, Args)]
#[command(next_help_heading = "Placement, for one program and for those that have none of their own")]
pub struct PlacementOptions {
    /// What ranks are mapped to in turn: slot, node, hwthread, core, l1cache, l2cache, l3cache, numa, package,
    /// ppr:N:OBJECT or seq. Modifiers follow colons: PE=N, SPAN, HWTCPUS, NOLOCAL, NOOVERSUBSCRIBE
    #[arg(long, alias = "mapby", value_name = "POLICY", value_parser = map_by)]
    pub map_by: Vec<String>,

    /// The order of the ranks: slot, node, fill, span or an object
    #[arg(long, alias = "rankby", value_name = "ORDER")]
    pub rank_by: Option<RankBy>,

    /// What to bind each rank to: none, hwthread, core, l1cache, l2cache, l3cache, numa or package
    /// [default: an equal share of the cores]
    #[arg(long, aliases = ["bindto", "binding"], value_name = "OBJECT")]
    pub bind_to: Option<BindTo>,

    /// How many ranks to start on each host
    #[arg(short = 'N', long, value_name = "N", value_parser = ranks())]
    pub npernode: Option<u32>,

    /// The same, where they are spread over the objects of --bind-to, as in MPICH
    #[arg(long, aliases = ["perhost", "grr"], value_name = "N", value_parser = ranks())]
    pub ppn: Option<u32>,

    /// Uses only these cores of each host, by their logical numbers
    #[arg(long, aliases = ["cpu-list", "slot-list"], value_name = "CORE,...")]
    pub cpu_set: Option<Numbers>,

    /// A file that gives each rank a host and cores, in lines such as 'rank 0=node1 slot=0:0-3'
    #[arg(long, alias = "rf", value_name = "FILE")]
    pub rankfile: Option<PathBuf>,

    /// The host of each rank, counting the hosts from 0
    #[arg(long, value_name = "N,...")]
    pub rankmap: Option<String>,

    /// Counts hardware threads as cores
    #[arg(long)]
    pub use_hwthread_cpus: bool,

    /// Spreads the ranks that find no slot evenly, rather than going through the slots again
    #[arg(long)]
    pub oversubscribe: bool,

    /// Makes too few slots an error
    #[arg(long, overrides_with = "oversubscribe")]
    pub nooversubscribe: bool,

    /// Puts no rank on mpirun's own host
    #[arg(long, alias = "skip-launch-node")]
    pub nolocal: bool,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "For the whole job")]
pub struct JobOptions {
    /// Sets a parameter; ferry-info --all lists them
    #[arg(long, aliases = ["gmca", "omca", "gomca", "prtemca"], num_args = 2, value_names = ["NAME", "VALUE"], allow_hyphen_values = true)]
    pub mca: Vec<String>,

    /// Reads parameters, and the flags --mca and -x, from files; the first to set a parameter wins
    #[arg(long, aliases = ["am", "amca"], value_name = "FILE,...", value_delimiter = ',')]
    pub tune: Vec<PathBuf>,

    /// Sets a variable for every program
    #[arg(long, num_args = 2, value_names = ["NAME", "VALUE"], allow_hyphen_values = true)]
    pub genv: Vec<OsString>,

    /// Takes only these of mpirun's variables to other hosts
    #[arg(long, value_name = "NAME,...")]
    pub genvlist: Option<String>,

    /// Reads the programs and their flags from a file, one on each line
    #[arg(long, alias = "configfile", value_name = "FILE")]
    pub app: Option<PathBuf>,

    /// How programs that were built for other MPI libraries come to run on Ferry [default: auto]
    #[arg(long, value_name = "ABI")]
    pub abi: Option<Abi>,

    /// Where ranks get their memory: none, firsttouch, bind:NODE,... or interleave:NODE,...
    #[arg(long, value_name = "POLICY")]
    pub membind: Option<MemoryPolicy>,

    /// Gives each rank of a host this many GPUs of its own, in CUDA_VISIBLE_DEVICES
    #[arg(long, value_name = "N")]
    pub gpus_per_proc: Option<String>,

    /// Sorts the hosts by their slots
    #[arg(long, value_name = "ORDER", value_parser = ["ascending", "descending", "up", "down"])]
    pub order_nodes: Option<String>,

    /// Uses only the first N hosts
    #[arg(long, value_name = "N", value_parser = ranks())]
    pub max_vm_size: Option<u32>,

    /// The attribute MPI_UNIVERSE_SIZE: a number, or system for the slots on all hosts
    #[arg(long, value_name = "N")]
    pub universe_size: Option<String>,

    /// Shows some of: allocation, map, bindings, topo, pids, exit-codes
    #[arg(long, value_name = "WHAT,...")]
    pub display: Vec<String>,

    /// Places the ranks and shows the map, but starts none
    #[arg(long)]
    pub do_not_launch: bool,

    /// Writes mpirun's process ID to a file, or to standard output for - and standard error for +
    #[arg(long, value_name = "FILE")]
    pub report_pid: Option<PathBuf>,

    /// Starts every rank with this command before its program
    #[arg(long, value_name = "COMMAND")]
    pub exec_agent: Option<String>,

    /// Runs each of these ranks, or all, in a window of its own, which a final ! keeps open
    #[arg(long, value_name = "RANK,...")]
    pub xterm: Option<String>,

    #[arg(long, help = "Adds -RANK to each rank's argv[0]")]
    pub index_argv_by_rank: bool,

    /// Which rank reads standard input, or all or none
    #[arg(long, value_name = "RANK", default_value = "0")]
    pub stdin: StdinTarget,

    /// Ends the job after this long [default: MPIEXEC_TIMEOUT, or never]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pub timeout: Option<u32>,

    /// Reports misuse of MPI and deadlocks, and then fails
    #[arg(long)]
    pub check: bool,

    /// With ulfm or mpi, the other ranks go on when a rank or a host fails
    #[arg(long, value_name = "MODE", value_parser = ["ulfm", "mpi", "no"])]
    pub with_ft: Option<String>,

    /// Writes a page that shows the job's traffic and where its time went
    #[arg(long, value_name = "FILE.html")]
    pub profile: Option<PathBuf>,

    /// Where Ferry is installed on the other hosts [default: where it is here]
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    pub prefix: Option<PathBuf>,

    /// How to reach other hosts: ssh, slurm, pbs, lsf, sge or local; the same as --mca plm
    #[arg(long, alias = "bootstrap", value_name = "AGENT")]
    pub launcher: Option<String>,

    /// The command to use for ssh; the same as --mca plm_ssh_agent
    #[arg(long, alias = "bootstrap-exec", value_name = "COMMAND")]
    pub launcher_exec: Option<String>,

    /// Shows this help
    #[arg(short, long, action = ArgAction::Help)]
    help: (),

    /// Shows the version
    #[arg(short = 'V', long, action = ArgAction::Version)]
    version: (),

    #[command(flatten)]
    pub output: OutputOptions,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Output")]
pub struct OutputOptions {
    #[arg(long, help = "Starts each line of output with [1,RANK]<STREAM>:")]
    pub tag_output: bool,

    #[arg(short = 'l', long, help = "Starts each line of output with [RANK]")]
    pub prepend_rank: bool,

    /// Starts each line of output with the date and time
    #[arg(long)]
    pub timestamp_output: bool,

    /// Starts each line of output with this, where %r is the rank, %h its host and %t the time
    #[arg(long, value_name = "PATTERN")]
    pub prepend_pattern: Option<OsString>,

    /// Sends the ranks' standard error where their standard output goes
    #[arg(long)]
    pub merge_stderr_to_stdout: bool,

    /// Also writes each rank's output to DIR/1/rank.RANK/stdout and stderr; with DIR:nocopy, only there
    #[arg(long, value_name = "DIR")]
    pub output_filename: Option<PathBuf>,

    /// Writes standard output to files instead, where %r is the rank and %h its host
    #[arg(long, value_name = "PATTERN")]
    pub outfile_pattern: Option<PathBuf>,

    /// The same for standard error
    #[arg(long, value_name = "PATTERN")]
    pub errfile_pattern: Option<PathBuf>,

    /// Drops the output of all ranks but these
    #[arg(long, value_name = "RANK,...")]
    pub output_from: Option<Numbers>,

    /// Some of: tag, tag-detailed, timestamp, merge, dir=DIR, file=NAME. :nocopy or :raw may follow
    #[arg(long, value_name = "DIRECTIVE,...")]
    pub output: Vec<String>,
}

/// Checks a value now, so that a mistake is reported with its flag.
fn map_by(text: &str) -> anyhow::Result<String> {
    MapBy::default().apply(text).map(|()| text.to_owned())
}

/// Reads `SECONDS`, or `[[DAYS:]HOURS:]MINUTES:SECONDS`.
fn seconds(text: &str) -> Result<u32, &'static str> {
    let mut units = [1, 60, 60 * 60, 24 * 60 * 60].into_iter();
    let add = |sum: u32, part: &str| sum.checked_add(part.parse::<u32>().ok()?.checked_mul(units.next()?)?);
    text.rsplit(':').try_fold(0, add).ok_or("give seconds, or HOURS:MINUTES:SECONDS")
}

fn ranks() -> impl clap::builder::TypedValueParser<Value = u32> {
    clap::value_parser!(u32).range(1..=i64::from(MAX_RANKS))
}
