//! Compares the hashed queues with two lists that are searched from the front.

use std::cell::Cell;
use std::rc::Rc;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

#[derive(Clone, Debug)]
enum Step {
    Arrive(Key),
    Post(Key),
    Cancel(prop::sample::Index),
    Retract(prop::sample::Index),
    Claim(Key),
}

/// A receive's pattern, its name and where it keeps its number.
#[derive(Clone)]
struct Named(Key, usize, Rc<Cell<usize>>);

impl Receive for Named {
    fn pattern(&self) -> Key {
        self.0
    }

    fn set_number(&mut self, id: usize) {
        self.2.set(id);
    }
}

fn step() -> impl Strategy<Value = Step> {
    let key = || (0..2u64, 0..3, 0..3).prop_map(|(context, source, tag)| Key { context, source, tag });
    let pattern = move || (key(), 0..7usize).prop_map(|(key, shape)| key.widened(shape.saturating_sub(3)));
    prop_oneof![
        5 => key().prop_map(Step::Arrive),
        5 => pattern().prop_map(Step::Post),
        1 => any::<prop::sample::Index>().prop_map(Step::Cancel),
        1 => any::<prop::sample::Index>().prop_map(Step::Retract),
        1 => pattern().prop_map(Step::Claim),
    ]
}

fn matches(pattern: Key, message: Key) -> bool {
    pattern.context == message.context
        && [message.source, Envelope::ANY_SOURCE].contains(&pattern.source)
        && [message.tag, Envelope::ANY_TAG].contains(&pattern.tag)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn every_match_is_the_oldest(steps in prop::collection::vec(step(), 0..300)) {
        let (mut posted, mut unexpected) = (Posted::<Named>::default(), Unexpected::default());
        let (mut receives, mut messages) = (Vec::<Named>::new(), Vec::<(Key, usize)>::new());
        for (name, step) in steps.into_iter().enumerate() {
            match step {
                Step::Arrive(key) => {
                    let expected = receives.iter().position(|r| matches(r.0, key)).map(|at| receives.remove(at).1);
                    prop_assert!(expected.is_none() || !posted.plainly_lacks(key));
                    let taken = posted.take_next(key, || true).or_else(|| posted.take_match(key));
                    prop_assert_eq!(taken.map(|receive| receive.1), expected);
                    if expected.is_none() {
                        unexpected.push(key, name);
                        messages.push((key, name));
                    }
                }
                Step::Post(pattern) | Step::Claim(pattern) => {
                    let expected = messages.iter().position(|m| matches(pattern, m.0)).map(|at| messages.remove(at).1);
                    let found = unexpected.first(pattern);
                    prop_assert_eq!(found.map(|id| *unexpected.get(id)), expected);
                    match (found, &step) {
                        (Some(id), Step::Claim(_)) => unexpected.claim(id),
                        (Some(id), _) => drop(unexpected.remove(id)),
                        (None, _) => {
                            let receive = Named(pattern, name, Rc::default());
                            receives.push(receive.clone());
                            posted.push(receive);
                        }
                    }
                }
                Step::Cancel(which) if !receives.is_empty() => {
                    let Named(_, name, id) = receives.remove(which.index(receives.len()));
                    posted.number_all();
                    prop_assert_eq!(posted.remove(id.get()).1, name);
                }
                Step::Retract(which) if !messages.is_empty() => {
                    let (key, name) = messages.remove(which.index(messages.len()));
                    let id = unexpected.find(key, |&other| other == name).unwrap();
                    prop_assert_eq!(unexpected.remove(id), name);
                    prop_assert_eq!(unexpected.find(key, |&other| other == name), None);
                }
                _ => {}
            }
            prop_assert_eq!(posted.is_empty(), receives.is_empty());
        }
    }
}

#[test]
fn a_backlog_gives_the_oldest_match_with_its_own_bytes() {
    let (mut backlog, mut model, mut random) =
        (Backlog::default(), Vec::<(Key, Vec<u8>)>::new(), fastrand::Rng::with_seed(1));
    for _ in 0..50_000 {
        let key = Key { context: random.u64(..2), source: random.i32(0..3), tag: random.i32(0..3) };
        let mut must_drain = false;
        if random.bool() {
            let mut bytes = vec![0; [random.usize(..50), random.usize(..4200)][random.usize(..2)]];
            random.fill(&mut bytes);
            must_drain = !backlog.push(Message { key, peer: ferry_core::PeerId(0), bytes: &bytes });
            model.extend((!must_drain).then_some((key, bytes)));
        } else {
            let pattern = key.widened(random.usize(..SHAPES));
            let oldest = model.iter().position(|&(key, _)| matches(pattern, key));
            match backlog.search(pattern) {
                Search::Found(index) => {
                    let Message { key, bytes, .. } = backlog.take(index);
                    assert_eq!((key, bytes.into()), model.remove(oldest.unwrap()));
                }
                Search::Absent => assert_eq!(oldest, None),
                Search::Unknown => must_drain = true,
            }
        }
        for expected in model.drain(..if must_drain { model.len() } else { 0 }) {
            assert_eq!(backlog.take_oldest().map(|it| (it.key, it.bytes.into())), Some(expected));
        }
        assert_eq!(backlog.count() == 0, model.is_empty());
    }
}
