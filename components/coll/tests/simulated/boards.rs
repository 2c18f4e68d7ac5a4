//! The algorithms in shared memory.

use ferry_core::Buffer;
use ferry_core::coll::Kind::{self, *};
use ferry_core::coll::{Form, RawBlocks};
use ferry_mca::coll::Step;

use crate::model::{Case, Op};
use crate::network::World;
use crate::{forcing, ops_for, vary};

const KINDS: [Kind; 16] = [
    Barrier,
    Bcast,
    Gather,
    Gatherv,
    Scatter,
    Scatterv,
    Allgather,
    Allgatherv,
    Alltoall,
    Alltoallv,
    Reduce,
    Allreduce,
    ReduceScatter,
    Scan,
    Exscan,
    Neighbor,
];

/// Ranks on caches of three and nodes of six, which fit no subtree, and with slots so small that calls take many steps.
fn cramped(ranks: usize, host_of: fn(u32) -> u32, crowded: bool) -> World {
    let settings = [
        ("coll_shm_warm_up", "0"),
        ("coll_shm_slot_size", "4k"),
        ("coll_shm_ranks_per_cache", "3"),
        ("coll_shm_ranks_per_node", "6"),
    ];
    World::on_cores(ranks, host_of, &settings, crowded)
}

fn random_case(ranks: usize, form: Form) -> Case {
    let kind = fastrand::choice(KINDS).unwrap();
    let most = fastrand::choice([3, 200, 20_000 / ranks]).unwrap();
    let (root, op) = (fastrand::usize(..ranks), fastrand::choice([Op::Sum, Op::Compose]).unwrap());
    let in_place = form != Form::Persistent && fastrand::bool();
    Case {
        root,
        op,
        form,
        in_place,
        gaps: fastrand::bool(),
        ..Case::new(kind, ranks, fastrand::usize(..most))
    }
}

#[test]
fn every_collective_at_2_to_70_ranks() {
    fastrand::seed(3);
    for ranks in (2..=9).chain([16, 17, 23, 70]) {
        for crowded in [false, true] {
            let world = cramped(ranks, |_| 0, crowded);
            for kind in KINDS {
                let long = if ranks < 10 { 5000 } else { 12_000 / ranks };
                vary(
                    &world,
                    ranks,
                    kind,
                    &[0, 1, 129, long][..if ranks < 70 { 4 } else { 2 }],
                    ops_for(kind),
                );
            }
            for kind in [Bcast, Gather, Reduce, Allreduce, Scan, Exscan] {
                vary(&world, ranks, kind, &[300, 2047], ops_for(kind));
            }
        }
    }
}

#[test]
fn no_collective_in_any_form_sends_a_message_but_for_a_long_block() {
    fastrand::seed(10);
    for form in [Form::Blocking, Form::Nonblocking, Form::Persistent] {
        for (ranks, kind) in [2, 7].into_iter().flat_map(|ranks| KINDS.map(|kind| (ranks, kind))) {
            let world = World::new(ranks, |_| 0, &[("coll_shm_warm_up", "1")]);
            let (request, mut prepared) = Case { form, ..Case::new(kind, ranks, 9000) }.request();
            let request = [request];
            let messages = [0, 1, 2].map(|_| {
                prepared.wipe();
                let (ends, traffic) = world.run_all(&request);
                prepared.check(&ends[0]);
                traffic.messages.into_iter().sum::<usize>()
            });
            assert!(messages[0] > 0 && messages[2] == 0, "{form:?} {kind:?} of {ranks}: {messages:?}");
        }
    }
}

#[test]
fn a_hosts_ranks_send_no_messages_but_the_leaders() {
    let world = World::new(12, |rank| rank / 4, &[("coll_shm_warm_up", "0")]);
    Case::new(Barrier, 12, 0).check(&world);
    for kind in [Barrier, Bcast, Reduce, Allreduce, Allgather, Allgatherv] {
        let traffic = Case::new(kind, 12, 100).check(&world);
        assert_eq!(traffic.messages.iter().sum::<usize>(), 2 * traffic.between_hosts, "{kind:?}");
    }
}

