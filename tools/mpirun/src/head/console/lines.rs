//! Merges the ranks' output into one stream without mixing their lines. It does no I/O.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

/// How long an unfinished line waits before it is taken for a prompt and shown.
const PROMPT_DELAY: Duration = Duration::from_millis(100);

/// How long an unfinished line that has been shown may hold up other ranks' lines.
const HOLD_LIMIT: Duration = Duration::from_secs(3);

/// An unfinished line is shown once it is this long, and others wait for its end.
const LONG_LINE: usize = 1 << 20;

/// The most that is held back for the sake of one unfinished line.
const MAX_HELD: usize = 32 << 20;

/// A rank's job in the high half, and its number in the low.
pub type Writer = u64;

/// What to put before each of a rank's lines.
pub type Prefix<'a> = &'a [u8];

/// One of mpirun's two output streams, or a file.
pub struct Lines {
    /// Whether every rank may prompt, rather than only the one that reads input.
    interactive: bool,
    reader: Option<Writer>,
    /// Each rank's unfinished line with its prefix, and when it last grew.
    partial: BTreeMap<Writer, (Vec<u8>, Instant)>,
    /// The rank whose unfinished line has been shown.
    owner: Option<Writer>,
    /// Whole lines that wait for the owner, and since when.
    held: Vec<u8>,
    held_since: Option<Instant>,
    /// Whether the output ends within a line.
    open: bool,
    ready: Vec<u8>,
}

impl Lines {
    pub fn new(interactive: bool, reader: Option<Writer>) -> Self {
        let (partial, held, ready) = Default::default();
        Self { interactive, reader, partial, owner: None, held, held_since: None, open: false, ready }
    }

    /// Takes bytes that `rank` wrote.
    pub fn write(&mut self, rank: Writer, mut bytes: &[u8], now: Instant, prefix: Prefix) {
        if self.owner == Some(rank) {
            let end = bytes.iter().position(|&byte| byte == b'\n');
            let (line, rest) = bytes.split_at(end.map_or(bytes.len(), |end| end + 1));
            self.ready.extend(line);
            if end.is_some() {
                self.open = false;
                self.release();
            }
            bytes = rest;
        }
        let (whole, rest) =
            bytes.split_at(bytes.iter().rposition(|&byte| byte == b'\n').map_or(0, |end| end + 1));
        if !whole.is_empty() {
            let mut lines = self.partial.remove(&rank).map_or_else(|| prefix.to_vec(), |(start, _)| start);
            if prefix.is_empty() {
                lines.extend(whole);
            } else {
                lines.extend(Vec::from_iter(whole.split_inclusive(|&byte| byte == b'\n')).join(prefix));
            }
            self.add(&lines, now);
        }
        if !rest.is_empty() {
            let (line, grew) = self.partial.entry(rank).or_insert_with(|| (prefix.to_vec(), now));
            line.extend(rest);
            *grew = now;
            if line.len() >= if self.owner.is_some() { MAX_HELD } else { LONG_LINE } {
                self.show_partial(rank);
            }
        }
    }

    /// Notes that `rank` will write no more.
    pub fn close(&mut self, rank: Writer, now: Instant) {
        if self.owner == Some(rank) {
            self.release();
        } else if let Some((line, _)) = self.partial.remove(&rank) {
            self.add(&line, now);
        }
    }

    /// Notes that no rank will write any more.
    pub fn close_all(&mut self, now: Instant) {
        self.release();
        while let Some(&rank) = self.partial.keys().next() {
            self.close(rank, now);
        }
    }

    /// Adds text that starts on a line of its own.
    pub fn add(&mut self, text: &[u8], now: Instant) {
        if self.held.last().is_some_and(|&byte| byte != b'\n') {
            self.held.push(b'\n');
        }
        self.held.extend(text);
        self.held_since.get_or_insert(now);
        if self.owner.is_none() || self.held.len() > MAX_HELD {
            self.release();
        }
    }

    /// Does what has fallen due, and says when to call again.
    pub fn tick(&mut self, now: Instant) -> Option<Instant> {
        if self.held_since.is_some_and(|since| now >= since + HOLD_LIMIT) {
            self.release();
        }
        if self.owner.is_some() {
            return self.held_since.map(|since| since + HOLD_LIMIT);
        }
        // On a pipe, an unfinished line is more often the end of a full buffer than a prompt.
        let prompts = self.partial.iter().filter(|&(&rank, _)| self.interactive || self.reader == Some(rank));
        let (due, rank) = prompts.map(|(&rank, &(_, grew))| (grew + PROMPT_DELAY, rank)).min()?;
        if now < due {
            return Some(due);
        }
        self.show_partial(rank);
        None
    }

    /// Takes the bytes that can be written now.
    pub fn take(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.ready)
    }

    fn show_partial(&mut self, rank: Writer) {
        self.release();
        if let Some((line, _)) = self.partial.remove(&rank) {
            self.emit(&line);
            self.owner = Some(rank);
        }
    }

    fn release(&mut self) {
        (self.owner, self.held_since) = (None, None);
        let held = std::mem::take(&mut self.held);
        self.emit(&held);
    }

    fn emit(&mut self, text: &[u8]) {
        let Some(&last) = text.last() else { return };
        if self.open {
            self.ready.push(b'\n');
        }
        self.ready.extend(text);
        self.open = last != b'\n';
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn taken(lines: &mut Lines) -> String {
        String::from_utf8(lines.take()).unwrap()
    }

    #[test]
    fn lines_written_in_pieces_stay_whole() {
        let (mut lines, now) = (Lines::new(false, None), Instant::now());
        lines.write(0, b"a", now, b"0:");
        lines.write(1, b"x\ny\nz", now, b"1:");
        assert_eq!(lines.tick(now + HOLD_LIMIT * 9), None);
        lines.write(0, b"b\nc", now, b"0:");
        lines.close_all(now);
        assert_eq!(taken(&mut lines), "1:x\n1:y\n0:ab\n0:c\n1:z");
    }

    #[test]
    fn a_prompt_is_shown_and_holds_others_up_for_a_while() {
        let (mut lines, now) = (Lines::new(false, Some(0)), Instant::now());
        lines.write(0, b"n? ", now, b"");
        assert_eq!(lines.tick(now), Some(now + PROMPT_DELAY));
        lines.tick(now + PROMPT_DELAY);
        lines.write(1, b"one\n", now, b"");
        assert_eq!(taken(&mut lines), "n? ");
        lines.write(0, b"ok\nm? ", now, b"");
        lines.tick(now + PROMPT_DELAY);
        lines.write(1, b"two\n", now, b"");
        assert_eq!(taken(&mut lines), "ok\none\nm? ");
        lines.tick(now + HOLD_LIMIT);
        assert_eq!(taken(&mut lines), "\ntwo\n");
    }

    #[test]
    fn one_writer_passes_through_unchanged() {
        let (mut lines, now) = (Lines::new(false, None), Instant::now());
        let chunks = [vec![7; LONG_LINE + 1], b"\n\r\0".to_vec(), vec![9; 2 * LONG_LINE], vec![1]];
        chunks.iter().for_each(|chunk| lines.write(3, chunk, now, b""));
        lines.close(3, now);
        assert!(lines.take() == chunks.concat());
    }
}
