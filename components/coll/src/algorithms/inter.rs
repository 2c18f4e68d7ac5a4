//! Collectives on intercommunicators. Most cross between the groups only at their ranks 0, the leaders.

use ferry_core::coll::{Call, Kind, Span};

use super::alltoall::{WINDOW, exchange};
use super::barrier::{arrive, release};
use super::bcast::bcast;
use super::gather::{linear_gather, linear_scatter};
use super::reduce::reduce;
use crate::parts::Parts;
use crate::staging::{Landing, packed_input};
use crate::team::Team;

/// Whether `kind` is defined on intercommunicators.
pub fn is_defined(kind: Kind) -> bool {
    !matches!(kind, Kind::Scan | Kind::Exscan | Kind::Neighbor)
}

pub async fn run(call: &Call) {
    let (local, remote) = (&Team::local(call), &Team::remote(call));
    let (is_root, is_leader) = (call.root() == call.rank(), call.rank() == 0);
    match call.kind() {
        Kind::Barrier => {
            arrive(local).await;
            if is_leader {
                remote.send(0, Span::EMPTY);
                remote.recv(0, Span::EMPTY);
                call.settle().await;
            }
            release(local).await;
        }
        Kind::Bcast if is_root => remote.send_any(0, call.input().get(0)),
        Kind::Bcast => {
            if is_leader {
                remote.recv_any(call.root() - call.size(), call.output().get(0));
                call.settle().await;
            }
            bcast(local, None, call.output().get(0), 0).await;
        }
        Kind::Gather | Kind::Gatherv => linear_gather(remote).await,
        Kind::Scatter | Kind::Scatterv => linear_scatter(remote).await,
        Kind::Allgather | Kind::Allgatherv => {
            let (out, parts) = (Landing::new(call), Parts::of(call.output()));
            remote.send_any(0, call.input().get(0));
            if is_leader {
                (0..remote.size).for_each(|rank| remote.recv_any(rank, out.span.slice(parts.get(rank))));
            }
            call.settle().await;
            bcast(local, None, out.span.into(), 0).await;
            out.deliver();
        }
        Kind::Alltoall | Kind::Alltoallv => exchange(remote, WINDOW).await,
        Kind::Reduce if is_root => _ = remote.recv(0, call.output().get(0)),
        Kind::Reduce => {
            let ours = reduce_at_leader(local).await;
            if is_leader {
                remote.send(call.root() - call.size(), ours);
            }
        }
        Kind::Allreduce => {
            let ours = reduce_at_leader(local).await;
            if is_leader {
                remote.recv(0, call.output().get(0));
                remote.send(0, ours);
                call.settle().await;
            }
            bcast(local, None, call.output().get(0), 0).await;
        }
        Kind::ReduceScatter => {
            let ours = reduce_at_leader(local).await;
            if !is_leader {
                return local.recv_any(0, call.output().get(0));
            }
            let (theirs, parts) = (call.scratch(ours.len()), Parts::of(call.input()));
            remote.recv_any(0, theirs);
            remote.send_any(0, ours);
            call.settle().await;
            (1..local.size).for_each(|rank| local.send_any(rank, theirs.slice(parts.get(rank))));
            call.copy(call.output().get(0), theirs.slice(parts.get(0)));
        }
        Kind::Scan | Kind::Exscan | Kind::Neighbor => unreachable!("declined as not defined"),
    }
}

/// The reduction of the group's inputs at its leader, and nothing elsewhere.
async fn reduce_at_leader<'c>(local: &Team<'c>) -> Span<'c> {
    let input = packed_input(local.call);
    let out = local.call.scratch(if local.rank == 0 { input.len() } else { 0 });
    reduce(local, None, out, input, 0).await;
    out
}
