//! A job inside one thread, on a seeded transport that stalls, delays and fails its fetches.

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, HashSet, VecDeque};
use std::ffi::CStr;
use std::path::Path;
use std::sync::{Arc, Mutex};

use ferry_core::btl::{Btl, Inbox, Limits, Pace, Region, Sent, Ticket};
use ferry_core::{Component, Error, Host, PeerId, ProcessName, Sleep};
use ferry_mca::job::{self, Job, JobInfo};
use ferry_mca::pml::Pml;
use ferry_mca::{Catalog, Mca, NodeMap, Params};
use ferry_pml as _;

pub const EAGER_LIMIT: usize = 1000;
const LANE_FRAMES: usize = 6;

const NARROW: Limits = Limits { max_frame: Limits::MIN_FRAME, eager_limit: EAGER_LIMIT, min_bulk: 300 };

/// Each frame has its sender, and may end with memory that is read only when it arrives.
type Lane = VecDeque<(PeerId, Vec<u8>, Option<Region>)>;

thread_local! {
    /// By receiver: the frames on their way, with their senders.
    static LANES: RefCell<HashMap<PeerId, Lane>> = RefCell::default();
    /// By sender: how many frames there have been.
    static SENT: RefCell<HashMap<PeerId, usize>> = RefCell::default();
    pub static LIMITS: Cell<Limits> = const { Cell::new(NARROW) };
    static OFFERS: RefCell<HashSet<[u64; 4]>> = RefCell::default();
}

/// Starts `size` ranks, each of which gives each other `credit`.
pub fn start(size: u32, credit: usize) -> Vec<Pml> {
    LANES.take();
    OFFERS.take();
    SENT.take();
    let modex_entries = Arc::new(Mutex::new(Vec::new()));
    let settings = [("pml_ob1_peer_credit".to_string(), credit.to_string())];
    let open = |rank| {
        let catalog = Catalog::new(Params::from_settings(&settings, &[]), Path::new("/nonexistent")).unwrap();
        let node_map = NodeMap::new(vec!["simulated".into()], &vec![0; size as usize]);
        let info = JobInfo { name: ProcessName { job: 1, rank }, app_number: None, crowded: false, node_map };
        let mca = Mca::new(catalog, Arc::new(Member { info, modex_entries: modex_entries.clone() })).unwrap();
        let pml = Pml::open(&mca).unwrap();
        mca.directory.exchange("").unwrap();
        pml
    };
    (0..size).map(open).collect()
}

pub fn frames_from(rank: u32) -> usize {
    SENT.with_borrow(|sent| sent[&PeerId(rank)])
}

pub fn open_offers() -> usize {
    OFFERS.with_borrow(HashSet::len)
}

struct Member {
    info: JobInfo,
    modex_entries: Arc<Mutex<Vec<Vec<u8>>>>,
}

impl Job for Member {
    fn info(&self) -> &JobInfo {
        &self.info
    }
    fn exchange(&self, modex: &[u8], transports: &str) -> Result<job::Runs, Error> {
        self.modex_entries.lock().unwrap().push(modex.into());
        Ok(job::runs([transports]))
    }
    fn modex_entry(&self, rank: u32) -> Result<Vec<u8>, Error> {
        Ok(self.modex_entries.lock().unwrap()[rank as usize].clone())
    }
    fn warn(&self, message: &str) {
        panic!("{message}");
    }
    fn set_active(&self, _: bool) {}
    fn abort(&self, _: i32, cause: &str) -> ! {
        panic!("{cause}");
    }
}

struct Unsteady {
    me: PeerId,
    reserved: Vec<u8>,
    fetches: Vec<(PeerId, Ticket, Region, u64)>,
    abandoned: HashSet<PeerId>,
}

ferry_core::component!(btl, Unsteady);

impl Component for Unsteady {
    const NAME: &'static CStr = c"unsteady";
    const ABOUT: &'static CStr = c"";
    const PRIORITY: i32 = 0;

    fn open(host: Host) -> Result<Self, Error> {
        Ok(Self { me: host.me(), reserved: Vec::new(), fetches: Vec::new(), abandoned: HashSet::new() })
    }
}

impl Btl for Unsteady {
    const SURVIVES: bool = true;

    fn limits(&self) -> Limits {
        LIMITS.get()
    }

    fn reaches(&self, _: PeerId) -> bool {
        true
    }

