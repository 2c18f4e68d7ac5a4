//! Launch agents: the ways to start a daemon on another host.

mod grid_engine;
mod isolated;
mod local;
mod lsf;
pub mod pbs;
pub mod slurm;
mod ssh;
pub mod tasks;

use std::collections::HashMap;
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::process::Stdio;

use anyhow::{Context, Result};
use async_trait::async_trait;
use ferry_btl_tcp::{PORT_MIN_V4, PORT_RANGE_V4};
use ferry_control::params;
use ferry_core::Param;
use ferry_mca::Params;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, Command};

use self::isolated::Isolated;
use self::local::Local;
use self::slurm::Slurm;
use self::ssh::Ssh;
use self::tasks::Tasks;
use crate::hosts::{self, Entry};
use crate::message::Variable;
use crate::system;
use crate::tree::Secret;
use crate::tree::callback::Call;

const MAX_LINE: u64 = 1 << 10;

/// Variables that describe a host or a login there, and would be wrong on another. `*` ends a prefix.
const NOT_PASSED_ON: &[&str] = &[
    "DBUS_SESSION_BUS_ADDRESS",
    "DISPLAY",
    "HOST",
    "HOSTNAME",
    "KRB5CCNAME",
    "SLURMD_NODENAME",
    "SSH_*",
    "TMPDIR",
    "XAUTHORITY",
    "XDG_RUNTIME_DIR",
    "XDG_SESSION_*",
];

/// A way to run a command on a host, with its standard streams led back here.
#[async_trait(?Send)]
pub trait Agent {
    /// What ranks on other hosts need of this process's environment, beyond what the agent takes there.
    fn environment(&self) -> Vec<Variable> {
        Vec::new()
    }

    /// Starts `daemon` on `host`, and gives it a secret by some way other than a command line.
    async fn start(&self, host: &str, daemon: &Daemon) -> Result<Started>;
}

/// A daemon on its way up.
pub struct Started {
    /// The agent's.
    pub process: Child,
    pub secret: Secret,
    /// Set if the link is not on the agent's standard streams.
    pub call: Option<Call>,
}

/// The daemon's executable, which has the same path on every host.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Daemon(pub OsString);

impl Daemon {
    /// The argument that makes mpirun a daemon.
    pub const FLAG: &str = "--daemon";
}

/// An agent and its settings, in a form that can be passed down the tree.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Choice {
    Slurm(Slurm),
    Tasks(Tasks),
    Ssh(Ssh),
    Local(Local),
    Isolated(Isolated),
}

/// Returns `None` if the agent is of no use here.
type Constructor = fn(&Params) -> Result<Option<Choice>>;

/// Best first.
const AGENTS: &[(&[&str], Constructor)] = &[
    (&["slurm"], |params| Ok(Slurm::new(params)?.map(Choice::Slurm))),
    (&["pbs", "tm"], |params| pbs::exists().then(|| pbs::agent(params).map(Choice::Tasks)).transpose()),
    (&["lsf"], |params| lsf::exists().then(|| lsf::agent(params).map(Choice::Tasks)).transpose()),
    (&["sge", "gridengine"], |params| {
        grid_engine::exists().then(|| grid_engine::agent(params).map(Choice::Tasks)).transpose()
    }),
    (&["ssh", "rsh"], |params| Ok(Some(Choice::Ssh(Ssh::new(params)?)))),
    (&["local", "fork"], |params| Ok(Local::new(params)?.map(Choice::Local))),
    (&["isolated"], |_| Ok(None)),
];

impl Choice {
    /// The best agent that the `plm` parameter admits. A job on one host needs none.
    pub fn select(params: &Params) -> Result<Self> {
        let admitted = params.select(&params::AGENT, AGENTS)?;
        admitted.iter().find_map(|new| new(params).transpose()).unwrap_or(Ok(Self::Isolated(Isolated)))
    }

    /// Takes the ports of ssh servers, by their hosts' [`Entry::key`].
    pub fn use_ports(&mut self, ports: &HashMap<String, u16>) {
        if let Self::Ssh(ssh) = self {
            ssh.ports.extend(ports.clone());
        }
    }

