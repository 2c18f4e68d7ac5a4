//! Fault tolerance: revoking a communicator, listing and acknowledging its failures, agreeing and shrinking.

use std::rc::Rc;

use ferry_core::PeerId;
use ferry_core::pml::{Envelope, Operation, Rx, State};

use super::agreement::{Decision, Vote};
use super::registry::handle_or_null;
use super::{Channel, Comm, Context, health};
use crate::constants::ANY_SOURCE;
use crate::engine::request::{Owner, Request};
use crate::error::{Error, Result, bail};
use crate::group::Group;
use crate::handle::Handle;
use crate::status::Status;

impl Comm {
    /// `MPIX_Comm_revoke`.
    pub fn revoke(&self) -> Result<()> {
        self.engine.revoke(Channel::ALL.map(|channel| self.context().on(channel)).into(), self.everyone())
    }

    /// `MPIX_Comm_is_revoked`.
    #[inline]
    pub fn is_revoked(&self) -> bool {
        self.engine.faults.is_revoked(self.context().on(Channel::PointToPoint))
    }

    /// `MPIX_Comm_get_failed`. Each later group starts with the same members.
    pub fn failed(&self) -> Rc<Group> {
        self.group.derive(self.failed_members())
    }

    /// `MPIX_Comm_ack_failed`: acknowledges the first `count` of those, and returns how many are acknowledged.
    pub fn acknowledge(&self, count: i32) -> Result<i32> {
        let Ok(count) = usize::try_from(count) else {
            bail!(Arg, "the number to acknowledge, {count}, is negative")
        };
        self.acknowledged.update(|before| before.max(count.min(self.failed_members().len())));
        Ok(self.acknowledged.get() as i32)
    }

    /// `MPIX_Comm_failure_get_acked`.
    pub fn acknowledged(&self) -> Rc<Group> {
        self.group.derive(self.failed_members().into_iter().take(self.acknowledged.get()))
    }

    /// `MPIX_Comm_agree`. `flag` is set even if there is an error.
    pub fn agree(&self, flag: &mut i32) -> Result<()> {
        let (agreed, result) = self.engine.block_on(self.start_agreement(*flag)?);
        *flag = agreed;
        result
    }

    /// `MPIX_Comm_iagree`. `store` gets the agreed flag just before the request completes.
    pub fn iagree(self: &Rc<Self>, flag: i32, store: impl FnOnce(i32) + 'static) -> Result<Handle<Request>> {
        let (agreement, comm) = (self.start_agreement(flag)?, self.clone());
        self.engine.requests().spawn(async move {
            let (flag, result) = agreement.await;
            store(flag);
            result.map(|()| Status::EMPTY).map_err(|error| comm.blame(error))
        })
    }

    /// `MPIX_Comm_shrink`. An intercommunicator that has lost a whole group gives the null handle.
    pub fn shrink(&self) -> Result<Handle<Self>> {
        let decision = self.engine.block_on(self.decide(0)?);
        handle_or_null(Some(self.survivors(&decision)).filter(|comm| comm.peer_count() != 0))
    }

    /// `MPIX_Comm_ishrink`. Until it completes, the handle names a communicator that reaches nobody.
    pub fn ishrink(self: &Rc<Self>) -> Result<(Handle<Self>, Handle<Request>)> {
        let alone = self.group.select([self.rank]);
        let handle = self.child(Context::fresh(self.engine)?, alone, None, 0).into_handle()?;
        let (decision, comm) = (self.decide(0)?, self.clone());
        let request = self.engine.requests().spawn(async move {
            let smaller = comm.survivors(&decision.await);
            smaller.handle.set(handle);
            comm.registry.table.replace(handle, smaller.into()).map_err(|error| comm.blame(error))?;
            Ok(Status::EMPTY)
        })?;
        Ok((handle, request))
    }

