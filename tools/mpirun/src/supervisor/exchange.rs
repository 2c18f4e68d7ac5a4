//! One host's view of the exchange of cards.

use std::collections::BTreeMap;
use std::mem::take;

use ferry_control::ByteBuf;
use ferry_core::job::{Runs, runs};

use crate::message::{Card, Report};

/// Gathers the local ranks' cards, and keeps everyone's so that a rank can fetch those it needs.
///
/// A job may exchange several times, as when a script runs two MPI programs in turn.
pub struct Exchange {
    local_size: usize,
    size: usize,
    finished: u32,
    outgoing: Vec<Card>,
    incoming: BTreeMap<u32, (ByteBuf, String)>,
    latest: BTreeMap<u32, (ByteBuf, String)>,
}

impl Exchange {
    pub fn new(local_size: usize, size: usize) -> Self {
        let (incoming, latest) = Default::default();
        Self { local_size, size, finished: 0, outgoing: Vec::new(), incoming, latest }
    }

    /// Takes a local rank's card, and returns what to tell the head.
    pub fn publish(&mut self, card: Card) -> impl Iterator<Item = Report> + use<> {
        self.outgoing.push(card);
        let begun = (self.outgoing.len() == 1).then_some(Report::Exchanging(self.finished + 1));
        let ready = (self.outgoing.len() == self.local_size).then(|| Report::Cards(take(&mut self.outgoing)));
        begun.into_iter().chain(ready)
    }

    /// Takes one host's cards. If they complete the exchange, returns the ranks' lists of transports.
    pub fn receive(&mut self, cards: Vec<Card>) -> Option<Runs> {
        self.incoming.extend(cards);
        (self.incoming.len() == self.size).then(|| {
            self.latest = take(&mut self.incoming);
            self.finished += 1;
            runs(self.latest.values().map(|(_, transports)| transports))
        })
    }

    pub fn card(&self, rank: u32) -> Option<ByteBuf> {
        self.latest.get(&rank).map(|(card, _)| card.clone())
    }
}
