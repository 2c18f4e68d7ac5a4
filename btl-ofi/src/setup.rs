//! Opens libfabric, chooses a provider and makes its endpoints.

use std::ffi::CString;

use ferry_core::btl::{Cache, CacheShare};
use ferry_core::{Error, Host, PeerId, with_signals_blocked};
use ferry_sys::adapters::{self, Adapter};
use ferry_sys::net::Interface;
use ferry_sys::random;
use ipnet::IpNet;

use crate::adapter::Shortage;
use crate::fabric::{Endpoint, Fabric, Info};
use crate::provider::{self, Candidate, Preference};
use crate::rails::Rails;
use crate::sizes::Sizes;
use crate::started::Started;
use crate::wire::{ModexEntry, Rail};
use crate::{DOMAIN, EXCLUDE, INCLUDE, LIBRARY, RAILS, adapter};

/// Returns the transport's address too.
pub fn start(host: Host, cache: Option<CacheShare>) -> Result<(Vec<u8>, Started), Error> {
    let (adapters, include) = (adapter::all(), provider::names(host.text(&INCLUDE)));
    let mut exclude = provider::names(host.text(&EXCLUDE));
    if host.tolerates_failures() {
        // Its queues have locks in shared memory, which a process can hold when it dies.
        exclude.push("shm".into());
    }
    let preference = Preference {
        hardware_only: !host.requested() && include.is_empty(),
        include,
        exclude,
        domains: host
            .text(&DOMAIN)
            .split(',')
            .map(str::trim)
            .filter(|it| !it.is_empty())
            .map(Into::into)
            .collect(),
    };
    if preference.hardware_only && adapters.is_empty() {
        return Err("this host has no adapter for a hardware provider".into());
    }
    // Providers start their threads while they are loaded and opened.
    let result = with_signals_blocked(|| open(host, &preference, &adapters, cache));
    if let (Err(cause), Some(Adapter { name, .. }), false) = (&result, adapters.first(), host.requested()) {
        host.warn(format_args!(
            "{} has the adapter {name}, but falls back to a slower transport (`--mca btl ^ofi` does so quietly): {cause}",
            host.host_name(host.me())
        ));
    }
    result
}

fn open(
    host: Host,
    preference: &Preference,
    adapters: &[Adapter],
    cache: Option<CacheShare>,
) -> Result<(Vec<u8>, Started), Error> {
    let (path, peers) = (host.text(&LIBRARY), host.peer_count() as usize);
    let fabric = Fabric::open(path).map_err(|why| {
        format!("cannot open {path}: {why}; install libfabric, or name it in {}", LIBRARY.name())
    })?;
    if !adapters.is_empty() {
        adapters::allow_locked_memory();
    }
    let _defaults = adapter::prepare(peers, &preference.domains);
    let remote_peers = (0..peers as u32).filter(|&peer| !host.peer(PeerId(peer)).is_local).count();
    let served = if remote_peers > 0 { remote_peers } else { peers - 1 };
    let mut choices = choose(fabric, preference, adapters, remote_peers > 0)?;
    choices.truncate(host.size(&RAILS));
    let (chosen, sizes) =
        (choices[0].1.clone(), Sizes::choose(host, &choices[0].1, &choices[0].0, choices.len()));
    let (major, minor) = fabric.version();
    host.log(1, format_args!("libfabric {major}.{minor}: using the provider {chosen}"));

    let (mut endpoints, mut rails) = (Vec::new(), Vec::new());
    for (info, candidate) in choices {
        match open_rail(info, &candidate, peers, served, endpoints.len() + 1) {
            Ok((endpoint, rail)) => {
                host.log(if rails.is_empty() { 2 } else { 1 }, format_args!("long messages use {candidate}"));
                endpoints.push(endpoint);
                rails.push(rail);
            }
            Err(why) if endpoints.is_empty() => return Err(why),
            Err(why) => host.log(1, format_args!("leaving out an adapter: {why}")),
        }
    }
    let terms = format!("the provider {} with packets of {} bytes", chosen.provider, sizes.packet);
    let modex = ModexEntry { key: u64::from_ne_bytes(random()?), terms, rails };
    // The cache may take half of the locked memory, and the provider would wait for ever for what it lacks.
    let has_room = adapter::short_locked_memory(&chosen, peers, 2 * endpoints.len()).is_none();
    let (address, cache) =
        (modex.encode(), cache.filter(|_| has_room && chosen.lacks_cache()).map(Cache::new));
    let started = Started::new(host, Rails::new(host, chosen.clone(), modex, cache, endpoints), sizes);
    Ok((address, started.map_err(|fault| explain(&chosen, fault))?))
}

