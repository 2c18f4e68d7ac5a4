//! QUIC connections to the job's ranks: making them, and moving their packets and timers.

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use ferry_core::net::{Endpoint as Listener, Paths};
use ferry_core::{Error, Host, PeerId, ProcessName};
use ferry_sys::random;
use ferry_sys::valgrind;
use hashbrown::HashMap;
use quinn_proto::congestion::CubicConfig;
use quinn_proto::{
    AckFrequencyConfig, ClientConfig, Connection, ConnectionHandle, ConnectionId, DatagramEvent, Endpoint,
    EndpointConfig, Event, Incoming, MtuDiscoveryConfig, ServerConfig, TransportConfig, VarInt,
};

use crate::identity::Identity;
use crate::liveness::LivenessPort;
use crate::modex::ModexEntry;
use crate::settings::Settings;
use crate::silence::{Patience, ProbeTarget, Silence, Verdict};
use crate::socket::{Batch, MAX_BATCH, Socket, route_mtu};

/// QUIC's own least.
const MIN_MTU: u16 = 1200;
/// Keeps firewalls' state alive, and shows that a computing rank is still there.
const KEEP_ALIVE: Duration = Duration::from_secs(10);
/// Handshakes that may be open at once for one claimed rank, whoever really sends them.
const MAX_HANDSHAKES: usize = 64;
/// A longer round trip than this was measured while one of the two ranks was stopped.
const LONGEST_RTT: Duration = Duration::from_secs(1);

pub struct Wire {
    host: Host,
    settings: Settings,
    identity: Arc<Identity>,
    modex: ModexEntry,
    pub socket: Socket,
    endpoint: Endpoint,
    links: HashMap<ConnectionHandle, Link>,
    /// Links that may have something to send.
    dirty: Vec<ConnectionHandle>,
    /// No timer is due before this.
    next_timer: Option<Instant>,
    /// What has happened, for the caller to take.
    pub events: VecDeque<(ConnectionHandle, PeerId, Event)>,
    packet: Vec<u8>,
}

struct Link {
    connection: Connection,
    peer: PeerId,
    is_dirty: bool,
    silence: Silence,
}

impl Wire {
    /// Binds the socket, and the liveness port if there is a port for it.
    pub fn open(host: Host, settings: &Settings) -> Result<(Self, Option<LivenessPort>), Error> {
        let identity = Arc::new(settings.site.map_or_else(Identity::generate, Identity::load)?);
        let interfaces = settings.interfaces.interfaces()?;
        let local_rank = host.peer(host.me()).placement.local_rank;
        let socket = Socket::bind(&interfaces, settings.ports, local_rank, 2 * settings.window)
            .map_err(|error| format!("cannot bind a UDP port: {error}"))?;
        let bound = interfaces.iter().filter(|interface| socket.listens_at(interface.address));
        let endpoints = bound.map(|interface| Listener::new(interface, socket.port())).collect();
        let liveness = LivenessPort::bind(socket.ip(), settings.ports, local_rank)
            .inspect_err(|error| host.log(1, format_args!("going without a TCP port: {error}")))
            .ok();
        let liveness_port = liveness.as_ref().map(LivenessPort::port).transpose()?;
        let modex =
            ModexEntry { fingerprint: identity.fingerprint(), token: random()?, liveness_port, endpoints };

        let mut config = EndpointConfig::default();
        config.max_udp_payload_size(MAX_BATCH as u16)?;
        // Each caller is answered under a configuration made for it. This one admits nobody.
        let closed = ServerConfig::with_crypto(identity.server([0; 32])?);
        let wire = Self {
            host,
            settings: Settings { window: settings.window.min(socket.buffer()? / 2), ..settings.clone() },
            identity,
            modex,
            socket,
            endpoint: Endpoint::new(Arc::new(config), Some(Arc::new(closed)), true, None),
            links: HashMap::new(),
            dirty: Vec::new(),
            next_timer: None,
            events: VecDeque::new(),
            packet: Vec::new(),
        };
        Ok((wire, liveness))
    }

