//! Virtual topologies.

use super::communicators::made;
use super::prelude::*;

pub fn topo_test(rt: &Runtime, comm: Handle<Comm>, kind: Out<i32>) -> Result<()> {
    kind.set(match rt.comm(comm)?.topology() {
        Some(Topology::Cart(_)) => constants::CART,
        Some(Topology::Graph(_)) => constants::GRAPH,
        Some(Topology::DistGraph(_)) => constants::DIST_GRAPH,
        None => UNDEFINED,
    })
}

pub fn dims_create(nodes: i32, _ndims: i32, dims: &mut [i32]) -> Result<()> {
    ferry_runtime::dims_create(nodes, dims)
}

pub fn cart_create(
    rt: &Runtime,
    comm: Handle<Comm>,
    _ndims: i32,
    dims: Array<i32>,
    periods: Array<bool>,
    _reorder: bool,
    new: NewComm,
) -> Result<()> {
    made(Cart::new(dims.iter().zip(periods.iter())).and_then(|cart| rt.cart_create(comm, cart)), new)
}

pub fn cart_map(
    rt: &Runtime,
    comm: Handle<Comm>,
    _ndims: i32,
    dims: Array<i32>,
    periods: Array<bool>,
    rank: Out<i32>,
) -> Result<()> {
    rank.set(rt.comm(comm)?.cart_map(dims.iter().zip(periods.iter()).collect())?.unwrap_or(UNDEFINED))
}

pub unsafe fn cart_sub(
    rt: &Runtime,
    comm: Handle<Comm>,
    remain: ArrayStart<bool>,
    new: NewComm,
) -> Result<()> {
    made(rt.cart_sub(comm, &remain.read(rt.comm(comm)?.cart()?.axes().len())?), new)
}

pub fn cartdim_get(rt: &Runtime, comm: Handle<Comm>, ndims: Out<i32>) -> Result<()> {
    ndims.set(rt.comm(comm)?.cart()?.axes().len() as i32)
}

pub fn cart_get(
    rt: &Runtime,
    comm: Handle<Comm>,
    _room: i32,
    dims: OutArray<i32>,
    periods: OutArray<bool>,
    coords: OutArray<i32>,
) -> Result<()> {
    let comm = rt.comm(comm)?;
    let cart = comm.cart()?;
    dims.set(cart.axes().iter().map(|axis| axis.extent))?;
    periods.set(cart.axes().iter().map(|axis| axis.periodic))?;
    coords.set(cart.coords(comm.rank())?)
}

pub fn cart_coords(
    rt: &Runtime,
    comm: Handle<Comm>,
    rank: i32,
    _room: i32,
    coords: OutArray<i32>,
) -> Result<()> {
    coords.set(rt.comm(comm)?.cart()?.coords(rank)?)
}

pub unsafe fn cart_rank(
    rt: &Runtime,
    comm: Handle<Comm>,
    coords: ArrayStart<i32>,
    rank: Out<i32>,
) -> Result<()> {
    let comm = rt.comm(comm)?;
    let cart = comm.cart()?;
    rank.set(cart.rank(&coords.read(cart.axes().len())?)?)
}

pub fn cart_shift(
    rt: &Runtime,
    comm: Handle<Comm>,
    direction: i32,
    distance: i32,
    source: Out<i32>,
    destination: Out<i32>,
) -> Result<()> {
    let comm = rt.comm(comm)?;
    let [from, to] = comm.cart()?.shift(comm.rank(), direction, distance)?;
    source.set(from).and(destination.set(to))
}

pub unsafe fn graph_create(
    rt: &Runtime,
    comm: Handle<Comm>,
    _nodes: i32,
    index: Vec<i32>,
    edges: ArrayStart<i32>,
    _reorder: bool,
    new: NewComm,
) -> Result<()> {
    made(Graph::new(index, |count| edges.read(count)).and_then(|graph| rt.graph_create(comm, graph)), new)
}

