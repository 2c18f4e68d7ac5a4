//! What follows when a provider fails, or loses packets without failing.

use std::fmt::Display;
use std::time::{Duration, Instant};

use ferry_core::PeerId;
use libfabric_sys::{FI_ECANCELED, FI_ETRUNC};
use rustix::io::Errno;

use super::Started;
use crate::fabric::{Buffer, Fault};
use crate::probe::Verdict;
use crate::{adapter, wire};

/// A provider may never complete a read from a process that has died. Whatever that had sent has come after
/// this much polling.
const LAST_BYTES: Duration = Duration::from_secs(1);
/// Of a longer pause between two polls, the rest does not count, since a provider may move data only when it is polled.
const LONGEST_PAUSE: Duration = Duration::from_millis(50);
const DISCONNECTIONS: [Errno; 4] = [Errno::CONNABORTED, Errno::CONNRESET, Errno::NOTCONN, Errno::PIPE];

impl Started {
    /// Asks after the packets that peers have long left unconfirmed, and loses the peer if some are lost.
    #[cold]
    pub(super) fn probe(&mut self) {
        for index in 0..self.lanes.len() {
            let Some(lane) = &mut self.lanes[index] else { continue };
            let (peer, verdict, admits_probe) = (lane.peer, lane.tick(), lane.admits_probe());
            if verdict == Verdict::Lost {
                let host = self.host.host_name(peer);
                self.lose(
                    peer,
                    format_args!("the connection to {peer} on {host} broke, and messages to it were lost"),
                );
            }
            if verdict != Verdict::Wait && admits_probe {
                self.send_receipt(peer);
            }
            if verdict == Verdict::Doubt {
                // Leaving now could strand the peer.
                self.finishing_since = self.finishing_since.map(|_| Instant::now());
            }
        }
    }

    #[cold]
    pub(super) fn receive_failed(&self, fault: &Fault) {
        let is_disconnection = DISCONNECTIONS.iter().any(|error| error.raw_os_error() == fault.code as i32);
        if [FI_ETRUNC, FI_ECANCELED].contains(&fault.code) {
            // Members send nothing too long, and a closing connection returns its buffers.
            self.host.log(2, fault);
        } else if is_disconnection && self.rails.provider.is_connected() {
            // The sender is not known here, but its probes will find the loss.
            self.host.log(1, format_args!("cannot receive: {fault}"));
        } else {
            self.trouble(format_args!("cannot receive: {fault}"));
        }
    }

    /// Loses the peer, unless one of the two is shutting down or probes will show whether it matters.
    #[cold]
    pub(super) fn send_failed(&mut self, peer: PeerId, packet: &Buffer, fault: &Fault) {
        let (host, has_probes, lane) = (self.host, self.rails.provider.is_connected(), self.lane(peer).0);
        let message = format!("cannot send to {peer} on {}: {fault}", host.host_name(peer));
        if lane.said_goodbye {
            lane.backlog.clear();
            lane.heard_goodbye |= !has_probes;
        } else if has_probes && wire::is_receipt(packet) {
            // The peer may have finished, and its goodbye not yet been read.
            lane.probes.failed();
        } else {
            self.lose(peer, &message);
        }
        host.log(1, message);
    }

    #[cold]
    pub(super) fn fail(&self, message: impl Display) -> ! {
        self.host.fail(format_args!("{message}{}", adapter::locked_memory_note(&self.rails.provider)))
    }

    #[cold]
    pub(super) fn lose(&mut self, peer: PeerId, message: impl Display) {
        if self.host.try_forget(peer) {
            self.abandon(peer);
            return self.host.log(1, message);
        }
        self.host.lose(peer, format_args!("{message}{}", adapter::locked_memory_note(&self.rails.provider)))
    }

    /// Gives up on a peer that has died. Says whether no read from it can still write to a buffer.
    pub fn abandon(&mut self, peer: PeerId) -> bool {
        let (last_poll, polled) =
            self.abandoned.entry(peer).or_insert_with(|| (Instant::now(), Duration::ZERO));
        *polled += std::mem::replace(last_poll, Instant::now()).elapsed().min(LONGEST_PAUSE);
        let is_drained = *polled > LAST_BYTES;
        if let Some(Some(lane)) = self.lanes.get_mut(peer.index()) {
            lane.backlog.clear();
            (lane.said_goodbye, lane.heard_goodbye) = (true, true);
        }
        let name = self.host.peer(peer).name;
        self.early.retain(|packet| wire::parse(packet).is_none_or(|(prefix, _)| prefix.sender() != name));
        self.disown_jobs(peer) || is_drained
    }

    /// Ends the job over a fault that concerns no known peer, unless this process is shutting down or a peer may have died.
    #[cold]
    pub(super) fn trouble(&self, message: std::fmt::Arguments<'_>) {
        if self.finishing_since.is_none() && !self.host.tolerates_failures() {
            self.fail(message)
        } else {
            self.host.log(1, message)
        }
    }
}
