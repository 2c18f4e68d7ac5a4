//! Communicators, topologies, attributes and windows.

use std::sync::Arc;

use ferry_mpi::op::Sum;
use ferry_mpi::{Comm, Element, ErrorClass, Key, Lock, Result, Strided, balanced_extents};

use crate::{class, ring};

pub fn run(comm: &Comm) -> Result<()> {
    [communicators, topologies, attributes, windows, aligned_windows]
        .into_iter()
        .try_for_each(|part| part(comm))
}

fn communicators(comm: &Comm) -> Result<()> {
    let (me, size) = (comm.rank(), comm.size());
    let reversed = comm.split((me != 1).then_some(0), -(me as i32))?;
    let above = (me + 1..size).filter(|&rank| rank != 1).count();
    assert_eq!(reversed.map(|comm| comm.rank()), (me != 1).then_some(above));
    assert_eq!(comm.subset(&[size - 1])?.map(|comm| comm.size()), (me == size - 1).then_some(1));
    assert_eq!(class(comm.subset(&[size])), ErrorClass::Rank);
    assert!(comm.split_by_host()?.size() <= size);
    comm.set_name("solver")?;
    assert_eq!(comm.name()?, "solver");
    Ok(())
}

fn topologies(comm: &Comm) -> Result<()> {
    let ((previous, next), me) = (ring(comm), comm.rank());
    assert_eq!(balanced_extents(12)?, [4, 3]);
    let grid = comm.grid([comm.size(), 1], [true, false])?.expect("the grid has every rank");
    assert_eq!((grid.coordinates(me)?, grid.rank_at([-1, 0])?), ([me, 0], comm.size() - 1));
    assert_eq!((grid.shift(0, 1)?, grid.shift(1, 1)?), ((Some(previous), Some(next)), (None, None)));
    assert_eq!(grid.slice([false, true])?.size(), 1);
    let mut around = [99; 4];
    grid.neighbor_all_gather(&me, &mut around)?;
    assert_eq!(around, [previous, next, 99, 99]);
    comm.graph(&[previous], &[next])?.neighbor_all_to_all(&[me; 4], &mut around)?;
    assert_eq!(around, [previous; 4]);
    assert_eq!(class(comm.neighbor_all_gather(&me, &mut around)), ErrorClass::Topology);
    Ok(())
}

fn attributes(comm: &Comm) -> Result<()> {
    let (parent, private, shared) = (comm.duplicate()?, Key::new()?, Key::inherited()?);
    // Dropping this value calls the library from inside it.
    parent.set_attribute(&private, comm.duplicate()?)?;
    parent.set_attribute(&shared, String::from("old"))?;
    parent.set_attribute(&shared, String::from("new"))?;
    let child = parent.duplicate()?;
    assert!(child.attribute(&private)?.is_none() && parent.attribute(&private)?.is_some());
    let value = child.attribute(&shared)?.expect("it is inherited");
    assert_eq!((value.as_str(), Arc::strong_count(&value)), ("new", 3));
    child.remove_attribute(&shared)?;
    drop((shared, parent));
    assert_eq!(Arc::strong_count(&value), 1);
    Ok(())
}

fn windows(comm: &Comm) -> Result<()> {
    let ((previous, next), me, size) = (ring(comm), comm.rank(), comm.size());
    let (mut window, data) = (comm.window(4, 5usize)?, [me, 0, me + 1]);
    let (ends, mut read) = (Strided::new(&data[..], 0, 2, 1, 2)?, [0; 2]);
    window.fence(|epoch| epoch.put(&ends, next, 0).and(epoch.accumulate(&2usize, Sum, 0, 2)))?;
    assert_eq!(
        window.local(|own| own[..3].to_vec())?,
        [previous, previous + 1, if me == 0 { 5 + 2 * size } else { 5 }]
    );
    window.lock(Lock::Shared, next, |epoch| epoch.get(&mut read, next, 0))?;
    assert_eq!(read, [me, me + 1]);

    let ticket = window.lock_all(|epoch| epoch.fetch_and_op(1, Sum, 0, 3))?;
    let mut tickets = vec![0; size];
    comm.all_gather(&ticket, &mut tickets)?;
    tickets.sort_unstable();
    assert_eq!(tickets, Vec::from_iter(5..5 + size));
    let swapped = window.lock_all(|epoch| {
        let seen = [epoch.compare_and_swap(me, 77, next, 0)?, epoch.compare_and_swap(me, 88, next, 0)?];
        epoch.flush().map(|()| seen)
    })?;
    assert_eq!(swapped, [me, 77]);
    assert_eq!(class(window.lock_all(|epoch| epoch.put(&data, next, 2))), ErrorClass::RmaRange);
    assert_eq!(class(comm.window(usize::MAX, 0u64)), ErrorClass::NoMem);
    Ok(())
}

fn aligned_windows(comm: &Comm) -> Result<()> {
    /// More aligned than the library's memory is by default.
    #[derive(Clone, Copy, Element)]
    #[repr(align(4096))]
    struct Page(usize);

    let ((previous, next), mine) = (ring(comm), Page(comm.rank()));
    let mut window = comm.window(2, Page(99))?;
    window.fence(|epoch| epoch.put(&mine, next, 1))?;
    assert_eq!(window.local(|own| [own[0].0, own[1].0])?, [99, previous]);
    Ok(())
}
