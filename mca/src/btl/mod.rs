//! Calls to transports, and the choice of one for each peer.

pub mod cache;
mod router;
mod standalone;

use ferry_core::btl::{Table, Transport};
use ferry_core::{Error, PeerId};

pub(crate) use router::Router;
pub use standalone::Standalone;

use crate::{Mca, Opened};

/// The slots that only the library calls. The messaging layer is not inside the transport meanwhile.
impl Opened<Table> {
    fn reaches(&self, peer: PeerId) -> bool {
        // SAFETY: the table is that of the open component, which is not `Sync`; so below.
        unsafe { self.transport() }.reaches(peer)
    }

    fn encrypts(&self) -> bool {
        // SAFETY: see `reaches`.
        self.table().encrypts.is_some_and(|slot| unsafe { slot(self.this()) })
    }

    fn shares_memory(&self) -> bool {
        // SAFETY: see `reaches`.
        unsafe { self.transport() }.shares_memory()
    }

    fn give_cache(&self, mca: &Mca) -> Result<(), Error> {
        let limit = mca.catalog.value(&cache::SIZE)?.number as usize;
        // The rest is for the transports' own buffers.
        let limit =
            limit.min(ferry_sys::adapters::most_locked_memory().map_or(usize::MAX, |locked| locked / 2));
        // SAFETY: see `reaches`.
        self.table().take_cache.inspect(|slot| unsafe { slot(self.this(), cache::share(limit)) });
        Ok(())
    }

    fn start(&self) -> bool {
        // SAFETY: see `reaches`.
        unsafe { (self.table().start)(self.this()) }
    }

    /// # Safety
    /// `self` stays in place while the result is used, and no other way to the transport is in use then.
    unsafe fn transport(&self) -> Transport {
        // SAFETY: the caller's promise.
        unsafe { Transport::new(self.this(), self.table()) }
    }
}
