//! Agreements, which end whoever fails, and are not revoked with their communicators.
//!
//! Each is a [`machine`]. One task serves them all, in one context. It looks for messages only while one is undecided,
//! so that no receive stays posted in the program's way.
//!
//! A machine is kept after its decision, for members that lose their parents, until a later agreement shows that all have
//! decided. One of the same communicator does so by carrying each member's oldest open agreement. So does any whose members
//! include the first's, if no member began either while it had another open. The last agreement of a team may stay
//! open for long and has no later one, so it counts for neither rule, and only the newest are kept.

mod machine;
#[cfg(test)]
mod simulator;

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::rc::Rc;

use ferry_control::frame;
use ferry_core::PeerId;
use ferry_core::pml::Envelope;
use serde::{Deserialize, Serialize};

use self::machine::{Agreement, Merge, Message, Tally};
use super::{Channel, Context, Team};
use crate::constants::ANY_SOURCE;
use crate::engine::Engine;
use crate::engine::task::{Signal, Waker, when};

const CONTEXT: u64 = Context::AGREEMENTS.on(Channel::Internal);

/// A member that asks after an older one waits until this process shuts down, which also ends a last agreement.
const LAST_ROUNDS_KEPT: usize = 256;

/// The context of the team, and how many agreements that has had before.
type Key = (u64, u64);

/// What one member puts in.
pub(super) struct Vote {
    pub flags: i32,
    pub acknowledged: Vec<PeerId>,
    /// One that is fresh.
    pub context: Context,
    /// Whether it ends its team, and so need not wait for members that are shutting down.
    pub is_last: bool,
}

/// What every member gets.
#[derive(Clone)]
pub(super) struct Decision {
    /// The bitwise and of all the flags or, unless it is the last of a team with two groups, of the other group's.
    pub flags: i32,
    pub context: Context,
    /// The members that are left.
    pub survivors: Rc<[PeerId]>,
    /// One of the others, if any member had not acknowledged its failure.
    pub unacknowledged: Option<PeerId>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Ballot {
    /// By group.
    flags: [i32; 2],
    acknowledged: BTreeSet<u32>,
    context: u64,
    /// The number of the team's oldest agreement that is open.
    oldest: u64,
    /// Whether no other was open, but for last ones, when this began.
    is_alone: bool,
}

#[derive(Default)]
pub(super) struct Agreements {
    rounds: RefCell<BTreeMap<Key, Round>>,
    /// The messages of agreements that this process has yet to begin, with their senders.
    early: RefCell<BTreeMap<Key, Vec<Letter>>>,
    open: RefCell<BTreeSet<Key>>,
    /// Counts the decisions.
    clock: Cell<u64>,
    /// The news that the machines have been told.
    epoch: Cell<u32>,
    server: Cell<Option<Waker>>,
    /// The last agreements that are decided, oldest first.
    last_rounds: RefCell<VecDeque<Key>>,
    /// How many messages have yet to leave.
    unsent: Rc<Cell<usize>>,
}

type Letter = (u32, Message<Ballot>);

struct Round {
    machine: Agreement<Ballot>,
    team: Team,
    unsent: Rc<Cell<usize>>,
    is_last: bool,
    began_at: u64,
    decided_at: u64,
    /// Until it is decided.
    waiter: Option<Rc<(OnceCell<Decision>, Signal)>>,
}

impl Merge for Ballot {
    fn merge(&mut self, other: &Self) {
        self.flags = [0, 1].map(|group| self.flags[group] & other.flags[group]);
        self.acknowledged.retain(|member| other.acknowledged.contains(member));
        (self.context, self.oldest) = (self.context.min(other.context), self.oldest.min(other.oldest));
        self.is_alone &= other.is_alone;
    }
}

impl Agreements {
    /// Begins the agreement of `team` that has `number`. It goes on whether or not the future is polled.
    pub fn start(
        &'static self,
        team: Team,
        number: u64,
        vote: Vote,
    ) -> impl Future<Output = Decision> + use<> {
        let (engine, key, waiter) =
            (team.engine, (team.context().0, number), Rc::<(OnceCell<_>, Signal)>::default());
        let mut open = self.open.borrow_mut();
        let is_alone = open.iter().all(|key| self.rounds.borrow()[key].is_last);
        open.insert(key);
        let oldest = open.range((key.0, 0)..).next().map_or(number, |&(_, oldest)| oldest);
        drop(open);
        let flags =
            [0, 1].map(|group| if vote.is_last || group == team.group_index() { vote.flags } else { !0 });
        let acknowledged =
            vote.acknowledged.iter().filter_map(|&peer| Some(team.rank_of(peer)? as u32)).collect();
        let ballot = Ballot { flags, acknowledged, context: vote.context.0, oldest, is_alone };
        let machine = Agreement::new(team.rank() as u32, team.size() as u32, ballot);
        let (is_last, began_at) = (vote.is_last, self.clock.get());
        let mut round = Round {
            machine,
            team,
            unsent: self.unsent.clone(),
            is_last,
            began_at,
            decided_at: u64::MAX,
            waiter: Some(waiter.clone()),
        };
        round.note_deaths();
        for (from, message) in self.early.borrow_mut().remove(&key).unwrap_or_default() {
            round.machine.receive(from, message);
        }
        self.rounds.borrow_mut().insert(key, round);
        self.step(key);
        match self.server.get() {
            Some(server) => server.wake(),
            None => engine.spawn(self.serve(engine)),
        }
        when(move |waker| waiter.0.get().cloned().ok_or_else(|| waiter.1.register(waker)).ok())
    }

