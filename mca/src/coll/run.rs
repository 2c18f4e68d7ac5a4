//! The library's side of one call: offering it to the modules, and serving the one that takes it.

use std::cell::{Cell, RefCell, UnsafeCell};
use std::collections::VecDeque;
use std::ffi::c_void;
use std::rc::Rc;
use std::time::{Duration, Instant};

use ferry_core::coll::{Answer, Call, Description, Form, Kept, Services, TransferId};
use ferry_core::pml::{Envelope, Operation, Rx, SendMode, State, Transfer, Tx, Waker};
use ferry_core::{Buffer, Sleep};

use super::arena::Arena;
use super::{Attachment, Modules};

/// How long a call that is bound to fail waits for its transfers. Ranks that disagree on a length may have
/// chosen different algorithms, and then some of those never complete.
const PATIENCE: Duration = Duration::from_secs(3);

/// What a call needs of the runtime.
pub trait Link {
    /// The envelope of this call's messages to or from a member.
    fn envelope(&self, member: usize, incoming: bool) -> Envelope;
    fn send(&self, transfer: Transfer<Tx>);
    fn recv(&self, transfer: Transfer<Rx>);
    fn cancel(&self, operation: &Operation);
    /// What has the call stepped again, which is never freed. Null if it is stepped all the time.
    fn waker(&self) -> *const Waker;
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
///
/// A suspended schedule borrows the call, so the run is only ever shared, and what changes is in cells.
pub struct Run {
    call: Call,
    /// Which module has the call. If any forces some kind, it counts twice over the modules, and the first pass is for
    /// those that force the call's.
    turn: Cell<usize>,
    state: Cell<*mut c_void>,
    phase: Cell<Phase>,
    /// Set during a step.
    link: Cell<Option<*const dyn Link>>,
    /// From the oldest that may be pending. Each says whether it is a receive that must be filled.
    transfers: RefCell<VecDeque<(Rc<Operation>, bool)>>,
    first_id: Cell<u64>,
    advanced: Cell<bool>,
    /// When lengths were first found to differ.
    mismatch: Cell<Option<Instant>>,
    arena: Arena,
    /// By turn, what a module keeps between the starts of a persistent call.
    kept: RefCell<Vec<(usize, Box<Keepsake>)>>,
}

struct Keepsake(UnsafeCell<Kept>);

/// Where the module that has the call stands.
#[derive(Clone, Copy)]
enum Phase {
    Pending,
    /// It is about to answer that it is pending, which is to count as parked.
    Parking,
    /// It waits only for transfers, or to be woken.
    Parked,
    /// It waits for the user's operation. That is forgotten if it answers instead, and frees the operands.
    Combining(Combination),
    /// It has done its part, and only transfers are left.
    Answered,
}

impl Run {
    /// `room`, which may be empty, serves as scratch before the heap does.
    #[inline(always)]
    pub fn new(what: Description, room: *mut [u8]) -> Self {
        Self {
            // SAFETY: a module has the call only during a step, whose caller vouches for it.
            call: unsafe { Call::new(what, &SERVICES) },
            turn: Cell::new(0),
            state: Cell::new(std::ptr::null_mut()),
            phase: Cell::new(Phase::Pending),
            link: Cell::new(None),
            transfers: RefCell::default(),
            first_id: Cell::new(0),
            advanced: Cell::new(false),
            mismatch: Cell::new(None),
            arena: Arena::new(room),
            kept: RefCell::default(),
        }
    }

    /// What the call is.
    #[inline(always)]
    pub fn description(&self) -> &Description {
        self.call.description()
    }

    /// The same, to be filled in before the first step.
    #[inline(always)]
    pub fn description_mut(&mut self) -> &mut Description {
        self.call.description_mut()
    }

    /// Takes the call as far as it can go now.
    ///
    /// # Safety
    /// From the first step until the call has ended, the run neither moves nor is dropped, `modules`
    /// are the same, and the room and all that the description points to are valid. Steps are taken by one thread
    /// at a time in the whole process. The modules of a persistent call outlive its run.
    #[inline(always)]
    pub unsafe fn step(&self, modules: &Modules, link: &dyn Link) -> Step {
        // SAFETY: the services expect the run. Of the link only the lifetime changes, and they use it only
        // during this step.
        unsafe {
            self.call.library().set(std::ptr::from_ref(self).cast());
            self.link.set(Some(std::mem::transmute::<&dyn Link, *const dyn Link>(link)));
        }
        if self.mismatch.get().is_some() {
            self.give_up_if_overdue(link);
        }
        let mut supported = true;
        while !matches!(self.phase.get(), Phase::Answered) {
            let Some(Attachment { component, module, .. }) = self.holder(modules) else {
                supported = false;
                break;
            };
            // SAFETY: the module is this component's, and the state is what it left, which no service uses.
            match unsafe { (component.table().advance)(*module, &self.call, &mut *self.state.as_ptr()) } {
                answer @ (Answer::Pending | Answer::Parked) => {
                    let phase = if answer == Answer::Parked { Phase::Parked } else { Phase::Pending };
                    match self.phase.replace(phase) {
                        Phase::Combining(operands) => return Step::Combine(operands),
                        Phase::Parking => self.phase.set(Phase::Parked),
                        _ => {}
                    }
                    return self.waiting();
                }
                Answer::Done => self.phase.set(Phase::Answered),
                Answer::Declined => self.offer_from(self.turn.get() + 1),
            }
        }
        if !self.settled() {
            return self.waiting();
        }
        self.arena.clear();
        self.offer_from(0);
        self.phase.set(Phase::Pending);
        match (supported, self.mismatch.take().is_some()) {
            (false, _) => Step::Unsupported,
            (true, true) => Step::Truncated,
            (true, false) => Step::Done,
        }
    }

