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
pub use traffic::Message;

use crate::error::bail;
use crate::handle::Table;
use crate::{Error, ErrorClass, Result, Runtime, ThreadLevel};

#[derive(Default)]
pub(crate) struct Tool {
    /// How many calls to `MPI_T_init_thread` have not been matched.
    users: Cell<u64>,
    /// Made once, so that indices never change.
    listing: OnceCell<Listing>,
    /// The parameters that were set here, oldest first.
    written: RefCell<Vec<(String, String)>>,
    controls: Table<Control>,
    performance: performance::Performance,
    events: events::Events,
    tapped: Cell<bool>,
}

/// Whom a variable or an event is for, with the standard ABI's values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Verbosity {
    UserBasic = 9,
    TunerBasic = 17,
}

/// What a variable or an event is about, likewise.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Binding {
    Process = 1,
    Comm = 2,
}

impl Tool {
    pub fn written(&self) -> Vec<(String, String)> {
        self.written.borrow().clone()
    }
}

impl Runtime {
    /// `MPI_T_init_thread`.
    pub fn tool_init(&self, required: ThreadLevel) -> Result<ThreadLevel> {
        if self.tool.listing.get().is_none() {
            let listing = Listing::new(!self.engine.is_running());
            let listing = listing.map_err(|error| Error::new(ErrorClass::ToolCannotInit, error))?;
            self.tool.listing.get_or_init(|| listing);
        }
        self.tool.users.update(|users| users + 1);
        Ok(required)
    }

    /// `MPI_T_finalize`. The last one frees every handle.
    pub fn tool_finalize(&self) -> Result<()> {
        self.listing()?;
        if self.tool.users.get() == 1 {
            self.deliver_events();
            let tool = &self.tool;
            tool.events
                .registrations
                .handles()
                .into_iter()
                .try_for_each(|handle| self.free_registration(handle, None))?;
            tool.performance
                .sessions
                .handles()
                .into_iter()
                .try_for_each(|handle| self.free_performance_session(handle))?;
            tool.controls.handles().into_iter().try_for_each(|handle| self.free_control(handle))?;
        }
        self.tool.users.update(|users| users.saturating_sub(1));
        Ok(())
    }

    /// What there is to ask about. Every call of the interface needs it to have been initialised.
    pub fn listing(&self) -> Result<&Listing> {
        match self.tool.listing.get().filter(|_| self.tool.users.get() != 0) {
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
