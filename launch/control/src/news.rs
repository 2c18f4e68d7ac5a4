//! What mpirun tells the ranks of a job that tolerates failures, and what they tell it.
//!
//! mpirun alone says that a process has failed, and only once that process is dead or has been fenced off.

use ferry_core::ProcessName;
use serde::{Deserialize, Serialize};

/// Consecutive ranks of one job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct Span {
    pub job: u64,
    pub first: u32,
    pub count: u32,
}

/// What comes unasked, on a connection of its own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum News {
    /// These processes have failed.
    Failed(Vec<Span>),
    /// These have begun to shut down. That is told only once something has failed or been revoked.
    Finishing(Vec<Span>),
    /// These contexts are revoked.
    Revoked(Vec<u64>),
}

/// A communicator that is being revoked.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Revocation {
    /// Its contexts.
    pub contexts: Vec<u64>,
    /// Who is to hear of it.
    pub members: Vec<Span>,
}

impl Span {
    /// The fewest spans that have these processes in this order.
    pub fn cover(names: impl IntoIterator<Item = ProcessName>) -> Vec<Self> {
        let mut spans = Vec::<Self>::new();
        for name in names {
            match spans.last_mut() {
                Some(last) if (last.job, last.first + last.count) == (name.job, name.rank) => last.count += 1,
                _ => spans.push(name.into()),
            }
        }
        spans
    }

    /// Its processes.
    pub fn names(self) -> impl Iterator<Item = ProcessName> {
        (self.first..self.first.saturating_add(self.count))
            .map(move |rank| ProcessName { job: self.job, rank })
    }
}

impl From<ProcessName> for Span {
    fn from(ProcessName { job, rank }: ProcessName) -> Self {
        Self { job, first: rank, count: 1 }
    }
}
