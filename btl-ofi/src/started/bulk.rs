//! Long blocks, which their receiver reads by RMA, over all the rails that the two have in common.

use std::sync::Arc;

use ferry_core::PeerId;
use ferry_core::btl::{Region, Ticket, Verb};

use super::Started;
use super::jobs::{Job, Owner};
use crate::fabric::{Fault, Purpose, Registration, Rma};
use crate::memory::{self, Diagnosis};
use crate::wire::Offer;

/// The least that one rail carries, which takes a few times as long as starting a read does.
const SHORTEST_STRIPE: usize = 64 << 10;

#[allow(unsafe_code)]
impl Started {
    /// # Safety
    /// `source` stays readable until the ticket is released.
    pub unsafe fn offer(&mut self, source: Region) -> Option<Ticket> {
        // SAFETY: the caller's promise.
        unsafe { self.check_source(source) };
        let mut registrations: Vec<Arc<Registration>> = Vec::new();
        for rail in 0..self.rails.endpoints.len().min(source.len / SHORTEST_STRIPE).max(1) {
            // SAFETY: the registration is used until the release.
            match unsafe { self.rails.register(rail, source, Purpose::Offer) } {
                Ok(registration) => registrations.extend(registration),
                Err(fault) => {
                    self.fall_back("offer", source, Region::why_unreadable, &fault);
                    break;
                }
            }
        }
        let remotes = registrations.iter().map(|registration| registration.remote(source.start));
        let ticket = Offer::encode(self.offers.vacant_key(), remotes)?;
        self.offers.insert(registrations);
        Some(ticket)
    }

    /// # Safety
    /// `target` stays writable until `token` is reported.
    pub unsafe fn fetch(&mut self, peer: PeerId, ticket: &Ticket, target: Region, token: u64) -> bool {
        self.check_target(target);
        let (offer, route) = (Offer::decode(ticket), self.rails.route(peer));
        let first = (route.address, offer.remote(0).expect("an offer is on the first rail"));
        let with_key =
            route.stripes.iter().filter_map(|it| Some((it.rail, (it.address, offer.remote(it.their_rail)?))));
        let stripes: Vec<_> = with_key.take((target.len / SHORTEST_STRIPE).saturating_sub(1)).collect();
        // SAFETY: the job keeps each registration, and ends before its token is reported.
        let mut register = |rail| unsafe { self.rails.register(rail, target, Purpose::Get) };
        let registration = match register(0) {
            Ok(registration) => registration,
            Err(fault) => {
                self.fall_back("fetch", target, Region::why_unwritable, &fault);
                return false;
            }
        };
        let stripes: Vec<_> =
            stripes.into_iter().filter_map(|(rail, at)| Some((rail, at, register(rail).ok()?))).collect();
        ferry_sys::valgrind::mark_written(target.start, target.len);

        let mut job = Job::new(peer, Owner::Fetch(token), Verb::Get, first, target, registration);
        let (index, share) = (self.jobs.vacant_key(), (target.len / (stripes.len() + 1)) & !63);
        let mut rest = target;
        for (rail, (address, remote), registration) in stripes {
            rest.len -= share;
            let (part, at) =
                (Region { start: target.start.wrapping_add(rest.len), len: share }, remote.plus(rest.len));
            // SAFETY: as above.
            self.waiting.push_back((rail, unsafe {
                Rma::new(index, Verb::Get, (address, at), part, registration.as_deref())
            }));
            job.add_stripe(registration);
        }
        self.waiting.push_back((0, job.on_first_rail(index, rest)));
        self.jobs.insert(job);
        self.post_waiting();
        true
    }

    pub fn release(&mut self, ticket: &Ticket) {
        self.offers.remove(Offer::decode(ticket).index());
    }

    /// Nothing pins the memory of a software provider, and when `tcp` cannot read a page it silently sends what
    /// comes next in its place. So the check cannot wait for a failure.
    ///
    /// # Safety
    /// The program has promised that `source` is readable.
    pub(super) unsafe fn check_source(&self, source: Region) {
        if !self.rails.provider.is_hardware {
            memory::require_mapped(self.host, source, Region::why_unreadable);
            // SAFETY: the caller's promise.
            unsafe { memory::touch(source) };
        }
    }

    pub(super) fn check_target(&self, target: Region) {
        if !self.rails.provider.is_hardware {
            memory::require_mapped(self.host, target, Region::why_unwritable);
        }
    }

    /// Notes that a block will go in frames, unless copying it would crash.
    #[cold]
    pub(super) fn fall_back(&self, step: &str, block: Region, diagnosis: Diagnosis, fault: &Fault) {
        memory::require_usable(self.host, block, diagnosis);
        self.host.log(1, format_args!("cannot {step} {} bytes: {fault}", block.len));
    }
}
