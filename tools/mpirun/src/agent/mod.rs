//! Launch agents: the ways to start a daemon on another host.

mod isolated;
mod local;
pub mod slurm;
mod ssh;

use std::ffi::OsString;
use std::process::Stdio;

use anyhow::{Context, Result};
use async_trait::async_trait;
use ferry_control::params;
use ferry_core::Param;
use ferry_mca::Params;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt};
use tokio::process::{Child, Command};

use self::isolated::Isolated;
use self::local::Local;
use self::slurm::Slurm;
use self::ssh::Ssh;
use crate::hosts::Entry;
use crate::message::Variable;
use crate::system;
use crate::tree::Secret;

const MAX_LINE: u64 = 1 << 10;

/// A way to run a command on a host, with its standard streams led back here.
#[async_trait(?Send)]
pub trait Agent {
    /// The hosts that a scheduler has given the job, if one has.
    async fn allocation(&self) -> Result<Option<Vec<Entry>>> {
        Ok(None)
    }

    /// What ranks on other hosts need of this process's environment, beyond what the agent takes there.
    fn environment(&self) -> Vec<Variable> {
        Vec::new()
    }

    /// Starts `daemon` on `host`, and gives it `secret` by some way other than a command line.
    async fn start(&self, host: &str, daemon: &Daemon, secret: &Secret) -> Result<Child>;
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
    Ssh(Ssh),
    Local(Local),
    Isolated(Isolated),
}

/// Returns `None` if the agent is of no use here.
type Constructor = fn(&Params) -> Result<Option<Choice>>;

/// Best first.
const AGENTS: &[(&[&str], Constructor)] = &[
    (&["slurm"], |params| Ok(Slurm::new(params)?.map(Choice::Slurm))),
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

    pub fn agent(&self) -> &dyn Agent {
        match self {
            Self::Slurm(agent) => agent,
            Self::Ssh(agent) => agent,
            Self::Local(agent) => agent,
            Self::Isolated(agent) => agent,
        }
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
