//! A worker, which owns the `W` of each operation until that is over.
//!
//! UCX calls back from inside its own functions. The callbacks touch only the `Mailbox`, and the listener that
//! [`Worker::progress`] has been lent.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::os::fd::{BorrowedFd, RawFd};
use std::ptr::null_mut;
use std::rc::Rc;
use std::slice;
use std::sync::Arc;

use ferry_sys::cache::{LINE, prefetch};

use super::api::*;
use super::{Context, Fault, gather, printed};

/// The number of the one kind of active message.
pub(super) const MESSAGE: u32 = 0;
/// About as many misses as a core can have under way.
const LINES_AHEAD: usize = 16;

pub struct Worker<W> {
    pub(super) api: &'static Api,
    pub(super) handle: Handle,
    wait_fd: RawFd,
    /// The datatype of a [`Gather`](super::Gather).
    pub(super) gathering: u64,
    mailbox: Rc<Mailbox<W>>,
    /// The next operation's note.
    spare: Box<Note<W>>,
    pub context: Arc<Context>,
}

// SAFETY: the worker is made for one thread at a time, and nothing else has its mailbox.
unsafe impl<W: Send> Send for Worker<W> {}

/// A connection, which is valid until it is closed or its worker is dropped.
#[derive(Clone, Copy, PartialEq)]
pub struct Endpoint(pub(super) Handle);

/// A block that its sender has announced, and that must be fetched or released.
pub struct Descriptor(pub(super) Handle);

// SAFETY: both are used only through their worker.
unsafe impl Send for Endpoint {}
// SAFETY: as above.
unsafe impl Send for Descriptor {}

/// It does not call the worker.
pub trait Listener {
    fn hear(&mut self, message: &[u8]);
    fn hear_of(&mut self, block: Descriptor, header: &[u8]);
}

pub enum Event<W> {
    Over(W, Result<(), Fault>),
    Broken(Endpoint, Fault),
}

struct Mailbox<W> {
    api: &'static Api,
    events: RefCell<VecDeque<Event<W>>>,
    listener: Cell<Option<*mut dyn Listener>>,
}

/// What UCX hands back when an operation is over.
struct Note<W> {
    mailbox: Rc<Mailbox<W>>,
    step: &'static str,
    work: Option<W>,
    /// The result, if UCX has called back before the work was kept.
    early: Option<ucs_status_t>,
}

impl<W> Worker<W> {
    pub fn new(context: Arc<Context>) -> Result<Self, Fault> {
        let (api, mut handle) = (context.api, null_mut());
        let wishes = ucp_worker_params_t {
            field_mask: UCP_WORKER_PARAM_FIELD_THREAD_MODE,
            thread_mode: UCS_THREAD_MODE_SERIALIZED,
        };
        let mailbox = Rc::new(Mailbox { api, events: RefCell::default(), listener: None.into() });
        let handler = ucp_am_handler_param_t {
            field_mask: UCP_AM_HANDLER_PARAM_FIELD_ID
                | UCP_AM_HANDLER_PARAM_FIELD_FLAGS
                | UCP_AM_HANDLER_PARAM_FIELD_CB
                | UCP_AM_HANDLER_PARAM_FIELD_ARG,
            id: MESSAGE,
            flags: UCP_AM_FLAG_WHOLE_MSG,
            cb: on_message::<W>,
            arg: Rc::as_ptr(&mailbox) as Handle,
        };
        // SAFETY: the context is open, and the mailbox outlasts UCX's worker.
        unsafe {
            api.check(
                "ucp_worker_create",
                (api.ucp_worker_create)(context.handle, &Padded::new(wishes), &mut handle),
            )?;
            let mut worker =
                Self { api, handle, wait_fd: -1, gathering: 0, spare: Note::new(&mailbox), mailbox, context };
            api.check(
                "ucp_worker_set_am_recv_handler",
                (api.ucp_worker_set_am_recv_handler)(handle, &Padded::new(handler)),
            )?;
            api.check("ucp_worker_get_efd", (api.ucp_worker_get_efd)(handle, &mut worker.wait_fd))?;
            api.check(
                "ucp_dt_create_generic",
                (api.ucp_dt_create_generic)(&gather::OPERATIONS, null_mut(), &mut worker.gathering),
            )?;
            Ok(worker)
        }
    }

    /// The transports and devices whose atomics it would use.
    pub fn atomic_resources(&self) -> String {
        // SAFETY: the worker is open.
        let text = unsafe { printed(self.api.ucp_worker_print_info, self.handle) };
        text.lines().find_map(|line| Some(line.split_once(" atomics:")?.1.into())).unwrap_or_default()
    }

