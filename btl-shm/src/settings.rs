//! The parameters.

use ferry_core::btl::Limits;
use ferry_core::{Host, Param};
use ferry_sys::cache::Distance;

use crate::ring::DATA_LEN;

/// The parameters' values. They need not be the same in any two processes.
#[derive(Clone, Copy)]
pub struct Settings {
    pub limits: Limits,
    /// How much of a ring's data area this process fills at most.
    pub buffer: usize,
    pub distance: Distance,
    pub single_copy: bool,
    pub chunk: usize,
}

impl Settings {
    pub fn read(host: Host) -> Self {
        let peers = host.peer(host.me()).placement.local_size.max(1) as usize;
        let buffer = match host.size(&BUFFER_SIZE) {
            0 => (BUFFER_BUDGET / peers).clamp(64 << 10, DATA_LEN),
            size if size < MIN_BUFFER => host.reject(&BUFFER_SIZE, "it must be 0, or at least 4k"),
            size => size,
        };
        let single_copy = host.flag(&SINGLE_COPY) && host.text(&MECHANISM) == "cma";
        let limits = Limits {
            max_frame: host.size(&MAX_SEND_SIZE).min(buffer / 4) + HEADER_ROOM,
            eager_limit: match host.size(&EAGER_LIMIT) {
                size if host.is_set(&EAGER_LIMIT) => size,
                size => size.max(buffer / 4),
            },
            min_bulk: if single_copy { host.size(&SINGLE_COPY_MIN) } else { usize::MAX },
        };
        let distance = match host.text(&BYPASS_CACHE) {
            "always" => Distance::FAR,
            "never" => Distance::NEAR,
            _ => Distance::unknown(),
        };
        Self { limits, buffer, distance, single_copy, chunk: host.size(&SINGLE_COPY_CHUNK) }
    }
}

pub const PARAMS: &[Param] = &[
    EAGER_LIMIT,
    MAX_SEND_SIZE,
    BUFFER_SIZE,
    BYPASS_CACHE,
    SINGLE_COPY,
    MECHANISM,
    SINGLE_COPY_MIN,
    SINGLE_COPY_CHUNK,
];

const EAGER_LIMIT: Param =
    Param::size(c"btl_shm_eager_limit", c"128k", c"The longest message sent before its receive is posted; unless it is set, at least a quarter of the buffer");
const MAX_SEND_SIZE: Param = Param::size(
    c"btl_shm_max_send_size",
    c"48k",
    c"The data in one frame, up to a quarter of the buffer; longer messages are a pipeline of frames",
)
.within(Limits::MIN_FRAME as i64, i64::MAX);
const BUFFER_SIZE: Param = Param::size(
    c"btl_shm_buffer_size",
    c"0",
    c"The most data in flight to one peer, 4k to 3m; 0 chooses by the number of ranks on the host",
)
.within(0, DATA_LEN as i64);
const BYPASS_CACHE: Param = Param::text(
    c"btl_shm_bypass_cache",
    c"auto",
    c"Write long frames straight to memory: always, never, or auto for a peer on another AMD core complex",
)
.one_of(c"auto,always,never");
const SINGLE_COPY: Param = Param::flag(
    c"btl_shm_single_copy",
    c"true",
    c"Copy long messages straight between processes, where allowed",
);
const MECHANISM: Param = Param::text(
    c"btl_shm_single_copy_mechanism",
    c"cma",
    c"How to copy between processes: cma (process_vm_readv), or none",
)
.one_of(c"cma,none");
const SINGLE_COPY_MIN: Param = Param::size(
    c"btl_shm_single_copy_min",
    c"64k",
    c"The shortest message copied straight between processes",
);
const SINGLE_COPY_CHUNK: Param = Param::size(
    c"btl_shm_single_copy_chunk",
    c"256k",
    c"The pieces of a single copy that sender and receiver share out",
)
.within(4 << 10, 1 << 30);

/// Added to a frame, so that a message of a round size is not cut for the sake of its header.
const HEADER_ROOM: usize = 64;
const MIN_BUFFER: usize = 4 << 10;
/// What a rank that streams to every other on its host may use for them all.
const BUFFER_BUDGET: usize = 8 << 20;