    pub fn modex(&self) -> &ModexEntry {
        &self.modex
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// The addresses at which `peer` may answer, best first.
    pub fn paths_to(&self, peer: PeerId, modex: &ModexEntry) -> Vec<SocketAddr> {
        Paths::new(&self.modex.endpoints, &modex.endpoints, self.host.peer(peer).is_local).all().into()
    }

    /// Starts a handshake. The first connection ID names the caller, so that the other side knows
    /// which key to expect, and ignores other jobs without any cryptography.
    pub fn dial(
        &mut self,
        peer: PeerId,
        modex: &ModexEntry,
        address: SocketAddr,
    ) -> Result<ConnectionHandle, Error> {
        let me = self.host.peer(self.host.me()).name;
        let id =
            ConnectionId::new(&[&random::<8>()?[..], &me.job.to_le_bytes(), &me.rank.to_le_bytes()].concat());
        let mut config = ClientConfig::new(self.identity.client(modex.fingerprint)?);
        config.transport_config(self.transport_to(address)?).initial_dst_cid_provider(Arc::new(move || id));
        let (handle, connection) =
            self.endpoint.connect(Instant::now(), config, self.socket.spelling_of(address), "ferry")?;
        self.add(handle, connection, peer);
        Ok(handle)
    }

    /// A connection, for a caller that may give it something to send.
    pub fn connection(&mut self, handle: ConnectionHandle) -> Option<&mut Connection> {
        self.link(handle).map(|link| &mut link.connection)
    }

    /// Ends a connection, whose streams can still be read.
    pub fn close(&mut self, handle: ConnectionHandle) {
        if let Some(connection) = self.connection(handle) {
            connection.close(Instant::now(), VarInt::default(), Default::default());
        }
    }

    /// Every connection with its peer, but for those that have ended.
    pub fn open_links(&self) -> impl Iterator<Item = (ConnectionHandle, PeerId, &Connection)> {
        self.links
            .iter()
            .map(|(&handle, link)| (handle, link.peer, &link.connection))
            .filter(|link| !link.2.is_closed())
    }

    /// Sends what the connections have to send, as far as the kernel takes it.
    pub fn transmit(&mut self) -> bool {
        let mut moved = false;
        while self.socket.retry()
            && let Some(&handle) = self.dirty.last()
        {
            if let Some(link) = self.links.get_mut(&handle) {
                let connection = &mut link.connection;
                self.packet.clear();
                let segments = self.socket.segments(connection.current_mtu());
                if let Some(transmit) = connection.poll_transmit(Instant::now(), segments, &mut self.packet) {
                    self.socket.send(transmit, &self.packet);
                    moved = true;
                    continue;
                }
                link.is_dirty = false;
                self.next_timer = self.next_timer.into_iter().chain(connection.poll_timeout()).min();
            }
            self.dirty.pop();
        }
        moved
    }

    /// Takes in one batch of datagrams, if there is one. Answers wait for the next `transmit`,
    /// where they can share a packet with the program's reply.
    pub fn receive(&mut self) -> bool {
        let Some(Batch { mut bytes, stride, from, to, ecn }) = self.socket.receive() else { return false };
        let (now, mut last) = (Instant::now(), None);
        while !bytes.is_empty() {
            let datagram =
                if bytes.len() > stride { bytes.split_to(stride) } else { std::mem::take(&mut bytes) };
            self.packet.clear();
            match self.endpoint.handle(now, from, to, ecn, datagram, &mut self.packet) {
                Some(DatagramEvent::ConnectionEvent(handle, event)) => {
                    if let Some(link) = self.link(handle) {
                        link.silence.reset();
                        // Valgrind loses track in the cipher's assembly code, and then doubts the check of a tag.
                        valgrind::unreported(|| link.connection.handle_event(event));
                    }
                    if let Some(earlier) = last.replace(handle).filter(|&earlier| earlier != handle) {
                        self.collect(earlier);
                    }
                }
                Some(DatagramEvent::NewConnection(incoming)) => {
                    valgrind::unreported(|| self.answer(incoming, now))
                }
                // Strangers get no answer.
                Some(DatagramEvent::Response(_)) | None => {}
            }
        }
        if let Some(handle) = last {
            self.collect(handle);
        }
        true
    }

    /// Fires the timers that are due.
    pub fn run_timers(&mut self, now: Instant) {
        if self.next_timer.take_if(|due| *due <= now).is_none() {
            return;
        }
        let timers: Vec<_> = self
            .links
            .iter_mut()
            .filter_map(|(&handle, link)| Some((handle, link.connection.poll_timeout()?)))
            .collect();
        self.next_timer = timers.iter().map(|timer| timer.1).filter(|&due| due > now).min();
        for (handle, _) in timers.into_iter().filter(|timer| timer.1 <= now) {
            self.connection(handle).into_iter().for_each(|connection| connection.handle_timeout(now));
            self.collect(handle);
        }
    }

    /// How long nothing needs doing, unless a datagram comes.
    pub fn idle_for(&self) -> Duration {
        match self.next_timer {
            _ if self.socket.is_stalled() => Duration::from_micros(200),
            _ if !self.dirty.is_empty() => Duration::ZERO,
            timer => timer.map_or(Duration::MAX, |due| due.saturating_duration_since(Instant::now())),
        }
    }

    /// Adds a tick to a connection's silence.
    pub fn tick(&mut self, handle: ConnectionHandle, patience: Patience) -> Option<Verdict> {
        let Link { connection, peer, silence, .. } = self.links.get_mut(&handle)?;
        // QUIC would pace its packets and time its retransmissions by that measurement.
        if connection.rtt() > LONGEST_RTT {
            connection.path_changed(Instant::now());
        }
        let verdict = silence.lengthen(patience, || {
            // A caller can claim any address, so only those that the peer has published are asked.
            let (modex, ip) =
                (ModexEntry::of(self.host, *peer)?, connection.remote_address().ip().to_canonical());
            let address = modex.endpoints.iter().map(Listener::address).find(|address| address.ip() == ip)?;
            Some(ProbeTarget { address, liveness_port: modex.liveness_port })
        });
        if patience.may_have_left {
            self.connection(handle)?.ping();
        }
        verdict
    }

    /// Counts every connection's silence from now.
    pub fn excuse_silences(&mut self) {
        self.links.values_mut().for_each(|link| link.silence.reset());
    }

    fn link(&mut self, handle: ConnectionHandle) -> Option<&mut Link> {
        let link = self.links.get_mut(&handle)?;
        if !std::mem::replace(&mut link.is_dirty, true) {
            self.dirty.push(handle);
        }
        Some(link)
    }

    fn answer(&mut self, incoming: Incoming, now: Instant) {
        let Some((peer, config)) = self.caller_of(&incoming) else { return self.endpoint.ignore(incoming) };
        match self.endpoint.accept(incoming, now, &mut self.packet, Some(config)) {
            Ok((handle, connection)) => self.add(handle, connection, peer),
            // The caller may be a rank with other certificate settings, which should hear why.
            Err(error) => drop(error.response.map(|refusal| self.socket.send(refusal, &self.packet))),
        }
    }

    fn caller_of(&self, incoming: &Incoming) -> Option<(PeerId, Arc<ServerConfig>)> {
        let (job, rank) = incoming.orig_dst_cid().get(8..)?.split_first_chunk()?;
        let name =
            ProcessName { job: u64::from_le_bytes(*job), rank: u32::from_le_bytes(rank.try_into().ok()?) };
        let peer = self.host.find_peer(name)?;
        let handshakes = self.open_links().filter(|link| link.1 == peer && link.2.is_handshaking()).count();
        let modex = ModexEntry::of(self.host, peer).filter(|_| handshakes < MAX_HANDSHAKES)?;
        let mut config = ServerConfig::with_crypto(self.identity.server(modex.fingerprint).ok()?);
        config.transport_config(self.transport_to(incoming.remote_address()).ok()?).migration(false);
        Some((peer, Arc::new(config)))
    }

    fn add(&mut self, handle: ConnectionHandle, connection: Connection, peer: PeerId) {
        self.links.insert(handle, Link { connection, peer, is_dirty: true, silence: Silence::default() });
        self.dirty.push(handle);
        self.collect(handle);
    }

    /// Passes on what a connection has to say.
    fn collect(&mut self, handle: ConnectionHandle) {
        let Some(Link { connection, peer, .. }) = self.links.get_mut(&handle) else { return };
        while let Some(event) = connection.poll_endpoint_events() {
            // The endpoint would reuse an ended connection's handle, while its data may be unread.
            if !event.is_drained()
                && let Some(reply) = self.endpoint.handle_event(handle, event)
            {
                connection.handle_event(reply);
            }
        }
        self.events.extend(std::iter::from_fn(|| Some((handle, *peer, connection.poll()?))));
    }

    /// Ends a connection, tells the peer once, and drops all that is kept for it.
    pub fn forget(&mut self, handle: ConnectionHandle) {
        self.close(handle);
        let Some(Link { mut connection, .. }) = self.links.remove(&handle) else { return };
        self.packet.clear();
        if let Some(transmit) = connection.poll_transmit(Instant::now(), 1, &mut self.packet) {
            self.socket.send(transmit, &self.packet);
        }
        self.endpoint.handle_event(handle, quinn_proto::EndpointEvent::drained());
        self.events.retain(|event| event.0 != handle);
    }

    /// Settings for a cluster: round trips of microseconds, large packets and a wide start.
    fn transport_to(&self, address: SocketAddr) -> Result<Arc<TransportConfig>, Error> {
        let Settings { window, mtu, idle_timeout, .. } = self.settings;
        let mtu = route_mtu(address).unwrap_or(0).clamp(MIN_MTU.into(), mtu.into()) as u16;
        let (mut discovery, mut acks, mut cubic) =
            (MtuDiscoveryConfig::default(), AckFrequencyConfig::default(), CubicConfig::default());
        discovery.upper_bound(mtu).black_hole_cooldown(Duration::from_secs(2));
        let packets_per_ack = (window / 4 / usize::from(mtu)).clamp(1, 8) as u32;
        acks.ack_eliciting_threshold(packets_per_ack.into()).max_ack_delay(Some(Duration::from_millis(1)));
        cubic.initial_window(window.min(64 * usize::from(mtu)) as u64);
        let mut config = TransportConfig::default();
        config
            .initial_rtt(Duration::from_millis(2))
            .initial_mtu(mtu)
            .mtu_discovery_config(Some(discovery))
            .ack_frequency_config(Some(acks))
            .congestion_controller_factory(Arc::new(cubic))
            .receive_window(VarInt::try_from(window)?)
            .stream_receive_window(VarInt::try_from(window)?)
            .send_window(window as u64)
            .send_fairness(false)
            .max_concurrent_bidi_streams(0u32.into())
            .max_concurrent_uni_streams(32u32.into())
            .datagram_receive_buffer_size(None)
            .keep_alive_interval(Some(KEEP_ALIVE.min(idle_timeout / 4)))
            // `Silence` does this job, and can tell a stopped peer from a lost one.
            .max_idle_timeout(None);
        Ok(Arc::new(config))
    }
}
