//! Fetches and windows' operations, from when they start until their last part is over.

use std::sync::Arc;

use ferry_core::PeerId;
use ferry_core::btl::{Completion, Inbox, Region, Verb};

use super::Started;
use super::windows::Staged;
use crate::fabric::{Address, Fault, Registration, Remote, Rma, Work};
use crate::sizes::MAX_WINDOW;

pub struct Job {
    pub peer: PeerId,
    pub owner: Owner,
    verb: Verb,
    /// Where the start of the block is, as the first rail sees it.
    there: (Address, Remote),
    block: Region,
    registration: Option<Arc<Registration>>,
    /// Those of the other rails.
    stripes: Vec<Arc<Registration>>,
    /// How many parts are not over.
    parts: usize,
    fault: Option<Fault>,
}

/// Who hears of a job's end.
pub enum Owner {
    Fetch(u64),
    Window(Completion, Option<Staged>),
    /// Its peer has been abandoned.
    Nobody,
}

impl Job {
    /// One of one part. Its block must stay valid until it is over.
    pub fn new(
        peer: PeerId,
        owner: Owner,
        verb: Verb,
        there: (Address, Remote),
        block: Region,
        registration: Option<Arc<Registration>>,
    ) -> Self {
        Self { peer, owner, verb, there, block, registration, stripes: Vec::new(), parts: 1, fault: None }
    }

    pub fn add_stripe(&mut self, registration: Option<Arc<Registration>>) {
        self.parts += 1;
        self.stripes.extend(registration);
    }

    /// The operation that moves a part of the block, for the job that has `index`.
    #[allow(unsafe_code)]
    pub fn on_first_rail(&self, index: usize, part: Region) -> Rma {
        let (address, remote) = self.there;
        let there = (address, remote.plus(part.start.addr() - self.block.start.addr()));
        // SAFETY: a job outlasts its parts.
        unsafe { Rma::new(index, self.verb, there, part, self.registration.as_deref()) }
    }
}

impl Started {
    /// Posts what the provider has not taken, and says whether it took any.
    pub(super) fn post_waiting(&mut self) -> bool {
        let before = self.waiting.len();
        // Each is tried once, so that a peer with no room does not hold up the others.
        for _ in 0..before.min(MAX_WINDOW) {
            let Some((rail, part)) = self.waiting.pop_front() else { break };
            match self.rails.endpoints[rail].post(Work::Rma(part)) {
                Err(Work::Rma(part)) if rail == 0 => self.waiting.push_back((0, part)),
                // Nothing waits for another rail, which may never connect.
                Err(Work::Rma(part)) => self.move_to_first_rail(&part),
                _ => {}
            }
        }
        self.waiting.len() < before
    }

    pub(super) fn complete_part(
        &mut self,
        rail: usize,
        part: Rma,
        result: Result<(), Fault>,
        inbox: &mut Inbox<'_>,
    ) {
        let job = &mut self.jobs[part.job];
        match result {
            _ if matches!(job.owner, Owner::Nobody) => {}
            Ok(()) if part.rest().len != 0 => return self.waiting.push_front((rail, part)),
            Ok(()) => {}
            Err(fault) if rail != 0 => {
                let peer = job.peer;
                self.host.log(1, format_args!("rail {rail} is no longer used for {peer}: {fault}"));
                self.rails.route(peer).stripes.retain(|stripe| stripe.rail != rail);
                return self.move_to_first_rail(&part);
            }
            Err(fault) => job.fault = Some(fault),
        }
        job.parts -= 1;
        if job.parts == 0 {
            let job = self.jobs.remove(part.job);
            self.end_job(job, inbox);
        }
    }

    /// Has the jobs of a peer that has died end unreported, and says whether all have.
    pub(super) fn disown_jobs(&mut self, peer: PeerId) -> bool {
        for (_, part) in self.waiting.iter() {
            let job = &mut self.jobs[part.job];
            job.parts -= usize::from(job.peer == peer);
        }
        self.waiting.retain(|(_, part)| self.jobs[part.job].peer != peer);
        self.jobs.retain(|_, job| job.parts != 0);
        let theirs = self.jobs.iter_mut().filter(|(_, job)| job.peer == peer);
        theirs.map(|(_, job)| job.owner = Owner::Nobody).count() == 0
    }

    fn move_to_first_rail(&mut self, part: &Rma) {
        self.waiting.push_front((0, self.jobs[part.job].on_first_rail(part.job, part.rest())));
    }

    #[allow(unsafe_code)]
    fn end_job(&mut self, Job { peer, owner, verb, block, fault, .. }: Job, inbox: &mut Inbox<'_>) {
        // SAFETY: no part of the job is left to touch its block.
        unsafe {
            match owner {
                Owner::Nobody => {}
                Owner::Fetch(token) => {
                    fault
                        .iter()
                        .for_each(|fault| self.fall_back("read", block, Region::why_unwritable, fault));
                    inbox.fetched(token, fault.is_none());
                }
                Owner::Window(completion, staged) => {
                    fault.iter().for_each(|fault| self.operation_failed(peer, verb, block, fault));
                    staged.into_iter().for_each(|staged| self.windows.unstage(staged));
                    completion.report(fault.is_none());
                }
            }
        }
    }
}
