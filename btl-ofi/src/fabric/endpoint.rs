//! A reliable-datagram endpoint, which owns the memory of each operation until it completes.

use std::collections::VecDeque;
use std::ffi::{CStr, c_char, c_int};
use std::mem::{MaybeUninit, zeroed};
use std::os::fd::{BorrowedFd, RawFd};
use std::ptr::{NonNull, null_mut};
use std::sync::Arc;

use ferry_core::PeerId;
use ferry_core::btl::Region;
use libfabric_sys::*;
use slab::Slab;

use super::domain::Domain;
use super::{Fault, Info, Object, Purpose, Registration, Rma, call, rma, string};

/// The most operations in flight. The completion queue holds them all, since `verbs` cannot tell
/// when one overruns.
const CAPACITY: usize = 2048;
/// How many of those are kept for receives, so that stalled sends cannot crowd them out.
const FOR_RECEIVES: usize = 1024;
const COMPLETIONS_PER_POLL: usize = 32;

/// The fields close in this order.
pub struct Endpoint {
    endpoint: Object<fid_ep>,
    in_flight: Slab<Work>,
    /// How many of those are receives.
    receives: usize,
    /// The provider's scratch space for the operation that has the same index in `in_flight`.
    contexts: Contexts,
    queue: Object<fid_cq>,
    addresses: Object<fid_av>,
    domain: Arc<Domain>,
    wait_fd: Option<RawFd>,
    completed: VecDeque<Completion>,
    last_key: u64,
}

/// This endpoint's number for another.
#[derive(Clone, Copy)]
pub struct Address(pub(super) fi_addr_t);

/// An operation, with all that it uses.
pub enum Work {
    Send(Buffer, Address, PeerId),
    Receive(Buffer),
    Rma(Rma),
}

/// Memory for one message.
pub struct Buffer {
    registration: Option<Registration>,
    pub bytes: Box<[u8]>,
    /// How many of the bytes are in use.
    pub len: usize,
    /// The program's memory that a send ends with, for a provider that needs no registration of it.
    pub borrowed: Option<Region>,
}

/// An operation that is over. A receive's buffer, or what is left of an [`Rma`], says how far it got.
pub struct Completion {
    pub work: Work,
    pub result: Result<(), Fault>,
}

/// Memory that the provider writes to while Rust holds no reference to it.
struct Contexts(NonNull<[MaybeUninit<fi_context2>]>);

// SAFETY: it is owned like a box.
unsafe impl Send for Contexts {}

impl Endpoint {
    /// The most receives that may be posted.
    pub const MAX_RECEIVES: usize = FOR_RECEIVES;

