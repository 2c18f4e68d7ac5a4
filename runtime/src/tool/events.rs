//! Events. They happen inside the messaging layer, where no callback may run, so they are stamped and
//! queued, and delivered by progress.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;
use std::sync::Arc;

use ferry_core::pml::Operation;
use ferry_mca::pml::Step;
use rustix::time::{ClockId, clock_gettime};

use super::{EventData, Tool, at};
use crate::comm::Comm;
use crate::constants;
use crate::engine::task::polling_until;
use crate::error::{ErrorClass, Result, bail};
use crate::handle::{Handle, Object, Table};
use crate::state::is_thread_multiple;

/// Every type of event. Each is bound to a communicator, and its data is an [`EventData`].
pub const EVENTS: &[EventType] = &[
    EventType {
        name: "pml_message_sent",
        description: "A point-to-point send has started",
        step: Step::Sent,
    },
    EventType {
        name: "pml_receive_posted",
        description: "A point-to-point receive was posted",
        step: Step::Posted,
    },
    EventType {
        name: "pml_message_received",
        description: "A point-to-point receive has its message",
        step: Step::Received,
    },
];

/// The one source of events.
pub const SOURCE: [Source; 1] =
    [Source { name: "process", description: "This process, on the clock of MPI_Wtime" }];

/// Events are dropped while this many wait for progress.
const MAX_QUEUED: usize = 1 << 16;

/// The standard ABI's levels of callback safety, least first.
const SAFETY_LEVELS: [i32; 4] = [
    constants::T_CB_REQUIRE_NONE,
    constants::T_CB_REQUIRE_MPI_RESTRICTED,
    THREAD_SAFE,
    constants::T_CB_REQUIRE_ASYNC_SIGNAL_SAFE,
];
const THREAD_SAFE: i32 = constants::T_CB_REQUIRE_THREAD_SAFE;

/// A type of event.
#[allow(missing_docs)]
pub struct EventType {
    pub name: &'static str,
    pub description: &'static str,
    step: Step,
}

/// A source of events. Its time stamps are in order.
#[allow(missing_docs)]
pub struct Source {
    pub name: &'static str,
    pub description: &'static str,
}

/// A tool's function as its binding wraps it, and the tool's data.
#[derive(Clone)]
pub struct Callback {
    /// Takes the event, the registration, the safety that is required and the data.
    pub function: Arc<dyn Fn(usize, u32, i32, usize) + Send + Sync>,
    /// It also goes to the [`DroppedCallback`].
    pub data: usize,
}

/// Takes the number of events that were dropped, the registration, the safety and a callback's data.
pub type DroppedCallback = Arc<dyn Fn(i64, u32, i32, usize) + Send + Sync>;

/// Takes the registration and the safety.
pub type FreeCallback = Box<dyn FnOnce(u32, i32) + Send>;

/// A tool's interest in one type of event on one communicator.
pub struct Registration {
    handle: Cell<Handle<Self>>,
    step: Step,
    comm: Rc<Comm>,
    /// By their safety.
    callbacks: RefCell<BTreeMap<i32, Callback>>,
    on_dropped: RefCell<Option<DroppedCallback>>,
    /// Since the tool was last told.
    dropped: Cell<i64>,
}

#[derive(Default)]
pub(super) struct Events {
    pub registrations: Table<Registration>,
    live: RefCell<Vec<Rc<Registration>>>,
    queue: RefCell<VecDeque<(Rc<Registration>, Item)>>,
    has_task: Cell<bool>,
    is_delivering: Cell<bool>,
    /// How many events have been delivered, which is the handle of the latest.
    serial: Cell<usize>,
    /// That one with its time stamp, while its callback runs.
    current: Cell<Option<(EventData, i64)>>,
}

enum Item {
    Event(EventData, i64),
    Freed(Option<FreeCallback>),
}

impl Object for Registration {
    const KIND: u32 = 15;
    const NULL: usize = 0;
    const CLASS: ErrorClass = ErrorClass::ToolInvalidHandle;
    const NOUN: &'static str = "event registration";
}

impl Source {
    /// The ticks in a second.
    pub const RATE: i64 = 1_000_000_000;

    /// The time in ticks.
    pub fn now(&self) -> i64 {
        let time = clock_gettime(ClockId::Monotonic);
        time.tv_sec * Self::RATE + time.tv_nsec
    }
}

impl Registration {
    /// `MPI_T_event_register_callback`.
    pub fn set_callback(&self, safety: i32, callback: Option<Callback>) -> Result<()> {
        Self::check_safety(safety)?;
        let callbacks = &mut *self.callbacks.borrow_mut();
        callbacks.remove(&safety);
        callbacks.extend(callback.map(|callback| (safety, callback)));
        Ok(())
    }

    /// `MPI_T_event_set_dropped_handler`.
    pub fn set_dropped_handler(&self, handler: Option<DroppedCallback>) {
        self.on_dropped.replace(handler);
    }

