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
    c"The size of each send and receive buffer, the same on every rank; 0 suits the provider",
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
    pub packet: usize,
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
        // Over sockets a read by RMA takes three more trips through the kernel. On loopback, packets of 256 KiB were quicker
        // than that, and than 64 or 128. Above 1 MiB they still were in a round trip, but a stream took up to three
        // times as long while the kernel kept taking fresh pages.
        let is_sockets = provider.is_sockets();
        let data = if is_sockets { 256 * KIB } else { 32 * KIB };
        // Only a read is spread over rails.
        let eager_limit = if is_sockets && rails == 1 { 1024 * KIB } else { data };
        let size = |param, usual| Some(host.size(param)).filter(|&size| size != 0).unwrap_or(usual);
        let eager_limit = size(&EAGER_LIMIT, eager_limit);
        let packet = size(&PACKET_SIZE, info.max_message().min(data + KIB));
        let window = (WINDOW_BYTES / packet).clamp(3, MAX_WINDOW);
        // A packet whose sender is computing may keep its receive. A bare connection has only one on its way at a time.
        // A few buffers stay in the cache, and were a tenth quicker than eight.
        let per_peer = if provider.is_layered() { window } else { 1 };
        let receives = if is_sockets { per_peer * host.peer_count() as usize } else { MOST_RECEIVES };
        if !(KIB..=info.max_message()).contains(&packet) {
            host.reject(&PACKET_SIZE, format_args!("{provider} needs {KIB} to {} bytes", info.max_message()));
        }
        let min_bulk = if host.flag(&RMA) { eager_limit.saturating_add(1) } else { usize::MAX };
        Self {
            limits: Limits { max_frame: packet - wire::OVERHEAD, eager_limit, min_bulk },
            packet,
            receives: size(&RECEIVES, receives.clamp(2, MOST_RECEIVES)).min(info.max_receives().max(1)),
            per_peer: if host.size(&RECEIVES) == 0 { per_peer } else { 0 },
            window,
            // A send to a peer that has failed may never complete, and its buffer could then not be given back.
            borrows: is_sockets && info.gathers_any_memory() && !host.tolerates_failures(),
        }
    }

    /// Provides for the processes of other jobs that have become known, and returns how many more receives that takes.
    pub fn grow(&mut self, host: Host) -> usize {
        let more =
            (self.per_peer * host.peer_count() as usize).min(MOST_RECEIVES).saturating_sub(self.receives);
        self.receives += more;
        more
    }
}
