//! What a worker can start. Each call gives its work back, with the result, if it is over at once.
//!
//! Each is `unsafe`: its endpoint must be open, and the memory that it names valid until it is over.

use std::ptr::{null, null_mut};

use ferry_core::btl::{Region, Verb};

use super::api::*;
use super::worker::{MESSAGE, on_fetched};
use super::{Descriptor, Endpoint, Fault, Gather, Worker};

type AtOnce<W> = Option<(W, Result<(), Fault>)>;

/// A peer's registered memory. It must be dropped before its worker.
pub struct Key {
    api: &'static Api,
    handle: Handle,
    address: u64,
}

// SAFETY: it is used only with its worker.
unsafe impl Send for Key {}

/// An atomic's two words, which UCX reads and writes until it is over. A word of four bytes is at the start of each.
#[repr(C, align(8))]
pub struct Atomic {
    argument: [u8; 8],
    pub reply: [u8; 8],
}

impl Atomic {
    pub fn new(verb: Verb, len: usize, operand: u64, expected: u64) -> Box<Self> {
        let word = |value: u64| {
            if len == 4 && cfg!(target_endian = "big") { value << 32 } else { value }.to_ne_bytes()
        };
        // A compare-and-swap takes the value to store from where it puts its reply.
        Box::new(Self {
            argument: word(if verb == Verb::CompareSwap { expected } else { operand }),
            reply: word(operand),
        })
    }
}

impl<W> Worker<W> {
    /// Sends a short `message` and `tail` as one there and then, or else does nothing. UCX is given the tail as the
    /// header, which it lays after the data, so it is no longer than [`Worker::longest_header`].
    #[inline(always)]
    pub unsafe fn send_at_once(&mut self, Endpoint(to): Endpoint, message: &[u8], tail: &[u8]) -> bool {
        const FIELDS: ucp_request_param_t = ucp_request_param_t {
            op_attr_mask: UCP_OP_ATTR_FLAG_FORCE_IMM_CMPL,
            flags: 0,
            request: null_mut(),
            cb: null(),
            datatype: 0,
            user_data: null_mut(),
            reply_buffer: null_mut(),
        };
        let with = const { &RequestParam(FIELDS, [0; 6]) };
        // SAFETY: the caller's promise.
        let result = unsafe {
            (self.api.ucp_am_send_nbx)(
                to,
                MESSAGE,
                tail.as_ptr(),
                tail.len(),
                message.as_ptr(),
                message.len(),
                with,
            )
        };
        assert!(
            (isize::from(UCS_ERR_LAST)..=0).contains(&(result as isize)),
            "UCX kept a send that was to end at once"
        );
        result.is_null()
    }

    /// Sends `message` and `tail` as one, which needs nothing of its receiver. If that is not over at once, the tail is
    /// copied, and `keep` takes the box away to be the operation's work.
    #[inline(always)]
    pub unsafe fn send(
        &mut self,
        Endpoint(to): Endpoint,
        message: &mut Box<Gather>,
        tail: &[u8],
        keep: impl FnOnce(&mut Box<Gather>) -> W,
    ) -> Option<Result<(), Fault>> {
        let (send, gathering, step) = (self.api.ucp_am_send_nbx, self.gathering, "ucp_am_send");
        // SAFETY: the caller's promise; so below. The tail is set only for this call.
        let result = unsafe {
            self.attempt(step, UCP_AM_SEND_FLAG_EAGER, |with| {
                if tail.is_empty() {
                    return send(to, MESSAGE, null(), 0, message.head.as_ptr(), message.head.len(), with);
                }
                (with.0.op_attr_mask, with.0.datatype) =
                    (with.0.op_attr_mask | UCP_OP_ATTR_FIELD_DATATYPE, gathering);
                message.tail = Region { start: tail.as_ptr().cast_mut(), len: tail.len() };
                let result = send(to, MESSAGE, null(), 0, (&raw const **message).cast(), 1, with);
                message.tail = Gather::NO_TAIL;
                result
            })
        };
        if result.is_none() {
            message.head.extend_from_slice(tail);
            self.keep(step, keep(message));
        }
        result
    }

    /// Announces a block, which is over when the receiver has fetched or released it.
    pub unsafe fn announce(
        &mut self,
        Endpoint(to): Endpoint,
        header: Region,
        block: Region,
        work: W,
    ) -> AtOnce<W> {
        let send = self.api.ucp_am_send_nbx;
        // SAFETY: see `send`.
        unsafe {
            self.start("ucp_am_send", work, UCP_AM_SEND_FLAG_RNDV, |with| {
                send(to, MESSAGE, header.start, header.len, block.start, block.len, with)
            })
        }
    }

