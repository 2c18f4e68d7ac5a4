//! What ranks ask of the head: to keep names, to spawn jobs, and to introduce those to their parents.

use std::collections::HashMap;

use ferry_control::ByteBuf;
use ferry_control::errand::{Answer, Errand, Spawn};
use tokio::sync::oneshot;

use super::job::Job;
use super::{Event, Head};
use crate::message::Order;
use crate::tree::To;

/// Who waits for an errand's answer.
pub enum Asker {
    Rank { job: u32, host: u32, number: u64 },
    Patron(oneshot::Sender<Answer>),
}

/// What the head keeps for errands.
#[derive(Default)]
pub struct Desk {
    /// Ports, by service.
    names: HashMap<ByteBuf, ByteBuf>,
    /// The spawns that have yet to succeed.
    meetings: HashMap<u64, Meeting>,
}

struct Meeting {
    job: u32,
    /// The side that has given its letter, the letter, and whether that is its last.
    waiting: Option<(Asker, ByteBuf, bool)>,
    /// Why the new job has failed. Its parent hears of that once it is gone.
    failure: Option<String>,
}

impl Head {
    pub(super) fn run_errand(&mut self, errand: Errand, asker: Asker) {
        let names = &mut self.desk.names;
        let answer = match errand {
            Errand::Swap { meeting, letter, last } => return self.swap(meeting, (asker, letter, last)),
            Errand::Spawn(spawn) => self.spawn(spawn).map(|()| ByteBuf::new()),
            Errand::Publish { service, port } => Ok(names.insert(service, port).unwrap_or_default()),
            Errand::Unpublish { service, port } if names.get(&service) == Some(&port) => {
                Ok(names.remove(&service).unwrap_or_default())
            }
            Errand::Unpublish { .. } => Err("it is not published with that port".into()),
            Errand::Lookup { service } => names.get(&service).cloned().ok_or_else(|| {
                "no job of this mpirun has published it; other jobs' names need mpi_name_directory".into()
            }),
        };
        self.answer(asker, answer);
    }

    /// Gives up on `job` if its spawn has yet to succeed, and says whether that is so.
    pub(super) fn fail_spawn(&mut self, job: u32, why: impl FnOnce() -> String) -> bool {
        let Some(job) = self.jobs.get_mut(&job) else { return false };
        let Some(meeting) = job.plan.parent.and_then(|key| self.desk.meetings.get_mut(&key)) else {
            return false;
        };
        if meeting.failure.is_none() {
            meeting.failure = Some(why());
            job.abandon();
            job.tree.send(To::All, Order::Stop(libc::SIGKILL));
        }
        true
    }

    /// Tells the parent at a meeting that the new job has failed, if that is gone and the parent waits.
    pub(super) fn adjourn(&mut self, key: u64) {
        let Some(meeting) = self.desk.meetings.get_mut(&key) else { return };
        let job = meeting.job;
        if let Some(why) = meeting.failure.clone().filter(|_| !self.jobs.contains_key(&job))
            && let Some((parent, ..)) = meeting.waiting.take().filter(|(asker, ..)| !asker.is_of(job))
        {
            self.desk.meetings.remove(&key);
            self.answer(parent, Err(why));
        }
    }

    fn spawn(&mut self, spawn: Spawn) -> Result<(), String> {
        if self.failure.is_some() {
            return Err("the job is ending".into());
        }
        self.count_ranks();
        let key = spawn.meeting;
        let plan = self.universe.plan(spawn, &self.census).map_err(|error| format!("{error:#}"))?;
        self.last_job += 1;
        let job = self.last_job;
        if let Some(limit) = plan.timeout {
            self.after(limit, Event::SpawnTimeUp { job, limit });
        }
        self.desk.meetings.insert(key, Meeting { job, waiting: None, failure: None });
        self.jobs.insert(job, Job::survey(job, plan, self.events.clone()));
        Ok(())
    }

    fn swap(&mut self, key: u64, (asker, letter, last): (Asker, ByteBuf, bool)) {
        let Some(meeting) = self.desk.meetings.get_mut(&key) else {
            return self.answer(asker, Err("the spawn is over".into()));
        };
        match meeting.waiting.take_if(|_| meeting.failure.is_none()) {
            Some((other, theirs, their_last)) => {
                if last && their_last {
                    self.desk.meetings.remove(&key);
                }
                self.answer(other, Ok(letter));
                self.answer(asker, Ok(theirs));
            }
            // A job that has failed is being killed, and must not take its parent's place.
            None if meeting.failure.is_some() && asker.is_of(meeting.job) => {}
            None => {
                meeting.waiting = Some((asker, letter, last));
                self.adjourn(key);
            }
        }
    }

    fn answer(&mut self, asker: Asker, answer: Answer) {
        match asker {
            Asker::Rank { job, host, number } => {
                self.order(job, To::Host(host), Order::Answer(number, answer))
            }
            Asker::Patron(patron) => drop(patron.send(answer)),
        }
    }
}

impl Asker {
    fn is_of(&self, wanted: u32) -> bool {
        matches!(self, Self::Rank { job, .. } if *job == wanted)
    }
}
