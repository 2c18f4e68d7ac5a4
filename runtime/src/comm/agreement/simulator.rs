//! Runs agreements in which messages and news of deaths come in any order, and members die at any step.

use std::collections::{BTreeSet, VecDeque};

use super::machine::{Agreement, Merge, Message, Tally, survivors};

/// Who has voted.
#[derive(Clone, Debug, PartialEq)]
struct Voters(Vec<u64>);

impl Merge for Voters {
    fn merge(&mut self, other: &Self) {
        self.0.iter_mut().zip(&other.0).for_each(|(mine, theirs)| *mine |= theirs);
    }
}

impl Voters {
    fn has(&self, member: u32) -> bool {
        self.0[member as usize / 64] >> (member % 64) & 1 != 0
    }
}

enum Event {
    Start,
    /// The next message leaves, so that a member may die between any two.
    Send,
    Arrival(u32, Message<Voters>, u32),
    Death(u32),
}

struct Member {
    machine: Agreement<Voters>,
    has_started: bool,
    outbox: VecDeque<(u32, Message<Voters>)>,
    sent: usize,
    /// The longest chain of messages that has led here.
    hops: u32,
}

struct World {
    members: Vec<Member>,
    dead: BTreeSet<u32>,
    events: Vec<(u32, Event)>,
    random: fastrand::Rng,
}

impl World {
    fn new(size: u32, seed: u64) -> Self {
        let member = |me: u32| {
            let mut vote = vec![0; size.div_ceil(64) as usize];
            vote[me as usize / 64] = 1 << (me % 64);
            let machine = Agreement::new(me, size, Voters(vote));
            Member { machine, has_started: false, outbox: VecDeque::new(), sent: 0, hops: 0 }
        };
        let events = (0..size).map(|me| (me, Event::Start)).collect();
        Self {
            members: (0..size).map(member).collect(),
            dead: BTreeSet::new(),
            events,
            random: fastrand::Rng::with_seed(seed),
        }
    }

    fn kill(&mut self, victim: u32) {
        if self.dead.len() + 1 < self.members.len() && self.dead.insert(victim) {
            self.events.extend((0..self.members.len() as u32).map(|other| (other, Event::Death(victim))));
        }
    }

    /// Takes up to so many steps, and returns how many there were.
    fn run(&mut self, most: usize) -> usize {
        (0..most).take_while(|_| self.step()).count()
    }

    fn step(&mut self) -> bool {
        if self.events.is_empty() {
            return false;
        }
        let (me, event) = self.events.swap_remove(self.random.usize(..self.events.len()));
        if self.dead.contains(&me) {
            return true;
        }
        let member = &mut self.members[me as usize];
        match event {
            Event::Start => member.has_started = true,
            Event::Death(victim) => member.machine.note_death(victim),
            Event::Arrival(from, message, hops) => {
                member.hops = member.hops.max(hops);
                member.machine.receive(from, message);
            }
            Event::Send => {
                let (to, message) = member.outbox.pop_front().unwrap();
                member.sent += 1;
                self.events.push((to, Event::Arrival(me, message, member.hops + 1)));
            }
        }
        for message in if member.has_started { member.machine.step() } else { Vec::new() } {
            member.outbox.push_back(message);
            self.events.push((me, Event::Send));
        }
        true
    }

    /// Runs to the end, and checks that the survivors have decided alike and rightly.
    fn decision(&mut self) -> Tally<Voters> {
        self.run(usize::MAX);
        let size = self.members.len() as u32;
        let living: Vec<_> = (0..size).filter(|member| !self.dead.contains(member)).collect();
        let decision_of = |member: u32| self.members[member as usize].machine.decision();
        let decision = decision_of(living[0]).expect("every survivor decides").clone();
        assert!(living.iter().all(|&member| decision_of(member) == Some(&decision)), "{:?} died", self.dead);
        assert!(decision.dead.is_subset(&self.dead));
        let shrunk: Vec<_> = survivors(&decision, size).collect();
        assert!(shrunk.iter().all(|&member| decision.value.has(member)), "a vote is missing");
        assert!(living.iter().all(|member| shrunk.binary_search(member).is_ok()));
        decision
    }
}

#[test]
fn without_deaths_messages_and_hops_are_logarithmic() {
    for size in (1..70).chain([127, 128, 129, 1000]) {
        let mut world = World::new(size, size.into());
        assert!(world.decision().dead.is_empty());
        let depth = size.next_power_of_two().ilog2();
        assert_eq!(world.members.iter().map(|member| member.sent).sum::<usize>(), 2 * (size as usize - 1));
        assert!(world.members.iter().all(|member| member.sent <= depth as usize && member.hops <= 2 * depth));
    }
}

#[test]
fn any_member_may_die_at_any_step() {
    for (size, seed) in (2..=17).flat_map(|size| (0..3).map(move |seed| (size, seed))) {
        let steps = World::new(size, seed).run(usize::MAX);
        for (step, victim) in (0..=steps).flat_map(|step| (0..size).map(move |victim| (step, victim))) {
            let mut world = World::new(size, seed);
            world.run(step);
            world.kill(victim);
            let decision = world.decision();
            assert!(step != 0 || decision.dead.contains(&victim));
        }
    }
}

#[test]
fn each_root_in_turn_may_die_at_any_step() {
    for size in 3..=8 {
        let steps = 6 * size as usize;
        for (first, second) in (0..steps).flat_map(|first| (0..steps).map(move |second| (first, second))) {
            let mut world = World::new(size, (first * steps + second) as u64);
            for (wait, root) in [(first, 0), (second, 1), (first / 2, 2)] {
                world.run(wait);
                world.kill(root);
            }
            world.decision();
        }
    }
}

#[test]
fn many_may_die_among_a_thousand() {
    for (size, runs) in [(6, 4000), (16, 2000), (100, 200), (1000, 40)] {
        for seed in 0..runs {
            let mut world = World::new(size, seed);
            // The first death moves through all the steps of an agreement.
            world.run((5 * u64::from(size) * seed / runs) as usize);
            for _ in 0..world.random.u32(1..size.min(20)) {
                // Those with many descendants matter most.
                let victim = world.random.u32(..size) & (u32::MAX << world.random.u32(..10));
                let victim = if world.random.bool() { victim } else { world.dead.len() as u32 };
                world.kill(victim);
                let wait = world.random.usize(..2 * size as usize);
                world.run(wait);
            }
            world.decision();
        }
    }
}