    fn start(&mut self) -> Result<Vec<u8>, Error> {
        Ok(Vec::new())
    }

    fn try_send(&mut self, peer: PeerId, header: [u64; 2], payload: &[u8]) -> bool {
        let header = header.map(u64::to_le_bytes);
        self.flushed(peer) && self.send(peer, header.as_flattened(), payload, Pace::Now) != Sent::Busy
    }

    unsafe fn send_borrowed(&mut self, peer: PeerId, header: &[u8], payload: Region, pace: Pace) -> Sent {
        if self.send(peer, header, &[], pace) == Sent::Busy {
            return Sent::Busy;
        }
        LANES.with_borrow_mut(|lanes| lanes.get_mut(&peer).unwrap().back_mut().unwrap().2 = Some(payload));
        Sent::Queued
    }

    fn reserve(&mut self, peer: PeerId, len: usize) -> Option<&mut [u8]> {
        assert!(len <= LIMITS.get().max_frame && !self.abandoned.contains(&peer));
        self.reserved = vec![0; len];
        let room = LANES.with_borrow_mut(|lanes| lanes.entry(peer).or_default().len() < LANE_FRAMES);
        (room && fastrand::u8(..5) != 0).then_some(&mut self.reserved)
    }

    fn commit(&mut self, peer: PeerId, _: Pace) -> Sent {
        let frame = (self.me, std::mem::take(&mut self.reserved), None);
        SENT.with_borrow_mut(|sent| *sent.entry(self.me).or_default() += 1);
        LANES.with_borrow_mut(|lanes| lanes.entry(peer).or_default().push_back(frame));
        if self.flushed(peer) { Sent::Done } else { Sent::Queued }
    }

    fn progress(&mut self, inbox: &mut Inbox<'_>) -> bool {
        for _ in 0..fastrand::u8(..4) {
            if let Some((peer, mut frame, tail)) =
                LANES.with_borrow_mut(|lanes| lanes.get_mut(&self.me)?.pop_front())
                && !self.abandoned.contains(&peer)
            {
                // SAFETY: the sender keeps a tail readable until it is flushed.
                frame.extend(
                    tail.map_or(&[][..], |tail| unsafe { std::slice::from_raw_parts(tail.start, tail.len) }),
                );
                inbox.deliver(peer, &frame);
            }
        }
        for (_, ticket, target, token) in self.fetches.extract_if(.., |_| fastrand::bool()) {
            assert!(
                OFFERS.with_borrow(|offers| offers.contains(&ticket.0)) && target.len as u64 <= ticket.0[1]
            );
            let whole = fastrand::u8(..4) != 0;
            // SAFETY: the offer is open and at least as long as the target, as just checked.
            unsafe {
                std::ptr::copy(ticket.0[0] as *const u8, target.start, if whole { target.len } else { 1 })
            };
            // SAFETY: the copy is over.
            unsafe { inbox.fetched(token, whole) };
        }
        true
    }

    fn flushed(&mut self, peer: PeerId) -> bool {
        let borrows = |lane: &Lane| lane.iter().any(|(from, _, tail)| *from == self.me && tail.is_some());
        fastrand::bool() && !LANES.with_borrow(|lanes| lanes.get(&peer).is_some_and(borrows))
    }

    fn arm(&mut self, _: &mut Sleep) -> bool {
        false
    }

    unsafe fn offer(&mut self, _: PeerId, source: Region) -> Option<Ticket> {
        let ticket = [source.start as u64, source.len as u64, 0, 0];
        (fastrand::u8(..4) != 0 && OFFERS.with_borrow_mut(|offers| offers.insert(ticket)))
            .then_some(Ticket(ticket))
    }

    unsafe fn fetch(&mut self, peer: PeerId, ticket: &Ticket, target: Region, token: u64) -> bool {
        let accepted = fastrand::u8(..4) != 0;
        self.fetches.extend(accepted.then_some((peer, *ticket, target, token)));
        accepted
    }

    fn release(&mut self, _: PeerId, ticket: &Ticket) {
        assert!(OFFERS.with_borrow_mut(|offers| offers.remove(&ticket.0)));
    }

    fn abandon(&mut self, peer: PeerId) -> bool {
        let is_done = fastrand::u8(..3) == 0;
        if is_done {
            self.abandoned.insert(peer);
            self.fetches.retain(|&(from, ..)| from != peer);
        }
        is_done
    }
}
