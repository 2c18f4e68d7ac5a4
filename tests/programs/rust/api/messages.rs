//! Point-to-point and partitioned transfers.

use std::sync::Arc;

use ferry_mpi::{ANY_SOURCE, ANY_TAG, Comm, Element, ErrorClass, Result, Strided};

use crate::{class, ring};

#[derive(Clone, Copy, Debug, Default, PartialEq, Element)]
struct Particle {
    kind: u8,
    position: [f64; 3],
    charge: Pair<i16>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Element)]
struct Pair<T>(T, u8);

pub fn run(comm: &Comm) -> Result<()> {
    for part in [structs, strided, scopes, bad_input, lost_requests, partitions] {
        part(comm)?;
        comm.barrier()?;
    }
    Ok(())
}

fn structs(comm: &Comm) -> Result<()> {
    let (previous, next) = ring(comm);
    let of = |rank: usize| -> Vec<_> {
        let particle =
            |i| Particle { kind: i as u8, position: [rank as f64, 0.5, i as f64], charge: Pair(-3, 7) };
        (0..1000 + rank).map(particle).collect()
    };
    let send = comm.isend(of(comm.rank()), next, 5)?;
    assert_eq!(
        comm.probe(previous, ANY_TAG)?.count::<u8>(),
        Some(28 * (1000 + previous)),
        "padding was sent"
    );
    let (particles, status) = comm.recv_vec::<Particle>(ANY_SOURCE, ANY_TAG)?;
    assert_eq!((particles, status.source(), status.tag()), (of(previous), Some(previous), 5));
    assert_eq!(send.wait()?.0, of(comm.rank()));
    Ok(())
}

fn strided(comm: &Comm) -> Result<()> {
    let (previous, next) = ring(comm);
    let matrix: Vec<_> = (0..12).map(|at| 100 * comm.rank() + at).collect();
    let receive = comm.irecv(Strided::new(vec![0usize; 9], 1, 2, 2, 5)?, previous, 0)?;
    comm.ssend(&Strided::column(&matrix[..], 3, 1)?, next, 0)?;
    let first = 100 * previous + 1;
    assert_eq!(receive.wait()?.0.into_inner(), [0, first, first + 3, 0, 0, 0, first + 6, first + 9, 0]);
    assert_eq!(class(Strided::new(&matrix[..], 2, 4, 2, 3)), ErrorClass::Count);
    assert_eq!(class(Strided::new(&matrix[..], 0, usize::MAX, 1, usize::MAX)), ErrorClass::Count);
    assert_eq!(class(Strided::new(&matrix[..], 0, 2, 3, 2)), ErrorClass::Arg);
    Ok(())
}

fn scopes(comm: &Comm) -> Result<()> {
    let ((previous, next), mut buffer) = (ring(comm), [0; 3]);
    let data = [comm.rank(); 2];
    let status = comm.scope(|scope| {
        scope.send(&data, next, 0)?;
        scope.recv(&mut buffer, previous, 0)?.wait()
    })?;
    assert_eq!((buffer, status.count::<usize>()), ([previous, previous, 0], Some(2)));
    comm.sendrecv_replace(&mut buffer, previous, next, 1)?;
    assert_eq!(buffer, [comm.rank(), comm.rank(), 0]);
    assert_eq!(comm.sendrecv(&data, None, &mut buffer, None, 2)?.source(), None);

    // A scope that fails withdraws its receive, so the message goes to a later one.
    let failed =
        comm.scope(|scope| scope.recv(&mut buffer, previous, 3).and(scope.send(&data, 99, 3)).map(drop));
    assert_eq!(class(failed), ErrorClass::Rank);
    comm.barrier()?;
    comm.sendrecv(&data, next, &mut buffer, previous, 3)?;
    assert_eq!(buffer[0], previous);
    Ok(())
}

fn bad_input(comm: &Comm) -> Result<()> {
    let (me, mut room) = (comm.rank(), [0u8; 4]);
    assert_eq!(class(comm.send(&0, usize::MAX, 0)), ErrorClass::Rank);
    assert_eq!(class(comm.send(&0, ANY_SOURCE, 0)), ErrorClass::Rank);
    assert_eq!(class(comm.isend(0, me, -5)), ErrorClass::Tag);
    assert_eq!(class(comm.sendrecv(&[1u8; 3], me, &mut room[..2], me, 0)), ErrorClass::Truncate);
    assert_eq!(room, [1, 1, 0, 0]);
    let send = comm.isend([1u8; 3], me, 0)?;
    assert_eq!(class(comm.recv_vec::<u16>(me, 0)), ErrorClass::Type);
    send.wait()?;
    assert!(comm.try_probe(me, 0)?.is_none());
    Ok(())
}

fn lost_requests(comm: &Comm) -> Result<()> {
    let ((previous, next), data) = (ring(comm), Arc::<[u8]>::from(vec![9; 1 << 20]));
    std::mem::forget(comm.irecv(vec![0u8; 1 << 20], previous, 1)?);
    drop(comm.irecv(0u8, previous, 2)?);
    assert!(comm.irecv(0u8, previous, 2)?.cancel()?.1.is_none());
    comm.barrier()?;
    comm.ssend(&data, next, 1)?;
    drop(comm.isend(data.clone(), next, 2)?);
    assert_eq!(comm.recv_vec::<u8>(previous, 2)?.0[..], data[..]);
    // The library lets go of the dropped request's buffer once it has been sent.
    while Arc::strong_count(&data) > 1 {
        comm.try_probe(previous, 3)?;
    }
    Ok(())
}

fn partitions(comm: &Comm) -> Result<()> {
    let (previous, next) = ring(comm);
    let mut send = comm.partitioned_send(vec![0; 12], 4, next, 0)?;
    let mut receive = comm.partitioned_recv(vec![0; 12], 2, previous, 0)?;
    for round in 1..4 {
        let expected: Vec<_> = (0..12).map(|at| round * (previous + at / 3)).collect();
        let whole = receive.round(|arrivals| {
            send.round(|partitions| {
                std::thread::scope(|threads| {
                    for mut partition in partitions.into_iter().rev() {
                        threads.spawn(move || {
                            let index = partition.index();
                            partition.fill(round * (comm.rank() + index));
                            if index != 0 {
                                partition.ready().unwrap();
                            }
                        });
                    }
                })
            })?;
            assert_eq!(arrivals.wait(1)?, &expected[6..]);
            assert_eq!(class(arrivals.get(2)), ErrorClass::Arg);
            Ok(())
        })?;
        assert_eq!(whole, expected);
    }
    assert_eq!(class(comm.partitioned_send(vec![0; 5], 2, next, 0)), ErrorClass::Count);
    Ok(())
}
