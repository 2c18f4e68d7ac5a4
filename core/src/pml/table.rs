//! `struct ferry_pml`, and the slots that are made from a [`Pml`].

use std::ptr::NonNull;

use super::{Envelope, Found, Operation, Pml, Rx, Transfer, Transports, Tx};
use crate::{PeerId, Sleep};

/// `struct ferry_sender`.
#[doc(hidden)]
#[repr(C)]
pub struct Sender {
    pub source: i32,
    pub tag: i32,
}

crate::component::table! { c"pml" = ferry_pml, P: Pml, |pml, host|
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
    fn try_send(message: NonNull<u8>, len: usize, peer: PeerId, sender: Sender, context: u64) -> bool {
        let envelope = Envelope { context, source: sender.source, tag: sender.tag, peer };
        pml.try_send(envelope, std::slice::from_raw_parts(message.as_ptr(), len))
    }
    fn survives() -> bool { P::SURVIVES }
    fn abandon(peer: PeerId) -> () { pml.abandon(peer) }
    fn close(context: u64) -> () { pml.close(context) }
}

#[cfg(test)]
crate::layout::matches_c! {
    struct Sender = ferry_sender { source, tag }
    struct Found = ferry_found { outcome, claim }
    struct super::TransportsTable = ferry_transports { this as state, start, next, route }
}
