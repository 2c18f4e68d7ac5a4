//! What is done with each frame that a transport hands over.

use ferry_core::btl::Receiver;
use ferry_core::pml::{Outcome, Transfer, Tx};
use ferry_core::{FEW_WORDS, PeerId};

use super::deferred::Place;
use super::{Arrival, Offer, Protocol, Receives, Rendezvous, State, Waiting, fill};
use crate::Note;
use crate::frame::{Header, LONE};
use crate::matching::{Key, Message};
use crate::peer::{Assembly, Completion, Matched, Stream, Task, cost, sync_cost};
use crate::pending::PendingSend;

impl Receiver for State {
    #[inline(always)]
    fn deliver(&mut self, peer: PeerId, frame: &[u8]) -> bool {
        if let Some((key, payload)) = Header::decode_short(frame)
            && let Some(transfer) =
                self.receives.posted.take_next(key, || self.peers.try_refund(peer, cost(payload.len())))
        {
            return fill(transfer, key.source, key.tag, payload, self.receives.posted.has_next());
        }
        self.deliver_out_of_turn(peer, frame)
    }

    fn fetched(&mut self, token: u64, whole: bool) {
        let receive = token as usize;
        let Some(rendezvous) = self.receives.rendezvous.get(receive) else {
            self.host.fail("a transport reported a fetch that was not under way")
        };
        if !whole {
            return self.peers.reply(rendezvous.peer, rendezvous.cts(receive), None);
        }
        let Rendezvous { transfer, peer, outcome, send, .. } = self.receives.rendezvous.remove(receive);
        self.peers.acknowledge(Matched { peer, send, transfer, outcome });
    }
}

impl State {
    /// This, `deliver_any` and `fill_any` cannot unwind, so that their callers jump to them and save no registers.
    #[inline(never)]
    #[allow(improper_ctypes_definitions)]
    extern "C" fn deliver_out_of_turn(&mut self, peer: PeerId, frame: &[u8]) -> bool {
        let Receives { posted, backlog, closed, .. } = &mut self.receives;
        if let Some((key, bytes)) = Header::decode_short(frame)
            && bytes.len() <= FEW_WORDS
            && key.source >= 0
            && closed.is_empty()
            && posted.plainly_lacks(key)
            && backlog.push_in_place(Message { key, peer, bytes })
        {
            return self.wants_more();
        }
        self.deliver_any(peer, frame)
    }

    #[inline(never)]
    #[allow(improper_ctypes_definitions)]
    extern "C" fn deliver_any(&mut self, peer: PeerId, frame: &[u8]) -> bool {
        let handled = if let Some((key, payload)) = Header::decode_short(frame) {
            self.arrive_whole(peer, key, payload)
        } else if self.match_lone(peer, frame) {
            Some(())
        } else if let Some(payload) = Header::decode_more(frame) {
            self.assemble(peer, payload, None)
        } else {
            self.handle(peer, frame)
        };
        if handled.is_none() {
            self.host.fail(format_args!(
                "a frame of {} bytes from {peer} makes no sense; its transport is faulty",
                frame.len()
            ));
        }
        self.wants_more() || self.peers.known(peer).is_some_and(|peer| peer.assembly.is_some())
    }

    /// Looking for a frame that has not come takes its cache line from its sender. And the one that follows
    /// the end of a send is better left until its receive is posted.
    #[inline(always)]
    fn wants_more(&self) -> bool {
        let Receives { posted, unexpected, backlog, rendezvous, .. } = &self.receives;
        !(posted.is_empty()
            && rendezvous.is_empty()
            && self.pending_sends.is_empty()
            && unexpected.count() + backlog.count() < 2)
    }

    #[inline(always)]
    fn arrive_whole(&mut self, peer: PeerId, key: Key, payload: &[u8]) -> Option<()> {
        if !self.receives.posted.plainly_lacks(key)
            && let Some(transfer) = self.receives.posted.take_match(key)
        {
            self.peers.refund(peer, cost(payload.len()));
            fill(transfer, key.source, key.tag, payload, true);
            return Some(());
        }
        if self.receives.is_closed(key.context) {
            self.peers.refund(peer, cost(payload.len()));
            return Some(());
        }
        let message = (key.source >= 0).then_some(Message { key, peer, bytes: payload })?;
        if self.receives.backlog.push(message) {
            return Some(());
        }
        self.arrive_with_record(peer, key.context, key.source, key.tag, payload)
    }

    /// The key comes in parts, so that the caller keeps it in registers.
    #[inline(never)]
    fn arrive_with_record(
        &mut self,
        peer: PeerId,
        context: u64,
        source: i32,
        tag: i32,
        payload: &[u8],
    ) -> Option<()> {
        self.arrive(peer, Key { context, source, tag }, payload.len() as u64, Protocol::Eager, payload)
    }

