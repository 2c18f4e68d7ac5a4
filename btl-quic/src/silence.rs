//! How long a connection has been silent, and what that means.

use std::net::SocketAddr;
use std::time::Duration;

use crate::liveness::{Call, Reply, UdpProbe};

/// Silence is counted in these, and not by the clock, so that time in which this process was itself
/// stopped is not held against its peers.
pub const TICK: Duration = Duration::from_millis(250);

#[derive(Default)]
pub struct Silence {
    length: Duration,
    /// Its length when the peer was last seen to be stopped.
    excused: Duration,
    call: Option<Call>,
    udp_probe: Option<UdpProbe>,
    is_stopped: bool,
    is_reported: bool,
    /// Whether the liveness port has answered, so that a refusal must be a firewall's.
    is_running: bool,
}

/// How much silence to put up with.
#[derive(Clone, Copy)]
pub struct Patience {
    pub limit: Duration,
    /// Whether the peer may well have finished, which is then worth finding out at once.
    pub may_have_left: bool,
}

/// Where a peer's kernel can be asked about it.
pub struct ProbeTarget {
    pub address: SocketAddr,
    pub liveness_port: Option<u16>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    /// The limit has passed, but the peer is only stopped. This is said once.
    Stopped,
    /// It is no longer stopped.
    Resumed,
    /// Its port is closed.
    Gone,
    Unreachable,
}

impl Silence {
    /// Ends the silence.
    #[inline]
    pub fn reset(&mut self) {
        if !self.length.is_zero() {
            *self = Self::default();
        }
    }

    /// Adds a [`TICK`].
    pub fn lengthen(
        &mut self,
        Patience { limit, may_have_left }: Patience,
        locate: impl FnOnce() -> Option<ProbeTarget>,
    ) -> Option<Verdict> {
        self.length += TICK;
        if self.length < if may_have_left { 2 * TICK } else { limit / 2 } {
            return None;
        }
        let reply = self.call.as_ref().map_or(Reply::Failed, Call::reply);
        let is_refused = self.udp_probe.take().is_some_and(|udp_probe| udp_probe.was_refused());
        let was_stopped = std::mem::replace(&mut self.is_stopped, reply == Reply::Held);
        self.is_running |= reply == Reply::Answered;
        if self.is_stopped {
            self.excused = self.length;
            let is_news = self.length >= limit && !std::mem::replace(&mut self.is_reported, true);
            return is_news.then_some(Verdict::Stopped);
        }
        let is_overdue = self.length >= limit.max(self.excused + limit / 2);
        if is_refused && !self.is_running && (may_have_left || is_overdue) {
            return Some(Verdict::Gone);
        } else if is_overdue {
            return Some(Verdict::Unreachable);
        }
        if let Some(ProbeTarget { address, liveness_port }) = locate() {
            // A question that cannot be asked gets no answer, which is judged in its turn.
            self.udp_probe = UdpProbe::new(address).ok();
            if reply != Reply::Pending {
                self.call = liveness_port.and_then(|port| Call::new((address.ip(), port).into()).ok());
            }
        }
        was_stopped.then_some(Verdict::Resumed)
    }
}
