//! Failing the operations that start after their peer has failed or their context has closed. The gate stands in for the
//! layer's table from the first such event on, so that it costs nothing until then.

use std::ptr::NonNull;

use ferry_core::pml::{Envelope, Found, Operation, Rx, Sender, Table, Transfer, Transports, Tx};
use ferry_core::{PeerId, Sleep};

use super::This;

pub(super) struct Gate {
    pub this: This,
    pub table: Table,
    /// Both are in order.
    failed: Vec<PeerId>,
    closed: Vec<u64>,
}

/// Makes a table whose slots run their bodies, and pass the call on unless those return.
macro_rules! forward {
    (|$gate:ident| $(fn $slot:ident($($argument:ident: $type:ty),*) -> $result:ty $body:block)*) => {{
        $(#[allow(clippy::unused_unit)]
        unsafe extern "C" fn $slot(this: This, $($argument: $type),*) -> $result {
            // SAFETY: `this` is the gate, whose table is that of the layer behind it.
            unsafe {
                let $gate = &*this.cast::<Gate>();
                $body
                ($gate.table.$slot)($gate.this, $($argument),*)
            }
        })*
        Table { $($slot,)* wakes: None, try_send: Some(try_send), survives: None, abandon: None, close: None }
    }};
}

impl Gate {
    pub const TABLE: Table = forward! { |gate|
        fn start(transports: Transports) -> bool {}
        fn send(transfer: Transfer<Tx>) -> () {
            if gate.stops(transfer.envelope().context, transfer.envelope().peer) {
                return transfer.failed();
            }
        }
        fn recv(transfer: Transfer<Rx>) -> () {
            let pattern = transfer.envelope();
            let is_orphan = pattern.source != Envelope::ANY_SOURCE
                && gate.has_failed(pattern.peer)
                && !(gate.table.probe)(gate.this, pattern, false, &mut Found::default());
            if is_orphan || gate.is_closed(pattern.context) {
                return transfer.failed();
            }
        }
        fn probe(pattern: &Envelope, claim: bool, found: &mut Found) -> bool {
            if gate.is_closed(pattern.context) {
                return false;
            }
        }
        fn recv_claimed(claim: u64, transfer: Transfer<Rx>) -> () {}
        fn cancel(operation: &Operation) -> () {}
        fn progress() -> bool {}
        fn arm(sleep: &mut Sleep) -> bool {}
        fn finish() -> bool {}
    };

    pub fn new(this: This, table: Table) -> Self {
        Self { this, table, failed: Vec::new(), closed: Vec::new() }
    }

    /// Says whether that is news, as does the next.
    pub fn note_failed(&mut self, peer: PeerId) -> bool {
        insert(&mut self.failed, peer)
    }

    pub fn note_closed(&mut self, context: u64) -> bool {
        insert(&mut self.closed, context)
    }

    #[inline]
    fn stops(&self, context: u64, peer: PeerId) -> bool {
        self.has_failed(peer) || self.is_closed(context)
    }

    #[inline]
    fn has_failed(&self, peer: PeerId) -> bool {
        self.failed.binary_search(&peer).is_ok()
    }

    #[inline]
    fn is_closed(&self, context: u64) -> bool {
        self.closed.binary_search(&context).is_ok()
    }
}

unsafe extern "C" fn try_send(
    this: This,
    message: NonNull<u8>,
    len: usize,
    peer: PeerId,
    sender: Sender,
    context: u64,
) -> bool {
    // SAFETY: as for the other slots.
    unsafe {
        let gate = &*this.cast::<Gate>();
        !gate.stops(context, peer)
            && gate.table.try_send.is_some_and(|send| send(gate.this, message, len, peer, sender, context))
    }
}

fn insert<T: Ord>(sorted: &mut Vec<T>, item: T) -> bool {
    sorted.binary_search(&item).map_err(|place| sorted.insert(place, item)).is_err()
}
