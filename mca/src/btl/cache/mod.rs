//! The registration cache, which all of a process's transports share.
//!
//! It holds the transports' own handles, and never calls a transport. A handle whose memory has changed, or for which
//! there is no more room, waits until its transport asks for it.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::ops::Range;
use std::sync::{Mutex, OnceLock};

use ferry_core::Param;
use ferry_core::btl::{CacheShare, CacheTable, Region};
use ferry_sys::unmapping::{Watcher, has_forked};

use crate::directory::lock;
use crate::forever::forever;

pub(crate) const SIZE: Param = Param::size(
    c"btl_base_cache_size",
    c"1g",
    c"How much of the program's memory may stay registered between messages",
);
/// An adapter has room for a limited number of registrations, and a search passes each of these.
const MOST_ENTRIES: usize = 1024;

static CACHE: Mutex<Cache> = Mutex::new(Cache {
    entries: Vec::new(),
    evicted: Vec::new(),
    owned: BTreeMap::new(),
    watched: Vec::new(),
});
/// It is started for the first registration.
static WATCHER: OnceLock<Option<&Watcher>> = OnceLock::new();

struct Cache {
    /// The one that was used last is last.
    entries: Vec<Entry>,
    evicted: Vec<Entry>,
    /// The ends of the blocks that MPI has allocated for the program, by their starts.
    owned: BTreeMap<usize, usize>,
    /// Some of the mappings that are being watched, since finding one takes as long as registering a megabyte.
    watched: Vec<Range<usize>>,
}

struct Entry {
    /// The address of its transport's [`Share`].
    share: usize,
    kind: u32,
    range: Range<usize>,
    handle: usize,
}

struct Share {
    /// The most bytes that the whole cache may hold.
    limit: usize,
}

/// Says that the program has a block from MPI, which may be kept unwatched since it must come back through [`disown`].
pub fn own(start: *const u8, len: usize) {
    lock(&CACHE).owned.insert(start.addr(), start.addr() + len);
}

/// Says that such a block is about to be freed.
pub fn disown(start: *const u8) {
    let mut cache = lock(&CACHE);
    if let Some(end) = cache.owned.remove(&start.addr()) {
        cache.invalidate(&(start.addr()..end));
    }
}

/// A new transport's share.
pub(super) fn share(limit: usize) -> CacheShare {
    let library = std::ptr::from_ref(forever(Share { limit })).cast();
    // SAFETY: the table is new.
    unsafe {
        CacheShare::new(forever(CacheTable { size: size_of::<CacheTable>(), library, find, keep, evict }))
    }
}

impl Cache {
    /// Evicts what has changed, and says whether the rest can be trusted.
    fn refresh(&mut self) -> bool {
        if has_forked() {
            self.evicted.append(&mut self.entries);
        }
        let Some(Some(watcher)) = WATCHER.get() else { return true };
        watcher
            .changes()
            .map(|changes| changes.ranges().iter().for_each(|range| self.invalidate(range)))
            .is_some()
    }

    fn invalidate(&mut self, changed: &Range<usize>) {
        let overlaps = |range: &Range<usize>| range.start < changed.end && changed.start < range.end;
        self.watched.retain(|mapping| !overlaps(mapping));
        self.evicted.extend(self.entries.extract_if(.., |entry| overlaps(&entry.range)));
    }

    /// Makes sure that any change to `range` will be heard of, if that is possible.
    fn watch(&mut self, watcher: &Watcher, range: &Range<usize>) -> bool {
        if let Some(whole) = self.watched.iter().find(|it| it.start <= range.start && range.end <= it.end) {
            return watcher.watch_again(whole);
        }
        self.watched.truncate(MOST_ENTRIES);
        watcher.watch(range.clone()).map(|whole| self.watched.insert(0, whole)).is_some()
    }

    fn owns(&self, range: &Range<usize>) -> bool {
        self.owned.range(..=range.start).next_back().is_some_and(|(_, &end)| range.end <= end)
    }
}

fn addresses(memory: Region) -> Range<usize> {
    memory.start.addr()..memory.start.addr() + memory.len
}

extern "C" fn find(share: *const c_void, memory: Region, kind: u32) -> *const c_void {
    let (mut cache, wanted) = (lock(&CACHE), addresses(memory));
    let covers = |entry: &Entry| {
        (entry.share, entry.kind) == (share.addr(), kind)
            && entry.range.start <= wanted.start
            && wanted.end <= entry.range.end
    };
    let Some(index) = cache.refresh().then(|| cache.entries.iter().rposition(covers)).flatten() else {
        return std::ptr::null();
    };
    let handle = cache.entries[index].handle;
    cache.entries[index..].rotate_left(1);
    std::ptr::with_exposed_provenance(handle)
}

unsafe extern "C" fn keep(share: *const c_void, memory: Region, kind: u32, handle: *const c_void) -> bool {
    // SAFETY: the table was made with a share that is never freed.
    let &Share { limit } = unsafe { &*share.cast() };
    if memory.len > limit {
        return false;
    }
    let (watcher, mut cache, range) =
        (WATCHER.get_or_init(|| Watcher::start().ok()), lock(&CACHE), addresses(memory));
    if !watcher.is_some_and(|watcher| cache.watch(watcher, &range)) && !cache.owns(&range) {
        return false;
    }
    cache.entries.push(Entry { share: share.addr(), kind, range, handle: handle.expose_provenance() });
    let mut bytes: usize = cache.entries.iter().map(|entry| entry.range.len()).sum();
    while bytes > limit || cache.entries.len() > MOST_ENTRIES {
        let oldest = cache.entries.remove(0);
        bytes -= oldest.range.len();
        cache.evicted.push(oldest);
    }
    true
}

extern "C" fn evict(share: *const c_void, all: bool) -> *const c_void {
    let Cache { entries, evicted, .. } = &mut *lock(&CACHE);
    let take = |list: &mut Vec<Entry>| {
        list.iter().rposition(|entry| entry.share == share.addr()).map(|index| list.remove(index))
    };
    let entry = take(evicted).or_else(|| all.then(|| take(entries))?);
    std::ptr::with_exposed_provenance(entry.map_or(0, |entry| entry.handle))
}

#[cfg(test)]
mod tests;
