//! Chooses a transport for each peer.

mod agreement;

use std::cell::{Cell, RefCell};
use std::ffi::c_void;
use std::ops::Range;
use std::sync::Arc;

use ferry_core::btl::{self, Abilities, Limits, Transport};
use ferry_core::pml::{Transports, TransportsTable};
use ferry_core::{Error, PeerId};

use crate::{Directory, Mca, Opened};

/// The selected transports, best first.
pub(crate) struct Router {
    candidates: Vec<Candidate>,
    /// Indices into `candidates`, in the order that the messaging layer numbers them.
    started: RefCell<Vec<usize>>,
    handed_over: Cell<usize>,
    /// Whether every rank of this job has a started transport. Other jobs' get one as they are met.
    covered: Cell<bool>,
    /// How many peers the candidates have been asked about.
    surveyed: Cell<u32>,
    pml_key: &'static str,
    directory: Arc<Directory>,
    table: TransportsTable,
}

struct Candidate {
    btl: Opened<btl::Table>,
    stage: Cell<Stage>,
    encrypts: bool,
    /// The peers at which the answer of `reaches` changes, starting from false. A messaging layer may ask
    /// for a route from inside a transport, which must not be called again then.
    reach_changes: RefCell<Vec<PeerId>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Open,
    Started(usize),
    Failed,
}

/// Why a transport is not used for a peer.
enum Obstacle {
    Failed,
    OutOfReach,
    /// The transport with this name is better, and encrypts.
    InClear(&'static str),
}

impl Router {
    pub fn open(mca: &Mca, pml_key: &'static str) -> Result<Box<Self>, Error> {
        let candidates: Vec<Opened<btl::Table>> = mca.open_all()?;
        candidates.iter().try_for_each(|btl| btl.give_cache(mca))?;
        Ok(Box::new(Self {
            candidates: candidates.into_iter().map(Candidate::new).collect(),
            started: RefCell::default(),
            handed_over: Cell::new(0),
            covered: Cell::new(false),
            surveyed: Cell::new(0),
            pml_key,
            directory: mca.directory.clone(),
            table: TransportsTable { this: std::ptr::null(), start, next, route },
        }))
    }

    /// The messaging layer's way in. The router must stay where it is while that is used.
    pub fn transports(&mut self) -> Transports {
        self.table.this = std::ptr::from_ref(self).cast();
        // SAFETY: its owner drops the messaging layer first.
        unsafe { Transports::new(&self.table) }
    }

    /// It goes by what is selected and not by what has started, so that all ranks of a host agree.
    pub fn shares_memory(&self) -> bool {
        self.candidates.iter().any(|candidate| candidate.btl.shares_memory())
    }

    /// The best started transport that reaches registered memory and may be used for all of `peers`, with its name.
    pub fn rdma_transport(&self, peers: &[PeerId]) -> Option<(Transport, &'static str)> {
        let mut started =
            self.candidates.iter().enumerate().filter(|(_, it)| matches!(it.stage.get(), Stage::Started(_)));
        let (_, best) = started.find(|&(index, candidate)| {
            candidate.transport().rdma().abilities().has(Abilities::PUT_GET)
                && peers.iter().all(|&peer| {
                    // A transport that started late has given its address only to other jobs.
                    self.directory.modex_entry(peer).contains_key(candidate.btl.key())
                        && (peer == self.directory.me() || self.obstacle(index, peer).is_none())
                })
        })?;
        Some((best.transport(), best.btl.name()))
    }

    /// Starts the best transport that reaches `peer`, unless it has started.
    pub fn start_for(&self, peer: PeerId) -> Result<(), Error> {
        self.start_first(peer, 0..self.candidates.len()).map(drop)
    }

    /// Starts the first of some candidates that can serve `peer`, unless it has started, and returns it.
    fn start_first(&self, peer: PeerId, indices: impl Iterator<Item = usize>) -> Result<usize, Error> {
        if peer.0 >= self.surveyed.get() {
            let count = self.directory.count();
            let new_peers = self.surveyed.replace(count)..count;
            self.candidates.iter().for_each(|candidate| candidate.survey(new_peers.clone()));
        }
        for index in indices {
            if self.obstacle(index, peer).is_none() && self.start(index)? {
                return Ok(index);
            }
        }
        let reason = |index| self.why_not(index, peer, "cannot be used there");
        Err(self.unreachable(peer, (0..self.candidates.len()).map(reason).collect()))
    }

    /// Says whether a candidate is now running.
    fn start(&self, index: usize) -> Result<bool, Error> {
        let candidate = &self.candidates[index];
        if candidate.stage.get() != Stage::Open {
            return Ok(!candidate.has_failed());
        } else if !candidate.btl.start() {
            candidate.stage.set(Stage::Failed);
            return candidate.btl.unusable().map(|()| false);
        } else if candidate.transport().limits().max_frame < Limits::MIN_FRAME {
            let (name, least) = (candidate.btl.name(), Limits::MIN_FRAME);
            return Err(format!("btl {name} does not carry frames of {least} bytes").into());
        }
        candidate.stage.set(Stage::Started(self.started.borrow().len()));
        self.started.borrow_mut().push(index);
        Ok(true)
    }

