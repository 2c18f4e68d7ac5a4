//! What one rank sends and receives in a collective call on an intracommunicator.

use crate::coll::{Collective, IN_PLACE, Reduce, Spread};
use crate::comm::Comm;
use crate::constants::PROC_NULL;
use crate::datatype::{Data, Datatypes};
use crate::error::Result;

/// Some data, and the rank that it goes to or comes from.
pub(super) type Block = (i32, Data);

#[derive(Default)]
pub(super) struct Blocks {
    pub sends: Vec<Block>,
    pub receives: Vec<Block>,
    /// Whether the sends are read from the memory of the receives.
    pub in_place: bool,
    /// Whether each pair of ranks has a length of its own. If not, all blocks of all ranks are alike.
    pub pairwise: bool,
}

impl Blocks {
    /// # Safety
    /// The call's arrays are valid.
    pub unsafe fn of(types: &Datatypes, comm: &Comm, collective: Collective<'_>) -> Result<Self> {
        let (me, everyone) = (comm.rank(), || Vec::from_iter(0..comm.size()));
        // SAFETY: the caller's promise.
        let spread = |spread, ranks: Vec<i32>| unsafe { cut(types, spread, ranks) };
        let to_each = |data, ranks: Vec<i32>| ranks.into_iter().map(|rank| (rank, data)).collect::<Vec<_>>();
        let is_even = |spread| matches!(spread, Spread::Even(_));
        // The one block of a leaf and the many of a root, whose own is left out if it is in place.
        let rooted = |one: Data, many, root| -> Result<_> {
            let mut many = if me == root { spread(many, everyone())? } else { Vec::new() };
            let in_place = me == root && one.base == IN_PLACE;
            many.retain(|&(rank, _)| !(in_place && rank == me));
            Ok((if in_place { Vec::new() } else { vec![(root, one)] }, many))
        };
        let reduction = |Reduce { send, recv, .. }, has_result: bool| {
            let base = if send == IN_PLACE { recv.base } else { send.cast_mut() };
            let receives = Vec::from_iter(has_result.then_some((me, recv)));
            Self {
                sends: vec![(me, Data { base, ..recv })],
                receives,
                in_place: send == IN_PLACE,
                pairwise: false,
            }
        };
        let apart = |(sends, receives), pairwise| Self { sends, receives, in_place: false, pairwise };

        let mut blocks = match collective {
            Collective::Barrier => Self::default(),
            Collective::Bcast(data, root) if me == root => apart((vec![(root, data)], Vec::new()), false),
            Collective::Bcast(data, root) => apart((Vec::new(), vec![(root, data)]), false),
            Collective::Gather(one, many, root) => apart(rooted(one, many, root)?, !is_even(many)),
            Collective::Scatter(many, one, root) => {
                let (one_block, many_blocks) = rooted(one, many, root)?;
                apart((many_blocks, one_block), !is_even(many))
            }
            Collective::Allgather(one, many) => {
                let (receives, in_place) = (spread(many, everyone())?, one.base == IN_PLACE);
                let sends = to_each(if in_place { receives[me as usize].1 } else { one }, everyone());
                Self { sends, receives, in_place, pairwise: !is_even(many) }
            }
            Collective::Alltoall(send, receive) => {
                let in_place = send.is_in_place();
                let sends = spread(if in_place { receive } else { send }, everyone())?;
                Self { sends, receives: spread(receive, everyone())?, in_place, pairwise: !is_even(receive) }
            }
            Collective::Reduce(reduce, root) => reduction(reduce, me == root),
            Collective::Allreduce(reduce) | Collective::Scan(reduce) => reduction(reduce, true),
            Collective::Exscan(reduce) => reduction(reduce, me != 0),
            Collective::ReduceScatter(reduce, counts) => {
                let (whole, size) = (reduction(reduce, true), comm.size() as usize);
                // SAFETY: the caller's promise.
                let each = counts
                    .map_or(Ok(vec![reduce.recv.count; size]), |counts| unsafe { counts.read(size) })?;
                let starts: Vec<_> =
                    each.iter().scan(0, |end, count| Some(std::mem::replace(end, *end + count))).collect();
                let (Data { base, datatype, .. }, counts) = (whole.sends[0].1, (&each[..], &starts[..]));
                // SAFETY: slices check their own lengths.
                let sends =
                    unsafe { cut(types, Spread::Varying(base, &counts.0, &counts.1, datatype), everyone()) }?;
                let receives = to_each(Data { count: each[me as usize], ..reduce.recv }, everyone());
                Self { sends, receives, pairwise: true, ..whole }
            }
            Collective::NeighborAllgather(one, many) => {
                let (sources, destinations) = comm.neighbors()?;
                apart((to_each(one, destinations), spread(many, sources)?), true)
            }
            Collective::NeighborAlltoall(send, receive) => {
                let (sources, destinations) = comm.neighbors()?;
                apart((spread(send, destinations)?, spread(receive, sources)?), true)
            }
        };
        for side in [&mut blocks.sends, &mut blocks.receives] {
            side.retain(|&(rank, _)| rank != PROC_NULL);
        }
        Ok(blocks)
    }
}

/// A block for each of `ranks`.
unsafe fn cut(types: &Datatypes, spread: Spread<'_>, ranks: Vec<i32>) -> Result<Vec<Block>> {
    let len = ranks.len();
    let at = |base: *const u8, bytes: i64| base.cast_mut().wrapping_offset(bytes as isize);
    let extent = |datatype| types.get(datatype).map(|datatype| datatype.extent() as i64);
    // SAFETY: the caller's promise.
    let blocks: Vec<Data> = unsafe {
        match spread {
            Spread::Even(data) => {
                let step = extent(data.datatype)?.wrapping_mul(data.count);
                (0..len as i64)
                    .map(|index| Data { base: at(data.base, step.wrapping_mul(index)), ..data })
                    .collect()
            }
            Spread::Varying(base, counts, starts, datatype) => {
                let (extent, places) =
                    (extent(datatype)?, counts.read(len)?.into_iter().zip(starts.read(len)?));
                places
                    .map(|(count, start)| Data {
                        base: at(base, start.wrapping_mul(extent)),
                        count,
                        datatype,
                    })
                    .collect()
            }
            Spread::Mixed(base, counts, starts, datatypes) => {
                let places = counts.read(len)?.into_iter().zip(starts.read(len)?).zip(datatypes.read(len)?);
                places
                    .map(|((count, start), datatype)| Data { base: at(base, start), count, datatype })
                    .collect()
            }
        }
    };
    Ok(ranks.into_iter().zip(blocks).collect())
}
