//! Each peer's lane. A rank sends to a peer on one connection for ever: the peer's, if that came
//! first, or else its own. Its first stream there is the ordered one, and the others carry bulk data.

mod bulk;
mod dialing;
mod reading;
mod spool;

use std::time::{Duration, Instant};

use bytes::BytesMut;
use ferry_core::btl::{Pace, Sent};
use ferry_core::{Host, PeerId, Sleep};
use hashbrown::{HashMap, HashSet};
use quinn_proto::{ConnectionError, ConnectionHandle, Dir, Event, StreamEvent, StreamId};

use self::bulk::Bulk;
use self::dialing::Dialing;
use self::reading::Inbound;
use self::spool::Spool;
use crate::records::Record;
use crate::wire::Wire;

/// A lane refuses frames once this much waits for the connection's windows.
const BACKLOG: usize = 256 << 10;
/// A burst goes out whenever this much has been gathered.
const GATHER: usize = 16 << 10;
/// How long shutdown waits for the last acknowledgements, whose senders may have left.
const PATIENCE: Duration = Duration::from_secs(10);

pub struct Lanes {
    host: Host,
    wire: Wire,
    lanes: HashMap<PeerId, Lane>,
    /// Peers whose lanes are not flushed, or are in a burst.
    unsettled: Vec<PeerId>,
    inbound: HashMap<ConnectionHandle, Inbound>,
    /// Connections with data to read.
    readable: Vec<ConnectionHandle>,
    bulk: Bulk,
    spool: Spool,
    armed: bool,
    closing_since: Option<Instant>,
}

struct Lane {
    route: Route,
    /// Records that the connection has not taken yet.
    backlog: BytesMut,
    /// Whether a frame has gone since the last progress, so that the next one is not alone.
    in_burst: bool,
    is_unsettled: bool,
}

enum Route {
    Dialing(Dialing),
    Open(ConnectionHandle, StreamId),
    /// The peer has finished, or all was delivered and this rank has.
    Closed,
}

