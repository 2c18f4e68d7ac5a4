//! Virtual topologies.

use super::prelude::*;

pub fn topo_test(comm: &Comm, kind: Out<i32>) -> Result<()> {
    kind.set(match comm.topology() {
        Some(Topology::Cart(_)) => constants::CART,
        Some(Topology::Graph(_)) => constants::GRAPH,
        Some(Topology::DistGraph(_)) => constants::DIST_GRAPH,
        None => UNDEFINED,
    })
}

pub fn dims_create(nodes: i32, dims: &mut [i32]) -> Result<()> {
    ferry_runtime::dims_create(nodes, dims)
}

pub fn cart_create(
    comm: &Comm,
    dims: Array<i32>,
    periods: Array<bool>,
    _reorder: bool,
    new: NewComm,
) -> Result<()> {
    new.set(comm.cart_create(Cart::new(dims.iter().zip(periods.iter()))?)?)
}

pub fn cart_map(comm: &Comm, dims: Array<i32>, periods: Array<bool>, rank: Out<i32>) -> Result<()> {
    rank.set(comm.cart_map(dims.iter().zip(periods.iter()).collect())?.unwrap_or(UNDEFINED))
}

pub unsafe fn cart_sub(comm: &Comm, remain: ArrayStart<bool>, new: NewComm) -> Result<()> {
    new.set(comm.cart_sub(&remain.read(comm.cart()?.axes().len())?)?)
}

pub fn cartdim_get(comm: &Comm, ndims: Out<i32>) -> Result<()> {
    ndims.set(comm.cart()?.axes().len() as i32)
}

pub fn cart_get(
    comm: &Comm,
    dims: OutArray<i32>,
    periods: OutArray<bool>,
    coords: OutArray<i32>,
) -> Result<()> {
    let cart = comm.cart()?;
    dims.set(cart.axes().iter().map(|axis| axis.extent))?;
    periods.set(cart.axes().iter().map(|axis| axis.periodic))?;
    coords.set(cart.coords(comm.rank())?)
}

pub fn cart_coords(comm: &Comm, rank: i32, coords: OutArray<i32>) -> Result<()> {
    coords.set(comm.cart()?.coords(rank)?)
}

pub unsafe fn cart_rank(comm: &Comm, coords: ArrayStart<i32>, rank: Out<i32>) -> Result<()> {
    let cart = comm.cart()?;
    rank.set(cart.rank(&coords.read(cart.axes().len())?)?)
}

pub fn cart_shift(
    comm: &Comm,
    direction: i32,
    distance: i32,
    source: Out<i32>,
    destination: Out<i32>,
) -> Result<()> {
    let [from, to] = comm.cart()?.shift(comm.rank(), direction, distance)?;
    source.set(from).and(destination.set(to))
}

pub unsafe fn graph_create(
    comm: &Comm,
    index: Vec<i32>,
    edges: ArrayStart<i32>,
    _reorder: bool,
    new: NewComm,
) -> Result<()> {
    new.set(comm.graph_create(Graph::new(index, |count| edges.read(count))?)?)
}

pub unsafe fn graph_map(comm: &Comm, index: Vec<i32>, edges: ArrayStart<i32>, rank: Out<i32>) -> Result<()> {
    let graph = Graph::new(index, |count| edges.read(count))?;
    rank.set(comm.map(graph.index().len() as i32)?.unwrap_or(UNDEFINED))
}

pub fn graphdims_get(comm: &Comm, nodes: Out<i32>, edges: Out<i32>) -> Result<()> {
    nodes.set(comm.graph()?.index().len() as i32).and(edges.set(comm.graph()?.edges().len() as i32))
}

pub fn graph_get(comm: &Comm, index: OutArray<i32>, edges: OutArray<i32>) -> Result<()> {
    index.set(comm.graph()?.index().iter().copied())?;
    edges.set(comm.graph()?.edges().iter().copied())
}

pub fn graph_neighbors_count(comm: &Comm, rank: i32, count: Out<i32>) -> Result<()> {
    count.set(comm.graph()?.neighbors(rank)?.len() as i32)
}

pub fn graph_neighbors(comm: &Comm, rank: i32, out: OutArray<i32>) -> Result<()> {
    out.set(comm.graph()?.neighbors(rank)?.iter().copied())
}

pub unsafe fn dist_graph_create_adjacent(
    comm: &Comm,
    sources: Vec<i32>,
    in_weights: ArrayStart<i32>,
    destinations: Vec<i32>,
    out_weights: ArrayStart<i32>,
    info: &Info,
    _reorder: bool,
    new: NewComm,
) -> Result<()> {
    let graph = DistGraph {
        sources: read_edges(sources, in_weights)?,
        destinations: read_edges(destinations, out_weights)?,
        weighted: is_weighted(in_weights.address()) || is_weighted(out_weights.address()),
    };
    new.set(comm.dist_graph_create_adjacent(graph, info)?)
}

pub unsafe fn dist_graph_create(
    comm: &Comm,
    sources: &[i32],
    degrees: &[i32],
    destinations: ArrayStart<i32>,
    weights: ArrayStart<i32>,
    info: &Info,
    _reorder: bool,
    new: NewComm,
) -> Result<()> {
    let edges = Edge::with_sources(sources, degrees, |count| read_edges(destinations.read(count)?, weights))?;
    new.set(comm.dist_graph_create(&edges, is_weighted(weights.address()), info)?)
}

pub fn dist_graph_neighbors_count(
    comm: &Comm,
    indegree: Out<i64>,
    outdegree: Out<i64>,
    weighted: Out<bool>,
) -> Result<()> {
    let graph = comm.dist_graph()?;
    indegree.set(graph.sources.len() as i64)?;
    outdegree.set(graph.destinations.len() as i64)?;
    weighted.set(graph.weighted)
}

pub unsafe fn dist_graph_neighbors(
    comm: &Comm,
    sources: OutArray<i32>,
    in_weights: OutArrayStart<i32>,
    destinations: OutArray<i32>,
    out_weights: OutArrayStart<i32>,
) -> Result<()> {
    let graph = comm.dist_graph()?;
    for (edges, ranks, weights) in
        [(&graph.sources, sources, in_weights), (&graph.destinations, destinations, out_weights)]
    {
        ranks.set(edges.iter().map(|edge| edge.rank))?;
        if graph.weighted && ![constants::UNWEIGHTED, constants::WEIGHTS_EMPTY].contains(&weights.address()) {
            weights.with_len(ranks.room().min(edges.len()))?.set(edges.iter().map(|edge| edge.weight))?;
        }
    }
    Ok(())
}

fn is_weighted(weights: usize) -> bool {
    weights != constants::UNWEIGHTED
}

unsafe fn read_edges(ranks: Vec<i32>, weights: ArrayStart<i32>) -> Result<Vec<Edge>> {
    let weights = match weights.address() {
        constants::UNWEIGHTED => vec![1; ranks.len()],
        constants::WEIGHTS_EMPTY if !ranks.is_empty() => {
            return Err(Error::new(
                ErrorClass::Arg,
                "the weights are MPI_WEIGHTS_EMPTY, but there are edges",
            ));
        }
        _ => weights.read(ranks.len())?,
    };
    Ok(ranks.into_iter().zip(weights).map(|(rank, weight)| Edge { rank, weight }).collect())
}
