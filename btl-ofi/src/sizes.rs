//! The sizes of packets and queues, which depend on the provider unless the user sets them.

use ferry_core::btl::Limits;
use ferry_core::{Host, Param};

use crate::fabric::{Endpoint, Info};
use crate::provider::Candidate;
use crate::wire;

pub const EAGER_LIMIT: Param = Param::size(
    c"btl_ofi_eager_limit",
    c"0",
    c"The longest message that is sent before its receive is posted; 0 suits the provider. Longer ones are read by RMA",
);
pub const PACKET_SIZE: Param = Param::size(
    c"btl_ofi_packet_size",
    c"0",
    c"The size of each receive buffer, and so the longest packet, the same on every rank; 0 suits the provider",
)
.within(0, 16 << 20);
pub const RECEIVES: Param = Param::integer(
    c"btl_ofi_receives",
    c"0",
    c"How many receive buffers are kept posted; 0 suits the provider",
)
.within(0, Endpoint::MAX_RECEIVES as i64);
pub const RMA: Param = Param::flag(
    c"btl_ofi_rma",
    c"true",
    c"Whether long messages and windows are reached by RMA, rather than through buffers",
);

/// The shortest packet, and the room that one has beside its data by default.
const KIB: usize = 1 << 10;
/// The most packets that one peer may hold up, and about how many bytes those may be.
pub const MAX_WINDOW: usize = 16;
const WINDOW_BYTES: usize = MAX_WINDOW * 33 * KIB;
/// The most receives that are posted unasked.
const MOST_RECEIVES: usize = 64;

#[derive(Clone, Copy)]
pub struct Sizes {
    pub limits: Limits,
    /// The longest packet that may come, and the longest that this process sends. That is shorter if it has to be copied, and
    /// in a large job, so that little of each receive's memory is ever touched.
    pub packet: usize,
    pub sent: usize,
    pub receives: usize,
    /// How many of those each process adds.
    per_peer: usize,
    /// How many packets one peer may hold up.
    pub window: usize,
    /// Whether a long payload is sent from the program's own buffer.
    pub borrows: bool,
}

impl Sizes {
    pub fn choose(host: Host, provider: &Candidate, info: &Info, rails: usize) -> Self {
        let is_sockets = provider.is_sockets();
        let (usual, longest) = if is_sockets { (256 * KIB, 1024 * KIB) } else { (32 * KIB, 32 * KIB) };
        let size = |param, usual| Some(host.size(param)).filter(|&size| size != 0).unwrap_or(usual);
        let packet_for = |data| size(&PACKET_SIZE, info.max_message().min(data + KIB));
        // A send to a peer that has failed may never complete, and its buffer could then not be given back.
        let borrows = is_sockets && info.gathers_any_memory() && !host.tolerates_failures();
        // Each further packet of a message ends in a short segment, which cost a tenth on loopback.
        let is_small_job = host.peer_count() as usize * longest <= MOST_RECEIVES * usual;
        let data = if borrows && is_small_job { longest } else { usual };
        let (packet, sent) = (packet_for(longest), packet_for(data));
        // Over sockets a read by RMA takes three more trips through the kernel, but only a read is spread over rails. In shorter
        // packets, a stream of messages above 1 MiB took up to four times as long while the kernel kept taking fresh pages.
        let eager_limit = size(&EAGER_LIMIT, if is_sockets && rails == 1 { 4 * data } else { usual });
        let window = (WINDOW_BYTES / sent).clamp(3, MAX_WINDOW);
        // A packet whose sender is computing may keep its receive. A bare connection has only one on its way at a time.
        // A few buffers stay in the cache, and were a tenth quicker than eight.
        let (least_receives, per_peer) = match host.size(&RECEIVES) {
            0 if is_sockets => (2, if provider.is_layered() { window } else { 1 }),
            0 => (MOST_RECEIVES, 0),
            asked => (asked, 0),
        };
        if !(KIB..=info.max_message()).contains(&packet) {
            host.reject(&PACKET_SIZE, format_args!("{provider} needs {KIB} to {} bytes", info.max_message()));
        }
        let min_bulk = if host.flag(&RMA) { eager_limit.saturating_add(1) } else { usize::MAX };
        let mut sizes = Self {
            limits: Limits { max_frame: sent - wire::OVERHEAD, eager_limit, min_bulk },
            packet,
            sent,
            receives: least_receives.min(info.max_receives().max(1)),
            per_peer,
            window,
            borrows,
        };
        sizes.grow(host);
        sizes
    }

    /// Provides for the processes that have become known, and returns how many more receives that takes.
    pub fn grow(&mut self, host: Host) -> usize {
        let more =
            (self.per_peer * host.peer_count() as usize).min(MOST_RECEIVES).saturating_sub(self.receives);
        self.receives += more;
        more
    }
}
