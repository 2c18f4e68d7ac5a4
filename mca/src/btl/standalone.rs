//! One transport on its own, with no messaging layer above it.

use ferry_core::btl::{self, Transport};
use ferry_core::{Error, PeerId};

use crate::catalog::Choice;
use crate::{Entry, Mca, Opened};

/// An open transport that `ferry-btl-check` drives directly. Dropping it closes the transport.
pub struct Standalone {
    transport: Transport,
    // Boxed, because `transport` points to its table.
    btl: Box<Opened<btl::Table>>,
}

impl Standalone {
    /// Opens a transport as if the user had asked for it by name.
    pub fn open(mca: &Mca, entry: Entry) -> Result<Self, Error> {
        if entry.framework() != "btl" {
            return Err(format!("{} is not a transport", entry.key()).into());
        }
        let choice = Choice { priority: mca.catalog.priority(&entry)?.number, requested: true, entry };
        let btl = Box::new(Opened::<btl::Table>::open(mca, &choice)?.ok_or("it declined to open")?);
        btl.give_cache(mca)?;
        // SAFETY: `btl` stays open as long as `transport`, which is the only way to call it.
        Ok(Self { transport: unsafe { btl.transport() }, btl })
    }

    /// Whether it could carry frames to `peer`.
    pub fn reaches(&self, peer: PeerId) -> bool {
        self.btl.reaches(peer)
    }

    /// Starts it. Addresses are exchanged after this.
    pub fn start(&mut self) -> Result<(), Error> {
        if self.btl.start() { Ok(()) } else { self.btl.unusable() }
    }

    /// The transport, which must have started.
    pub fn transport(&mut self) -> &mut Transport {
        &mut self.transport
    }
}
