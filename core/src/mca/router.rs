//! Chooses a transport for each peer.

use std::cell::{Cell, RefCell};
use std::ffi::c_void;
use std::sync::Arc;

use super::{Directory, Mca, Opened};
use crate::btl::{self, Limits, Transport};
use crate::pml::{Transports, TransportsTable};
use crate::{Error, PeerId};

/// The selected transports, best first.
pub(crate) struct Router {
    candidates: Vec<Candidate>,
    /// Indices into `candidates`, in the order that the messaging layer numbers them.
    started: RefCell<Vec<usize>>,
    handed_over: Cell<usize>,
    /// Whether every rank of this job has a started transport. Other jobs' get one as they are met.
    covered: Cell<bool>,
    pml_key: &'static str,
    directory: Arc<Directory>,
    table: TransportsTable,
}

struct Candidate {
    btl: Opened<btl::Table>,
    stage: Cell<Stage>,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Open,
    Started(usize),
    Failed,
}

impl Router {
    pub fn open(mca: &Mca, pml_key: &'static str) -> Result<Box<Self>, Error> {
        let candidates = mca.open_all()?.into_iter().map(|btl| Candidate { btl, stage: Stage::Open.into() });
        Ok(Box::new(Self {
            candidates: candidates.collect(),
            started: RefCell::default(),
            handed_over: Cell::new(0),
            covered: Cell::new(false),
            pml_key,
            directory: mca.directory.clone(),
            table: TransportsTable { this: std::ptr::null(), start, next, route },
        }))
    }

    /// The messaging layer's way in. The router must stay where it is while that is used.
    pub fn transports(&mut self) -> Transports {
        self.table.this = std::ptr::from_ref(self).cast();
        Transports(&self.table)
    }

    /// Starts the best transport that reaches `peer`, unless it has started.
    pub fn start_for(&self, peer: PeerId) -> Result<(), Error> {
        for (index, candidate) in self.candidates.iter().enumerate() {
            match candidate.stage.get() {
                Stage::Failed => {}
                _ if !candidate.transport().reaches(peer) => {}
                Stage::Started(_) => return Ok(()),
                Stage::Open if candidate.transport().start() => {
                    if candidate.transport().limits().max_frame < Limits::MIN_FRAME {
                        let (name, least) = (candidate.btl.name(), Limits::MIN_FRAME);
                        return Err(format!("btl {name} does not carry frames of {least} bytes").into());
                    }
                    candidate.stage.set(Stage::Started(self.started.borrow().len()));
                    self.started.borrow_mut().push(index);
                    return Ok(());
                }
                Stage::Open => {
                    candidate.stage.set(Stage::Failed);
                    candidate.btl.unusable()?;
                }
            }
        }
        Err(self.unreachable(peer, self.candidates.iter().map(Candidate::why_not_here).collect()))
    }

    fn route(&self, peer: PeerId) -> Result<usize, Error> {
        let (number, btl, passed_over) = self.choose(peer)?;
        btl.log(1, || self.explain(peer, btl, &passed_over));
        Ok(number)
    }

    /// The transport for `peer` with its number, and why each better one is not.
    pub fn choose(&self, peer: PeerId) -> Result<(usize, &Opened<btl::Table>, Vec<String>), Error> {
        let card = self.directory.card(peer);
        if !card.contains_key(self.pml_key) {
            return Err(
                format!("{peer} does not use {}; give all ranks the same --mca pml", self.pml_key).into()
            );
        }
        let mut passed_over = Vec::new();
        for candidate in &self.candidates {
            let btl = &candidate.btl;
            match candidate.stage.get() {
                Stage::Started(number) if candidate.transport().reaches(peer) => {
                    if card.contains_key(btl.key()) {
                        return Ok((number, btl, passed_over));
                    }
                    passed_over.push(format!("{} was not started there", btl.name()));
                }
                Stage::Open if candidate.transport().reaches(peer) => {
                    passed_over.push(format!("{} was not started here", btl.name()));
                }
                _ => passed_over.push(candidate.why_not_here()),
            }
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
    fn transport(&self) -> Transport {
        // SAFETY: the router outlives the messaging layer and runs only when that or its owner calls it,
        // which neither can do from inside a transport.
        unsafe { Transport::new(self.btl.this(), self.btl.table()) }
    }

    fn why_not_here(&self) -> String {
        match self.stage.get() {
            Stage::Failed => format!("{} could not start: {}", self.btl.name(), self.btl.refusal()),
            _ => format!("{} does not reach it", self.btl.name()),
        }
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
