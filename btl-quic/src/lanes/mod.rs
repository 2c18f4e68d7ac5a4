//! Each peer's lane. A rank sends to a peer on one connection for ever: the peer's, if that came
//! first, or else its own. Its first stream there is the ordered one, and the others carry bulk data.

mod bulk;
mod dialing;
mod ending;
mod reading;
mod spool;

use std::time::{Duration, Instant};

use bytes::BytesMut;
use ferry_core::btl::{Gatherer, Hold, Pace, Run, Sent};
use ferry_core::{Host, PeerId, Sleep};
use hashbrown::{HashMap, HashSet};
use quinn_proto::{ConnectionError, ConnectionHandle, Dir, Event, StreamEvent, StreamId};

use self::bulk::Bulk;
use self::dialing::Dialing;
use self::ending::Loss;
use self::reading::Inbound;
use self::spool::Spool;
use crate::helper::WATCH;
use crate::modex::ModexEntry;
use crate::records::Record;
use crate::silence::TICK;
use crate::wire::Wire;

/// A lane refuses frames once this much waits for the connection's windows.
const BACKLOG: usize = 256 << 10;
/// A burst goes out whenever this much has been gathered.
const GATHER: usize = 48 << 10;
/// A payload this long goes to the connection without a copy in the backlog.
const MIN_DIRECT: usize = 8 << 10;

pub struct Lanes {
    host: Host,
    wire: Wire,
    lanes: HashMap<PeerId, Lane>,
    /// Peers whose lanes are not flushed, or are in a burst.
    unsettled: Vec<PeerId>,
    inbound: HashMap<ConnectionHandle, Inbound>,
    /// Connections with data to read.
    readable: Vec<ConnectionHandle>,
    /// Those whose data the helper thread has set aside.
    holding: HashSet<ConnectionHandle>,
    losses: Vec<Loss>,
    /// The peers that have failed, whose connections are refused.
    abandoned: HashSet<PeerId>,
    bulk: Bulk,
    spool: Spool,
    gatherer: Gatherer,
    armed: bool,
    next_tick: Instant,
    is_finishing: bool,
}

struct Lane {
    route: Route,
    /// Records that the connection has not taken yet.
    backlog: BytesMut,
    run: Run,
    /// Whether the backlog waits for more of a burst.
    in_burst: bool,
    is_unsettled: bool,
    has_said_goodbye: bool,
}

enum Route {
    Dialing(Box<Dialing>),
    Open(ConnectionHandle, StreamId),
    /// The peer has finished, or all was delivered and this rank has.
    Closed,
}

impl Lanes {
    pub fn new(host: Host, wire: Wire) -> Self {
        let (lanes, unsettled, inbound, readable, holding, losses, bulk, spool) = Default::default();
        Self {
            host,
            wire,
            lanes,
            unsettled,
            inbound,
            readable,
            holding,
            losses,
            abandoned: HashSet::new(),
            bulk,
            spool,
            gatherer: Gatherer::new(2 * WATCH).lingering(!host.tolerates_failures()),
            armed: false,
            next_tick: Instant::now() + TICK,
            is_finishing: false,
        }
    }

    pub fn wire(&self) -> &Wire {
        &self.wire
    }

    pub fn has_room(&self, peer: PeerId) -> bool {
        self.lanes.get(&peer).is_none_or(|lane| lane.backlog.len() < BACKLOG)
    }

    pub fn is_flushed(&self, peer: PeerId) -> bool {
        self.lanes.get(&peer).is_none_or(|lane| !lane.in_burst || lane.backlog.is_empty())
    }

    /// Whatever is not gathered is as good as sent, since the helper thread sees it through.
    pub fn send(&mut self, peer: PeerId, header: &[u8], payload: &[u8], pace: Pace) -> Sent {
        self.unsettle(peer);
        let lane = self.lanes.get_mut(&peer).expect("it was just opened");
        Record::Frame(header).write(payload.len(), &mut lane.backlog);
        let hold = self.gatherer.hold(&mut lane.run, pace, header.len() + payload.len());
        lane.in_burst = hold != Hold::No && lane.backlog.len() + payload.len() < GATHER;
        if lane.in_burst {
            lane.backlog.extend_from_slice(payload);
            return if hold == Hold::Lingering { Sent::Done } else { Sent::Queued };
        }
        let (copied, direct) =
            if payload.len() < MIN_DIRECT { (payload, &[][..]) } else { (&[][..], payload) };
        lane.backlog.extend_from_slice(copied);
        self.flush(peer, direct);
        self.wire.transmit();
        self.gatherer.wrote();
        Sent::Done
    }

    /// Hears that the rank itself is making progress.
    pub fn note_progress(&mut self) {
        self.gatherer.progress();
    }

    /// Hands what was gathered or held back to the connections.
    pub fn end_bursts(&mut self) -> bool {
        let (mut moved, mut index) = (false, 0);
        while let Some(&peer) = self.unsettled.get(index) {
            moved |= self.flush(peer, &[]);
            let lane = self.unsettle(peer);
            (lane.in_burst, lane.is_unsettled) = (false, !lane.backlog.is_empty());
            if lane.is_unsettled {
                index += 1;
            } else {
                self.unsettled.swap_remove(index);
            }
        }
        moved
    }

    /// Moves packets and timers, and notes what that led to.
    pub fn drive(&mut self) -> bool {
        let (sent, received) = (self.wire.transmit(), self.wire.receive());
        let eventful = (!received && self.keep_time()) | !self.wire.events.is_empty();
        while let Some((handle, peer, event)) = self.wire.events.pop_front() {
            self.note(handle, peer, event);
        }
        sent | received | eventful
    }