    /// Opens an endpoint for about `peers` peers. The keys of its memory count up from `first_key`.
    /// It has a [descriptor](Self::wait_fd) only if `wants_fd`. Without a `name`, the provider chooses one.
    pub fn open(
        info: Info,
        name: Option<&CStr>,
        peers: usize,
        first_key: u64,
        wants_fd: bool,
    ) -> Result<Self, Fault> {
        let (domain, null) = (Domain::open(info)?, null_mut());
        let (library, parent) = (domain.info.fabric, domain.domain.as_ptr());
        // SAFETY: the objects are open, and attributes that are zero ask for the provider's defaults.
        unsafe {
            let mut attributes = fi_av_attr { type_: domain.info.av_type(), count: peers, ..zeroed() };
            let addresses = Object::open(
                library,
                "fi_av_open",
                |new| call!(parent => ops.av_open(&mut attributes, new, null)),
            )?;
            let open_queue = |wait_obj| {
                let mut attributes =
                    fi_cq_attr { size: CAPACITY, format: FI_CQ_FORMAT_MSG, wait_obj, ..zeroed() };
                Object::open(
                    library,
                    "fi_cq_open",
                    |new| call!(parent => ops.cq_open(&mut attributes, new, null)),
                )
            };
            let waitable = wants_fd.then(|| open_queue(FI_WAIT_FD).ok()).flatten().and_then(|queue| {
                let mut fd: RawFd = -1;
                let result = call!(queue.fid() => ops.control(FI_GETWAIT as c_int, (&raw mut fd).cast()));
                (result == 0 && fd >= 0).then_some((queue, Some(fd)))
            });
            let (queue, wait_fd) = waitable.map_or_else(|| Ok((open_queue(FI_WAIT_NONE)?, None)), Ok)?;
            let endpoint = Object::open(
                library,
                "fi_endpoint",
                |new| call!(parent => ops.endpoint(domain.info.as_ptr(), new, null)),
            )?;
            if let Some(name) = name.map(CStr::to_bytes_with_nul) {
                let result =
                    call!(endpoint.as_ptr() => cm.setname(name.as_ptr().cast_mut().cast(), name.len()));
                library.check("fi_setname", result)?;
            }
            library.check("fi_ep_bind", call!(endpoint.fid() => ops.bind(addresses.fid(), 0)))?;
            library.check(
                "fi_ep_bind",
                call!(endpoint.fid() => ops.bind(queue.fid(), (FI_SEND | FI_RECV).into())),
            )?;
            library.check("fi_enable", call!(endpoint.fid() => ops.control(FI_ENABLE as c_int, null)))?;
            Ok(Self {
                endpoint,
                in_flight: Slab::new(),
                receives: 0,
                contexts: Contexts(Box::leak(Box::new_uninit_slice(CAPACITY)).into()),
                queue,
                addresses,
                domain,
                wait_fd,
                completed: VecDeque::new(),
                last_key: first_key,
            })
        }
    }

    /// What peers give to [`insert`](Self::insert).
    pub fn name(&self) -> Result<Vec<u8>, Fault> {
        let mut name = vec![0u8; 1024];
        let mut len = name.len();
        // SAFETY: `len` says how much room there is.
        let result =
            unsafe { call!(self.endpoint.as_ptr() => cm.getname(name.as_mut_ptr().cast(), &mut len)) };
        self.domain.info.fabric.check("fi_getname", result)?;
        name.truncate(len);
        Ok(name)
    }

    /// Makes an endpoint of the same provider known.
    pub fn insert(&mut self, name: &[u8]) -> Result<Address, Fault> {
        // The provider knows a name's length from its format, and may take it for a string or a struct.
        let mut padded = [0u64; 1024 / 8 + 1];
        zerocopy::IntoBytes::as_mut_bytes(&mut padded[..])[..name.len()].copy_from_slice(name);
        let (library, mut address) = (self.domain.info.fabric, FI_ADDR_UNSPEC);
        let (table, names) = (self.addresses.as_ptr(), padded.as_ptr().cast());
        // SAFETY: there is one name, and room for one address.
        match unsafe { call!(table => ops.insert(names, 1, &mut address, 0, null_mut())) } {
            1 => Ok(Address(address)),
            result => {
                Err(library
                    .fault("fi_av_insert", if result < 0 { result.unsigned_abs() } else { FI_ENODATA }))
            }
        }
    }

    /// New memory for a message of up to `size` bytes.
    pub fn buffer(&mut self, size: usize) -> Result<Buffer, Fault> {
        let mut bytes = vec![0; size].into_boxed_slice();
        let memory = Region { start: bytes.as_mut_ptr(), len: size };
        // SAFETY: a buffer's registration is dropped before its bytes.
        let registration =
            self.needs(Purpose::Packets).then(|| unsafe { self.register(memory, Purpose::Packets) });
        Ok(Buffer { registration: registration.transpose()?, bytes, len: 0, borrowed: None })
    }

    /// Whether memory is to be registered for `purpose`. If only this process names it, that is optional without
    /// `FI_MR_LOCAL`. It then still saves some providers a copy, but not where it would take one of an endpoint's regions.
    pub fn needs(&self, purpose: Purpose) -> bool {
        matches!(purpose, Purpose::Offer | Purpose::Window)
            || self.domain.info.requires(FI_MR_LOCAL)
            || !self.domain.info.requires(FI_MR_ENDPOINT)
    }

