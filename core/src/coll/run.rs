//! The library's side of one call: offering it to the modules, and serving the one that takes it.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::rc::Rc;
use std::time::{Duration, Instant};

use super::arena::Arena;
use super::call::Services;
use super::driver::Attachment;
use super::table::Answer;
use super::{Call, Description, Modules, Ticket};
use crate::pml::{Envelope, Operation, SendMode, State, Transfer};
use crate::{Buffer, Sleep};

/// How long a call that is bound to fail waits for its transfers. Ranks that disagree on a length may have
/// chosen different algorithms, and then some of those never complete.
const PATIENCE: Duration = Duration::from_secs(3);

/// What a call needs of the runtime.
pub trait Link {
    /// The envelope of this call's messages to or from a member.
    fn envelope(&self, member: usize, incoming: bool) -> Envelope;
    fn send(&self, transfer: Transfer);
    fn recv(&self, transfer: Transfer);
    fn cancel(&self, operation: &Operation);
    /// Ends the job.
    fn fail(&self, cause: &str) -> !;
}

/// How far a call has come.
#[derive(Clone, Copy, Debug)]
pub enum Step {
    /// It waits for others, and nothing has happened since the last step.
    Idle,
    /// It waits for others.
    Advanced,
    /// It needs the user's operation applied before the next step.
    Combine(Combination),
    Done,
    /// It has ended, but ranks disagree on a length.
    Truncated,
    /// Every module declined it.
    Unsupported,
}

/// `out = left op right`, on packed streams of `len` bytes. `out` may be either operand.
#[derive(Clone, Copy, Debug)]
pub struct Combination {
    pub out: *mut u8,
    pub left: *const u8,
    pub right: *const u8,
    pub len: usize,
}

/// One call in progress. Once it has ended, the next step starts it again.
pub struct Run {
    call: Call,
    /// Which module has the call. Counting twice over the modules, the first pass is for those
    /// that force its kind.
    turn: usize,
    state: *mut c_void,
    /// Whether the module has done its part, and only transfers are left.
    answered: bool,
    /// Whether its last answer was that it waits only for transfers.
    parked: bool,
    shared: Shared,
}

/// What the services use.
struct Shared {
    /// Set during a step.
    link: Cell<Option<*const dyn Link>>,
    /// From the oldest that may be pending. Each says whether it is a receive that must be filled.
    transfers: RefCell<VecDeque<(Rc<Operation>, bool)>>,
    first_ticket: Cell<u64>,
    combination: Cell<Option<Combination>>,
    advanced: Cell<bool>,
    /// When lengths were first found to differ.
    mismatch: Cell<Option<Instant>>,
    arena: Arena,
}

impl Run {
    /// `room`, which may be empty, serves as scratch before the heap does.
    #[inline(always)]
    pub fn new(what: Description, room: *mut [u8]) -> Self {
        Self {
            call: Call { what, services: &SERVICES, library: std::ptr::null() },
            turn: 0,
            state: std::ptr::null_mut(),
            answered: false,
            parked: false,
            shared: Shared {
                link: Cell::new(None),
                transfers: RefCell::default(),
                first_ticket: Cell::new(0),
                combination: Cell::new(None),
                advanced: Cell::new(false),
                mismatch: Cell::new(None),
                arena: Arena::new(room),
            },
        }
    }

    /// Takes the call as far as it can go now.
    ///
    /// # Safety
    /// From the first step until the call has ended, the run neither moves nor is dropped, `modules`
    /// are the same, and the room and all that the description points to are valid. Steps are taken by one thread
    /// at a time in the whole process.
    #[inline(always)]
    pub unsafe fn step(&mut self, modules: &Modules, link: &dyn Link) -> Step {
        let shared = &self.shared;
        self.call.library = std::ptr::from_ref(shared).cast();
        // SAFETY: only the lifetime changes, and the services use the link only during this step.
        shared.link.set(Some(unsafe { std::mem::transmute::<&dyn Link, *const dyn Link>(link) }));
        if shared.mismatch.get().is_some() {
            shared.give_up_if_overdue(link);
        }
        let mut supported = true;
        while !self.answered {
            let Some(Attachment { component, module, .. }) = self.call.holder(modules, &mut self.turn) else {
                supported = false;
                break;
            };
            // SAFETY: the module is this component's, and the state is what it left.
            match unsafe { (component.table().advance)(*module, &self.call, &mut self.state) } {
                answer @ (Answer::Pending | Answer::Parked) => {
                    self.parked = answer == Answer::Parked;
                    return shared.waiting();
                }
                Answer::Done => self.answered = true,
                Answer::Declined => (self.turn, self.state) = (self.turn + 1, std::ptr::null_mut()),
            }
        }
        if !shared.settled() {
            return shared.waiting();
        }
        shared.arena.clear();
        (self.turn, self.state, self.answered) = (0, std::ptr::null_mut(), false);
        match (supported, shared.mismatch.take().is_some()) {
            (false, _) => Step::Unsupported,
            (true, true) => Step::Truncated,
            (true, false) => Step::Done,
        }
    }

