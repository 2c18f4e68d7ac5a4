//! One member's part in one agreement. It does no I/O: it is told of messages and deaths, and says what to send.
//!
//! Votes are merged on their way up a binomial tree, and the root's decision comes back down, so a member sends at most
//! one message to each of its neighbours. The tree heals: a member's parent is its nearest living ancestor or, if it has
//! none, the first living member. A member that gets a new parent votes again, or tells it the decision if it has that.
//!
//! A new root decides only on the votes of all its children. A child votes only if it is undecided, and then ignores the
//! dead, so none of its subtree can still learn of an older decision. Thus all who survive decide alike. That needs news of
//! a death to be true, and to reach everyone in the end. A member that has decided must still be told of deaths.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

/// What members vote with. Merging is associative and commutative, and merging a value twice changes nothing.
pub trait Merge: Clone {
    fn merge(&mut self, other: &Self);
}

/// Some members' votes, and the deaths that they knew of. Those include every member below them that has not voted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tally<V> {
    pub value: V,
    pub dead: BTreeSet<u32>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Message<V> {
    Vote(Tally<V>),
    Decision(Tally<V>),
}

pub struct Agreement<V> {
    me: u32,
    size: u32,
    dead: BTreeSet<u32>,
    tally: Tally<V>,
    is_decided: bool,
    /// Until then, those who have voted here, and the parent that has this member's vote. From then on, those that
    /// have the decision.
    done_with: BTreeSet<u32>,
}

impl<V: Merge> Agreement<V> {
    pub fn new(me: u32, size: u32, value: V) -> Self {
        let (dead, done_with) = Default::default();
        Self { me, size, dead, tally: Tally { value, dead: BTreeSet::new() }, is_decided: false, done_with }
    }

    pub fn decision(&self) -> Option<&Tally<V>> {
        self.is_decided.then_some(&self.tally)
    }

    pub fn is_root(&self) -> bool {
        self.parent().is_none()
    }

    pub fn note_death(&mut self, member: u32) {
        self.dead.insert(member);
    }

    pub fn receive(&mut self, from: u32, message: Message<V>) {
        match message {
            _ if self.dead.contains(&from) => {}
            Message::Vote(_) if self.is_decided => {}
            Message::Vote(Tally { value, dead }) => {
                self.tally.value.merge(&value);
                self.tally.dead.extend(dead);
                self.done_with.insert(from);
            }
            Message::Decision(tally) => {
                if !self.is_decided {
                    (self.tally, self.is_decided, self.done_with) = (tally, true, BTreeSet::new());
                }
                self.done_with.insert(from);
            }
        }
    }

    /// The messages that are now to be sent, with their receivers.
    pub fn step(&mut self) -> Vec<(u32, Message<V>)> {
        let (parent, children) = (self.parent(), self.children());
        if !self.is_decided {
            if !children.iter().all(|child| self.done_with.contains(child)) {
                return Vec::new();
            }
            self.tally.dead.extend(&self.dead);
            if let Some(parent) = parent {
                let is_new = self.done_with.insert(parent);
                return Vec::from_iter(is_new.then(|| (parent, Message::Vote(self.tally.clone()))));
            }
            (self.is_decided, self.done_with) = (true, BTreeSet::new());
        }
        let unaware = parent.into_iter().chain(children).filter(|&member| self.done_with.insert(member));
        unaware.map(|member| (member, Message::Decision(self.tally.clone()))).collect()
    }

    /// It comes before this member, so it never votes here.
    fn parent(&self) -> Option<u32> {
        let ancestors =
            std::iter::successors(Some(self.me), |&member| member.checked_sub(1).map(|less| member & less));
        ancestors.skip(1).chain(0..self.me).find(|member| !self.dead.contains(member))
    }

    /// The largest subtree comes first.
    fn children(&self) -> Vec<u32> {
        let mut children = Vec::new();
        self.add_living_below(self.me, &mut children);
        if self.me != 0 && self.is_root() {
            self.add_living_below(0, &mut children);
            children.retain(|&child| child != self.me);
        }
        children
    }

    fn add_living_below(&self, member: u32, found: &mut Vec<u32>) {
        let steps = (0..member.trailing_zeros().min(u32::BITS - 1)).rev().map(|bit| 1 << bit);
        for child in steps.map(|step| member + step).filter(|&child| child < self.size) {
            if self.dead.contains(&child) { self.add_living_below(child, found) } else { found.push(child) }
        }
    }
}

/// The members that a decision leaves, in order. They are a shrunk communicator's.
pub fn survivors<V>(decision: &Tally<V>, size: u32) -> impl Iterator<Item = u32> {
    (0..size).filter(|member| !decision.dead.contains(member))
}
