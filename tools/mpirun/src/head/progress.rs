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

    pub fn failed(&mut self, rank: u32) {
        self.advance(rank as usize, State::Failed);
    }

    pub fn ended(&mut self, rank: u32, exchanges: u32) {
        self.advance(rank as usize, State::Ended);
        self.laggard = self.laggard.into_iter().chain([(exchanges, rank)]).min();
    }

    /// Gives up a host's ranks, and says whether any had not ended.
    pub fn lost(&mut self, host: u32) -> bool {
        let before = self.unended;
        for rank in 0..self.hosts.len() {
            if self.hosts[rank] == host {
                self.advance(rank, State::Ended);
            }
        }
        self.unended < before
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
