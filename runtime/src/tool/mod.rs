//! The tool information interface, `MPI_T`.
//!
//! Control variables are the parameters. Performance variables and events both come from a tap on the
//! messaging layer, which is there only while one of them is in use.

mod control;
mod events;
mod listing;
mod performance;
mod traffic;

use std::cell::{Cell, OnceCell, RefCell};

pub use control::{Control, Setting};
pub use events::{Callback, DroppedCallback, EVENTS, EventType, FreeCallback, Registration, SOURCE, Source};
pub use listing::{Category, ControlInfo, Enumeration, Listing, Scope};
pub use performance::{Class, Counter, CounterInfo, PERFORMANCE, PerformanceSession};
pub use traffic::EventData;

use crate::engine::Engine;
use crate::error::{Error, ErrorClass, Result, abi_enum, bail};
use crate::handle::Table;
use crate::state::ThreadLevel;

/// The state of the interface.
pub struct Tool {
    engine: &'static Engine,
    /// How many calls to `MPI_T_init_thread` have not been matched.
    users: Cell<u64>,
    /// Made once, so that indices never change.
    listing: OnceCell<Listing>,
    /// The parameters that were set here, oldest first.
    pub(crate) written: RefCell<Vec<(String, String)>>,
    controls: Table<Control>,
    performance: performance::Performance,
    events: events::Events,
    tapped: Cell<bool>,
}

abi_enum! {
    /// Whom a variable or an event is for.
    Verbosity { UserBasic = T_VERBOSITY_USER_BASIC, TunerBasic = T_VERBOSITY_TUNER_BASIC }
}

abi_enum! {
    /// What a variable or an event is about.
    Binding { Process = T_BIND_NO_OBJECT, Comm = T_BIND_MPI_COMM }
}

impl Tool {
    pub(crate) fn new(engine: &'static Engine) -> Self {
        let (users, listing, written, controls, performance, events, tapped) = Default::default();
        Self { engine, users, listing, written, controls, performance, events, tapped }
    }

    /// `MPI_T_init_thread`.
    pub fn init(&self, required: ThreadLevel) -> Result<ThreadLevel> {
        if self.listing.get().is_none() {
            let listing = Listing::new(!self.engine.is_running());
            let listing = listing.map_err(|error| Error::new(ErrorClass::ToolCannotInit, error))?;
            self.listing.get_or_init(|| listing);
        }
        self.users.update(|users| users + 1);
        Ok(required)
    }

    /// `MPI_T_finalize`. The last one frees every handle.
    pub fn finalize(&'static self) -> Result<()> {
        self.listing()?;
        if self.users.get() == 1 {
            self.deliver_events();

            self.events
                .registrations
                .handles()
                .into_iter()
                .try_for_each(|handle| self.free_registration(handle, None))?;
            self.performance
                .sessions
                .handles()
                .into_iter()
                .try_for_each(|handle| self.free_performance_session(handle))?;
            self.controls.handles().into_iter().try_for_each(|handle| self.free_control(handle))?;
        }
        self.users.update(|users| users.saturating_sub(1));
        Ok(())
    }

    /// What there is to ask about. Every call of the interface needs it to have been initialised.
    pub fn listing(&self) -> Result<&Listing> {
        match self.listing.get().filter(|_| self.users.get() != 0) {
            Some(listing) => Ok(listing),
            None => bail!(ToolNotInitialized, "MPI_T_init_thread has not been called"),
        }
    }
}

/// The item at an `index` that the program gave.
pub fn at<T>(items: &[T], index: i32) -> Result<&T> {
    match items.get(index as usize) {
        Some(item) => Ok(item),
        None => bail!(ToolInvalidIndex, "there is no index {index} among {}", items.len()),
    }
}

/// The index of the item that `has_name`.
pub fn index_of<T>(items: &[T], has_name: impl Fn(&T) -> bool) -> Result<i32> {
    match items.iter().position(has_name) {
        Some(index) => Ok(index as i32),
        None => bail!(ToolInvalidName, "nothing has that name"),
    }
}
