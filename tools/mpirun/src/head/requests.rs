//! What ranks ask of the head: to keep names, to spawn jobs, and to introduce those to their parents.

use std::collections::HashMap;

use ferry_control::ByteBuf;
use ferry_control::launcher_request::{Answer, LauncherRequest, Spawn};
use tokio::sync::oneshot;

use super::{Event, Head};
use crate::message::Order;
use crate::tree::To;

/// Who waits for a launcher request's answer.
pub enum Requester {
    Rank { job: u32, host: u32, rank: u32, number: u64 },
    SingletonParent(oneshot::Sender<Answer>),
}

/// What the head keeps for launcher requests.
#[derive(Default)]
pub struct Registry {
    /// Ports, by service.
    names: HashMap<ByteBuf, ByteBuf>,
    /// The spawns that have yet to succeed.
    spawns: HashMap<u64, PendingSpawn>,
}

struct PendingSpawn {
    job: u32,
    /// The job and the rank that asked for it.
    root: Option<(u32, u32)>,
    /// The side that has given its message, the message, and whether that is its last.
    waiting: Option<(Requester, ByteBuf, bool)>,
    /// Why the new job has failed. Its parent hears of that once it is gone.
    failure: Option<String>,
}

impl Head {
    pub(super) fn run_request(&mut self, request: LauncherRequest, requester: Requester) {
        let names = &mut self.registry.names;
        let answer = match request {
            LauncherRequest::Swap { id, message, last } => return self.swap(id, (requester, message, last)),
            LauncherRequest::Spawn(spawn) => self.spawn(spawn, &requester).map(|()| ByteBuf::new()),
            LauncherRequest::Publish { service, port } => Ok(names.insert(service, port).unwrap_or_default()),
            LauncherRequest::Unpublish { service, port } if names.get(&service) == Some(&port) => {
                Ok(names.remove(&service).unwrap_or_default())
            }
            LauncherRequest::Unpublish { .. } => Err("it is not published with that port".into()),
            LauncherRequest::Lookup { service } => names.get(&service).cloned().ok_or_else(|| {
                "no job of this mpirun has published it; other jobs' names need mpi_name_directory".into()
            }),
        };
        self.answer(requester, answer);
    }

    /// Gives up on `job` if its spawn has yet to succeed, and says whether that is so.
    pub(super) fn fail_spawn(&mut self, job: u32, why: impl FnOnce() -> String) -> bool {
        let Some(job) = self.jobs.get_mut(&job) else { return false };
        let Some(pending) = job.plan.parent.and_then(|key| self.registry.spawns.get_mut(&key)) else {
            return false;
        };
        if pending.failure.is_none() {
            pending.failure = Some(why());
            job.abandon();
            job.tree.send(To::All, Order::Stop(libc::SIGKILL));
        }
        true
    }

    /// Gives up on the spawns of a rank that has died.
    pub(super) fn fail_spawns_of(&mut self, job: u32, rank: u32) {
        let orphans = self.registry.spawns.values().filter(|pending| pending.root == Some((job, rank)));
        for orphan in orphans.map(|pending| pending.job).collect::<Vec<_>>() {
            self.fail_spawn(orphan, || "its parent has died".into());
            self.retire_if_over(orphan);
        }
    }

    /// Tells a spawn's parent that the new job has failed, if that is gone and the parent waits.
    pub(super) fn report_failed_spawn(&mut self, key: u64) {
        let Some(pending) = self.registry.spawns.get_mut(&key) else { return };
        let job = pending.job;
        if let Some(why) = pending.failure.clone().filter(|_| !self.jobs.contains_key(&job))
            && let Some((parent, ..)) = pending.waiting.take().filter(|(requester, ..)| !requester.is_of(job))
        {
            self.registry.spawns.remove(&key);
            self.answer(parent, Err(why));
        }
    }

    fn spawn(&mut self, spawn: Spawn, requester: &Requester) -> Result<(), String> {
        if self.failure.is_some() {
            return Err("the job is ending".into());
        }
        self.count_ranks();
        let key = spawn.id;
        let plan = self.universe.plan(spawn, &self.usage).map_err(|error| format!("{error:#}"))?;
        self.last_job += 1;
        let job = self.last_job;
        if let Some(limit) = plan.timeout {
            self.after(limit, Event::SpawnTimeUp { job, limit });
        }
        let root = if let Requester::Rank { job, rank, .. } = *requester { Some((job, rank)) } else { None };
        self.registry.spawns.insert(key, PendingSpawn { job, root, waiting: None, failure: None });
        self.launch(job, plan);
        Ok(())
    }

    fn swap(&mut self, key: u64, (requester, message, last): (Requester, ByteBuf, bool)) {
        let Some(pending) = self.registry.spawns.get_mut(&key) else {
            return self.answer(requester, Err("the spawn is over".into()));
        };
        match pending.waiting.take_if(|_| pending.failure.is_none()) {
            Some((other, theirs, their_last)) => {
                if last && their_last {
                    self.registry.spawns.remove(&key);
                }
                self.answer(other, Ok(message));
                self.answer(requester, Ok(theirs));
            }
            // A job that has failed is being killed, and must not take its parent's place.
            None if pending.failure.is_some() && requester.is_of(pending.job) => {}
            None => {
                pending.waiting = Some((requester, message, last));
                self.report_failed_spawn(key);
            }
        }
    }

    fn answer(&mut self, requester: Requester, answer: Answer) {
        match requester {
            Requester::Rank { job, host, number, .. } => {
                self.order(job, To::Host(host), Order::Answer(number, answer))
            }
            Requester::SingletonParent(parent) => drop(parent.send(answer)),
        }
    }
}

impl Requester {
    fn is_of(&self, wanted: u32) -> bool {
        matches!(self, Self::Rank { job, .. } if *job == wanted)
    }
}
