//! The processes that this one knows: who and where they are, and the addresses they published.

use std::collections::{BTreeMap, HashMap};
use std::os::fd::OwnedFd;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rustix::event::{EventfdFlags, eventfd};

use crate::job::Job;
use crate::{Error, PeerId, PeerInfo, ProcessName, Sleep};

/// A process's addresses, by `<framework>_<name>`.
type Card = BTreeMap<String, Vec<u8>>;

/// The known processes, and the doorbell of this one. Any thread may use it.
pub struct Directory {
    job: Arc<dyn Job>,
    own_card: Mutex<Card>,
    /// Only the peers that were talked to. No card is ever removed or changed.
    cards: Mutex<HashMap<PeerId, Arc<Card>>>,
    doorbell: OwnedFd,
}

impl Directory {
    pub(super) fn new(job: Arc<dyn Job>) -> Result<Self, Error> {
        let doorbell = eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?;
        Ok(Self { job, own_card: Mutex::default(), cards: Mutex::default(), doorbell })
    }

    /// The link to the launcher.
    pub fn job(&self) -> &dyn Job {
        &*self.job
    }

    /// This process.
    pub fn me(&self) -> PeerId {
        PeerId(self.job.name().rank)
    }

    /// How many processes are known.
    pub fn count(&self) -> u32 {
        self.job.size()
    }

    /// Who and where `peer` is.
    pub fn info(&self, peer: PeerId) -> PeerInfo {
        if peer.0 >= self.count() {
            self.fail(&format!("a component asked about {peer}, which does not exist"));
        }
        let (me, placement) = (self.job.name(), self.job.placement(peer.0));
        let is_local = placement.host == self.job.placement(me.rank).host;
        PeerInfo { name: ProcessName { job: me.job, rank: peer.0 }, placement, is_local }
    }

    /// The name of the host that runs `peer`.
    pub fn host_name(&self, peer: PeerId) -> &str {
        self.job.host_name(self.info(peer).placement.host)
    }

    /// The peer that has `name`.
    pub fn find(&self, name: ProcessName) -> Option<PeerId> {
        (name.job == self.job.name().job && name.rank < self.job.size()).then_some(PeerId(name.rank))
    }

    /// Publishes the started components' addresses, and waits for every rank to do the same.
    pub fn exchange(&self) -> Result<(), Error> {
        let card = encode(&lock(&self.own_card));
        self.job.exchange(&card)
    }

    /// Ends the current or the next sleep that [`arm`](Self::arm) prepared.
    pub fn wake(&self) {
        // It fails only when the counter is full, and then the sleep ends anyway.
        let _ = rustix::io::write(&self.doorbell, &1u64.to_ne_bytes());
    }

    /// Makes `sleep` end on [`wake`](Self::wake).
    pub fn arm(&self, sleep: &mut Sleep) {
        sleep.until_readable(&self.doorbell);
    }

    /// Forgets past calls to [`wake`](Self::wake). Call it after a sleep and before the next progress.
    pub fn woken(&self) {
        // It fails only when there were none.
        let _ = rustix::io::read(&self.doorbell, &mut [0; 8]);
    }

    /// Ends the job over something that no caller could handle.
    pub fn fail(&self, cause: &str) -> ! {
        self.job.abort(1, cause)
    }

    pub(super) fn publish(&self, key: &str, address: &[u8]) {
        lock(&self.own_card).insert(key.into(), address.into());
    }

    /// What `peer` published. The card lives as long as the directory.
    pub(super) fn card(&self, peer: PeerId) -> Arc<Card> {
        let mut cards = lock(&self.cards);
        let card =
            cards.entry(peer).or_insert_with(|| {
                if peer == self.me() {
                    return Arc::new(lock(&self.own_card).clone());
                }
                let card =
                    self.job.card(peer.0).and_then(|bytes| Ok(decode(&bytes).ok_or("they are malformed")?));
                Arc::new(card.unwrap_or_else(|error| {
                    self.fail(&format!("cannot get the addresses of {peer}: {error}"))
                }))
            });
        card.clone()
    }
}

pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Keys and addresses in turn, each after its length as four little-endian bytes.
fn encode(card: &Card) -> Vec<u8> {
    let mut bytes = Vec::new();
    for field in card.iter().flat_map(|(key, address)| [key.as_bytes(), address]) {
        bytes.extend((field.len() as u32).to_le_bytes());
        bytes.extend(field);
    }
    bytes
}

fn decode(mut bytes: &[u8]) -> Option<Card> {
    fn field(bytes: &mut &[u8]) -> Option<Vec<u8>> {
        let len = u32::from_le_bytes(*bytes.split_off(..4)?.first_chunk()?);
        Some(bytes.split_off(..len as usize)?.to_vec())
    }
    let mut card = Card::new();
    while !bytes.is_empty() {
        card.insert(String::from_utf8(field(&mut bytes)?).ok()?, field(&mut bytes)?);
    }
    Some(card)
}
