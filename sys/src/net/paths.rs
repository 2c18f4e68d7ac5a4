//! Which of a peer's addresses to try, and in what order.

use std::cmp::Reverse;
use std::net::{IpAddr, SocketAddr};

use ipnet::IpNet;

use super::Interface;

/// A link this many times slower than the best would only hold up the end of a striped transfer.
const SLOWEST_RAIL: u32 = 4;

/// The addresses at which a peer may answer, best first.
///
/// Another host may hold the same address, so whoever answers must still prove who it is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Paths {
    addresses: Vec<SocketAddr>,
    rails: usize,
}

/// Where a process listens, with what a peer needs to judge the way there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Endpoint {
    address: SocketAddr,
    prefix: u8,
    interface: u32,
    speed: u32,
}

impl Paths {
    /// Orders `theirs` for a process that listens at `mine`.
    ///
    /// On one host, loopback comes first. Between hosts, shared subnets come first, the fastest
    /// foremost, and then routed addresses. An address that both hosts hold, as a container bridge's,
    /// leads back to this host, and is kept only if the peer has no other.
    pub fn new(mine: &[Endpoint], theirs: &[Endpoint], same_host: bool) -> Self {
        let mut theirs = theirs.to_vec();
        theirs.retain(|far| mine.iter().any(|near| near.ip().is_ipv4() == far.ip().is_ipv4()));
        theirs.sort_by_key(|far| (!far.ip().is_loopback(), Reverse(far.speed), far.ip()));
        let is_here =
            |far: &Endpoint| far.ip().is_loopback() || mine.iter().any(|near| near.ip() == far.ip());
        if same_host || theirs.iter().all(is_here) {
            let addresses: Vec<_> = theirs.iter().map(|far| far.address).collect();
            return Self { rails: addresses.len().min(1), addresses };
        }
        theirs.retain(|far| !is_here(far));

        let mut pairs: Vec<_> = theirs
            .iter()
            .flat_map(|far| mine.iter().filter(|near| near.is_beside(far)).map(move |near| (near, far)))
            .collect();
        let speed = |(near, far): (&Endpoint, &Endpoint)| near.speed.min(far.speed);
        pairs.sort_by_key(|&pair| (Reverse(speed(pair)), pair.1.ip()));
        let mut rails: Vec<(&Endpoint, &Endpoint)> = Vec::new();
        for &(near, far) in &pairs {
            let taken = rails
                .iter()
                .any(|rail| rail.0.interface == near.interface || rail.1.interface == far.interface);
            if !taken && speed((near, far)) >= speed(pairs[0]) / SLOWEST_RAIL {
                rails.push((near, far));
            }
        }

        let mut addresses = Vec::new();
        for far in rails.iter().chain(&pairs).map(|pair| pair.1).chain(&theirs) {
            if !addresses.contains(&far.address) {
                addresses.push(far.address);
            }
        }
        Self { addresses, rails: rails.len().max(1) }
    }

    /// Every address worth trying. There is none if the two sides share no IP version.
    pub fn all(&self) -> &[SocketAddr] {
        &self.addresses
    }

    /// The first few, which lie on separate links of like speed and so can carry data side by side.
    pub fn rails(&self) -> &[SocketAddr] {
        &self.addresses[..self.rails]
    }
}

impl Endpoint {
    /// A listener on `port` of `interface`.
    pub fn new(interface: &Interface, port: u16) -> Self {
        let Interface { address, prefix, index, speed, .. } = *interface;
        Self { address: SocketAddr::new(address, port), prefix, interface: index, speed }
    }

    /// The address and port.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// The bytes to publish for `endpoints`.
    pub fn encode(endpoints: &[Self]) -> Vec<u8> {
        let mut bytes = Vec::new();
        for endpoint in endpoints {
            match endpoint.ip() {
                IpAddr::V4(ip) => bytes.extend([4].into_iter().chain(ip.octets())),
                IpAddr::V6(ip) => bytes.extend([6].into_iter().chain(ip.octets())),
            }
            bytes.extend(endpoint.address.port().to_le_bytes());
            bytes.push(endpoint.prefix);
            bytes.extend(endpoint.interface.to_le_bytes());
            bytes.extend(endpoint.speed.to_le_bytes());
        }
        bytes
    }