    /// Whether `safety` is one of the standard's levels.
    pub fn check_safety(safety: i32) -> Result<()> {
        if !SAFETY_LEVELS.contains(&safety) {
            bail!(ToolInvalid, "{safety} is not a level of callback safety");
        }
        Ok(())
    }
}

impl Events {
    pub fn is_watching(&self) -> bool {
        !self.live.borrow().is_empty()
    }

    pub fn observe(&self, step: Step, operation: &Operation) {
        let queue = &mut *self.queue.borrow_mut();
        for registration in
            self.live.borrow().iter().filter(|it| it.step == step && !it.callbacks.borrow().is_empty())
        {
            match EventData::on(&registration.comm, step, operation) {
                Some(_) if queue.len() >= MAX_QUEUED => registration.dropped.update(|count| count + 1),
                Some(message) => {
                    queue.push_back((registration.clone(), Item::Event(message, SOURCE[0].now())))
                }
                None => {}
            }
        }
    }
}

impl Tool {
    /// `MPI_T_event_handle_alloc`.
    pub fn add_registration(
        &'static self,
        index: i32,
        comm: impl FnOnce() -> Result<Rc<Comm>>,
    ) -> Result<Handle<Registration>> {
        self.listing()?;
        let (events, step) = (&self.events, at(EVENTS, index)?.step);
        let (handle, callbacks, on_dropped, dropped) = Default::default();
        let registration =
            Rc::new(Registration { handle, step, comm: comm()?, callbacks, on_dropped, dropped });
        let handle = events.registrations.share(&registration, &registration.handle)?;
        events.live.borrow_mut().push(registration);
        self.update_tap();
        if !events.has_task.replace(true) {
            self.engine.spawn(async move {
                polling_until(|| {
                    self.deliver_events();
                    !events.is_watching()
                })
                .await;
                events.has_task.set(false);
            });
        }
        Ok(handle)
    }

    /// The registration that `handle` names.
    pub fn registration(&self, handle: Handle<Registration>) -> Result<Rc<Registration>> {
        self.listing()?;
        self.events.registrations.get(handle)
    }

    /// `MPI_T_event_handle_free`. The events that have happened are delivered before `then` is called.
    pub fn free_registration(
        &'static self,
        handle: Handle<Registration>,
        then: Option<FreeCallback>,
    ) -> Result<()> {
        let (events, registration) = (&self.events, self.registration(handle)?);
        events.registrations.remove(handle)?;
        events.live.borrow_mut().retain(|other| !Rc::ptr_eq(other, &registration));
        events.queue.borrow_mut().push_back((registration, Item::Freed(then)));
        self.update_tap();
        self.deliver_events();
        Ok(())
    }

    /// The data and the time stamp of an event whose callback is running.
    pub fn event(&self, instance: usize) -> Result<(EventData, i64)> {
        self.listing()?;
        match self.events.current.get().filter(|_| instance == self.events.serial.get()) {
            Some(event) => Ok(event),
            None => bail!(ToolInvalidHandle, "an event can be read only by its callback"),
        }
    }

    /// Empties the queue, unless a callback is running, after which that happens anyway.
    pub(super) fn deliver_events(&self) {
        let events = &self.events;
        if events.queue.borrow().is_empty() || events.is_delivering.replace(true) {
            return;
        }
        let any_thread = is_thread_multiple() || self.engine.has_progress_thread();
        let next = || events.queue.borrow_mut().pop_front();
        while let Some((registration, item)) = next() {
            self.deliver(&registration, item, if any_thread { THREAD_SAFE } else { SAFETY_LEVELS[0] });
        }
        events.is_delivering.set(false);
    }

    fn deliver(&self, registration: &Registration, item: Item, safety: i32) {
        let (events, handle) = (&self.events, registration.handle.get().raw());
        let callback =
            registration.callbacks.borrow().range(safety..).next().map(|(_, callback)| callback.clone());
        if callback.is_none() && matches!(item, Item::Event(..)) {
            return registration.dropped.update(|count| count + 1);
        }
        let on_dropped = registration.on_dropped.borrow().clone();
        if let (Some(handler), dropped @ 1..) = (on_dropped, registration.dropped.take()) {
            let data = callback.as_ref().map_or(0, |callback| callback.data);
            self.engine.unlocked(|| handler(dropped, handle, safety, data));
        }
        match (item, callback) {
            (Item::Event(message, time), Some(Callback { function, data })) => {
                let instance = events.serial.get() + 1;
                events.serial.set(instance);
                events.current.set(Some((message, time)));
                self.engine.unlocked(|| function(instance, handle, safety, data));
                events.current.set(None);
            }
            (Item::Freed(Some(then)), _) => self.engine.unlocked(|| then(handle, safety)),
            _ => {}
        }
    }
}
