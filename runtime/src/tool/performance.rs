//! Performance variables. Each handle counts for itself, while it is started.

use std::cell::RefCell;
use std::rc::Rc;

use ferry_core::pml::Operation;
use ferry_mca::pml::Step;

use super::traffic::length;
use super::{Binding, EventData, Tool, at};
use crate::comm::Comm;
use crate::constants;
use crate::error::{ErrorClass, Result, abi_enum, bail};
use crate::handle::{Handle, Object, Table};

/// Every performance variable. Each is made of `MPI_UNSIGNED_LONG_LONG`s.
pub const PERFORMANCE: &[CounterInfo] = {
    use Class::{Aggregate, Counter};
    use Split::{ByRank, BySize, Whole};
    use Step::{Posted, Received, Sent};
    const fn info(
        name: &'static str,
        step: Step,
        class: Class,
        split: Split,
        description: &'static str,
    ) -> CounterInfo {
        CounterInfo { name, description, class, step, split }
    }
    &[
        info("pml_messages_sent", Sent, Counter, Whole, "Messages sent, the library's own included"),
        info("pml_bytes_sent", Sent, Aggregate, Whole, "Bytes in the messages sent"),
        info("pml_receives_posted", Posted, Counter, Whole, "Receives posted, the library's own included"),
        info(
            "pml_messages_received",
            Received,
            Counter,
            Whole,
            "Messages received, the library's own included",
        ),
        info("pml_bytes_received", Received, Aggregate, Whole, "Bytes in the messages received"),
        info(
            "pml_message_sizes",
            Sent,
            Counter,
            BySize,
            "Messages sent: element N counts those whose length has N bits",
        ),
        info("pml_messages_sent_to", Sent, Counter, ByRank, "Point-to-point messages sent to each rank"),
        info("pml_bytes_sent_to", Sent, Aggregate, ByRank, "Point-to-point bytes sent to each rank"),
        info(
            "pml_messages_received_from",
            Received,
            Counter,
            ByRank,
            "Point-to-point messages received from each rank",
        ),
        info(
            "pml_bytes_received_from",
            Received,
            Aggregate,
            ByRank,
            "Point-to-point bytes received from each rank",
        ),
    ]
};

/// A performance variable.
#[allow(missing_docs)]
pub struct CounterInfo {
    pub name: &'static str,
    pub description: &'static str,
    pub class: Class,
    step: Step,
    split: Split,
}

