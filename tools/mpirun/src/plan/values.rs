//! Small values of flags.

use std::str::FromStr;

use anyhow::{Context, Error, Result, bail};

use crate::cli::{JobOptions, complete};
use crate::message::{MemoryPolicy, Start, Windows};
use crate::placement::numbers;

/// The value of `--stdin`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum StdinTarget {
    None,
    Rank(u32),
    All,
}

/// A list such as `8,0-3`.
#[derive(Clone, Debug)]
pub struct Numbers(pub Vec<u32>);

/// What `--display` can show.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shown {
    Allocation,
    Topology,
    Map,
    Bindings,
    Pids,
    ExitCodes,
}

impl FromStr for StdinTarget {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.to_ascii_lowercase().as_str() {
            "none" => Ok(Self::None),
            "all" => Ok(Self::All),
            rank => rank.parse().map(Self::Rank).map_err(|_| "give a rank, all or none"),
        }
    }
}

impl FromStr for Numbers {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        numbers(text).map(Self)
    }
}

impl FromStr for MemoryPolicy {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = text.to_ascii_lowercase();
        Ok(match text.split_once(':') {
            None if ["none", "firsttouch"].contains(&text.as_str()) => Self::FirstTouch,
            Some(("bind", nodes)) => Self::Bind(numbers(nodes)?),
            Some(("interleave", nodes)) => Self::Interleave(numbers(nodes)?),
            _ => bail!("choose none, firsttouch, bind:NODES or interleave:NODES"),
        })
    }
}

pub fn shown(job: &JobOptions) -> Result<Vec<Shown>> {
    const NAMES: &[(&[&str], Shown)] = &[
        (&["allocation"], Shown::Allocation),
        (&["map", "map-devel"], Shown::Map),
        (&["bindings"], Shown::Bindings),
        (&["topo", "cpus"], Shown::Topology),
        (&["pids"], Shown::Pids),
        (&["exit-codes"], Shown::ExitCodes),
    ];
    let words = job.display.iter().flat_map(|list| list.split(','));
    // Open MPI takes hosts after `=`, and a format after `:`.
    let shown = words.map(|word| complete(word.split([':', '=']).next().unwrap_or_default(), NAMES));
    shown.chain(job.do_not_launch.then_some(Ok(Shown::Map))).collect::<Result<_>>().context("--display")
}

pub fn start(job: &JobOptions, merge: bool, show_pids: bool) -> Result<Start> {
    let windows = |text: &str| {
        let list = text.trim_end_matches('!');
        let ranks = (list != "-1" && !list.eq_ignore_ascii_case("all")).then(|| numbers(list)).transpose();
        anyhow::Ok(Windows { ranks: ranks.context("--xterm")?, hold: list != text })
    };
    let gpus = job.gpus_per_proc.as_deref().filter(|text| !text.eq_ignore_ascii_case("auto")).map(str::parse);
    let agent = shlex::split(job.exec_agent.as_deref().unwrap_or_default());
    Ok(Start {
        memory: job.membind.clone(),
        gpus_each: gpus.transpose().ok().context("--gpus-per-proc takes a number, or auto")?,
        agent: agent
            .context("--exec-agent has a quote that is not closed")?
            .into_iter()
            .map(Into::into)
            .collect(),
        windows: job.xterm.as_deref().map(windows).transpose()?,
        index_argv: job.index_argv_by_rank,
        merge,
        show_pids,
    })
}