    /// # Safety
    /// `memory` suits the purpose for as long as the registration is used.
    pub unsafe fn register(&mut self, memory: Region, purpose: Purpose) -> Result<Registration, Fault> {
        self.last_key = self.last_key.wrapping_add(1);
        // SAFETY: the caller's promise.
        unsafe { self.domain.register(memory, purpose.access(), self.last_key, &self.endpoint) }
    }

    /// Whether it has every atomic on words of `len` bytes.
    pub fn has_atomics(&self, len: usize) -> bool {
        // SAFETY: the endpoint is open.
        self.domain.info.has_atomics() && unsafe { rma::has_atomics(self.endpoint.as_ptr(), len) }
    }

    /// Starts an operation, or gives it back if it must be tried again after a [`poll`](Self::poll).
    /// Any other failure is reported as its completion.
    pub fn post(&mut self, mut work: Work) -> Result<(), Work> {
        let is_receive = matches!(work, Work::Receive(_));
        let (used, room) =
            if is_receive { (self.receives, FOR_RECEIVES) } else { (self.sends(), CAPACITY - FOR_RECEIVES) };
        if used >= room {
            return Err(work);
        }
        let endpoint = self.endpoint.as_ptr();
        // SAFETY: the slab's keys are below the most that it has held. The context and the work's
        // memory stay put, and untouched, until the completion is read or the endpoint is closed.
        let (name, result) = unsafe {
            let context = self.contexts.first().add(self.in_flight.vacant_key()).cast();
            match &mut work {
                Work::Send(Buffer { bytes, len, borrowed: Some(tail), .. }, to, _) => {
                    let parts = [(bytes.as_mut_ptr(), *len), (tail.start, tail.len)];
                    let parts = parts.map(|(start, iov_len)| iovec { iov_base: start.cast(), iov_len });
                    (
                        "fi_sendv",
                        call!(endpoint => msg.sendv(parts.as_ptr(), null_mut(), parts.len(), to.0, context)),
                    )
                }
                Work::Send(Buffer { registration, bytes, len, .. }, to, _) => {
                    let (start, descriptor) =
                        (bytes[..*len].as_ptr().cast(), Registration::descriptor(registration.as_ref()));
                    ("fi_send", call!(endpoint => msg.send(start, *len, descriptor, to.0, context)))
                }
                Work::Receive(Buffer { registration, bytes, .. }) => {
                    let (start, descriptor) =
                        (bytes.as_mut_ptr().cast(), Registration::descriptor(registration.as_ref()));
                    (
                        "fi_recv",
                        call!(endpoint => msg.recv(start, bytes.len(), descriptor, FI_ADDR_UNSPEC, context)),
                    )
                }
                Work::Rma(rma) => rma.start(endpoint, self.domain.info.max_message(), context),
            }
        };
        match result.unsigned_abs() as u32 {
            0 => {
                self.in_flight.insert(work);
                self.receives += usize::from(is_receive);
            }
            FI_EAGAIN => return Err(work),
            code => self
                .completed
                .push_back(Completion { work, result: Err(self.domain.info.fabric.fault(name, code)) }),
        }
        Ok(())
    }

    /// How many operations other than receives are not over.
    pub fn sends(&self) -> usize {
        self.in_flight.len() - self.receives
    }

