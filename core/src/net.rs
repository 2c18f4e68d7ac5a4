//! What transports over IP share: which interfaces to use, which ports, and how to reach a peer.
//!
//! A transport parses a [`Selector`] when it opens. When it starts, it binds a port of its
//! [`PortRange`] on the selected [`Interface`]s and publishes an [`Endpoint`] for each. From its own
//! endpoints and a peer's, [`Paths`] says which addresses to try.

use std::net::IpAddr;

pub use ferry_sys::net::{Endpoint, Interface, Paths, PortRange};
use ipnet::IpNet;

use crate::{Error, Host, Param};

/// A pair of include and exclude lists, such as `eth0,10.1.0.0/16,fd00::/8`.
#[derive(Clone, Debug)]
pub struct Selector {
    include: Vec<Pattern>,
    exclude: Vec<Pattern>,
    /// The settings as the user wrote them.
    settings: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
enum Pattern {
    Name(String),
    Subnet(IpNet),
}

impl Selector {
    /// Reads the two text parameters. A malformed list ends the job.
    pub fn new(host: Host, include: &Param, exclude: &Param) -> Self {
        let list = |param| parse_list(host.text(param)).unwrap_or_else(|why| host.reject(param, why));
        let given = [include, exclude].into_iter().filter(|param| !host.text(param).is_empty());
        let settings = given.map(|param| format!("{} = \"{}\"", param.name(), host.text(param))).collect();
        Self { include: list(include), exclude: list(exclude), settings }
    }

    /// The addresses that are up, included and not excluded. An empty include list takes all.
    /// If none is left, the error shows what this host has.
    pub fn interfaces(&self) -> Result<Vec<Interface>, Error> {
        let all = Interface::all().map_err(|error| format!("cannot list the network interfaces: {error}"))?;
        if all.is_empty() {
            return Err("no network interface is up, not even loopback".into());
        }
        let (mut chosen, others): (Vec<_>, Vec<_>) = all.into_iter().partition(|found| self.admits(found));
        if chosen.is_empty() {
            let others: Vec<_> = others.iter().map(Interface::to_string).collect();
            let (settings, others) = (self.settings.join(" with "), others.join(", "));
            return Err(format!("{settings} leaves no interface; this host has {others}").into());
        }
        chosen.iter_mut().for_each(Interface::read_speed);
        Ok(chosen)
    }

    fn admits(&self, interface: &Interface) -> bool {
        let listed = |list: &[Pattern]| list.iter().any(|pattern| pattern.matches(interface));
        (self.include.is_empty() || listed(&self.include)) && !listed(&self.exclude)
    }
}

impl Pattern {
    fn parse(text: &str) -> Result<Self, String> {
        if let Ok(subnet) = text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from)) {
            return Ok(Self::Subnet(subnet));
        }
        let numeric = text.chars().all(|c| c.is_ascii_digit() || c == '.');
        if numeric || text.contains('/') || text.matches(':').count() > 1 {
            return Err(format!("\"{text}\" is not an interface's name or a subnet such as 10.1.0.0/16"));
        }
        Ok(Self::Name(text.into()))
    }

    fn matches(&self, interface: &Interface) -> bool {
        match self {
            Self::Name(name) => name.eq_ignore_ascii_case(&interface.name),
            Self::Subnet(subnet) => subnet.contains(&interface.address),
        }
    }
}

fn parse_list(text: &str) -> Result<Vec<Pattern>, String> {
    text.split(',').flat_map(str::split_whitespace).map(Pattern::parse).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn admitted(include: &str, exclude: &str) -> Vec<usize> {
        let [include, exclude] = [include, exclude].map(|list| parse_list(list).unwrap());
        let selector = Selector { include, exclude, settings: Vec::new() };
        let host = [("lo", "127.0.0.1"), ("eth0", "10.1.2.3"), ("eth0", "fd00::3"), ("ib0.8001", "10.2.0.3")];
        let interfaces = host.map(|(name, address)| {
            let mut interface = Interface::all().unwrap().remove(0);
            (interface.name, interface.address) = (name.into(), address.parse().unwrap());
            interface
        });
        (0..host.len()).filter(|&i| selector.admits(&interfaces[i])).collect()
    }

    #[test]
    fn lists_take_names_subnets_and_addresses() {
        assert_eq!(admitted("", ""), [0, 1, 2, 3]);
        assert_eq!(admitted(" ETH0 ,\tib0.8001,", ""), [1, 2, 3]);
        assert_eq!(admitted("10.1.9.9/16,absent0", ""), [1]);
        assert_eq!(admitted("10.2.0.3,fd00::/8", ""), [2, 3]);
        assert_eq!(admitted("", "lo,::/0"), [1, 3]);
        assert_eq!(admitted("eth0", "0.0.0.0/0"), [2]);
    }

    #[test]
    fn a_malformed_subnet_is_named() {
        for bad in ["10.0.0.0/33", "10.0.0.300", "10.0/8", "fd00:::1", "eth0/24"] {
            assert!(parse_list(&format!("lo,{bad}")).unwrap_err().contains(bad));
        }
    }
}
