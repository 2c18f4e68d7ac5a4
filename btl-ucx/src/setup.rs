//! Opens UCX, and chooses the sizes that suit what it will run on.

use std::sync::Arc;

use ferry_core::btl::{Cache, CacheShare, Limits, Region};
use ferry_core::{Error, Host, Param, PeerId, with_signals_blocked};
use ferry_sys::Watched;
use ferry_sys::adapters;
use ferry_sys::environment::Defaults;

use crate::engine::Engine;
use crate::ucp::Context;
use crate::wire;

const LIBRARY: Param = Param::text(c"btl_ucx_library", c"libucp.so.0", c"The UCX to open: a name or a path");
const NEEDS_ADAPTER: Param = Param::flag(
    c"btl_ucx_needs_adapter",
    c"true",
    c"Whether it makes way for the next transport on a host with no RDMA adapter, unless it is asked for by name",
);
const EAGER_LIMIT: Param = Param::size(
    c"btl_ucx_eager_limit",
    c"0",
    c"The longest message that is sent before its receive is posted; 0 suits the network",
);
const MIN_BULK: Param = Param::size(
    c"btl_ucx_min_bulk",
    c"0",
    c"The shortest message that goes by UCX's rendezvous, and not through buffers; 0 suits the network",
);
const TRUST_CACHE: Param = Param::flag(
    c"btl_ucx_trust_cache",
    c"false",
    c"Whether UCX may keep the registrations of memory that Ferry cannot watch, which mremap can then make stale",
);
pub const PARAMS: &[Param] = &[LIBRARY, NEEDS_ADAPTER, TRUST_CACHE, EAGER_LIMIT, MIN_BULK];

/// How the names of UCX's reliable transports on adapters start.
pub const ADAPTERS: &[&str] = &["rc_", "dc_"];
const SHARED_MEMORY: &[&str] = &["posix/", "sysv/"];
/// What UCX locks for each adapter as its pools of buffers grow. With less it may try again without end.
const LOCKED_PER_ADAPTER: usize = 64 << 20;
/// The length of a buffer in UCX's shared memory. With 32 KiB, a queue's buffers fell out of the second-level cache.
const SEGMENT: usize = (24 << 10) + 128;
/// The longest payload that an element of its queue holds. That saves a request and the miss of a buffer, or up to a quarter
/// of the time.
pub const LONGEST_AT_ONCE: usize = 8 << 10;
/// Shapes for its shared memory, which take about as much room as its own. Longer and fewer buffers take a third off a
/// message of 33 to 60 KB.
const MEMORY_SHAPES: [(&str, usize); 4] = [
    ("UCX_MM_SEG_SIZE", SEGMENT),
    ("UCX_MM_RX_BUFS_GROW", 128),
    ("UCX_MM_FIFO_SIZE", 64),
    ("UCX_MM_FIFO_ELEM_SIZE", LONGEST_AT_ONCE + 128),
];

/// The slowest way by which UCX will reach the job's ranks.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Medium {
    Memory,
    Adapter,
    Sockets,
}

#[derive(Clone, Copy)]
pub struct Settings {
    pub medium: Medium,
    /// Whether UCX may use shared memory within a host.
    pub shares_memory: bool,
    /// Whether an adapter may refuse memory because too much is locked.
    pub has_locking_limit: bool,
    pub packet: usize,
    pub limits: Limits,
}

/// Returns the transport's address too.
pub fn start(host: Host, cache: Option<CacheShare>) -> Result<(Vec<u8>, Watched<Engine>), Error> {
    let needs_adapter = host.flag(&NEEDS_ADAPTER) && !host.requested();
    if !adapters::list(adapters::VERBS).is_empty() {
        adapters::allow_locked_memory();
    } else if needs_adapter {
        return Err("this host has no RDMA adapter".into());
    }
    // UCX starts a thread of its own.
    let result = with_signals_blocked(|| open(host, needs_adapter, cache));
    if let (Err(cause), false) = (&result, needs_adapter || host.requested()) {
        host.warn(format_args!("{} uses another transport: {cause}", host.host_name(host.me())));
    }
    result
}