    /// Ends a call whose context has been closed, unless a transfer is pending, and says whether it has.
    ///
    /// # Safety
    /// As for [`step`](Self::step), none of which follows if it has.
    #[cold]
    pub unsafe fn abandon(&self, modules: &Modules) -> bool {
        // The transfers may use memory that the module frees.
        if self.transfers.borrow().iter().any(|(transfer, _)| transfer.is_pending()) {
            return false;
        }
        let (state, phase) = (self.state.replace(std::ptr::null_mut()), self.phase.replace(Phase::Answered));
        if !state.is_null()
            && !matches!(phase, Phase::Answered)
            && let Some(Attachment { component, module, .. }) = self.holder(modules)
            && let Some(abandon) = component.table().abandon
        {
            // SAFETY: the module is this component's, and the state is what it left.
            unsafe { abandon(*module, &self.call, state) };
        }
        self.transfers.borrow_mut().clear();
        self.arena.clear();
        true
    }

    /// Whether dropping a run that has ended would do nothing.
    #[inline(always)]
    pub fn owns_nothing(&mut self) -> bool {
        self.transfers.get_mut().capacity() | self.kept.get_mut().capacity() == 0
    }

    /// Whether a call that waits can get further only when one of its transfers completes, or it is woken.
    pub fn is_parked(&self) -> bool {
        matches!(self.phase.get(), Phase::Parked | Phase::Answered) && self.mismatch.get().is_none()
    }

    /// Prepares to sleep, or returns false if another step would get further.
    ///
    /// # Safety
    /// The last step, with the same `modules`, left the call waiting.
    pub unsafe fn arm(&self, modules: &Modules, sleep: &mut Sleep) -> bool {
        self.link.set(None);
        if self.mismatch.get().is_some() {
            sleep.at_most(PATIENCE / 10);
        }
        matches!(self.phase.get(), Phase::Answered)
            || self.holder(modules).is_none_or(|Attachment { component, module, .. }| {
                // SAFETY: the module is this component's, and has the call.
                unsafe { (component.table().arm)(*module, &self.call, sleep) }
            })
    }

    #[inline]
    fn of(call: &Call) -> &Self {
        // SAFETY: a module has the call only while its run is in place.
        unsafe { &*call.library().get().cast() }
    }

    #[inline(always)]
    fn offer_from(&self, turn: usize) {
        self.turn.set(turn);
        self.state.set(std::ptr::null_mut());
    }

