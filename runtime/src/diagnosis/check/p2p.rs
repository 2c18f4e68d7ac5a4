//! Checked sends and receives. Each runs as an operation of its own, in place of the program's.

use std::cell::RefCell;
use std::rc::Rc;

use ferry_control::note::{Awaited, Call, Mistake, Need, Open, Site};
use ferry_core::Buffer;
use ferry_core::pml::{Outcome, SendMode, State};

use super::Checker;
use super::claims::{Claim, Usage};
use super::header::{Framed, Header};
use super::signature::Signature;
use crate::comm::{Channel, Interposer, Label, Role};
use crate::constants::{ANY_TAG, PROC_NULL};
use crate::datatype::Datatype;
use crate::engine::request::{Activity, PointToPoint};
use crate::engine::task::Waker;
use crate::engine::{Engine, InFlight, packed_copy};
use crate::error::Result;
use crate::status::Status;

/// One send or receive, or the two of an exchange, with the receive first.
struct Checked {
    checker: &'static Checker,
    /// The program's own, which are never started.
    plain: Vec<PointToPoint>,
    blocking: bool,
    /// Whether the receive overwrites the send's buffer.
    replaces: bool,
    /// One for each, once started. One with `MPI_PROC_NULL` has none.
    rounds: RefCell<Vec<Option<Round>>>,
}

struct Round {
    flight: InFlight,
    label: Label,
    site: Site,
    /// A receive's.
    framed: Option<Rc<Framed>>,
    hold: Hold,
    claim: Option<Claim>,
    /// Its place among the open sends and receives, until the program has completed it.
    key: Option<usize>,
}

/// Whether a send is kept from completing early. See [`super::holding`].
#[derive(Clone, Copy, PartialEq)]
enum Hold {
    No,
    /// Since this beat, once the program has asked after it.
    Since(Option<u32>),
    LetGo,
}

impl Interposer for Checker {
    fn header_len(&self) -> usize {
        Header::LEN
    }

    fn wrap(&'static self, plain: Vec<PointToPoint>, replaces: bool, blocking: bool) -> Rc<dyn Activity> {
        Rc::new(Checked { checker: self, plain, blocking, replaces, rounds: RefCell::default() })
    }

    unsafe fn copy(&'static self, send: &PointToPoint) -> Result<Vec<u8>> {
        let site = self.reporter.site();
        let label = Label { site: Some(site), ..send.label() };
        label.peer().inspect(|&peer| self.sent(&label.comm, peer));
        // SAFETY: the caller's promise.
        unsafe {
            self.claims.claim(self.reporter, &label, memory(send), Usage::Reads);
            packed_copy(&frame(self.engine, send, site).buffer())
        }
    }
}

impl Checked {
    unsafe fn begin(&self, plain: &PointToPoint, site: impl FnOnce() -> Site) -> Result<Option<Round>> {
        let (checker, mut label, operation) = (self.checker, plain.label(), &plain.operation);
        let (sends, tag) = match label.role {
            Role::Send(PROC_NULL, _) | Role::Receive(PROC_NULL, _) => return Ok(None),
            Role::Send(_, tag) => (true, tag),
            Role::Receive(_, tag) => (false, tag),
            _ => (false, ANY_TAG),
        };
        let site = *label.site.insert(site());
        let is_standard = sends && operation.mode() != SendMode::Synchronous;
        let is_held = is_standard && checker.holding.holds(site, operation.buffer().len);
        let (envelope, framed) = (*operation.envelope(), frame(checker.engine, plain, site));
        let mode = if is_held { SendMode::Synchronous } else { operation.mode() };
        let flight = if is_held || (sends && self.replaces) {
            // SAFETY: the caller's promise.
            let mut copy = unsafe { packed_copy(&framed.buffer()) }?;
            InFlight::unstarted(
                envelope,
                Buffer::contiguous(copy.as_mut_ptr(), copy.len()),
                mode,
                Rc::new(copy),
            )
        } else {
            InFlight::unstarted(envelope, framed.buffer(), mode, framed.clone())
        };
        let usage = match (sends, self.blocking) {
            (false, _) => Some(Usage::Writes),
            _ if self.replaces => None,
            (true, true) => Some(Usage::Reads),
            (true, false) => Some(Usage::KeepsReading),
        };
        // SAFETY: the caller's promise.
        let claim = usage.and_then(|usage| unsafe {
            checker.claims.claim(checker.reporter, &label, memory(plain), usage)
        });

        // SAFETY: the operation is on the heap, and is not freed while it is pending.
        unsafe { plain.start_as(checker.engine, flight.operation()) };
        let (context, peer) =
            (label.comm.context().on(Channel::PointToPoint), label.peer().map(|peer| peer.0));
        label.peer().filter(|_| sends).inspect(|&peer| checker.sent(&label.comm, peer));
        let open = Open { sends, context, peer, tag: (tag != ANY_TAG).then_some(tag) };
        let key = Some(checker.markers.open.borrow_mut().insert(Some((flight.clone(), open))));
        let hold = if is_held { Hold::Since(None) } else { Hold::No };
        Ok(Some(Round { flight, label, site, framed: (!sends).then_some(framed), hold, claim, key }))
    }
}

impl Activity for Checked {
    fn start(self: Rc<Self>) -> Result<()> {
        let (mut rounds, mut site) = (Vec::new(), None);
        // A send that is replaced is copied before its receive is posted.
        for plain in self.plain.iter().rev() {
            // SAFETY: the program keeps its buffers valid whenever it starts a request.
            rounds.insert(0, unsafe {
                self.begin(plain, || *site.get_or_insert_with(|| self.checker.reporter.site()))
            }?);
        }
        self.rounds.replace(rounds);
        Ok(())
    }