    pub fn agent(&self) -> &dyn Agent {
        match self {
            Self::Slurm(agent) => agent,
            Self::Tasks(agent) => agent,
            Self::Ssh(agent) => agent,
            Self::Local(agent) => agent,
            Self::Isolated(agent) => agent,
        }
    }
}

/// The hosts that a scheduler has given the job, if one has. They are the same whichever agent reaches them.
pub async fn allocation(agent: &Choice, params: &Params) -> Result<Option<Vec<Entry>>> {
    enum Scheduler {
        Slurm,
        Other(fn() -> bool, fn() -> Result<Option<Vec<Entry>>>),
    }
    const SCHEDULERS: &[(&[&str], Scheduler)] = &[
        (&["slurm"], Scheduler::Slurm),
        (&["pbs", "tm"], Scheduler::Other(pbs::exists, pbs::hosts)),
        (&["lsf"], Scheduler::Other(lsf::exists, lsf::hosts)),
        (&["sge", "gridengine"], Scheduler::Other(grid_engine::exists, grid_engine::hosts)),
        (&["none", "user"], Scheduler::Other(|| false, || Ok(None))),
    ];
    for scheduler in params.select(&params::ALLOCATION, SCHEDULERS)? {
        match scheduler {
            _ if matches!(agent, Choice::Isolated(_)) => break,
            Scheduler::Slurm if slurm::exists() => return slurm::hosts().await.map(Some),
            Scheduler::Other(exists, hosts) if exists() => return hosts(),
            _ => {}
        }
    }
    Ok(None)
}

fn are_set(names: &[&str]) -> bool {
    names.iter().all(|name| std::env::var_os(name).is_some_and(|value| !value.is_empty()))
}

/// Reads the scheduler's file that `variable` names. A container may have the variable but not the file.
fn read_allocation(variable: &str, entry: impl Fn(&str) -> Result<Entry>) -> Result<Option<Vec<Entry>>> {
    let (path, mut entries) = (PathBuf::from(std::env::var_os(variable).unwrap_or_default()), Vec::new());
    if !path.exists() {
        eprintln!(
            "mpirun: warning: ignoring the allocation, since {variable} names {}, which is missing",
            path.display()
        );
        return Ok(None);
    }
    hosts::read_lines(&path, "host file", |line, _| entry(line).map(|entry| entries.push(entry)))
        .context(variable.to_owned())?;
    Ok(Some(entries))
}

/// This process's environment, but for what is wrong on another host and for the variables `also`.
fn environment_without(also: &[&str]) -> Vec<Variable> {
    let stays = |name: &[u8]| {
        NOT_PASSED_ON.iter().chain(also).any(|pattern| match pattern.strip_suffix('*') {
            Some(prefix) => name.starts_with(prefix.as_bytes()),
            None => name == pattern.as_bytes(),
        })
    };
    std::env::vars_os().filter(|(name, _)| !stays(name.as_bytes())).collect()
}

/// The first port that a link may use, and how many. A firewall lets the ranks' through.
fn ports(params: &Params) -> Result<[u16; 2]> {
    Ok([params.get(&PORT_MIN_V4)?.number.try_into()?, params.get(&PORT_RANGE_V4)?.number.try_into()?])
}

/// Writes to an agent's standard input. If it has already failed, its own message is the better one.
async fn send(agent: &mut Child, text: &str) {
    if let Some(stdin) = &mut agent.stdin {
        let _ = stdin.write_all(text.as_bytes()).await;
    }
}

fn spawn(command: &mut Command) -> Result<Child> {
    system::detach(command);
    let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    child.with_context(|| format!("cannot run {}", command.as_std().get_program().display()))
}

/// The next line that an agent prints, or the next piece of a long one.
pub async fn read_line(stream: &mut (impl AsyncBufRead + Unpin)) -> Option<String> {
    let mut line = Vec::new();
    stream.take(MAX_LINE).read_until(b'\n', &mut line).await.ok().filter(|&length| length > 0)?;
    Some(String::from_utf8_lossy(&line).into_owned())
}

/// Splits a parameter into words as a shell would.
fn words(params: &Params, param: &Param) -> Result<Vec<String>> {
    let value = params.get(param)?;
    shlex::split(&value.text).with_context(|| {
        format!("{} ({}) has a quote that is not closed: {}", param.name(), value.source, value.text)
    })
}
