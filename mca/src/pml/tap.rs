//! Watching a messaging layer's traffic. The tap stands in for the layer's table, so that it costs
//! nothing while nobody watches.

use ferry_core::Sleep;
use ferry_core::pml::{Envelope, Found, Operation, Rx, State, Table, Transfer, Transports, Tx};

use super::This;

/// What has happened to an operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// A send is about to start.
    Sent,
    /// A receive is about to be posted.
    Posted,
    /// A receive has taken a message.
    Received,
}

/// Called from inside the layer's calls, so it must not make one.
pub type Observer = Box<dyn FnMut(Step, &Operation)>;

pub(super) struct Tap {
    pub this: This,
    pub table: Table,
    observer: Observer,
    sees_receives: bool,
    /// The pending receives. Only a call to the layer completes one, and its owner may free it when
    /// that call returns, so every call ends by looking at them all.
    receives: Vec<*const Operation>,
}

/// Makes a table whose slots run their bodies, pass the call on, and see what it completed.
macro_rules! forward {
    (|$tap:ident| $(fn $slot:ident($($argument:ident: $type:ty),*) -> $result:ty $body:block)*) => {{
        $(#[allow(clippy::unused_unit)]
        unsafe extern "C" fn $slot(this: This, $($argument: $type),*) -> $result {
            // SAFETY: `this` is the tap, whose table is that of the layer behind it.
            unsafe {
                let $tap = &mut *this.cast::<Tap>();
                $body
                let result = ($tap.table.$slot)($tap.this, $($argument),*);
                $tap.sweep();
                result
            }
        })*
        Table { $($slot,)* wakes: None, try_send: None, survives: None, abandon: None, close: None }
    }};
}

impl Tap {
    pub const TABLE: Table = forward! { |tap|
        fn start(transports: Transports) -> bool {}
        fn send(transfer: Transfer<Tx>) -> () { (tap.observer)(Step::Sent, &transfer) }
        fn recv(transfer: Transfer<Rx>) -> () { tap.watch(&transfer) }
        fn probe(pattern: &Envelope, claim: bool, found: &mut Found) -> bool {}
        fn recv_claimed(claim: u64, transfer: Transfer<Rx>) -> () { tap.watch(&transfer) }
        fn cancel(operation: &Operation) -> () {}
        fn progress() -> bool {}
        fn arm(sleep: &mut Sleep) -> bool {}
        fn finish() -> bool {}
    };

    pub fn new(this: This, table: Table, observer: Observer, sees_receives: bool) -> Self {
        Self { this, table, observer, sees_receives, receives: Vec::new() }
    }

    fn watch(&mut self, receive: &Operation) {
        if self.sees_receives {
            (self.observer)(Step::Posted, receive);
            self.receives.push(receive);
        }
    }

    pub fn sweep(&mut self) {
        self.receives.retain(|&receive| {
            // SAFETY: it was pending when the current call began, so its owner has not freed it.
            let receive = unsafe { &*receive };
            if matches!(receive.state(), State::Done | State::Truncated) {
                (self.observer)(Step::Received, receive);
            }
            receive.is_pending()
        });
    }
}
