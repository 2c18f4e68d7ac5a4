//! The host's network adapters, and what the process must arrange before libfabric opens one.

use ferry_sys::adapters::{self, Adapter, CXI, GNI, VERBS};
use ferry_sys::environment::Defaults;

use crate::fabric::Verbs;
use crate::provider::Candidate;

/// Either of these turns off libfabric's cache of registrations.
pub const CACHE_OFF: [(&str, &str); 2] =
    [("FI_MR_CACHE_MAX_COUNT", "0"), ("FI_MR_CACHE_MONITOR", "disabled")];
/// libfabric's own number of peers. A smaller job keeps it, as room for those that it spawns or connects to.
const USUAL_UNIVERSE: usize = 1024;

/// What `verbs` locks. `ofi_rxm` has two pools that grow by 17 MiB, and a completion queue of up to 16 MiB for
/// that many peers. Each connection takes 128 buffers of 17 KiB from a pool, and up to 16 of this transport's.
const LOCKED_AT_FIRST: usize = 52 << 20;
const LOCKED_PER_PEER: usize = 3 << 20;

/// Bytes of locked memory.
pub struct Shortage {
    pub limit: usize,
    pub needed: usize,
}

pub fn all() -> Vec<Adapter> {
    [VERBS, CXI, GNI].into_iter().flat_map(adapters::list).collect()
}

/// Sets what libfabric, once loaded, and the drivers' libraries read only from the environment.
/// `domains` are the adapters to be used, or empty for any.
pub fn prepare(peers: usize, domains: &[String]) -> Defaults {
    let mut defaults = Defaults::default();
    if !adapters::list(CXI).is_empty() {
        defaults.set("CXI_FORK_SAFE", "1");
    }
    // libfabric's cache of registrations gives the old pages of a buffer that `mremap` has moved others onto, so Ferry's
    // takes its place. Slingshot's and Omni-Path's providers also need it for themselves.
    let has_own_use =
        !adapters::list(CXI).is_empty() || all().iter().any(|adapter| adapter.name.starts_with("hfi"));
    if !all().is_empty() && !has_own_use && CACHE_OFF.iter().all(|(name, _)| std::env::var_os(name).is_none())
    {
        CACHE_OFF.iter().for_each(|&(name, value)| defaults.set(name, value));
    }
    if let Some(verbs) = adapters::list(VERBS).first().and_then(|_| Verbs::open()) {
        if !verbs.kernel_copies_on_fork() {
            defaults.set("RDMAV_FORK_SAFE", "1");
        }
        if let Some(entries) = verbs.longest_queue(domains) {
            // `ofi_rxm` makes one completion queue, with room for all the queues of so many connections.
            let depth =
                |name| std::env::var(name).ok().and_then(|text| text.parse().ok()).filter(|&size| size > 0);
            let each: usize = ["FI_OFI_RXM_MSG_RX_SIZE", "FI_OFI_RXM_MSG_TX_SIZE"]
                .map(|name| depth(name).unwrap_or(128))
                .iter()
                .sum();
            defaults.set("FI_UNIVERSE_SIZE", peers.max(USUAL_UNIVERSE).min(entries / each).max(1));
        }
    }
    defaults
}

/// The limit on locked memory, if it is too low for `provider` to connect to so many peers on so many rails. `ofi_rxm` would
/// then try again without end, and not say why.
pub fn short_locked_memory(provider: &Candidate, peers: usize, rails: usize) -> Option<Shortage> {
    // With a shared receive queue, its buffers are those of 32 connections.
    let shares = std::env::var("FI_OFI_RXM_USE_SRX")
        .is_ok_and(|value| !["0", "no", "off", "false"].contains(&&*value));
    let needed = rails * (LOCKED_AT_FIRST + LOCKED_PER_PEER * if shares { 32 } else { peers });
    let limit = adapters::locked_memory()?;
    (provider.is_hardware && provider.is_connected() && limit < needed).then_some(Shortage { limit, needed })
}

/// Words to add to a failure of `provider`, if the limit on locked memory may be its cause.
pub fn locked_memory_note(provider: &Candidate) -> String {
    if provider.is_hardware { adapters::locked_memory_note() } else { String::new() }
}
