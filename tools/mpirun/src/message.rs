//! What the head and the supervisors say to each other.
//!
//! These cross between hosts, so a change here needs a new [`ferry_control::VERSION`].

use std::ffi::OsString;
use std::time::Duration;

use ferry_control::launcher_request::{Answer, LauncherRequest};
use ferry_control::news::{News, Revocation, Span};
use ferry_control::note::{Note, Watch};
use ferry_control::{ByteBuf, NodeMap};
use serde::{Deserialize, Serialize};

use crate::placement::Machine;

/// From the head to a host.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Order {
    /// Answer with [`Report::Machine`], which is to have the small caches too if this is set.
    Survey(bool),
    /// Start your share of this job.
    Start(Box<JobSpec>),
    /// One host's part of an exchange, which is complete once every rank's modex entry has come.
    ModexEntries(Vec<ModexEntry>),
    /// Standard input, answered with [`Report::InputTaken`]. No bytes mean its end.
    Input(ByteBuf),
    /// This many bytes of your output have been dealt with, so you may send as many more.
    OutputTaken(u32),
    /// Send this signal to every rank.
    Signal(i32),
    /// Send this signal to every rank, and kill those that outlast [`JobSpec::grace`].
    Stop(i32),
    /// The answer to the [`Report::LauncherRequest`] that had this number.
    Answer(u64, Answer),
    /// Tell this to every rank.
    News(News),
    /// Tell this to the ranks that it concerns.
    Revoke(Revocation),
    /// Make sure that this rank is dead, for this reason, and report that it has [died](Report::Died).
    Fence(u32, String),
}

/// From a host to the head.
#[derive(Debug, Serialize, Deserialize)]
pub enum Report {
    Machine(Box<Machine>),
    /// A rank has begun the exchange with this number, counting from 1.
    Exchanging(u32),
    /// Every rank on the host has published its modex entry.
    ModexEntries(Vec<ModexEntry>),
    Output {
        rank: u32,
        stream: Stream,
        bytes: ByteBuf,
    },
    /// A rank has taken this many chunks of input.
    InputTaken(u64),
    /// A rank, and its launcher request with a number of the host's choice.
    LauncherRequest(u32, u64, LauncherRequest),
    /// A line that the user asked for.
    Notice(String),
    Warning(String),
    /// What a rank has told of the program.
    Note(u32, Note),
    Failed {
        rank: u32,
        cause: Cause,
    },
    /// The rank is gone and all its output has been sent. It took part in this many exchanges.
    Ended {
        rank: u32,
        exchanges: u32,
        /// Its exit status as a shell would give it, if it ran.
        status: Option<u8>,
    },
    /// The host can run no ranks, and nothing more will come from it. The text names it.
    Lost(String),
    /// In a job that tolerates failures, the rank's MPI process is no more. The cause may follow as a failure.
    Died(u32),
    /// A rank has begun to shut down.
    Finishing(Span),
    Revoke(Revocation),
    /// A rank cannot reach a process, for this reason.
    Unreachable(u32, Span, String),
}

/// A rank, with the addresses and the list of transports that it published.
pub type ModexEntry = (u32, (ByteBuf, String));

/// An environment variable's name and value.
pub type Variable = (OsString, OsString);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Stream {
    Out,
    Err,
}

/// How a rank failed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Cause {
    NotStarted {
        status: u8,
        reason: String,
    },
    Aborted {
        code: i32,
        reason: String,
    },
    Killed {
        signal: i32,
    },
    Exited {
        status: u8,
        phase: Phase,
    },
    /// The MPI process went away without finalizing, but the wrapper that ran it lives on.
    Vanished,
    /// The rank ended well, but others wait for it in an exchange.
    Absent,
}

/// How far a rank has got with MPI.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Phase {
    #[default]
    Unused,
    Active,
    Finalized,
}

/// A job, as every host sees it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct JobSpec {
    pub id: u64,
    pub node_map: NodeMap,
    /// Each program, with the rank after its last.
    pub programs: Vec<(Program, u32)>,
    /// mpirun's working directory, if it still exists.
    pub directory: Option<OsString>,
    /// What ranks on other hosts take from mpirun's environment.
    pub environment: Vec<Variable>,
    /// Each way in which a host's ranks are bound, and which of them each host has.
    pub bindings: (Vec<Bindings>, Vec<u32>),
    pub start: Start,
    pub stdin: Stdin,
    /// Whether mpirun's standard output is a terminal, so that the ranks' should be too.
    pub terminal: bool,
    pub grace: Duration,
    /// How many ranks of other jobs each host runs.
    pub load: Vec<u32>,
    /// The slots on all of mpirun's hosts.
    pub universe: u32,
    /// For a job that is spawned, the ID of that spawn.
    pub parent: Option<u64>,
    pub watch: Watch,
    /// As in [`ferry_control::Welcome`].
    pub tolerance: Option<u64>,
}

impl JobSpec {
    /// The value that a rank of `program` is to have for a variable.
    pub fn variable(&self, program: &Program, name: &str) -> Option<OsString> {
        let given = self.variables(program).rfind(|(given, _)| given == name);
        let value = given.map(|(_, value)| value.clone()).or_else(|| std::env::var_os(name));
        value.filter(|_| !program.unset.iter().any(|unset| unset == name))
    }

    /// What to set for a rank of `program`. Of two with one name, the later wins.
    pub fn variables<'a>(
        &'a self,
        program: &'a Program,
    ) -> impl DoubleEndedIterator<Item = &'a Variable> + Clone {
        let is_wanted = |(name, _): &&Variable| program.only.as_ref().is_none_or(|only| only.contains(name));
        self.environment.iter().filter(is_wanted).chain(&program.variables)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Program {
    /// The program and its arguments; never empty.
    pub command: Vec<OsString>,
    pub directory: Option<OsString>,
    pub search_path: Option<OsString>,
    /// From the command line. Of two with one name, the later wins.
    pub variables: Vec<Variable>,
    pub unset: Vec<OsString>,
    /// If it is set, the only variables to take from [`JobSpec::environment`].
    pub only: Option<Vec<OsString>>,
}

/// Who reads mpirun's standard input, and how.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Stdin {
    Nobody,
    /// The rank is mpirun's own child, and is given the descriptor.
    Inherited(u32),
    /// It reaches the rank as [`Order::Input`].
    Forwarded(u32),
    /// It reaches every rank so.
    Everyone,
}

/// How one host is to bind its ranks.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Bindings {
    /// The kernel's numbers for the CPUs of each; `None` leaves it unbound.
    pub cpus: Vec<Option<Vec<u32>>>,
    /// Whether that puts more ranks on some CPUs than there are of them.
    pub shared: bool,
}

/// What else the flags say about starting each rank.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Start {
    pub memory: Option<MemoryPolicy>,
    pub gpus_each: Option<u8>,
    /// The words that go before the program.
    pub agent: Vec<OsString>,
    pub windows: Option<Windows>,
    pub index_argv: bool,
    /// Whether standard error is the same pipe as standard output.
    pub merge: bool,
    pub show_pids: bool,
}

/// The value of `--membind`, with its NUMA nodes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum MemoryPolicy {
    FirstTouch,
    Bind(Vec<u32>),
    Interleave(Vec<u32>),
}

/// The value of `--xterm`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Windows {
    /// `None` means all.
    pub ranks: Option<Vec<u32>>,
    /// Whether a window outlasts its program.
    pub hold: bool,
}
