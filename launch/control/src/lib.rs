//! The messages between a rank and the supervisor that started it on its host.
//!
//! A rank finds a [`ContactInfo`] in its environment, connects to the socket that it names, and sends a
//! [`Hello`]. From then on the rank sends [`Request`]s, and the supervisor speaks only to reply. In a job that
//! tolerates failures, a second connection brings the rank [`news`].

#![forbid(unsafe_code)]

mod contact;
pub mod frame;
pub mod launcher_request;
pub mod news;
pub mod noise;
pub mod note;
pub mod params;

pub use ferry_mca::NodeMap;
use ferry_mca::job::Runs;
use serde::{Deserialize, Serialize};
pub use serde_bytes::ByteBuf;

pub use crate::contact::{ContactError, ContactInfo};

/// The release, and a number to raise when any message changes. Both ends must agree on it.
pub const VERSION: &str = concat!(env!("CARGO_PKG_VERSION"), "+7");

/// The environment variable in which a rank finds the installation of its mpirun.
pub const PREFIX_VARIABLE: &str = "FERRY_PREFIX";

/// With `=RANK`, the argument that makes mpirun print the stack that is on its standard input.
pub const BACKTRACE_FLAG: &str = "--backtrace-of";

/// The most bytes that one rank may publish.
pub const MAX_MODEX_ENTRY: usize = 64 << 10;

/// A process's claim to be a rank.
#[derive(Debug, Serialize, Deserialize)]
pub struct Hello {
    /// From [`ContactInfo::token`].
    pub token: u128,
    /// From [`ContactInfo::rank`].
    pub rank: u32,
    /// What the connection is for.
    pub purpose: Purpose,
}

/// What a connection to the supervisor carries.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Purpose {
    /// The rank's [`Request`]s and their replies.
    Session,
    /// One [`launcher_request::LauncherRequest`] and its answer.
    LauncherRequest,
    /// All the [`news::News`] since the rank was welcomed.
    News,
}

/// What a rank tells or asks its supervisor.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub enum Request {
    /// Publishes a modex entry and a list of transports. [`Reply::Exchanged`] follows once every rank has done so.
    Exchange(ByteBuf, String),
    /// Asks for a rank's modex entry from the latest exchange.
    ModexEntry(u32),
    /// Shows a warning.
    Warn(String),
    /// Tells something of the program.
    Note(note::Note),
    /// The stack of a process that is about to die, as [`note::Frame::read_all`] takes it.
    Crash(ByteBuf),
    /// Says whether MPI is in use.
    Active(bool),
    /// Ends the job. The supervisor closes the connection when the rank may exit.
    Abort {
        /// The error code.
        status: i32,
        /// The reason, for the user.
        cause: String,
    },
    /// Has every member of a communicator told that it is revoked.
    Revoke(news::Revocation),
    /// Says that a transport cannot reach a process, and why.
    Unreachable(news::Span, String),
    /// Says that the rank has begun to shut down.
    Finishing,
}

/// The supervisor's answer to a [`Hello`] or a [`Request`].
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub enum Reply {
    /// The process is now the rank that it claimed.
    Welcome(Welcome),
    /// A live process holds that rank, so this one merely inherited its environment.
    Taken,
    /// Every rank has published its modex entry. These are their lists of transports.
    Exchanged(Runs),
    /// The modex entry that was asked for, if there is one.
    ModexEntry(Option<ByteBuf>),
}

/// What a rank needs to know of its job.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Welcome {
    /// Tells this job from others.
    pub job: u64,
    /// Which of the command line's programs the rank runs.
    pub app_number: u32,
    /// Whether the host has more ranks than processors for them.
    pub crowded: bool,
    /// Where every rank runs.
    pub node_map: NodeMap,
    /// The slots on all of mpirun's hosts.
    pub universe: u32,
    /// For a job that was spawned, the ID of that spawn.
    pub parent: Option<u64>,
    /// What the rank is to look out for.
    pub watch: note::Watch,
    /// If the job tolerates failures, a number that all of this mpirun's jobs share.
    pub tolerance: Option<u64>,
}

/// The exit status for an abort's error code: its low byte, unless that would turn failure into success.
pub fn exit_status(code: i32) -> u8 {
    if code != 0 && code as u8 == 0 { 1 } else { code as u8 }
}
