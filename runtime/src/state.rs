//! Whether the world model has started or ended, and at which level of thread support.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, ThreadId};

use crate::error::{Error, ErrorClass, Result, abi_enum, bail};

abi_enum! {
    /// How a program uses threads.
    ThreadLevel {
        Single = THREAD_SINGLE,
        Funneled = THREAD_FUNNELED,
        Serialized = THREAD_SERIALIZED,
        Multiple = THREAD_MULTIPLE,
    } else Arg, "{} is not a level of thread support"
}

impl ThreadLevel {
    /// The level that has this name in an info object.
    pub(crate) fn from_name(name: &str) -> Result<Self> {
        let Some(&level) = Self::ALL.iter().find(|level| level.name().eq_ignore_ascii_case(name)) else {
            let names: Vec<_> = Self::ALL.iter().map(|level| level.name()).collect();
            bail!(InfoValue, "\"{name}\" is not one of {}", names.join(", "));
        };
        Ok(level)
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Single => "MPI_THREAD_SINGLE",
            Self::Funneled => "MPI_THREAD_FUNNELED",
            Self::Serialized => "MPI_THREAD_SERIALIZED",
            Self::Multiple => "MPI_THREAD_MULTIPLE",
        }
    }
}

// These are outside the runtime because any thread may ask about them, whatever the level.
static STARTED: OnceLock<(ThreadLevel, ThreadId)> = OnceLock::new();
static FINALIZED: AtomicBool = AtomicBool::new(false);

/// `MPI_Initialized`.
pub fn is_initialized() -> bool {
    STARTED.get().is_some()
}

/// `MPI_Finalized`.
pub fn is_finalized() -> bool {
    FINALIZED.load(Ordering::Acquire)
}

/// `MPI_Query_thread`.
pub fn query_thread() -> Result<ThreadLevel> {
    Ok(STARTED.get().ok_or_else(not_running)?.0)
}

/// Whether the world model lets several threads be in MPI at once.
pub(crate) fn is_thread_multiple() -> bool {
    query_thread().is_ok_and(|level| level == ThreadLevel::Multiple)
}

/// `MPI_Is_thread_main`.
pub fn is_thread_main() -> Result<bool> {
    Ok(STARTED.get().ok_or_else(not_running)?.1 == thread::current().id())
}

/// The error for a call that needs MPI to be running.
#[cold]
pub(crate) fn not_running() -> Error {
    let cause = if is_finalized() { "MPI_Finalize has been called" } else { "MPI_Init has not been called" };
    Error::new(ErrorClass::Other, cause)
}

pub(crate) fn set_initialized(level: ThreadLevel) {
    STARTED.get_or_init(|| (level, thread::current().id()));
}

pub(crate) fn set_finalized() {
    FINALIZED.store(true, Ordering::Release);
}
