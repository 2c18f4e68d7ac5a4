//! Short, whole messages that no receive has matched, and that came after all the [unexpected](super::Unexpected) ones.
//!
//! Most wait only a moment, and are taken nearly in order. So they lie end to end, and get no record of their own
//! unless they stay.

use ferry_core::PeerId;
use ferry_core::pml::Outcome;

use super::Key;

const LONGEST: usize = 8 << 10;
/// One that has been probed for is soon taken, and is spared a record. If another comes first, it is copied once more.
const LONGEST_ALONE: usize = crate::peer::LEAST_ANNOUNCED - 1;
const MOST_BYTES: usize = 512 << 10;
const MOST_MESSAGES: usize = 1024;
/// A search takes about as long for this many as a look-up in a table does.
const MOST_SEARCHED: usize = 16;

#[derive(Default)]
pub struct Backlog {
    /// Emptied once all are taken.
    entries: Vec<Entry>,
    /// The oldest that is not taken.
    first: usize,
    bytes: Vec<u8>,
}

#[derive(Clone, Copy)]
struct Entry {
    key: Key,
    peer: PeerId,
    start: u32,
    len: u32,
    is_taken: bool,
}

#[derive(Clone, Copy)]
pub struct Message<'a> {
    pub key: Key,
    pub peer: PeerId,
    pub bytes: &'a [u8],
}

pub enum Search {
    Found(usize),
    Absent,
    /// There are too many to look through.
    Unknown,
}

impl Message<'_> {
    #[inline(always)]
    pub fn outcome(self) -> Outcome {
        Outcome { source: self.key.source, tag: self.key.tag, len: self.bytes.len() }
    }
}

impl Backlog {
    /// How many have come since it was last empty.
    #[inline(always)]
    pub fn count(&self) -> usize {
        self.entries.len()
    }

    /// Says whether there was room.
    #[inline(always)]
    pub fn push(&mut self, message: Message<'_>) -> bool {
        let end = self.end() + message.bytes.len();
        let longest = if self.entries.is_empty() { LONGEST_ALONE } else { LONGEST };
        if message.bytes.len() > longest || end > MOST_BYTES || self.entries.len() == MOST_MESSAGES {
            return false;
        }
        self.entries.reserve(1);
        if self.bytes.len() < end {
            self.bytes.resize(end, 0);
        }
        self.push_in_place(message)
    }

    /// The same within the room that it has had before, which for a few words takes no call.
    #[inline(always)]
    pub fn push_in_place(&mut self, Message { key, peer, bytes }: Message<'_>) -> bool {
        let (start, len) = (self.end(), bytes.len());
        let Some(room) = self.bytes.get_mut(start..start + len) else { return false };
        if self.entries.len() == self.entries.capacity() {
            return false;
        }
        self.entries.push(Entry { key, peer, start: start as u32, len: len as u32, is_taken: false });
        ferry_core::copy_slice(bytes, room);
        true
    }

    /// The oldest message, if `pattern` matches it.
    #[inline(always)]
    pub fn next_if(&self, pattern: Key) -> Option<Message<'_>> {
        self.entries.get(self.first).filter(|entry| pattern.matches(entry.key))?.message(&self.bytes)
    }

    /// Takes that, if the one after it has not been taken and `then` agrees.
    #[inline(always)]
    pub fn take_next(&mut self, pattern: Key, then: impl FnOnce(Message<'_>) -> bool) -> Option<Message<'_>> {
        let Self { entries, first, bytes } = self;
        let (entry, later) = entries.get(*first..)?.split_first()?;
        let message = entry.message(bytes)?;
        if !pattern.matches(entry.key) || later.first().is_some_and(|next| next.is_taken) || !then(message) {
            return None;
        }
        *first += 1;
        if later.is_empty() {
            entries.clear();
            *first = 0;
        }
        Some(message)
    }

    /// Looks for the oldest message that `pattern` matches.
    #[inline(always)]
    pub fn search(&self, pattern: Key) -> Search {
        for index in self.first..self.entries.len() {
            let entry = &self.entries[index];
            if pattern.matches(entry.key) && !entry.is_taken {
                return Search::Found(index);
            } else if index == self.first + MOST_SEARCHED {
                return Search::Unknown;
            }
        }
        Search::Absent
    }

    /// One that was just found.
    #[inline(always)]
    pub fn get(&self, index: usize) -> Message<'_> {
        self.message(self.entries[index])
    }

    /// The same, which nothing matches from now on.
    #[inline(always)]
    pub fn take(&mut self, index: usize) -> Message<'_> {
        let entry = self.entries[index];
        self.entries[index].is_taken = true;
        while self.entries.get(self.first).is_some_and(|entry| entry.is_taken) {
            self.first += 1;
        }
        if self.first == self.entries.len() {
            self.entries.clear();
            self.first = 0;
        }
        self.message(entry)
    }

    pub fn take_oldest(&mut self) -> Option<Message<'_>> {
        (!self.entries.is_empty()).then(|| self.take(self.first))
    }

    #[inline(always)]
    fn end(&self) -> usize {
        self.entries.last().map_or(0, |last| last.start as usize + last.len as usize)
    }

    #[inline(always)]
    fn message(&self, entry: Entry) -> Message<'_> {
        entry.message(&self.bytes).expect("an entry's bytes are kept as long as it is")
    }
}

impl Entry {
    #[inline(always)]
    fn message(self, all: &[u8]) -> Option<Message<'_>> {
        let bytes = all.get(self.start as usize..self.start as usize + self.len as usize)?;
        Some(Message { key: self.key, peer: self.peer, bytes })
    }
}
