//! Grids and graphs of ranks, and the collective calls between neighbours.

use std::ops::Deref;

use ferry_runtime::{Cart, Collective, DistGraph, Edge, Info, dims_create};

use crate::collective::blocks;
use crate::error::{bail, narrow};
use crate::library::call;
use crate::{Buffer, BufferMut, Comm, Contiguous, Error, Result};

/// A communicator whose ranks form a grid of `N` dimensions, in row-major order.
#[derive(Debug)]
pub struct Grid<const N: usize>(Comm);

/// The extents of the most nearly square grid of `ranks`.
pub fn balanced_extents<const N: usize>(ranks: usize) -> Result<[usize; N]> {
    let (Ok(nodes), mut extents) = (i32::try_from(ranks), [0; N]) else {
        bail!(Dims, "a grid has at most {} ranks", i32::MAX)
    };
    dims_create(nodes, &mut extents).map_err(Error::copy_of)?;
    Ok(extents.map(|extent| extent as usize))
}

impl Comm {
    /// Lays a grid over the first ranks. Any that are left over get none. A `periodic` axis wraps around.
    pub fn grid<const N: usize>(&self, extents: [usize; N], periodic: [bool; N]) -> Result<Option<Grid<N>>> {
        let axes = extents.map(narrow).into_iter().zip(periodic);
        Ok(self.derive(|rt| rt.comms.get(self.handle)?.cart_create(Cart::new(axes)?))?.map(Grid))
    }

    /// A communicator in which this rank receives from `sources` and sends to `destinations`.
    pub fn graph(&self, sources: &[usize], destinations: &[usize]) -> Result<Self> {
        let edges =
            |ranks: &[usize]| ranks.iter().map(|&rank| Edge { rank: narrow(rank), weight: 1 }).collect();
        let graph = DistGraph { sources: edges(sources), destinations: edges(destinations), weighted: false };
        self.derive_for_all(|rt| {
            rt.comms.get(self.handle)?.dist_graph_create_adjacent(graph, &Info::default())
        })
    }

    /// Sends `data` to each neighbour of a grid or graph, and receives a block from each.
    ///
    /// In a grid, each axis has the rank below and then the rank above. Blocks past an edge are left alone.
    pub fn neighbor_all_gather<T>(
        &self,
        data: &(impl Buffer<Scalar = T> + ?Sized),
        all: &mut (impl BufferMut<Scalar = T> + Contiguous + ?Sized),
    ) -> Result<()> {
        let (data, (sources, _)) = (data.view()?, self.degrees()?);
        let all = blocks(all.view_mut()?, Some(sources), data.len)?;
        // SAFETY: the buffers are borrowed, and their lengths are checked.
        unsafe { self.run(Collective::NeighborAllgather(data.data, all)) }
    }

    /// As [`neighbor_all_gather`](Self::neighbor_all_gather), with a block of `data` for each neighbour.
    pub fn neighbor_all_to_all<T>(
        &self,
        data: &(impl Contiguous<Scalar = T> + ?Sized),
        into: &mut (impl BufferMut<Scalar = T> + Contiguous + ?Sized),
    ) -> Result<()> {
        let (data, into, (sources, destinations)) = (data.view()?, into.view_mut()?, self.degrees()?);
        let data = blocks(data, Some(destinations), data.len / destinations.max(1))?;
        let into = blocks(into, Some(sources), into.len / sources.max(1))?;
        // SAFETY: the buffers are borrowed, and their lengths are checked.
        unsafe { self.run(Collective::NeighborAlltoall(data, into)) }
    }

    fn degrees(&self) -> Result<(usize, usize)> {
        let (sources, destinations) = call(|rt| rt.comms.get(self.handle)?.neighbors())?;
        Ok((sources.len(), destinations.len()))
    }
}

impl<const N: usize> Grid<N> {
    /// Where `rank` is.
    pub fn coordinates(&self, rank: usize) -> Result<[usize; N]> {
        let found: Vec<_> = self.ask(|cart| Ok(cart.coords(narrow(rank))?.collect()))?;
        Ok(std::array::from_fn(|axis| found[axis] as usize))
    }

    /// The rank at `coordinates`, which wrap around on periodic axes.
    pub fn rank_at(&self, coordinates: [i32; N]) -> Result<usize> {
        Ok(self.ask(|cart| cart.rank(&coordinates))? as usize)
    }

    /// The source and the destination when every rank sends `distance` along `axis`. Past an edge is nobody.
    pub fn shift(&self, axis: usize, distance: i32) -> Result<(Option<usize>, Option<usize>)> {
        let ranks = self.ask(|cart| cart.shift(narrow(self.rank()), narrow(axis), distance))?;
        Ok(ranks.map(|rank| usize::try_from(rank).ok()).into())
    }

    /// A communicator of the ranks whose coordinates differ only on the axes that `remain`, such as a row.
    pub fn slice(&self, remain: [bool; N]) -> Result<Comm> {
        self.derive_for_all(|rt| rt.comms.get(self.handle)?.cart_sub(&remain))
    }

    fn ask<T>(&self, question: impl FnOnce(&Cart) -> ferry_runtime::Result<T>) -> Result<T> {
        call(|rt| question(rt.comms.get(self.handle)?.cart()?))
    }
}

impl<const N: usize> Deref for Grid<N> {
    type Target = Comm;

    fn deref(&self) -> &Comm {
        &self.0
    }
}