    /// `target` is as long as the block.
    pub unsafe fn fetch(&mut self, Descriptor(block): Descriptor, target: Region, work: W) -> AtOnce<W> {
        let (receive, worker) = (self.api.ucp_am_recv_data_nbx, self.handle);
        // SAFETY: see `send`.
        unsafe {
            self.start("ucp_am_recv_data", work, 0, |with| {
                with.0.cb = on_fetched::<W> as _;
                receive(worker, block, target.start, target.len, with)
            })
        }
    }

    /// Tells a block's sender that it will not be fetched.
    pub fn release(&mut self, Descriptor(block): Descriptor) {
        // SAFETY: a descriptor is used once.
        unsafe { (self.api.ucp_am_data_release)(self.handle, block) }
    }

    /// `packed` is from [`Mapping::key`](super::Mapping::key) at that peer, for the memory at `address`.
    pub unsafe fn unpack(
        &mut self,
        Endpoint(peer): Endpoint,
        address: u64,
        packed: &[u8],
    ) -> Result<Key, Fault> {
        let (api, mut handle) = (self.api, null_mut());
        // SAFETY: see `send`.
        api.check("ucp_ep_rkey_unpack", unsafe {
            (api.ucp_ep_rkey_unpack)(peer, packed.as_ptr(), &mut handle)
        })?;
        Ok(Key { api, handle, address })
    }

    /// It is over when its source is no longer needed.
    pub unsafe fn put(
        &mut self,
        Endpoint(to): Endpoint,
        key: &Key,
        offset: usize,
        local: Region,
        work: W,
    ) -> AtOnce<W> {
        let (put, address) = (self.api.ucp_put_nbx, key.address + offset as u64);
        // SAFETY: see `send`.
        unsafe {
            self.start("ucp_put", work, 0, |with| put(to, local.start, local.len, address, key.handle, with))
        }
    }

    pub unsafe fn get(
        &mut self,
        Endpoint(from): Endpoint,
        key: &Key,
        offset: usize,
        local: Region,
        work: W,
    ) -> AtOnce<W> {
        let (get, address) = (self.api.ucp_get_nbx, key.address + offset as u64);
        // SAFETY: see `send`.
        unsafe {
            self.start("ucp_get", work, 0, |with| {
                get(from, local.start, local.len, address, key.handle, with)
            })
        }
    }

    pub unsafe fn atomic(
        &mut self,
        Endpoint(at): Endpoint,
        key: &Key,
        offset: usize,
        (verb, len, words): (Verb, usize, *mut Atomic),
        work: W,
    ) -> AtOnce<W> {
        let (atomic, address) = (self.api.ucp_atomic_op_nbx, key.address + offset as u64);
        let code = match verb {
            Verb::Add => UCP_ATOMIC_OP_ADD,
            Verb::Swap => UCP_ATOMIC_OP_SWAP,
            _ => UCP_ATOMIC_OP_CSWAP,
        };
        // SAFETY: see `send`.
        unsafe {
            self.start("ucp_atomic_op", work, 0, |with| {
                with.0.op_attr_mask |= UCP_OP_ATTR_FIELD_DATATYPE | UCP_OP_ATTR_FIELD_REPLY_BUFFER;
                (with.0.datatype, with.0.reply_buffer) =
                    ((len as u64) << UCP_DATATYPE_SHIFT, (&raw mut (*words).reply).cast());
                atomic(at, code, (&raw const (*words).argument).cast(), 1, address, key.handle, with)
            })
        }
    }

    /// It is over when all earlier puts have taken effect.
    pub unsafe fn flush(&mut self, Endpoint(to): Endpoint, work: W) -> AtOnce<W> {
        let flush = self.api.ucp_ep_flush_nbx;
        // SAFETY: see `send`.
        unsafe { self.start("ucp_ep_flush", work, 0, |with| flush(to, with)) }
    }

    /// Only an endpoint that reports failure can be `forced`, which ends its operations without waiting for the peer.
    pub unsafe fn close(&mut self, Endpoint(endpoint): Endpoint, forced: bool, work: W) -> AtOnce<W> {
        let (close, flags) = (self.api.ucp_ep_close_nbx, if forced { UCP_EP_CLOSE_FLAG_FORCE } else { 0 });
        // SAFETY: see `send`.
        unsafe { self.start("ucp_ep_close", work, flags, |with| close(endpoint, with)) }
    }
}

impl Drop for Key {
    fn drop(&mut self) {
        // SAFETY: it is destroyed once.
        unsafe { (self.api.ucp_rkey_destroy)(self.handle) }
    }
}
