//! Serving what other ranks ask of this one unawares, which is one-sided calls.
//!
//! Progress looks for that each time while there has lately been some, and otherwise only now and then. So a
//! window that is merely alive does not slow messages.

use std::cell::{Cell, OnceCell};

use ferry_core::Sleep;

use super::Engine;

/// How many looks in vain make a service idle: about as long as a wait spins.
const EAGER_POLLS: u32 = 4096;
/// How many times progress is made for each look at an idle service. In a wait, that is half a microsecond.
const IDLE_PERIOD: u32 = 32;

/// It calls no code of the program's, so any thread may run it.
pub(crate) trait Service {
    fn progress(&self) -> Polling;

    /// Shortens a sleep, if it is waiting for something that no message will end.
    fn arm(&self, sleep: &mut Sleep);
}

/// When a service wants progress again, unless it [wakes](Engine::wake_service) first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Polling {
    Never,
    NowAndThen,
    Always,
}

#[derive(Default)]
pub(super) struct Serving {
    service: OnceCell<&'static dyn Service>,
    /// How many times progress is made until the next look, that one included, or 0 for never.
    due_in: Cell<u32>,
    eager_polls: Cell<u32>,
    has_woken: Cell<bool>,
    /// Where each turn of a wait gives the core away, no look is left out.
    pub is_crowded: Cell<bool>,
}

impl Engine {
    pub(crate) fn set_service(&self, service: &'static dyn Service) {
        self.serving.service.get_or_init(|| service);
        self.wake_service();
    }

    /// Says that the service has done something, or has something to do.
    #[inline]
    pub(crate) fn wake_service(&self) {
        self.serving.has_woken.set(true);
        self.serving.due_in.set(1);
        self.waiters.wake_soon();
    }

    /// Says whether anything happened.
    #[inline(always)]
    pub(super) fn serve_if_due(&self) -> bool {
        match self.serving.due_in.get() {
            0 => return false,
            1 => return self.serve(),
            due_in => self.serving.due_in.set(due_in - 1),
        }
        false
    }

    #[inline(never)]
    pub(super) fn serve(&self) -> bool {
        let Serving { service, due_in, eager_polls, has_woken, is_crowded } = &self.serving;
        let polling = service.get().map_or(Polling::Never, |service| service.progress());
        self.serving_thread.count_look();
        eager_polls.update(|left| if has_woken.get() { EAGER_POLLS } else { left.saturating_sub(1) });
        due_in.set(match polling {
            Polling::Never => has_woken.get().into(),
            Polling::NowAndThen if eager_polls.get() == 0 && !is_crowded.get() => IDLE_PERIOD,
            _ => 1,
        });
        has_woken.replace(false)
    }
}

impl Serving {
    #[inline(always)]
    pub fn is_wanted(&self) -> bool {
        self.due_in.get() != 0
    }

    /// Has the next progress look, as it must before a sleep.
    pub fn hurry(&self) {
        self.due_in.update(|due_in| due_in.min(1));
    }

    pub fn arm(&self, sleep: &mut Sleep) {
        self.service.get().inspect(|service| service.arm(sleep));
    }

    /// Forgets that the service has woken.
    pub fn settle(&self) {
        self.has_woken.set(false);
    }
}
