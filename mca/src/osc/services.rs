//! What the library does for a window's module.

use std::any::Any;
use std::cell::RefMut;
use std::ffi::{c_char, c_void};
use std::rc::Rc;
use std::slice;

use ferry_core::btl::Transport;
use ferry_core::osc::{ModexEntry, Services, Update};
use ferry_core::pml::{Envelope, Found, Rx, Transfer, Tx};
use ferry_core::{Buffer, PeerId};
use ferry_sys::segment::Handle;

use crate::pml::Pml;

type This = *const c_void;

/// The library's side of one window. The methods are those of [`Window`](ferry_core::osc::Window).
pub trait Library {
    fn pml(&self) -> RefMut<'_, Pml>;
    fn peers(&self) -> &[PeerId];
    fn update(&self, code: u64) -> Option<Update>;
    fn reach(&self, offset: isize, len: usize, map: &[u8]) -> Option<(Buffer, Option<Rc<dyn Any>>)>;
    fn strayed(&self, rank: usize);
    fn wake(&self);
    fn locate(&self, address: usize, len: usize) -> Option<(Handle, u64)>;
}

macro_rules! services {
    (|$library:ident| $(fn $slot:ident($($argument:ident: $type:ty),*) -> $result:ty $body:block)*) => {
        pub(super) const fn table<L: Library>() -> Services {
            $(
                #[allow(clippy::unused_unit)]
                unsafe extern "C" fn $slot<L: Library>(this: This, $($argument: $type),*) -> $result {
                    // SAFETY: the component passes a valid window's `library`, and pointers that
                    // are valid as `ferry/osc.h` says.
                    unsafe {
                        let $library = &*this.cast::<L>();
                        $body
                    }
                }
            )*
            Services { size: size_of::<Services>(), release, $($slot: $slot::<L>),* }
        }
    };
}

services! { |library|
    fn send(transfer: Transfer<Tx>) -> () { library.pml().send(transfer.plain()) }
    fn recv(transfer: Transfer<Rx>) -> () { library.pml().recv(transfer.plain()) }
    fn claim(pattern: &Envelope, found: &mut Found) -> bool {
        library.pml().probe(pattern, true).map(|message| *found = message).is_some()
    }
    fn recv_claimed(claim: u64, transfer: Transfer<Rx>) -> () { library.pml().recv_claimed(claim, transfer.plain()) }
    fn update(code: u64, out: &mut Update) -> bool { library.update(code).map(|update| *out = update).is_some() }
    fn reach(offset: isize, len: usize, map: *const u8, map_len: usize, out: &mut Buffer, hold: &mut This) -> bool {
        let map = if map_len == 0 { &[] } else { slice::from_raw_parts(map, map_len) };
        let Some((buffer, plan)) = library.reach(offset, len, map) else { return false };
        (*out, *hold) = (buffer, plan.map_or(std::ptr::null(), |plan| Box::into_raw(Box::new(plan)).cast_const().cast()));
        true
    }
    fn strayed(rank: u32) -> () { library.strayed(rank as usize) }
    fn wake() -> () { library.wake() }
    fn locate(address: usize, len: usize, segment: &mut ModexEntry, offset: &mut u64) -> bool {
        library.locate(address, len).map(|(handle, at)| (segment.0, *offset) = (handle.to_bytes(), at)).is_some()
    }
    fn transport(out: *mut Transport, name: &mut *const c_char) -> bool {
        let Some((transport, its_name)) = library.pml().router().rdma_transport(library.peers()) else { return false };
        out.write(transport);
        // A component's name is a C string.
        *name = its_name.as_ptr().cast();
        true
    }
}

unsafe extern "C" fn release(hold: This) {
    if !hold.is_null() {
        // SAFETY: it came from `reach`, and the component releases it once.
        drop(unsafe { Box::from_raw(hold.cast::<Rc<dyn Any>>().cast_mut()) });
    }
}