#[test]
fn calls_that_are_under_way_together_keep_apart() {
    fastrand::seed(11);
    let placements: [fn(u32) -> u32; 2] = [|_| 0, |rank| rank / 4];
    for (ranks, host_of) in [2, 3, 7, 19].into_iter().flat_map(|ranks| placements.map(|it| (ranks, it))) {
        for (form, calls, rounds) in
            [(Form::Blocking, 150, 1), (Form::Nonblocking, 150, 2), (Form::Persistent, 12, 3)]
        {
            let world = cramped(ranks, host_of, fastrand::bool());
            let batch =
                || -> (Vec<_>, Vec<_>) { (0..calls).map(|_| random_case(ranks, form).request()).unzip() };
            let (mut requests, mut prepared) = batch();
            for _ in 0..rounds {
                let (ends, _) = world.run_all(&requests);
                prepared.iter().zip(&ends).for_each(|(call, ends)| call.check(ends));
                if form == Form::Persistent {
                    prepared.iter_mut().for_each(|call| call.wipe());
                } else {
                    (requests, prepared) = batch();
                }
            }
        }
    }
}

#[test]
fn a_scan_has_the_bits_that_it_has_over_messages() {
    fastrand::seed(12);
    for (ranks, count) in (2..=40).flat_map(|ranks| [(ranks, 2), (ranks, 600)]).chain([(4, 70_000)]) {
        let worlds = [cramped(ranks, |_| 0, false), forcing(ranks, "scan", "auto")];
        for kind in [Scan, Exscan] {
            let case = Case { op: Op::Scramble, ..Case::new(kind, ranks, count) };
            assert!(case.results(&worlds[0]) == case.results(&worlds[1]), "{case:?}");
        }
    }
}

#[test]
fn the_lines_that_a_rank_touches_grow_with_the_logarithm_of_the_ranks() {
    for ranks in [8_usize, 32, 96, 128, 512] {
        let settings =
            [("coll_shm_warm_up", "0"), ("coll_shm_ranks_per_cache", "8"), ("coll_shm_ranks_per_node", "64")];
        let world = World::new(ranks, |_| 0, &settings);
        for (kind, form) in
            [(Barrier, Form::Blocking), (Allreduce, Form::Blocking), (Allreduce, Form::Nonblocking)]
        {
            const CALLS: usize = 48;
            let case = Case { form, op: Op::Sum, ..Case::new(kind, ranks, 2) };
            case.check(&world);
            // Enough calls for cells to be used again, but for those in which the board is reset.
            let calls = (0..CALLS).map(|_| case.check(&world)).filter(|traffic| traffic.messages[0] == 0);
            let most = Vec::from_iter(
                calls.map(|traffic| traffic.lines.iter().map(|lines| lines.len()).max().unwrap()),
            );
            let (mean, log) = (most.iter().sum::<usize>() / most.len(), ranks.ilog2() as usize);
            assert!(
                most.len() > CALLS / 2 && (log..=4 * log).contains(&mean),
                "{form:?} {kind:?} of {ranks}: {most:?}"
            );
        }
    }
}

#[test]
fn ranks_stay_in_step_when_lengths_are_far_apart() {
    fastrand::seed(4);
    for (ranks, kind) in
        [2, 5, 21].into_iter().flat_map(|ranks| [Bcast, Reduce, Allreduce, Scan].map(|kind| (ranks, kind)))
    {
        let world = cramped(ranks, |_| 0, false);
        Case::new(Barrier, ranks, 0).check(&world);
        let lengths = [(0, 4), (8, 200), (8, 800), (8, 20_000), (600, 4000), (5000, 20_000), (1000, 400_000)];
        for (odd, usual) in lengths.into_iter().flat_map(|(short, long)| [(short, long), (long, short)]) {
            let odd_rank = fastrand::usize(1..ranks);
            let case = Case { root: 0, op: Op::Sum, ..Case::new(kind, ranks, 0) };
            let mut memory =
                Vec::from_iter((0..ranks).map(|rank| vec![0; if rank == odd_rank { odd } else { usual }]));
            let calls = Vec::from_iter(memory.iter_mut().enumerate().map(|(rank, bytes)| {
                let mut call = case.description(rank);
                call.input = RawBlocks::one(Buffer::contiguous(bytes.as_mut_ptr(), bytes.len()));
                call.output = if kind == Reduce && rank != 0 { RawBlocks::NONE } else { call.input };
                call
            }));
            let (ends, _) = world.run(&calls, Op::Sum.kernel());
            for (rank, end) in ends.into_iter().enumerate() {
                let must_fail = match kind {
                    Bcast => rank == odd_rank,
                    Scan => rank >= odd_rank,
                    _ => kind == Allreduce || rank == 0,
                };
                let has_failed = matches!(end, Step::Truncated);
                assert!(
                    has_failed == must_fail || kind == Reduce && rank != 0,
                    "{kind:?}: rank {rank} of {ranks} ended {end:?}, with {odd} at {odd_rank}"
                );
            }
            Case::new(Allreduce, ranks, 3).check(&world);
        }
    }
}
