//! The ports that a site lets a transport listen on.

use std::io;

/// The ports that may be bound.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PortRange {
    first: u16,
    last: u16,
}

impl PortRange {
    /// `count` ports from `first`, ending at 65535 at the latest, which is also where a `count` of 0
    /// ends. With a `first` of 0 the kernel chooses.
    pub fn new(first: u16, count: u16) -> Self {
        Self { first, last: if first == 0 { 0 } else { first.saturating_add(count.wrapping_sub(1)) } }
    }

    /// Calls `bind` with one port after another until it finds one that is not in use.
    ///
    /// The search starts `offset` ports in. The ranks of a host pass their local ranks, so that they
    /// do not all try the same ports.
    pub fn bind<T>(self, offset: u32, mut bind: impl FnMut(u16) -> io::Result<T>) -> io::Result<T> {
        let Self { first, last } = self;
        let start = first + (offset % (u32::from(last - first) + 1)) as u16;
        for port in (start..=last).chain(first..start) {
            match bind(port) {
                Err(error) if error.kind() == io::ErrorKind::AddrInUse && port != 0 => {}
                result => return result,
            }
        }
        Err(io::Error::new(io::ErrorKind::AddrInUse, format!("ports {first} to {last} are all in use")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tried(range: PortRange, offset: u32) -> (Vec<u16>, String) {
        let mut ports = Vec::new();
        let result = range.bind::<()>(offset, |port| {
            ports.push(port);
            Err(io::ErrorKind::AddrInUse.into())
        });
        (ports, result.unwrap_err().to_string())
    }

    #[test]
    fn every_port_is_tried_once() {
        let (ports, error) = tried(PortRange::new(5000, 3), 4);
        assert_eq!(ports, [5001, 5002, 5000]);
        assert_eq!(error, "ports 5000 to 5002 are all in use");
        assert_eq!(tried(PortRange::new(65534, 100), 0).0, [65534, 65535]);
        assert_eq!(tried(PortRange::new(65533, 0), 0).0, [65533, 65534, 65535]);
        assert_eq!(tried(PortRange::new(0, 10), 7).0, [0]);
    }
}