    /// Whether a call that waits can get further only when one of its transfers completes.
    pub fn is_parked(&self) -> bool {
        (self.answered || self.parked) && self.shared.mismatch.get().is_none()
    }

    /// Prepares to sleep, or returns false if another step would get further.
    ///
    /// # Safety
    /// The last step, with the same `modules`, left the call waiting.
    pub unsafe fn arm(&mut self, modules: &Modules, sleep: &mut Sleep) -> bool {
        self.shared.link.set(None);
        if self.shared.mismatch.get().is_some() {
            sleep.at_most(PATIENCE / 10);
        }
        self.answered
            || self.call.holder(modules, &mut self.turn).is_none_or(
                |Attachment { component, module, .. }| {
                    // SAFETY: the module is this component's, and has the call.
                    unsafe { (component.table().arm)(*module, &self.call, sleep) }
                },
            )
    }
}

impl Call {
    /// The first module from `turn` on that is to be offered this call.
    #[inline]
    fn holder<'m>(&self, Modules(modules): &'m Modules, turn: &mut usize) -> Option<&'m Attachment> {
        loop {
            let first_pass = *turn < modules.len();
            let attachment = modules.get(if first_pass { *turn } else { *turn - modules.len() })?;
            if attachment.forced.contains(self.kind()) == first_pass {
                return Some(attachment);
            }
            *turn += 1;
        }
    }

    #[inline]
    fn shared(&self) -> &Shared {
        // SAFETY: a module has the call only while its run is in place.
        unsafe { &*self.library.cast() }
    }

    fn link(&self) -> &dyn Link {
        let link = self.shared().link.get().expect("a coll module used a service while it was being armed");
        // SAFETY: it is set for the step that is under way.
        unsafe { &*link }
    }

    /// # Safety
    /// The buffer is valid until the call ends.
    unsafe fn transfer(&self, member: u32, buffer: Buffer, incoming: bool, exact: bool) -> Ticket {
        let (shared, link, member) = (self.shared(), self.link(), member as usize);
        if member >= self.size() + self.remote_size() {
            link.fail(&format!("a coll component addressed member {member}, which does not exist"));
        }
        // Schedules start few transfers to one peer before they wait, so there is nothing to gather.
        let operation = Rc::new(Operation::new(link.envelope(member, incoming), buffer, SendMode::Blocking));
        // SAFETY: the operation is on the heap, and is kept until it is complete.
        let transfer = unsafe { operation.start() };
        let mut transfers = shared.transfers.borrow_mut();
        transfers.push_back((operation, exact));
        if incoming {
            link.recv(transfer)
        } else {
            link.send(transfer)
        }
        shared.advanced.set(true);
        Ticket(shared.first_ticket.get() + transfers.len() as u64 - 1)
    }
}

impl Shared {
    fn waiting(&self) -> Step {
        match self.combination.take() {
            Some(combination) => Step::Combine(combination),
            None if self.advanced.take() => Step::Advanced,
            None => Step::Idle,
        }
    }

    /// Forgets the oldest transfers while they are complete, and says whether that was all of them.
    #[inline]
    fn settled(&self) -> bool {
        let mut transfers = self.transfers.borrow_mut();
        while transfers.pop_front_if(|transfer| self.is_complete(transfer)).is_some() {
            self.first_ticket.update(|ticket| ticket + 1);
        }
        transfers.is_empty()
    }

