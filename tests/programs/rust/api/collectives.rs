//! Collective calls.

use ferry_mpi::op::{BitOr, Custom, Max, Sum};
use ferry_mpi::{Comm, Element, ErrorClass, Result};

use crate::class;

/// A run of ranks. It ends in padding.
#[derive(Clone, Copy, Debug, PartialEq, Element)]
struct Span {
    first: u64,
    last: u8,
}

pub fn run(comm: &Comm) -> Result<()> {
    [moving, varying, reducing, nonblocking].into_iter().try_for_each(|part| part(comm))
}

fn moving(comm: &Comm) -> Result<()> {
    let (me, size, root) = (comm.rank(), comm.size(), comm.size() - 1);
    let ranks: Vec<_> = (0..size).collect();
    let (mut one, mut all) = (me, vec![0; if me == root { size } else { 0 }]);
    comm.broadcast(&mut one, root)?;
    comm.gather(&me, &mut all, root)?;
    assert!(one == root && (me != root || all == ranks));
    comm.scatter(&all, &mut one, root)?;
    assert_eq!(one, me);
    all = vec![0; size];
    comm.all_gather(&me, &mut all)?;
    assert_eq!(all, ranks);
    comm.all_to_all(&ranks, &mut all)?;
    assert_eq!(all, vec![me; size]);
    assert_eq!(class(comm.all_gather(&me, &mut all[1..])), ErrorClass::Count);
    assert_eq!(class(comm.broadcast(&mut one, size)), ErrorClass::Root);
    Ok(())
}

fn varying(comm: &Comm) -> Result<()> {
    let (me, size) = (comm.rank(), comm.size());
    let counts: Vec<_> = (0..size).collect();
    let expected: Vec<_> = (0..size).flat_map(|rank| vec![rank as u8; rank]).collect();
    let (own, mut all, mut back) = (vec![me as u8; me], vec![0; expected.len()], vec![0; me]);
    comm.gather_varying(&own, &mut all, &counts, 0)?;
    comm.scatter_varying(&all, &counts, &mut back, 0)?;
    assert_eq!(back, own);
    comm.all_gather_varying(&own, &mut all, &counts)?;
    assert_eq!(all, expected);
    // Rank 0 sends an empty slice of bytes, and still receives.
    all.fill(0);
    comm.all_to_all_varying(&own.repeat(size), &vec![me; size], &mut all, &counts)?;
    assert_eq!(all, expected);
    assert_eq!(class(comm.all_gather_varying(&own, &mut all, &vec![usize::MAX; size])), ErrorClass::Count);
    Ok(())
}

fn reducing(comm: &Comm) -> Result<()> {
    let (me, size) = (comm.rank(), comm.size());
    let (mut pair, mut one) = ([0.0; 2], 0);
    comm.all_reduce(&[me as f64, -1.0], &mut pair, Max)?;
    assert_eq!(pair, [size as f64 - 1.0, -1.0]);
    comm.reduce(&(1usize << me), &mut one, BitOr, 0)?;
    assert_eq!(one, if me == 0 { (1 << size) - 1 } else { 0 });
    comm.scan(&1usize, &mut one, Sum)?;
    assert_eq!(one, me + 1);
    comm.exclusive_scan(&1usize, &mut one, Sum)?;
    assert_eq!(one, me.max(1));
    comm.reduce_scatter(&Vec::from_iter(0..size), &mut one, Sum)?;
    assert_eq!(one, me * size);
    assert_eq!(class(comm.all_reduce(&1.0, &mut pair, Sum)), ErrorClass::Count);

    let join = Custom::ordered(|left: Span, right: Span| Span { first: left.first, last: right.last })?;
    for len in [1, 5000] {
        let mut spans = vec![Span { first: me as u64, last: me as u8 }; len];
        comm.all_reduce_in_place(&mut spans, &join)?;
        assert_eq!(spans, vec![Span { first: 0, last: size as u8 - 1 }; len]);
    }
    Ok(())
}

fn nonblocking(comm: &Comm) -> Result<()> {
    let (me, size) = (comm.rank(), comm.size());
    let ranks: Vec<_> = (0..size).collect();
    drop(comm.ibarrier()?);
    let (broadcast, sum) = (comm.ibroadcast(me + 7, 0)?, comm.iall_reduce(1usize, 0usize, Sum)?);
    assert_eq!((sum.wait()?.0.1, broadcast.wait()?.0), (size, 7));
    assert_eq!(comm.iall_gather(me, vec![0; size])?.wait()?.0.1, ranks);
    assert_eq!(comm.iall_to_all(ranks.clone(), vec![0; size])?.wait()?.0.1, vec![me; size]);
    let ((_, gathered), _) = comm.igather(me, vec![0usize; size], 0)?.wait()?;
    assert_eq!(comm.iscatter(gathered, 0usize, 0)?.wait()?.0.1, me);
    assert_eq!(comm.ireduce(me, 0usize, Max, 0)?.wait()?.0.1, if me == 0 { size - 1 } else { 0 });
    Ok(())
}