    /// Reads what [`encode`](Self::encode) wrote.
    pub fn decode(mut bytes: &[u8]) -> Option<Vec<Self>> {
        fn take<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
            bytes.split_off(..N)?.try_into().ok()
        }
        let mut endpoints = Vec::new();
        while let Some(version) = take(&mut bytes) {
            let ip = match version {
                [4] => IpAddr::from(take::<4>(&mut bytes)?),
                [6] => IpAddr::from(take::<16>(&mut bytes)?),
                _ => return None,
            };
            endpoints.push(Self {
                address: SocketAddr::new(ip, u16::from_le_bytes(take(&mut bytes)?)),
                prefix: u8::from_le_bytes(take(&mut bytes)?),
                interface: u32::from_le_bytes(take(&mut bytes)?),
                speed: u32::from_le_bytes(take(&mut bytes)?),
            });
        }
        Some(endpoints)
    }

    fn ip(&self) -> IpAddr {
        self.address.ip()
    }

    fn is_beside(&self, other: &Self) -> bool {
        IpNet::new(self.ip(), self.prefix).is_ok_and(|subnet| subnet.contains(&other.ip()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Loopback, a container bridge, and these: interface, subnet and speed.
    fn host(links: &[(u32, &str, u32)]) -> Vec<Endpoint> {
        let usual = [(9, "172.17.0.1/16", 10_000), (1, "::1/128", 0), (1, "127.0.0.1/8", 0)];
        let endpoint = |&(interface, subnet, speed): &(u32, &str, u32)| {
            let subnet: IpNet = subnet.parse().unwrap();
            Endpoint { address: (subnet.addr(), 7).into(), prefix: subnet.prefix_len(), interface, speed }
        };
        usual.iter().chain(links).map(endpoint).collect()
    }

    fn ips(addresses: &[SocketAddr]) -> Vec<String> {
        addresses.iter().map(|address| address.ip().to_string()).collect()
    }

    #[test]
    fn one_host_uses_loopback_even_under_two_names() {
        let here = host(&[(2, "10.0.0.1/24", 1000)]);
        for same_host in [true, false] {
            assert_eq!(ips(Paths::new(&here, &here, same_host).rails()), ["127.0.0.1"]);
        }
    }

    #[test]
    fn an_address_that_both_hold_is_passed_over_for_a_routed_one() {
        let paths = Paths::new(&host(&[(2, "10.0.0.1/24", 0)]), &host(&[(2, "10.5.0.2/24", 0)]), false);
        assert_eq!(ips(paths.all()), ["10.5.0.2"]);
        assert_eq!(paths.rails(), paths.all());
    }

    #[test]
    fn rails_are_separate_fast_links() {
        let [near, far] = [1, 2].map(|n| {
            host(&[
                (2, &format!("10.0.0.{n}/24"), 1000),
                (3, &format!("fd00::{n}/64"), 100_000),
                (3, &format!("10.1.0.{n}/24"), 100_000),
                (4, &format!("10.2.0.{n}/24"), 50_000),
                (5, &format!("10.3.{n}.1/24"), 200_000),
            ])
        });
        let paths = Paths::new(&near, &far, false);
        assert_eq!(ips(paths.rails()), ["10.1.0.2", "10.2.0.2"]);
        assert_eq!(ips(&paths.all()[2..]), ["fd00::2", "10.0.0.2", "10.3.2.1"]);
    }

    #[test]
    fn endpoints_survive_encoding_and_a_cut_one_is_refused() {
        let endpoints = host(&[]);
        let bytes = Endpoint::encode(&endpoints);
        assert_eq!(Endpoint::decode(&bytes), Some(endpoints));
        let readable = (0..bytes.len()).filter(|&len| Endpoint::decode(&bytes[..len]).is_some());
        assert_eq!(readable.collect::<Vec<_>>(), [0, 16, 44]);
    }
}
