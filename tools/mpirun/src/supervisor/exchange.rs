//! One host's view of the exchange of modex entries.

use std::collections::BTreeMap;
use std::mem::take;

use ferry_control::ByteBuf;
use ferry_mca::job::{Runs, runs};

use crate::message::{ModexEntry, Report};

/// Gathers the local ranks' modex entries, and keeps everyone's so that a rank can fetch those it needs.
///
/// A job may exchange several times, as when a script runs two MPI programs in turn.
pub struct Exchange {
    local_size: usize,
    size: usize,
    finished: u32,
    outgoing: Vec<ModexEntry>,
    incoming: BTreeMap<u32, (ByteBuf, String)>,
    latest: BTreeMap<u32, (ByteBuf, String)>,
}

impl Exchange {
    pub fn new(local_size: usize, size: usize) -> Self {
        let (incoming, latest) = Default::default();
        Self { local_size, size, finished: 0, outgoing: Vec::new(), incoming, latest }
    }

    /// Takes a local rank's modex entry, and returns what to tell the head.
    pub fn publish(&mut self, modex: ModexEntry) -> impl Iterator<Item = Report> + use<> {
        self.outgoing.push(modex);
        let begun = (self.outgoing.len() == 1).then_some(Report::Exchanging(self.finished + 1));
        let ready =
            (self.outgoing.len() == self.local_size).then(|| Report::ModexEntries(take(&mut self.outgoing)));
        begun.into_iter().chain(ready)
    }

    /// Takes one host's modex entries. If they complete the exchange, returns the ranks' lists of transports.
    pub fn receive(&mut self, modex_entries: Vec<ModexEntry>) -> Option<Runs> {
        self.incoming.extend(modex_entries);
        (self.incoming.len() == self.size).then(|| {
            self.latest = take(&mut self.incoming);
            self.finished += 1;
            runs(self.latest.values().map(|(_, transports)| transports))
        })
    }

    pub fn modex_entry(&self, rank: u32) -> Option<ByteBuf> {
        self.latest.get(&rank).map(|(modex, _)| modex.clone())
    }
}
