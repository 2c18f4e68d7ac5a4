//! What a process asks of mpirun as a whole. An answer may be long in coming, so each launcher request has a
//! connection of its own.

use std::ffi::OsString;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

/// The argument with which a process that has no mpirun starts one to run its launcher requests. That mpirun
/// writes a [`ContactInfo`](crate::ContactInfo), as text in a frame, to the socket that is its standard input.
/// The process answers with one byte when it finalizes.
pub const SERVE_FLAG: &str = "--serve";

/// The bytes that were asked for, if any, or why the launcher request failed.
pub type Answer = Result<ByteBuf, String>;

/// One request.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum LauncherRequest {
    /// Starts a job. Whether it came up shows when its parent swaps.
    Spawn(Spawn),
    /// Gives a message to the other side of a spawn, and gets that side's. Once both have
    /// given their `last`, the spawn has succeeded, and a failure of the new job ends every job.
    Swap {
        id: u64,
        message: ByteBuf,
        last: bool,
    },
    Publish {
        service: ByteBuf,
        port: ByteBuf,
    },
    Unpublish {
        service: ByteBuf,
        port: ByteBuf,
    },
    Lookup {
        service: ByteBuf,
    },
}

/// A job to start.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Spawn {
    /// A number that no other spawn has, which the new ranks find in [`Welcome::parent`](crate::Welcome).
    pub id: u64,
    /// The parent's working directory, if it still exists.
    pub directory: Option<OsString>,
    /// In rank order; never empty.
    pub programs: Vec<SpawnProgram>,
    /// How long the new ranks may take to meet their parent.
    pub timeout: Option<Duration>,
}

/// One program of such a job.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SpawnProgram {
    /// The program and its arguments; never empty.
    pub command: Vec<OsString>,
    /// How many ranks run it.
    pub ranks: u32,
    /// What its info keys say, as flags of mpirun's.
    pub flags: Vec<OsString>,
}
