//! Messages that go from device to device. The sender offers its allocation, and the receiver maps it and copies.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;

use ferry_core::PeerId;
use ferry_core::accelerator::{Allocation, Device, Rows, ShareKey};
use serde::{Deserialize, Serialize};

use super::Driver;
use super::driver::Ticket;
use super::layout::{Stream, Way};

/// Drivers take longer for each mapping that a process has.
const MOST_MAPPINGS: usize = 256;

/// A message that is evenly spaced rows of one allocation.
#[derive(Serialize, Deserialize)]
struct Offer<'a> {
    accelerator: &'a str,
    device: u64,
    id: u64,
    base: usize,
    len: usize,
    offset: usize,
    width: usize,
    count: usize,
    pitch: usize,
    /// It is empty in a message to the sender itself.
    key: &'a [u8],
}

pub(super) struct Sharing {
    driver: &'static Driver,
    /// Whether the user's choice of transports allows shared memory.
    is_allowed: bool,
    /// The one that was used last is first.
    mappings: RefCell<VecDeque<Rc<Mapping>>>,
}

/// Another process's allocation. It stays mapped while a copy or the list holds it.
struct Mapping {
    driver: &'static Driver,
    peer: PeerId,
    /// As its owner has it, but with the device that reaches it here.
    allocation: Allocation,
    /// None if that was refused, which is not tried again.
    address: Option<usize>,
}

/// A copy from a sender's memory. This may be dropped only once it is done.
pub(super) struct Fetch {
    pub ticket: Ticket,
    _mapping: Option<Rc<Mapping>>,
}

impl Sharing {
    pub fn new(driver: &'static Driver, is_allowed: bool) -> Self {
        Self { driver, is_allowed, mappings: RefCell::default() }
    }

    /// What `peer` needs in order to fetch a stream, if it may be able to.
    pub fn offer(&self, stream: Stream, peer: PeerId) -> Option<Vec<u8>> {
        let (directory, accelerator) = (&self.driver.directory, self.driver.name);
        let is_near = || peer == directory.me() || self.is_allowed && directory.info(peer).is_local;
        if stream.len < self.driver.settings.direct_from || !is_near() {
            return None;
        }
        let (Rows { from, width, count, from_pitch: pitch, .. }, allocation) = stream.as_rows(stream.len)?;
        let key = if peer == directory.me() { None } else { Some(self.driver.lock().share(&allocation)?) };
        let (Allocation { device, id, base, len }, key) =
            (allocation, key.as_ref().map_or(&[][..], |key| &key.0));
        postcard::to_allocvec(&Offer {
            accelerator,
            device: device.0,
            id,
            base,
            len,
            offset: from - base,
            width,
            count,
            pitch,
            key,
        })
        .ok()
    }

    /// Starts copying the first `len` bytes of what `peer` has offered, if that can be done.
    ///
    /// # Safety
    /// The buffer is writable until the copy is done.
    pub unsafe fn fetch(&self, into: Stream, peer: PeerId, offer: &[u8], len: usize) -> Option<Fetch> {
        let offer =
            postcard::from_bytes::<Offer>(offer).ok().filter(|it| it.accelerator == self.driver.name)?;
        let device = into.allocation(0).ok()??.device;
        // A copy in another device's queue would not follow the earlier work on this process's own source.
        if offer.key.is_empty() && offer.device != device.0 {
            return None;
        }
        let mapping = if offer.key.is_empty() { None } else { Some(self.mapping(peer, device, &offer)?) };
        let from = mapping.as_ref().map_or(Some(offer.base), |mapping| mapping.address)? + offer.offset;
        let Offer { width, pitch: from_pitch, .. } = offer;
        // SAFETY: the caller's promise, and the sender keeps its buffer until it hears that the copy is done.
        let ticket = unsafe {
            if offer.count == 1 {
                into.start(0..len, Way::Unpack(from), Some(device)).ok()??
            } else {
                let fits =
                    |rows: &Rows| len.is_multiple_of(width) && (rows.count == 1 || rows.width == width);
                let (own, _) = into.as_rows(len).filter(|(rows, _)| fits(rows))?;
                let to_pitch = if own.count == 1 { width } else { own.from_pitch };
                let rows = Rows { to: own.from, from, width, count: len / width, to_pitch, from_pitch };
                self.driver.lock().copy(device, &rows).ok()?
            }
        };
        Some(Fetch { ticket, _mapping: mapping })
    }

    fn mapping(&self, peer: PeerId, device: Device, offer: &Offer) -> Option<Rc<Mapping>> {
        let (mappings, &Offer { id, base, len, .. }) = (&mut *self.mappings.borrow_mut(), offer);
        let is_it =
            |it: &Rc<Mapping>| (it.peer, it.allocation.id, it.allocation.device) == (peer, id, device);
        let known = mappings.iter().position(is_it).and_then(|index| mappings.remove(index));
        let mapping = known.or_else(|| {
            // A mapping keeps freed memory from its device. One that the new allocation overlaps has been freed.
            let overlaps =
                |old: &Allocation| old.id != id && old.base < base + len && base < old.base + old.len;
            mappings.retain(|it| it.peer != peer || !overlaps(&it.allocation));
            let mut total = len;
            let kept = mappings.iter().take(MOST_MAPPINGS - 1).take_while(|it| {
                total += it.address.map_or(0, |_| it.allocation.len);
                total <= self.driver.settings.mapping_limit
            });
            mappings.truncate(kept.count());
            let address = self.driver.lock().map(device, &ShareKey(offer.key.try_into().ok()?));
            let allocation = Allocation { device, base, len, id };
            Some(Rc::new(Mapping { driver: self.driver, peer, allocation, address }))
        })?;
        mappings.push_front(mapping.clone());
        Some(mapping)
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        if let Some(address) = self.address {
            // SAFETY: a copy holds the mapping until it is done.
            unsafe { self.driver.lock().unmap(self.allocation.device, address) };
        }
    }
}