fn open(
    host: Host,
    needs_adapter: bool,
    cache: Option<CacheShare>,
) -> Result<(Vec<u8>, Watched<Engine>), Error> {
    let path = host.text(&LIBRARY);
    let ranks = [host.peer_count(), host.peer(host.me()).placement.local_size].map(|count| count as usize);
    // Each message says whether it is a rendezvous, but UCX's threshold also bounds what it takes with no request.
    let mut defaults = Defaults::default();
    defaults.set("UCX_RNDV_THRESH", 2 * LONGEST_AT_ONCE);
    let context = Context::open(path, ranks, |why| {
        format!("cannot open {path}: {why}; install UCX, or name it in {}", LIBRARY.name())
    })?;
    let resources = context.resources();
    let (settings, (major, minor)) = (Settings::choose(host, &resources), context.version);
    if needs_adapter && settings.medium != Medium::Adapter {
        return Err(format!("UCX drives no adapter here, but only {}", resources.join(", ")).into());
    } else if settings.medium == Medium::Adapter {
        check_locked_memory(
            &context,
            resources.iter().filter(|name| name.starts_with("rc_")).count().max(1),
        )?;
    }
    host.log(1, format_args!("UCX {major}.{minor}: using {}", resources.join(", ")));
    let explain = |fault| format!("{fault}{}", settings.advice());
    let unchanged =
        cache.filter(|_| settings.medium == Medium::Adapter && !host.flag(&TRUST_CACHE)).map(Cache::new);
    // UCX reads these when it makes a worker, and warns of those that it has no use for.
    if resources.iter().any(|name| SHARED_MEMORY.iter().any(|it| name.starts_with(it))) {
        MEMORY_SHAPES.into_iter().for_each(|(name, value)| defaults.set(name, value));
    }
    let engine = Engine::new(host, settings, context, unchanged).map_err(explain)?;
    let address = engine.address().map_err(explain)?;
    Ok((address, Watched::new("ferry-ucx", engine, Engine::tend, move |cause| host.fail(cause))?))
}

fn check_locked_memory(context: &Arc<Context>, adapters: usize) -> Result<(), Error> {
    let needed = adapters * LOCKED_PER_ADAPTER;
    let Some(limit) = adapters::locked_memory().filter(|&limit| limit < needed) else { return Ok(()) };
    // The limit does not bind a privileged process, so see whether it can be passed.
    let mut trial = vec![0u8; limit + 1];
    #[allow(unsafe_code)]
    // SAFETY: the mapping is dropped first.
    let is_passed = unsafe { context.map(Region { start: trial.as_mut_ptr(), len: trial.len() }) }.is_ok();
    if is_passed {
        return Ok(());
    }
    Err(format!("UCX may need to lock {} KiB{}", needed >> 10, adapters::locked_memory_note()).into())
}

impl Settings {
    fn choose(host: Host, resources: &[String]) -> Self {
        let has =
            |prefixes: &[&str]| resources.iter().any(|name| prefixes.iter().any(|it| name.starts_with(it)));
        // UCX uses shared memory only for a peer whose failure it need not report.
        let shares_memory = has(SHARED_MEMORY) && !host.tolerates_failures();
        let is_one_host = (0..host.peer_count()).all(|peer| host.peer(PeerId(peer)).is_local);
        let medium = match has(ADAPTERS) {
            true => Medium::Adapter,
            false if shares_memory && is_one_host => Medium::Memory,
            false => Medium::Sockets,
        };
        // A packet fits one of UCX's own buffers, which otherwise puts it together in another.
        let (packet, eager_limit) = match medium {
            Medium::Memory => (SEGMENT - 16, 256 << 10),
            Medium::Adapter => (8240, 16 << 10),
            Medium::Sockets => (63 << 10, 256 << 10),
        };
        let size = |param, usual| Some(host.size(param)).filter(|&size| size != 0).unwrap_or(usual);
        let eager_limit = size(&EAGER_LIMIT, eager_limit);
        let min_bulk = size(&MIN_BULK, eager_limit.saturating_add(1));
        Self {
            medium,
            shares_memory,
            has_locking_limit: medium == Medium::Adapter && adapters::locked_memory().is_some(),
            packet,
            limits: Limits { max_frame: packet - wire::OVERHEAD, eager_limit, min_bulk },
        }
    }

    /// Words to add to a failure, if the limit on locked memory may be its cause.
    pub fn locked_memory_note(&self) -> String {
        if self.medium == Medium::Adapter { adapters::locked_memory_note() } else { String::new() }
    }

    /// The same for a failure to start or to connect.
    pub fn advice(&self) -> String {
        format!("; check UCX_TLS and UCX_NET_DEVICES{}", self.locked_memory_note())
    }
}
