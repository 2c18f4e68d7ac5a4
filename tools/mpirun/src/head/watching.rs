//! Showing what a job's [`Diagnosis`](crate::diagnosis::Diagnosis) finds.

use super::console::Item;
use super::failure::Failure;
use super::job::Job;
use super::{Event, Head};
use crate::diagnosis::EXAMINATION_PERIOD;

impl Head {
    /// Under `--check`, this is called again and again for as long as the job runs.
    pub(super) fn examine(&mut self, number: u32) {
        let Some(job) = self.jobs.get_mut(&number).filter(|_| self.failure.is_none()) else { return };
        let Some(size) = job.progress().map(|progress| progress.size()) else { return };
        let deadlocked = job.diagnosis.examine(size);
        job.diagnosis.take_reports().into_iter().for_each(|text| self.console.send(Item::Message(text)));
        if deadlocked {
            return self.fail(Failure::Other("ended the job, which is deadlocked".into()));
        }
        self.after(EXAMINATION_PERIOD, Event::Examine(number));
    }

    /// Shows the last of a job that is over, and writes its profile.
    pub(super) fn conclude(&mut self, job: &mut Job) {
        let Some(progress) = job.progress() else { return };
        let hosts: Vec<_> =
            (0..progress.size()).map(|rank| job.plan.hosts[progress.host(rank) as usize].as_str()).collect();
        let written = job
            .plan
            .profile
            .as_ref()
            .map(|path| job.diagnosis.write_profile(path, &job.plan.programs, &hosts));
        if matches!(self.failure, Some(Failure::TimedOut(_) | Failure::Interrupted(_))) {
            job.diagnosis.report_waits(hosts.len() as u32);
        }
        if let Some(Failure::Rank { job: number, rank, .. }) = self.failure
            && number == job.number
        {
            self.backtrace = job.diagnosis.backtrace(rank);
        }
        self.mistakes += job.diagnosis.conclude();
        job.diagnosis.take_reports().into_iter().for_each(|text| self.console.send(Item::Message(text)));
        match written {
            Some(Ok(text)) => self.console.send(Item::Message(text)),
            Some(Err(error)) => self.fail(Failure::Other(format!("{error:#}"))),
            None => {}
        }
    }

    /// Makes mistakes a failure of a job that has otherwise gone well.
    pub(super) fn count_mistakes(&mut self) {
        let plural = if self.mistakes == 1 { "" } else { "s" };
        if self.mistakes != 0 {
            self.failure
                .get_or_insert(Failure::Other(format!("--check found {} mistake{plural}", self.mistakes)));
        }
    }
}
