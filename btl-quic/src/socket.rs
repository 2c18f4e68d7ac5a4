//! The rank's one UDP socket.

use std::io::{self, IoSliceMut};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use bytes::BytesMut;
use ferry_core::net::{Interface, PortRange};
use quinn_proto::{EcnCodepoint, Transmit};
use quinn_udp::{RecvMeta, UdpSocketState};
use rustix::net::{AddressFamily, SocketFlags, SocketType, sockopt};

/// The most that one receive or one segmented send holds.
pub const MAX_BATCH: usize = 65000;
const RECEIVE_ROOM: usize = 64 << 10;
/// A shorter batch is copied out, so that it does not keep a whole receive buffer alive.
const KEEP_IN_PLACE: usize = 8 << 10;

pub struct Socket {
    socket: UdpSocket,
    state: UdpSocketState,
    local: SocketAddr,
    /// The selected addresses. A datagram to any other is dropped.
    addresses: Vec<IpAddr>,
    room: BytesMut,
    /// A send that the kernel had no room for.
    stalled: Option<(Transmit, Vec<u8>)>,
}

/// Datagrams from one sender, each `stride` bytes long but perhaps the last.
pub struct Batch {
    pub bytes: BytesMut,
    pub stride: usize,
    pub from: SocketAddr,
    pub to: Option<IpAddr>,
    pub ecn: Option<EcnCodepoint>,
}

impl Socket {
    /// Binds one port for all of `interfaces`, and asks for buffers of `buffer` bytes.
    pub fn bind(
        interfaces: &[Interface],
        ports: PortRange,
        local_rank: u32,
        buffer: usize,
    ) -> io::Result<Self> {
        let mut addresses: Vec<IpAddr> = interfaces.iter().map(|interface| interface.address).collect();
        addresses.sort();
        if addresses.iter().all(IpAddr::is_loopback) {
            addresses.truncate(1);
        }
        let ip = match addresses[..] {
            [only] => only,
            _ if addresses.iter().any(IpAddr::is_ipv6) => Ipv6Addr::UNSPECIFIED.into(),
            _ => Ipv4Addr::UNSPECIFIED.into(),
        };
        let socket = UdpSocket::from(open(ip, SocketType::DGRAM)?);
        ports.bind(local_rank, |port| Ok(rustix::net::bind(&socket, &SocketAddr::new(ip, port))?))?;
        // Only a privileged process may pass net.core.rmem_max.
        sockopt::set_socket_recv_buffer_size_force(&socket, buffer)
            .or_else(|_| sockopt::set_socket_recv_buffer_size(&socket, buffer))?;
        sockopt::set_socket_send_buffer_size(&socket, buffer)?;
        let (state, local) = (UdpSocketState::new((&socket).into())?, socket.local_addr()?);
        Ok(Self { socket, state, local, addresses, room: BytesMut::new(), stalled: None })
    }

    pub fn ip(&self) -> IpAddr {
        self.local.ip()
    }

    pub fn port(&self) -> u16 {
        self.local.port()
    }

    pub fn listens_at(&self, ip: IpAddr) -> bool {
        self.addresses.contains(&ip.to_canonical())
    }

    /// The receive buffer that the kernel granted.
    pub fn buffer(&self) -> io::Result<usize> {
        Ok(sockopt::socket_recv_buffer_size(&self.socket)?)
    }

    /// `address` as this socket writes it.
    pub fn spelling_of(&self, address: SocketAddr) -> SocketAddr {
        match address.ip() {
            IpAddr::V4(ip) if self.local.is_ipv6() => {
                SocketAddr::new(ip.to_ipv6_mapped().into(), address.port())
            }
            _ => address,
        }
    }

    /// How many datagrams of `mtu` bytes one send can hold.
    pub fn segments(&self, mtu: u16) -> usize {
        self.state.max_gso_segments().min(MAX_BATCH / usize::from(mtu)).max(1)
    }

    pub fn is_stalled(&self) -> bool {
        self.stalled.is_some()
    }

    /// Tries a stalled send again, and says whether the way is clear.
    pub fn retry(&mut self) -> bool {
        self.stalled.take().is_none_or(|(transmit, bytes)| self.send(transmit, &bytes))
    }

    /// Says whether the kernel took it. Any failure but a lack of room counts as loss on the way.
    pub fn send(&mut self, transmit: Transmit, bytes: &[u8]) -> bool {
        // Valgrind loses track in the cipher's assembly code, and takes each packet's tag for uninitialised.
        ferry_sys::valgrind::mark_written(bytes.as_ptr(), transmit.size);
        let datagrams = quinn_udp::Transmit {
            destination: transmit.destination,
            ecn: transmit.ecn.and_then(|ecn| quinn_udp::EcnCodepoint::from_bits(ecn as u8)),
            contents: &bytes[..transmit.size],
            segment_size: transmit.segment_size,
            src_ip: transmit.src_ip.filter(|_| self.local.ip().is_unspecified()),
        };
        let taken = self.state.send((&self.socket).into(), &datagrams).is_ok();
        if !taken {
            self.stalled = Some((transmit, bytes.into()));
        }
        taken
    }

    pub fn receive(&mut self) -> Option<Batch> {
        if self.room.len() < RECEIVE_ROOM {
            self.room.clear();
            self.room.reserve(4 * RECEIVE_ROOM);
            // SAFETY: the bytes are only lent to the kernel, and those read are the ones it wrote.
            // Clearing them first would cost as much as the copy that this avoids.
            unsafe { self.room.set_len(self.room.capacity()) };
        }
        let mut meta = [RecvMeta::default()];
        self.state.recv((&self.socket).into(), &mut [IoSliceMut::new(&mut self.room)], &mut meta).ok()?;
        let [RecvMeta { addr, len, stride, ecn, dst_ip }] = meta;
        let bytes = match len {
            _ if dst_ip.is_some_and(|ip| !self.listens_at(ip)) => BytesMut::new(),
            KEEP_IN_PLACE.. => self.room.split_to(len),
            _ => self.room[..len].into(),
        };
        let ecn = ecn.and_then(|ecn| EcnCodepoint::from_bits(ecn as u8));
        Some(Batch { bytes, stride: stride.max(1), from: addr, to: dst_ip, ecn })
    }
}

impl AsFd for Socket {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}

/// The largest UDP payload on the route to `address`, if there is a route. Nothing is sent.
pub fn route_mtu(address: SocketAddr) -> Option<usize> {
    let ip = address.ip().to_canonical();
    let probe = UdpSocket::from(open(ip, SocketType::DGRAM).ok()?);
    probe.connect((ip, address.port())).ok()?;
    let (mtu, headers) =
        if ip.is_ipv4() { (sockopt::ip_mtu(&probe), 28) } else { (sockopt::ipv6_mtu(&probe), 48) };
    (mtu.ok()? as usize).checked_sub(headers)
}

/// A socket for `ip` that never blocks. One for any IPv6 address serves IPv4 too.
pub fn open(ip: IpAddr, kind: SocketType) -> io::Result<OwnedFd> {
    let family = if ip.is_ipv4() { AddressFamily::INET } else { AddressFamily::INET6 };
    let socket = rustix::net::socket_with(family, kind, SocketFlags::CLOEXEC | SocketFlags::NONBLOCK, None)?;
    if ip == Ipv6Addr::UNSPECIFIED {
        sockopt::set_ipv6_v6only(&socket, false)?;
    }
    Ok(socket)
}