/// Opens the last of `count` rails, in a job of `peers` of which it may serve `served`.
fn open_rail(
    info: Info,
    chosen: &Candidate,
    peers: usize,
    served: usize,
    count: usize,
) -> Result<(Endpoint, Rail), Error> {
    // A ticket has only four bytes for each key but the first rail's.
    let first_key = u64::from_ne_bytes(random()?) >> if count == 1 { 0 } else { 33 };
    // `shm` would name its file by the process's ID, and then fail on one that a killed process with that ID has left.
    let file = CString::new(format!("fi_shm://ferry-{:032x}", u128::from_ne_bytes(random()?)))?;
    let mut endpoint = Endpoint::open(
        info,
        chosen.is_shared_memory().then_some(&file),
        peers,
        first_key,
        chosen.is_connected(),
    )
    .map_err(|fault| explain(chosen, fault))?;
    // The limit does not bind a privileged process, so see whether it can be passed.
    if let Some(Shortage { limit, needed }) = adapter::short_locked_memory(chosen, served, count)
        && endpoint.buffer(limit + 1).is_err()
    {
        let (needed, note) = (needed >> 10, adapters::locked_memory_note());
        return Err(format!("{chosen} may need to lock {needed} KiB for this job{note}").into());
    }
    let name = endpoint.name().map_err(|fault| explain(chosen, fault))?;
    Ok((endpoint, Rail { network: chosen.network.clone(), name }))
}

fn explain(chosen: &Candidate, fault: impl std::fmt::Display) -> String {
    format!("{chosen}: {fault}{}", adapter::locked_memory_note(chosen))
}

/// The rails, of which there is at least one.
fn choose(
    fabric: Fabric,
    preference: &Preference,
    adapters: &[Adapter],
    has_remote_peers: bool,
) -> Result<Vec<(Info, Candidate)>, Error> {
    let interfaces = Interface::all()?;
    let describe = |info: &Info| {
        let interface = interfaces.iter().find(|interface| Some(interface.address) == info.ip_address());
        let subnet = interface.and_then(|it| IpNet::new(it.address, it.prefix).ok());
        let network = subnet.map_or_else(|| info.fabric_name(), |subnet| subnet.trunc().to_string());
        Candidate::new(info.provider(), info.domain(), network, adapters)
    };
    let infos = fabric.providers(has_remote_peers, false)?;
    let candidates: Vec<Candidate> = infos.iter().map(describe).collect();
    let indices = preference.choose(&candidates).map_err(|why| {
        // `verbs` makes a queue to test each adapter, and lists none on which that fails.
        let is_hidden = !adapters.is_empty() && !candidates.iter().any(|candidate| candidate.is_hardware);
        if is_hidden { why + &adapters::locked_memory_note() } else { why }
    })?;
    let mut all: Vec<_> = infos.into_iter().zip(candidates).map(Some).collect();
    let mut rails: Vec<(Info, Candidate)> =
        indices.into_iter().filter_map(|index| all[index].take()).collect();
    let (info, first) = &mut rails[0];
    if first.may_have_atomics()
        && let Some(better) =
            fabric.providers(has_remote_peers, true)?.into_iter().find(|it| describe(it) == *first)
    {
        *info = better;
    }
    Ok(rails)
}
