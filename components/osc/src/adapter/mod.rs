//! Windows that a transport's adapter serves, with no help from their targets.
//!
//! Locks, and puts and gets of one block at the target, are the transport's puts and gets. So are short updates under an
//! exclusive lock, and updates of one word are its atomics. Everything else goes as messages.

mod gate;
mod link;
mod locks;
mod origin;

use std::cell::RefCell;
use std::ffi::CStr;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::rc::Rc;
use std::time::Duration;

use ferry_core::btl::Abilities;
use ferry_core::osc::{Access, Features, Flavor, ModexEntry, Module, Osc, Refusal, RequestId, Step, Window};
use ferry_core::{Component, Error, Host, Sleep};

use self::link::Link;
use self::origin::Origin;
use crate::agenda::Agenda;
use crate::direct::Epochs;
use crate::messages::{Registration, Server};

/// What a step gives that waits only for its unlocks, and what [`Step::Close`] gives. They are beyond all other request IDs.
const RELEASING: RequestId = RequestId(u64::MAX - 1);
const CLOSING: RequestId = RequestId(u64::MAX);
/// The longest sleep while an operation waits for another rank's lock, whose holder will not wake this one.
const NAP: Duration = Duration::from_micros(200);

/// It does not survive a failure, after which other ranks could still write the program's memory.
pub struct Adapter {
    host: Host,
    server: Rc<RefCell<Server>>,
    agenda: Agenda,
}

impl Component for Adapter {
    const NAME: &'static CStr = c"adapter";
    const ABOUT: &'static CStr =
        c"A transport's puts, gets and atomics; unless asked for, only where an adapter serves them";
    const PRIORITY: i32 = 30;

    fn open(host: Host) -> Result<Self, Error> {
        Ok(Self { host, server: Server::new(host), agenda: Agenda::default() })
    }
}

impl Osc for Adapter {
    type Module = Registered;

    fn attach(&mut self, window: &Window) -> Result<(Registered, ModexEntry), Refusal> {
        let unsuitable = |why: &str| Refusal::Unsuitable(why.into());
        if !matches!(window.flavor(), Flavor::Create | Flavor::Allocate) || window.peers().len() == 1 {
            return Err(unsuitable("it serves neither shared nor dynamic windows, nor those of one rank"));
        }
        // SAFETY: only the module has it.
        let (rdma, name) =
            unsafe { window.transport() }.ok_or_else(|| unsuitable("no transport registers memory"))?;
        // Where the target's processor has to take part anyway, messages need fewer round trips.
        if !rdma.abilities().has(Abilities::OFFLOADED) && !self.host.requested() {
            return Err(unsuitable(&format!("btl {name} has no adapter that serves windows")));
        }
        let mut hasher = DefaultHasher::new();
        (name, rdma.abilities().0).hash(&mut hasher);
        // SAFETY: the module keeps it.
        let (link, key) = unsafe { Link::new(self.host, window, rdma) }?;
        let origin = Rc::new(Origin::new(link));
        // SAFETY: as above.
        let registration = unsafe { Registration::new(&self.server, window, Some(origin.clone())) };
        let card = Card {
            slot: registration.slot(),
            skew: origin.link.memory.base.addr() as u8,
            transport: hasher.finish(),
        };
        Ok((
            Registered { epochs: Epochs::new(origin, self.agenda.clone()), registration, key },
            card.encode(),
        ))
    }

    fn progress(&mut self) -> bool {
        self.agenda.run() | self.server.borrow_mut().progress()
    }

    fn arm(&mut self, sleep: &mut Sleep) {
        self.server.borrow().arm(sleep);
        if !self.agenda.is_empty() {
            sleep.at_most(NAP);
        }
    }
}

struct Card {
    slot: i32,
    skew: u8,
    /// A hash of its name and abilities.
    transport: u64,
}

impl Card {
    fn encode(&self) -> ModexEntry {
        let words = [self.slot as u64, self.skew.into(), self.transport, 0].map(u64::to_le_bytes);
        ModexEntry(std::array::from_fn(|at| words[at / 8][at % 8]))
    }

    fn decode(modex: &ModexEntry) -> Self {
        let [slot, skew, transport] =
            std::array::from_fn(|word| u64::from_le_bytes(modex.0.as_chunks().0[word]));
        Self { slot: slot as i32, skew: skew as u8, transport }
    }
}

pub struct Registered {
    epochs: Epochs<Origin>,
    registration: Registration,
    key: Vec<u8>,
}

// SAFETY: the memory is the program's, or an allocation of the extent's size that the module keeps.
unsafe impl Module for Registered {
    fn key(&self) -> &[u8] {
        &self.key
    }

    fn learn(&mut self, rank: usize, key: &[u8]) {
        self.epochs.direct.link.learn(rank, key);
    }

    fn join(&mut self, modex_entries: &[ModexEntry]) -> Result<(), Refusal> {
        let cards: Vec<Card> = modex_entries.iter().map(Card::decode).collect();
        if cards.iter().any(|card| card.transport != cards[0].transport) {
            return Err(Refusal::Unsuitable("the ranks' transports differ".into()));
        }
        self.epochs.direct.skews.get_or_init(|| cards.iter().map(|card| card.skew).collect());
        self.epochs.meet(cards.iter().map(|card| card.slot).collect());
        Ok(())
    }

    fn memory(&self, rank: usize) -> *mut u8 {
        let link = &self.epochs.direct.link;
        if rank == link.me() { link.memory.base } else { std::ptr::null_mut() }
    }

    unsafe fn access(&mut self, access: &Access) -> RequestId {
        // SAFETY: the caller's promise.
        let id = unsafe { self.epochs.access(access) };
        self.epochs.advance(access.rank as usize);
        id
    }

    fn synchronize(&mut self, step: Step, rank: Option<usize>) -> RequestId {
        match step {
            Step::Open => RequestId::DONE,
            Step::Close => CLOSING,
            _ => match self.epochs.synchronize(step, rank) {
                RequestId::DONE if !self.have_released(rank) => RELEASING,
                id => id,
            },
        }
    }

    fn test(&mut self, id: RequestId, rank: Option<usize>) -> bool {
        let is_done = match id {
            RELEASING => true,
            CLOSING => self.epochs.is_idle() && self.registration.is_idle(),
            _ if Epochs::<Origin>::is_lock(id) => return self.epochs.test(id, rank),
            _ => self.epochs.test(id, rank),
        };
        self.have_released(rank) && is_done
    }

    fn features(&self) -> Features {
        Features::WAKES | Features::NEEDS_SERVING
    }
}

impl Registered {
    /// An unlock is waited for, since its target may otherwise free the window before it arrives.
    fn have_released(&self, rank: Option<usize>) -> bool {
        let origin = &self.epochs.direct;
        origin.locks.borrow_mut().have_released(&origin.link, rank)
    }
}
