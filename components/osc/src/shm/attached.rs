//! How origins know what a target has attached to a dynamic window, with no help from it.
//!
//! The target keeps a log of its changes in its own memory, and an origin reads the entries that are new to it.
//! When the log is full, the target starts another from what is attached, as the next generation.

use std::io;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicU64, fence};

use ferry_core::osc::Regions;
use ferry_sys::remote::Remote;

/// A start and a length, which is 0 if the region was detached.
type Entry = [usize; 2];

/// Where the log is.
#[repr(C)]
pub struct Log {
    /// It is odd while one log takes the place of another.
    generation: AtomicU64,
    address: AtomicU64,
    len: AtomicU64,
}

/// The target's side.
#[derive(Default)]
pub struct Attached {
    regions: Regions,
    entries: Vec<Entry>,
}

/// An origin's copy.
#[derive(Default)]
pub struct Mirror {
    regions: Regions,
    generation: u64,
    len: u64,
}

impl Attached {
    pub fn record(&mut self, log: &Log, entry: Entry) {
        apply(&mut self.regions, entry);
        if self.entries.len() < self.entries.capacity() {
            self.entries.push(entry);
            return log.len.store(self.entries.len() as u64, Release);
        }
        log.generation.fetch_add(1, SeqCst);
        self.entries = Vec::with_capacity(2 * self.regions.iter().len() + 64);
        self.entries.extend(self.regions.iter().map(Entry::from));
        log.address.store(self.entries.as_ptr() as u64, Relaxed);
        log.len.store(self.entries.len() as u64, Relaxed);
        log.generation.fetch_add(1, SeqCst);
    }
}

impl Mirror {
    /// What is attached now, or `None` if the target is in the middle of changing logs.
    pub fn refresh(&mut self, log: &Log, target: Remote) -> io::Result<Option<&Regions>> {
        let generation = log.generation.load(SeqCst);
        if generation != self.generation {
            *self = Self { generation, ..Self::default() };
        }
        let (len, address) = (log.len.load(Acquire), log.address.load(Relaxed));
        let mut entries = vec![Entry::default(); len.saturating_sub(self.len) as usize];
        let start = address + self.len * size_of::<Entry>() as u64;
        // SAFETY: any bytes are valid entries.
        let read = unsafe { target.read(start, entries.as_mut_ptr().cast(), size_of_val(&*entries)) };
        fence(SeqCst);
        if generation % 2 == 1 || log.generation.load(Relaxed) != generation {
            return Ok(None);
        }
        read?;
        entries.into_iter().for_each(|entry| apply(&mut self.regions, entry));
        self.len = len;
        Ok(Some(&self.regions))
    }
}

fn apply(regions: &mut Regions, [start, len]: Entry) {
    let is_done = if len == 0 { regions.remove(start) } else { regions.insert(start, len) };
    assert!(is_done, "the library has checked what is attached and detached");
}
