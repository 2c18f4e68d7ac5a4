//! The root, which owns every subsystem. Only the bindings see it.

mod errors;
mod lifecycle;
mod panics;

use std::cell::{Cell, OnceCell, UnsafeCell};
use std::mem::MaybeUninit;
use std::sync::Once;

pub use errors::Scope;
pub use panics::PANIC_STATUS;

use crate::attr::Attributes;
use crate::coll::Collectives;
use crate::comm::{Comm, Comms};
use crate::datatype::{Data, Datatypes};
use crate::diagnosis::Diagnosis;
use crate::dynamic::Dynamic;
use crate::engine::request::Requests;
use crate::engine::{Engine, locked, try_locked};
use crate::errhandler::Errhandlers;
use crate::file::Files;
use crate::group::Groups;
use crate::handle::{Handle, forever};
use crate::memory::Allocations;
use crate::op::Ops;
use crate::p2p::{Address, Messages};
use crate::session::Sessions;
use crate::tool::Tool;
use crate::window::Windows;

/// The library's state. Each subsystem is given those that it needs when it is made, and no others.
#[allow(missing_docs)]
pub struct Runtime {
    pub engine: &'static Engine,
    pub requests: Requests,
    pub errhandlers: Errhandlers,
    pub allocations: &'static Allocations,
    pub attributes: &'static Attributes,
    pub types: &'static Datatypes,
    pub ops: &'static Ops,
    pub sessions: &'static Sessions,
    pub groups: Groups,
    pub comms: &'static Comms,
    pub messages: Messages,
    pub collectives: &'static Collectives,
    pub windows: &'static Windows,
    pub files: &'static Files,
    pub dynamic: Dynamic,
    pub tool: &'static Tool,
    /// Set when the engine first starts.
    diagnosis: OnceCell<&'static Diagnosis>,
    is_exiting: Cell<bool>,
}

struct Shared(UnsafeCell<MaybeUninit<Runtime>>);

// SAFETY: the runtime is used only with the lock held.
unsafe impl Sync for Shared {}

/// Made before the lock is first taken.
static RUNTIME: Shared = Shared(UnsafeCell::new(MaybeUninit::uninit()));

/// Runs one MPI call. It works before `MPI_Init`, on any thread, and from inside a user's callback.
#[inline(always)]
pub fn enter<R>(call: impl FnOnce(&Runtime) -> R) -> R {
    // SAFETY: `locked` has asked for the engine, on this call or an earlier one.
    locked(engine, || call(unsafe { (*RUNTIME.0.get()).assume_init_ref() }))
}

/// A call of its own, which sends a message in standard mode if that can be complete there and then. Otherwise
/// it does nothing, even if an argument is bad, and the caller goes on to [`enter`].
///
/// # Safety
/// The memory that `data` describes is valid.
#[inline(always)]
pub unsafe fn send_at_once(data: Data, to: Address, comm: Handle<Comm>) -> bool {
    // SAFETY: the caller's promise. No thread is favoured before its first `enter`, or while there is a checker.
    try_locked(
        #[inline(always)]
        || unsafe { (*RUNTIME.0.get()).assume_init_ref().comms.send_at_once(data, to, comm) },
    )
}

#[cold]
#[inline(never)]
fn engine() -> &'static Engine {
    static MADE: Once = Once::new();
    // SAFETY: no thread has the runtime before it is made, and the field that is read never changes.
    unsafe {
        MADE.call_once(|| RUNTIME.0.get().write(MaybeUninit::new(Runtime::new())));
        (*RUNTIME.0.get()).assume_init_ref().engine
    }
}

impl Runtime {
    fn new() -> Self {
        let (engine, errhandlers) = (forever(Engine::default()), Errhandlers::new());
        let attributes = forever(Attributes::new(engine));
        let types = forever(Datatypes::new(engine, attributes));
        let ops = forever(Ops::new(types));
        let comms = forever(Comms::new(engine, attributes, types));
        let collectives = forever(Collectives::new(types, ops));
        let allocations = forever(Allocations::new(engine));
        Self {
            windows: forever(Windows::new(allocations, types, collectives, attributes, &errhandlers)),
            files: forever(Files::new(engine, types, &errhandlers)),
            sessions: forever(Sessions::default()),
            tool: forever(Tool::new(engine)),
            requests: engine.requests(),
            allocations,
            groups: Groups::new(),
            messages: Messages::new(comms),
            dynamic: Dynamic::new(comms),
            diagnosis: OnceCell::new(),
            is_exiting: Cell::new(false),
            engine,
            errhandlers,
            attributes,
            types,
            ops,
            comms,
            collectives,
        }
    }
}
