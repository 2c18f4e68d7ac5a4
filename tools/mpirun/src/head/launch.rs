//! The start of a job, up to the survey of its hosts.

use std::collections::{BTreeSet, HashMap};

use anyhow::Result;

use super::failure::Failure;
use super::job::{FIRST, Job};
use super::{Event, Head};
use crate::agent::slurm::Wanted;
use crate::plan::Plan;
use crate::tree::Contact;

impl Head {
    pub(super) fn launch(&mut self, number: u32, plan: Plan) {
        let offers = plan.demands.iter().flat_map(|demand| &demand.offers);
        let needed: BTreeSet<_> = offers.map(|offer| offer.host as usize).collect();
        let spare = if number == FIRST { &plan.universe.hosts[..] } else { &[] };
        let wanted = Wanted {
            needed: needed.into_iter().map(|host| plan.hosts[host].clone()).collect(),
            spare: spare.iter().map(|entry| entry.name.clone()).collect(),
        };
        let (steps, settings, events) =
            (self.steps.clone(), plan.universe.settings.clone(), self.events.clone());
        while self.launching.try_join_next().is_some() {}
        self.launching.spawn_local(async move {
            let notices = events.clone();
            let tell = move |line| drop(notices.send(Event::Notice(line)));
            let contacts = steps.lock().await.reach(&settings, wanted, tell).await;
            let _ = events.send(Event::Launched(number, contacts));
        });
        self.jobs.insert(number, Job::new(number, plan, self.events.clone()));
    }

    pub(super) fn launched(&mut self, number: u32, contacts: Result<HashMap<String, Contact>>) {
        let Some(job) = self.jobs.get_mut(&number) else { return };
        match contacts {
            Ok(contacts) => job.survey(&contacts),
            Err(error) => {
                self.fail_job(number, Failure::Other(format!("{error:#}")));
                self.retire_if_over(number);
            }
        }
    }
}