    /// The most bytes that the header of an active message may have.
    pub fn longest_header(&self) -> Result<usize, Fault> {
        // SAFETY: the fields are integers and a pointer, and the worker is open.
        unsafe {
            let wanted =
                ucp_worker_attr_t { field_mask: UCP_WORKER_ATTR_FIELD_MAX_AM_HEADER, ..std::mem::zeroed() };
            let mut answer = Padded::new(wanted);
            self.api.check("ucp_worker_query", (self.api.ucp_worker_query)(self.handle, &mut answer))?;
            Ok(answer.0.max_am_header)
        }
    }

    /// What peers give to [`connect`](Self::connect).
    pub fn address(&self) -> Result<Vec<u8>, Fault> {
        let (api, mut start, mut len) = (self.api, null_mut(), 0);
        // SAFETY: the bytes are copied before they are released.
        unsafe {
            api.check(
                "ucp_worker_get_address",
                (api.ucp_worker_get_address)(self.handle, &mut start, &mut len),
            )?;
            let address = slice::from_raw_parts(start, len).to_vec();
            (api.ucp_worker_release_address)(self.handle, start);
            Ok(address)
        }
    }

    /// Both sides must agree on whether it `reports_failure`, which rules out shared memory unless the user allows that.
    ///
    /// # Safety
    /// `address` is a worker's.
    pub unsafe fn connect(&mut self, address: &[u8], reports_failure: bool) -> Result<Endpoint, Fault> {
        let failures = UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE | UCP_EP_PARAM_FIELD_ERR_HANDLER;
        let wishes = ucp_ep_params_t {
            field_mask: UCP_EP_PARAM_FIELD_REMOTE_ADDRESS | if reports_failure { failures } else { 0 },
            address: address.as_ptr(),
            err_mode: UCP_ERR_HANDLING_MODE_PEER,
            err_handler: ucp_err_handler_t { cb: on_failure::<W>, arg: Rc::as_ptr(&self.mailbox) as Handle },
        };
        let mut handle = null_mut();
        // SAFETY: the caller's promise.
        let status = unsafe { (self.api.ucp_ep_create)(self.handle, &Padded::new(wishes), &mut handle) };
        self.api.check("ucp_ep_create", status).map(|()| Endpoint(handle))
    }

