//! Long blocks, which their receiver reads by RMA.

use ferry_core::PeerId;
use ferry_core::btl::{Inbox, Region, Ticket};

use super::Started;
use crate::fabric::{Fault, Read, Remote, Work};
use crate::memory::{self, Diagnosis};
use crate::sizes::MAX_WINDOW;

impl Started {
    /// # Safety
    /// `source` stays readable until the ticket is released.
    #[allow(unsafe_code)]
    pub unsafe fn offer(&mut self, source: Region) -> Option<Ticket> {
        // Nothing pins the memory here, and when `tcp` cannot read a page it silently sends what comes next
        // in its place. So the check cannot wait for a failure.
        if !self.provider.is_hardware {
            memory::require_mapped(self.host, source, Region::why_unreadable);
            // SAFETY: the caller's promise.
            unsafe { memory::touch(source) };
        }
        // SAFETY: the registration lasts until the release.
        let exposed = unsafe { self.endpoint.expose(source) };
        let (registration, Remote { address, key }) = exposed
            .inspect_err(|fault| self.fall_back("offer", source, Region::why_unreadable, fault))
            .ok()?;
        Some(Ticket([address, key, self.offers.insert(registration) as u64, 0]))
    }

    /// # Safety
    /// `target` stays writable until `token` is reported.
    #[allow(unsafe_code)]
    pub unsafe fn fetch(&mut self, peer: PeerId, ticket: &Ticket, target: Region, token: u64) -> bool {
        if !self.provider.is_hardware {
            memory::require_mapped(self.host, target, Region::why_unwritable);
        }
        let ((lane, endpoint), &Ticket([address, key, ..])) = (self.lane(peer), ticket);
        // SAFETY: the read is dropped before its token is reported.
        let read = unsafe { endpoint.read(lane.address, Remote { address, key }, target, token) };
        let Ok(read) =
            read.inspect_err(|fault| self.fall_back("fetch", target, Region::why_unwritable, fault))
        else {
            return false;
        };
        ferry_sys::valgrind::mark_written(target.start, target.len);
        self.fetches += 1;
        self.reads.push_back(read);
        self.post_reads();
        true
    }

    pub fn release(&mut self, ticket: &Ticket) {
        self.offers.remove(ticket.0[2] as usize);
    }

    pub(super) fn complete_read(&mut self, read: Read, result: Result<(), Fault>, inbox: &mut Inbox<'_>) {
        if result.is_ok() && !read.is_complete() {
            return self.reads.push_front(read);
        }
        let (token, rest) = (read.token, read.rest());
        drop(read);
        self.fetches -= 1;
        let result = result.inspect_err(|fault| self.fall_back("read", rest, Region::why_unwritable, fault));
        #[allow(unsafe_code)]
        // SAFETY: the read that held the target has been dropped.
        unsafe {
            inbox.fetched(token, result.is_ok())
        };
    }

    pub(super) fn post_reads(&mut self) -> bool {
        let before = self.reads.len();
        // Each is tried once, so that a peer with no room does not hold up the others.
        for _ in 0..before.min(MAX_WINDOW) {
            if let Some(Err(Work::Read(read))) =
                self.reads.pop_front().map(|read| self.endpoint.post(Work::Read(read)))
            {
                self.reads.push_back(read);
            }
        }
        self.reads.len() < before
    }

    /// Notes that a block will go in frames, unless copying it would crash.
    #[cold]
    fn fall_back(&self, step: &str, block: Region, diagnosis: Diagnosis, fault: &Fault) {
        memory::require_usable(self.host, block, diagnosis);
        self.host.log(1, format_args!("cannot {step} {} bytes: {fault}", block.len));
    }
}