    /// The first module from the current turn on that is to be offered this call.
    #[inline(always)]
    fn holder<'m>(&self, modules: &'m Modules) -> Option<&'m Attachment> {
        if modules.is_any_forced {
            self.holder_if_forced(&modules.all)
        } else {
            modules.all.get(self.turn.get())
        }
    }

    #[inline(never)]
    fn holder_if_forced<'m>(&self, modules: &'m [Attachment]) -> Option<&'m Attachment> {
        loop {
            let turn = self.turn.get();
            let first_pass = turn < modules.len();
            let attachment = modules.get(if first_pass { turn } else { turn - modules.len() })?;
            if attachment.forced.contains(self.call.kind()) == first_pass {
                return Some(attachment);
            }
            self.turn.set(turn + 1);
        }
    }

    fn link(&self) -> &dyn Link {
        let link = self.link.get().expect("a coll module used a service while it was being armed");
        // SAFETY: it is set for the step that is under way.
        unsafe { &*link }
    }

    /// # Safety
    /// The buffer is valid until the call ends.
    unsafe fn transfer(&self, member: u32, buffer: Buffer, incoming: bool, exact: bool) -> TransferId {
        let (link, member) = (self.link(), member as usize);
        if member >= self.call.size() + self.call.remote_size() {
            link.fail(&format!("a coll component addressed member {member}, which does not exist"));
        }
        // A schedule starts few transfers to one peer before it waits, but a program may start many calls.
        let mode =
            if self.call.form() == Form::Blocking { SendMode::Blocking } else { SendMode::Nonblocking };
        let operation = Rc::new(Operation::new(link.envelope(member, incoming), buffer, mode));
        // SAFETY: the operation is on the heap, and is kept until it is complete.
        unsafe { if incoming { link.recv(operation.start()) } else { link.send(operation.start()) } }
        let mut transfers = self.transfers.borrow_mut();
        transfers.push_back((operation, exact));
        self.advanced.set(true);
        TransferId(self.first_id.get() + transfers.len() as u64 - 1)
    }

    fn waiting(&self) -> Step {
        if self.advanced.take() { Step::Advanced } else { Step::Idle }
    }

    /// Forgets the oldest transfers while they are complete, and says whether that was all of them.
    #[inline(always)]
    fn settled(&self) -> bool {
        let mut transfers = self.transfers.borrow_mut();
        while transfers.pop_front_if(|transfer| self.is_complete(transfer)).is_some() {
            self.first_id.update(|id| id + 1);
        }
        transfers.is_empty()
    }

    /// If it is, this also checks its length.
    #[inline]
    fn is_complete(&self, (transfer, exact): &(Rc<Operation>, bool)) -> bool {
        match transfer.state() {
            // The module goes no further with what a failed one left, and is abandoned.
            State::Pending | State::Failed => return false,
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

impl Drop for Keepsake {
    fn drop(&mut self) {
        let Kept { value, release } = *self.0.get_mut();
        // SAFETY: the module left the two together, and is still attached.
        release.inspect(|release| unsafe { release(value) });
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
    park,
    kept,
};

unsafe extern "C" fn send(call: &Call, to: u32, buffer: &Buffer) -> TransferId {
    // SAFETY: a module passes buffers that are valid for the call.
    unsafe { Run::of(call).transfer(to, *buffer, false, false) }
}

unsafe extern "C" fn recv(call: &Call, from: u32, buffer: &Buffer) -> TransferId {
    // SAFETY: see `send`.
    unsafe { Run::of(call).transfer(from, *buffer, true, false) }
}

unsafe extern "C" fn recv_exact(call: &Call, from: u32, buffer: &Buffer) -> TransferId {
    // SAFETY: see `send`.
    unsafe { Run::of(call).transfer(from, *buffer, true, true) }
}

extern "C" fn test(call: &Call, id: TransferId) -> bool {
    let run = Run::of(call);
    run.settled()
        || id.0.checked_sub(run.first_id.get()).is_none_or(|index| {
            run.transfers.borrow().get(index as usize).is_some_and(|transfer| run.is_complete(transfer))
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
        if to.layout.is_null() && from.layout.is_null() {
            // In place, they may overlap.
            std::ptr::copy(from.base, to.base, len)
        } else if let Err(cause) = crate::accelerator::copy(from, to, len) {
            Run::of(call).link().fail(&cause)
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
    match call.description().kernel {
        _ if len == 0 => {}
        // SAFETY: a module passes three valid streams of `len` bytes.
        Some(kernel) => unsafe { kernel(out, left, right, len) },
        None => {
            let combining = Phase::Combining(Combination { out, left, right, len });
            if let Phase::Combining(_) = Run::of(call).phase.replace(combining) {
                Run::of(call).link().fail("a coll component began a reduction before the last was done");
            }
            return false;
        }
    }
    true
}

extern "C" fn allocate(call: &Call, len: usize) -> *mut u8 {
    let memory = Run::of(call).arena.allocate(len);
    memory.unwrap_or_else(|| {
        Run::of(call).link().fail(&format!("out of memory: a collective needs {len} more bytes"))
    })
}

extern "C" fn mismatch(call: &Call) {
    Run::of(call).note_mismatch();
}

extern "C" fn has_mismatch(call: &Call) -> bool {
    Run::of(call).mismatch.get().is_some()
}

extern "C" fn advanced(call: &Call) {
    Run::of(call).advanced.set(true);
}

extern "C" fn park(call: &Call) -> *const Waker {
    let run = Run::of(call);
    run.phase.update(|phase| if let Phase::Combining(_) = phase { phase } else { Phase::Parking });
    run.link().waker()
}

extern "C" fn kept(call: &Call) -> *mut Kept {
    let run = Run::of(call);
    let (mut all, turn) = (run.kept.borrow_mut(), run.turn.get());
    let index = all.iter().position(|&(owner, _)| owner == turn).unwrap_or_else(|| {
        let nothing = Kept { value: std::ptr::null_mut(), release: None };
        all.push((turn, Box::new(Keepsake(nothing.into()))));
        all.len() - 1
    });
    all[index].1.0.get()
}