    /// Drives the provider, and collects some completions for [`completion`](Self::completion).
    #[inline(always)]
    pub fn poll(&mut self) -> Result<(), Fault> {
        let mut entries = [MaybeUninit::<fi_cq_msg_entry>::uninit(); COMPLETIONS_PER_POLL];
        // SAFETY: the queue has this format, and there is room for this many.
        let count =
            unsafe { call!(self.queue.as_ptr() => ops.read(entries.as_mut_ptr().cast(), entries.len())) };
        if count < 0 {
            return match count.unsigned_abs() as u32 {
                FI_EAGAIN => Ok(()),
                FI_EAVAIL => self.collect_error(),
                code => Err(self.domain.info.fabric.fault("fi_cq_read", code)),
            };
        }
        for entry in &entries[..count as usize] {
            // SAFETY: the provider filled in `count` entries.
            let entry = unsafe { entry.assume_init_ref() };
            let mut work =
                self.take(entry.op_context.cast()).expect("a completion is of an operation in flight");
            match &mut work {
                Work::Send(..) => {}
                Work::Receive(buffer) => buffer.len = entry.len,
                Work::Rma(rma) => rma.advance(self.domain.info.max_message()),
            }
            self.completed.push_back(Completion { work, result: Ok(()) });
        }
        Ok(())
    }

    /// The next operation that is over.
    pub fn completion(&mut self) -> Option<Completion> {
        self.completed.pop_front()
    }

    /// Whether it is safe to sleep.
    pub fn may_sleep(&mut self) -> bool {
        let mut queue = self.queue.fid();
        // SAFETY: the queue is open and has a wait object.
        let mut try_wait = || unsafe { call!(self.domain.fabric.as_ptr() => ops.trywait(&mut queue, 1)) };
        self.completed.is_empty() && (self.wait_fd.is_none() || try_wait() == 0)
    }

    /// What becomes readable when `poll` is needed, if the provider has such a thing.
    pub fn wait_fd(&self) -> Option<BorrowedFd<'_>> {
        // SAFETY: the descriptor is open as long as the queue.
        self.wait_fd.map(|fd| unsafe { BorrowedFd::borrow_raw(fd) })
    }

    #[cold]
    fn collect_error(&mut self) -> Result<(), Fault> {
        let (library, queue) = (self.domain.info.fabric, self.queue.as_ptr());
        // SAFETY: with no room given for `err_data`, the provider lends its own until the next read.
        let (entry, detail) = unsafe {
            let mut entry: fi_cq_err_entry = zeroed();
            match call!(queue => ops.readerr(&mut entry, 0)) {
                1.. => {}
                result if result == 0 || result.unsigned_abs() as u32 == FI_EAGAIN => return Ok(()),
                result => return Err(library.fault("fi_cq_readerr", result.unsigned_abs() as u32)),
            }
            let mut room = [0 as c_char; 256];
            (
                entry,
                string(
                    call!(queue => ops.strerror(entry.prov_errno, entry.err_data, room.as_mut_ptr(), room.len() - 1)),
                ),
            )
        };
        let mut fault = library.fault("the operation failed", entry.err.unsigned_abs());
        if entry.prov_errno != 0 {
            fault.text += &format!(" (the provider says: {detail})");
        }
        let Some(work) = self.take(entry.op_context.cast()) else { return Err(fault) };
        self.completed.push_back(Completion { work, result: Err(fault) });
        Ok(())
    }

    fn take(&mut self, context: *const fi_context2) -> Option<Work> {
        let index = context.addr().checked_sub(self.contexts.first().addr())? / size_of::<fi_context2>();
        let work = self.in_flight.try_remove(index)?;
        self.receives -= usize::from(matches!(work, Work::Receive(_)));
        Some(work)
    }
}

impl Drop for Endpoint {
    fn drop(&mut self) {
        // An endpoint cannot close while memory is bound to it.
        if self.domain.info.requires(FI_MR_ENDPOINT) {
            self.completed.clear();
            for (_, work) in &mut self.in_flight {
                if let Work::Send(buffer, ..) | Work::Receive(buffer) = work {
                    buffer.registration = None;
                }
            }
        }
    }
}

impl Contexts {
    fn first(&self) -> *mut fi_context2 {
        self.0.as_ptr().cast()
    }
}

impl Drop for Contexts {
    fn drop(&mut self) {
        // SAFETY: it was leaked from a box, and the endpoint is closed.
        drop(unsafe { Box::from_raw(self.0.as_ptr()) });
    }
}
