//! Turns the bytes that one link reads into records, and puts bulk data in its place.

use std::collections::VecDeque;
use std::io::{self, IoSliceMut};

use super::bulk::{Fetches, Want};
use super::pool::{Block, Pool};
use super::record::{HEADER, MAX_ENCODED, Record, Violation};
use super::session::Sink;

/// How far to read ahead while bulk data is awaited, which would have to be copied if it were caught.
const SHORT_READ: usize = 1024;

/// One link's input.
#[derive(Default)]
pub struct Inbound {
    /// Borrowed from the pool only while it holds something.
    buffer: Box<[u8]>,
    start: usize,
    end: usize,
    /// The length of the record at `start`, if its header has come and its end has not.
    partial: usize,
    /// What was pulled on this link and has not arrived, oldest first.
    wants: VecDeque<Want>,
    /// The bytes in `wants`.
    awaited: u64,
    /// How many of the next bytes belong to the oldest want.
    chunk: usize,
}

impl Inbound {
    /// How much bulk data is on its way.
    pub fn awaited(&self) -> u64 {
        self.awaited
    }

    pub fn expect(&mut self, want: Want) {
        self.awaited += want.span.len;
        self.wants.push_back(want);
    }

    /// What will now never arrive here.
    pub fn abandon(self) -> VecDeque<Want> {
        self.wants
    }

    /// Calls `read` once. Returns whether it filled the room it had, so that more may be waiting.
    #[inline]
    pub fn fill(
        &mut self,
        fetches: &mut Fetches,
        pool: &mut Pool,
        sink: &mut impl Sink,
        read: impl FnOnce(&mut [IoSliceMut<'_>]) -> io::Result<usize>,
    ) -> io::Result<bool> {
        if self.buffer.is_empty() {
            self.buffer = pool.take_input();
        } else if self.start + Block::CAPACITY > Pool::INPUT {
            self.buffer.copy_within(self.start..self.end, 0);
            (self.start, self.end) = (0, self.end - self.start);
        }
        let limit = match self.wants.front() {
            None => Pool::INPUT,
            Some(_) if self.chunk > 0 => HEADER,
            Some(want) if want.span.offset == 0 => Pool::INPUT.min(self.start + self.partial + SHORT_READ),
            // Past its start only the kernel touches a buffer, so that a hole in it is an error and no signal.
            Some(_) => Pool::INPUT.min(self.start + self.partial + HEADER),
        };
        let room = self.chunk + limit - self.end;
        let ahead = IoSliceMut::new(&mut self.buffer[self.end..limit]);
        let len = match self.wants.front().filter(|_| self.chunk > 0) {
            Some(want) => read(&mut [IoSliceMut::new(fetches.room(want, self.chunk)), ahead])?,
            None => read(&mut [ahead])?,
        };
        let placed = len.min(self.chunk);
        self.end += len - placed;
        self.placed(placed, fetches, sink);
        Ok(len == room)
    }

    /// The next whole record other than bulk data, with its bytes if it is a frame.
    #[inline]
    pub fn next(
        &mut self,
        fetches: &mut Fetches,
        sink: &mut impl Sink,
    ) -> Result<Option<(Record, &[u8])>, Violation> {
        self.partial = 0;
        while self.end - self.start >= HEADER {
            let Some(record) = Record::decode(&self.buffer[self.start..self.end])? else {
                self.partial = MAX_ENCODED;
                break;
            };
            let body = self.start + record.encoded_len();
            match record {
                Record::Frame { len, .. } if body + len > self.end => {
                    self.partial = HEADER + len;
                    break;
                }
                Record::Frame { len, .. } => {
                    self.start = body + len;
                    return Ok(Some((record, &self.buffer[body..self.start])));
                }
                Record::Chunk { len } => {
                    let want = self.wants.front().filter(|want| len as u64 <= want.span.len);
                    let caught = len.min(self.end - body);
                    let room = fetches.room(want.ok_or(Violation::Chunk)?, caught);
                    room.copy_from_slice(&self.buffer[body..body + caught]);
                    (self.start, self.chunk) = (body + caught, len);
                    self.placed(caught, fetches, sink);
                }
                _ => {
                    self.start = body;
                    return Ok(Some((record, &[])));
                }
            }
        }
        Ok(None)
    }

    /// Gives the buffer back if it holds nothing.
    #[inline]
    pub fn settle(&mut self, pool: &mut Pool) {
        if self.start == self.end {
            (self.start, self.end) = (0, 0);
            pool.return_input(std::mem::take(&mut self.buffer));
        }
    }

    #[inline]
    fn placed(&mut self, len: usize, fetches: &mut Fetches, sink: &mut impl Sink) {
        if len == 0 {
            return;
        }
        self.chunk -= len;
        self.awaited -= len as u64;
        if let Some(token) = fetches.filled(&mut self.wants[0], len) {
            sink.fetched(token);
        }
        self.wants.pop_front_if(|want| want.span.len == 0);
    }
}
