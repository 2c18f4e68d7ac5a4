//! The job that the command line describes, checked and with its files read.

mod universe;

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use ferry_control::note::Watch;
use ferry_control::params::{AGENT, FANOUT, HOST_TIMEOUT, KILL_GRACE, SSH_AGENT};
use ferry_mca::Params;
use ferry_sys::machine;

pub use self::universe::{HostUsage, Universe};
use crate::abi::Abi;
use crate::agent::{self, Daemon};
use crate::cli::{self, CommandLine, JobOptions, ProgramOptions};
use crate::hosts::{self, Entry};
use crate::mapping::{self, Demand, MapBy, Offer};
use crate::message::{Binding, Program, Variable};
use crate::system;
use crate::topology::Level;
use crate::tree::Settings;

/// The most ranks in one job.
pub const MAX_RANKS: u32 = 1 << 22;

/// Everything that the head needs to run a job.
pub struct Plan {
    /// The hosts' names, which [`Offer::host`] indexes. The first is this host, used or not.
    pub hosts: Vec<String>,
    pub programs: Vec<Program>,
    /// One for each program.
    pub demands: Vec<Demand>,
    pub map_by: MapBy,
    pub binding: Binding,
    pub stdin: Option<u32>,
    pub tag: Tag,
    pub timeout: Option<Duration>,
    /// Where relative paths start, if it still exists.
    pub directory: Option<OsString>,
    /// For a job that is spawned, the ID of that spawn.
    pub parent: Option<u64>,
    /// Where to write the page of `--profile`.
    pub profile: Option<PathBuf>,
    pub universe: Universe,
}

/// What starts each line of output.
#[derive(Clone, Copy, PartialEq)]
pub enum Tag {
    None,
    Rank,
    RankAndStream,
}

/// The value of `--stdin`.
#[derive(Clone, Copy, Debug)]
pub struct StdinTarget(Option<u32>);

impl FromStr for StdinTarget {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let rank = (!text.eq_ignore_ascii_case("none")).then(|| text.parse());
        rank.transpose().map(Self).map_err(|_| "give a rank or none")
    }
}

impl Plan {
    pub async fn new(CommandLine { job, programs }: CommandLine) -> Result<Self> {
        job.profile.as_deref().map(crate::diagnosis::check_profile_path).transpose()?;
        let map_by = map_by(&job)?;
        let mut hosts = HostTable::new();
        let arguments = arguments(&job)?;
        let mut shared = variables(&arguments, &job.tune)?;
        let settings = settings(&job, &arguments)?;
        let everywhere = match programs[0].options.entries()? {
            None => settings.agent.agent().allocation().await?,
            given => given,
        };
        let everywhere = everywhere
            .unwrap_or_else(|| vec![Entry { name: "localhost".to_owned(), slots: None, max_slots: None }]);
        shared.extend(job.abi.map(Abi::variable));
        shared.extend(pairs(&job.genv)?);
        shared.extend(exports(&programs[0].options.export)?);

        let (mut demands, mut specs) = (Vec::new(), Vec::new());
        for (index, cli::Program { options, command }) in programs.iter().enumerate() {
            ensure!(
                options.ranks.is_some() || programs.len() == 1,
                "with several programs each needs its own -n, and {} has none",
                command[0].display()
            );
            let own = if index == 0 { None } else { options.entries()? };
            let offers = own.as_ref().unwrap_or(&everywhere).iter().map(|entry| hosts.offer(entry)).collect();
            demands.push(Demand { ranks: options.ranks, offers });
            specs.push(Program {
                command: command.clone(),
                directory: options.wdir.clone().map(PathBuf::into_os_string),
                search_path: options.path.clone(),
                variables: [shared.clone(), exports(&options.export)?, pairs(&options.env)?].concat(),
            });
        }
        Ok(Self {
            hosts: without_idle_hosts(hosts.names, &mut demands, &map_by, &HostUsage::default()),
            programs: specs,
            demands,
            binding: binding(&job, &map_by),
            map_by,
            stdin: job.stdin.0,
            tag: match (job.tag_output, job.prepend_rank) {
                (true, _) => Tag::RankAndStream,
                (false, true) => Tag::Rank,
                (false, false) => Tag::None,
            },
            timeout: timeout(&job)?,
            directory: system::working_directory(),
            parent: None,
            profile: job.profile,
            universe: Universe { hosts: everywhere, variables: shared, map_by, settings, check: job.check },
        })
    }

    pub fn watch(&self) -> Watch {
        Watch { check: self.universe.check, profile: self.profile.is_some() }
    }
}

/// Numbers the hosts, with one number for all the names of this one.
struct HostTable {
    names: Vec<String>,
    numbers: HashMap<String, u32>,
}

impl HostTable {
    fn new() -> Self {
        Self { names: vec![machine::host_name()], numbers: HashMap::new() }
    }

    fn offer(&mut self, entry: &Entry) -> Offer {
        let host = *self.numbers.entry(entry.key()).or_insert_with_key(|key| {
            if hosts::is_local(key, &self.names[0]) {
                return 0;
            }
            self.names.push(entry.name.clone());
            self.names.len() as u32 - 1
        });
        Offer { host, slots: entry.slots, max_slots: entry.max_slots }
    }
}

