//! Random nested types: every convertor and walk against a plain expansion of the type.

mod shapes;

use ferry_convertor::{Portable, Program, Walker};
use ferry_core::convertor::{Axis, Builder, Grid, List, Plan, Repeat, TypeMap};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use shapes::{Case, byte};

fn config() -> ProptestConfig {
    ProptestConfig {
        cases: 1000,
        rng_seed: RngSeed::Fixed(3),
        failure_persistence: None,
        ..Default::default()
    }
}

/// Where to cut a stream in two: everywhere if it is short, and otherwise at a spread of places.
fn cuts(len: usize) -> impl Iterator<Item = usize> {
    (0..=len).step_by(if len <= 512 { 1 } else { (len / 24) | 1 })
}

/// Packs and unpacks the whole stream in pieces that end at each of `ends`.
fn transfer(case: &Case, plan: &impl Plan, ends: &[usize]) -> (Vec<u8>, Vec<u8>) {
    let (mut stream, mut target) = (Vec::new(), vec![0; case.memory.len()]);
    for &end in ends {
        // A piece of its own, so that AddressSanitizer sees any step outside it.
        let mut piece = vec![0; end - stream.len()];
        // SAFETY: both memories span every element of the case.
        unsafe {
            plan.pack(case.memory.as_ptr().wrapping_offset(-case.low), stream.len(), &mut piece);
            plan.unpack(target.as_mut_ptr().wrapping_offset(-case.low), stream.len(), &piece);
        }
        stream.extend(piece);
    }
    (stream, target)
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn the_reference_follows_the_type_map(case in shapes::cases(), step in 1..40usize) {
        let len = case.bytes.len();
        let ends: Vec<usize> = (0..len).step_by(step).chain([len]).collect();
        let mut target = vec![0; case.memory.len()];
        case.bytes.iter().for_each(|&at| target[(at - case.low) as usize] = case.at(at));
        let stream: Vec<u8> = case.bytes.iter().map(|&at| case.at(at)).collect();
        prop_assert!(transfer(&case, &Walker::new(case.map.clone()), &ends) == (stream, target));
    }

    #[test]
    fn compiled_agrees_with_the_reference(case in shapes::cases(), step in 1..300usize) {
        let (program, len) = (Program::new(&case.map), case.bytes.len());
        let expected = transfer(&case, &Walker::new(case.map.clone()), &[len]);
        for cut in cuts(len) {
            prop_assert!(transfer(&case, &program, &[cut, len]) == expected, "cut at {}", cut);
        }
        let ends: Vec<usize> = (0..len).step_by(step).chain([len]).collect();
        prop_assert!(transfer(&case, &program, &ends) == expected);
    }

    #[test]
    fn a_grid_is_compiled_to_its_bytes(
        len in prop_oneof![1..20usize, 20..140usize],
        (runs, in_bytes, has_lengths) in (prop::option::of(vec((-2..4i32, 0..3i32), 1..30)), any::<bool>(), any::<bool>()),
        axes in vec((1..10usize, prop_oneof![Just(0), -300..300isize]), 1..4),
        step in 1..300usize,
    ) {
        // Each stride is counted from the one that would make the type dense. The last is the extent.
        let unit = if in_bytes { 1 } else { len as isize };
        let (gaps, mut lengths): (Vec<i32>, Vec<i32>) = runs.iter().flatten().copied().unzip();
        lengths.iter_mut().enumerate().filter(|(at, _)| *at == 0 || !has_lengths).for_each(|(_, length)| *length = 1);
        let indices: Vec<i32> = gaps.iter().scan(0, |index, gap| { *index += gap + len as i32 / unit as i32; Some(*index) }).collect();
        let (mut grid, mut bytes) = (Grid::default(), Vec::from_iter(5..5 + len as isize));
        grid.start(5, len);
        if runs.is_some() {
            grid.place(List { indices: &indices, unit, lengths: has_lengths.then_some(&lengths) }).unwrap();
            let run = |(&index, &length)| (0..length as isize * len as isize).map(move |at| 5 + index as isize * unit + at);
            bytes = indices.iter().zip(&lengths).flat_map(run).collect();
        }
        let mut program = None;
        for (count, gap) in axes {
            let axis = Axis { count: count.min(1 + 4000 / bytes.len()), stride: bytes[bytes.len() - 1] + 1 - bytes[0] + gap };
            program = Some(Program::of_grid(&grid, axis.stride));
            grid.repeat(0, axis).unwrap();
            bytes = (0..axis.count as isize).flat_map(|copy| bytes.iter().map(move |at| at + copy * axis.stride)).collect();
        }
        let (program, case) = (program.unwrap(), Case::of_bytes(bytes));
        let len = case.bytes.len();
        let expected = transfer(&case, &Walker::new(case.map.clone()), &[len]);
        for step in [step, program.size(), len] {
            let ends: Vec<usize> = (0..len).step_by(step).chain([len]).collect();
            prop_assert!(transfer(&case, &program, &ends) == expected, "in steps of {}", step);
        }
    }

    #[test]
    fn external32_reverses_each_part(case in shapes::cases(), step in 1..40usize) {
        let mut expected = Vec::new();
        for &(at, element) in &case.elements {
            let native: Vec<u8> = (0..element.size() as isize).map(|index| case.at(at + index)).collect();
            for mut part in native.chunks(element.width.into()).map(<[u8]>::to_vec) {
                if cfg!(target_endian = "little") {
                    part.reverse();
                }
                expected.extend(part);
            }
        }
        let portable = Portable::new(&case.map).unwrap();
        let mut stream = vec![0; expected.len()];
        for (index, piece) in stream.chunks_mut(step).enumerate() {
            // SAFETY: the memory spans every element of the case.
            unsafe { portable.pack(case.memory.as_ptr().wrapping_offset(-case.low), index * step, piece) };
        }
        prop_assert!(stream == expected);
        let ends = [stream.len()];
        prop_assert!(transfer(&case, &portable, &ends).1 == transfer(&case, &Walker::new(case.map.clone()), &ends).1);
    }

    #[test]
    fn runs_are_the_stream_and_are_maximal(case in shapes::cases()) {
        for cut in cuts(case.bytes.len()).step_by(7) {
            let runs: Vec<_> = case.map.runs(cut, case.bytes.len() - cut).collect();
            let bytes = runs.iter().flat_map(|run| run.displacement..run.displacement + run.len as isize);
            prop_assert!(bytes.eq(case.bytes[cut..].iter().copied()));
            prop_assert!(runs.windows(2).all(|two| two[0].displacement + two[0].len as isize != two[1].displacement));
        }
    }

    #[test]
    fn the_footprint_is_exact(case in shapes::cases()) {
        let footprint = case.map.footprint();
        let one = &case.bytes[..footprint.size];
        prop_assert_eq!((footprint.low, footprint.high - 1), (*one.iter().min().unwrap(), *one.iter().max().unwrap()));
        prop_assert_eq!(footprint.contiguous, one.windows(2).all(|two| two[0] + 1 == two[1]));
    }

    #[test]
    fn a_map_survives_the_wire(case in shapes::cases(), place: prop::sample::Index, junk: u8) {
        let mut bytes = Vec::new();
        case.map.encode(&mut bytes);
        prop_assert_eq!(&TypeMap::decode(&bytes).unwrap(), &case.map);
        prop_assert!(TypeMap::decode(&bytes[..bytes.len() - 8]).is_err());
        *place.get_mut(&mut bytes) = junk;
        if let Ok(damaged) = TypeMap::decode(&bytes) {
            let footprint = damaged.footprint();
            for run in damaged.runs(0, footprint.size.min(4096)) {
                prop_assert!(footprint.low <= run.displacement && run.displacement + run.len as isize <= footprint.high);
            }
        }
    }
}

