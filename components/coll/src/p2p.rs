//! The component that carries out every call with point-to-point messages.

use std::ffi::CStr;

use ferry_core::coll::{Call, Coll, Kind, Kinds, Members, Module, Start, Verdict};
use ferry_core::{Component, Error, Host, Param};

use crate::algorithms::{allgather, alltoall, barrier, bcast, gather, inter, reduce, scan};
use crate::parts::Parts;
use crate::rules::{self, Algorithm};
use crate::staging::{Landing, packed_input};
use crate::team::Team;

/// Declares the component with one parameter and one field for each choice of algorithm.
macro_rules! choices {
    ($($field:ident: $algorithm:ident, $name:literal, $help:literal, [$($kind:ident),*];)*) => {
        /// The `p2p` component, and its module: the algorithms that the user has forced.
        #[derive(Clone, Copy)]
        pub struct P2p { $($field: Option<rules::$algorithm>),* }

        impl P2p {
            const CHOICES: &[Param] = &[$(choice::<rules::$algorithm>($name, $help)),*];

            fn read(host: Host) -> Self {
                Self { $($field: Algorithm::forced(host, &choice::<rules::$algorithm>($name, $help))),* }
            }

            fn forced_kinds(&self) -> Kinds {
                let kinds = [$($(self.$field.map(|_| Kind::$kind)),*),*];
                kinds.into_iter().flatten().collect()
            }
        }
    };
}

choices! {
    barrier: Barrier, c"coll_p2p_barrier_algorithm", c"The algorithm for Barrier", [Barrier];
    bcast: Bcast, c"coll_p2p_bcast_algorithm", c"The algorithm for Bcast", [Bcast];
    gather: Rooted, c"coll_p2p_gather_algorithm", c"The algorithm for Gather", [Gather];
    scatter: Rooted, c"coll_p2p_scatter_algorithm", c"The algorithm for Scatter", [Scatter];
    allgather: Allgather, c"coll_p2p_allgather_algorithm", c"The algorithm for Allgather and Allgatherv",
        [Allgather, Allgatherv];
    alltoall: Alltoall, c"coll_p2p_alltoall_algorithm", c"The algorithm for Alltoall and its v and w forms",
        [Alltoall, Alltoallv];
    reduce: Reduce, c"coll_p2p_reduce_algorithm", c"The algorithm for Reduce", [Reduce];
    allreduce: Allreduce, c"coll_p2p_allreduce_algorithm", c"The algorithm for Allreduce", [Allreduce];
    reduce_scatter: ReduceScatter, c"coll_p2p_reduce_scatter_algorithm",
        c"The algorithm for Reduce_scatter and Reduce_scatter_block", [ReduceScatter];
    scan: Scan, c"coll_p2p_scan_algorithm", c"The algorithm for Scan and Exscan", [Scan, Exscan];
}

impl Component for P2p {
    const NAME: &'static CStr = c"p2p";
    const ABOUT: &'static CStr = c"Every collective, over point-to-point messages";
    const PRIORITY: i32 = 30;
    const PARAMS: &'static [Param] = Self::CHOICES;

    fn open(host: Host) -> Result<Self, Error> {
        Ok(Self::read(host))
    }
}

impl Coll for P2p {
    type Module = Self;

    fn attach(&mut self, _: &Members<'_>) -> Option<Self> {
        Some(*self)
    }

    fn forced(&self) -> Kinds {
        self.forced_kinds()
    }
}

impl Module for P2p {
    const WAITS_ONLY_FOR_TRANSFERS: bool = true;
    const SURVIVES: bool = true;

    fn start<'c>(&'c self, call: &'c Call) -> Start<'c> {
        // Each is a future of its own type, so that a call pays only for the size of its own.
        macro_rules! run {
            (|$team:ident| $body:expr) => {
                call.schedule(async move {
                    let $team = &Team::local(call);
                    $body;
                    Verdict::Done
                })
            };
        }
        match call.kind() {
            kind if call.remote_size() != 0 && !inter::is_defined(kind) => Start::Now(Verdict::Declined),
            _ if call.remote_size() != 0 => run!(|_team| inter::run(call).await),
            Kind::Barrier => run!(|team| barrier::barrier(team, self.barrier).await),
            Kind::Bcast => {
                run!(|team| bcast::bcast(team, self.bcast, call.output().get(0), call.root()).await)
            }
            Kind::Gather => run!(|team| gather::gather(team, self.gather).await),
            Kind::Gatherv => run!(|team| gather::linear_gather(team).await),
            Kind::Scatter => run!(|team| gather::scatter(team, self.scatter).await),
            Kind::Scatterv => run!(|team| gather::linear_scatter(team).await),
            Kind::Allgather | Kind::Allgatherv => run!(|team| self.allgather(team).await),
            Kind::Alltoall => run!(|team| alltoall::alltoall(team, self.alltoall).await),
            Kind::Alltoallv => run!(|team| alltoall::alltoallv(team, self.alltoall).await),
            Kind::Neighbor => run!(|team| alltoall::neighbors(team).await),
            Kind::Reduce | Kind::Allreduce | Kind::ReduceScatter | Kind::Scan | Kind::Exscan => {
                run!(|team| self.reduction(team).await)
            }
        }
    }
}

impl P2p {
    async fn allgather(&self, team: &Team<'_>) {
        let call = team.call;
        let (out, parts) = (Landing::new(call), Parts::of(call.output()));
        team.copy(out.span.slice(parts.get(team.rank)), call.input().get(0));
        allgather::allgather(team, self.allgather, out.span, &parts, team.rank).await;
        out.deliver();
    }

    async fn reduction(&self, team: &Team<'_>) {
        let call = team.call;
        let (input, out) = (packed_input(call), Landing::new(call));
        match call.kind() {
            Kind::Reduce => reduce::reduce(team, self.reduce, out.span, input, call.root()).await,
            Kind::Allreduce => reduce::allreduce(team, self.allreduce, out.span, input).await,
            Kind::ReduceScatter => {
                let parts = Parts::of(call.input());
                reduce::reduce_scatter(team, self.reduce_scatter, out.span, input, &parts).await;
            }
            kind => scan::scan(team, self.scan, out.span, input, kind == Kind::Scan).await,
        }
        out.deliver();
    }
}

const fn choice<A: Algorithm>(name: &'static CStr, help: &'static CStr) -> Param {
    Param::text(name, c"auto", help).one_of(A::CHOICES)
}
