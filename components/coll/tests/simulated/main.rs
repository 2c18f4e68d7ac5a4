//! Every algorithm against a plain model, with all ranks in one process.

mod boards;
mod model;
mod network;

use ferry_core::coll::Kind::{self, *};
use model::{Case, Op};
use network::World;

/// The base-2 logarithm of 1,000, rounded up.
const LOG: usize = 10;
const P: usize = 1000;

/// Each parameter's collective and algorithm, the kinds of call that it serves, and the most messages that
/// a rank sends and receives at 1,000 ranks.
const ALGORITHMS: &[(&str, &str, &[Kind], usize)] = &[
    ("barrier", "dissemination", &[Barrier], 2 * LOG),
    ("barrier", "binomial", &[Barrier], 2 * LOG),
    ("bcast", "binomial", &[Bcast], LOG),
    ("bcast", "scatter_allgather", &[Bcast], 5 * LOG),
    ("bcast", "chain", &[Bcast], 2),
    ("gather", "linear", &[Gather, Gatherv], P),
    ("gather", "binomial", &[Gather], LOG),
    ("scatter", "linear", &[Scatter, Scatterv], P),
    ("scatter", "binomial", &[Scatter], LOG),
    ("allgather", "bruck", &[Allgather, Allgatherv], 4 * LOG),
    ("allgather", "ring", &[Allgather, Allgatherv], 2 * P),
    ("alltoall", "bruck", &[Alltoall, Alltoallv], 2 * LOG),
    ("alltoall", "linear", &[Alltoall, Alltoallv], 2 * P),
    ("alltoall", "pairwise", &[Alltoall, Alltoallv], 2 * P),
    ("reduce", "binomial", &[Reduce], LOG),
    ("reduce", "halving", &[Reduce], 2 * LOG + P / 2),
    ("allreduce", "doubling", &[Allreduce], 2 * LOG),
    ("allreduce", "halving", &[Allreduce], 4 * LOG),
    ("allreduce", "direct", &[Allreduce], 2 * P + 4 * LOG),
    ("reduce_scatter", "halving", &[ReduceScatter], 3 * LOG),
    ("reduce_scatter", "direct", &[ReduceScatter], 2 * P),
    ("scan", "doubling", &[Scan, Exscan], 2 * LOG),
    ("scan", "chain", &[Scan, Exscan], 2),
];

fn forcing(ranks: usize, collective: &str, algorithm: &str) -> World {
    World::new(ranks, |_| 0, &[("coll", "p2p"), (&format!("coll_p2p_{collective}_algorithm"), algorithm)])
}

/// Tries each count with and without gaps and in place, and returns how many messages that took.
fn vary(world: &World, ranks: usize, kind: Kind, counts: &[usize], ops: &[Op]) -> usize {
    let mut messages = 0;
    for (&count, variant) in counts.iter().flat_map(|count| (0..4).map(move |variant| (count, variant))) {
        for &op in ops {
            let (root, in_place, gaps) = (fastrand::usize(..ranks), variant & 1 != 0, variant & 2 != 0);
            messages +=
                Case { root, in_place, gaps, op, ..Case::new(kind, ranks, count) }.check(world).messages[0];
        }
    }
    messages
}

/// The operations that tell whether a kind of call has combined its operands as it should.
fn ops_for(kind: Kind) -> &'static [Op] {
    match kind {
        Reduce | Allreduce | ReduceScatter => &[Op::Sum, Op::Scramble],
        Scan | Exscan => &[Op::Sum, Op::Compose],
        _ => &[Op::Sum],
    }
}

#[test]
fn every_algorithm_at_1_to_17_ranks() {
    fastrand::seed(1);
    for &(collective, algorithm, kinds, _) in ALGORITHMS {
        for ranks in 1..=17 {
            let world = forcing(ranks, collective, algorithm);
            for &kind in kinds {
                vary(&world, ranks, kind, &[0, 1, 5, 38], ops_for(kind));
                if algorithm == "chain" && ranks <= 4 {
                    vary(&world, ranks, kind, &[40_000], &[Op::Compose]);
                }
            }
        }
    }
}

#[test]
fn messages_grow_as_promised_at_1000_ranks() {
    fastrand::seed(2);
    for &(collective, algorithm, kinds, most) in ALGORITHMS {
        let count = if matches!(kinds[0], Bcast | Reduce | Allreduce) { P } else { 1 };
        let traffic = Case::new(kinds[0], P, count).check(&forcing(P, collective, algorithm));
        let busiest = traffic.messages.into_iter().max().unwrap();
        assert!(most / 3 < busiest && busiest <= most, "{collective} by {algorithm} took {busiest} messages");
        if count == P && !matches!(algorithm, "binomial" | "doubling") {
            let bytes = traffic.bytes.into_iter().max().unwrap();
            assert!(bytes <= 3 * 4 * count, "{collective} by {algorithm} sent {bytes} bytes from one rank");
        }
    }
}

