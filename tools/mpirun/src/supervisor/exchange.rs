//! One host's view of the exchange of cards.

use std::collections::HashMap;
use std::mem::take;

use ferry_control::ByteBuf;

use crate::message::{Card, Report};

/// Gathers the local ranks' cards, and keeps everyone's so that a rank can fetch those it needs.
///
/// A job may exchange several times, as when a script runs two MPI programs in turn.
pub struct Exchange {
    local_size: usize,
    size: usize,
    finished: u32,
    outgoing: Vec<Card>,
    incoming: HashMap<u32, ByteBuf>,
    latest: HashMap<u32, ByteBuf>,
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

    /// Takes one host's cards, and says whether they completed the exchange.
    pub fn receive(&mut self, cards: Vec<Card>) -> bool {
        self.incoming.extend(cards);
        let complete = self.incoming.len() == self.size;
        if complete {
            self.latest = take(&mut self.incoming);
            self.finished += 1;
        }
        complete
    }

    pub fn card(&self, rank: u32) -> Option<ByteBuf> {
        self.latest.get(&rank).cloned()
    }
}
