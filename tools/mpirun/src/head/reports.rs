//! What the head makes of the hosts' reports.

use super::Head;
use super::console::Item;
use super::failure::Failure;
use super::job::Stage;
use super::progress::Progress;
use super::requests::Requester;
use crate::message::{Cause, Order, Report};
use crate::placement::Machine;
use crate::plan::Shown;
use crate::tree::To;

impl Head {
    pub(super) fn on_report(&mut self, number: u32, host: u32, report: Report) {
        let Some(job) = self.jobs.get_mut(&number) else { return };
        match (report, &mut job.stage) {
            (Report::Machine(machine), _) => {
                self.usage.learn(&job.plan.hosts[host as usize], &machine);
                if let Some(machines) = job.surveyed(host, *machine) {
                    self.start(number, &machines);
                }
            }
            (Report::Exchanging(exchange), Stage::Running(progress)) => progress.exchanging(exchange),
            (Report::ModexEntries(modex_entries), Stage::Running(progress)) => {
                progress.published(modex_entries.len());
                job.tree.send(To::All, Order::ModexEntries(modex_entries))
            }
            (Report::Output { rank, stream, bytes }, _) => {
                self.console.send(Item::Output { job: number, host, rank, stream, bytes });
            }
            (Report::InputTaken(chunks), _) => {
                job.input.iter_mut().for_each(|(input, _)| input.taken(chunks))
            }
            (Report::LauncherRequest(rank, id, request), _) => {
                self.run_request(request, Requester::Rank { job: number, host, rank, number: id })
            }
            (Report::Note(rank, note), _) => return job.diagnosis.take_note(rank, note),
            (Report::Notice(text), _) => self.console.send(Item::Message(text)),
            (Report::Warning(text), _) => {
                if self.warnings.insert(text.clone()) {
                    self.console.send(Item::Message(format!("warning: {text}")));
                }
            }
            (Report::Failed { rank, cause }, Stage::Running(progress)) => {
                progress.failed(rank);
                let failure = job.failure(rank, host, cause);
                self.fail_rank(number, rank, failure);
            }
            (Report::Ended { rank, exchanges, status }, Stage::Running(progress)) => {
                job.statuses.extend(
                    status
                        .filter(|_| job.plan.shown.contains(&Shown::ExitCodes))
                        .map(|status| (rank, status)),
                );
                progress.ended(rank, exchanges);
                self.console.send(Item::Ended { job: number, rank });
                let host = job.plan.hosts[host as usize].clone();
                self.fail_spawn(number, || {
                    format!("spawned rank {rank} on {host} exited without calling MPI_Init")
                });
            }
            (Report::Lost(message), Stage::Running(progress)) => {
                let (ranks, has_exchanged) = (progress.lost(host), progress.has_exchanged());
                self.lose_host(number, host, &ranks, has_exchanged, message);
            }
            (Report::Lost(message), _) => self.fail_job(number, Failure::Other(message)),
            (Report::Died(rank), _) => self.announce_deaths(number, &[rank]),
            (Report::Finishing(process), _) => self.note_finishing(process),
            (Report::Revoke(revocation), _) => self.revoke(revocation),
            (Report::Unreachable(rank, process, cause), _) => self.fence((number, rank), process, &cause),
            (
                Report::Exchanging(_)
                | Report::ModexEntries(_)
                | Report::Failed { .. }
                | Report::Ended { .. },
                _,
            ) => {}
        }
        self.review(number);
    }

    fn start(&mut self, number: u32, machines: &[Machine]) {
        self.count_ranks();
        if let Some(job) = self.jobs.get_mut(&number)
            && let Err(error) =
                job.start(machines, &self.usage, &mut self.universe_size, &self.events, &self.console)
        {
            self.fail_job(number, Failure::Other(format!("{error:#}")));
        }
        if self.universe.check {
            self.examine(number);
        }
    }

    /// Draws conclusions from the state of a job's ranks.
    fn review(&mut self, number: u32) {
        if let Some(job) = self.jobs.get(&number).filter(|_| self.failure.is_none())
            && let Some(progress) = job.progress()
            && let Some(rank) = progress.absent()
        {
            self.fail_job(number, job.failure(rank, progress.host(rank), Cause::Absent));
        }
        self.retire_if_over(number);
        let mut progress = self.jobs.values().filter_map(|job| job.progress()).peekable();
        if self.failure.is_some() && progress.peek().is_some() && !progress.any(Progress::any_running) {
            self.stop();
        }
    }

    /// Until a spawn has succeeded, the new job's failure is only an error for its parent.
    pub(super) fn fail_job(&mut self, number: u32, failure: Failure) {
        if !self.fail_spawn(number, || failure.message().unwrap_or_default()) {
            self.fail(failure);
        }
    }
}
