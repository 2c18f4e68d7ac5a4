//! Virtual topologies. Ranks are never reordered, which the standard allows.

mod cart;
mod dims;
mod distributed;
mod graph;
mod neighborhood;

use std::rc::Rc;

pub use cart::{Axis, Cart};
pub use dims::dims_create;
pub use distributed::{DistGraph, Edge};
pub use graph::Graph;
pub(crate) use neighborhood::{Neighborhood, Neighbors};

use super::Comm;
use super::registry::handle_or_null;
use crate::error::{Result, bail};
use crate::handle::Handle;

/// How the ranks of a communicator are connected.
#[allow(missing_docs)]
pub enum Topology {
    Cart(Cart),
    Graph(Graph),
    DistGraph(DistGraph),
}

impl Comm {
    /// `MPI_Topo_test`.
    pub fn topology(&self) -> Option<&Topology> {
        self.topology.as_deref()
    }

    /// Its Cartesian topology.
    pub fn cart(&self) -> Result<&Cart> {
        let Some(Topology::Cart(cart)) = self.topology() else {
            bail!(Topology, "the communicator has no Cartesian topology");
        };
        Ok(cart)
    }

    /// Its graph topology.
    pub fn graph(&self) -> Result<&Graph> {
        let Some(Topology::Graph(graph)) = self.topology() else {
            bail!(Topology, "the communicator has no graph topology");
        };
        Ok(graph)
    }

    /// Its distributed-graph topology.
    pub fn dist_graph(&self) -> Result<&DistGraph> {
        let Some(Topology::DistGraph(graph)) = self.topology() else {
            bail!(Topology, "the communicator has no distributed-graph topology");
        };
        Ok(graph)
    }

    /// This rank's sources and destinations, in the order of the neighbourhood collectives' blocks.
    /// In a grid, each axis gives the rank below and then the rank above, or `PROC_NULL`.
    pub fn neighbors(&self) -> Result<(Vec<i32>, Vec<i32>)> {
        let ranks = |edges: &[Edge]| edges.iter().map(|edge| edge.rank).collect();
        let both = match self.topology() {
            Some(Topology::Cart(cart)) => cart.neighbors(self.rank()),
            Some(Topology::Graph(graph)) => graph.neighbors(self.rank())?.to_vec(),
            Some(Topology::DistGraph(graph)) => {
                return Ok((ranks(&graph.sources), ranks(&graph.destinations)));
            }
            None => bail!(Topology, "the communicator has no topology"),
        };
        Ok((both.clone(), both))
    }

    /// `MPI_Cart_map`. A grid with a side of 0 has a place for nobody.
    pub fn cart_map(&self, axes: Vec<(i32, bool)>) -> Result<Option<i32>> {
        match axes.iter().map(|&(extent, _)| extent).min() {
            Some(0) => Ok(None),
            _ => self.map(Cart::new(axes)?.size()),
        }
    }

    /// `MPI_Graph_map`: this process's rank in a topology of `nodes`.
    pub fn map(&self, nodes: i32) -> Result<Option<i32>> {
        if nodes > self.size() {
            bail!(Arg, "the topology has {nodes} processes, but the communicator has only {}", self.size());
        }
        Ok(Some(self.rank()).filter(|&rank| rank < nodes))
    }

    /// Lays `topology` over the first `nodes` ranks.
    fn create_topology(&self, nodes: i32, topology: Topology) -> Result<Handle<Self>> {
        self.check_intra().and(self.map(nodes))?;
        let group = if nodes == self.size() { self.group().clone() } else { self.group().select(0..nodes) };
        with_topology(self.restrict(group)?, topology)
    }
}

fn with_topology(comm: Option<Comm>, topology: Topology) -> Result<Handle<Comm>> {
    handle_or_null(comm.map(|comm| Comm { topology: Some(Rc::new(topology)), ..comm }))
}
