//! Knowing where to look for messages that were never received, without remembering every communicator.
//!
//! Once a communicator has gone, its sender tells each rank that it sent to. That notice arrives after
//! the messages, so the rank keeps the communicator in mind only while one of them is unmatched.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeSet, HashMap};
use std::rc::{Rc, Weak};

use ferry_core::PeerId;
use ferry_core::pml::Envelope;

use super::Checker;
use super::markers::envelope;
use crate::comm::{Channel, Comm, Context};
use crate::constants::{ANY_SOURCE, ANY_TAG};
use crate::diagnosis::sweep::Sweep;

/// Tells a notice, which is a context and a title, from a marker.
const NOTICE: i32 = 1;

#[derive(Default)]
pub(super) struct Strays {
    /// The communicators that this rank has sent on, by context.
    used: RefCell<HashMap<u64, Used>>,
    /// The titles of those that had an unmatched message when their notice came.
    suspects: RefCell<HashMap<u64, String>>,
    sweep: Sweep,
    /// How many notices are being received.
    arriving: Cell<usize>,
}

struct Used {
    /// A persistent request may send on it after it is freed.
    comm: Weak<Comm>,
    title: String,
    peers: BTreeSet<PeerId>,
}

impl Checker {
    /// Notes a message of the program's to `peer`.
    pub(super) fn sent(&self, comm: &Rc<Comm>, peer: PeerId) {
        self.markers.touch(peer.0);
        let new = || Used { comm: Rc::downgrade(comm), title: comm.title(), peers: BTreeSet::new() };
        self.strays.used.borrow_mut().entry(comm.context().0).or_insert_with(new).peers.insert(peer);
    }

    /// Takes the last title of a communicator that is being freed, and forgets those that have gone.
    pub(super) fn retire_strays(&'static self, comm: &Comm) {
        let Strays { used, suspects, sweep, .. } = &self.strays;
        used.borrow_mut().entry(comm.context().0).and_modify(|used| used.title = comm.title());
        self.receive_notices();
        let len = || used.borrow().len() + suspects.borrow().len();
        sweep.when_due(len(), || {
            self.send_notices(|comm| comm.strong_count() == 0);
            suspects.borrow_mut().retain(|&context, _| self.has_stray(context));
            len()
        });
    }

    /// Tells of the communicators that are `over`.
    pub(super) fn send_notices(&self, over: impl Fn(&Weak<Comm>) -> bool) {
        let over: Vec<_> = self.strays.used.borrow_mut().extract_if(|_, used| over(&used.comm)).collect();
        for (context, used) in over {
            let title = used.comm.upgrade().map_or(used.title, |comm| comm.title());
            for peer in used.peers {
                let notice = [&context.to_le_bytes(), title.as_bytes()].concat();
                self.engine.send_detached(
                    Envelope { tag: NOTICE, ..envelope(self.engine.world_rank() as i32, peer) },
                    notice,
                );
                self.markers.touch(peer.0);
            }
        }
    }

    /// The contexts and titles under which a message may be waiting, once every notice has arrived.
    pub(super) fn suspects(&'static self) -> impl Iterator<Item = (Context, String)> {
        self.receive_notices();
        self.engine.wait_until(|| self.strays.arriving.get() == 0);
        self.strays.suspects.take().into_iter().map(|(context, title)| (Context(context), title))
    }

    fn has_stray(&self, context: u64) -> bool {
        self.engine.pml().probe(&any_message(Context(context)), false).is_some()
    }

    fn receive_notices(&'static self) {
        let pattern = Envelope { tag: NOTICE, ..envelope(ANY_SOURCE, PeerId(u32::MAX)) };
        let next = || self.engine.pml().probe(&pattern, true);
        while let Some(found) = next() {
            self.strays.arriving.update(|count| count + 1);
            self.engine.spawn(async move {
                let (notice, strays) = (self.engine.recv_found(found).await, &self.strays);
                let (context, title) = notice.split_first_chunk().expect("a notice starts with a context");
                let context = u64::from_le_bytes(*context);
                if self.has_stray(context) {
                    strays.suspects.borrow_mut().insert(context, String::from_utf8_lossy(title).into());
                }
                strays.arriving.update(|count| count - 1);
            });
        }
    }
}

/// What matches any of the program's messages in `context`.
pub(super) fn any_message(context: Context) -> Envelope {
    let context = context.on(Channel::PointToPoint);
    Envelope { context, source: ANY_SOURCE, tag: ANY_TAG, peer: PeerId(u32::MAX) }
}
