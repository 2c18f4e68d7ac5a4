//! Communicators.

use std::sync::atomic::AtomicBool;

use ferry_runtime::{Handle, Info, Runtime, SplitType, UNDEFINED};

use crate::error::{bail, narrow};
use crate::library::call;
use crate::{Error, ErrorClass, Result};

pub(crate) type CommHandle = Handle<ferry_runtime::Comm>;

/// A group of ranks, whose messages are kept apart from all others. Dropping it frees it.
///
/// Every rank of a communicator must make the same collective calls on it, in the same order. The calls
/// that make a communicator, a window or a file are collective.
#[derive(Debug)]
pub struct Comm {
    pub(crate) handle: CommHandle,
    rank: usize,
    size: usize,
    pub(crate) in_collective: AtomicBool,
}

impl Comm {
    /// This process's rank.
    #[inline]
    pub fn rank(&self) -> usize {
        self.rank
    }

    /// The number of ranks.
    #[inline]
    pub fn size(&self) -> usize {
        self.size
    }

    /// A communicator with the same ranks, topology and inherited attributes.
    pub fn duplicate(&self) -> Result<Self> {
        self.derive_for_all(|rt| rt.comms.get(self.handle)?.dup(&Info::default()))
    }

    /// A communicator for each colour, with its ranks in the order of their keys. A rank that gives no
    /// colour gets none.
    pub fn split(&self, color: Option<u32>, key: i32) -> Result<Option<Self>> {
        let raw = color.map_or(Ok(UNDEFINED), i32::try_from);
        // A rank with a bad colour still takes part, so that the others go on.
        let made = self.derive(|rt| rt.comms.get(self.handle)?.split(raw.unwrap_or(UNDEFINED), key))?;
        if raw.is_err() {
            bail!(Arg, "the colour is above {}", i32::MAX);
        }
        Ok(made)
    }

    /// A communicator for the ranks of each host.
    pub fn split_by_host(&self) -> Result<Self> {
        self.derive_for_all(|rt| rt.comms.get(self.handle)?.split_type(SplitType::Shared, 0, Handle::NULL))
    }

    /// A communicator of `ranks`, in that order. The other ranks call too, and get none.
    pub fn subset(&self, ranks: &[usize]) -> Result<Option<Self>> {
        self.derive(|rt| {
            let comm = rt.comms.get(self.handle)?;
            comm.create(&comm.group().include(ranks.iter().copied().map(narrow))?)
        })
    }

    /// Its name in reports.
    pub fn name(&self) -> Result<String> {
        Ok(String::from_utf8_lossy(&call(|rt| Ok(rt.comms.get(self.handle)?.name()))?).into())
    }

    /// Names it. Only the first 127 bytes are kept.
    pub fn set_name(&self, name: &str) -> Result<()> {
        call(|rt| rt.comms.get(self.handle).map(|comm| comm.set_name(name.as_bytes())))
    }

    pub(crate) fn new(rt: &Runtime, handle: CommHandle) -> ferry_runtime::Result<Self> {
        let comm = rt.comms.get(handle)?;
        let (rank, size) = (comm.rank() as usize, comm.size() as usize);
        Ok(Self { handle, rank, size, in_collective: AtomicBool::new(false) })
    }

    /// Runs a constructor that may leave this rank out.
    pub(crate) fn derive(
        &self,
        make: impl FnOnce(&Runtime) -> ferry_runtime::Result<CommHandle>,
    ) -> Result<Option<Self>> {
        call(|rt| Some(make(rt)?).filter(|made| !made.is_null()).map(|made| Self::new(rt, made)).transpose())
    }

    pub(crate) fn derive_for_all(
        &self,
        make: impl FnOnce(&Runtime) -> ferry_runtime::Result<CommHandle>,
    ) -> Result<Self> {
        self.derive(make)?.ok_or_else(|| Error::new(ErrorClass::Comm, "the ranks' calls do not match"))
    }
}

impl Drop for Comm {
    fn drop(&mut self) {
        if !self.handle.is_predefined() {
            // On a thread that may not call, the communicator is leaked.
            let _ = call(|rt| rt.comms.free(self.handle));
        }
    }
}