/// Drops the hosts that would get no rank even if every host that has not counted its cores had only one.
fn without_idle_hosts(
    names: Vec<String>,
    demands: &mut [Demand],
    map_by: &MapBy,
    usage: &HostUsage,
) -> Vec<String> {
    let (cores, load) = (usage.cores(&names), usage.load(&names));
    let Ok(placed) = mapping::assign(demands, map_by, &cores, &load) else { return names };
    let used: BTreeSet<u32> = placed.into_iter().flatten().chain([0]).collect();
    let numbers: HashMap<u32, u32> = used.iter().copied().zip(0..).collect();
    for demand in demands {
        let renumbered = |offer: &Offer| Some(Offer { host: *numbers.get(&offer.host)?, ..*offer });
        demand.offers = demand.offers.iter().filter_map(renumbered).collect();
    }
    used.iter().map(|&host| names[host as usize].clone()).collect()
}

impl ProgramOptions {
    fn entries(&self) -> Result<Option<Vec<Entry>>> {
        entries(&self.host, self.hostfile.as_deref())
    }
}

/// The hosts that a program's flags name. Beside a host file, `--host` chooses among its hosts.
fn entries(lists: &[String], file: Option<&Path>) -> Result<Option<Vec<Entry>>> {
    let file = file.map(hosts::read_file).transpose()?;
    if lists.is_empty() {
        return Ok(file);
    }
    let mut chosen = Vec::new();
    for entry in hosts::parse_list(&lists.join(",")).context("--host")? {
        let Some(file) = &file else {
            chosen.push(Entry { slots: entry.slots.or(Some(1)), ..entry });
            continue;
        };
        let listed: Vec<_> = file.iter().filter(|listed| listed.key() == entry.key()).cloned().collect();
        ensure!(!listed.is_empty(), "--host names {}, which is not in the host file", entry.name);
        chosen.extend(if entry.slots.is_some() { vec![entry] } else { listed });
    }
    Ok(Some(chosen))
}

fn map_by(job: &JobOptions) -> Result<MapBy> {
    let mut policy = job.map_by.unwrap_or_default();
    policy.threads_are_cores |= job.use_hwthread_cpus
        || policy.level == Some(Level::Thread)
        || job.bind_to.is_some_and(|to| to.0 == Level::Thread);
    if job.per_host.is_some() {
        ensure!(policy.per_object.is_none(), "-N and --map-by ppr both say how many ranks a host gets");
        (policy.level, policy.per_object) = (Some(Level::Host), job.per_host);
    }
    Ok(policy)
}

fn binding(job: &JobOptions, policy: &MapBy) -> Binding {
    let asked = job.map_by.unwrap_or_default();
    Binding {
        unit: policy.unit(),
        cores: policy.cores,
        spread: asked.level.filter(|&level| level > Level::Core && level < Level::Host),
        run: asked.per_object.unwrap_or(1),
        level: job.bind_to.map(|to| to.0),
        report: job.report_bindings,
    }
}

/// The parameters that the command line sets.
fn arguments(job: &JobOptions) -> Result<Vec<(String, String)>> {
    let flags = [(AGENT, &job.launcher), (SSH_AGENT, &job.launcher_exec)];
    let mut arguments: Vec<_> =
        flags.iter().filter_map(|&(param, value)| Some((param.name().to_owned(), value.clone()?))).collect();
    for pair in job.mca.chunks(2) {
        let valid = !pair[0].is_empty() && pair[0].chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        ensure!(valid, "--mca: '{}' is not a parameter name; write --mca NAME VALUE", pair[0]);
        arguments.push((pair[0].to_ascii_lowercase(), pair[1].clone()));
    }
    Ok(arguments)
}

fn settings(job: &JobOptions, arguments: &[(String, String)]) -> Result<Settings> {
    let executable = std::env::current_exe().context("cannot tell where mpirun is installed")?;
    let params =
        Params::load_with(executable.ancestors().nth(2).unwrap_or(&executable), arguments, &job.tune)?;
    let number = |param| params.get(param).map(|value| value.number.unsigned_abs());
    Ok(Settings {
        agent: agent::Choice::select(&params)?,
        daemon: Daemon(job.prefix.as_ref().map_or(executable, |prefix| prefix.join("bin/mpirun")).into()),
        fanout: number(&FANOUT)? as usize,
        timeout: Duration::from_secs(number(&HOST_TIMEOUT)?),
        grace: Duration::from_secs(number(&KILL_GRACE)?),
    })
}

/// The variables that carry `--mca` and `--tune` to the library.
fn variables(arguments: &[(String, String)], tune: &[PathBuf]) -> Result<Vec<Variable>> {
    let variable = |(name, value): &(String, String)| (format!("FERRY_ARG_MCA_{name}").into(), value.into());
    let mut variables: Vec<Variable> = arguments.iter().map(variable).collect();
    let mut files = Vec::new();
    for file in tune {
        files.push(std::path::absolute(file)?.into_os_string());
    }
    if !files.is_empty() {
        variables.push(("FERRY_TUNE".into(), files.join("\n".as_ref())));
    }
    Ok(variables)
}

/// Reads `-x NAME` and `-x NAME=VALUE`. A name that is not set stays unset.
fn exports(words: &[OsString]) -> Result<Vec<Variable>> {
    let mut variables = Vec::new();
    for word in words {
        let (name, value) = cli::split_assignment(word);
        ensure!(!name.is_empty(), "-x: '{}' names no variable", word.display());
        let value = value.map(OsString::from).or_else(|| std::env::var_os(name));
        variables.extend(value.map(|value| (name.to_owned(), value)));
    }
    Ok(variables)
}

fn pairs(words: &[OsString]) -> Result<Vec<Variable>> {
    let pair = |pair: &[OsString]| {
        ensure!(!pair[0].is_empty(), "-env and -genv need the name of a variable");
        Ok((pair[0].clone(), pair[1].clone()))
    };
    words.chunks(2).map(pair).collect()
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
