//! Memory that stays registered, and the puts, gets and atomics that reach it.
#![allow(unsafe_code)]

use ferry_core::btl::{Abilities, LocalId, Operation, Posted, Region, RemoteId, Verb};
use ferry_core::{Error, PeerId};
use slab::Slab;

use super::{Engine, Task, Work};
use crate::setup::{ADAPTERS, Medium};
use crate::ucp::{Atomic, Fault, Key, Mapping};

/// A put or a get of up to this many bytes goes through a copy, so that UCX never registers the program's memory for it.
const COPIED: usize = 4 << 10;
/// UCX queues operations without limit.
const MOST_UNFINISHED: usize = 1024;

#[derive(Default)]
pub struct Windows {
    exposed: Slab<Mapping>,
    pub imported: Slab<Key>,
    /// The peers that have had puts since their last flush.
    pub unflushed: Vec<PeerId>,
}

impl Engine {
    /// UCX emulates the atomics that a transport lacks, but not on an endpoint that reports failure.
    pub fn abilities(&self) -> Abilities {
        let has_atomics = match self.settings.medium {
            Medium::Memory => true,
            Medium::Adapter => ADAPTERS.iter().any(|name| self.worker.atomic_resources().contains(name)),
            Medium::Sockets => false,
        };
        Abilities::PUT_GET
            | Abilities::OFFLOADED.only_if(self.settings.medium == Medium::Adapter)
            | (Abilities::ATOMICS_32 | Abilities::ATOMICS_64).only_if(has_atomics)
    }

    /// The key is the memory's address, and then UCX's own.
    ///
    /// # Safety
    /// `memory` stays readable and writable until it is deregistered.
    pub unsafe fn register(&mut self, memory: Region) -> Result<(LocalId, Vec<u8>), Error> {
        self.freshen(memory);
        // SAFETY: the caller's promise.
        let made =
            unsafe { self.worker.context.map(memory) }.and_then(|mapping| Ok((mapping.key()?, mapping)));
        let (key, mapping) =
            made.map_err(|fault| format!("{fault}{}", self.settings.locked_memory_note()))?;
        let id = LocalId(self.windows.exposed.insert(mapping) as u64);
        Ok((id, [&(memory.start as u64).to_le_bytes()[..], &key].concat()))
    }

    pub fn deregister(&mut self, id: LocalId) {
        self.windows.exposed.remove(id.0 as usize);
    }

    /// # Safety
    /// `register` gave `key` at that peer.
    pub unsafe fn import(&mut self, peer: PeerId, key: &[u8]) -> RemoteId {
        let (address, packed) = key.split_first_chunk().expect("a key starts with an address");
        let endpoint = self.lane(peer).endpoint.expect("no window is used after the end");
        // SAFETY: the caller's promise.
        let key = unsafe { self.worker.unpack(endpoint, u64::from_le_bytes(*address), packed) }
            .unwrap_or_else(|fault| {
                self.host.fail(format_args!(
                    "cannot reach the window of {peer} on {}: {fault}",
                    self.host.host_name(peer)
                ))
            });
        RemoteId(self.windows.imported.insert(key) as u64)
    }

    pub fn forget(&mut self, id: RemoteId) {
        self.windows.imported.try_remove(id.0 as usize);
    }

    /// # Safety
    /// The operation's local memory stays valid until it is reported.
    pub unsafe fn post(&mut self, operation: &Operation) -> Posted {
        let &Operation { verb, peer, remote, offset, local, operand, expected, completion, .. } = operation;
        let Some(endpoint) = self.lane(peer).endpoint.filter(|_| self.unfinished < MOST_UNFINISHED) else {
            return Posted::Busy;
        };
        let (mut copy, mut given) = (Vec::new(), local);
        if local.len > COPIED {
            self.freshen(local);
        } else if matches!(verb, Verb::Put | Verb::Get) {
            copy.reserve(local.len);
            given.start = copy.as_mut_ptr();
            // SAFETY: the caller's promise, and there is room.
            unsafe {
                given
                    .start
                    .copy_from_nonoverlapping(local.start, if verb == Verb::Put { local.len } else { 0 })
            };
        }
        let (key, work) = (&self.windows.imported[remote.0 as usize], |task| Work { peer, task });
        // SAFETY: the caller's promise. An atomic's work keeps its words.
        let at_once = unsafe {
            match verb {
                Verb::Put => self.worker.put(
                    endpoint,
                    key,
                    offset,
                    given,
                    work(Task::Put { source: local, _copy: copy }),
                ),
                Verb::Get => {
                    self.worker.get(endpoint, key, offset, given, work(Task::Get(local, copy, completion)))
                }
                _ => {
                    let mut words = Atomic::new(verb, local.len, operand, expected);
                    let what = (verb, local.len, &raw mut *words);
                    self.worker.atomic(
                        endpoint,
                        key,
                        offset,
                        what,
                        work(Task::Atomic(words, local, completion)),
                    )
                }
            }
        };
        if matches!(at_once, Some((_, Err(_)))) && local.len > Posted::ALWAYS {
            return Posted::Declined;
        }
        self.await_event(at_once);
        if verb != Verb::Put {
            ferry_sys::valgrind::mark_written(local.start, local.len);
        } else {
            self.lane(peer).unflushed.push(completion);
            if self.lane(peer).unflushed.len() == 1 {
                self.windows.unflushed.push(peer);
            }
        }
        Posted::Started
    }

    /// One flush serves all the puts to a peer since the last `progress`. Says whether there were any.
    pub(super) fn flush_puts(&mut self) -> bool {
        let active = !self.windows.unflushed.is_empty();
        while let Some(peer) = self.windows.unflushed.pop() {
            let lane = self.lane(peer);
            let (endpoint, task) = (lane.endpoint, Task::Flush(std::mem::take(&mut lane.unflushed)));
            // SAFETY: the endpoint is open.
            let at_once =
                endpoint.map(|endpoint| unsafe { self.worker.flush(endpoint, Work { peer, task }) });
            at_once.into_iter().for_each(|at_once| self.await_event(at_once));
        }
        active
    }

    pub(super) fn operation_over(&mut self, peer: PeerId, task: Task, result: Result<(), Fault>) {
        if let Err(fault) = result {
            match task {
                Task::Put { source, .. } => self.require_usable(source.why_unreadable()),
                Task::Get(target, ..) => self.require_usable(target.why_unwritable()),
                _ => {}
            }
            self.lose(peer, "reach the window of", fault);
        }
        // SAFETY: UCX has finished with the operations, whose local memory is valid until they are reported.
        unsafe {
            match task {
                Task::Flush(puts) => puts.into_iter().for_each(|put| put.report(result.is_ok())),
                Task::Get(Region { start, len }, copy, completion) => {
                    start.copy_from_nonoverlapping(
                        copy.as_ptr(),
                        if len <= COPIED && result.is_ok() { len } else { 0 },
                    );
                    completion.report(result.is_ok());
                }
                Task::Atomic(words, Region { start, len }, completion) => {
                    start.copy_from_nonoverlapping(words.reply.as_ptr(), len);
                    completion.report(result.is_ok());
                }
                _ => {}
            }
        }
    }
}
