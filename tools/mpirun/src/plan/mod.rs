//! The job that the command line describes, checked and with its files read.

mod demands;
mod environment;
mod universe;
mod values;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use ferry_control::note::Watch;
use ferry_control::params::{AGENT, DEFAULT_HOSTFILE, FANOUT, HOST_TIMEOUT, KILL_GRACE, SSH_AGENT};
use ferry_mca::Params;

use self::demands::{Asked, Demands};
use self::environment::Environment;
pub use self::universe::{HostUsage, Universe};
pub use self::values::{Numbers, Shown, StdinTarget};
use crate::agent::{self, Choice, Daemon};
use crate::cli::{self, CommandLine, JobOptions, PlacementOptions};
use crate::hosts::{self, Entry, Pool};
use crate::message::{Program, Start};
use crate::output::Style;
use crate::placement::Demand;
use crate::system;
use crate::tree::Settings;

/// The most ranks in one job.
pub const MAX_RANKS: u32 = 1 << 22;

/// Everything that the head needs to run a job.
pub struct Plan {
    /// The hosts' names, which [`Offer::host`](crate::placement::Offer::host) indexes. The first is this host, used or not.
    pub hosts: Vec<String>,
    pub programs: Vec<Program>,
    /// One for each program.
    pub demands: Vec<Demand>,
    pub start: Start,
    pub shown: Vec<Shown>,
    /// Whether the ranks are to be started once they have been placed.
    pub launch: bool,
    pub stdin: StdinTarget,
    pub style: Style,
    pub timeout: Option<Duration>,
    /// Where relative paths start, if it still exists.
    pub directory: Option<OsString>,
    /// For a job that is spawned, the ID of that spawn.
    pub parent: Option<u64>,
    /// Where to write the page of `--profile`.
    pub profile: Option<PathBuf>,
    pub universe: Universe,
}

impl Plan {
    pub async fn new(CommandLine { job, programs }: CommandLine) -> Result<Self> {
        job.profile.as_deref().map(crate::diagnosis::check_profile_path).transpose()?;
        let (arguments, first) = (arguments(&job)?, &programs[0].options);
        let executable = std::env::current_exe().context("cannot tell where mpirun is installed")?;
        let params =
            Params::load_with(executable.ancestors().nth(2).unwrap_or(&executable), &arguments, &job.tune)?;
        let mut settings = settings(&job, executable, &params)?;
        let environment = Environment::shared(&job, first, &arguments, &params)?;

        let mut demands = Demands::new(Path::new(""));
        let base = Pool::new(base_hosts(&settings.agent, &params).await?);
        let usual =
            if base.entries().is_empty() { &[Entry::new("localhost", None)?] } else { base.entries() };
        let (mut everywhere, pool) = demands.hosts(first, &base, usual)?;
        demands::arrange(&mut everywhere, &job);
        let usual_placement = programs
            .iter()
            .fold(PlacementOptions::default(), |found, program| found.or(&program.options.placement));
        let mut specs = Vec::new();
        for (index, cli::Program { options, command }) in programs.iter().enumerate() {
            ensure!(
                options.ranks.is_some() || programs.len() == 1,
                "with several programs each needs its own -n, and {} has none",
                command[0].display()
            );
            let own =
                if index == 0 { everywhere.clone() } else { demands.hosts(options, &pool, &everywhere)?.0 };
            let spec = environment.program(command.clone(), options, index == 0)?;
            let (placement, threads) =
                (&options.placement.clone().or(&usual_placement), environment::threads(&spec));
            let file = options.file().or(first.file());
            demands.add(Asked { ranks: options.ranks, placement, file, threads }, &own, &params)?;
            specs.push(spec);
        }
        settings.agent.use_ports(&demands.ports);

        let (style, shown) = (Style::new(&job.output)?, values::shown(&job)?);
        job.report_pid.as_deref().map(report_pid).transpose()?;
        let (hosts, demands) = demands.finish(&HostUsage::default());
        Ok(Self {
            hosts,
            programs: specs,
            start: values::start(&job, style.merge, shown.contains(&Shown::Pids))?,
            shown,
            launch: !job.do_not_launch,
            stdin: job.stdin,
            style,
            timeout: timeout(&job)?,
            directory: system::working_directory(),
            parent: None,
            profile: job.profile,
            universe: Universe::new(everywhere, pool, environment, &demands[0].policy, settings, job.check),
            demands,
        })
    }