    /// Takes a lone synchronous message if its receive is next in turn.
    #[inline(always)]
    fn match_lone(&mut self, peer: PeerId, frame: &[u8]) -> bool {
        let Some((key, payload)) = Header::decode_lone(frame) else { return false };
        let refund = || self.peers.try_refund(peer, sync_cost(payload.len()));
        let Some(mut transfer) = self.receives.posted.take_next(key, refund) else { return false };
        Note::Committed.leave_on(&mut transfer);
        transfer.unpack(0, payload);
        let outcome = Outcome { source: key.source, tag: key.tag, len: payload.len() };
        self.peers.acknowledge(Matched { peer, send: LONE, transfer, outcome });
        true
    }

    /// Returns `None` for a frame that breaks the protocol.
    #[inline(never)]
    fn handle(&mut self, peer: PeerId, frame: &[u8]) -> Option<()> {
        let (header, payload) = Header::decode(frame)?;
        let whole = payload.len() as u64;
        match header {
            Header::Short { key } => self.arrive_whole(peer, key, payload),
            Header::Begin { key, len } => self.arrive(peer, key, len, Protocol::Eager, payload),
            Header::Sync { key, send } => self.arrive(peer, key, whole, Protocol::Sync { send }, payload),
            Header::Rts { key, send, len } => {
                self.arrive(peer, key, len, Protocol::Rendezvous { send, offer: None }, &[])
            }
            Header::RtsTicket { key, send, len, ticket } => {
                let offer = Some(Box::new(Offer::Ticket(self.transport, ticket)));
                self.arrive(peer, key, len, Protocol::Rendezvous { send, offer }, &[])
            }
            Header::RtsDirect { key, send, len } => {
                let offer = Some(Box::new(Offer::Direct(payload.into())));
                self.arrive(peer, key, len, Protocol::Rendezvous { send, offer }, &[])
            }
            Header::Deferred { key, send, len } => {
                self.arrive(peer, key, len, Protocol::Deferred { send }, payload)
            }
            Header::Supply { send, len } => self.supplied(peer, send, len as usize, payload),
            Header::More => self.assemble(peer, payload, None),
            Header::SyncEnd { send } => self.assemble(peer, payload, Some(send)),
            Header::Data { receive } => self.store(peer, receive as usize, payload),
            Header::Cts { send, receive, len } => {
                // It has been supplied if it is gone.
                let Some(PendingSend { transfer, ticket, .. }) = self.pending_sends.answer(send, peer) else {
                    return Some(());
                };
                let end = Some(len as usize).filter(|&end| end <= transfer.size())?;
                let peer = self.peers.occupy(peer);
                peer.tasks.extend(ticket.map(|ticket| Task::Release(ticket, None)));
                let step = peer.route?.steps.of(end, self.receives.any_posted());
                peer.streams.push_back(Stream {
                    transfer,
                    header: Header::Data { receive },
                    offset: 0,
                    end,
                    step,
                    is_retracting: false,
                });
                Some(())
            }
            Header::Fin { send } => self.conclude(peer, send, |_, transfer| Completion::Sent(transfer)),
            Header::Retracted { send } => self.conclude(peer, send, Receives::retracted),
            Header::Retract { key, send } => {
                self.retract(peer, key, send);
                Some(())
            }
            Header::Announce { count } => {
                let peer = self.peers.get(peer);
                peer.announcements = count.try_into().ok()?;
                peer.update_direct();
                Some(())
            }
            Header::Credit { amount } => {
                self.peers.credit(peer, amount as usize);
                Some(())
            }
        }
    }

    fn arrive(&mut self, peer: PeerId, key: Key, len: u64, protocol: Protocol, payload: &[u8]) -> Option<()> {
        let len = usize::try_from(len)
            .ok()
            .filter(|&len| len >= payload.len() && key.source >= 0 && key.tag >= 0)?;
        let is_eager = matches!(protocol, Protocol::Eager);
        let deferred = if let Protocol::Deferred { send } = protocol { Some(send) } else { None };
        let arrival = Arrival { peer, outcome: Outcome { source: key.source, tag: key.tag, len }, protocol };
        if let Some(transfer) = self.receives.posted.take_match(key) {
            self.receives.join(arrival, payload, transfer, &mut self.peers);
            return Some(());
        }
        let bytes = self.receives.pool.copy(payload, if is_eager { len } else { payload.len() })?;
        let id = self.receives.all_unexpected().push(key, Waiting { arrival, bytes });
        deferred.inspect(|&send| self.receives.deferred.set(peer, send, Place::Unexpected(id)));
        if is_eager && payload.len() < len {
            self.peers.get(peer).assembly = Some(Assembly::Unexpected(id));
        }
        Some(())
    }

