//! The component for several hosts: each host's ranks work through one leader, so that data crosses
//! the network once for each host and not once for each rank.

mod local;

use std::borrow::Cow;
use std::collections::HashMap;
use std::ffi::CStr;
use std::sync::Arc;

use ferry_core::coll::{Call, Coll, Kind, Members, Module, Span, Start, Verdict};
use ferry_core::{Component, Error, Host, Param, Sleep};

use self::local::{Local, over_messages};
use crate::algorithms::allgather::allgather;
use crate::algorithms::barrier::barrier;
use crate::algorithms::bcast::bcast;
use crate::algorithms::reduce::{allreduce, reduce};
use crate::board::{Lanes, PARAMS, Resources};
use crate::parts::Parts;
use crate::shm::may_share;
use crate::staging::{Landing, packed_input};
use crate::team::Team;

/// The `hier` component.
pub struct Hier(Arc<Resources>);

impl Component for Hier {
    const NAME: &'static CStr = c"hier";
    const ABOUT: &'static CStr = c"Collectives in two levels: within each host, and between hosts";
    const PRIORITY: i32 = 40;
    const ALIASES: &'static CStr = c"han";
    const PARAMS: &'static [Param] = PARAMS;

    fn open(host: Host) -> Result<Self, Error> {
        Ok(Self(Resources::new(host, local::LANES)))
    }
}

impl Coll for Hier {
    type Module = Hosts;

    fn attach(&mut self, members: &Members<'_>) -> Option<Hosts> {
        let host = self.0.host;
        let hosts = members.peers.iter().map(|&peer| host.peer(peer).placement.host);
        let first = hosts.clone().next();
        if members.is_inter() || hosts.clone().all(|other| Some(other) == first) {
            return None;
        }
        let (mut numbers, mut leaders, mut host_of) = (HashMap::new(), Vec::new(), Vec::new());
        for (rank, host) in (0..).zip(hosts) {
            host_of.push(*numbers.entry(host).or_insert_with(|| {
                leaders.push(rank);
                leaders.len() as u32 - 1
            }));
        }
        (leaders.len() < members.size).then(|| {
            let mates = (0..).zip(&host_of).filter(|&(_, host)| *host == host_of[members.rank]);
            let mates = Vec::from_iter(mates.map(|(rank, _)| rank));
            let peers = mates.iter().map(|&rank| members.peers[rank as usize]);
            let lanes = may_share(host, members, peers).then(|| Lanes::new(&self.0, members));
            Hosts { leaders, mates, scattered: (!host_of.is_sorted()).then_some(host_of), lanes }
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
    /// Those of this host's ranks, if they may share memory.
    lanes: Option<Lanes<{ local::LANES }>>,
}

impl Module for Hosts {
    const SURVIVES: bool = true;

    fn start<'c>(&'c self, call: &'c Call) -> Start<'c> {
        let suits = match call.kind() {
            Kind::Barrier | Kind::Bcast => true,
            Kind::Reduce | Kind::Allreduce => self.scattered.is_none() || call.is_commutative(),
            Kind::Allgather | Kind::Allgatherv => self.scattered.is_none(),
            _ => false,
        };
        if suits { call.schedule(self.run(call)) } else { Start::Now(Verdict::Declined) }
    }

    fn arm(&self, call: &Call, sleep: &mut Sleep) -> bool {
        self.lanes.as_ref().is_none_or(|lanes| lanes.arm(call, sleep))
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
        let (mates, leader) =
            (Team::listed(call, &self.mates, place(call.rank())), place(leaders[host] as usize));
        let across = &(mates.rank == leader).then(|| Team::listed(call, &leaders, host));
        let local = Local::new(mates, leader, self.lanes.as_ref()).await;

        match call.kind() {
            Kind::Barrier => {
                local.arrive().await;
                if let Some(across) = across {
                    over_messages(call, barrier(across, None)).await;
                }
                local.release().await;
            }
            Kind::Bcast => {
                if let Some(across) = across {
                    over_messages(call, bcast(across, None, call.output().get(0), root_host)).await;
                }
                local.bcast(call.output().get(0)).await;
            }
            Kind::Reduce => {
                let (input, out) = (packed_input(call), Landing::new(call));
                let subtotal = across.map_or(Span::EMPTY, |_| call.scratch(input.len()));
                local.reduce(subtotal, input).await;
                if let Some(across) = across {
                    over_messages(call, reduce(across, None, out.span, subtotal.read_only(), root_host))
                        .await;
                }
                out.deliver();
            }
            Kind::Allreduce => {
                let (input, out) = (packed_input(call), Landing::new(call));
                local.reduce(out.span, input).await;
                if let Some(across) = across {
                    over_messages(call, allreduce(across, None, out.span, out.span.read_only())).await;
                }
                local.bcast(out.span.into()).await;
                out.deliver();
            }
            _ => {
                let (out, parts) = (Landing::new(call), Parts::of(call.output()));
                local.gather(&|mate| out.span.slice(parts.get(self.mates[mate] as usize))).await;
                if let Some(across) = across {
                    let firsts = self.leaders.iter().map(|&rank| rank as usize).chain([call.size()]);
                    let by_host = Parts::Listed(firsts.map(|rank| parts.run(0..rank).end).collect());
                    over_messages(call, allgather(across, None, out.span, &by_host, across.rank)).await;
                }
                local.bcast(out.span.into()).await;
                out.deliver();
            }
        }
        Verdict::Done
    }
}
