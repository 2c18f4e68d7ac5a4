//! The end of a lane: at shutdown, or when its peer or its connection fails.

use std::time::{Duration, Instant};

use ferry_core::PeerId;

use super::{Engine, Lane, Task, Work};
use crate::ucp::{Endpoint, Fault};
use crate::wire::Kind;

/// How long shutdown waits for a peer that may have gone.
const LINGER: Duration = Duration::from_secs(5);

impl Engine {
    /// Closing a connection that has unread data can destroy what is still on its way out, and UCX's flush does not
    /// prevent that. So two peers each send a goodbye as their last packet, and close only once they have the other's.
    pub fn finish(&mut self) -> bool {
        let (start, mut awaited) = (*self.finishing_since.get_or_insert_with(Instant::now), None);
        self.windows.imported.clear();
        for peer in (0..self.lanes.len() as u32).map(PeerId) {
            let Some(&Lane { has_talked, .. }) = self.lanes[peer.index()].as_deref() else { continue };
            if has_talked {
                self.say_goodbye(peer);
            }
            if !has_talked || self.lane(peer).heard_goodbye {
                self.close(peer, false);
            }
            let lane = self.lane(peer);
            awaited = awaited.or((lane.endpoint.is_some() || lane.transfers != 0).then_some(peer));
        }
        let awaited = awaited.filter(|peer| {
            let is_patient = start.elapsed() < LINGER;
            if !is_patient {
                self.host.log(1, format_args!("closing without a goodbye from {peer}"));
            }
            is_patient
        });
        awaited.is_none()
    }

    pub(super) fn say_goodbye(&mut self, peer: PeerId) {
        if !self.lane(peer).said_goodbye {
            self.send_open(peer);
            self.send_notice(peer, Kind::Goodbye, &[]);
            self.lane(peer).said_goodbye = true;
        }
    }

    #[cold]
    pub(super) fn connection_failed(&mut self, endpoint: Endpoint, fault: Fault) {
        let has_it =
            |lane: &Option<Box<Lane>>| lane.as_ref().is_some_and(|lane| lane.endpoint == Some(endpoint));
        let Some(peer) = self.lanes.iter().position(has_it).map(|index| PeerId(index as u32)) else { return };
        // A peer that only windows have reached says no goodbye. Any later operation on it fails by itself.
        if self.lane(peer).has_talked {
            self.lose(peer, "reach", fault);
        }
    }

    /// Says that the peer is lost, unless it has disconnected or one of the two is shutting down.
    #[cold]
    pub(super) fn lose(&mut self, peer: PeerId, step: &str, fault: Fault) {
        let (host, note, lane) = (self.host, self.settings.locked_memory_note(), self.lane(peer));
        let message = format!("cannot {step} {peer} on {}: {fault}{note}", host.host_name(peer));
        if std::mem::replace(&mut lane.heard_goodbye, true) || lane.said_goodbye || host.try_forget(peer) {
            return host.log(2, message);
        }
        host.lose(peer, message);
    }

    /// Gives up on a peer that has died. Says whether no fetch from it can still write to a buffer.
    pub fn abandon(&mut self, peer: PeerId) -> bool {
        if !self.inbound.abandoned.contains(&peer) {
            self.inbound.abandoned.push(peer);
            let blocks = self.inbound.offers.extract_if(|&(sender, _), _| sender == peer);
            blocks.for_each(|(_, block)| self.worker.release(block));
        }
        let Some(Some(lane)) = self.lanes.get_mut(peer.index()) else { return true };
        (lane.said_goodbye, lane.heard_goodbye) = (true, true);
        self.close(peer, true);
        self.lane(peer).transfers == 0
    }

    /// Ends the job if a failure had its cause in one of the program's buffers.
    #[cold]
    pub(super) fn require_usable(&self, diagnosis: Option<String>) {
        if let Some(cause) = diagnosis {
            self.host.fail(cause);
        }
    }

    fn close(&mut self, peer: PeerId, forced: bool) {
        let lane = self.lane(peer);
        let Some(endpoint) = lane.endpoint.take() else { return };
        lane.transfers += 1;
        #[allow(unsafe_code)]
        // SAFETY: the endpoint was open, and is used no more.
        let at_once = unsafe { self.worker.close(endpoint, forced, Work { peer, task: Task::Close }) };
        self.await_event(at_once);
    }
}