    fn is_complete(&self) -> bool {
        // Each is asked, since that is what lets a held send go.
        let mut rounds = self.rounds.borrow_mut();
        rounds
            .iter_mut()
            .flatten()
            .map(|round| round.is_complete(self.checker))
            .filter(|complete| !complete)
            .count()
            == 0
    }

    fn report(&self, status: &mut Status) -> Result<()> {
        let mut rounds = self.rounds.borrow_mut();
        for (round, plain) in rounds.iter_mut().zip(&self.plain) {
            round.iter_mut().for_each(|round| round.complete(self.checker, plain));
        }
        let Some(Some(round)) = rounds.first() else { return self.plain[0].report(Some(status)) };
        let operation = round.flight.operation();
        let outcome =
            Outcome { len: operation.outcome().len.saturating_sub(Header::LEN), ..operation.outcome() };
        match operation.state() {
            State::Cancelled => *status = Status::CANCELLED,
            State::Truncated => return Err(self.plain[0].truncation(outcome, Some(status))),
            _ if round.framed.is_some() => *status = outcome.into(),
            _ => {}
        }
        Ok(())
    }

    fn cancel(&self) -> Result<()> {
        // The send of an exchange is withdrawn only if its receive was.
        for round in self.rounds.borrow_mut().iter_mut() {
            let Some(round) = round.as_mut().filter(|round| round.hold != Hold::LetGo) else { break };
            round.hold = Hold::No;
            round.label.peer().inspect(|peer| self.checker.markers.touch(peer.0));
            self.checker.engine.pml().cancel(round.flight.operation());
            if round.flight.operation().state() != State::Cancelled {
                break;
            }
        }
        Ok(())
    }

    fn register(&self, waker: Waker) {
        let rounds = self.rounds.borrow();
        match rounds.iter().flatten().find(|round| round.flight.is_pending()) {
            Some(round) if round.hold == Hold::No => waker.watch(round.flight.operation()),
            _ => waker.poll_again(),
        }
    }

    fn traffic(&self) -> Option<&PointToPoint> {
        self.plain.first()
    }

    fn release(self: Rc<Self>) -> Result<()> {
        self.rounds.take().iter_mut().flatten().for_each(|round| round.close(self.checker));
        Ok(())
    }

    fn awaited(&self) -> Option<Awaited> {
        let rounds = self.rounds.borrow();
        let is_pending = |round: &&Round| round.flight.is_pending() && round.hold != Hold::LetGo;
        let round = rounds.iter().flatten().find(is_pending).or(rounds.iter().flatten().next())?;
        Some(match (round.hold, round.label.peer()) {
            (Hold::Since(_), Some(peer)) => round.label.needing(Need::Held(peer.0)),
            _ => round.label.awaited(),
        })
    }
}

impl Round {
    fn is_complete(&mut self, checker: &Checker) -> bool {
        if let Hold::Since(since) = &mut self.hold
            && self.flight.is_pending()
            && checker.holding.lets_go(self.site, since)
        {
            self.hold = Hold::LetGo;
        }
        self.hold == Hold::LetGo || !self.flight.is_pending()
    }

    fn complete(&mut self, checker: &Checker, plain: &PointToPoint) {
        if let Some(claim) = self.claim.take() {
            // SAFETY: the program keeps a buffer valid until it has completed the operation.
            unsafe { claim.complete(checker.reporter) };
        }
        let has_message = self.key.is_some() && self.flight.operation().state() != State::Cancelled;
        if let Some(framed) = self.framed.as_ref().filter(|_| has_message) {
            let Header { signature: sent, rank, site } = framed.header();
            checker.markers.touch(rank);
            let (buffer, datatype) = memory(plain);
            if !Signature::of(&datatype, sent.len as usize).matches(sent) {
                let (tag, room) =
                    (self.flight.operation().outcome().tag, Signature::of(&datatype, buffer.len));
                let text = format!("a send{} with tag {tag}", sent.describe(checker.reporter.types));
                let send = Call { rank, site: Some(site), text };
                checker.reporter.find(
                    Mistake::Types,
                    vec![send, self.label.call(&room.describe(checker.reporter.types))],
                );
            }
        }
        self.close(checker);
    }

    /// The program is done with it, though it may still be under way.
    fn close(&mut self, checker: &Checker) {
        let (Some(key), markers) = (self.key.take(), &checker.markers) else { return };
        markers.open.borrow_mut().remove(key);
        self.label.peer().inspect(|peer| markers.touch(peer.0));
        if self.flight.is_pending() {
            checker.engine.spawn(self.flight.clone().done());
        }
    }
}

/// The stream of a send, or the room of a receive.
fn frame(engine: &Engine, plain: &PointToPoint, site: Site) -> Rc<Framed> {
    let (buffer, datatype) = memory(plain);
    let signature =
        if plain.message().is_some() { Signature::of(&datatype, buffer.len) } else { Signature::default() };
    Framed::new(Header { signature, rank: engine.world_rank(), site }, buffer, datatype)
}

/// The buffer and the datatype of one that has had the full checks.
fn memory(plain: &PointToPoint) -> (Buffer, Rc<Datatype>) {
    let datatype = plain.layout.clone().and_then(|layout| layout.downcast().ok());
    (*plain.operation.buffer(), datatype.expect("the full checks keep the datatype"))
}
