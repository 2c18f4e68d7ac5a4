//! Why a job ended early, in the user's terms.

use std::time::Duration;

use super::job::FIRST;
use crate::message::{Cause, Phase};
use crate::system::describe_signal;

/// As Open MPI's mpirun has it: `ETIMEDOUT`.
const TIMED_OUT: u8 = 110;

/// How long other ranks get to print their own complaints before they are stopped.
const SETTLE: Duration = Duration::from_millis(100);

/// After `MPI_Finalize` nobody waits for the rank that failed, and the rest are about to finish.
const SETTLE_FINALIZED: Duration = Duration::from_secs(2);

pub enum Failure {
    Rank {
        job: u32,
        rank: u32,
        host: String,
        cause: Cause,
    },
    /// mpirun itself got this signal.
    Interrupted(i32),
    TimedOut(Duration),
    /// The reader of mpirun's output has gone, as `head` does.
    OutputClosed,
    /// The process that started this mpirun for its launcher requests has died, which its own launcher or shell reports.
    SingletonParentDied,
    /// Every rank of a job that tolerates failures has failed. This is the status of the first.
    NoSurvivor(u8),
    Other(String),
}

impl Failure {
    /// mpirun's exit status.
    pub fn status(&self) -> u8 {
        match self {
            Self::Rank { cause, .. } => match *cause {
                Cause::NotStarted { status, .. } => status,
                Cause::Aborted { code, .. } => ferry_control::exit_status(code),
                Cause::Killed { signal } => 128 + signal as u8,
                Cause::Exited { status, .. } => status.max(1),
                Cause::Vanished | Cause::Absent => 1,
            },
            Self::Interrupted(signal) => 128 + *signal as u8,
            Self::NoSurvivor(status) => *status,
            Self::TimedOut(_) => TIMED_OUT,
            Self::OutputClosed => 128 + libc::SIGPIPE as u8,
            Self::SingletonParentDied | Self::Other(_) => 1,
        }
    }

    pub fn message(&self) -> Option<String> {
        Some(match self {
            Self::Rank { job: FIRST, rank, host, cause } => {
                format!("rank {rank} on {host} {}", describe(cause))
            }
            Self::Rank { rank, host, cause, .. } => {
                format!("spawned rank {rank} on {host} {}", describe(cause))
            }
            Self::Interrupted(signal) => format!("ended the job on {}", describe_signal(*signal)),
            Self::TimedOut(limit) => format!("ended the job at its time limit of {} s", limit.as_secs()),
            Self::NoSurvivor(_) => "no rank has lived to call MPI_Finalize".into(),
            Self::OutputClosed | Self::SingletonParentDied => return None,
            Self::Other(message) => message.clone(),
        })
    }

    /// How long to let the other ranks run on.
    pub fn delay(&self) -> Duration {
        match self {
            Self::Rank { cause: Cause::Exited { phase: Phase::Finalized, .. }, .. } => SETTLE_FINALIZED,
            Self::Rank { .. } => SETTLE,
            _ => Duration::ZERO,
        }
    }

    /// The signal that tells the ranks to end.
    pub fn signal(&self) -> i32 {
        if let Self::Interrupted(signal) = self { *signal } else { libc::SIGTERM }
    }

    /// Whether this, though heard of second, is likely to be the cause of `first`.
    ///
    /// A rank that sees its peer die aborts, and may be quicker about it than the peer's supervisor.
    pub fn explains(&self, first: &Self) -> bool {
        let died = match self {
            Self::Rank { cause, .. } => {
                matches!(cause, Cause::Killed { .. } | Cause::Exited { phase: Phase::Active, .. })
            }
            Self::Other(_) => true,
            _ => false,
        };
        died && matches!(first, Self::Rank { cause: Cause::Aborted { .. }, .. })
    }
}

fn describe(cause: &Cause) -> String {
    match cause {
        Cause::NotStarted { reason, .. } => format!("did not start: {reason}"),
        Cause::Aborted { reason, .. } => format!("aborted the job: {reason}"),
        Cause::Killed { signal: libc::SIGKILL } => {
            format!("was killed by {}, as happens when memory runs out", describe_signal(libc::SIGKILL))
        }
        Cause::Killed { signal } => format!("was killed by {}", describe_signal(*signal)),
        Cause::Exited { status, phase: Phase::Active } => {
            format!("exited with status {status} without calling MPI_Finalize")
        }
        Cause::Exited { status, .. } => format!("exited with status {status}"),
        Cause::Vanished => "lost its MPI process, which ended without calling MPI_Finalize".to_owned(),
        Cause::Absent => "exited without calling MPI_Init, while other ranks wait for it there".to_owned(),
    }
}
