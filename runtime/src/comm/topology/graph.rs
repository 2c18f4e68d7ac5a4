//! Graphs that every process knows in full.

use super::Topology;
use crate::comm::Comm;
use crate::error::{Result, bail};
use crate::handle::Handle;

/// A graph in the standard's form.
pub struct Graph {
    index: Vec<i32>,
    edges: Vec<i32>,
}

impl Graph {
    /// The graph whose `index` holds running totals of degrees. `edges` is asked for that many.
    pub fn new(index: Vec<i32>, edges: impl FnOnce(usize) -> Result<Vec<i32>>) -> Result<Self> {
        if !std::iter::once(&0).chain(&index).is_sorted() {
            bail!(Arg, "the graph's index holds running totals, so it cannot be negative or decrease");
        }
        let edges = edges(index.last().map_or(0, |&total| total as usize))?;
        if let Some(node) = edges.iter().find(|&&node| node as usize >= index.len()) {
            bail!(Rank, "an edge leads to node {node}, but the graph has {} nodes", index.len());
        }
        Ok(Self { index, edges })
    }

    /// For each node, the number of edges that it and those before it have.
    pub fn index(&self) -> &[i32] {
        &self.index
    }

    /// The neighbours of each node in turn.
    pub fn edges(&self) -> &[i32] {
        &self.edges
    }

    /// `MPI_Graph_neighbors`.
    pub fn neighbors(&self, rank: i32) -> Result<&[i32]> {
        let Some(&end) = self.index.get(rank as usize) else {
            bail!(Rank, "there is no rank {rank} in a graph of {}", self.index.len());
        };
        let start = self.index[..rank as usize].last().map_or(0, |&start| start as usize);
        Ok(&self.edges[start..end as usize])
    }
}

impl Comm {
    /// `MPI_Graph_create`.
    pub fn graph_create(&self, graph: Graph) -> Result<Handle<Comm>> {
        self.create_topology(graph.index.len() as i32, Topology::Graph(graph))
    }
}