    pub fn arm(&mut self, sleep: &mut Sleep) -> bool {
        if self.end_bursts() | self.push_bulk() | self.wire.transmit() || self.has_news() {
            return false;
        }
        sleep.until_readable(&self.wire.socket);
        sleep.at_most(self.idle_for());
        self.armed = true;
        true
    }

    /// Whether the rank has prepared to sleep since this was last asked.
    pub fn take_armed(&mut self) -> bool {
        std::mem::take(&mut self.armed)
    }

    pub fn idle_for(&self) -> Duration {
        let is_dialing = |peer| matches!(self.lanes[peer].route, Route::Dialing(_));
        let limit = if self.unsettled.iter().any(is_dialing) { dialing::STAGGER } else { Duration::MAX };
        self.wire.idle_for().min(limit)
    }

    /// Does what is due. That is left until nothing more can be received, so that an acknowledgement
    /// waiting in the socket is not taken for a loss.
    fn keep_time(&mut self) -> bool {
        let now = Instant::now();
        self.wire.run_timers(now);
        if now < self.next_tick {
            return false;
        }
        self.next_tick = now + TICK;
        self.watch()
    }

    /// The lane to `peer`, for a caller that is about to add to its backlog.
    fn unsettle(&mut self, peer: PeerId) -> &mut Lane {
        if !self.lanes.contains_key(&peer) {
            self.open_lane(peer);
        }
        let lane = self.lanes.get_mut(&peer).expect("it was just opened");
        if !std::mem::replace(&mut lane.is_unsettled, true) {
            self.unsettled.push(peer);
        }
        lane
    }

    #[cold]
    fn open_lane(&mut self, peer: PeerId) {
        let modex = ModexEntry::of(self.host, peer)
            .unwrap_or_else(|| self.host.fail(format_args!("{peer} published no address")));
        let hello = Record::Hello(modex.token);
        let is_theirs = |link: &(_, _, _)| self.inbound.get(&link.0).and_then(Inbound::sender) == Some(peer);
        let theirs = self.wire.open_links().find(is_theirs).map(|link| link.0);
        let route = match theirs {
            Some(handle) => self.route_over(handle),
            None => Route::Dialing(Dialing::new(&self.wire, peer, modex).into()),
        };
        hello.write(0, &mut self.lanes.entry(peer).or_insert(Lane::new(route)).backlog);
    }

    /// Settles the lane to `peer` on a connection, unless it has one.
    fn stop_dialing(&mut self, peer: PeerId, handle: ConnectionHandle) {
        if let Some(Lane { route: Route::Dialing(dialing), .. }) = self.lanes.get_mut(&peer) {
            dialing.hang_up(Some(handle), &mut self.wire);
            let route = self.route_over(handle);
            self.unsettle(peer).route = route;
        }
    }

    fn route_over(&mut self, handle: ConnectionHandle) -> Route {
        let stream = self.wire.connection(handle).and_then(|connection| {
            let stream = connection.streams().open(Dir::Uni)?;
            connection.send_stream(stream).set_priority(1).ok().map(|()| stream)
        });
        stream.map_or(Route::Closed, |stream| Route::Open(handle, stream))
    }

    /// Gives the connection as much as it takes of the backlog and then of `more`, and keeps the rest.
    /// Says whether it took any.
    fn flush(&mut self, peer: PeerId, mut more: &[u8]) -> bool {
        let Some(lane) = self.lanes.get_mut(&peer).filter(|lane| !lane.backlog.is_empty()) else {
            return false;
        };
        let moved = match &mut lane.route {
            Route::Open(handle, stream) => self.wire.connection(*handle).is_some_and(|connection| {
                let mut stream = connection.send_stream(*stream);
                let taken = self.spool.write_all(&mut stream, &lane.backlog);
                bytes::Buf::advance(&mut lane.backlog, taken);
                if lane.backlog.is_empty() {
                    more = &more[self.spool.write_all(&mut stream, more)..];
                }
                taken != 0
            }),
            Route::Dialing(dialing) => dialing.go_on(self.host, &mut self.wire),
            Route::Closed => {
                lane.backlog.clear();
                return true;
            }
        };
        lane.backlog.extend_from_slice(more);
        moved
    }

    fn note(&mut self, handle: ConnectionHandle, peer: PeerId, event: Event) {
        let route = self.lanes.get(&peer).map(|lane| &lane.route);
        match (event, route) {
            _ if self.abandoned.contains(&peer) => self.forget(handle),
            (Event::Stream(StreamEvent::Opened { .. } | StreamEvent::Readable { .. }), _) => {
                self.inbound.entry(handle).or_insert_with(|| Inbound::new(peer));
                if !self.readable.contains(&handle) {
                    self.readable.push(handle);
                }
            }
            (Event::Connected, Some(route)) if route.uses(handle) => self.stop_dialing(peer, handle),
            (Event::Stream(StreamEvent::Finished { id }), Some(&Route::Open(over, ordered)))
                if (over, ordered) == (handle, id) =>
            {
                self.close_lane(peer)
            }
            (Event::ConnectionLost { reason: ConnectionError::ApplicationClosed(_) }, _) => {
                self.lose(handle, peer, None)
            }
            (Event::ConnectionLost { reason }, _) => self.lose(handle, peer, Some(reason.to_string())),
            _ => {}
        }
    }
}

impl Lane {
    fn new(route: Route) -> Self {
        Self {
            route,
            backlog: BytesMut::new(),
            run: Run::default(),
            in_burst: false,
            is_unsettled: false,
            has_said_goodbye: false,
        }
    }
}

impl Route {
    fn uses(&self, handle: ConnectionHandle) -> bool {
        match self {
            Self::Dialing(dialing) => dialing.tried(handle),
            Self::Open(over, _) => *over == handle,
            Self::Closed => false,
        }
    }
}
