//! This host's network interfaces.

use std::fmt;
use std::net::IpAddr;

use if_addrs::IfAddr;

/// One address of one of this host's network interfaces.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Interface {
    /// Such as `eth0`.
    pub name: String,
    /// The kernel's number for it, which its other addresses share.
    pub index: u32,
    /// The address.
    pub address: IpAddr,
    /// The length in bits of the subnet's prefix.
    pub prefix: u8,
    /// Megabits a second, or 0 if the driver does not say.
    pub speed: u32,
}

impl Interface {
    /// Every address that is up.
    pub fn all() -> std::io::Result<Vec<Self>> {
        // An IPv6 link-local address means nothing to a peer without that peer's own scope.
        let usable = |found: &if_addrs::Interface| {
            found.is_oper_up() && !matches!(found.ip(), IpAddr::V6(ip) if ip.is_unicast_link_local())
        };
        let convert = |found: if_addrs::Interface| Self {
            index: found.index.unwrap_or(0),
            address: found.ip(),
            prefix: match &found.addr {
                IfAddr::V4(address) => address.prefixlen,
                IfAddr::V6(address) => address.prefixlen,
            },
            speed: 0,
            name: found.name,
        };
        Ok(if_addrs::get_if_addrs()?.into_iter().filter(usable).map(convert).collect())
    }

    /// Asks the driver for [`speed`](Self::speed), which [`all`](Self::all) leaves at 0.
    pub fn read_speed(&mut self) {
        if !self.address.is_loopback() {
            let text = std::fs::read_to_string(format!("/sys/class/net/{}/speed", self.name));
            self.speed = text.ok().and_then(|text| text.trim().parse().ok()).unwrap_or(0);
        }
    }
}

impl fmt::Display for Interface {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}/{}", self.name, self.address, self.prefix)
    }
}