abi_enum! {
    /// What a variable adds up.
    Class {
        /// Messages.
        Counter = T_PVAR_CLASS_COUNTER,
        /// Their bytes.
        Aggregate = T_PVAR_CLASS_AGGREGATE,
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Split {
    Whole,
    BySize,
    ByRank,
}

/// What a handle to a performance variable names.
pub struct Counter {
    info: &'static CounterInfo,
    session: Rc<PerformanceSession>,
    comm: Option<Rc<Comm>>,
    values: RefCell<Vec<u64>>,
}

/// The handles of one tool.
pub struct PerformanceSession(RefCell<Vec<Handle<Counter>>>);

#[derive(Default)]
pub(super) struct Performance {
    pub sessions: Table<PerformanceSession>,
    counters: Table<Counter>,
    started: RefCell<Vec<Rc<Counter>>>,
}

impl Object for Counter {
    const KIND: u32 = 13;
    const NULL: usize = constants::T_PVAR_HANDLE_NULL;
    const CLASS: ErrorClass = ErrorClass::ToolInvalidHandle;
    const NOUN: &'static str = "performance variable's handle";
}

impl Object for PerformanceSession {
    const KIND: u32 = 14;
    const NULL: usize = constants::T_PVAR_SESSION_NULL;
    const CLASS: ErrorClass = ErrorClass::ToolInvalidSession;
    const NOUN: &'static str = "performance session";
}

impl CounterInfo {
    /// What it is about.
    pub fn binding(&self) -> Binding {
        if self.split == Split::ByRank { Binding::Comm } else { Binding::Process }
    }
}

impl Counter {
    /// `MPI_T_PVAR_ALL_HANDLES`.
    pub const ALL: Handle<Self> = Handle::from_raw(constants::T_PVAR_ALL_HANDLES);

    /// Lends its values to `action`.
    pub fn with_values<T>(&self, action: impl FnOnce(&mut [u64]) -> T) -> T {
        action(&mut self.values.borrow_mut())
    }

    fn observe(&self, step: Step, operation: &Operation) -> Option<()> {
        let len = length(step, operation) as u64;
        let index = match self.info.split {
            Split::Whole => 0,
            Split::BySize => (u64::BITS - len.leading_zeros()) as usize,
            Split::ByRank => EventData::on(self.comm.as_ref()?, step, operation)?.rank as usize,
        };
        let amount = if self.info.class == Class::Counter { 1 } else { len };
        self.with_values(|values| values.get_mut(index).map(|value| *value = value.wrapping_add(amount)))
    }
}

impl Performance {
    pub fn is_watching(&self) -> bool {
        !self.started.borrow().is_empty()
    }

    pub fn observe(&self, step: Step, operation: &Operation) {
        for counter in self.started.borrow().iter().filter(|counter| counter.info.step == step) {
            counter.observe(step, operation);
        }
    }
}

impl Tool {
    /// `MPI_T_pvar_session_create`.
    pub fn add_performance_session(&self) -> Result<Handle<PerformanceSession>> {
        self.listing()?;
        self.performance.sessions.insert(Rc::new(PerformanceSession(RefCell::default())))
    }

    /// `MPI_T_pvar_session_free`, which frees its handles too.
    pub fn free_performance_session(&'static self, session: Handle<PerformanceSession>) -> Result<()> {
        self.performance_session(session)?
            .0
            .take()
            .into_iter()
            .try_for_each(|handle| self.free_counter(session, handle))?;
        self.performance.sessions.remove(session).map(drop)
    }

    /// `MPI_T_pvar_handle_alloc`. `comm` is asked only if the variable is bound to one.
    pub fn add_counter(
        &self,
        session: Handle<PerformanceSession>,
        index: i32,
        comm: impl FnOnce() -> Result<Rc<Comm>>,
    ) -> Result<Handle<Counter>> {
        let (session, info) = (self.performance_session(session)?, at(PERFORMANCE, index)?);
        let comm = (info.split == Split::ByRank).then(comm).transpose()?;
        let count = match &comm {
            Some(comm) => comm.peer_count() as usize,
            None if info.split == Split::BySize => u64::BITS as usize,
            None => 1,
        };
        let counter = Counter { info, session: session.clone(), comm, values: vec![0; count].into() };
        self.performance
            .counters
            .insert(Rc::new(counter))
            .inspect(|&handle| session.0.borrow_mut().push(handle))
    }

    /// `MPI_T_pvar_handle_free`.
    pub fn free_counter(
        &'static self,
        session: Handle<PerformanceSession>,
        handle: Handle<Counter>,
    ) -> Result<()> {
        self.counter(session, handle)?.session.0.borrow_mut().retain(|&other| other != handle);
        self.run_counters(session, handle, false)?;
        self.performance.counters.remove(handle).map(drop)
    }

    /// What `handle` names, which must be of `session`.
    pub fn counter(
        &self,
        session: Handle<PerformanceSession>,
        handle: Handle<Counter>,
    ) -> Result<Rc<Counter>> {
        let (session, counter) = (self.performance_session(session)?, self.performance.counters.get(handle)?);
        if !Rc::ptr_eq(&counter.session, &session) {
            bail!(ToolInvalidHandle, "the handle is of another performance session");
        }
        Ok(counter)
    }

    /// `MPI_T_pvar_start` and `MPI_T_pvar_stop`.
    pub fn run_counters(
        &'static self,
        session: Handle<PerformanceSession>,
        handle: Handle<Counter>,
        run: bool,
    ) -> Result<()> {
        for counter in self.counters(session, handle)? {
            let started = &mut *self.performance.started.borrow_mut();
            started.retain(|other| !Rc::ptr_eq(other, &counter));
            started.extend(run.then_some(counter));
        }
        self.update_tap();
        Ok(())
    }

    /// `MPI_T_pvar_reset`.
    pub fn reset_counters(&self, session: Handle<PerformanceSession>, handle: Handle<Counter>) -> Result<()> {
        self.counters(session, handle)?
            .iter()
            .for_each(|counter| counter.with_values(|values| values.fill(0)));
        Ok(())
    }

    /// One counter, or for [`Counter::ALL`] those of the session.
    fn counters(
        &self,
        session: Handle<PerformanceSession>,
        handle: Handle<Counter>,
    ) -> Result<Vec<Rc<Counter>>> {
        let handles = if handle == Counter::ALL {
            self.performance_session(session)?.0.borrow().clone()
        } else {
            vec![handle]
        };
        handles.into_iter().map(|handle| self.counter(session, handle)).collect()
    }

    fn performance_session(&self, handle: Handle<PerformanceSession>) -> Result<Rc<PerformanceSession>> {
        self.listing()?;
        self.performance.sessions.get(handle)
    }
}
