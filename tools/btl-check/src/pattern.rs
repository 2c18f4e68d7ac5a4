//! The bytes that the checks send, from which a receiver can tell what went wrong.

use ferry_core::PeerId;

/// Frames start at this many different places in the pool. It is prime.
const STARTS: usize = 65521;
/// How far out of order a frame is still recognised.
const WINDOW: usize = 1024;
/// Shorter frames may resemble each other by chance.
const DISTINCT: usize = 4;

/// One direction between two processes.
#[derive(Clone, Copy)]
pub struct Lane {
    pub from: PeerId,
    pub to: PeerId,
}

/// The content of every frame: a slice of one pool of noise, chosen by its lane and its number.
pub struct Pattern(Vec<u8>);

impl Pattern {
    pub fn new(max_frame: usize) -> Self {
        Self(noise(0, max_frame + STARTS))
    }

    pub fn frame(&self, lane: Lane, number: usize, len: usize) -> &[u8] {
        let lane = lane.from.index() * 4 + lane.to.index();
        &self.0[(lane * 4001 + number) % STARTS..][..len]
    }

    /// Checks that `got` is the frame of this `number` and `len`.
    pub fn verify(&self, lane: Lane, number: usize, len: usize, got: &[u8]) -> Result<(), String> {
        let expected = self.frame(lane, number, len);
        if got == expected {
            return Ok(());
        }
        let from = lane.from;
        let mut others = (number.saturating_sub(WINDOW)..number + WINDOW).filter(|&other| other != number);
        Err(match others.find(|&other| got.len() >= DISTINCT && got == self.frame(lane, other, got.len())) {
            Some(other) if other < number => format!("frame {other} from {from} was delivered twice"),
            Some(other) => format!(
                "frame {other} from {from} came when frame {number} was due: one was lost or overtaken"
            ),
            None if got.len() != len => {
                format!("frame {number} from {from} has {} bytes, not {len}", got.len())
            }
            None => format!("frame {number} from {from} is corrupt: {}", difference(got, expected)),
        })
    }
}

/// Bytes that differ for each `seed`, and have no short period.
pub fn noise(seed: u64, len: usize) -> Vec<u8> {
    let mut state = seed.wrapping_mul(0x9e37_79b9_7f4a_7c15) | 1;
    let mut bytes = vec![0; len.next_multiple_of(8)];
    for word in bytes.as_chunks_mut().0 {
        state ^= state << 13;
        state ^= state >> 7;
        state ^= state << 17;
        *word = state.to_le_bytes();
    }
    bytes.truncate(len);
    bytes
}

/// Says where two slices of one length first differ.
pub fn difference(got: &[u8], expected: &[u8]) -> String {
    let at = got.iter().zip(expected).position(|(got, expected)| got != expected).unwrap_or(0);
    format!("byte {at} of {} is {:#04x}, not {:#04x}", got.len(), got[at], expected[at])
}
