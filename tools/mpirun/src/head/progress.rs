//! Which of a job's ranks are still running.

use ferry_control::NodeMap;

/// The head's record of a job that has started.
pub struct Progress {
    hosts: Vec<u32>,
    states: Vec<State>,
    running: usize,
    unended: usize,
    /// The latest exchange that any rank has begun.
    exchange: u32,
    /// How many modex entries have been passed on, in all exchanges.
    modex_entries: usize,
    /// Of the ranks that have ended, the fewest exchanges that one took part in, and that rank.
    laggard: Option<(u32, u32)>,
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum State {
    Running,
    Failed,
    Ended,
}

impl Progress {
    pub fn new(node_map: &NodeMap) -> Self {
        let hosts: Vec<_> = node_map.hosts().collect();
        let size = hosts.len();
        Self {
            hosts,
            states: vec![State::Running; size],
            running: size,
            unended: size,
            exchange: 0,
            modex_entries: 0,
            laggard: None,
        }
    }

    pub fn size(&self) -> u32 {
        self.hosts.len() as u32
    }

    pub fn host(&self, rank: u32) -> u32 {
        self.hosts[rank as usize]
    }

    pub fn exchanging(&mut self, number: u32) {
        self.exchange = self.exchange.max(number);
    }

    pub fn published(&mut self, modex_entries: usize) {
        self.modex_entries += modex_entries;
    }

    /// Whether the ranks have all met, and none waits for another's modex entry.
    pub fn has_exchanged(&self) -> bool {
        self.exchange != 0 && self.modex_entries == self.exchange as usize * self.hosts.len()
    }

    pub fn has_ended(&self, rank: u32) -> bool {
        self.states[rank as usize] == State::Ended
    }

    pub fn failed(&mut self, rank: u32) {
        self.advance(rank as usize, State::Failed);
    }

    pub fn ended(&mut self, rank: u32, exchanges: u32) {
        self.advance(rank as usize, State::Ended);
        self.laggard = self.laggard.into_iter().chain([(exchanges, rank)]).min();
    }

    /// Gives up a host's ranks, and returns those that had not ended.
    pub fn lost(&mut self, host: u32) -> Vec<u32> {
        let ranks =
            Vec::from_iter((0..self.size()).filter(|&rank| self.host(rank) == host && !self.has_ended(rank)));
        ranks.iter().for_each(|&rank| self.advance(rank as usize, State::Ended));
        ranks
    }

    /// A rank that has ended although others wait for its modex entry.
    pub fn absent(&self) -> Option<u32> {
        self.laggard.filter(|&(exchanges, _)| exchanges < self.exchange).map(|(_, rank)| rank)
    }

    /// The host of each rank that has not ended.
    pub fn occupied(&self) -> impl Iterator<Item = u32> {
        self.hosts
            .iter()
            .zip(&self.states)
            .filter(|(_, state)| **state != State::Ended)
            .map(|(host, _)| *host)
    }

    /// Whether any rank has neither failed nor ended.
    pub fn any_running(&self) -> bool {
        self.running > 0
    }

    pub fn all_ended(&self) -> bool {
        self.unended == 0
    }

    fn advance(&mut self, rank: usize, to: State) {
        let from = self.states[rank];
        if from < to {
            self.states[rank] = to;
            self.running -= usize::from(from == State::Running);
            self.unended -= usize::from(to == State::Ended);
        }
    }
}