    /// Why a send, a receive or a probe has failed.
    #[cold]
    pub(crate) fn failure_with(&self, peer: PeerId) -> Error {
        if self.is_revoked() { health::revoked() } else { health::failed(&self.group, &self.peers, peer) }
    }

    /// Fails if a probe that has found nothing for `pattern` must not wait.
    #[inline(always)]
    pub(crate) fn check_sender(&self, pattern: &Envelope) -> Result<()> {
        let is_hopeless = || match pattern.source {
            ANY_SOURCE => self.has_unacknowledged_sender(),
            _ => self.engine.faults.has_failed(pattern.peer),
        };
        if self.engine.faults.any() && (self.is_revoked() || is_hopeless()) {
            return Err(self.failure_with(pattern.peer));
        }
        Ok(())
    }

    /// Says whether the operation of a blocking call is over. A receive from any source that a failure interrupts is
    /// made to fail, unless it is matched.
    #[inline(always)]
    pub(crate) fn has_ended(&self, operation: &Operation) -> bool {
        !operation.is_pending() || self.engine.faults.any() && self.fail_if_interrupted(operation)
    }

    /// As [`Owner::interrupts`]. What has come is looked at first, since a program may never acknowledge the failure.
    #[cold]
    pub(super) fn interrupts_receive(&self, operation: &Operation) -> bool {
        let is_wild = operation.is_pending() && operation.envelope().source == ANY_SOURCE;
        // One that outlasts a revocation is matched, and ends by itself.
        let is_interrupted = is_wild && !self.is_revoked() && self.has_unacknowledged_sender();
        if is_interrupted {
            self.engine.pml().progress();
        }
        is_interrupted && operation.is_pending()
    }

    #[cold]
    fn fail_if_interrupted(&self, receive: &Operation) -> bool {
        if self.interrupts_receive(receive) {
            self.engine.pml().cancel(receive);
            if receive.state() == State::Cancelled {
                // SAFETY: it is complete, and is so again at once.
                unsafe { receive.start::<Rx>() }.failed();
            }
        }
        !receive.is_pending()
    }

    fn has_unacknowledged_sender(&self) -> bool {
        self.failed_members().iter().skip(self.acknowledged.get()).any(|&peer| self.peers.has(peer))
    }

    fn failed_members(&self) -> Vec<PeerId> {
        self.engine.faults.failed(|peer| self.group.has(peer) || self.peers.has(peer))
    }

    /// The bitwise and of the flags, which are the remote group's if there is one.
    fn start_agreement(&self, flag: i32) -> Result<impl Future<Output = (i32, Result<()>)> + use<>> {
        let (decision, groups) = (self.decide(flag)?, [self.group.clone(), self.peers.clone()]);
        Ok(async move {
            let Decision { flags, unacknowledged, .. } = decision.await;
            (flags, unacknowledged.map_or(Ok(()), |peer| Err(health::failed(&groups[0], &groups[1], peer))))
        })
    }

    fn decide(&self, flags: i32) -> Result<impl Future<Output = Decision> + use<>> {
        let acknowledged = self.failed_members().into_iter().take(self.acknowledged.get()).collect();
        let vote = Vote { flags, acknowledged, context: Context::fresh(self.engine)?, is_last: false };
        Ok(self.registry.agreements.start(self.team_in(self.context(), 0)?, self.next_agreement(), vote))
    }

    pub(super) fn next_agreement(&self) -> u64 {
        self.agreements_made.replace(self.agreements_made.get() + 1)
    }

    fn survivors(&self, Decision { context, survivors, .. }: &Decision) -> Self {
        let living = |group: &Group| group.derive(survivors.iter().copied().filter(|&peer| group.has(peer)));
        let (group, remote) = (living(&self.group), self.is_inter().then(|| living(&self.peers)));
        let rank = group.rank(self.engine).expect("a process that has been declared dead is killed");
        self.child(*context, group, remote, rank)
    }
}
