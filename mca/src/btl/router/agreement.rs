//! Finding transports in common where processes differ.
//!
//! A process first starts its best transport for each peer, as if all were alike. With their addresses
//! they then swap *lists*: the names of the transports that each may yet use, best first. Where two
//! lists differ, that pair also starts the best transports that are in both.

use std::collections::BTreeSet;

use ferry_core::{Error, PeerId};

use super::Router;
use crate::job::Runs;

impl Router {
    /// This process's list.
    pub fn list(&self) -> String {
        let usable = self.candidates.iter().filter(|candidate| !candidate.has_failed());
        usable.map(|candidate| candidate.btl.name()).collect::<Vec<_>>().join(",")
    }

    /// The first round of exchanging addresses within the job. It waits for every rank, on any thread.
    pub fn first_round(&self) -> impl FnOnce() -> Result<Runs, Error> + Send + use<> {
        let (directory, list) = (self.directory.clone(), self.list());
        move || directory.exchange(&list)
    }

    /// The other rounds: none if all lists are equal, and otherwise until no transport has failed to
    /// start in one. Every rank sees the same lists, so all stop together.
    pub fn other_rounds(&self, mut runs: Runs) -> Result<(), Error> {
        if runs.len() == 1 {
            return Ok(());
        }
        loop {
            let ends = runs.iter().skip(1).map(|&(first, _)| first).chain([self.directory.job().size()]);
            let spans = runs.iter().zip(ends).map(|((first, list), end)| (*first..end, list.as_str()));
            let lists: Vec<_> =
                spans.flat_map(|(ranks, list)| ranks.map(move |rank| (PeerId(rank), list))).collect();
            let mut missed = self.or_fail(self.agree(&lists));
            let next = self.directory.exchange(&self.list())?;
            if next == runs {
                let failed = self.candidates.iter().filter(|candidate| candidate.has_failed());
                missed.extend(failed.map(|candidate| candidate.btl.name()));
                missed.into_iter().for_each(|name| self.warn_for_job(name, &lists));
                return Ok(());
            }
            runs = next;
        }
    }

    /// Starts a transport in common with each of some processes that this one is meeting.
    pub fn agree_with_other_job(&self, lists: &[(PeerId, &str)]) -> Result<(), Error> {
        let host = self.directory.host_name(self.directory.me());
        self.agree(lists)?.into_iter().for_each(|name| self.warn(name, &format!("on {host}")));
        Ok(())
    }

    /// Starts, for each peer, the common transport that this process prefers and the one that the peer
    /// does. Returns the names of those that a peer would have preferred, and that this process lacks.
    fn agree<'a>(&self, lists: &[(PeerId, &'a str)]) -> Result<BTreeSet<&'a str>, Error> {
        let mut missed = BTreeSet::new();
        for &(peer, list) in lists {
            let theirs = || list.split(',').filter_map(|name| self.find(name));
            self.start_first(peer, (0..self.candidates.len()).filter(|&mine| theirs().any(|it| it == mine)))?;
            let chosen = self.candidates[self.start_first(peer, theirs())?].btl.name();
            let is_lacking = |name: &&str| {
                let mine = self.find(name).map(|index| &self.candidates[index]);
                mine.is_none_or(|mine| mine.has_failed() && mine.reaches(peer))
            };
            missed.extend(list.split(',').take_while(|&name| name != chosen).filter(is_lacking));
        }
        Ok(missed)
    }

    fn find(&self, name: &str) -> Option<usize> {
        self.candidates.iter().position(|candidate| candidate.btl.name() == name)
    }

    /// Of the ranks that lack a transport, the first speaks for all. It says nothing if no rank has
    /// started it, since the others may list it only because they have not tried.
    fn warn_for_job(&self, name: &str, lists: &[(PeerId, &str)]) {
        let mut lacking = lists.iter().filter(|(_, list)| list.split(',').all(|listed| listed != name));
        let (me, key) = (self.directory.me(), format!("btl_{name}"));
        let has_started_it =
            |&(peer, _): &(PeerId, &str)| self.directory.modex_entry(peer).contains_key(&key);
        if lacking.next().is_some_and(|&(first, _)| first == me) && lists.iter().any(has_started_it) {
            let others = match lacking.count() {
                0 => String::new(),
                count => format!(", nor by {count} more"),
            };
            self.warn(name, &format!("by {me} on {}{others}", self.directory.host_name(me)));
        }
    }

    fn warn(&self, name: &str, place: &str) {
        let reason = match self.find(name) {
            Some(index) => self.candidates[index].btl.refusal(),
            None => "it is not installed, not selected, or declined to open".into(),
        };
        let message = format!(
            "btl {name} cannot be used {place} ({reason}), so the next transport takes its place there"
        );
        self.directory.job().warn(&message);
    }
}
