//! Starts the processes of one check, keeps them in step, and collects what they find.

use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use ferry_control::frame;

use crate::checks::Check;
use crate::protocol::{self, Finding, Order, Report, Setup, Subject};

/// How long processes get to say where they are stuck.
const EXPLAINING: Duration = Duration::from_secs(3);

/// What is the same for every check.
pub struct Team {
    pub subject: Subject,
    pub settings: Vec<(String, String)>,
    /// For each host, the words that run a program there. None means this host.
    pub launchers: Vec<Vec<String>>,
    pub timeout: Duration,
}

/// Where the processes run.
#[derive(Clone, Copy)]
pub enum Layout {
    /// One process, which is its own peer.
    Alone,
    /// On this many hosts, in turn.
    Hosts(u32),
    /// On this host, but each is told that it has a host of its own.
    Apart,
}

/// Each rank's finding, or what went wrong.
pub type Verdict = Result<Vec<Finding>, Vec<String>>;

/// The running processes, by rank. Dropping it ends them.
struct Processes {
    children: Vec<Child>,
    /// A rank, and its report or `None` once it has gone.
    reports: Receiver<(usize, Option<Report>)>,
}

impl Team {
    /// Runs a check or, with `None`, a survey.
    pub fn run(&self, check: Option<&Check>, layout: Layout) -> Result<Verdict> {
        let ranks = check.map_or(2, |check| check.ranks);
        let hosts: Vec<u32> = match layout {
            Layout::Alone => vec![0],
            Layout::Hosts(count) => (0..ranks).map(|rank| rank % count).collect(),
            Layout::Apart => (0..ranks).collect(),
        };
        let job = RandomState::new().hash_one(std::process::id());
        let (sender, reports) = mpsc::channel();
        let mut processes = Processes { children: Vec::new(), reports };
        for (rank, &host) in hosts.iter().enumerate() {
            processes.children.push(self.spawn(rank, host, sender.clone())?);
            let setup = Setup {
                subject: self.subject.clone(),
                settings: self.settings.clone(),
                check: check.map(|check| check.name.into()),
                job,
                rank: rank as u32,
                hosts: hosts.clone(),
            };
            processes.tell(rank, &Order::Begin(setup));
        }
        Ok(processes.follow(self.timeout))
    }

    fn spawn(&self, rank: usize, host: u32, reports: Sender<(usize, Option<Report>)>) -> Result<Child> {
        let program = std::env::current_exe()?;
        let mut command = match self.launchers.get(host as usize).and_then(|words| words.split_first()) {
            None => Command::new(program),
            Some((launcher, arguments)) => {
                let mut command = Command::new(launcher);
                command.args(arguments).arg(program);
                command
            }
        };
        let spawned = command.arg("--rank").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut child = spawned.with_context(|| format!("cannot run {}", command.get_program().display()))?;
        let mut output = child.stdout.take().context("the process has no output")?;
        std::thread::spawn(move || {
            // Nobody listens once the check is over.
            while let Ok(report) = frame::read(&mut output) {
                let _ = reports.send((rank, Some(report)));
            }
            let _ = reports.send((rank, None));
        });
        Ok(child)
    }
}

impl Processes {
    fn follow(&mut self, timeout: Duration) -> Verdict {
        let deadline = Instant::now() + timeout;
        let count = self.children.len();
        let mut shares = vec![None; count];
        let mut findings: Vec<Option<Finding>> = (0..count).map(|_| None).collect();
        while findings.iter().any(Option::is_none) {
            let Some((rank, report)) = self.next_report(deadline) else {
                let mut faults = vec![format!("no result after {} s", timeout.as_secs())];
                faults.extend(self.explanations(findings.iter().map(Option::is_none).collect()));
                return Err(faults);
            };
            match report {
                Some(Report::Share(bytes)) => shares[rank] = Some(bytes),
                Some(Report::Ended(finding)) => findings[rank] = Some(finding),
                Some(Report::Failed(fault)) => return Err(vec![format!("rank {rank}: {fault}")]),
                None if findings[rank].is_none() => return Err(vec![self.cause_of_death(rank)]),
                None | Some(Report::Stuck(_)) => {}
            }
            if shares.iter().all(Option::is_some) {
                let order = Order::Shared(shares.iter_mut().filter_map(Option::take).collect());
                (0..count).for_each(|rank| self.tell(rank, &order));
            }
        }
        Ok(findings.into_iter().flatten().collect())
    }

    /// Asks each rank that is still `running` what it is waiting for.
    fn explanations(&mut self, mut running: Vec<bool>) -> Vec<String> {
        (0..running.len()).for_each(|rank| self.tell(rank, &Order::Explain));
        let deadline = Instant::now() + EXPLAINING;
        let mut explanations = Vec::new();
        while running.contains(&true)
            && let Some((rank, report)) = self.next_report(deadline)
        {
            match report {
                Some(Report::Stuck(Some(text)) | Report::Failed(text)) => {
                    explanations.push(format!("rank {rank}: {text}"))
                }
                Some(Report::Share(_)) => continue,
                _ => {}
            }
            running[rank] = false;
        }
        explanations.sort();
        explanations
    }

    fn cause_of_death(&mut self, rank: usize) -> String {
        let child = &mut self.children[rank];
        // If it only closed its output, the end of its input ends it.
        drop(child.stdin.take());
        let status = child.wait().map_or_else(|error| error.to_string(), |status| status.to_string());
        format!("rank {rank}: the process died ({status})")
    }

    fn next_report(&self, deadline: Instant) -> Option<(usize, Option<Report>)> {
        self.reports.recv_timeout(deadline.checked_duration_since(Instant::now())?).ok()
    }

    fn tell(&mut self, rank: usize, order: &Order) {
        // A process that cannot be told has died, which the end of its output shows.
        let _ = self.children[rank].stdin.as_mut().map(|input| protocol::write(input, order));
    }
}

impl Drop for Processes {
    fn drop(&mut self) {
        // Both fail only for a process that is gone already.
        self.children.iter_mut().for_each(|child| drop(child.kill()));
        self.children.iter_mut().for_each(|child| drop(child.wait()));
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Alone => write!(f, "within one process"),
            Self::Hosts(1) => write!(f, "between processes on one host"),
            Self::Hosts(count) => write!(f, "between processes on {count} hosts"),
            Self::Apart => write!(f, "between processes that pose as separate hosts"),
        }
    }
}
