//! Memory that stays registered, and the puts, gets and atomics that reach it.

use std::sync::Arc;

use ferry_core::btl::{Abilities, LocalId, Operation, Posted, Region, RemoteId, Verb};
use ferry_core::{Error, PeerId};
use slab::Slab;

use super::Started;
use super::jobs::{Job, Owner};
use crate::adapter;
use crate::fabric::{Address, Fault, Purpose, Registration, Remote, Rma, Work};

/// Data of up to this many bytes is copied through a slot, which takes less time than finding a registration.
const SLOT: usize = 4 << 10;
const SLOTS: usize = 128;

#[derive(Default)]
pub struct Windows {
    exposed: Slab<Option<Arc<Registration>>>,
    imported: Slab<(Address, Remote)>,
    staging: Option<Staging>,
}

/// The fields are dropped in this order.
struct Staging {
    registration: Option<Arc<Registration>>,
    /// The provider reads and writes it, so it is reached only through pointers.
    bytes: Vec<u8>,
    free: Vec<usize>,
}

/// A slot in use.
pub struct Staged {
    slot: usize,
    /// Where its data goes in the end, which is nowhere for a put.
    result: Region,
}

/// The memory that the provider is to use for an operation, with its registration and its slot.
type Prepared = (Region, Option<Arc<Registration>>, Option<Staged>);

#[allow(unsafe_code)]
impl Started {
    pub fn abilities(&self) -> Abilities {
        let has_atomics = |len| self.rails.endpoints[0].has_atomics(len);
        (Abilities::PUT_GET
            | Abilities::OFFLOADED.only_if(self.rails.provider.is_offloaded())
            | Abilities::ATOMICS_32.only_if(has_atomics(4))
            | Abilities::ATOMICS_64.only_if(has_atomics(8)))
        .only_if(self.sizes.limits.min_bulk != usize::MAX)
    }

    /// # Safety
    /// `memory` stays readable and writable until it is deregistered.
    pub unsafe fn register(&mut self, memory: Region) -> Result<(LocalId, Vec<u8>), Error> {
        // SAFETY: the caller's promise.
        let made =
            self.prepare_staging().and_then(|()| unsafe { self.rails.register(0, memory, Purpose::Window) });
        let registration =
            made.map_err(|fault| format!("{fault}{}", adapter::locked_memory_note(&self.rails.provider)))?;
        let Remote { address, key } =
            registration.as_ref().expect("a window is registered").remote(memory.start);
        let key = [address, key].map(u64::to_le_bytes).concat();
        Ok((LocalId(self.windows.exposed.insert(registration) as u64), key))
    }

    pub fn deregister(&mut self, id: LocalId) {
        self.windows.exposed.remove(id.0 as usize);
    }

    pub fn import(&mut self, peer: PeerId, key: &[u8]) -> RemoteId {
        let [address, key] = [0, 1].map(|word| u64::from_le_bytes(key.as_chunks().0[word]));
        RemoteId(
            self.windows.imported.insert((self.rails.route(peer).address, Remote { address, key })) as u64
        )
    }

    pub fn forget(&mut self, id: RemoteId) {
        self.windows.imported.remove(id.0 as usize);
    }

    /// # Safety
    /// The operation's local memory stays valid until it is reported.
    pub unsafe fn post(&mut self, operation: &Operation) -> Posted {
        let &Operation { verb, peer, remote, offset, local, completion, .. } = operation;
        // SAFETY: the caller's promise.
        let (block, registration, staged) = match unsafe { self.prepare(operation) } {
            Ok(prepared) => prepared,
            Err(refusal) => return refusal,
        };
        let (address, remote) = self.windows.imported[remote.0 as usize];
        let owner = Owner::Window(completion, staged);
        let job = Job::new(peer, owner, verb, (address, remote.plus(offset)), block, registration);
        if self.rails.first().post(Work::Rma(job.on_first_rail(self.jobs.vacant_key(), block))).is_err() {
            if let (Owner::Window(_, Some(staged)), Some(staging)) = (job.owner, &mut self.windows.staging) {
                staging.free.push(staged.slot);
            }
            self.has_refused = true;
            return Posted::Busy;
        }
        if verb != Verb::Put {
            ferry_sys::valgrind::mark_written(local.start, local.len);
        }
        self.jobs.insert(job);
        Posted::Started
    }

    unsafe fn prepare(
        &mut self,
        &Operation { verb, local, operand, expected, .. }: &Operation,
    ) -> Result<Prepared, Posted> {
        // SAFETY: the caller's promise. A slot is free, and has room for the data or for three words.
        unsafe {
            if local.len > SLOT {
                let (purpose, diagnosis) = direction(verb);
                if verb == Verb::Put {
                    self.check_source(local)
                } else {
                    self.check_target(local)
                }
                let registration = self.rails.register(0, local, purpose);
                let registration =
                    registration.inspect_err(|fault| self.fall_back("register", local, diagnosis, fault));
                return Ok((local, registration.map_err(|_| Posted::Declined)?, None));
            }
            self.prepare_staging().unwrap_or_else(|fault| self.fail(fault));
            let staging = self.windows.staging.as_mut().expect("it has just been made");
            let slot = staging.free.pop().ok_or(Posted::Busy)?;
            let (start, mut result) = (staging.bytes.as_mut_ptr().add(slot * SLOT), local);
            match verb {
                Verb::Put => start.copy_from_nonoverlapping(local.start, std::mem::take(&mut result.len)),
                Verb::Get => {}
                _ => {
                    for (place, word) in
                        [(start.add(Rma::STRIDE), operand), (start.add(2 * Rma::STRIDE), expected)]
                    {
                        match local.len {
                            4 => place.cast::<u32>().write_unaligned(word as u32),
                            _ => place.cast::<u64>().write_unaligned(word),
                        }
                    }
                }
            }
            Ok((
                Region { start, len: local.len },
                staging.registration.clone(),
                Some(Staged { slot, result }),
            ))
        }
    }

    fn prepare_staging(&mut self) -> Result<(), Fault> {
        if self.windows.staging.is_none() {
            let mut bytes = vec![0; SLOTS * SLOT];
            let memory = Region { start: bytes.as_mut_ptr(), len: bytes.len() };
            // SAFETY: the jobs that share the registration are dropped before the bytes.
            let registration = unsafe { self.rails.register(0, memory, Purpose::Staging) }?;
            self.windows.staging = Some(Staging { registration, bytes, free: (0..SLOTS).collect() });
        }
        Ok(())
    }

    #[cold]
    pub(super) fn operation_failed(&mut self, peer: PeerId, verb: Verb, block: Region, fault: &Fault) {
        crate::memory::require_usable(self.host, block, direction(verb).1);
        self.lose(
            peer,
            format_args!("cannot reach the window of {peer} on {}: {fault}", self.host.host_name(peer)),
        );
    }
}

impl Windows {
    /// # Safety
    /// The operation is over, and has not been reported.
    #[allow(unsafe_code)]
    pub unsafe fn unstage(&mut self, Staged { slot, result }: Staged) {
        let staging = self.staging.as_mut().expect("the slot came from there");
        // SAFETY: the caller's promise.
        unsafe { result.start.copy_from_nonoverlapping(staging.bytes.as_ptr().add(slot * SLOT), result.len) };
        staging.free.push(slot);
    }
}

fn direction(verb: Verb) -> (Purpose, crate::memory::Diagnosis) {
    if verb == Verb::Put {
        (Purpose::Put, Region::why_unreadable)
    } else {
        (Purpose::Get, Region::why_unwritable)
    }
}
