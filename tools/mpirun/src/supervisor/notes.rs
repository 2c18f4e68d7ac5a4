//! Passing on what ranks tell of the program.
//!
//! Without `--check`, a long wait matters only if the job is stopped during it. So it stays on this host
//! until then, and a large job does not flood the head.

use std::collections::BTreeMap;

use ferry_control::note::Note;

use super::Supervisor;
use crate::message::Report;

/// Each rank's sites, and its latest waits.
#[derive(Default)]
pub struct Kept(BTreeMap<u32, (Vec<Note>, Option<Note>)>);

impl Supervisor {
    pub(super) fn take_note(&self, rank: u32, note: Note) {
        match note {
            // What a rank does once it has been told to end is not what it was doing.
            Note::Waiting(_) if self.stopping.get() => {}
            Note::Site(..) if self.spec.watch.profile => self.report(Report::Note(rank, note)),
            Note::Site(..) | Note::Waiting(_) if !self.spec.watch.check => {
                let mut kept = self.notes.borrow_mut();
                let (sites, waits) = kept.0.entry(rank).or_default();
                if let Note::Site(..) = note { sites.push(note) } else { *waits = Some(note) }
            }
            _ => self.report(Report::Note(rank, note)),
        }
    }

    pub(super) fn hand_over_notes(&self) {
        for (rank, (sites, waits)) in self.notes.take().0 {
            sites.into_iter().chain(waits).for_each(|note| self.report(Report::Note(rank, note)));
        }
    }
}
