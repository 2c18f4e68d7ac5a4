//! What follows when a provider fails, or loses packets without failing.

use std::fmt::Display;
use std::time::Instant;

use ferry_core::PeerId;
use libfabric_sys::{FI_ECANCELED, FI_ETRUNC};
use rustix::io::Errno;

use super::Started;
use crate::fabric::{Buffer, Fault};
use crate::probe::Verdict;
use crate::{adapter, wire};

const DISCONNECTIONS: [Errno; 4] = [Errno::CONNABORTED, Errno::CONNRESET, Errno::NOTCONN, Errno::PIPE];

impl Started {
    /// Asks after the packets that peers have long left unconfirmed, and ends the job if some are lost.
    #[cold]
    pub(super) fn probe(&mut self) {
        for index in 0..self.lanes.len() {
            let Some(lane) = &mut self.lanes[index] else { continue };
            let (peer, verdict) = (lane.peer, lane.tick());
            if verdict == Verdict::Lost {
                let host = self.host.host_name(peer);
                self.fail(format_args!(
                    "the connection to {peer} on {host} broke, and messages to it were lost"
                ));
            }
            if verdict != Verdict::Wait && lane.admits_probe() {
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
        } else if is_disconnection && self.provider.is_connected() {
            // The sender is not known here, but its probes will find the loss.
            self.host.log(1, format_args!("cannot receive: {fault}"));
        } else {
            self.trouble(format_args!("cannot receive: {fault}"));
        }
    }

    /// Ends the job, unless one of the two is shutting down or probes will show whether it matters.
    #[cold]
    pub(super) fn send_failed(&mut self, peer: PeerId, packet: &Buffer, fault: &Fault) {
        let (host, has_probes, lane) = (self.host, self.provider.is_connected(), self.lane(peer).0);
        let message = format!("cannot send to {peer} on {}: {fault}", host.host_name(peer));
        if lane.said_goodbye {
            lane.backlog.clear();
            lane.heard_goodbye |= !has_probes;
        } else if has_probes && wire::is_receipt(packet) {
            // The peer may have finished, and its goodbye not yet been read.
            lane.probes.failed();
        } else {
            self.fail(message);
        }
        host.log(1, message);
    }

    #[cold]
    pub(super) fn fail(&self, message: impl Display) -> ! {
        self.host.fail(format_args!("{message}{}", adapter::locked_memory_note(&self.provider)))
    }

    /// Ends the job over a fault that concerns no known peer, unless this process is shutting down.
    #[cold]
    pub(super) fn trouble(&self, message: std::fmt::Arguments<'_>) {
        if self.finishing_since.is_none() { self.fail(message) } else { self.host.log(1, message) }
    }
}
