//! A transport's side of the library's registration cache.

use std::ffi::c_void;
use std::marker::PhantomData;
use std::sync::Arc;

use super::Region;

type This = *const c_void;

/// `struct ferry_cache`.
#[doc(hidden)]
#[repr(C)]
pub struct CacheTable {
    pub size: usize,
    pub library: This,
    pub find: unsafe extern "C" fn(This, Region, u32) -> This,
    pub keep: unsafe extern "C" fn(This, Region, u32, This) -> bool,
    pub evict: unsafe extern "C" fn(This, bool) -> This,
}

// SAFETY: the table is immutable, and the library's functions behind it are thread-safe.
unsafe impl Sync for CacheTable {}

/// One transport's share of the cache, as [`Btl::take_cache`](super::Btl::take_cache) gives it.
#[repr(transparent)]
pub struct CacheShare(&'static CacheTable);

/// Keeps registrations of the program's buffers, for as long as their memory stays what it was and there is
/// room. `R` ends its registration when it is dropped.
pub struct Cache<R> {
    table: &'static CacheTable,
    kept: PhantomData<Arc<R>>,
}

impl CacheShare {
    /// # Safety
    /// The table is the library's, and no other share has it.
    #[doc(hidden)]
    pub unsafe fn new(table: &'static CacheTable) -> Self {
        Self(table)
    }
}

impl<R> Cache<R> {
    /// An empty one.
    pub fn new(share: CacheShare) -> Self {
        Self { table: share.0, kept: PhantomData }
    }

    /// A registration that covers `memory`, and may start before it. `kind` keeps apart those that cannot stand for
    /// each other, such as different adapters'.
    pub fn get<E>(
        &mut self,
        memory: Region,
        kind: u32,
        register: impl FnMut() -> Result<R, E>,
    ) -> Result<Arc<R>, E> {
        let &CacheTable { library, find, keep, .. } = self.table;
        // SAFETY: the table is the library's, and each handle in this share holds a reference to an `R`.
        unsafe {
            let found = find(library, memory, kind).cast::<R>();
            if !found.is_null() {
                Arc::increment_strong_count(found);
                return Ok(Arc::from_raw(found));
            }
            self.evict(false);
            let new = Arc::new(self.making_room(register)?);
            if keep(library, memory, kind, Arc::as_ptr(&new).cast()) {
                std::mem::forget(new.clone());
                self.evict(false);
            }
            Ok(new)
        }
    }

    /// Runs `register`. If that fails, it is tried again with the cache emptied, since locked memory is limited.
    pub fn making_room<T, E>(&mut self, mut register: impl FnMut() -> Result<T, E>) -> Result<T, E> {
        register().or_else(|error| if self.evict(true) { register() } else { Err(error) })
    }

    fn evict(&mut self, all: bool) -> bool {
        // SAFETY: as in `get`. The cache gives each handle back once.
        let next = || unsafe {
            let handle = (self.table.evict)(self.table.library, all).cast::<R>();
            (!handle.is_null()).then(|| drop(Arc::from_raw(handle)))
        };
        std::iter::from_fn(next).count() != 0
    }
}

impl<R> Drop for Cache<R> {
    fn drop(&mut self) {
        self.evict(true);
    }
}

#[cfg(test)]
crate::layout::matches_c! {
    struct CacheTable = ferry_cache { size, library, find, keep, evict }
}
