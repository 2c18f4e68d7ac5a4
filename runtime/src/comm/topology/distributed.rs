//! Graphs of which each process knows only its own edges.

use super::{Topology, with_topology};
use crate::comm::Comm;
use crate::error::{Result, bail};
use crate::handle::Handle;
use crate::info::Info;

/// One process's part of a directed graph.
pub struct DistGraph {
    /// The edges that lead here.
    pub sources: Vec<Edge>,
    /// The edges that lead away.
    pub destinations: Vec<Edge>,
    /// Whether the weights mean anything.
    pub weighted: bool,
}

/// An edge, seen from one end.
#[derive(Clone, Copy, Debug)]
pub struct Edge {
    /// The other end.
    pub rank: i32,
    /// Its weight.
    pub weight: i32,
}

impl Comm {
    /// `MPI_Dist_graph_create_adjacent`.
    pub fn dist_graph_create_adjacent(&self, graph: DistGraph, info: &Info) -> Result<Handle<Comm>> {
        self.check_intra()?;
        graph.sources.iter().chain(&graph.destinations).try_for_each(|edge| edge.check(self))?;
        let made = self.restrict(self.group().clone())?.map(|made| made.with_info(info));
        with_topology(made, Topology::DistGraph(graph))
    }

    /// `MPI_Dist_graph_create`, given any of the graph's edges, each with its source.
    pub fn dist_graph_create(
        &self,
        edges: &[(i32, Edge)],
        weighted: bool,
        info: &Info,
    ) -> Result<Handle<Comm>> {
        self.check_intra()?;
        // For each end of an edge: that rank, whether the edge leaves it, the other end, the weight.
        let mut ends = Vec::with_capacity(2 * edges.len());
        for &(source, edge) in edges {
            self.group().member(source)?;
            edge.check(self)?;
            let both = [[source, 1, edge.rank, edge.weight], [edge.rank, 0, source, edge.weight]];
            ends.extend(both.map(|end| end.map(i64::from)));
        }
        let mut ends = self.engine.block_on(self.team()?.route(ends))?;
        // Both ends of parallel edges then list them in the same order.
        ends.sort_unstable();
        let side = |leaves| {
            let ends = ends.iter().filter(|end| end[1] == leaves);
            ends.map(|end| Edge { rank: end[2] as i32, weight: end[3] as i32 }).collect()
        };
        self.dist_graph_create_adjacent(DistGraph { sources: side(0), destinations: side(1), weighted }, info)
    }
}

impl Edge {
    /// Pairs edges with their sources, which have `degrees` each. `edges` is asked for that many in all.
    pub fn with_sources(
        sources: &[i32],
        degrees: &[i32],
        edges: impl FnOnce(usize) -> Result<Vec<Self>>,
    ) -> Result<Vec<(i32, Self)>> {
        if let Some(degree) = degrees.iter().find(|&&degree| degree < 0) {
            bail!(Arg, "the degree {degree} is negative");
        }
        let edges = edges(degrees.iter().map(|&degree| degree as usize).sum())?;
        let sources = sources
            .iter()
            .zip(degrees)
            .flat_map(|(&source, &degree)| std::iter::repeat_n(source, degree as usize));
        Ok(sources.zip(edges).collect())
    }

    fn check(&self, comm: &Comm) -> Result<()> {
        if self.weight < 0 {
            bail!(Arg, "the weight {} is negative", self.weight);
        }
        comm.group().member(self.rank).map(drop)
    }
}
