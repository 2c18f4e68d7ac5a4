//! A long update, which goes piece by piece so that neither side copies all of it.

use ferry_core::Buffer;
use ferry_core::osc::{Access, Reach, Update, Window};

use super::message::{Address, Message, packed};
use super::order::Order;
use super::server::Updates;

/// About how long a piece is: enough to hide its round trip, and within a second-level cache.
const PIECE: usize = 256 << 10;

/// Where the two sides have got to.
struct Cursor {
    order: Order,
    step: usize,
    /// Of the current piece.
    start: usize,
}

/// The origin's side.
pub struct OutgoingUpdate {
    cursor: Cursor,
    source: Buffer,
    sink: Buffer,
    /// The current piece's send and receive, once it has begun.
    messages: Option<[Option<Message>; 2]>,
}

/// The target's side. With no memory, it still takes the operand and answers.
pub struct IncomingUpdate {
    cursor: Cursor,
    update: Update,
    reach: Option<Reach>,
    operand: Option<Message>,
    answer: Option<Message>,
}

impl Cursor {
    fn new(order: Order, update: &Update) -> Self {
        Self { order, step: PIECE.next_multiple_of(update.size as usize), start: 0 }
    }

    fn len(&self) -> usize {
        self.step.min(self.order.len.saturating_sub(self.start))
    }

    fn operand_len(&self) -> usize {
        self.step.min(self.order.operand_len.saturating_sub(self.start))
    }
}

impl OutgoingUpdate {
    pub fn into_messages(self) -> impl Iterator<Item = Message> {
        self.messages.into_iter().flatten().flatten()
    }

    /// # Safety
    /// The source and the sink are valid until [`advance`](Self::advance) returns true.
    pub unsafe fn new(order: Order, access: &Access) -> Self {
        Self {
            cursor: Cursor::new(order, &access.update),
            source: access.source,
            sink: access.sink,
            messages: None,
        }
    }

    /// Goes as far as it can, and says whether it has ended.
    pub fn advance(&mut self, window: &Window, rank: usize) -> bool {
        let cursor = &mut self.cursor;
        let target = Address { window, rank, tag: cursor.order.tag };
        while cursor.len() != 0 {
            let (source, start, len) = (&self.source, cursor.start, cursor.operand_len());
            // SAFETY: the promise made to `new`. A piece is within its stream.
            let messages = self.messages.get_or_insert_with(|| unsafe {
                let answer = cursor.order.answered.then(|| target.answer().receive(cursor.len()));
                let operand = (len != 0).then(|| match source.layout.is_null() {
                    true => target.send_from(Buffer::contiguous(source.base.add(start), len)),
                    false => target.send(packed(source, start, len)),
                });
                [operand, answer]
            });
            if messages.iter().flatten().any(Message::is_pending) {
                return false;
            }
            window.wake();
            match &messages[1] {
                Some(answer) if answer.is_empty() => window.strayed(rank),
                // SAFETY: the promise made to `new`.
                Some(answer) => unsafe { self.sink.unpack(start, answer.bytes()) },
                None => {}
            }
            (self.messages, cursor.start) = (None, start + cursor.step);
        }
        true
    }
}

impl IncomingUpdate {
    pub fn into_messages(self) -> impl Iterator<Item = Message> {
        self.operand.into_iter().chain(self.answer)
    }

    pub fn new(order: Order, update: Update, reach: Option<Reach>) -> Self {
        Self { cursor: Cursor::new(order, &update), update, reach, operand: None, answer: None }
    }

    /// Goes as far as it can, and says whether it has ended.
    pub fn advance(&mut self, window: &Window, rank: usize, updates: &mut Updates) -> bool {
        let origin = Address { window, rank, tag: self.cursor.order.tag };
        while !self.answer.as_ref().is_some_and(Message::is_pending) {
            let (start, len, operand_len) = (self.cursor.start, self.cursor.len(), self.cursor.operand_len());
            if len == 0 {
                return true;
            }
            if operand_len != 0
                && self.operand.get_or_insert_with(|| origin.receive(operand_len)).is_pending()
            {
                break;
            }
            let (operand, answered) = (self.operand.as_ref(), self.cursor.order.answered);
            let (operand, fetched) =
                (operand.map_or(&[][..], Message::bytes), if answered { len } else { 0 });
            let apply = || exchange(&self.update, operand, self.reach.as_ref(), start, fetched);
            let Some(old) = updates.guarded(apply) else { break };
            window.wake();
            (self.operand, self.answer) = (None, answered.then(|| origin.answer().send(old)));
            self.cursor.start += self.cursor.step;
        }
        false
    }
}

/// Applies `operand` from `start` on, and returns the `fetched` bytes that were there.
pub fn exchange(
    update: &Update,
    operand: &[u8],
    reach: Option<&Reach>,
    start: usize,
    fetched: usize,
) -> Vec<u8> {
    let Some(target) = reach.map(Reach::buffer) else { return Vec::new() };
    // SAFETY: the buffer is inside the window, which the program keeps valid.
    unsafe {
        let old = packed(target, start, fetched);
        update.apply(operand, target, start);
        old
    }
}
