//! The endpoints on a rank's adapters, and how each reaches a peer.
//!
//! The first rail carries frames and windows. The others only take a share of long messages.

use std::collections::HashMap;
use std::fmt::Display;
use std::sync::Arc;

use ferry_core::btl::{Cache, Region};
use ferry_core::{Host, PeerId};

use crate::fabric::{Address, Buffer, Endpoint, Fault, Purpose, Registration};
use crate::provider::Candidate;
use crate::wire::ModexEntry;

/// The fields close in this order.
pub struct Rails {
    host: Host,
    pub provider: Candidate,
    pub modex: ModexEntry,
    routes: HashMap<PeerId, Route>,
    cache: Option<Cache<Registration>>,
    pub endpoints: Vec<Endpoint>,
}

pub struct Route {
    /// The peer's [`ModexEntry::key`].
    pub key: u64,
    /// On the first rail.
    pub address: Address,
    pub stripes: Vec<Stripe>,
}

/// One of the other rails, and the peer's rail that is on its network.
#[derive(Clone, Copy)]
pub struct Stripe {
    pub rail: usize,
    pub their_rail: usize,
    pub address: Address,
}

impl Rails {
    pub fn new(
        host: Host,
        provider: Candidate,
        modex: ModexEntry,
        cache: Option<Cache<Registration>>,
        endpoints: Vec<Endpoint>,
    ) -> Self {
        Self { host, provider, modex, routes: HashMap::new(), cache, endpoints }
    }

    #[inline]
    pub fn first(&mut self) -> &mut Endpoint {
        &mut self.endpoints[0]
    }

    pub fn route(&mut self, peer: PeerId) -> &mut Route {
        let Self { host, provider, modex, routes, endpoints, .. } = self;
        routes.entry(peer).or_insert_with(|| meet(*host, provider, modex, endpoints, peer))
    }

    /// Registers memory, or finds that it still is. There is no result if the rail needs none.
    ///
    /// # Safety
    /// `memory` suits the purpose for as long as the result is used.
    #[allow(unsafe_code)]
    pub unsafe fn register(
        &mut self,
        rail: usize,
        memory: Region,
        purpose: Purpose,
    ) -> Result<Option<Arc<Registration>>, Fault> {
        let endpoint = &mut self.endpoints[rail];
        if !endpoint.needs(purpose) {
            return Ok(None);
        }
        // SAFETY: the caller's promise. The cache gives a registration out again only while its memory is unchanged.
        let mut register = || unsafe { endpoint.register(memory, purpose) };
        match &mut self.cache {
            Some(cache) if matches!(purpose, Purpose::Window | Purpose::Staging) => {
                cache.making_room(register).map(Arc::new)
            }
            Some(cache) => cache.get(memory, (rail as u32) << 8 | purpose as u32, register),
            None => register().map(Arc::new),
        }
        .map(Some)
    }

    /// New memory for a packet.
    pub fn buffer(&mut self, size: usize) -> Result<Buffer, Fault> {
        let mut make = || self.endpoints[0].buffer(size);
        match &mut self.cache {
            Some(cache) => cache.making_room(make),
            None => make(),
        }
    }
}

#[cold]
fn meet(
    host: Host,
    provider: &Candidate,
    own: &ModexEntry,
    endpoints: &mut [Endpoint],
    peer: PeerId,
) -> Route {
    let fail = |why: &dyn Display| -> ! {
        host.fail(format_args!("cannot reach {peer} on {}: {why}", host.host_name(peer)))
    };
    let modex = host
        .address(peer)
        .and_then(|bytes| ModexEntry::decode(&bytes))
        .unwrap_or_else(|| fail(&"it has no address"));
    if modex.terms != own.terms {
        fail(&format_args!("it uses {}, and this rank {}", modex.terms, own.terms));
    }
    if provider.is_local() && !host.peer(peer).is_local {
        fail(&format_args!("the provider {provider} reaches only this host"));
    }
    let address = endpoints[0].insert(&modex.rails[0].name).unwrap_or_else(|fault| fail(&fault));
    let mut stripes: Vec<Stripe> = Vec::new();
    for (their_rail, theirs) in modex.rails.iter().enumerate().skip(1) {
        let mut free = (1..endpoints.len()).filter(|&rail| stripes.iter().all(|stripe| stripe.rail != rail));
        if let Some(rail) = free.find(|&rail| own.rails[rail].network == theirs.network) {
            stripes.extend(endpoints[rail].insert(&theirs.name).map(|address| Stripe {
                rail,
                their_rail,
                address,
            }));
        }
    }
    Route { key: modex.key, address, stripes }
}
