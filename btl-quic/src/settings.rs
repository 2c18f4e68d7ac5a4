//! The transport's parameters.

use std::time::Duration;

use ferry_core::net::{PortRange, Selector};
use ferry_core::{Host, Param};

use crate::identity::SiteFiles;

const IF_INCLUDE: Param =
    Param::text(c"btl_quic_if_include", c"", c"Use only these interfaces or subnets, separated by commas");
const IF_EXCLUDE: Param = Param::text(c"btl_quic_if_exclude", c"", c"Do not use these interfaces or subnets");
const PORT_MIN: Param =
    Param::integer(c"btl_quic_port_min", c"0", c"The first port to try; with 0 the kernel chooses")
        .within(0, 65535);
const PORT_RANGE: Param =
    Param::integer(c"btl_quic_port_range", c"0", c"How many ports to try; with 0, all up to 65535")
        .within(0, 65535);
const EAGER_LIMIT: Param =
    Param::size(c"btl_quic_eager_limit", c"1m", c"The longest message to send before its receive is posted");
const MTU: Param =
    Param::size(c"btl_quic_mtu", c"65000", c"The largest UDP payload, where the route allows it")
        .within(1200, 65000);
const WINDOW: Param = Param::size(
    c"btl_quic_window",
    c"4m",
    c"The most data in flight from one peer. It is lowered to half the socket buffer that the kernel grants",
)
.within(128 << 10, 1 << 29);
const CONNECT_TIMEOUT: Param = Param::integer(
    c"btl_quic_connect_timeout",
    c"25",
    c"Seconds to try a peer's addresses before the job ends",
)
.within(1, 86400);
const IDLE_TIMEOUT: Param = Param::integer(
    c"btl_quic_idle_timeout",
    c"600",
    c"Seconds of silence from a connected peer before the job ends. A rank that computes or is stopped is waited for",
)
.within(1, 1 << 30);
const CERT: Param = Param::text(
    c"btl_quic_cert",
    c"",
    c"A PEM file with this host's certificate chain, to use in place of keys made for the job",
);
const KEY: Param = Param::text(c"btl_quic_key", c"", c"A PEM file with that certificate's private key");
const CA: Param = Param::text(
    c"btl_quic_ca",
    c"",
    c"A PEM file with the authorities that peers' certificates must come from",
);

pub const PARAMS: &[Param] = &[
    IF_INCLUDE,
    IF_EXCLUDE,
    PORT_MIN,
    PORT_RANGE,
    EAGER_LIMIT,
    MTU,
    WINDOW,
    CONNECT_TIMEOUT,
    IDLE_TIMEOUT,
    CERT,
    KEY,
    CA,
];

#[derive(Clone)]
pub struct Settings {
    pub interfaces: Selector,
    pub ports: PortRange,
    pub eager_limit: usize,
    pub mtu: u16,
    pub window: usize,
    pub connect_timeout: Duration,
    pub idle_timeout: Duration,
    pub site: Option<SiteFiles>,
}

impl Settings {
    pub fn read(host: Host) -> Self {
        let files = [CERT, KEY, CA];
        let is_set = |param: &&Param| !host.text(param).is_empty();
        let uses_site = files.iter().any(|param| is_set(&param));
        if let Some(unset) = files.iter().find(|param| uses_site && !is_set(param)) {
            host.reject(unset, "btl_quic_cert, btl_quic_key and btl_quic_ca must be set together");
        }
        let seconds = |param| Duration::from_secs(host.integer(param) as u64);
        Self {
            interfaces: Selector::new(host, &IF_INCLUDE, &IF_EXCLUDE),
            ports: PortRange::new(host.integer(&PORT_MIN) as u16, host.integer(&PORT_RANGE) as u16),
            eager_limit: host.size(&EAGER_LIMIT),
            mtu: host.size(&MTU) as u16,
            window: host.size(&WINDOW),
            connect_timeout: seconds(&CONNECT_TIMEOUT),
            idle_timeout: seconds(&IDLE_TIMEOUT),
            site: uses_site.then(|| SiteFiles {
                chain: host.text(&CERT),
                key: host.text(&KEY),
                roots: host.text(&CA),
            }),
        }
    }
}
