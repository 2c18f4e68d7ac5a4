//! Opens libfabric, chooses a provider and makes its endpoint.

use ferry_core::{Error, Host, PeerId, with_signals_blocked};
use ferry_sys::random;

use crate::adapter::Shortage;
use crate::fabric::{Endpoint, Fabric, Info};
use crate::provider::{self, Candidate, Preference};
use crate::sizes::Sizes;
use crate::started::Started;
use crate::wire::ModexEntry;
use crate::{DOMAIN, EXCLUDE, INCLUDE, LIBRARY, adapter};

/// Returns the transport's address too.
pub fn start(host: Host) -> Result<(Vec<u8>, Started), Error> {
    let (adapters, include) = (adapter::names(), provider::names(host.text(&INCLUDE)));
    let preference = Preference {
        hardware_only: !host.requested() && include.is_empty(),
        include,
        exclude: provider::names(host.text(&EXCLUDE)),
        domain: host.text(&DOMAIN).into(),
    };
    if preference.hardware_only && adapters.is_empty() {
        return Err("this host has no adapter for a hardware provider".into());
    }
    // Providers start their threads while they are loaded and opened.
    let result = with_signals_blocked(|| open(host, &preference, &adapters));
    if let (Err(cause), Some(adapter), false) = (&result, adapters.first(), host.requested()) {
        host.warn(format_args!(
            "{} has the adapter {adapter}, but falls back to a slower transport (`--mca btl ^ofi` does so quietly): {cause}",
            host.host_name(host.me())
        ));
    }
    result
}

fn open(host: Host, preference: &Preference, adapters: &[String]) -> Result<(Vec<u8>, Started), Error> {
    let (path, peers) = (host.text(&LIBRARY), host.peer_count() as usize);
    let fabric = Fabric::open(path).map_err(|why| {
        format!("cannot open {path}: {why}; install libfabric, or name it in {}", LIBRARY.name())
    })?;
    if !adapters.is_empty() {
        adapter::allow_locked_memory();
    }
    let _defaults = adapter::prepare(peers, &preference.domain);
    let remote_peers = (0..peers as u32).filter(|&peer| !host.peer(PeerId(peer)).is_local).count();
    let (info, chosen) = choose_provider(host, fabric, preference, adapters, remote_peers > 0)?;
    let sizes = Sizes::choose(host, &chosen, &info);
    let keys = [random()?, random()?].map(u64::from_ne_bytes);
    let explain = |fault| format!("{chosen}: {fault}{}", adapter::locked_memory_note(&chosen));
    let mut endpoint = Endpoint::open(info, peers, keys[0], chosen.is_connected()).map_err(explain)?;
    let served = if remote_peers > 0 { remote_peers } else { peers - 1 };
    // The limit does not bind a privileged process, so see whether it can be passed.
    if let Some(Shortage { limit, needed }) = adapter::short_locked_memory(&chosen, served)
        && endpoint.buffer(limit + 1).is_err()
    {
        let (needed, note) = (needed >> 10, adapter::locked_memory_limit());
        return Err(format!("{chosen} may need to lock {needed} KiB for this job{note}").into());
    }
    let terms = format!("the provider {} with packets of {} bytes", chosen.provider, sizes.packet);
    let modex = ModexEntry { key: keys[1], terms, name: endpoint.name().map_err(explain)? };
    Ok((modex.encode(), Started::new(host, chosen.clone(), endpoint, modex, sizes).map_err(explain)?))
}

fn choose_provider(
    host: Host,
    fabric: Fabric,
    preference: &Preference,
    adapters: &[String],
    has_remote_peers: bool,
) -> Result<(Info, Candidate), Error> {
    let mut infos = fabric.providers(has_remote_peers)?;
    let mut candidates: Vec<Candidate> =
        infos.iter().map(|info| Candidate::new(info.provider(), info.domain(), adapters)).collect();
    let index = preference.choose(&candidates).map_err(|why| {
        // `verbs` makes a queue to test each adapter, and lists none on which that fails.
        let is_hidden = !adapters.is_empty() && !candidates.iter().any(|candidate| candidate.is_hardware);
        if is_hidden { why + &adapter::locked_memory_limit() } else { why }
    })?;
    let (major, minor) = fabric.version();
    host.log(1, format_args!("libfabric {major}.{minor}: using the provider {}", candidates[index]));
    Ok((infos.swap_remove(index), candidates.swap_remove(index)))
}