impl Lanes {
    pub fn new(host: Host, wire: Wire) -> Self {
        let (lanes, unsettled, inbound, readable, bulk, spool) = Default::default();
        Self {
            host,
            wire,
            lanes,
            unsettled,
            inbound,
            readable,
            bulk,
            spool,
            armed: false,
            closing_since: None,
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

    /// Whatever is not gathered is as good as sent, since the keeper sees it through.
    pub fn send(&mut self, peer: PeerId, header: &[u8], payload: &[u8], pace: Pace) -> Sent {
        let lane = self.unsettle(peer);
        Record::Frame(header).write(payload, &mut lane.backlog);
        if std::mem::replace(&mut lane.in_burst, pace == Pace::Burst)
            && lane.in_burst
            && lane.backlog.len() < GATHER
        {
            return Sent::Queued;
        }
        self.flush(peer);
        self.wire.transmit();
        Sent::Done
    }

    /// Hands what was gathered or held back to the connections.
    pub fn end_bursts(&mut self) -> bool {
        let (mut moved, mut index) = (false, 0);
        while let Some(&peer) = self.unsettled.get(index) {
            moved |= self.flush(peer);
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
        if !received {
            self.wire.run_timers();
        }
        let eventful = !self.wire.events.is_empty();
        while let Some((handle, peer, event)) = self.wire.events.pop_front() {
            self.note(handle, peer, event);
        }
        sent | received | eventful
    }

    pub fn arm(&mut self, sleep: &mut Sleep) -> bool {
        if self.end_bursts() | self.push_bulk() | self.wire.transmit() || !self.readable.is_empty() {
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

    /// Closes each connection once all that this rank sent on it is acknowledged, and then stays
    /// for as long as QUIC repeats the close to a peer that missed it.
    pub fn finish(&mut self) -> bool {
        let since = *self.closing_since.get_or_insert_with(Instant::now);
        let mut unfinished = HashSet::new();
        for lane in self.lanes.values() {
            if let Route::Open(handle, stream) = lane.route {
                unfinished.insert(handle);
                if let Some(connection) = self.wire.connection(handle).filter(|_| lane.backlog.is_empty()) {
                    // It fails only if the stream is finished already.
                    let _ = connection.send_stream(stream).finish();
                }
            }
        }
        // A lane that is dialing has frames to deliver, and may settle on any connection.
        let is_dialing = self.lanes.values().any(|lane| matches!(lane.route, Route::Dialing(_)));
        let idle = self.wire.live().filter(|link| !link.2.is_closed() && !unfinished.contains(&link.0));
        let done = idle.filter(|_| !is_dialing);
        for handle in done.map(|link| link.0).collect::<Vec<_>>() {
            self.wire.close(handle);
        }
        self.wire.transmit();
        (self.unsettled.is_empty() && self.wire.live().next().is_none()) || since.elapsed() > PATIENCE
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
        let card = self
            .wire
            .card_of(peer)
            .unwrap_or_else(|| self.host.fail(format_args!("{peer} published no address")));
        let mut backlog = BytesMut::new();
        Record::Hello(card.token).write(&[], &mut backlog);
        let theirs =
            self.inbound.iter().find(|(_, inbound)| inbound.is_from(peer)).map(|(&handle, _)| handle);
        let route = match theirs {
            Some(handle) => self.route_over(handle),
            None => Route::Dialing(Dialing::new(&self.wire, peer, card)),
        };
        self.lanes.insert(peer, Lane { route, backlog, in_burst: false, is_unsettled: false });
    }

    fn route_over(&mut self, handle: ConnectionHandle) -> Route {
        let stream = self.wire.connection(handle).and_then(|connection| {
            let stream = connection.streams().open(Dir::Uni)?;
            connection.send_stream(stream).set_priority(1).ok().map(|()| stream)
        });
        stream.map_or(Route::Closed, |stream| Route::Open(handle, stream))
    }

    /// Gives the connection as much of the backlog as it takes, and says whether that was any.
    fn flush(&mut self, peer: PeerId) -> bool {
        let Some(lane) = self.lanes.get_mut(&peer).filter(|lane| !lane.backlog.is_empty()) else {
            return false;
        };
        let taken = match &mut lane.route {
            Route::Open(handle, stream) => self.wire.connection(*handle).map_or(0, |connection| {
                self.spool.write_all(&mut connection.send_stream(*stream), &lane.backlog)
            }),
            Route::Dialing(dialing) => return dialing.go_on(self.host, &mut self.wire),
            Route::Closed => lane.backlog.len(),
        };
        bytes::Buf::advance(&mut lane.backlog, taken);
        taken != 0
    }

    fn note(&mut self, handle: ConnectionHandle, peer: PeerId, event: Event) {
        let route = self.lanes.get_mut(&peer).map(|lane| &mut lane.route);
        match (event, route) {
            (Event::Stream(StreamEvent::Opened { .. } | StreamEvent::Readable { .. }), _) => {
                self.inbound.entry(handle).or_insert_with(|| Inbound::new(peer));
                if !self.readable.contains(&handle) {
                    self.readable.push(handle);
                }
            }
            (Event::Connected, Some(Route::Dialing(dialing))) if dialing.tried(handle) => {
                dialing.end_others(handle, &mut self.wire);
                let route = self.route_over(handle);
                self.unsettle(peer).route = route;
            }
            (Event::Stream(StreamEvent::Finished { id }), Some(route)) if route.is(handle, Some(id)) => {
                *route = Route::Closed
            }
            (Event::ConnectionLost { reason }, Some(Route::Dialing(dialing))) if dialing.tried(handle) => {
                dialing.failed(handle, &reason);
                self.wire.forget(handle);
            }
            (Event::ConnectionLost { reason }, route) => {
                let mine = route.filter(|route| route.is(handle, None)).map(|route| *route = Route::Closed);
                let in_use =
                    mine.is_some() || self.inbound.get(&handle).is_some_and(|inbound| inbound.is_from(peer));
                let orderly = matches!(reason, ConnectionError::ApplicationClosed(_));
                if in_use && !orderly && self.closing_since.is_none() {
                    let host = self.host.host_name(peer);
                    self.host.fail(format_args!("the connection with {peer} on {host} is lost: {reason}"));
                }
                if mine.is_none() && !self.inbound.contains_key(&handle) {
                    self.wire.forget(handle);
                }
            }
            _ => {}
        }
    }
}

impl Route {
    fn is(&self, handle: ConnectionHandle, stream: Option<StreamId>) -> bool {
        matches!(*self, Self::Open(over, ordered) if over == handle && stream.is_none_or(|stream| stream == ordered))
    }
}
