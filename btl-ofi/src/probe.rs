//! Finds packets that a broken connection has swallowed.
//!
//! A send completes once the kernel has its bytes, and a provider replaces a broken connection without a word. So a
//! rank whose packets stay unconfirmed sends a probe, which follows them over the connection. Silence means nothing,
//! since the peer may compute or be stopped. But if it answers probe after probe without the packets, they are lost.

use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};

/// How often lanes are looked at while the process is in MPI, and so also its longest sleep.
pub const TICK: Duration = Duration::from_millis(250);
/// The ticks before the first probe. The gap between unanswered ones doubles up to the longest, because the
/// peer's provider keeps them all until it is called.
const FIRST_GAP: u32 = 4;
const LONGEST_GAP: u32 = 32;
/// How many answers without the packets prove a loss. A long packet may complete a few round trips after a probe.
const MOST_DOUBTS: u32 = 8;

/// One lane's probes, both ways. Every packet carries the number of its sender's latest, and echoes the other's.
#[derive(Default)]
pub struct Probes {
    asked: u16,
    answered: u16,
    /// The peer's latest, and the latest that has been echoed.
    seen: u16,
    echoed: u16,
    stall: Stall,
}

/// The time since the peer last confirmed a packet.
#[derive(Default)]
struct Stall {
    ticks: u32,
    /// At which of them the latest probe was made.
    probed_at: Option<u32>,
    doubts: u32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    Wait,
    /// A new probe is to be sent.
    Ask,
    /// The same, because the last was answered without the packets.
    Doubt,
    Lost,
}

impl Probes {
    pub fn asked(&self) -> u16 {
        self.asked
    }

    pub fn seen(&self) -> u16 {
        self.seen
    }

    /// Notes the numbers in a packet from the peer. An older packet may come after a newer.
    pub fn hear(&mut self, asked: u16, answered: u16) {
        for (known, heard) in [(&mut self.seen, asked), (&mut self.answered, answered)] {
            if (heard.wrapping_sub(*known) as i16) > 0 {
                *known = heard;
            }
        }
    }

    pub fn owes_answer(&self) -> bool {
        self.echoed != self.seen
    }

    /// Notes that a packet has left with the current numbers.
    pub fn told(&mut self) {
        self.echoed = self.seen;
    }

    /// Notes that the provider could not send a receipt. For a probe, that is as bad as an answer without the packets.
    pub fn failed(&mut self) {
        self.answered = self.asked;
    }

    /// Notes that the peer has confirmed some packets.
    pub fn reset(&mut self) {
        self.stall = Stall::default();
    }

    /// Lets a tick pass with packets unconfirmed.
    pub fn tick(&mut self) -> Verdict {
        let Stall { ticks, probed_at, doubts } = &mut self.stall;
        *ticks += 1;
        let verdict = match *probed_at {
            Some(_) if self.answered == self.asked => {
                *doubts += 1;
                if *doubts < MOST_DOUBTS { Verdict::Doubt } else { Verdict::Lost }
            }
            Some(then) if *ticks >= then + then.min(LONGEST_GAP) => Verdict::Ask,
            None if *ticks >= FIRST_GAP => Verdict::Ask,
            _ => return Verdict::Wait,
        };
        // Numbers wrap, so those of a silent peer must not run too far ahead of its answers.
        let lead = self.asked.wrapping_sub(self.answered);
        self.asked = self.asked.wrapping_add(u16::from(lead < u16::MAX / 4));
        *probed_at = Some(*ticks);
        verdict
    }
}

/// The number of the present tick. This clock costs a few nanoseconds.
#[inline]
pub fn current_tick() -> u64 {
    let now = clock_gettime(ClockId::MonotonicCoarse);
    (now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64) / TICK.as_nanos() as u64
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How long a loss takes to prove, once the peer answers every probe.
    fn time_to_prove(probes: &mut Probes) -> Duration {
        let mut peer = Probes { seen: probes.answered, ..Probes::default() };
        let is_lost = |_: &u32| {
            let verdict = probes.tick();
            if verdict != Verdict::Wait {
                peer.hear(probes.asked(), 0);
                probes.hear(0, peer.seen());
            }
            verdict == Verdict::Lost
        };
        TICK * (1..1000).find(is_lost).unwrap()
    }

    #[test]
    fn a_silent_peer_is_waited_for_and_a_loss_is_then_found_soon() {
        assert_eq!(time_to_prove(&mut Probes::default()), Duration::from_secs(3));
        let (mut probes, week) = (Probes::default(), 7 * 24 * 3600 * 4);
        let verdicts: Vec<Verdict> =
            (0..week).map(|_| probes.tick()).filter(|&it| it != Verdict::Wait).collect();
        assert!(verdicts.iter().all(|&verdict| verdict == Verdict::Ask) && verdicts.len() < week / 30);
        assert!(time_to_prove(&mut probes) <= Duration::from_secs(10));
    }

    #[test]
    fn a_slow_peer_that_confirms_packets_is_not_doubted() {
        let mut probes = Probes::default();
        for tick in 1..1000 {
            assert_ne!(probes.tick(), Verdict::Lost);
            probes.hear(0, probes.asked());
            if tick % 10 == 0 {
                probes.reset();
            }
        }
    }
}