pub unsafe fn graph_map(
    rt: &Runtime,
    comm: Handle<Comm>,
    nodes: i32,
    index: Vec<i32>,
    edges: ArrayStart<i32>,
    rank: Out<i32>,
) -> Result<()> {
    Graph::new(index, |count| edges.read(count))?;
    rank.set(rt.comm(comm)?.map(nodes)?.unwrap_or(UNDEFINED))
}

pub fn graphdims_get(rt: &Runtime, comm: Handle<Comm>, nodes: Out<i32>, edges: Out<i32>) -> Result<()> {
    let comm = rt.comm(comm)?;
    nodes.set(comm.graph()?.index().len() as i32).and(edges.set(comm.graph()?.edges().len() as i32))
}

pub fn graph_get(
    rt: &Runtime,
    comm: Handle<Comm>,
    _index_room: i32,
    _edge_room: i32,
    index: OutArray<i32>,
    edges: OutArray<i32>,
) -> Result<()> {
    let comm = rt.comm(comm)?;
    index.set(comm.graph()?.index().iter().copied())?;
    edges.set(comm.graph()?.edges().iter().copied())
}

pub fn graph_neighbors_count(rt: &Runtime, comm: Handle<Comm>, rank: i32, count: Out<i32>) -> Result<()> {
    count.set(rt.comm(comm)?.graph()?.neighbors(rank)?.len() as i32)
}

pub fn graph_neighbors(
    rt: &Runtime,
    comm: Handle<Comm>,
    rank: i32,
    _room: i32,
    out: OutArray<i32>,
) -> Result<()> {
    out.set(rt.comm(comm)?.graph()?.neighbors(rank)?.iter().copied())
}

pub unsafe fn dist_graph_create_adjacent(
    rt: &Runtime,
    comm: Handle<Comm>,
    _indegree: i32,
    sources: Vec<i32>,
    in_weights: ArrayStart<i32>,
    _outdegree: i32,
    destinations: Vec<i32>,
    out_weights: ArrayStart<i32>,
    info: Handle<Info>,
    _reorder: bool,
    new: NewComm,
) -> Result<()> {
    let graph = DistGraph {
        sources: read_edges(sources, in_weights)?,
        destinations: read_edges(destinations, out_weights)?,
        weighted: is_weighted(in_weights.address()) || is_weighted(out_weights.address()),
    };
    made(rt.dist_graph_create_adjacent(comm, graph, &Info::hints(info)?), new)
}

pub unsafe fn dist_graph_create(
    rt: &Runtime,
    comm: Handle<Comm>,
    _n: i32,
    sources: &[i32],
    degrees: &[i32],
    destinations: ArrayStart<i32>,
    weights: ArrayStart<i32>,
    info: Handle<Info>,
    _reorder: bool,
    new: NewComm,
) -> Result<()> {
    let edges = Edge::with_sources(sources, degrees, |count| read_edges(destinations.read(count)?, weights))?;
    made(rt.dist_graph_create(comm, &edges, is_weighted(weights.address()), &Info::hints(info)?), new)
}

pub fn dist_graph_neighbors_count(
    rt: &Runtime,
    comm: Handle<Comm>,
    indegree: Out<i64>,
    outdegree: Out<i64>,
    weighted: Out<bool>,
) -> Result<()> {
    let comm = rt.comm(comm)?;
    let graph = comm.dist_graph()?;
    indegree.set(graph.sources.len() as i64)?;
    outdegree.set(graph.destinations.len() as i64)?;
    weighted.set(graph.weighted)
}

pub unsafe fn dist_graph_neighbors(
    rt: &Runtime,
    comm: Handle<Comm>,
    _in_room: i32,
    sources: OutArray<i32>,
    in_weights: OutArrayStart<i32>,
    _out_room: i32,
    destinations: OutArray<i32>,
    out_weights: OutArrayStart<i32>,
) -> Result<()> {
    let comm = rt.comm(comm)?;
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