#[test]
fn short_calls_take_a_few_dozen_messages_at_100_000_ranks() {
    const RANKS: usize = 100_000;
    fastrand::seed(5);
    let world = World::new(RANKS, |rank| rank / 100, &[("coll", "p2p")]);
    for kind in [Barrier, Bcast, Allreduce] {
        let busiest = Case::new(kind, RANKS, 1).check(&world).messages.into_iter().max().unwrap();
        assert!(busiest <= 2 * 17, "{kind:?} took {busiest} messages");
    }
}

/// Gives each rank in turn a count that is off by one, or by half, with any root.
fn vary_one_count(world: &World, ranks: usize, kind: Kind) {
    // Where blocks vary, some are empty whatever the count.
    let counts = |rank: usize| kind != Gatherv && kind != Allgatherv || !(rank + 1).is_multiple_of(3);
    for odd in (0..ranks).filter(|&odd| counts(odd)) {
        for (count, other) in [(40, 39), (41, 40), (40, 41), (40, 20), (20, 40)] {
            let (root, gaps) = (fastrand::usize(..ranks), fastrand::bool());
            let case = Case { root, gaps, op: Op::Sum, ..Case::new(kind, ranks, count) };
            if kind != Gatherv || odd != root {
                case.check_with_odd_count(world, odd, other);
            }
        }
    }
}

#[test]
fn a_count_that_differs_fails_and_leaves_no_garbage() {
    fastrand::seed(9);
    for ranks in 2..=9 {
        for &(collective, algorithm, kinds, _) in ALGORITHMS {
            let world = forcing(ranks, collective, algorithm);
            for &kind in kinds.iter().filter(|kind| !matches!(kind, Barrier | Scatterv | ReduceScatter)) {
                vary_one_count(&world, ranks, kind);
            }
        }
        let two_levels =
            ["0", "1000000"].map(|calls| World::new(ranks, |rank| rank / 2, &[("coll_shm_warm_up", calls)]));
        for world in two_levels.into_iter().chain([World::new(ranks, |_| 0, &[("coll_shm_warm_up", "0")])]) {
            for kind in [
                Bcast, Reduce, Allreduce, Allgather, Allgatherv, Alltoall, Gather, Gatherv, Scatter, Scan,
                Exscan,
            ] {
                vary_one_count(&world, ranks, kind);
            }
            for (odd, kind) in (0..ranks).flat_map(|odd| [(odd, Reduce), (odd, Allreduce)]) {
                Case { op: Op::Sum, ..Case::new(kind, ranks, 3) }.check_with_odd_count(&world, odd, 0);
            }
        }
    }
}

#[test]
fn two_levels_at_3_to_17_ranks() {
    fastrand::seed(5);
    let placements: [fn(u32) -> u32; 3] = [|rank| rank / 2, |rank| rank % 2, |rank| (rank + 1).ilog2()];
    for (ranks, host_of) in (3..=17).flat_map(|ranks| placements.map(|host_of| (ranks, host_of))) {
        for warm_up in ["0", "1000000"] {
            let world =
                World::new(ranks, host_of, &[("coll_shm_warm_up", warm_up), ("coll_shm_slot_size", "4k")]);
            for kind in [Barrier, Bcast, Reduce, Allreduce, Allgather, Allgatherv] {
                vary(&world, ranks, kind, &[0, 1, 38], &[Op::Sum, Op::Compose]);
                Case::new(kind, ranks, 2500).check(&world);
            }
        }
    }
}

#[test]
fn two_levels_cross_the_network_once_for_each_host() {
    fastrand::seed(6);
    let world = World::new(P, |rank| rank / 125, &[]);
    for (kind, crossings) in [(Barrier, 8 * 3), (Bcast, 7), (Reduce, 7), (Allreduce, 8 * 3)] {
        assert_eq!(Case::new(kind, P, 2).check(&world).between_hosts, crossings, "{kind:?}");
    }
}

#[test]
fn the_decision_table_holds_for_long_messages() {
    fastrand::seed(7);
    for ranks in [3, 6] {
        let world = World::new(ranks, |rank| rank, &[]);
        for (kind, count) in
            [(Bcast, 20_000), (Bcast, 400_000), (Reduce, 20_000), (Allreduce, 30_000), (Scan, 100_000)]
        {
            Case::new(kind, ranks, count).check(&world);
        }
    }
}

/// No rank leaves a barrier that another has not entered.
#[test]
fn a_barrier_waits_for_every_rank() {
    fastrand::seed(8);
    for (ranks, late) in (2..=17).flat_map(|ranks| (0..ranks).map(move |late| (ranks, late))) {
        let shared = World::new(ranks, |_| 0, &[("coll_shm_warm_up", "0")]);
        let two_levels =
            ["0", "8"].map(|calls| World::new(ranks, |rank| rank / 3, &[("coll_shm_warm_up", calls)]));
        let forced = ["dissemination", "binomial"].map(|algorithm| forcing(ranks, "barrier", algorithm));
        for mut world in forced.into_iter().chain([shared]).chain(two_levels) {
            Case::new(Barrier, ranks, 0).check(&world);
            world.late = Some(late);
            Case::new(Barrier, ranks, 0).check(&world);
        }
    }
}
