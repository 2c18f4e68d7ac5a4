use std::cell::Cell;
use std::ptr::null_mut;
use std::sync::Arc;

use ferry_core::btl::Cache;
use libc::{MAP_ANONYMOUS, MAP_FIXED, MAP_PRIVATE, MAP_SHARED};

use super::*;

const LEN: usize = 1 << 20;

/// A transport whose registrations can be counted.
struct Counter {
    cache: Cache<Arc<()>>,
    alive: Arc<()>,
}

impl Counter {
    /// Whether `memory` had to be registered.
    fn misses(&mut self, start: *mut u8, len: usize) -> bool {
        let has_missed = Cell::new(false);
        let register = || {
            has_missed.set(true);
            Ok::<_, ()>(self.alive.clone())
        };
        self.cache.get(Region { start, len }, 0, register).unwrap();
        has_missed.get()
    }

    /// Another thread's change may cause a miss at any time, so a hit gets many chances.
    fn keeps(&mut self, start: *mut u8, len: usize) -> bool {
        (0..1000).any(|_| !self.misses(start, len))
    }

    fn alive(&self) -> usize {
        Arc::strong_count(&self.alive) - 1
    }
}

fn map(at: *mut u8, len: usize, flags: i32) -> *mut u8 {
    // SAFETY: the tests map only over their own mappings.
    let start = unsafe {
        libc::mmap(at.cast(), len, libc::PROT_READ | libc::PROT_WRITE, flags | MAP_ANONYMOUS, -1, 0)
    };
    assert_ne!(start, libc::MAP_FAILED);
    start.cast()
}

/// The cache is the process's, so this is one test.
#[test]
fn a_registration_lasts_while_its_memory_does_and_there_is_room() {
    let mut counter = Counter { cache: Cache::new(share(4 * LEN)), alive: Arc::new(()) };

    let shared = map(null_mut(), LEN, MAP_SHARED);
    assert!(!counter.keeps(shared, LEN) && counter.alive() == 0);
    own(shared, LEN);
    assert!(counter.keeps(shared, LEN));
    disown(shared);
    assert!(counter.misses(shared, LEN) && counter.alive() == 0);

    let block = map(null_mut(), 8 * LEN, MAP_PRIVATE);
    if Watcher::start().is_err() {
        return assert!(!counter.keeps(block, LEN), "unwatched memory was cached");
    }
    let (inside, elsewhere) = (block.wrapping_add(LEN / 2).cast(), map(null_mut(), 8 * LEN, MAP_PRIVATE));
    let moving = libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED;
    // SAFETY: the calls change only the test's own mappings, and the child does nothing.
    let changes: [&dyn Fn(); 5] = unsafe {
        [
            &|| _ = map(inside as *mut u8, LEN / 4, MAP_PRIVATE | MAP_FIXED),
            &|| assert_eq!(libc::madvise(inside, LEN / 4, libc::MADV_DONTNEED), 0),
            &|| {
                (0..200).for_each(|step| {
                    _ = libc::madvise(block.add((199 - step) << 15).cast(), 1, libc::MADV_DONTNEED)
                })
            },
            &|| match libc::fork() {
                0 => libc::_exit(0),
                child => assert_eq!(libc::waitpid(child, null_mut(), 0), child),
            },
            &|| {
                let moved =
                    libc::mremap(block.cast(), 8 * LEN, 8 * LEN, moving | libc::MREMAP_DONTUNMAP, elsewhere);
                assert_eq!(moved, elsewhere.cast());
            },
        ]
    };
    for (index, change) in changes.iter().enumerate().rev() {
        assert!(
            counter.keeps(block, LEN) && counter.keeps(block.wrapping_add(5), LEN / 2),
            "before change {index}"
        );
        change();
        assert!(counter.misses(block, LEN), "after change {index}");
    }

    for index in 0..8 {
        assert!(counter.keeps(block.wrapping_add(index * LEN), LEN) && counter.alive() <= 4);
    }
    assert!(counter.misses(block, LEN) && !counter.keeps(block, 5 * LEN));
    (0..2 * MOST_ENTRIES).for_each(|index| _ = counter.misses(elsewhere.wrapping_add(index), 1));
    assert!((1..=MOST_ENTRIES).contains(&counter.alive()));

    let is_full = || if Arc::strong_count(&counter.alive) > 1 { Err(()) } else { Ok(counter.alive.clone()) };
    assert!(counter.cache.get(Region { start: block, len: LEN }, 1, is_full).is_ok());
    assert_eq!(counter.alive(), 1);
}
