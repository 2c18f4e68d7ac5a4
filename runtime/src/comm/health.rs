//! Whether what a set of processes do together can still succeed.
//!
//! It cannot once one of them has failed, or their communicator is revoked. Each of the others hears of that sooner or
//! later, so each may give up on its own. The first wait that finds out closes the contexts, which fails every message
//! that is waited for.

use std::rc::Rc;

use ferry_core::PeerId;
use ferry_core::pml::Envelope;

use super::{Channel, Comm, Context};
use crate::engine::task::when;
use crate::engine::{Engine, InFlight};
use crate::error::{Error, ErrorClass, Result};
use crate::group::Group;

#[derive(Clone)]
pub(crate) struct Health {
    engine: &'static Engine,
    groups: [Rc<Group>; 2],
    /// That of the communicator whose revocation ends it.
    revocable: Context,
    context: Context,
    channels: &'static [Channel],
}

impl Comm {
    /// That of its collectives and constructors. In a window's or a file's copy, it is that of every message.
    pub(crate) fn health(&self) -> Health {
        let channels =
            if self.is_private { &Channel::ALL[..] } else { &[Channel::Collective, Channel::Internal] };
        let (groups, context) = ([self.group.clone(), self.peers.clone()], self.context());
        Health { engine: self.engine, groups, revocable: context, context, channels }
    }

    /// As [`Health::check`], but quick unless there has been news.
    #[inline(always)]
    pub(crate) fn check(&self) -> Result<()> {
        if self.healthy_at.get() == self.engine.faults.epoch() { Ok(()) } else { self.examine() }
    }

    #[cold]
    #[inline(never)]
    fn examine(&self) -> Result<()> {
        self.health().check().map(|()| self.healthy_at.set(self.engine.faults.epoch()))
    }
}

impl Health {
    /// That of processes which meet in a `context` of their own, perhaps on behalf of a communicator.
    pub(super) fn of_group(
        engine: &'static Engine,
        group: Rc<Group>,
        context: Context,
        parent: Option<&Comm>,
    ) -> Self {
        let revocable = parent.map_or(context, Comm::context);
        Self { engine, groups: [group.clone(), group], revocable, context, channels: &[Channel::Internal] }
    }

    #[inline]
    pub fn check(&self) -> Result<()> {
        let Some(error) = self.engine.faults.any().then(|| self.fault()).flatten() else { return Ok(()) };
        self.channels.iter().for_each(|&channel| self.engine.close_context(self.context.on(channel)));
        Err(error)
    }

    /// Waits for a message in one of its contexts.
    pub async fn finish(&self, message: &InFlight) -> Result<()> {
        when(|waker| {
            if message.is_pending() {
                waker.watch(message.operation());
                // The message then fails, at once or soon.
                let _ = self.check();
            }
            (!message.is_pending()).then_some(())
        })
        .await;
        if message.has_failed() { Err(self.failure()) } else { Ok(()) }
    }

    /// Waits for them all, whichever of them fail.
    pub async fn finish_all(&self, messages: impl IntoIterator<Item = InFlight>) -> Result<()> {
        let mut result = Ok(());
        for message in messages {
            result = result.and(self.finish(&message).await);
        }
        result
    }

    /// Receives a message that may have any length but 0, for which it polls.
    pub async fn receive(&self, from: Envelope) -> Result<Vec<u8>> {
        let found = when(|waker| {
            waker.poll_again();
            self.check().map(|()| self.engine.pml().probe(&from, true)).transpose()
        });
        let bytes = self.engine.recv_found(found.await?).await;
        if bytes.is_empty() { Err(self.failure()) } else { Ok(bytes) }
    }

    /// Why one of its messages has failed.
    #[cold]
    fn failure(&self) -> Error {
        self.check().err().unwrap_or_else(|| Error::new(ErrorClass::ProcFailed, "a process has failed"))
    }

    #[cold]
    fn fault(&self) -> Option<Error> {
        let faults = &self.engine.faults;
        if faults.is_revoked(self.revocable.on(Channel::PointToPoint)) {
            return Some(revoked());
        }
        let first = *faults.failed(|peer| self.groups.iter().any(|group| group.has(peer))).first()?;
        Some(failed(&self.groups[0], &self.groups[1], first))
    }
}

pub(super) fn revoked() -> Error {
    Error::new(ErrorClass::Revoked, "a rank has revoked the communicator, window or file")
}

/// The error for `peer`, which is in the `local` or the `remote` group.
pub(super) fn failed(local: &Group, remote: &Group, peer: PeerId) -> Error {
    let cause = match (local.rank_of(peer), remote.rank_of(peer)) {
        (Some(rank), _) => format!("rank {rank} has failed"),
        (_, Some(rank)) => format!("rank {rank} of the remote group has failed"),
        _ => "a rank has failed that may have been the sender".into(),
    };
    Error::new(ErrorClass::ProcFailed, cause)
}
