//! The parameters.

use std::net::IpAddr;
use std::time::Duration;

use ferry_core::net::{PortRange, Selector};
use ferry_core::{Host, Param};

use crate::protocol::MAX_LANES;

const IF_INCLUDE: Param = Param::text(
    c"btl_tcp_if_include",
    c"",
    c"Use only these interfaces: names or subnets, such as eth0,10.1.0.0/16",
);
const IF_EXCLUDE: Param =
    Param::text(c"btl_tcp_if_exclude", c"", c"Never use these interfaces: names or subnets");
/// The lowest port to listen on.
pub const PORT_MIN_V4: Param =
    Param::integer(c"btl_tcp_port_min_v4", c"0", c"The lowest port to listen on; with 0 the kernel chooses")
        .within(0, 65535);
/// How many ports may be used.
pub const PORT_RANGE_V4: Param = Param::integer(
    c"btl_tcp_port_range_v4",
    c"0",
    c"How many ports from btl_tcp_port_min_v4 may be used; 0 means all",
)
.within(0, 65535);
const PORT_MIN_V6: Param = Param::integer(
    c"btl_tcp_port_min_v6",
    c"0",
    c"The lowest port to listen on for IPv6; with 0 the ports for IPv4 apply",
)
.within(0, 65535);
const PORT_RANGE_V6: Param = Param::integer(
    c"btl_tcp_port_range_v6",
    c"0",
    c"How many ports from btl_tcp_port_min_v6 may be used; 0 means all",
)
.within(0, 65535);
const LINKS: Param =
    Param::integer(c"btl_tcp_links", c"1", c"How many connections carry large messages on each network")
        .within(1, MAX_LANES as i64);
const EAGER_LIMIT: Param = Param::size(
    c"btl_tcp_eager_limit",
    c"512k",
    c"The longest message to send before its receive is known to be posted",
);
const ZERO_COPY: Param = Param::flag(
    c"btl_tcp_zero_copy",
    c"true",
    c"Let the kernel send long messages straight from the program's pages",
);
const TIMEOUT: Param = Param::integer(
    c"btl_tcp_timeout",
    c"24",
    c"End the job when no path to a peer's host has worked for this many seconds",
)
.within(1, 86400);
const SNDBUF: Param =
    Param::size(c"btl_tcp_sndbuf", c"0", c"The size of a socket's send buffer; with 0 the kernel tunes it")
        .within(0, 1 << 30);
const RCVBUF: Param = Param::size(
    c"btl_tcp_rcvbuf",
    c"0",
    c"The size of a socket's receive buffer; with 0 the kernel tunes it",
)
.within(0, 1 << 30);

pub const PARAMS: &[Param] = &[
    IF_INCLUDE,
    IF_EXCLUDE,
    PORT_MIN_V4,
    PORT_RANGE_V4,
    PORT_MIN_V6,
    PORT_RANGE_V6,
    LINKS,
    EAGER_LIMIT,
    ZERO_COPY,
    TIMEOUT,
    SNDBUF,
    RCVBUF,
];

/// The parameters' values.
#[derive(Clone)]
pub struct Settings {
    pub selector: Selector,
    ports_v4: PortRange,
    ports_v6: PortRange,
    pub links: usize,
    pub eager_limit: usize,
    pub zero_copy: bool,
    /// How long a link may go unanswered before it is replaced: a third of the time-out.
    pub stall_limit: Duration,
    /// How long the search for a working path may take: the rest of it.
    pub dial_limit: Duration,
    pub send_buffer: usize,
    pub receive_buffer: usize,
}

impl Settings {
    pub fn read(host: Host) -> Self {
        let ports = |first, count| PortRange::new(host.integer(first) as u16, host.integer(count) as u16);
        let ports_v4 = ports(&PORT_MIN_V4, &PORT_RANGE_V4);
        let timeout = Duration::from_secs(host.integer(&TIMEOUT) as u64);
        Self {
            selector: Selector::new(host, &IF_INCLUDE, &IF_EXCLUDE),
            ports_v4,
            ports_v6: if host.integer(&PORT_MIN_V6) == 0 {
                ports_v4
            } else {
                ports(&PORT_MIN_V6, &PORT_RANGE_V6)
            },
            links: host.size(&LINKS),
            eager_limit: host.size(&EAGER_LIMIT),
            zero_copy: host.flag(&ZERO_COPY),
            stall_limit: timeout / 3,
            dial_limit: timeout - timeout / 3,
            send_buffer: host.size(&SNDBUF),
            receive_buffer: host.size(&RCVBUF),
        }
    }

    pub fn ports(&self, address: IpAddr) -> PortRange {
        if address.is_ipv4() { self.ports_v4 } else { self.ports_v6 }
    }

    /// How often the links' health is looked at.
    pub fn check_interval(&self) -> Duration {
        (self.stall_limit / 8).min(Duration::from_secs(1))
    }
}
