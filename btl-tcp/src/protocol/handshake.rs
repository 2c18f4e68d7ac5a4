//! How the two ends of a new connection prove that they belong to the job.
//!
//! The answerer published a random key, which only members can read. The caller sends a [`Hello`]
//! with a nonce. The answerer's [`Challenge`] has a nonce of its own and a MAC over both, and the
//! caller's [`Proof`] has another. The key never travels, and a recorded handshake is of no use.

use blake2::Blake2sMac256;
use blake2::digest::{KeyInit, Mac};
use ferry_core::ProcessName;
use zerocopy::little_endian::{U32, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::MAX_LANES;

/// Starts a hello and a published address. Its last byte is the protocol's version.
pub const MAGIC: [u8; 8] = *b"FerryTC1";

pub type Key = [u8; 32];
pub type Nonce = [u8; 16];

/// The caller's first message.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Hello {
    magic: [u8; 8],
    caller: Name,
    answerer: Name,
    nonce: Nonce,
}

/// The answerer's only message.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Challenge {
    nonce: Nonce,
    tag: [u8; 32],
}

/// The caller's last message, which records may follow at once.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Proof {
    claim: [U64; 2],
    tag: [u8; 32],
}

/// What the caller wants the connection for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Claim {
    pub lane: usize,
    /// One more than that of the last link that the caller knew in the lane.
    pub epoch: u64,
}

/// Orders the links that have filled one lane. Both ends keep the greatest, so they agree on which
/// survives when they call each other at once, or when one has not noticed a loss.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Generation {
    pub epoch: u64,
    /// Whether the caller was the one that [`leads`].
    pub by_leader: bool,
}

/// The caller, once it has said hello.
pub struct Caller {
    key: Key,
    hello: Hello,
}

/// The answerer, once it has sent its challenge.
pub struct Answerer {
    key: Key,
    hello: Hello,
    nonce: Nonce,
}

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Name {
    job: U64,
    rank: U32,
}

/// Whether `one` has the last word when it and `other` call each other.
pub fn leads(one: ProcessName, other: ProcessName) -> bool {
    (one.job, one.rank) < (other.job, other.rank)
}

impl Caller {
    /// `key` is the one that `answerer` published.
    pub fn new(key: Key, me: ProcessName, answerer: ProcessName, nonce: Nonce) -> (Self, Hello) {
        let hello = Hello { magic: MAGIC, caller: me.into(), answerer: answerer.into(), nonce };
        (Self { key, hello }, hello)
    }

    /// Returns `None` if the challenge is not from the process that was called.
    pub fn prove(&self, challenge: &Challenge, claim: Claim) -> Option<Proof> {
        mac(&self.key, &self.hello, &challenge.nonce, b"answerer", &[]).verify_slice(&challenge.tag).ok()?;
        let claim = [claim.lane as u64, claim.epoch].map(U64::new);
        let tag = mac(&self.key, &self.hello, &challenge.nonce, b"caller", claim.as_bytes());
        Some(Proof { claim, tag: tag.finalize().into_bytes().into() })
    }
}

impl Answerer {
    /// Returns `None` if `hello` is not meant for `me`.
    pub fn new(key: Key, me: ProcessName, hello: Hello, nonce: Nonce) -> Option<(Self, Challenge)> {
        (hello.magic == MAGIC && ProcessName::from(hello.answerer) == me).then(|| {
            let tag = mac(&key, &hello, &nonce, b"answerer", &[]).finalize().into_bytes().into();
            (Self { key, hello, nonce }, Challenge { nonce, tag })
        })
    }

    /// Who the caller says it is.
    pub fn caller(&self) -> ProcessName {
        self.hello.caller.into()
    }

    /// Returns `None` if the caller does not hold the key.
    pub fn verify(&self, proof: &Proof) -> Option<Claim> {
        let expected = mac(&self.key, &self.hello, &self.nonce, b"caller", proof.claim.as_bytes());
        expected.verify_slice(&proof.tag).ok()?;
        let [lane, epoch] = proof.claim.map(U64::get);
        (lane < MAX_LANES as u64).then_some(Claim { lane: lane as usize, epoch })
    }
}

impl From<ProcessName> for Name {
    fn from(name: ProcessName) -> Self {
        Self { job: name.job.into(), rank: name.rank.into() }
    }
}

impl From<Name> for ProcessName {
    fn from(name: Name) -> Self {
        Self { job: name.job.get(), rank: name.rank.get() }
    }
}

fn mac(key: &Key, hello: &Hello, nonce: &Nonce, role: &[u8], claim: &[u8]) -> Blake2sMac256 {
    let mac = Blake2sMac256::new(key.into());
    mac.chain_update(hello.as_bytes()).chain_update(nonce).chain_update(role).chain_update(claim)
}
