//! Calls to osc components and to their modules.

mod services;

use std::any::Any;
use std::ffi::c_void;
use std::rc::Rc;

use ferry_core::osc::{
    Access, Answer, EVERY_RANK, Features, ModexEntry, Notice, Refusal, RequestId, Shape, Signal, Step, Table,
    Window,
};
use ferry_core::{Error, Sleep};
pub use services::Library;

use crate::{Mca, Opened};

/// An open component.
#[derive(Clone)]
pub struct Provider {
    opened: Rc<Opened<Table>>,
    /// Copies of the component's, one load nearer.
    table: Table,
    this: *mut c_void,
}

/// A module. The methods are those of [`Module`](ferry_core::osc::Module).
pub struct Attached {
    provider: Provider,
    module: *mut c_void,
    _library: Rc<dyn Any>,
}

macro_rules! call {
    ($provider:expr, $slot:ident($($argument:expr),*)) => {{
        let Provider { table, this, .. } = &$provider;
        // SAFETY: the table is that of the open component, which `Rc` keeps to one thread at a time,
        // and no service calls back into it. A module came from its `attach`.
        unsafe { (table.$slot)(*this, $($argument),*) }
    }};
    ($provider:expr, $slot:ident?($($argument:expr),*)) => {{
        let Provider { table, this, .. } = &$provider;
        // SAFETY: as above.
        table.$slot.map(|slot| unsafe { slot(*this, $($argument),*) })
    }};
}

impl Provider {
    /// The selected components, best first.
    pub fn open_all(mca: &Mca) -> Result<Vec<Self>, Error> {
        Ok(mca
            .open_all()?
            .into_iter()
            .map(|opened: Opened<Table>| Self {
                table: *opened.table(),
                this: opened.this(),
                opened: opened.into(),
            })
            .filter(|provider| provider.opened.suits_job(call!(provider, survives?()) == Some(true)))
            .collect())
    }

    pub fn name(&self) -> &'static str {
        self.opened.name()
    }

    pub fn log(&self, message: impl FnOnce() -> String) {
        self.opened.log(1, message);
    }

    /// # Safety
    /// The arrays of `shape` live as long as `library`.
    pub unsafe fn attach<L: Library + 'static>(
        &self,
        shape: Shape,
        common_context: u64,
        library: &Rc<L>,
    ) -> Result<(Attached, ModexEntry), Refusal> {
        let services = const { &services::table::<L>() };
        // SAFETY: the caller's promise, and the result keeps `library`.
        let window = unsafe { Window::new(shape, common_context, services, Rc::as_ptr(library).cast()) };
        let (mut module, mut modex) = (std::ptr::null_mut(), ModexEntry::default());
        self.heed(call!(self, attach(&window, &mut module, &mut modex)))?;
        Ok((Attached { provider: self.clone(), module, _library: library.clone() }, modex))
    }

    pub fn progress(&self) -> bool {
        call!(self, progress())
    }

    pub fn arm(&self, sleep: &mut Sleep) {
        call!(self, arm?(sleep));
    }

    fn heed(&self, answer: Answer) -> Result<(), Refusal> {
        match answer {
            Answer::Yes => Ok(()),
            Answer::Unsuitable => Err(Refusal::Unsuitable(self.opened.refusal())),
            Answer::NoMemory => Err(Refusal::NoMemory(self.opened.refusal())),
        }
    }
}

impl Attached {
    pub fn key(&self) -> Vec<u8> {
        // SAFETY: the module lends the key until its next call.
        call!(self.provider, key?(self.module)).map_or(Vec::new(), |key| unsafe { key.to_vec() })
    }

    pub fn learn(&self, rank: usize, key: &[u8]) {
        call!(self.provider, learn?(self.module, rank as u32, key.as_ptr(), key.len()));
    }

    pub fn join(&self, modex_entries: &[ModexEntry]) -> Result<(), Refusal> {
        self.provider
            .heed(call!(self.provider, join(self.module, modex_entries.as_ptr(), modex_entries.len() as u32)))
    }

    pub fn memory(&self, rank: usize) -> *mut u8 {
        call!(self.provider, memory(self.module, rank as u32))
    }

    /// # Safety
    /// `access` is valid as its fields say.
    #[inline(always)]
    pub unsafe fn access(&self, access: &Access) -> RequestId {
        call!(self.provider, access(self.module, access))
    }

    #[inline(always)]
    pub fn synchronize(&self, step: Step, rank: Option<usize>) -> RequestId {
        call!(self.provider, synchronize(self.module, step, rank.map_or(EVERY_RANK, |rank| rank as u32)))
    }

    #[inline]
    pub fn test(&self, id: RequestId, rank: Option<usize>) -> bool {
        let rank = rank.map_or(EVERY_RANK, |rank| rank as u32);
        id == RequestId::DONE || call!(self.provider, test(self.module, id, rank))
    }

    pub fn features(&self) -> Features {
        call!(self.provider, features?(self.module))
            .unwrap_or_else(|| Features::NEEDS_SERVING.only_if(self.provider.progress()))
    }

    #[inline]
    pub fn notify(&self, signal: Signal, rank: usize) -> bool {
        call!(self.provider, notify?(self.module, signal, rank as u32)).unwrap_or(false)
    }

    #[inline]
    pub fn notified(&self, signal: Signal, rank: usize, sleeps: bool) -> Notice {
        call!(self.provider, notified?(self.module, signal, rank as u32, sleeps)).unwrap_or(Notice::ByMessage)
    }

    pub fn expose(&self, address: usize, len: usize) {
        call!(self.provider, expose?(self.module, address, len));
    }

    pub fn abandon(&self) -> bool {
        call!(self.provider, abandon?(self.module)).unwrap_or(true)
    }
}

impl Drop for Attached {
    fn drop(&mut self) {
        call!(self.provider, detach(self.module))
    }
}
