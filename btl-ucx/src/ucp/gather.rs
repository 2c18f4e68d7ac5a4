//! A message in two parts, which UCX copies straight into its own buffer.

use std::ptr::null_mut;

use ferry_core::btl::Region;
use ferry_sys::cache::Distance;

use super::api::*;

/// Unlike a list of blocks, it can stop borrowing its second part while UCX has yet to send it.
pub struct Gather {
    pub head: Vec<u8>,
    pub(super) tail: Region,
}

pub(super) static OPERATIONS: ucp_generic_dt_ops_t =
    ucp_generic_dt_ops_t { start_pack: start, start_unpack: None, packed_size, pack, unpack: None, finish };

impl Gather {
    pub(super) const NO_TAIL: Region = Region { start: null_mut(), len: 0 };

    pub fn new(head: Vec<u8>) -> Box<Self> {
        Box::new(Self { head, tail: Self::NO_TAIL })
    }
}

extern "C" fn start(_: Handle, gather: Handle, _count: usize) -> Handle {
    gather
}

extern "C" fn packed_size(gather: &Gather) -> usize {
    gather.head.len() + gather.tail.len
}

unsafe extern "C" fn pack(Gather { head, tail }: &Gather, offset: usize, out: *mut u8, room: usize) -> usize {
    let from_head = head.get(offset..).map_or(&[][..], |rest| &rest[..rest.len().min(room)]);
    let skipped = offset.saturating_sub(head.len());
    let from_tail = (tail.len - skipped).min(room - from_head.len());
    // SAFETY: UCX has that much room, and the tail is valid for as long as it is set.
    unsafe {
        ferry_core::copy_bytes(from_head.as_ptr(), out, from_head.len());
        if from_tail != 0 {
            Distance::unknown().copy(tail.start.add(skipped), out.add(from_head.len()), from_tail);
        }
    }
    from_head.len() + from_tail
}

extern "C" fn finish(_: Handle) {}
