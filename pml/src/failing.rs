//! Ending the operations of a peer that has failed, and those of a context that is closed.
//!
//! An operation fails only once nothing can touch its buffer. For a failed peer that is when every transport has
//! abandoned it. In a closed context, a send that a living peer knows of is retracted, and what is matched runs to its end.

use std::mem::take;

use ferry_core::PeerId;
use ferry_core::pml::{SendMode, Transfer};

use crate::Standard;
use crate::peer::{Completion, Health, Route, Task};
use crate::pending::PendingSend;
use crate::receiving::State;

/// Bounds the time that others' traffic can take from reading a failed peer's last frames.
const LAST_POLLS: usize = 64;

impl Standard {
    pub(crate) fn give_up_on(&mut self, id: PeerId) {
        let peer = self.state.peers.occupy(id);
        (peer.health, peer.direct_below) = (Health::Failing, 0);
        let _ = (0..LAST_POLLS).all(|_| self.links.poll(&mut self.state));
        self.bury(id);
    }

    /// Does a failed peer's work in the only way that is left, and says whether it could.
    #[cold]
    pub(crate) fn bury(&mut self, id: PeerId) -> bool {
        let State { host, peers, pending_sends, receives, .. } = &mut self.state;
        let peer = peers.get(id);
        if peer.health == Health::Failing && !self.links.abandon(*host, id) {
            return false;
        }
        (peer.health, peer.is_supplying) = (Health::Failed, false);
        let mut release = |ticket, route: Option<Route>| {
            let transport = &mut self.links.transports[route.expect("an offer has a route").transport];
            #[allow(unsafe_code)]
            // SAFETY: the ticket was taken from its send.
            unsafe {
                transport.release(id, &ticket)
            }
        };
        for task in take(&mut peer.tasks) {
            match task {
                Task::Reply(_, then) => then.into_iter().for_each(Completion::complete),
                Task::Release(ticket, then) => {
                    release(ticket, peer.route);
                    then.into_iter().for_each(Completion::complete);
                }
                Task::Fetch { .. } | Task::FetchDirect(_) => {}
            }
        }
        for PendingSend { transfer, ticket, .. } in pending_sends.take_all(id) {
            ticket.inspect(|&ticket| release(ticket, peer.route));
            transfer.failed();
        }
        take(&mut peer.held).into_iter().for_each(Completion::complete);
        let streams = peer.begun.take().into_iter().chain(take(&mut peer.streams));
        streams.map(|stream| stream.transfer).chain(take(&mut peer.queue)).for_each(Transfer::failed);
        take(&mut peer.deferred);
        receives.fail_from(id, peer.assembly.take());
        true
    }
}

impl State {
    pub fn close(&mut self, context: u64) {
        for peer in self.peers.iter_mut() {
            for transfer in take(&mut peer.queue) {
                if transfer.envelope().context == context {
                    transfer.failed()
                } else {
                    peer.queue.push_back(transfer)
                }
            }
            if let Some(stream) = peer.begun.as_mut().filter(|it| it.transfer.envelope().context == context) {
                stream.is_retracting = stream.transfer.mode() == SendMode::Synchronous;
            }
        }
        for (peer, retraction) in self.pending_sends.retract_all(context) {
            self.peers.reply(peer, retraction, None);
        }
        self.receives.close(context, &mut self.peers);
    }
}
