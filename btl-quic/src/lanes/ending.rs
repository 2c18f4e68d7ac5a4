//! How lanes and connections end: at shutdown, when a peer has finished, or when it falls silent.
//!
//! The end of a rank's ordered stream is its goodbye. It then needs nothing more from its peer.

use std::time::Duration;

use ferry_core::PeerId;
use quinn_proto::ConnectionHandle;

use super::{Lane, Lanes, Route};
use crate::silence::{Patience, Verdict};

/// How long shutdown waits for the last acknowledgement of a peer whose host says nothing of it.
const LAST_PATIENCE: Duration = Duration::from_secs(10);

/// A connection that has ended, and is kept until the rank has read what it brought.
pub struct Loss {
    handle: ConnectionHandle,
    peer: PeerId,
    /// Why, unless the peer has simply finished.
    fault: Option<String>,
}

impl Lanes {
    /// Says goodbye to every peer, and closes the connections once each has acknowledged that or
    /// has finished too. A peer that misses the close has all it needs, so nothing waits after that.
    pub fn finish(&mut self) -> bool {
        if !std::mem::replace(&mut self.is_finishing, true) {
            for peer in self.inbound.values().filter_map(|inbound| inbound.sender()).collect::<Vec<_>>() {
                self.unsettle(peer);
            }
            self.end_bursts();
            self.wire.excuse_silences();
        }
        for lane in self.lanes.values_mut().filter(|lane| lane.backlog.is_empty()) {
            if let Route::Open(handle, stream) = lane.route
                && !std::mem::replace(&mut lane.has_said_goodbye, true)
                && let Some(connection) = self.wire.connection(handle)
            {
                // It fails only if the peer has stopped the stream, which none does.
                let _ = connection.send_stream(stream).finish();
            }
        }
        let is_done = self.lanes.values().all(|lane| matches!(lane.route, Route::Closed));
        if is_done {
            let established = self.wire.open_links().filter(|link| !link.2.is_handshaking());
            for handle in established.map(|link| link.0).collect::<Vec<_>>() {
                self.forget(handle);
            }
        }
        self.wire.transmit();
        is_done
    }

    /// Ends every connection with a peer that has failed, and forgets the fetches from it.
    pub fn abandon(&mut self, peer: PeerId) {
        self.abandoned.insert(peer);
        self.close_lane(peer);
        self.bulk.abandon(peer);
        let open = self.wire.open_links().map(|link| (link.0, link.1));
        let all = open.chain(self.losses.iter().map(|loss| (loss.handle, loss.peer)));
        let all = all.chain(self.inbound.iter().map(|(&handle, inbound)| (handle, inbound.peer)));
        for (handle, _) in all.filter(|link| link.1 == peer).collect::<Vec<_>>() {
            self.forget(handle);
        }
    }

    /// Adds a tick to each connection's silence, and acts on what comes of that.
    pub(super) fn watch(&mut self) -> bool {
        let links: Vec<_> =
            self.wire.open_links().map(|link| (link.0, link.1, link.2.is_handshaking())).collect();
        let mut eventful = false;
        for (handle, peer, is_handshaking) in links {
            let may_have_left =
                self.is_finishing && self.lanes.get(&peer).is_some_and(|it| it.route.uses(handle));
            let limit = match self.wire.settings() {
                settings if is_handshaking => settings.connect_timeout,
                settings if may_have_left => settings.idle_timeout.min(LAST_PATIENCE),
                settings => settings.idle_timeout,
            };
            if let Some(verdict) = self.wire.tick(handle, Patience { limit, may_have_left }) {
                self.heed(handle, peer, is_handshaking, verdict);
                eventful = true;
            }
        }
        eventful
    }

    /// Notes that a connection has ended, by some `fault` or because the peer has finished.
    pub(super) fn lose(&mut self, handle: ConnectionHandle, peer: PeerId, fault: Option<String>) {
        match self.lanes.get_mut(&peer).map(|lane| &mut lane.route).filter(|route| route.uses(handle)) {
            Some(Route::Dialing(dialing)) => {
                match fault {
                    Some(fault) => dialing.failed(handle, fault),
                    None => self.close_lane(peer),
                }
                self.forget(handle);
            }
            None if !self.inbound.contains_key(&handle) => self.forget(handle),
            _ => {
                self.wire.close(handle);
                self.losses.push(Loss { handle, peer, fault });
            }
        }
    }

    /// Forgets the connections that have ended. All that came on any has been read, goodbyes included.
    pub(super) fn settle_losses(&mut self) {
        while let Some(Loss { handle, peer, fault }) = self.losses.pop() {
            let route = self.lanes.get(&peer).map(|lane| &lane.route);
            let was_in_use = route.is_some_and(|route| route.uses(handle))
                || self.inbound.get(&handle).is_some_and(|inbound| inbound.sender().is_some());
            if was_in_use && !matches!(route, Some(Route::Closed)) {
                if let Some(fault) = fault.filter(|_| !self.is_finishing && !self.host.try_forget(peer)) {
                    let host = self.host.host_name(peer);
                    self.host
                        .lose(peer, format_args!("the connection with {peer} on {host} is lost: {fault}"));
                }
                self.close_lane(peer);
            }
            self.forget(handle);
        }
    }

    /// Drops what waits for a peer that has finished, and whatever is sent to it from now on.
    pub(super) fn close_lane(&mut self, peer: PeerId) {
        let lane = self.lanes.entry(peer).or_insert_with(|| Lane::new(Route::Closed));
        lane.backlog = Default::default();
        if let Route::Dialing(mut dialing) = std::mem::replace(&mut lane.route, Route::Closed) {
            dialing.hang_up(None, &mut self.wire);
        }
    }

    pub(super) fn forget(&mut self, handle: ConnectionHandle) {
        self.inbound.remove(&handle);
        self.losses.retain(|loss| loss.handle != handle);
        self.wire.forget(handle);
    }

    fn heed(&mut self, handle: ConnectionHandle, peer: PeerId, is_handshaking: bool, verdict: Verdict) {
        let host = self.host;
        let is_of_other_job = host.peer(peer).name.job != host.peer(host.me()).name.job;
        match verdict {
            Verdict::Stopped => host
                .warn(format_args!("still waiting for {peer} on {}; is it stopped?", host.host_name(peer))),
            // QUIC's pauses between attempts have grown as long as the wait, so it starts afresh.
            Verdict::Resumed => {
                if let Some(Lane { route: Route::Dialing(dialing), .. }) = self.lanes.get_mut(&peer)
                    && dialing.tried(handle)
                {
                    dialing.hang_up(None, &mut self.wire);
                }
            }
            Verdict::Gone if self.is_finishing => self.lose(handle, peer, None),
            // It may have disconnected and then died. The runtime sees to a death that matters.
            Verdict::Gone if is_of_other_job && !is_handshaking => self.lose(handle, peer, None),
            Verdict::Gone => self.lose(handle, peer, Some("its port is closed".into())),
            Verdict::Unreachable => self.lose(handle, peer, Some("no answer".into())),
        }
    }
}
