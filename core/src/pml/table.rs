//! `struct ferry_pml`, and the slots that are made from a [`Pml`].

use std::ffi::{CStr, c_void};

use super::{Envelope, Found, Operation, Pml, Rx, Transfer, Transports, Tx};
use crate::{Framework, Sleep};

type This = *mut c_void;

/// `struct ferry_pml`.
#[doc(hidden)]
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Table {
    pub start: unsafe extern "C" fn(This, Transports) -> bool,
    pub send: unsafe extern "C" fn(This, Transfer<Tx>),
    pub recv: unsafe extern "C" fn(This, Transfer<Rx>),
    pub probe: unsafe extern "C" fn(This, &Envelope, bool, &mut Found) -> bool,
    pub recv_claimed: unsafe extern "C" fn(This, u64, Transfer<Rx>),
    pub cancel: unsafe extern "C" fn(This, &Operation),
    pub progress: unsafe extern "C" fn(This) -> bool,
    pub arm: unsafe extern "C" fn(This, &mut Sleep) -> bool,
    pub finish: unsafe extern "C" fn(This) -> bool,
    pub wakes: Option<unsafe extern "C" fn(This) -> bool>,
}

// SAFETY: the table is `repr(C)` and all function pointers.
unsafe impl Framework for Table {
    const NAME: &'static CStr = c"pml";
    const REQUIRED: usize = 9;
}

impl Table {
    pub const fn of<P: Pml>() -> Self {
        crate::component::slots! { P: Pml, |pml, host|
            fn start(transports: Transports) -> bool { host.started(pml.start(transports)) }
            fn send(transfer: Transfer<Tx>) -> () { pml.send(transfer) }
            fn recv(transfer: Transfer<Rx>) -> () { pml.recv(transfer) }
            fn probe(pattern: &Envelope, claim: bool, found: &mut Found) -> bool {
                pml.probe(pattern, claim).map(|message| *found = message).is_some()
            }
            fn recv_claimed(claim: u64, transfer: Transfer<Rx>) -> () { pml.recv_claimed(claim, transfer) }
            fn cancel(operation: &Operation) -> () { pml.cancel(operation) }
            fn progress() -> bool { pml.progress() }
            fn arm(sleep: &mut Sleep) -> bool { pml.arm(sleep) }
            fn finish() -> bool { pml.finish() };
            fn wakes() -> bool { true }
        }
    }
}

#[cfg(test)]
crate::layout::matches_c! {
    struct Table = ferry_pml { start, send, recv, probe, recv_claimed, cancel, progress, arm, finish, wakes }
    struct Found = ferry_found { outcome, claim }
    struct super::TransportsTable = ferry_transports { this as state, start, next, route }
}
