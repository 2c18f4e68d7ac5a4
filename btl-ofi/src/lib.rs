//! The transport over libfabric's reliable-datagram endpoints.
//!
//! Frames travel in messages, several to one when they come in a burst, and large blocks by RMA read.
#![deny(unsafe_code)]

mod fabric;
mod lane;
mod provider;
mod started;
mod wire;

use std::ffi::CStr;

use ferry_core::btl::{Btl, Inbox, Limits, Pace, Region, Sent, Ticket};
use ferry_core::{Component, Error, Host, Param, PeerId, Sleep};
use rustix::rand::{GetRandomFlags, getrandom};
use zerocopy::IntoBytes;

use crate::fabric::{Endpoint, Fabric, Info};
use crate::provider::{Candidate, Preference};
use crate::started::Started;
use crate::wire::Card;

const LIBRARY: Param =
    Param::text(c"btl_ofi_library", c"libfabric.so.1", c"The libfabric to open: a name or a path");
const INCLUDE: Param = Param::text(
    c"btl_ofi_provider_include",
    c"",
    c"The providers that may be used, such as verbs or tcp;ofi_rxm, separated by commas. Empty means all",
);
const EXCLUDE: Param = Param::text(c"btl_ofi_provider_exclude", c"", c"The providers that may not be used");
const DOMAIN: Param = Param::text(
    c"btl_ofi_domain",
    c"",
    c"The device or interface to use, such as mlx5_0 or eth0. Empty means the first",
);
const EAGER_LIMIT: Param = Param::size(
    c"btl_ofi_eager_limit",
    c"32k",
    c"The longest message that is sent before its receive is posted. Longer ones are read by RMA",
);
const PACKET_SIZE: Param = Param::size(
    c"btl_ofi_packet_size",
    c"33k",
    c"The size of each send and receive buffer; the same on every rank",
)
.within(1 << 10, 16 << 20);
const RECEIVES: Param =
    Param::integer(c"btl_ofi_receives", c"64", c"How many receive buffers are kept posted")
        .within(1, Endpoint::MAX_RECEIVES as i64);
const RMA: Param = Param::flag(
    c"btl_ofi_rma",
    c"true",
    c"Whether long messages are read by RMA, rather than copied through buffers",
);

struct Ofi {
    host: Host,
    started: Option<Started>,
}

ferry_core::component!(btl, Ofi);

impl Component for Ofi {
    const NAME: &CStr = c"ofi";
    const ABOUT: &CStr = c"libfabric; unless asked for, only its hardware providers";
    const PRIORITY: i32 = 30;
    const PARAMS: &[Param] = &[LIBRARY, INCLUDE, EXCLUDE, DOMAIN, EAGER_LIMIT, PACKET_SIZE, RECEIVES, RMA];

    fn open(host: Host) -> Result<Self, Error> {
        Ok(Self { host, started: None })
    }
}

impl Btl for Ofi {
    fn limits(&self) -> Limits {
        let eager_limit = self.host.size(&EAGER_LIMIT);
        Limits {
            max_frame: self.host.size(&PACKET_SIZE) - wire::OVERHEAD,
            eager_limit,
            min_bulk: if self.host.flag(&RMA) { eager_limit.saturating_add(1) } else { usize::MAX },
        }
    }

    fn reaches(&self, peer: PeerId) -> bool {
        peer != self.host.me()
    }

    fn start(&mut self) -> Result<Vec<u8>, Error> {
        let (host, packet_size) = (self.host, self.host.size(&PACKET_SIZE));
        let (info, chosen) = choose_provider(host)?;
        if packet_size > info.max_message() {
            host.reject(&PACKET_SIZE, format_args!("{chosen} sends at most {} bytes", info.max_message()));
        }
        let receives = host.size(&RECEIVES).min(info.max_receives().max(1));
        let mut keys = [0u64; 2];
        getrandom(keys.as_mut_bytes(), GetRandomFlags::empty())?;
        let started = Endpoint::open(info, host.peer_count() as usize, keys[0]).and_then(|endpoint| {
            let terms = format!("the provider {} with packets of {packet_size} bytes", chosen.provider);
            let card = Card { key: keys[1], terms, name: endpoint.name()? };
            Ok((card.encode(), Started::new(host, endpoint, card, packet_size, receives)?))
        });
        let (address, started) = started.map_err(|fault| format!("{chosen}: {fault}"))?;
        self.started = Some(started);
        Ok(address)
    }

    fn reserve(&mut self, peer: PeerId, len: usize) -> Option<&mut [u8]> {
        self.started().reserve(peer, len)
    }

    fn commit(&mut self, peer: PeerId, pace: Pace) -> Sent {
        self.started().commit(peer, pace)
    }

    fn progress(&mut self, inbox: &mut Inbox<'_>) -> bool {
        self.started().progress(inbox)
    }

    fn flushed(&mut self, peer: PeerId) -> bool {
        self.started().flushed(peer)
    }

    fn arm(&mut self, sleep: &mut Sleep) -> bool {
        self.started().arm(sleep)
    }

    fn finish(&mut self) -> bool {
        self.started().finish()
    }

    #[allow(unsafe_code)]
    fn offer(&mut self, _peer: PeerId, source: Region) -> Option<Ticket> {
        // SAFETY: the framework keeps the source readable until the release.
        let ticket = unsafe { self.started().offer(source) };
        ticket
            .inspect_err(|fault| self.host.log(1, format_args!("cannot offer {} bytes: {fault}", source.len)))
            .ok()
    }

    #[allow(unsafe_code)]
    fn fetch(&mut self, peer: PeerId, ticket: &Ticket, target: Region, token: u64) -> bool {
        // SAFETY: the framework keeps the target writable until the token is reported.
        let result = unsafe { self.started().fetch(peer, ticket, target, token) };
        result
            .inspect_err(|fault| self.host.log(1, format_args!("cannot fetch {} bytes: {fault}", target.len)))
            .is_ok()
    }

    fn release(&mut self, _peer: PeerId, ticket: &Ticket) {
        self.started().release(ticket)
    }
}

impl Ofi {
    fn started(&mut self) -> &mut Started {
        self.started.as_mut().expect("a transport is started before it is used")
    }
}

fn choose_provider(host: Host) -> Result<(Info, Candidate), Error> {
    let include = provider::names(host.text(&INCLUDE));
    let hardware_only = !host.requested() && include.is_empty();
    if hardware_only && !provider::has_adapter() {
        return Err("this host has no adapter for a hardware provider".into());
    }
    let path = host.text(&LIBRARY);
    let fabric = Fabric::open(path).map_err(|why| {
        format!("cannot open {path}: {why}; install libfabric, or name it in {}", LIBRARY.name())
    })?;
    let has_remote_peers = (0..host.peer_count()).any(|peer| !host.peer(PeerId(peer)).is_local);
    let preference = Preference {
        include,
        exclude: provider::names(host.text(&EXCLUDE)),
        domain: host.text(&DOMAIN).into(),
        hardware_only,
        has_remote_peers,
    };
    let mut infos = fabric.providers(has_remote_peers)?;
    let mut candidates: Vec<Candidate> =
        infos.iter().map(|info| Candidate { provider: info.provider(), domain: info.domain() }).collect();
    let index = preference.choose(&candidates)?;
    let (major, minor) = fabric.version();
    host.log(1, format_args!("libfabric {major}.{minor}: using the provider {}", candidates[index]));
    Ok((infos.swap_remove(index), candidates.swap_remove(index)))
}
