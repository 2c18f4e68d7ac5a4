//! What goes before the data of each checked message.

use std::cell::UnsafeCell;
use std::ffi::c_void;
use std::rc::Rc;

use ferry_control::note::Site;
use ferry_core::{Buffer, Layout};

use super::signature::Signature;
use crate::datatype::Datatype;

/// Who sent a message, from where, and of what types.
#[derive(Clone, Copy, Default)]
pub(super) struct Header {
    pub signature: Signature,
    pub rank: u32,
    pub site: Site,
}

/// A header followed by a program's buffer, as one stream.
pub(super) struct Framed {
    header: UnsafeCell<[u8; Header::LEN]>,
    body: Buffer,
    layout: Layout,
    _datatype: Rc<Datatype>,
}

impl Header {
    pub const LEN: usize = 32;

    pub fn encode(self) -> [u8; Self::LEN] {
        let ([len, hash, named], mut bytes) = (self.signature.to_words(), [0; Self::LEN]);
        let words = [len, hash, named, i64::from(self.rank) << 32 | i64::from(self.site)];
        bytes.copy_from_slice(words.map(i64::to_le_bytes).as_flattened());
        bytes
    }

    pub fn decode(bytes: &[u8; Self::LEN]) -> Self {
        let [len, hash, named, origin] =
            std::array::from_fn(|at| i64::from_le_bytes(bytes.as_chunks().0[at]));
        Self {
            signature: Signature::from_words([len, hash, named]),
            rank: (origin >> 32) as u32,
            site: origin as Site,
        }
    }
}

impl Framed {
    /// `datatype` holds the layout of `body`.
    pub fn new(header: Header, body: Buffer, datatype: Rc<Datatype>) -> Rc<Self> {
        Rc::new_cyclic(|this: &std::rc::Weak<Self>| Self {
            header: header.encode().into(),
            body,
            layout: Layout { plan: this.as_ptr().cast(), pack, unpack },
            _datatype: datatype,
        })
    }

    /// It is valid while this and the body are.
    pub fn buffer(&self) -> Buffer {
        Buffer { base: self.body.base, len: Header::LEN + self.body.len, layout: &self.layout }
    }

    /// The header of a complete receive.
    pub fn header(&self) -> Header {
        // SAFETY: only the messaging layer writes it, and no call to that is under way.
        Header::decode(unsafe { &*self.header.get() })
    }

    /// How many of the `len` bytes at `offset` are of the header, and where the rest start in the body.
    fn cut(offset: usize, len: usize) -> (usize, usize) {
        (Header::LEN.saturating_sub(offset).min(len), offset.saturating_sub(Header::LEN))
    }
}

unsafe extern "C" fn pack(plan: *const c_void, _: *const u8, offset: usize, out: *mut u8, len: usize) {
    let (head, start) = Framed::cut(offset, len);
    // SAFETY: the plan is the `Framed`, and the range is inside its stream.
    unsafe {
        let framed = &*plan.cast::<Framed>();
        if head != 0 {
            out.copy_from_nonoverlapping(framed.header.get().cast::<u8>().add(offset), head);
        }
        if head != len {
            framed.body.pack(start, std::slice::from_raw_parts_mut(out.add(head), len - head));
        }
    }
}

unsafe extern "C" fn unpack(plan: *const c_void, _: *mut u8, offset: usize, bytes: *const u8, len: usize) {
    let (head, start) = Framed::cut(offset, len);
    // SAFETY: as in `pack`.
    unsafe {
        let framed = &*plan.cast::<Framed>();
        if head != 0 {
            bytes.copy_to_nonoverlapping(framed.header.get().cast::<u8>().add(offset), head);
        }
        if head != len {
            framed.body.unpack(start, std::slice::from_raw_parts(bytes.add(head), len - head));
        }
    }
}
