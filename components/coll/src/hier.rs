//! The component for several hosts: each host's ranks work through one leader, so that data crosses
//! the network once for each host and not once for each rank.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ffi::CStr;

use ferry_core::coll::{Call, Coll, Kind, Members, Module, Span, Start, Verdict};
use ferry_core::{Component, Error, Host};

use crate::algorithms::allgather::allgather;
use crate::algorithms::barrier::{arrive, barrier, release};
use crate::algorithms::bcast::bcast;
use crate::algorithms::reduce::{allreduce, reduce};
use crate::parts::Parts;
use crate::staging::{Landing, packed_input};
use crate::team::Team;

/// The `hier` component.
pub struct Hier(Host);

impl Component for Hier {
    const NAME: &'static CStr = c"hier";
    const ABOUT: &'static CStr = c"Collectives in two levels: within each host, and between hosts";
    const PRIORITY: i32 = 40;
    const ALIASES: &'static CStr = c"han";

    fn open(host: Host) -> Result<Self, Error> {
        Ok(Self(host))
    }
}

impl Coll for Hier {
    type Module = Hosts;

    fn attach(&mut self, members: &Members<'_>) -> Option<Hosts> {
        if members.is_inter() {
            return None;
        }
        let (mut numbers, mut leaders, mut host_of) = (HashMap::new(), Vec::new(), Vec::new());
        for (rank, &peer) in (0..).zip(members.peers) {
            host_of.push(*numbers.entry(self.0.peer(peer).placement.host).or_insert_with(|| {
                leaders.push(rank);
                leaders.len() as u32 - 1
            }));
        }
        (1 < leaders.len() && leaders.len() < members.size).then(|| Hosts {
            mates: (0..)
                .zip(&host_of)
                .filter(|&(_, host)| *host == host_of[members.rank])
                .map(|(rank, _)| rank)
                .collect(),
            leaders,
            scattered: (!host_of.is_sorted()).then_some(host_of),
        })
    }
}

/// How a communicator lies on its hosts, which are numbered in the order of their first ranks.
pub struct Hosts {
    /// The first rank on each host.
    leaders: Vec<u32>,
    /// The ranks on this host.
    mates: Vec<u32>,
    /// Each rank's host, unless each host's ranks are consecutive.
    scattered: Option<Vec<u32>>,
}

impl Module for Hosts {
    const WAITS_ONLY_FOR_TRANSFERS: bool = true;

    fn start<'c>(&'c self, call: &'c Call) -> Start<'c> {
        let suits = match call.kind() {
            Kind::Barrier | Kind::Bcast => true,
            Kind::Reduce | Kind::Allreduce => self.scattered.is_none() || call.is_commutative(),
            Kind::Allgather | Kind::Allgatherv => self.scattered.is_none(),
            _ => false,
        };
        if suits { call.schedule(self.run(call)) } else { Start::Now(Verdict::Declined) }
    }
}

impl Hosts {
    fn host_of(&self, rank: usize) -> usize {
        match &self.scattered {
            Some(hosts) => hosts[rank] as usize,
            None => self.leaders.partition_point(|&first| first as usize <= rank) - 1,
        }
    }

    async fn run(&self, call: &Call) -> Verdict {
        // A root leads its host, which saves a hop.
        let mut leaders = Cow::from(&self.leaders);
        let root_host = self.host_of(call.root());
        if matches!(call.kind(), Kind::Bcast | Kind::Reduce) && leaders[root_host] as usize != call.root() {
            leaders.to_mut()[root_host] = call.root() as u32;
        }
        let host = self.host_of(call.rank());
        let place = |rank: usize| self.mates.partition_point(|&mate| (mate as usize) < rank);
        let (local, leader) =
            (&Team::listed(call, &self.mates, place(call.rank())), place(leaders[host] as usize));
        let across = (local.rank == leader).then(|| Team::listed(call, &leaders, host));

        match call.kind() {
            Kind::Barrier => {
                arrive(local).await;
                if let Some(across) = &across {
                    barrier(across, None).await;
                }
                release(local).await;
            }
            Kind::Bcast => {
                if let Some(across) = &across {
                    bcast(across, None, call.output().get(0), root_host).await;
                }
                bcast(local, None, call.output().get(0), leader).await;
            }
            Kind::Reduce => {
                let (input, out) = (packed_input(call), Landing::new(call));
                let subtotal = across.map_or(Span::EMPTY, |_| call.scratch(input.len()));
                reduce(local, None, subtotal, input, leader).await;
                if let Some(across) = &across {
                    reduce(across, None, out.span, subtotal.read_only(), root_host).await;
                }
                out.deliver();
            }
            Kind::Allreduce => {
                let (input, out) = (packed_input(call), Landing::new(call));
                reduce(local, None, out.span, input, leader).await;
                if let Some(across) = &across {
                    allreduce(across, None, out.span, out.span.read_only()).await;
                }
                bcast(local, None, out.span.into(), leader).await;
                out.deliver();
            }
            _ => self.allgather(local, across.as_ref()).await,
        }
        Verdict::Done
    }

    async fn allgather<'c>(&self, local: &Team<'c>, across: Option<&Team<'c>>) {
        let call = local.call;
        let (out, parts) = (Landing::new(call), Parts::of(call.output()));
        let block = |mate: usize| out.span.slice(parts.get(self.mates[mate] as usize));
        if let Some(across) = across {
            (1..local.size).for_each(|mate| local.recv_any(mate, block(mate)));
            local.copy(block(0), call.input().get(0));
            local.settle().await;
            let firsts = self.leaders.iter().map(|&rank| rank as usize).chain([call.size()]);
            let by_host = Parts::Listed(firsts.map(|rank| parts.run(0..rank).end).collect());
            allgather(across, None, out.span, &by_host, across.rank).await;
        } else {
            local.send_any(0, call.input().get(0));
            local.settle().await;
        }
        bcast(local, None, out.span.into(), 0).await;
        out.deliver();
    }
}