    /// Makes a deferred message an eager one.
    fn supplied(&mut self, peer: PeerId, send: u64, len: usize, payload: &[u8]) -> Option<()> {
        match self.receives.deferred.forget(peer, send) {
            Some(Place::Unexpected(id)) => {
                let Waiting { arrival, bytes } = self.receives.unexpected.get(id);
                if !payload.is_empty() {
                    *bytes = self.receives.pool.copy(payload, payload.len())?;
                }
                arrival.protocol = Protocol::Eager;
                let is_whole = bytes.as_slice().len() == arrival.outcome.len;
                self.receives.discard_if_closed(id, &mut self.peers);
                return is_whole.then_some(());
            }
            Some(Place::Rendezvous(receive)) => {
                let Rendezvous { mut transfer, outcome, .. } = self.receives.rendezvous.remove(receive);
                transfer.unpack(0, payload);
                transfer.received(outcome);
            }
            None => {}
        }
        self.peers.refund(peer, cost(len));
        Some(())
    }

    /// Adds to the eager message that is partly received. A synchronous one ends with its sender's name for it.
    fn assemble(&mut self, peer: PeerId, payload: &[u8], send: Option<u64>) -> Option<()> {
        let assembly = &mut self.peers.get(peer).assembly;
        let (got, len) = match assembly.as_mut()? {
            Assembly::Receive { transfer, outcome, offset } => {
                transfer.unpack(*offset, payload);
                *offset += payload.len();
                (*offset, outcome.len)
            }
            Assembly::Unexpected(id) => {
                let Waiting { arrival, bytes } = self.receives.unexpected.get(*id);
                send.inspect(|&send| arrival.protocol = Protocol::Sync { send });
                (bytes.extend(payload), arrival.outcome.len)
            }
        };
        match (assembly.take_if(|_| got == len), send) {
            (Some(Assembly::Receive { transfer, outcome, .. }), Some(send)) => {
                self.peers.acknowledge(Matched { peer, send, transfer, outcome })
            }
            (Some(Assembly::Receive { transfer, outcome, .. }), None) => transfer.received(outcome),
            (Some(Assembly::Unexpected(id)), _) => self.receives.discard_if_closed(id, &mut self.peers),
            (None, _) => {}
        }
        (got <= len).then_some(())
    }

    fn store(&mut self, peer: PeerId, receive: usize, payload: &[u8]) -> Option<()> {
        let rendezvous =
            self.receives.rendezvous.get_mut(receive).filter(|rendezvous| rendezvous.peer == peer)?;
        rendezvous.transfer.unpack(rendezvous.offset, payload);
        rendezvous.offset += payload.len();
        if rendezvous.wanted().checked_sub(rendezvous.offset)? == 0 {
            let Rendezvous { transfer, outcome, send, .. } = self.receives.rendezvous.remove(receive);
            self.receives.deferred.forget(peer, send);
            transfer.received(outcome);
        }
        Some(())
    }

    /// Ends a send whose data is not needed in frames, unless it has been supplied.
    #[inline(always)]
    fn conclude(
        &mut self,
        peer: PeerId,
        send: u64,
        ending: fn(&Receives, Transfer<Tx>) -> Completion,
    ) -> Option<()> {
        let answered = match send {
            LONE => self.pending_sends.answer_at(self.peers.known(peer)?.lone.take()?, LONE, peer),
            _ => self.pending_sends.answer(send, peer),
        };
        let Some(PendingSend { transfer, ticket, .. }) = answered else { return Some(()) };
        let ending = ending(&self.receives, transfer);
        match ticket {
            Some(ticket) => self.peers.occupy(peer).tasks.push_back(Task::Release(ticket, Some(ending))),
            None => ending.complete(),
        }
        Some(())
    }

    /// A message that is matched already gets its usual answer instead.
    fn retract(&mut self, peer: PeerId, key: Key, send: u64) {
        let is_it =
            |waiting: &Waiting| waiting.arrival.peer == peer && waiting.arrival.protocol.send() == Some(send);
        if let Some(id) = self.receives.unexpected.find(key, is_it) {
            let Waiting { arrival: Arrival { outcome, protocol, .. }, bytes } =
                self.receives.unexpected.remove(id);
            self.receives.pool.release(bytes);
            self.receives.deferred.forget(peer, send);
            self.peers.reply(peer, Header::Retracted { send }, None);
            self.peers.refund(peer, protocol.cost(outcome.len));
        }
    }
}
