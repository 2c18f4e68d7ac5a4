//! The component for one host: blocking calls that meet in memory which all ranks share.

#[allow(unsafe_code)]
mod board;
mod collectives;
mod setup;

use std::cell::{Cell, OnceCell};
use std::ffi::CStr;
use std::sync::Arc;

use ferry_core::coll::{Call, Coll, Form, Members, Module, Start, Verdict};
use ferry_core::{Component, Error, Host, Param, Sleep};

use board::Board;
use setup::Resources;

const WARM_UP: Param = Param::integer(
    c"coll_shm_warm_up",
    c"8",
    c"Blocking collective calls that a communicator makes before it is given shared memory",
)
.within(0, i32::MAX as i64);
const MAX_COMMUNICATORS: Param = Param::integer(
    c"coll_shm_max_communicators",
    c"64",
    c"How many of a process's communicators may have shared memory at once",
)
.within(0, 1 << 14);
const SLOT_SIZE: Param = Param::size(
    c"coll_shm_slot_size",
    c"128k",
    c"Bytes that a rank shares in one step. Each rank of a communicator has eight such slots",
)
.within(4 << 10, 16 << 20);

/// Every rank reads every other's flag, which beyond this many costs more than a tree of messages.
const MAX_RANKS: usize = 512;

/// The `shm` component.
pub struct Shm(Arc<Resources>);

impl Component for Shm {
    const NAME: &'static CStr = c"shm";
    const ABOUT: &'static CStr = c"Blocking collectives in shared memory, for the ranks of one host";
    const PRIORITY: i32 = 50;
    const ALIASES: &'static CStr = c"sm";
    const PARAMS: &'static [Param] = &[WARM_UP, MAX_COMMUNICATORS, SLOT_SIZE];

    fn open(host: Host) -> Result<Self, Error> {
        Ok(Self(Arc::new(Resources::new(host))))
    }
}

impl Coll for Shm {
    type Module = Local;

    fn attach(&mut self, members: &Members<'_>) -> Option<Local> {
        let host = self.0.host;
        let job = host.peer(host.me()).name.job;
        // Another job's parameters may differ, and then its ranks would not make the same choices.
        let is_near = |&peer| host.peer(peer).is_local && host.peer(peer).name.job == job;
        let suits =
            members.may_share_memory && !members.is_inter() && (2..=MAX_RANKS).contains(&members.size);
        (suits && members.peers.iter().all(is_near)).then(|| Local {
            resources: self.0.clone(),
            board: OnceCell::new(),
            calls: Cell::new(0),
            next_attempt: Cell::new(self.0.warm_up + 1),
        })
    }
}

/// A communicator on one host. Most make few calls, so it gets its board only once it has made some.
pub struct Local {
    resources: Arc<Resources>,
    board: OnceCell<Box<Board>>,
    calls: Cell<u64>,
    next_attempt: Cell<u64>,
}

impl Module for Local {
    #[inline]
    fn start<'c>(&'c self, call: &'c Call) -> Start<'c> {
        match self.board.get() {
            _ if call.form() != Form::Blocking => Start::Now(Verdict::Declined),
            Some(board) => collectives::start(board, call),
            None => self.warm_up(call),
        }
    }

    fn arm(&self, _: &Call, sleep: &mut Sleep) -> bool {
        self.board.get().is_none_or(|board| board.arm(sleep))
    }
}

impl Local {
    #[inline(never)]
    fn warm_up<'c>(&'c self, call: &'c Call) -> Start<'c> {
        self.calls.update(|calls| calls + 1);
        if self.calls.get() < self.next_attempt.get() {
            return Start::Now(Verdict::Declined);
        }
        // What stands in the way may pass, as when other communicators are freed.
        self.next_attempt.update(|calls| calls.saturating_mul(16));
        call.schedule(async move {
            if let Some(board) = setup::share(&self.resources, call).await {
                self.board.get_or_init(|| Box::new(board));
            }
            Verdict::Declined
        })
    }
}
