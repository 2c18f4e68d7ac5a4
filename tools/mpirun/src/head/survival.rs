//! The head's part in jobs that tolerate failures. It alone decides who has failed, and tells every job.

use std::collections::HashSet;
use std::time::Duration;

use ferry_control::news::{News, Revocation, Span};
use ferry_core::ProcessName;

use super::console::Item;
use super::failure::Failure;
use super::{Event, Head};
use crate::message::Order;
use crate::tree::To;

/// Ranks shut down together, so the news of that is gathered for this long.
const GATHERING: Duration = Duration::from_millis(10);

#[derive(Default)]
pub struct Survival {
    /// By the number of the job, and the rank.
    dead: HashSet<(u32, u32)>,
    /// Those that are about to be killed, whose complaints count no more.
    condemned: HashSet<(u32, u32)>,
    revoked: HashSet<Revocation>,
    /// Those that have begun to shut down, of which nobody has been told.
    finishing: Vec<ProcessName>,
    has_any_finished: bool,
    first_death: Option<Failure>,
}

impl Head {
    /// Ends every job, unless the rank's death has been announced.
    pub(super) fn fail_rank(&mut self, number: u32, rank: u32, failure: Failure) {
        if !self.survival.dead.contains(&(number, rank)) {
            return self.fail_job(number, failure);
        }
        let backtrace = self.jobs.get_mut(&number).and_then(|job| job.diagnosis.own_backtrace(rank));
        self.outlive(number, failure, &backtrace.unwrap_or_default());
    }

    /// `ranks` are those of the host that had not ended. Without any, only later spawns miss it.
    pub(super) fn lose_host(
        &mut self,
        number: u32,
        host: u32,
        ranks: &[u32],
        has_exchanged: bool,
        message: String,
    ) {
        let name = &self.jobs[&number].plan.hosts[host as usize];
        self.universe.hosts.retain(|entry| !entry.name.eq_ignore_ascii_case(name));
        if ranks.is_empty() {
            return;
        } else if self.universe.settings.tolerance.is_none() || !has_exchanged {
            return self.fail_job(number, Failure::Other(message));
        }
        self.announce_deaths(number, ranks);
        self.outlive(number, Failure::Other(message), "");
    }

    pub(super) fn announce_deaths(&mut self, number: u32, ranks: &[u32]) {
        let job = self.jobs[&number].id;
        let news: Vec<_> =
            ranks.iter().copied().filter(|&rank| self.survival.dead.insert((number, rank))).collect();
        self.order_all(&Order::News(News::Failed(Span::cover(
            news.iter().map(|&rank| ProcessName { job, rank }),
        ))));
        self.announce_finishing();
        news.into_iter().for_each(|rank| self.fail_spawns_of(number, rank));
    }

    /// Makes a failure of a `process` that the rank `by` cannot reach. If two blame each other, the first is believed.
    pub(super) fn fence(&mut self, by: (u32, u32), process: Span, cause: &str) {
        if self.survival.condemned.contains(&by) || self.survival.dead.contains(&by) {
            return;
        }
        let (rank, job) = (process.first, self.jobs.values().find(|job| job.id == process.job));
        let running = job.and_then(|job| Some((job.number, job.progress()?)));
        match running.filter(|(_, progress)| rank < progress.size() && !progress.has_ended(rank)) {
            Some((number, progress)) if self.survival.condemned.insert((number, rank)) => {
                let reason = format!("rank {} cannot reach it: {cause}", by.1);
                self.order(number, To::Host(progress.host(rank)), Order::Fence(rank, reason));
            }
            Some(_) => {}
            None => self.order_all(&Order::News(News::Failed(vec![process]))),
        }
    }

    pub(super) fn revoke(&mut self, revocation: Revocation) {
        if self.survival.revoked.insert(revocation.clone()) {
            self.order_all(&Order::Revoke(revocation));
            self.announce_finishing();
        }
    }

    pub(super) fn note_finishing(&mut self, process: Span) {
        self.survival.has_any_finished = true;
        if self.survival.finishing.is_empty() {
            self.after(GATHERING, Event::Finishing);
        }
        self.survival.finishing.extend(process.names());
    }

    /// Only after trouble can a process be waiting for one that has shut down.
    pub(super) fn announce_finishing(&mut self) {
        let Survival { dead, revoked, finishing, .. } = &mut self.survival;
        if !(finishing.is_empty() || dead.is_empty() && revoked.is_empty()) {
            finishing.sort_unstable_by_key(|name| (name.job, name.rank));
            let news = News::Finishing(Span::cover(std::mem::take(finishing)));
            self.order_all(&Order::News(news));
        }
    }

    /// Makes the first death the failure of a job that no rank has finished.
    pub(super) fn count_deaths(&mut self) {
        if self.failure.is_none() && !self.survival.has_any_finished {
            self.failure = self.survival.first_death.take().map(|first| Failure::NoSurvivor(first.status()));
        }
    }

    fn outlive(&mut self, number: u32, death: Failure, backtrace: &str) {
        let message = death.message().unwrap_or_default();
        if !self.fail_spawn(number, || message.clone()) && self.failure.is_none() {
            let message = message.trim_end_matches('.');
            self.console.send(Item::Message(format!("{message}; the job goes on{backtrace}")));
            self.survival.first_death.get_or_insert(death);
        }
    }
}