    pub fn watch(&self) -> Watch {
        Watch { check: self.universe.check, profile: self.profile.is_some() }
    }
}

/// The hosts that a job has unless its flags name some: those of its allocation, or of the default host file.
async fn base_hosts(agent: &Choice, params: &Params) -> Result<Vec<Entry>> {
    if let Some(entries) = agent::allocation(agent, params).await? {
        return Ok(entries);
    }
    let file =
        [params.get(&DEFAULT_HOSTFILE)?.text.into(), std::env::var_os("HYDRA_HOST_FILE").unwrap_or_default()];
    let file = file.into_iter().find(|file: &OsString| !file.is_empty() && file != "none");
    file.map_or(Ok(Vec::new()), |file| hosts::read_file(file.as_ref(), &Pool::default()))
}

/// The parameters that the command line sets.
fn arguments(job: &JobOptions) -> Result<Vec<(String, String)>> {
    let flags = [(AGENT, &job.launcher), (SSH_AGENT, &job.launcher_exec)];
    let mut arguments: Vec<_> =
        flags.iter().filter_map(|&(param, value)| Some((param.name().to_owned(), value.clone()?))).collect();
    if let Some(size) = &job.universe_size {
        let counted = ["system", "infinite"].iter().any(|word| size.eq_ignore_ascii_case(word));
        arguments.push(("mpi_universe_size".into(), if counted { "0".into() } else { size.clone() }));
    }
    for pair in job.mca.chunks(2) {
        let valid = !pair[0].is_empty() && pair[0].chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        ensure!(valid, "--mca: '{}' is not a parameter name; write --mca NAME VALUE", pair[0]);
        arguments.push((pair[0].to_ascii_lowercase(), pair[1].clone()));
    }
    Ok(arguments)
}

fn settings(job: &JobOptions, executable: PathBuf, params: &Params) -> Result<Settings> {
    let number = |param| params.get(param).map(|value| value.number.unsigned_abs());
    let agent = Choice::select(params)?;
    let is_tolerant = job.with_ft.as_deref().is_some_and(|mode| ["ulfm", "mpi"].contains(&mode));
    ensure!(
        !(is_tolerant && job.check),
        "--check needs every rank to the end, so it does not go with --with-ft"
    );
    // Schedulers promise only that a job's first host can start tasks. And where a host may be lost, no other depends on it.
    let is_flat = matches!(agent, Choice::Tasks(_)) || is_tolerant;
    Ok(Settings {
        daemon: Daemon(job.prefix.as_ref().map_or(executable, |prefix| prefix.join("bin/mpirun")).into()),
        fanout: if is_flat { usize::MAX } else { number(&FANOUT)? as usize },
        timeout: Duration::from_secs(number(&HOST_TIMEOUT)?),
        grace: Duration::from_secs(number(&KILL_GRACE)?),
        tolerance: is_tolerant.then(|| ferry_sys::random().map(u64::from_ne_bytes)).transpose()?,
        agent,
    })
}

fn report_pid(place: &Path) -> Result<()> {
    let pid = std::process::id();
    match place.to_str() {
        Some("-") => println!("{pid}"),
        Some("+") => eprintln!("{pid}"),
        _ => std::fs::write(place, format!("{pid}\n"))
            .with_context(|| format!("cannot write {}", place.display()))?,
    }
    Ok(())
}

fn timeout(job: &JobOptions) -> Result<Option<Duration>> {
    let seconds = match (job.timeout, std::env::var("MPIEXEC_TIMEOUT")) {
        (Some(seconds), _) => seconds.into(),
        (None, Ok(text)) if !text.is_empty() => text
            .parse::<i64>()
            .with_context(|| format!("MPIEXEC_TIMEOUT is '{text}', not a number of seconds"))?,
        (None, _) => 0,
    };
    Ok((seconds > 0).then(|| Duration::from_secs(seconds.unsigned_abs())))
}
