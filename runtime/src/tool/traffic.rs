//! The tap on the messaging layer, and what it sees.

use std::mem::offset_of;

use ferry_core::pml::Operation;
use ferry_mca::pml::{Observer, Step};

use super::Tool;
use crate::comm::{Channel, Comm};
use crate::datatype::Datatype;
use crate::engine::request::CLAIMED;
use crate::handle::Handle;

/// A send or a receive of the program's, laid out as the data of an event.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct EventData {
    /// The other process's, or `MPI_ANY_SOURCE` in a receive that is being posted.
    pub rank: i32,
    /// Likewise.
    pub tag: i32,
    /// The message's length, or such a receive's room.
    pub bytes: i64,
}

impl EventData {
    /// The name, the type and the place of each field.
    pub const ELEMENTS: [(&str, Handle<Datatype>, std::ops::Range<usize>); 3] = [
        ("rank", Datatype::INT, offset_of!(Self, rank)..offset_of!(Self, tag)),
        ("tag", Datatype::INT, offset_of!(Self, tag)..offset_of!(Self, bytes)),
        ("bytes", Datatype::COUNT, offset_of!(Self, bytes)..size_of::<Self>()),
    ];

    /// Its fields in a row.
    pub fn to_bytes(self) -> Vec<u8> {
        [&self.rank.to_ne_bytes()[..], &self.tag.to_ne_bytes(), &self.bytes.to_ne_bytes()].concat()
    }

    /// What `operation` is at this `step`, if it is point-to-point traffic on `comm`.
    pub(super) fn on(comm: &Comm, step: Step, operation: &Operation) -> Option<Self> {
        let (envelope, outcome) = (operation.envelope(), operation.outcome());
        if envelope.context != comm.context().on(Channel::PointToPoint) {
            return None;
        }
        let (rank, tag) = match step {
            Step::Sent => (comm.remote_group().unwrap_or(comm.group()).rank_of(envelope.peer)?, envelope.tag),
            Step::Posted if envelope.peer == CLAIMED => return None,
            Step::Posted => (envelope.source, envelope.tag),
            Step::Received => (outcome.source, outcome.tag),
        };
        Some(Self { rank, tag, bytes: length(step, operation) as i64 })
    }
}

pub(super) fn length(step: Step, operation: &Operation) -> usize {
    if step == Step::Received { operation.outcome().len } else { operation.buffer().len }
}

impl Tool {
    /// Taps a messaging layer that has just started, if a tool is already watching.
    pub(crate) fn tap_new_engine(&'static self) {
        self.tapped.set(false);
        self.update_tap();
    }

    pub(super) fn update_tap(&'static self) {
        let wanted = self.performance.is_watching() || self.events.is_watching();
        let observer = move |step, operation: &Operation| {
            self.performance.observe(step, operation);
            self.events.observe(step, operation);
        };
        self.engine.tap(|pml| {
            if self.tapped.replace(wanted) != wanted {
                pml.observe(wanted.then(|| Box::new(observer) as Observer));
            }
        });
    }
}