    /// Moves data, and says whether anything happened in up to so many `tries`. Only this receives messages.
    #[inline(always)]
    pub fn progress(&mut self, listener: &mut dyn Listener, tries: u32) -> bool {
        // SAFETY: the listener is forgotten before its loan ends.
        unsafe {
            self.mailbox
                .listener
                .set(Some(std::mem::transmute::<*mut (dyn Listener + '_), *mut dyn Listener>(listener)));
            let (progress, handle) = (self.api.ucp_worker_progress, self.handle);
            let is_active = (0..tries).any(|_| progress(handle) != 0);
            self.mailbox.listener.set(None);
            is_active
        }
    }

    #[inline(always)]
    pub fn has_events(&self) -> bool {
        // SAFETY: the reference is gone before anything can borrow the queue.
        !unsafe { &*self.mailbox.events.as_ptr() }.is_empty()
    }

    pub fn event(&mut self) -> Option<Event<W>> {
        self.mailbox.events.borrow_mut().pop_front()
    }

    /// Has something that is over already come as an event.
    pub fn defer(&mut self, (work, result): (W, Result<(), Fault>)) {
        self.mailbox.events.borrow_mut().push_back(Event::Over(work, result));
    }

    /// What will become readable when `progress` is needed, unless it is needed now.
    pub fn arm(&mut self) -> Option<BorrowedFd<'_>> {
        // SAFETY: the descriptor is open as long as the worker.
        unsafe {
            ((self.api.ucp_worker_arm)(self.handle) == UCS_OK).then(|| BorrowedFd::borrow_raw(self.wait_fd))
        }
    }

    /// Runs `call`, which starts an operation. If that is over at once, its work comes back with its result, and
    /// otherwise as an event.
    ///
    /// # Safety
    /// `call` passes the parameters to a function whose callback is a send's, or replaces that with [`on_fetched`].
    #[inline(always)]
    pub(super) unsafe fn start(
        &mut self,
        step: &'static str,
        work: W,
        flags: u32,
        call: impl FnOnce(&mut RequestParam) -> Handle,
    ) -> Option<(W, Result<(), Fault>)> {
        // SAFETY: the caller's promise.
        let Some(result) = (unsafe { self.attempt(step, flags, call) }) else {
            self.keep(step, work);
            return None;
        };
        Some((work, result))
    }

    /// The same, but with no result the caller must [`keep`](Self::keep) the work next.
    #[inline(always)]
    pub(super) unsafe fn attempt(
        &mut self,
        step: &'static str,
        flags: u32,
        call: impl FnOnce(&mut RequestParam) -> Handle,
    ) -> Option<Result<(), Fault>> {
        let fields = ucp_request_param_t {
            op_attr_mask: UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA | UCP_OP_ATTR_FIELD_FLAGS,
            flags,
            request: null_mut(),
            cb: on_over::<W> as _,
            datatype: 0,
            user_data: (&raw mut *self.spare).cast(),
            reply_buffer: null_mut(),
        };
        // The result is null, a small negative status, or a request. UCX calls back only for a request, perhaps at once.
        let result = call(&mut RequestParam(fields, [0; 6])) as isize;
        let status = (isize::from(UCS_ERR_LAST)..=0).contains(&result).then_some(result as ucs_status_t);
        self.spare.early.take().or(status).map(|status| self.api.check(step, status))
    }

    pub(super) fn keep(&mut self, step: &'static str, work: W) {
        (self.spare.step, self.spare.work) = (step, Some(work));
        std::mem::forget(std::mem::replace(&mut self.spare, Note::new(&self.mailbox)));
    }
}

impl<W> Drop for Worker<W> {
    fn drop(&mut self) {
        // SAFETY: it is destroyed once, with the endpoints that are left.
        unsafe {
            (self.api.ucp_worker_destroy)(self.handle);
            (self.api.ucp_dt_destroy)(self.gathering);
        }
    }
}

impl<W> Note<W> {
    fn new(mailbox: &Rc<Mailbox<W>>) -> Box<Self> {
        Box::new(Self { mailbox: mailbox.clone(), step: "", work: None, early: None })
    }
}

unsafe extern "C" fn on_message<W>(
    mailbox: Handle,
    header: *const u8,
    header_len: usize,
    data: Handle,
    len: usize,
    about: &ucp_am_recv_param_t,
) -> ucs_status_t {
    // SAFETY: the argument is the mailbox, whose listener is lent, and UCX lends the bytes for this call.
    unsafe {
        let Some(listener) = (*mailbox.cast::<Mailbox<W>>()).listener.get() else { return UCS_OK };
        if header_len != 0 || !(1..=LINE).contains(&len) {
            let is_block = about.recv_attr & UCP_AM_RECV_ATTR_FLAG_RNDV != 0;
            return on_long_message(&mut *listener, header, header_len, data, len, is_block);
        }
        // It may end in a second cache line, which can come while the first is parsed.
        prefetch(data.cast::<u8>().wrapping_add(len - 1));
        (*listener).hear(slice::from_raw_parts(data.cast(), len));
    }
    UCS_OK
}

/// A block always has a header.
#[inline(never)]
unsafe fn on_long_message(
    listener: &mut dyn Listener,
    header: *const u8,
    header_len: usize,
    data: Handle,
    len: usize,
    is_block: bool,
) -> ucs_status_t {
    let start = data.cast_const().cast::<u8>();
    // SAFETY: UCX lends the bytes for this call. Where the header follows the data, the two are in one of its buffers.
    unsafe {
        if is_block && header_len != 0 {
            listener.hear_of(Descriptor(data), slice::from_raw_parts(header, header_len));
            return UCS_INPROGRESS;
        } else if is_block || len == 0 {
            return UCS_OK;
        }
        // The next cache lines can come while the first is parsed.
        let whole = len + header_len;
        (1..whole.div_ceil(LINE).min(LINES_AHEAD)).for_each(|line| prefetch(start.wrapping_add(line * LINE)));
        prefetch(start.wrapping_add(whole - 1));
        if header_len == 0 || header == start.wrapping_add(len) {
            listener.hear(slice::from_raw_parts(start, whole));
        } else {
            listener.hear(
                &[slice::from_raw_parts(start, len), slice::from_raw_parts(header, header_len)].concat(),
            );
        }
    }
    UCS_OK
}

unsafe extern "C" fn on_over<W>(request: Handle, status: ucs_status_t, note: Handle) {
    // SAFETY: UCX calls back once for each request. A note with work has been given up, and any other is the spare.
    unsafe {
        let note = &mut *note.cast::<Note<W>>();
        (note.mailbox.api.ucp_request_free)(request);
        let Some(work) = note.work.take() else { return note.early = Some(status) };
        let Note { mailbox, step, .. } = *Box::from_raw(note);
        mailbox.events.borrow_mut().push_back(Event::Over(work, mailbox.api.check(step, status)));
    }
}

pub(super) unsafe extern "C" fn on_fetched<W>(
    request: Handle,
    status: ucs_status_t,
    _len: usize,
    note: Handle,
) {
    // SAFETY: it is called as that would be.
    unsafe { on_over::<W>(request, status, note) }
}

unsafe extern "C" fn on_failure<W>(mailbox: Handle, endpoint: Handle, status: ucs_status_t) {
    // SAFETY: the argument is the mailbox.
    let Mailbox::<W> { api, events, .. } = unsafe { &*mailbox.cast() };
    events
        .borrow_mut()
        .push_back(Event::Broken(Endpoint(endpoint), api.fault("the connection failed", status)));
}
