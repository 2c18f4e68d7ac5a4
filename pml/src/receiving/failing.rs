//! The receiving side of failed peers and closed contexts.

use ferry_core::PeerId;
use ferry_core::pml::{Envelope, Transfer, Tx};

use super::{Protocol, Receives, Waiting};
use crate::peer::{Assembly, Completion, Peers, cost};

impl Receives {
    /// Fails all that needs more of `peer`, which no transport delivers from any longer.
    pub fn fail_from(&mut self, peer: PeerId, assembly: Option<Assembly>) {
        let is_named = |pattern: &Envelope| pattern.source != Envelope::ANY_SOURCE && pattern.peer == peer;
        let mut failing = self.posted.take_all(|receive| is_named(receive.envelope()));
        let begun: Vec<_> =
            self.rendezvous.iter().filter(|(_, it)| it.peer == peer).map(|(id, _)| id).collect();
        failing.extend(begun.into_iter().map(|id| self.rendezvous.remove(id).transfer));
        if let Some(Assembly::Receive { transfer, .. }) = assembly {
            failing.push(transfer);
        }
        self.deferred.forget_all(peer);

        // No message may take the place of one that is lost, so its last words are kept only if all are there.
        let waiting = self.all_unexpected().select(|_, waiting| waiting.arrival.peer == peer);
        let are_all_whole =
            failing.is_empty() && waiting.iter().all(|&(id, _)| self.unexpected.get(id).is_whole());
        for (id, is_claimed) in waiting.into_iter().filter(|_| !are_all_whole) {
            if !is_claimed {
                self.pool.release(self.unexpected.remove(id).bytes);
            } else if !self.unexpected.get(id).is_whole() {
                // Its receive will ask for the data, and so come back here.
                self.unexpected.get(id).arrival.protocol = Protocol::Rendezvous { send: 0, offer: None };
            }
        }
        failing.into_iter().for_each(Transfer::failed);
    }

    pub fn close(&mut self, context: u64, peers: &mut Peers) {
        self.closed.insert(self.closed.partition_point(|&other| other < context), context);
        self.posted
            .take_all(|receive| receive.envelope().context == context)
            .into_iter()
            .for_each(Transfer::failed);
        self.discard(context, peers);
    }

    #[inline(always)]
    pub(super) fn is_closed(&self, context: u64) -> bool {
        !self.closed.is_empty() && self.closed.binary_search(&context).is_ok()
    }

    /// For an unexpected message that has just become whole.
    #[inline]
    pub(super) fn discard_if_closed(&mut self, id: usize, peers: &mut Peers) {
        if !self.closed.is_empty() && self.is_closed(self.unexpected.key(id).context) {
            self.discard(self.unexpected.key(id).context, peers);
        }
    }

    /// How a send ends that its receiver has dropped.
    pub(super) fn retracted(&self, send: Transfer<Tx>) -> Completion {
        if self.is_closed(send.envelope().context) {
            Completion::Failed(send)
        } else {
            Completion::Cancelled(send)
        }
    }

    /// The messages whose senders still wait are left for those to retract.
    #[cold]
    fn discard(&mut self, context: u64, peers: &mut Peers) {
        let is_sent =
            |waiting: &Waiting| matches!(waiting.arrival.protocol, Protocol::Eager) && waiting.is_whole();
        for (id, is_claimed) in
            self.all_unexpected().select(|key, waiting| key.context == context && is_sent(waiting))
        {
            if !is_claimed {
                let Waiting { arrival, bytes } = self.unexpected.remove(id);
                self.pool.release(bytes);
                peers.refund(arrival.peer, cost(arrival.outcome.len));
            }
        }
    }
}

impl Waiting {
    fn is_whole(&self) -> bool {
        self.bytes.as_slice().len() == self.arrival.outcome.len
    }
}
