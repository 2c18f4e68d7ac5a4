//! The job steps that one mpirun has started, and the way to the daemon on each of their nodes.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsString;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use ferry_sys::machine;
use tokio::io::{AsyncBufRead, BufReader};
use tokio::process::Child;
use tokio::task::spawn_local;
use tokio::time::{Instant, timeout, timeout_at};

use super::task::{self, Announcement};
use super::{Slurm, allocation, srun};
use crate::agent::{self, Choice, read_line};
use crate::hosts;
use crate::tree::envelope::Recipient;
use crate::tree::{Contact, Settings};

/// How long the steps get to end by themselves. Slurm records one whose `srun` is killed as cancelled.
const EXIT_PATIENCE: Duration = Duration::from_secs(4);

/// How many of `srun`'s complaints, or of the nodes that have not answered, a message shows.
const SHOWN: usize = 3;

/// The hosts of a job, by the names that the user gave.
pub struct Wanted {
    /// Those that may get its ranks.
    pub needed: Vec<String>,
    /// Those that may get ranks that it spawns.
    pub spare: Vec<String>,
}

/// There is one step, unless a job is spawned on a node that the first could not foresee.
#[derive(Default)]
pub struct Steps {
    sruns: Vec<Child>,
    /// By Slurm's name for the node.
    contacts: HashMap<String, Contact>,
}

impl Steps {
    /// Starts the daemons that are missing, and returns the way to those that are needed, by name.
    ///
    /// `tell` is given what `srun` says later, such as that the step was cancelled.
    pub async fn reach(
        &mut self,
        settings: &Settings,
        wanted: Wanted,
        tell: impl Fn(String) + 'static,
    ) -> Result<HashMap<String, Contact>> {
        let own_name = machine::host_name();
        let is_local = |name: &str| hosts::is_local(&name.to_ascii_lowercase(), &own_name);
        let names = || wanted.needed.iter().chain(&wanted.spare);
        let Choice::Slurm(slurm) = &settings.agent else { return Ok(HashMap::new()) };
        if self.sruns.is_empty() && names().all(|name| is_local(name)) {
            return Ok(HashMap::new());
        }

        let all = allocation::components().await?.iter().flat_map(|component| &component.nodes);
        let own_node = all.clone().find(|node| is_local(&node.name)).map(|node| node.name.as_str());
        let nodes: HashMap<_, _> = all.map(|node| (node.key(), node.name.as_str())).collect();
        let node = |name: &String| {
            if is_local(name) { own_node } else { nodes.get(&name.to_ascii_lowercase()).copied() }
        };
        let missing: BTreeSet<_> =
            names().filter_map(node).filter(|&node| !self.contacts.contains_key(node)).collect();
        if !missing.is_empty() {
            self.start(slurm, settings, missing, tell).await.context("cannot start the Slurm step")?;
        }
        let contact = |name: &String| Some((name.clone(), self.contacts[node(name)?].clone()));
        Ok(wanted.needed.iter().filter_map(contact).collect())
    }

    /// Tells the daemons to go, and waits until their steps have ended.
    pub async fn close(&mut self) {
        self.sruns.iter_mut().for_each(|srun| drop(srun.stdin.take()));
        let deadline = Instant::now() + EXIT_PATIENCE;
        for mut srun in self.sruns.drain(..) {
            let _ = timeout_at(deadline, srun.wait()).await;
        }
    }

    async fn start(
        &mut self,
        slurm: &Slurm,
        settings: &Settings,
        mut awaited: BTreeSet<&str>,
        tell: impl Fn(String) + 'static,
    ) -> Result<()> {
        let recipient = Recipient::new()?;
        let mut task: Vec<_> = slurm.arguments.iter().map(OsString::from).collect();
        task.extend([settings.daemon.0.clone(), task::FLAG.into(), recipient.public_key().into()]);
        task.extend(slurm.ports.map(|number| number.to_string().into()));
        let mut parts = Vec::new();
        for component in allocation::components().await? {
            let names = component.nodes.iter().map(|node| node.name.as_str());
            let names: Vec<_> = names.filter(|name| awaited.contains(name)).collect();
            parts.extend((!names.is_empty()).then_some((component, names)));
        }
        // When srun is killed, a process that it keeps for the purpose cancels the step.
        let mut command = srun::command(&parts, &task, settings.tolerance.is_some()).await?;
        let mut srun = agent::spawn(command.kill_on_drop(true))?;
        let streams = srun.stdout.take().zip(srun.stderr.take()).context("srun has no standard streams")?;
        let (mut stdout, mut stderr) = (BufReader::new(streams.0), BufReader::new(streams.1));

        let (mut contacts, mut complaints) = (HashMap::new(), Vec::new());
        let gather = async {
            while !awaited.is_empty() {
                let next = timeout(settings.timeout, next_announcement(&mut stdout)).await;
                let Some(Announcement { node, address, envelope }) =
                    next.map_err(|_| late(&awaited, settings.timeout))??
                else {
                    bail!("srun has ended");
                };
                awaited.remove(node.as_str());
                contacts.insert(node, Contact { address, secret: recipient.open(&envelope)? });
            }
            Ok(())
        };
        let listen = async {
            while let Some(line) = read_line(&mut stderr).await {
                // What a node says explains more than srun's news of its failure, and may come after that.
                complaints.push(line.trim().to_owned());
                complaints.sort_by_key(|line: &String| line.starts_with("srun:"));
                complaints.truncate(SHOWN);
            }
            std::future::pending().await
        };
        let gathered = tokio::select! {
            biased;
            never = listen => never,
            gathered = gather => gathered,
        };
        if let Err(error) = gathered {
            return Err(if complaints.is_empty() {
                error
            } else {
                anyhow!(complaints.join(" ")).context(error)
            });
        }

        spawn_local(async move { tokio::io::copy(&mut stdout, &mut tokio::io::sink()).await });
        spawn_local(async move {
            while let Some(line) = read_line(&mut stderr).await {
                tell(line.trim().to_owned());
            }
        });
        self.contacts.extend(contacts);
        self.sruns.push(srun);
        Ok(())
    }
}

async fn next_announcement(stdout: &mut (impl AsyncBufRead + Unpin)) -> Result<Option<Announcement>> {
    while let Some(line) = read_line(stdout).await {
        if let Some(announcement) = Announcement::parse(&line)? {
            return Ok(Some(announcement));
        }
    }
    Ok(None)
}

fn late(awaited: &BTreeSet<&str>, limit: Duration) -> anyhow::Error {
    let names = awaited.iter().take(SHOWN).copied().collect::<Vec<_>>().join(", ");
    let more = if awaited.len() > SHOWN { " and others" } else { "" };
    anyhow!(
        "no answer from {names}{more} in {} s; if Slurm is only slow, raise plm_base_timeout",
        limit.as_secs()
    )
}
