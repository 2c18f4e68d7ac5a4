//! A window after a failure or a revocation.
//!
//! Its locks and its data may be in any state then, so every later call on it fails. Before the first does, its module is
//! abandoned, which gives the program back its buffers.

use std::rc::Rc;

use super::Win;
use crate::engine::InFlight;
use crate::error::{Error, Result};
use crate::group::Group;

impl Win {
    /// `MPIX_Win_revoke`.
    pub fn revoke(&self) -> Result<()> {
        self.comm.revoke().map(|()| drop(self.check()))
    }

    /// `MPIX_Win_get_failed`.
    pub fn failed(&self) -> Rc<Group> {
        self.comm.failed()
    }

    /// Fails if the window is broken. Only then may it let go of the lock.
    #[inline(always)]
    pub(super) fn check(&self) -> Result<()> {
        self.comm.check().map_err(|error| self.give_up(error))
    }

    /// Waits until `done`, which may come true with nothing to wake this process, or until the window is broken.
    #[inline(always)]
    pub(super) fn wait_polling(&self, mut done: impl FnMut() -> bool) -> Result<()> {
        self.comm.engine.wait_polling(|| self.comm.check().is_err() || done());
        self.check()
    }

    /// The same for what progress makes true.
    #[inline(always)]
    pub(super) fn wait_until(&self, mut done: impl FnMut() -> bool) -> Result<()> {
        self.comm.engine.wait_until(|| self.comm.check().is_err() || done());
        self.check()
    }

    #[inline]
    pub(super) fn wait_for_all(&self, sends: Vec<InFlight>) -> Result<()> {
        if sends.is_empty() {
            Ok(())
        } else {
            self.comm.engine.block_on(self.comm.health().finish_all(sends)).or_else(|_| self.check())
        }
    }

    /// For a window that is broken: says whether its module has let go of the program's memory.
    #[cold]
    pub(super) fn try_abandon(&self) -> bool {
        // The shortcuts then leave every call to the general path.
        self.open.take();
        self.module.abandon()
    }

    #[cold]
    fn give_up(&self, error: Error) -> Error {
        self.comm.engine.wait_polling(|| self.try_abandon());
        self.errhandler.blame(self.handle.get(), error)
    }
}
