//! Sends that wait for their receiver's answer.

use ferry_core::PeerId;
use ferry_core::btl::Ticket;
use ferry_core::pml::{Transfer, Tx};
use slab::Slab;

use crate::Note;
use crate::frame::Header;

#[derive(Default)]
pub struct PendingSends {
    entries: Slab<PendingSend>,
    /// Goes into each name, so that a late retraction cannot hit the next user of an entry.
    serial: u32,
}

pub struct PendingSend {
    name: u64,
    pub transfer: Transfer<Tx>,
    pub ticket: Option<Ticket>,
}

impl PendingSends {
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// Takes the send that `peer` has answered.
    pub fn answer(&mut self, name: u64, peer: PeerId) -> Option<PendingSend> {
        self.answer_at(name as u32 as usize, name, peer)
    }

    /// The same for one that would lie at `index`.
    #[inline(always)]
    pub fn answer_at(&mut self, index: usize, name: u64, peer: PeerId) -> Option<PendingSend> {
        self.entries
            .get(index)
            .filter(|entry| entry.name == name && entry.transfer.envelope().peer == peer)?;
        let mut pending = self.entries.remove(index);
        Note::Committed.leave_on(&mut pending.transfer);
        Some(pending)
    }

    /// Takes all that are for `peer`.
    pub fn take_all(&mut self, peer: PeerId) -> Vec<PendingSend> {
        let places = self.places(|transfer| transfer.envelope().peer == peer);
        places.into_iter().map(|index| self.entries.remove(index)).collect()
    }

    /// The retractions of all in `context` that are not being retracted yet, with their peers.
    pub fn retract_all(&mut self, context: u64) -> Vec<(PeerId, Header)> {
        let places =
            self.places(|it| it.envelope().context == context && matches!(Note::of(it), Note::Pending(_)));
        places
            .into_iter()
            .map(|index| (self.entries[index].transfer.envelope().peer, self.retraction(index)))
            .collect()
    }

    fn places(&self, wanted: impl Fn(&Transfer<Tx>) -> bool) -> Vec<usize> {
        self.entries.iter().filter(|(_, entry)| wanted(&entry.transfer)).map(|(index, _)| index).collect()
    }

    pub fn get(&self, name: u64) -> Option<&PendingSend> {
        self.entries.get(name as u32 as usize).filter(|entry| entry.name == name)
    }

    pub fn next_name(&self) -> u64 {
        u64::from(self.serial) << 32 | self.entries.vacant_key() as u64
    }

    pub fn push(&mut self, transfer: Transfer<Tx>, ticket: Option<Ticket>) -> usize {
        let index = self.push_as(self.next_name(), transfer, ticket);
        self.serial = self.serial.wrapping_add(1);
        index
    }

    #[inline(always)]
    pub fn push_as(&mut self, name: u64, mut transfer: Transfer<Tx>, ticket: Option<Ticket>) -> usize {
        Note::Pending(self.entries.vacant_key()).leave_on(&mut transfer);
        self.entries.insert(PendingSend { name, transfer, ticket })
    }

    /// The frame that asks the receiver to drop a message.
    pub fn retraction(&mut self, index: usize) -> Header {
        let PendingSend { name, transfer, .. } = &mut self.entries[index];
        Note::Committed.leave_on(transfer);
        Header::Retract { key: transfer.envelope().into(), send: *name }
    }
}
