//! The order of a file's collective calls, and how its ranks agree on their outcome.

use std::cell::Cell;

use super::File;
use crate::comm::{Team, Words};
use crate::engine::Turns;
use crate::engine::task::polling_until;
use crate::error::{Error, Result, bail};

/// A file's operations that are under way.
///
/// Collective ones take turns in the order in which they were started, which is the same on every
/// rank, so they can all use the same tags.
#[derive(Default)]
pub(super) struct Queue {
    pub collective: Turns,
    /// How many nonblocking independent accesses are incomplete.
    pub independent: Cell<usize>,
}

impl File {
    /// Runs a blocking collective call once all of this process's earlier accesses are complete.
    pub(super) fn together<T>(&self, call: impl AsyncFnOnce() -> T) -> T {
        let turn = self.queue.collective.join();
        self.comm.engine.block_on(async {
            let _turn = turn.await;
            polling_until(|| self.queue.independent.get() == 0).await;
            call().await
        })
    }
}

impl Team {
    /// Waits for every member's result. If any is an error, so are all.
    pub(super) async fn settle<T>(&self, mine: Result<T>) -> Result<T> {
        // A failure is a rank, a code and then the cause's bytes.
        let failure = mine.as_ref().err().map_or_else(Words::new, |error| {
            [self.rank(), error.code()]
                .into_iter()
                .map(i64::from)
                .chain(error.cause().bytes().map(i64::from))
                .collect()
        });
        let first =
            self.combine(failure, |first, later| if first.is_empty() { later } else { first }).await?;
        let [rank, code, cause @ ..] = &first[..] else { return mine };
        let cause: Vec<u8> = cause.iter().map(|&byte| byte as u8).collect();
        mine.and(Err(Error::from_code(
            *code as i32,
            format_args!("on rank {rank}: {}", String::from_utf8_lossy(&cause)),
        )))
    }

    /// As [`settle`](Self::settle), for an argument that must be the same for all.
    pub(super) async fn same(&self, what: &str, mine: Result<i64>) -> Result<()> {
        // No words stand for an error or a difference.
        let words = mine.iter().copied().collect();
        if self.combine(words, |one, other| if one == other { one } else { Words::new() }).await?.is_empty() {
            self.settle(mine).await?;
            bail!(NotSame, "the ranks did not all give the same {what}");
        }
        Ok(())
    }
}