    /// Whether every message has left this process.
    pub fn has_sent_all(&self) -> bool {
        self.unsent.get() == 0
    }

    async fn serve(&'static self, engine: &'static Engine) {
        let any = Envelope { context: CONTEXT, source: ANY_SOURCE, tag: 0, peer: PeerId(u32::MAX) };
        loop {
            let found = when(|waker| {
                self.server.set(Some(waker));
                engine.is_running().then(|| self.heed_news(engine))?;
                if !self.open.borrow().is_empty() {
                    waker.poll_again();
                }
                engine.pml().probe(&any, true)
            })
            .await;
            engine.spawn(async move {
                // There is nothing to read if its sender has died meanwhile.
                if let Ok((key, message)) = frame::read(&engine.recv_found(found).await[..]) {
                    self.deliver(key, (found.outcome.source as u32, message));
                }
            });
        }
    }

    fn heed_news(&self, engine: &Engine) {
        if self.epoch.replace(engine.faults.epoch()) != engine.faults.epoch() {
            self.rounds.borrow_mut().values_mut().for_each(Round::note_deaths);
            let keys: Vec<_> = self.rounds.borrow().keys().copied().collect();
            keys.into_iter().for_each(|key| self.step(key));
        }
    }

    fn deliver(&self, key: Key, (from, message): Letter) {
        match self.rounds.borrow_mut().get_mut(&key) {
            Some(round) => round.machine.receive(from, message),
            None => return self.early.borrow_mut().entry(key).or_default().push((from, message)),
        }
        self.step(key);
    }

    /// Sends what a machine has to say, and acts on its decision.
    fn step(&self, key: Key) {
        let mut rounds = self.rounds.borrow_mut();
        let Some(round) = rounds.get_mut(&key) else { return };
        for (to, message) in round.machine.step() {
            round.send(key, to, &message);
        }
        let Some(tally) = round.machine.decision().filter(|_| round.waiter.is_some()).cloned() else {
            return;
        };
        round.conclude(key, &tally);
        round.decided_at = self.clock.replace(self.clock.get() + 1);
        self.open.borrow_mut().remove(&key);

        let (team, began_at, is_last) = (round.team.clone(), round.began_at, round.is_last);
        rounds.retain(|&(context, number), earlier| {
            let was_alone = earlier.machine.decision().is_some_and(|it| it.value.is_alone);
            let is_settled =
                !earlier.is_last && was_alone && tally.value.is_alone && earlier.decided_at < began_at;
            !(context == key.0 && number < tally.value.oldest || is_settled && team.includes(&earlier.team))
        });
        let mut last_rounds = self.last_rounds.borrow_mut();
        last_rounds.extend(is_last.then_some(key));
        if last_rounds.len() > LAST_ROUNDS_KEPT {
            last_rounds.pop_front().map(|oldest| rounds.remove(&oldest));
        }
    }
}

impl Round {
    fn note_deaths(&mut self) {
        let failed = self.team.engine.faults.failed(|_| true);
        for member in failed
            .into_iter()
            .filter_map(|peer| self.team.rank_of(peer))
            .map(|rank| rank as u32)
            .chain(self.finishing())
        {
            self.machine.note_death(member);
        }
    }

    /// The other members that this agreement does not wait for, although they have not failed.
    fn finishing(&self) -> Vec<u32> {
        let all = if self.is_last { self.team.engine.faults.finishing() } else { Vec::new() };
        let members = all.into_iter().filter_map(|peer| self.team.rank_of(peer));
        members.filter(|&rank| rank != self.team.rank()).map(|rank| rank as u32).collect()
    }

    fn send(&self, key: Key, to: u32, message: &Message<Ballot>) {
        let (team, unsent) = (&self.team, self.unsent.clone());
        let to = Envelope { context: CONTEXT, source: team.rank(), tag: 0, peer: team.peer(to as i32) };
        let send = team
            .engine
            .send_bytes(to, frame::encode(&(key, message)).expect("a ballot is far below the limit"));
        if send.is_pending() {
            unsent.update(|count| count + 1);
            team.engine.spawn(async move {
                send.done().await;
                unsent.update(|count| count - 1);
            });
        }
    }

    fn conclude(&mut self, key: Key, tally: &Tally<Ballot>) {
        let (Ballot { flags, acknowledged, context, .. }, team) = (&tally.value, &self.team);
        let peer = |member: u32| team.peer(member as i32);
        if !self.is_last {
            tally.dead.iter().for_each(|&member| team.engine.note_failure(peer(member)));
        } else if self.machine.is_root() && !team.engine.faults.is_finishing() {
            // They still wait for those that are not shutting down.
            let decision = Message::Decision(tally.clone());
            self.finishing().into_iter().for_each(|member| self.send(key, member, &decision));
        }
        let decision = Decision {
            flags: flags[team.other_group_index()],
            context: Context(*context),
            survivors: machine::survivors(tally, team.size() as u32).map(peer).collect(),
            unacknowledged: tally.dead.difference(acknowledged).next().copied().map(peer),
        };
        if let Some((slot, decided)) = self.waiter.take().as_deref() {
            slot.get_or_init(|| decision);
            decided.notify();
        }
    }
}