#[test]
fn close_and_clashing_runs_of_every_length_leave_their_holes_alone() {
    const COUNT: usize = 301;
    let strides = (1..=24).chain([1024]);
    for (len, stride) in strides.flat_map(|stride| (1..stride.min(24)).map(move |len| (len, stride))) {
        let mut builder = Builder::default();
        let mut node = builder.element(byte());
        for (count, stride) in [(len, 1), (COUNT, stride as isize)] {
            node = builder.sequence([Repeat { displacement: 0, count, stride, of: node }]).unwrap();
        }
        let program = Program::new(&builder.finish(node, 0));
        let memory: Vec<u8> = (0..(COUNT - 1) * stride + len).map(|at| (at % 251) as u8).collect();
        let (mut stream, mut target) = (vec![0; COUNT * len], vec![u8::MAX; memory.len()]);
        // SAFETY: both memories span every run.
        unsafe {
            program.pack(memory.as_ptr(), 0, &mut stream);
            program.unpack(target.as_mut_ptr(), 0, &stream);
        }
        assert!(stream.iter().eq(memory.chunks(stride).flat_map(|run| &run[..len])));
        let expected =
            memory.iter().enumerate().map(|(at, &byte)| if at % stride < len { byte } else { u8::MAX });
        assert!(target.into_iter().eq(expected));
    }
}

#[test]
fn depth_takes_no_stack() {
    const DEPTH: usize = 200_000;
    let mut builder = Builder::default();
    let leaf = builder.element(byte());
    let once = |displacement, of| Repeat { displacement, count: 1, stride: 0, of };
    let mut node = leaf;
    for level in 1..=DEPTH as isize {
        node = builder.sequence([once(0, node), once(3 * level + level % 2, leaf)]).unwrap();
    }
    let map = builder.finish(node, 0);
    let memory: Vec<u8> = (0..3 * DEPTH + 2).map(|at| (at % 251) as u8).collect();
    let expected: Vec<u8> = (0..=DEPTH).map(|level| memory[3 * level + level % 2]).collect();
    for plan in [&Program::new(&map) as &dyn Plan, &Walker::new(map.clone()), &Portable::new(&map).unwrap()] {
        let mut stream = vec![0; DEPTH + 1];
        // SAFETY: the memory spans every element.
        unsafe { plan.pack(memory.as_ptr(), 0, &mut stream) };
        assert!(stream == expected);
    }
}

#[test]
fn shared_parts_are_not_expanded() {
    let mut builder = Builder::default();
    let mut node = builder.element(byte());
    for _ in 0..60 {
        let halves = [0, 3].map(|displacement| Repeat { displacement, count: 1, stride: 0, of: node });
        node = builder.sequence(halves).unwrap();
    }
    let map = builder.finish(node, 0);
    let memory: Vec<u8> = (0..=180).collect();
    // Byte `n` of the stream lies three bytes further for each bit that is set in `n`.
    let offset = (1 << 59) + 0xF_FFFF_FF00;
    let expected: Vec<u8> = (offset..offset + 600usize).map(|at| 3 * at.count_ones() as u8).collect();
    for plan in [&Program::new(&map) as &dyn Plan, &Walker::new(map.clone())] {
        let mut stream = vec![0; 600];
        // SAFETY: the memory spans every element.
        unsafe { plan.pack(memory.as_ptr(), offset, &mut stream) };
        assert_eq!((plan.size(), stream), (1 << 60, expected.clone()));
    }
}