    /// If it is, this also checks its length.
    #[inline]
    fn is_complete(&self, (transfer, exact): &(Rc<Operation>, bool)) -> bool {
        match transfer.state() {
            State::Pending => return false,
            State::Done if !exact || transfer.outcome().len == transfer.buffer().len => {}
            _ => self.note_mismatch(),
        }
        true
    }

    #[cold]
    fn note_mismatch(&self) {
        self.mismatch.update(|since| since.or_else(|| Some(Instant::now())));
    }

    #[cold]
    fn give_up_if_overdue(&self, link: &dyn Link) {
        if self.mismatch.get().is_some_and(|since| since.elapsed() > PATIENCE) {
            let transfers = self.transfers.borrow();
            transfers
                .iter()
                .filter(|(it, _)| it.is_pending())
                .for_each(|(transfer, _)| link.cancel(transfer));
        }
    }
}

static SERVICES: Services = Services {
    size: size_of::<Services>(),
    send,
    recv,
    test,
    copy,
    combine,
    allocate,
    mismatch,
    advanced,
    recv_exact,
    has_mismatch,
};

unsafe extern "C" fn send(call: &Call, to: u32, buffer: &Buffer) -> Ticket {
    // SAFETY: a module passes buffers that are valid for the call.
    unsafe { call.transfer(to, *buffer, false, false) }
}

unsafe extern "C" fn recv(call: &Call, from: u32, buffer: &Buffer) -> Ticket {
    // SAFETY: see `send`.
    unsafe { call.transfer(from, *buffer, true, false) }
}

unsafe extern "C" fn recv_exact(call: &Call, from: u32, buffer: &Buffer) -> Ticket {
    // SAFETY: see `send`.
    unsafe { call.transfer(from, *buffer, true, true) }
}

extern "C" fn test(call: &Call, ticket: Ticket) -> bool {
    let shared = call.shared();
    shared.settled()
        || ticket.0.checked_sub(shared.first_ticket.get()).is_none_or(|index| {
            shared.transfers.borrow().get(index as usize).is_some_and(|transfer| shared.is_complete(transfer))
        })
}

unsafe extern "C" fn copy(call: &Call, to: &Buffer, from: &Buffer) {
    if from.len > to.len {
        mismatch(call);
    }
    let len = from.len.min(to.len);
    if len == 0 || (to.base, to.layout) == (from.base, from.layout) {
        return;
    }
    // SAFETY: a module passes valid buffers, and both hold `len` bytes.
    unsafe {
        match (to.layout.is_null(), from.layout.is_null()) {
            (true, true) => std::ptr::copy(from.base, to.base, len),
            (true, false) => from.pack(0, std::slice::from_raw_parts_mut(to.base, len)),
            (false, true) => to.unpack(0, std::slice::from_raw_parts(from.base, len)),
            (false, false) => {
                const PIECE: usize = 16 << 10;
                let mut room = MaybeUninit::<[u8; PIECE]>::uninit();
                for offset in (0..len).step_by(PIECE) {
                    let piece =
                        std::slice::from_raw_parts_mut(room.as_mut_ptr().cast(), PIECE.min(len - offset));
                    from.pack(offset, piece);
                    to.unpack(offset, piece);
                }
            }
        }
    }
}

unsafe extern "C" fn combine(
    call: &Call,
    out: *mut u8,
    left: *const u8,
    right: *const u8,
    len: usize,
) -> bool {
    match call.what.kernel {
        _ if len == 0 => {}
        // SAFETY: a module passes three valid streams of `len` bytes.
        Some(kernel) => unsafe { kernel(out, left, right, len) },
        None => {
            if call.shared().combination.replace(Some(Combination { out, left, right, len })).is_some() {
                call.link().fail("a coll component began a reduction before the last was done");
            }
            return false;
        }
    }
    true
}

extern "C" fn allocate(call: &Call, len: usize) -> *mut u8 {
    let memory = call.shared().arena.allocate(len);
    memory.unwrap_or_else(|| call.link().fail(&format!("out of memory: a collective needs {len} more bytes")))
}

extern "C" fn mismatch(call: &Call) {
    call.shared().note_mismatch();
}

extern "C" fn has_mismatch(call: &Call) -> bool {
    call.shared().mismatch.get().is_some()
}

extern "C" fn advanced(call: &Call) {
    call.shared().advanced.set(true);
}