    fn obstacle(&self, index: usize, peer: PeerId) -> Option<Obstacle> {
        let candidate = &self.candidates[index];
        if candidate.has_failed() {
            return Some(Obstacle::Failed);
        } else if !candidate.reaches(peer) {
            return Some(Obstacle::OutOfReach);
        }
        let would_encrypt = |better: &&Candidate| better.encrypts && better.reaches(peer);
        let better = self.candidates[..index].iter().find(would_encrypt)?;
        (!candidate.encrypts).then(|| Obstacle::InClear(better.btl.name()))
    }

    /// Why a candidate is not used for `peer`, which is `otherwise` if nothing here is in its way.
    fn why_not(&self, index: usize, peer: PeerId, otherwise: &str) -> String {
        let btl = &self.candidates[index].btl;
        let name = btl.name();
        match self.obstacle(index, peer) {
            Some(Obstacle::Failed) => format!("{name} could not start: {}", btl.refusal()),
            Some(Obstacle::OutOfReach) => format!("{name} does not reach it"),
            Some(Obstacle::InClear(better)) => format!("{name} would send in clear what {better} encrypts"),
            None => format!("{name} {otherwise}"),
        }
    }

    fn route(&self, peer: PeerId) -> Result<usize, Error> {
        let (number, btl, passed_over) = self.choose(peer)?;
        btl.log(1, || self.explain(peer, btl, &passed_over));
        Ok(number)
    }

    /// The transport for `peer` with its number, and why each better one is not.
    pub fn choose(&self, peer: PeerId) -> Result<(usize, &Opened<btl::Table>, Vec<String>), Error> {
        let modex = self.directory.modex_entry(peer);
        if !modex.contains_key(self.pml_key) {
            return Err(
                format!("{peer} does not use {}; give all ranks the same --mca pml", self.pml_key).into()
            );
        }
        let mut passed_over = Vec::new();
        for (index, Candidate { btl, stage, .. }) in self.candidates.iter().enumerate() {
            passed_over.push(match stage.get() {
                Stage::Started(number)
                    if modex.contains_key(btl.key()) && self.obstacle(index, peer).is_none() =>
                {
                    return Ok((number, btl, passed_over));
                }
                Stage::Started(_) => self.why_not(index, peer, "was not started there"),
                _ => self.why_not(index, peer, "was not started here"),
            });
        }
        Err(self.unreachable(peer, passed_over))
    }

    fn explain(&self, peer: PeerId, btl: &Opened<btl::Table>, passed_over: &[String]) -> String {
        let (host, priority) = (self.directory.host_name(peer), btl.priority());
        let others: String = passed_over.iter().map(|reason| format!("; {reason}")).collect();
        format!("chosen for {peer} on {host}: priority {priority} is the highest that reaches it{others}")
    }

    fn unreachable(&self, peer: PeerId, reasons: Vec<String>) -> Error {
        let (host, reasons) = (self.directory.host_name(peer), reasons.join("; "));
        format!("no selected transport reaches {peer} on {host} ({reasons}); check --mca btl").into()
    }

    fn or_fail<T>(&self, result: Result<T, Error>) -> T {
        result.unwrap_or_else(|error| self.directory.fail(&error.to_string()))
    }
}

impl Candidate {
    fn new(btl: Opened<btl::Table>) -> Self {
        Self { encrypts: btl.encrypts(), btl, stage: Stage::Open.into(), reach_changes: RefCell::default() }
    }

    fn survey(&self, peers: Range<u32>) {
        for peer in peers.map(PeerId).filter(|&peer| self.btl.reaches(peer) != self.reaches(peer)) {
            self.reach_changes.borrow_mut().push(peer);
        }
    }

    fn reaches(&self, peer: PeerId) -> bool {
        self.reach_changes.borrow().partition_point(|&change| change <= peer) % 2 == 1
    }

    fn has_failed(&self) -> bool {
        self.stage.get() == Stage::Failed
    }

    fn transport(&self) -> Transport {
        // SAFETY: the router outlives the messaging layer. It calls a transport only before the layer has
        // any, and for the layer's owner, which is then not inside the layer.
        unsafe { self.btl.transport() }
    }
}

unsafe extern "C" fn start(this: *const c_void) {
    // SAFETY: `this` is the router that made the table; so below.
    let router = unsafe { &*this.cast::<Router>() };
    if !router.covered.replace(true) {
        (0..router.directory.job().size()).for_each(|rank| router.or_fail(router.start_for(PeerId(rank))));
    }
}

unsafe extern "C" fn next(this: *const c_void, transport: *mut Transport) -> bool {
    // SAFETY: see `start`.
    let router = unsafe { &*this.cast::<Router>() };
    let Some(&index) = router.started.borrow().get(router.handed_over.get()) else { return false };
    router.handed_over.update(|count| count + 1);
    // SAFETY: the caller passes room for a transport.
    unsafe { transport.write(router.candidates[index].transport()) };
    true
}

unsafe extern "C" fn route(this: *const c_void, peer: PeerId) -> usize {
    // SAFETY: see `start`.
    let router = unsafe { &*this.cast::<Router>() };
    router.or_fail(router.route(peer))
}
